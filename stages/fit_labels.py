"""Infer every image's value of each attribute."""

import pipeline as at
from cdro.groups.inference import fit_labels
from cdro.groups.outputs import save_groups

index, features = at.INDEX.load(), at.FEATURES.load() or at.ENCODED.load()
assignment = fit_labels(index, features, at.CAVS.load(), at.KNOWN_VALUES.load())
at.ASSIGNMENT.save(assignment)
at.INFERRED_VALUES.save(assignment.to_learn_from)
at.CONFOUNDED.save(assignment.confounded(at.EMBEDDED.load()))
save_groups(at.FOLDER / "groups", assignment, index)
