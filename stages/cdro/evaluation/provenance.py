"""What each method learned from, so that results are compared like with like."""

from typing import NamedTuple


class Method(NamedTuple):
    title: str
    trained_on: str
    selected_by: str


INFERRED = "the worst inferred group of val"
METHODS = {
    "concept_dro": Method("Concept DRO", "train, inferred groups", INFERRED),
    "erm": Method("ERM, selected by group", "train, no groups", INFERRED),
    "reweight": Method("Reweighting", "train, inferred groups", INFERRED),
    "jtt": Method("JTT", "train, no groups", INFERRED),
    "dfr": Method("DFR", "val, inferred groups", INFERRED),
    "oracle": Method("Oracle", "train, true groups", "the worst true group of val"),
}
