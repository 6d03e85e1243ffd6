"""Searching for an experiment's best settings and mask, on validation rows alone."""
