"""Store the concept images' features in the ERM model."""

import numpy as np

import pipeline as at
from cdro.concepts.archive import Concepts
from cdro.concepts.embedded import EmbeddedConcept, save_embedded, usable_examples
from cdro.data.attributes import Truth
from cdro.data.images import decode
from cdro.errors import run
from cdro.models.backbone import Backbone
from cdro.models.features import Features, gather, load_features
from cdro.parallel import in_parallel
from cdro.settings.schema import ComputeSettings


def main() -> None:
    concepts = Concepts.load(at.CONCEPTS)
    features: Features = load_features(at.FEATURES)
    if concepts.entries:
        attributes, features = concepts.attributes(), embed(concepts)
    else:
        attributes = usable_examples(Truth.load(at.EXAMPLES), concepts.names)
    embedded = {name: EmbeddedConcept.select(a, features) for name, a in attributes.items()}
    save_embedded(at.CONCEPT_FEATURES, embedded)


def embed(concepts: Concepts) -> Features:
    from cdro.models.embedding import Embedder

    backbone = Backbone.load(at.BACKBONE)
    embedder = Embedder(backbone, at.ERM_BODY, ComputeSettings.load(at.settings("compute")))
    files = concepts.contents(range(len(concepts.entries)))
    batches = in_parallel(lambda file: decode(file, backbone.geometry), files, embedder.batch_size)
    return gather(embedder.batches(map(np.stack, batches), len(concepts.entries)))


if __name__ == "__main__":
    run(main)
