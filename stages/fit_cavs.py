"""Find the directions in feature space that tell each attribute's values apart."""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.data.index import Index
from cdro.errors import run
from cdro.groups.infer import lesson_from
from cdro.models.features import load_features
from cdro.settings.schema import LabelSettings
from cdro.storage import flattened, save_arrays


def main() -> None:
    settings, index = LabelSettings.load(at.settings("labels")), Index.load(at.INDEX)
    concepts, features = load_embedded(at.CONCEPT_FEATURES), load_features(at.FEATURES)
    cavs = {name: lesson_from(settings, features, index, c).cavs() for name, c in concepts.items()}
    save_arrays(at.CAVS, flattened(cavs))
    for name, by_depth in cavs.items():
        print(f"CAVs for {name} at: {', '.join(by_depth)}")


if __name__ == "__main__":
    run(main)
