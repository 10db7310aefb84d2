"""Describe the backbone, and store the weights that training starts from."""

import pipeline as at
from cdro.errors import run
from cdro.models.fetch import fetch_backbone
from cdro.settings.schema import ModelSettings
from cdro.storage import save_arrays


def main() -> None:
    backbone, weights = fetch_backbone(ModelSettings.load(at.settings("model")))
    backbone.save(at.BACKBONE)
    backbone.geometry.save(at.GEOMETRY)
    save_arrays(at.BACKBONE_WEIGHTS, weights)
    print(f"Backbone: {backbone.name}, {'frozen' if backbone.frozen else 'trained'}")


if __name__ == "__main__":
    run(main)
