"""Wasserstein DRO: robustness to any shift that moves the data by at most a radius, rho."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
