"""Store every image's features in the ERM model, at several depths."""

import numpy as np

import pipeline as at
from cdro.models.backbone import Backbone
from cdro.models.embedding import Embedder
from cdro.models.features import save_features
from cdro.settings.schema import ComputeSettings
from cdro.storage import Rows


def main() -> None:
    compute = ComputeSettings.load(at.settings("compute"))
    embedder, images = Embedder(Backbone.load(at.BACKBONE), at.ERM_BODY, compute), Rows(at.IMAGES)
    save_features(at.FEATURES, len(images), embedder.rows(images, np.arange(len(images))))


if __name__ == "__main__":
    at.run(main)
