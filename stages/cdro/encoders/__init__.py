"""Backbones, and running one over many images."""
