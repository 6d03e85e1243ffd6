"""Fits and scores. Nothing here knows where the states came from."""
