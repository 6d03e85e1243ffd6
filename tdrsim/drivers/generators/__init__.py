"""Waveform generators, one family a file."""
