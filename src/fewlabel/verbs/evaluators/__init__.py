"""Scoring each task's prediction files against the user's annotations."""
