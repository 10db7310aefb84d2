"""Where the pipeline keeps its files, and how a stage ends."""

import sys
from collections.abc import Callable
from pathlib import Path

from cdro.errors import CdroError

PARAMS = Path("params.yaml")

IMAGES = Path("data/prepared/images.npy")
INDEX = Path("data/prepared/index.safetensors")
TRUTH = Path("data/prepared/truth.safetensors")
EXAMPLES = Path("data/prepared/examples.safetensors")

BACKBONE = Path("artifacts/backbone/backbone.json")
GEOMETRY = Path("artifacts/backbone/geometry.json")
BACKBONE_WEIGHTS = Path("artifacts/backbone/weights.safetensors")
CONCEPTS = Path("artifacts/concepts")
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
EVALUATION = Path("artifacts/evaluation")
PLOTS = Path("artifacts/plots")
METRICS = Path("artifacts/metrics.json")


def settings(section: str) -> Path:
    return Path(f"artifacts/settings/{section}.json")


def run(main: Callable[[], None]) -> None:
    """Run a stage. A fault that the user can mend ends it with a message, not a traceback."""
    try:
        main()
    except CdroError as error:
        sys.exit(f"\n{error}\n")
