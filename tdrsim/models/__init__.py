"""Software reservoirs."""
