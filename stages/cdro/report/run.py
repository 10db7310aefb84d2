"""All that a report shows."""

from dataclasses import dataclass

from cdro.concepts.concepts import Concepts
from cdro.core.arrays import NamedArrays
from cdro.data.dataset import Dataset
from cdro.evaluation.evaluate import Evaluation
from cdro.groups.assignment import Assignment
from cdro.storage.records import Record
from cdro.training.history import History


@dataclass(frozen=True)
class Run:
    result: Evaluation
    dataset: Dataset
    concepts: Concepts | None  # a run on embeddings has no pictures
    assignment: Assignment
    probabilities: NamedArrays  # as `evaluate` takes them
    histories: list[History]  # of the plain and the robust model. An audit has none
    settings: dict[str, Record]  # by section
