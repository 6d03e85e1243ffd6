"""Delay systems, the devices made of them, and their solvers. Only here is an equation known."""
