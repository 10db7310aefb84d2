"""Grading models and inferred groups on held-out images."""
