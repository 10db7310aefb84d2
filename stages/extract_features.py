"""Store every image's features in the ERM model, at several depths."""

import shutil

import pipeline as at
from cdro.models.backbone import Backbone
from cdro.settings.schema import ComputeSettings


def main() -> None:
    backbone = Backbone.load(at.BACKBONE)
    if backbone.frozen:
        shutil.copytree(at.ENCODED, at.FEATURES, copy_function=shutil.copyfile, dirs_exist_ok=True)
        print("The backbone is frozen, so the encoded features stand.")
    else:
        from cdro.models.embedding import Embedder

        compute = ComputeSettings.load(at.settings("compute"))
        Embedder(backbone, at.ERM_BODY, compute).store(at.IMAGES, at.FEATURES)


if __name__ == "__main__":
    at.run(main)
