"""A grid of experiments, simulated or on a bench."""
