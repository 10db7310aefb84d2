"""Judge each attribute with no true values: is it there, and does the ERM model lean on it?"""

import pipeline as at
from cdro.concepts.embedded import load_embedded
from cdro.data.index import Index
from cdro.errors import run
from cdro.evaluation.reliance import Diagnoses, diagnose
from cdro.groups.inferred import Inferred
from cdro.models.features import PENULTIMATE, load_features
from cdro.models.model import Model


def main() -> None:
    index, head = Index.load(at.INDEX), Model.load(at.ERM).head
    features = load_features(at.FEATURES)[PENULTIMATE][index.rows("val")]
    concepts = load_embedded(at.CONCEPT_FEATURES)
    attributes = {
        name: diagnose(index, reading, concepts[name], head, features)
        for name, reading in Inferred.load(at.INFERRED).readings.items()
    }
    Diagnoses(attributes=attributes).save(at.DIAGNOSES)
    print(f"Diagnosed {', '.join(attributes)}.")


if __name__ == "__main__":
    run(main)
