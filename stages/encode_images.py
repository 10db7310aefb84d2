"""Run a frozen backbone over the images, once for every later stage, prompt, seed and method."""

import pipeline as at
from cdro.errors import run
from cdro.models.backbone import Backbone
from cdro.models.features import list_depths
from cdro.settings.schema import ComputeSettings


def main() -> None:
    backbone = Backbone.load(at.BACKBONE)
    if backbone.frozen:
        from cdro.models.embedding import Embedder

        compute = ComputeSettings.load(at.settings("compute"))
        at.share_out(compute.torchrun)
        Embedder(backbone, at.BACKBONE_WEIGHTS, compute).store(at.IMAGES, at.ENCODED, at.SCRATCH)
    else:
        list_depths(at.ENCODED, [])
        print("The backbone is to be trained, so nothing is encoded ahead.")


if __name__ == "__main__":
    run(main)
