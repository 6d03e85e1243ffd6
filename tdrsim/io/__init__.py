"""Files: writing them safely, and reading tables, arrays, scope files and recordings."""
