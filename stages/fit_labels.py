"""Infer every image's value of each attribute."""

import numpy as np

import pipeline as at
from cdro.data.attributes import Attribute
from cdro.data.index import SPLITS, Index
from cdro.groups.inferred import Inferred
from cdro.groups.published import cosines, label_by_top_component
from cdro.models.features import PENULTIMATE, load_features
from cdro.settings.schema import LabelSettings
from cdro.storage import load_arrays


def main() -> None:
    settings, index = LabelSettings.load(at.settings("labels")), Index.load(at.INDEX)
    features, (cavs, about) = load_features(at.FEATURES)[PENULTIMATE], load_arrays(at.CAVS)
    attributes = {}
    for name, values in about["values"].items():
        codes = np.empty(len(index), np.int64)
        for rows in map(index.rows, SPLITS):
            codes[rows] = label_by_top_component(cosines(features[rows], cavs[name]), settings.seed)
        attributes[name] = Attribute(values, codes)
    Inferred(attributes).save(at.INFERRED)
    print(f"Inferred {', '.join(attributes)} for {len(index):,} images.")


if __name__ == "__main__":
    at.run(main)
