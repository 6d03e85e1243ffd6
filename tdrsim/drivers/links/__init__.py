"""Whole exchanges with an instrument, over a socket, a serial port or VISA."""
