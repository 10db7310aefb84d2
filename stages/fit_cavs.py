"""Find the directions in feature space that tell each attribute's values apart."""

import pipeline as at
from cdro.groups.inference import fit_cavs

features = at.FEATURES.load() or at.ENCODED.load()
at.CAVS.save(fit_cavs(at.INDEX.load(), features, at.EMBEDDED.load(), at.SETTINGS["labels"].load()))
print(f"Depths: {', '.join(features)}")
