"""Refuse what does not fit together before the long work, and hand `method=oracle` its true values.

Only those values and a file that never changes come out, so nothing else reruns for this stage.
"""

import pipeline as at
from cdro.storage.files import save_json
from cdro.training.checks import check_inputs

values, labels = at.CONCEPTS.load().by_attribute(), at.SETTINGS["labels"].load()
data, dro = at.DATASET.load(), at.SETTINGS["dro"].load()
at.ORACLE_VALUES.save(check_inputs(data, values, at.BACKBONE.load(), labels, dro))
save_json(at.FOLDER / "checked/passed.json", {})
