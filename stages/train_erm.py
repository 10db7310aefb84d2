"""Train the plain model: the baseline, and the source of the features that concepts are read in."""

import pipeline as at
from cdro.data.index import Index
from cdro.models.backbone import Backbone
from cdro.models.features import PENULTIMATE, load_features
from cdro.settings.schema import ComputeSettings, Training
from cdro.storage import Rows
from cdro.training import methods
from cdro.training.fit import Learner


def main() -> None:
    index, backbone = Index.load(at.INDEX), Backbone.load(at.BACKBONE)
    inputs = load_features(at.ENCODED)[PENULTIMATE] if backbone.frozen else Rows(at.IMAGES)
    compute = ComputeSettings.load(at.settings("compute"))
    learner = Learner(index.classes, backbone, at.BACKBONE_WEIGHTS, inputs, compute)
    learner.fit(at.ERM, methods.erm(index), Training.load(at.settings("erm"))).save(at.ERM_HISTORY)


if __name__ == "__main__":
    at.run(main)
