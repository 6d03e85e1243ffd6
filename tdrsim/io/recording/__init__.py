"""The HDF5 recording that every source writes. `docs/recording.md` gives its layout."""
