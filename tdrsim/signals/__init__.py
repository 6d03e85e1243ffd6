"""Masks and the drive that they make, and sampled channels."""
