"""Store every image's features in the ERM model, at several depths."""

import pipeline as at
from cdro.errors import run
from cdro.models.backbone import Backbone
from cdro.settings.schema import ComputeSettings
from cdro.storage import copy_folder


def main() -> None:
    backbone = Backbone.load(at.BACKBONE)
    if backbone.frozen:
        copy_folder(at.ENCODED, at.FEATURES)
        print("The backbone is frozen, so the encoded features stand.")
    else:
        from cdro.models.embedding import Embedder

        compute = ComputeSettings.load(at.settings("compute"))
        at.share_out(compute.torchrun)
        Embedder(backbone, at.ERM_BODY, compute).store(at.IMAGES, at.FEATURES, at.SCRATCH)


if __name__ == "__main__":
    run(main)
