"""Concept DRO: robust image classifiers from a named shortcut, with no group labels."""

import os
from typing import TYPE_CHECKING

from cdro.lazy import exports

if TYPE_CHECKING:
    from cdro.deploy.classifier import Classifier, load
    from cdro.errors import CdroError
    from cdro.groups.labeller import GroupLabeller
    from cdro.training.objectives import GroupDROLoss

# onnxruntime and the Hugging Face libraries report to their makers unless these are set at import.
for _switch in (
    "ORT_DISABLE_TELEMETRY",
    "HF_HUB_DISABLE_TELEMETRY",
    "DISABLE_SAFETENSORS_CONVERSION",
):
    os.environ.setdefault(_switch, "1")

__all__ = ["CdroError", "Classifier", "GroupDROLoss", "GroupLabeller", "load"]
__getattr__ = exports(
    __name__,
    CdroError="errors",
    Classifier="deploy.classifier",
    GroupDROLoss="training.objectives",
    GroupLabeller="groups.labeller",
    load="deploy.classifier",
)
