"""Data sets: one reader each, and the Dataset that they all become."""
