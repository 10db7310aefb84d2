"""What the stages share: how they start, and where each artifact is kept. Run, it is their server."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from cdro.runtime.program import start_program
from cdro.runtime.warm import hand_over, serve
from cdro.storage.artifact import Artifact

start_program()
hand_over(Path(__file__))

DATASET = Artifact("data/prepared/dataset.safetensors", "data.dataset:Dataset")  # with true values
IMAGES = Artifact("data/prepared/images.safetensors", "data.image_sets:Images")
LEVELS = Artifact("data/prepared/levels.safetensors", "data.levels:Scale")
BACKBONE = Artifact("artifacts/backbone", "encoders.backbone:Backbone")
CONCEPTS = Artifact("artifacts/concepts", "concepts.concepts:Concepts")
INDEX = Artifact("artifacts/checked/index.safetensors", "data.index:Index")
KNOWN_VALUES = Artifact("artifacts/checked/known.safetensors", "data.index:Attributes")
ORACLE_VALUES = Artifact("artifacts/checked/oracle.safetensors", "data.index:Attributes")
ENCODED = Artifact("artifacts/encoded", "encoders.features:Stored")
ERM = Artifact("artifacts/erm", "training.model:Model")
ERM_HISTORY = Artifact("artifacts/history/erm.json", "training.history:History")
ERM_HEADS = Artifact("artifacts/history/erm_heads.safetensors", "training.heads:Heads")
FEATURES = Artifact("artifacts/features", "encoders.features:Stored")  # empty, if ENCODED has them
EMBEDDED = Artifact("artifacts/concept_features.safetensors", "concepts.embedded:EmbeddedConcepts")
CAVS = Artifact("artifacts/cavs.safetensors", "groups.inference:Rules")
ASSIGNMENT = Artifact("artifacts/groups/inferred.safetensors", "groups.assignment:Assignment")
GUIDANCE = Artifact("artifacts/groups/guidance.safetensors", "groups.guidance:Guidance")
DIAGNOSES = Artifact("artifacts/diagnoses.safetensors", "evaluation.reliance:Diagnoses")
MODEL = Artifact("artifacts/model", "training.model:Model")
HISTORY = Artifact("artifacts/history/dro.json", "training.history:History")
PROBABILITIES = Artifact("artifacts/test_probabilities.safetensors", "core.arrays:NamedArrays")
EVALUATION = Artifact("artifacts/evaluation/result.json", "evaluation.evaluate:Evaluation")
FOLDER = Path("artifacts")
UNFINISHED = FOLDER / "unfinished"  # not an output, so DVC leaves it when a stage starts again
SETTINGS = {
    "data": Artifact("artifacts/settings/data.json", "data.settings:DataSettings"),
    "concepts": Artifact("artifacts/settings/concepts.json", "concepts.settings:ConceptSettings"),
    "model": Artifact("artifacts/settings/model.json", "encoders.settings:ModelSettings"),
    "compute": Artifact("artifacts/settings/compute.json", "encoders.settings:ComputeSettings"),
    "erm": Artifact("artifacts/settings/erm.json", "training.settings:Training"),
    "labels": Artifact("artifacts/settings/labels.json", "groups.settings:LabelSettings"),
    "dro": Artifact("artifacts/settings/dro.json", "training.settings:RobustTraining"),
}
IN_TORCHRUN = "TORCHELASTIC_RUN_ID" in os.environ
WRITES = not IN_TORCHRUN or os.environ["RANK"] == "0"  # only one process of several does


def share_out(torchrun: object) -> None:
    """If `compute.torchrun` is set, start this stage again as that many processes."""
    if torchrun and not IN_TORCHRUN:
        launcher = [sys.executable, "-m", "torch.distributed.run", *shlex.split(str(torchrun))]
        if os.name == "nt":  # where execv returns to the caller before the work is done
            sys.exit(subprocess.call([*launcher, sys.argv[0]]))
        os.execv(sys.executable, [*launcher, sys.argv[0]])


if __name__ == "__main__":
    reading = "storage.records", "data.read", "concepts.collect", "training.checks"
    learning = "encoders.torch_runner", "training.train", "groups.inference", "report.page"
    serve(*([f"cdro.{module}" for module in modules] for modules in (reading, learning)))
