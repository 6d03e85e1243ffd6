"""Identifying an Ikeda device, of which nothing is known beforehand."""
