"""The two founding papers, run again at their own protocols."""
