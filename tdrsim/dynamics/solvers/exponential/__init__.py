"""The exponential solver. `docs/model.md` explains its method."""
