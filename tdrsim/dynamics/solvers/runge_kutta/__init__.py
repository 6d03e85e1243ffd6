"""The solver of equations whose right-hand side sees the present."""
