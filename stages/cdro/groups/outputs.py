"""The tables that tell of inferred groups."""

from pathlib import Path

import numpy as np

from cdro.core.arrays import Ints
from cdro.data.index import Index
from cdro.groups.assignment import Assignment
from cdro.storage.csv_output import save_csv

REVIEWED = 200


def save_groups(folder: Path, assignment: Assignment, index: Index) -> None:
    save_csv(folder / "groups.csv", *assignment.table(index))
    inferred, doubt = assignment.inferred.values(), assignment.doubt
    header = [column for name in assignment.inferred for column in (name, f"{name}_guess")]
    rows = (
        [index.paths[row], index.classes[index.labels[row]]]
        + [cell for own in inferred for cell in ("", own.values[own.posterior[row].argmax()])]
        + [float(doubt[row])]
        for row in to_review(assignment, index)
    )
    save_csv(folder / "review.csv", ["path", "label", *header, "doubt"], rows)
    findings = {"wrong": assignment.mislabelled, "doubtful": assignment.to_check}
    rows = (
        [index.paths[row], index.classes[index.labels[row]], finding]
        for finding, flags in findings.items()
        for row in np.flatnonzero(flags)
    )
    save_csv(folder / "mislabelled.csv", ["path", "label", "finding"], rows)


def to_review(assignment: Assignment, index: Index) -> Ints:
    """Images that training uses, drawn by the square of the doubt in their values.

    The most doubtful alone would all lie on one boundary, and say nothing of mistakes elsewhere.
    """
    rows, doubt = np.union1d(index.training, index.validation), assignment.doubt
    rows = rows[doubt[rows] > 0]
    lots = 2 * np.log(doubt[rows]) + np.random.default_rng(0).gumbel(size=len(doubt))[rows]
    return rows[np.argsort(-lots)[:REVIEWED]]
