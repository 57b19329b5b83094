"""Comparing variants over seeds: the study file, its split, its trials and their statistics."""
