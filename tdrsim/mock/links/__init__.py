"""Servers that carry an instrument's messages: raw socket, VXI-11, VICP and serial line."""
