"""Measuring an unknown device, and fitting its twin. `docs/calibrate.md` gives the method."""
