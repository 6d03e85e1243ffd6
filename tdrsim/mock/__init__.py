"""Emulated instruments around a simulated device. It shares no code with the drivers."""
