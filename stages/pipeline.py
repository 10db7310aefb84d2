"""Where the pipeline keeps its files, and how a stage is shared among processes."""

import os
import shlex
import sys
from pathlib import Path

from cdro.startup import start_lean

start_lean()

PARAMS = Path("params.yaml")
STAGES = Path("stages")
CODE = Path("artifacts/code")

IMAGES = Path("data/prepared/images.npy")
INDEX = Path("data/prepared/index.safetensors")
TRUTH = Path("data/prepared/truth.safetensors")
EXAMPLES = Path("data/prepared/examples.safetensors")

BACKBONE = Path("artifacts/backbone/backbone.json")
GEOMETRY = Path("artifacts/backbone/geometry.json")
BACKBONE_WEIGHTS = Path("artifacts/backbone/weights.safetensors")
CONCEPTS = Path("artifacts/concepts")
CONCEPT_MANIFEST = CONCEPTS / "manifest.json"
CHECKED = Path("artifacts/checked/passed.json")
ORACLE_VALUES = Path("artifacts/checked/oracle.safetensors")
ENCODED = Path("artifacts/encoded")
ERM = Path("artifacts/erm")
ERM_BODY = ERM / "body.safetensors"
ERM_HISTORY = Path("artifacts/history/erm.json")
FEATURES = Path("artifacts/features")
CONCEPT_FEATURES = Path("artifacts/concept_features.safetensors")
CAVS = Path("artifacts/cavs.safetensors")
INFERRED = Path("artifacts/groups/inferred.safetensors")
INFERRED_VALUES = Path("artifacts/groups/values.safetensors")
GROUP_LIST = Path("artifacts/groups/groups.csv")
DIAGNOSES = Path("artifacts/diagnoses.json")
MODEL = Path("artifacts/model")
HISTORY = Path("artifacts/history/dro.json")
ANSWERS = Path("artifacts/answers.safetensors")
EVALUATION = Path("artifacts/evaluation")
PLOTS = Path("artifacts/plots")
METRICS = Path("artifacts/metrics.json")
RESULT = EVALUATION / "result.json"
REPORT = Path("artifacts/report.html")
SCRATCH = Path("artifacts/unfinished")  # not an output, so DVC leaves it when a stage starts again


def settings(section: str) -> Path:
    return Path(f"artifacts/settings/{section}.json")


def share_out(torchrun: str | None) -> None:
    """If `compute.torchrun` is set, start this stage again as that many processes."""
    if torchrun and "TORCHELASTIC_RUN_ID" not in os.environ:
        launcher = [sys.executable, "-m", "torch.distributed.run", *shlex.split(torchrun)]
        os.execv(sys.executable, [*launcher, sys.argv[0]])
