"""Finding what a model fails on, and naming it."""
