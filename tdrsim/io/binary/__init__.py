"""Reading binary files that may be damaged."""
