"""Infer every image's value of each attribute."""

import pipeline as at
from cdro.groups.inference import fit_labels
from cdro.storage.csv_output import save_csv

index = at.INDEX.load()
assignment = fit_labels(index, at.FEATURES.load() or at.ENCODED.load(), at.CAVS.load())
at.ASSIGNMENT.save(assignment)
at.INFERRED_VALUES.save(assignment.attributes)
save_csv(at.FOLDER / "groups/groups.csv", *assignment.table(index))
