"""Find the directions in feature space that tell each attribute's values apart."""

import pipeline as at
from cdro.groups.inference import fit_cavs
from cdro.groups.second_backbone import view_of
from cdro.groups.second_look import View

index, features = at.INDEX.load(), at.FEATURES.load() or at.ENCODED.load()
known, settings = at.KNOWN_VALUES.load(), at.SETTINGS["labels"].load()


def look() -> View | str:
    compute = at.SETTINGS["compute"].load()
    return view_of(at.IMAGES.load(), index, at.CONCEPTS.load(), settings, compute)


at.CAVS.save(fit_cavs(index, features, at.EMBEDDED.load(), known, settings, look))
print(f"Depths: {', '.join(features)}")
