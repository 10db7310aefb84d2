"""Concept DRO: robust image classifiers from a named shortcut, with no group labels."""

import os

import lazy_loader

__version__ = "0.2.0"

# onnxruntime and the Hugging Face libraries report to their makers unless these are set at import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

# The public names, listed in __init__.pyi, load on first use: torch takes seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
