"""Find the directions in feature space that tell each attribute's values apart."""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.data.index import Index
from cdro.errors import run
from cdro.groups.infer import check_group_count, labeller, save_cavs, split
from cdro.models.features import load_features
from cdro.settings.schema import LabelSettings


def main() -> None:
    settings, index = LabelSettings.load(at.settings("labels")), Index.load(at.INDEX)
    concepts = load_embedded(at.CONCEPT_FEATURES)
    check_group_count(index, concepts)
    train = split(load_features(at.FEATURES), index, "train")
    cavs = {name: labeller(settings).fit_cavs(*train, c) for name, c in concepts.items()}
    save_cavs(at.CAVS, cavs)
    for name, by_depth in cavs.items():
        print(f"CAVs for {name} at: {', '.join(by_depth)}")


if __name__ == "__main__":
    run(main)
