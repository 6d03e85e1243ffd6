"""Masks, slot timing and the drive that they make of an input."""
