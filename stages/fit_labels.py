"""Infer every image's value of each attribute."""

import pipeline as at
from cdro.groups.inference import fit_labels
from cdro.groups.outputs import save_groups

index, learned = at.INDEX.load(), at.FEATURES.load()
features = learned or at.ENCODED.load()
assignment = fit_labels(index, features, at.CAVS.load(), at.KNOWN_VALUES.load())
at.ASSIGNMENT.save(assignment)
# A backbone that trains uses no concept images, and must not train again because they changed.
at.GUIDANCE.save(assignment.guidance({} if learned else at.EMBEDDED.load()))
save_groups(at.FOLDER / "groups", assignment, index)
