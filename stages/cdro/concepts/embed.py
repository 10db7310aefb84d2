"""From concept images to their features."""

from cdro.concepts.concepts import Concepts
from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.encoders.backbone import Backbone
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import gather
from cdro.encoders.settings import ComputeSettings


def embed_concepts(given: Concepts, body: Backbone, compute: ComputeSettings) -> EmbeddedConcepts:
    features = gather(Encoder(body, compute).encode(given.images))
    embedded = {}
    for attribute, values in given.by_attribute().items():
        parts = {value: {d: a[rows] for d, a in features.items()} for value, rows in values.items()}
        embedded[attribute] = EmbeddedConcept.of(parts)
    return embedded
