"""Sampled signals, and the chain that samples them."""
