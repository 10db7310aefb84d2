"""Data sets: one reader each, and the files that they are prepared into."""
