"""From a trace to states: finding the drive in it, following its clock, and cutting it."""
