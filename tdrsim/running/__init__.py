"""An experiment, from any source, into a recording."""
