"""Reading the files that oscilloscopes save."""
