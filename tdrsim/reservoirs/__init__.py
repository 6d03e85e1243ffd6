"""Maps from inputs to states: a delay system behind a mask, and the digital ones."""
