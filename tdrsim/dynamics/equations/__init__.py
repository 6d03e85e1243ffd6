"""Systems that are written as text: from the words to the terms that a solver compiles."""
