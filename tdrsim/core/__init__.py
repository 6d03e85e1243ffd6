"""What every package may use: errors, units, parameters, limits, seeds and compiling."""
