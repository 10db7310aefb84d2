"""Describe the backbone, and store the weights that training starts from."""

import pipeline as at
from cdro.models.backbone import lenet
from cdro.settings.schema import ModelSettings
from cdro.storage import save_arrays


def main() -> None:
    settings = ModelSettings.load(at.settings("model"))
    backbone = lenet(settings.mean)
    backbone.save(at.BACKBONE)
    backbone.geometry.save(at.GEOMETRY)
    save_arrays(at.BACKBONE_WEIGHTS, {})
    print(f"Backbone: {backbone.name}")


if __name__ == "__main__":
    at.run(main)
