"""Find the directions in feature space that tell each attribute's values apart."""

import pipeline as at
from cdro.groups.inference import fit_cavs

features = at.FEATURES.load() or at.ENCODED.load()
known, settings = at.KNOWN_VALUES.load(), at.SETTINGS["labels"].load()
at.CAVS.save(fit_cavs(at.INDEX.load(), features, at.EMBEDDED.load(), known, settings))
print(f"Depths: {', '.join(features)}")
