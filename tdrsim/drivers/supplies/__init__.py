"""Bias supplies, one family a file."""
