"""Oscilloscope traces: reading their files, aligning them to the drive, and cutting states."""
