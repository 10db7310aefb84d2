"""Concept DRO: robust image classifiers from a named shortcut, with no group labels."""
