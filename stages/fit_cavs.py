"""Find the directions in feature space that tell each attribute's values apart."""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.groups.cavs import one_against_rest
from cdro.models.features import PENULTIMATE
from cdro.settings.schema import LabelSettings
from cdro.storage import save_arrays


def main() -> None:
    settings, concepts = (
        LabelSettings.load(at.settings("labels")),
        load_embedded(at.CONCEPT_FEATURES),
    )
    cavs = {
        name: one_against_rest(concept.features[PENULTIMATE], concept.codes, settings.seed)
        for name, concept in concepts.items()
    }
    save_arrays(at.CAVS, cavs, values={name: concept.values for name, concept in concepts.items()})
    print(f"Fitted CAVs for {', '.join(cavs)}.")


if __name__ == "__main__":
    at.run(main)
