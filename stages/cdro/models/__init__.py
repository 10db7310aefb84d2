"""Backbones, the classifier built on one, and running it over many images."""
