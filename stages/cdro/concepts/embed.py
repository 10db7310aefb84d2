"""From concept images to their features."""

from typing import Any

import numpy as np

from cdro.concepts.concepts import Concepts
from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.encoders.backbone import Backbone
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import gather
from cdro.encoders.settings import ComputeSettings


def embed_concepts(given: Concepts, body: Backbone, compute: ComputeSettings) -> EmbeddedConcepts:
    return embedded_by(Encoder(body, compute), given)


def embedded_by(encoder: Encoder, given: Concepts) -> EmbeddedConcepts:
    features = gather(encoder.encode(given.images))
    embedded = {}
    for attribute, values in given.by_attribute().items():
        pairs = sorted((row, code) for code, own in enumerate(values.values()) for row in own)
        rows, codes = np.array(pairs).T
        by_depth = {depth: array[rows] for depth, array in features.items()}
        origin: Any = "searched" if given.searched else "given"
        origin = "unmatched" if attribute in given.absent else origin
        embedded[attribute] = EmbeddedConcept([*values], codes, by_depth, origin)
    return embedded
