"""The two passes over all the images: before the plain model is trained, and after."""

from collections import deque
from pathlib import Path

import numpy as np

from cdro.data.image_sets import ImageArray, Images, decoded
from cdro.encoders.backbone import Backbone
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import PIXELS, Features, save_features
from cdro.encoders.settings import ComputeSettings


def encode_images(images: Images, body: Backbone, compute: ComputeSettings, to: Path) -> Features:
    """What training reads: a frozen backbone's features, or else the decoded pixels."""
    if body.architecture.frozen:
        return _encode(images, body, compute, to)
    batches = decoded(images, np.arange(len(images)), body.architecture.geometry, 256)
    return save_features(to, len(images), ({PIXELS: batch} for batch in batches))


def extract_features(
    inputs: Features, body: Backbone, compute: ComputeSettings, to: Path
) -> Features:
    """Every image's features in the trained `body`. A frozen one's are the inputs themselves."""
    if PIXELS in inputs:
        return _encode(ImageArray(inputs[PIXELS], cropped=True), body, compute, to)
    save_features(to, 0, [])
    return inputs


def _encode(images: Images, body: Backbone, compute: ComputeSettings, to: Path) -> Features:
    encoder = Encoder(body, compute)
    if encoder.compute.world.rank == 0:
        return save_features(to, len(images), encoder.encode(images))
    deque(encoder.encode(images), maxlen=0)
    return {}
