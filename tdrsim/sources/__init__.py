"""Where an experiment's states come from, and how they become a recording."""
