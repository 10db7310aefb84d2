"""Infer every image's value of each attribute."""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.data.attributes import save_attributes
from cdro.data.index import Index
from cdro.errors import run
from cdro.groups.infer import labeller, load_cavs, read_attribute, save_group_list, split
from cdro.groups.inferred import Inferred
from cdro.models.features import load_features
from cdro.settings.schema import LabelSettings


def main() -> None:
    settings, index = LabelSettings.load(at.settings("labels")), Index.load(at.INDEX)
    concepts = load_embedded(at.CONCEPT_FEATURES)
    features, cavs = load_features(at.FEATURES), load_cavs(at.CAVS)
    train = split(features, index, "train")
    fitted = {name: labeller(settings).fit(*train, c, cavs[name]) for name, c in concepts.items()}
    inferred = Inferred({name: read_attribute(f, features, index) for name, f in fitted.items()})
    inferred.save(at.INFERRED)
    save_attributes(at.INFERRED_VALUES, inferred.attributes, suspects=list(concepts))
    save_group_list(at.GROUP_LIST, index, inferred)
    for name, reading in inferred.readings.items():
        found = (
            f"read at {reading.finding.depth}" if reading.finding.shown else "not shown by the data"
        )
        print(f"{name}: {found}")


if __name__ == "__main__":
    run(main)
