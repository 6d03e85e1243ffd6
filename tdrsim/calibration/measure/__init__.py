"""Playing a calibration's shots on the bench, and reading rough times from them."""
