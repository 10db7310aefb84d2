"""Infer every image's value of each attribute."""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.data.attributes import save_attributes
from cdro.data.index import Index
from cdro.groups.infer import labellers, load_cavs, read_attribute, save_group_list
from cdro.groups.inferred import Inferred
from cdro.models.features import load_features
from cdro.settings.schema import LabelSettings


def main() -> None:
    settings, index = LabelSettings.load(at.settings("labels")), Index.load(at.INDEX)
    concepts = load_embedded(at.CONCEPT_FEATURES)
    attributes = labellers(load_features(at.FEATURES), index, concepts, settings)
    cavs = load_cavs(at.CAVS)
    inferred = Inferred({n: read_attribute(a, cavs[n], index) for n, a in attributes.items()})
    inferred.save(at.INFERRED)
    save_attributes(at.INFERRED_VALUES, inferred.attributes)
    save_group_list(at.GROUP_LIST, index, inferred)
    for name, reading in inferred.readings.items():
        found = (
            f"read at {reading.finding.depth}" if reading.finding.shown else "not shown by the data"
        )
        print(f"{name}: {found}")


if __name__ == "__main__":
    at.run(main)
