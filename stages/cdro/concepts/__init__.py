"""Concept images: drawn, generated, or taken from a folder."""
