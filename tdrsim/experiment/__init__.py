"""The experiment file. `docs/experiment.md` lists its keys."""
