"""Oscilloscopes, one family a file."""
