"""Train the plain model: the baseline, and the source of the features that concepts are read in."""

import pipeline as at
from cdro.data.index import Index
from cdro.models.backbone import Backbone
from cdro.settings.schema import ComputeSettings, Training
from cdro.storage import Rows
from cdro.training import methods
from cdro.training.fit import fit_model


def main() -> None:
    index = Index.load(at.INDEX)
    fit_model(
        at.ERM,
        classes=index.classes,
        backbone=Backbone.load(at.BACKBONE),
        weights=at.BACKBONE_WEIGHTS,
        inputs=Rows(at.IMAGES),
        plan=methods.erm(index),
        settings=Training.load(at.settings("erm")),
        compute=ComputeSettings.load(at.settings("compute")),
    ).save(at.ERM_HISTORY)


if __name__ == "__main__":
    at.run(main)
