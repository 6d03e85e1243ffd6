"""The files that oscilloscopes save."""
