"""Links to instruments, and one driver for each family."""
