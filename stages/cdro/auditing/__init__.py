"""Grading a model that the user already has."""
