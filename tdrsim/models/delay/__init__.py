"""The continuous-time delay node and its integrator. `docs/model.md` explains the method."""
