"""Least squares of any device against its shots."""
