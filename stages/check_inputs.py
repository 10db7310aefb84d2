"""Refuse what does not fit together before the long work, and set apart what training may see.

Each part is a file of its own, so that nothing reruns for this stage unless its part changes.
"""

import pipeline as at
from cdro.storage.files import save_json
from cdro.training.checks import check_inputs

values, labels = at.CONCEPTS.load().by_attribute(), at.SETTINGS["labels"].load()
data, dro = at.DATASET.load(), at.SETTINGS["dro"].load()
checked = check_inputs(data, values, at.BACKBONE.load(), labels, dro)
at.INDEX.save(checked.index)
at.KNOWN_VALUES.save(checked.known)
at.ORACLE_VALUES.save(checked.oracle)
save_json(at.FOLDER / "checked/passed.json", {})
