"""Infer every image's value of each attribute."""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.data.attributes import save_attributes
from cdro.data.index import Index
from cdro.errors import run
from cdro.groups.infer import read_attribute
from cdro.groups.inferred import Inferred
from cdro.models.features import load_features
from cdro.settings.schema import LabelSettings
from cdro.storage import load_arrays, nested


def main() -> None:
    settings, index = LabelSettings.load(at.settings("labels")), Index.load(at.INDEX)
    concepts = load_embedded(at.CONCEPT_FEATURES)
    features, cavs = load_features(at.FEATURES), nested(load_arrays(at.CAVS)[0])
    inferred = Inferred(
        {n: read_attribute(settings, features, index, c, cavs[n]) for n, c in concepts.items()}
    )
    inferred.save(at.INFERRED)
    inferred.save_list(at.GROUP_LIST, index)
    save_attributes(at.INFERRED_VALUES, inferred.attributes)
    for name, reading in inferred.readings.items():
        found = (
            f"read at {reading.finding.depth}" if reading.finding.shown else "not shown by the data"
        )
        print(f"{name}: {found}")


if __name__ == "__main__":
    run(main)
