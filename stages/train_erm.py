"""Train the plain model: the baseline, and the source of the features that concepts are read in."""

import pipeline as at
from cdro.data.index import Index
from cdro.errors import run
from cdro.models.backbone import Backbone
from cdro.models.features import PENULTIMATE, load_features
from cdro.rows import Rows
from cdro.settings.schema import ComputeSettings, Training
from cdro.training import methods
from cdro.training.fit import Learner


def main() -> None:
    index, backbone = Index.load(at.INDEX), Backbone.load(at.BACKBONE)
    compute, settings = (
        ComputeSettings.load(at.settings("compute")),
        Training.load(at.settings("erm")),
    )
    if backbone.frozen:
        inputs = load_features(at.ENCODED)[PENULTIMATE]
    else:
        at.share_out(compute.torchrun)
        inputs = Rows(at.IMAGES)
    learner = Learner(index.classes, backbone, at.BACKBONE_WEIGHTS, inputs, compute, at.SCRATCH)
    if learner.fit(methods.erm(index), settings, at.ERM, at.ERM_HISTORY):
        learner.drop_checkpoints()


if __name__ == "__main__":
    run(main)
