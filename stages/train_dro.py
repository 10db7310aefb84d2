"""Train the robust model on the inferred groups."""

import pipeline as at
from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.groups.inferred import Inferred
from cdro.models.backbone import Backbone
from cdro.settings.schema import ComputeSettings, RobustTraining
from cdro.storage import Rows
from cdro.training import methods
from cdro.training.fit import fit_model


def main() -> None:
    index = Index.load(at.INDEX)
    fit_model(
        at.MODEL,
        classes=index.classes,
        backbone=Backbone.load(at.BACKBONE),
        weights=at.BACKBONE_WEIGHTS,
        inputs=Rows(at.IMAGES),
        plan=methods.group_dro(index, Groups.of(index, Inferred.load(at.INFERRED).attributes)),
        settings=RobustTraining.load(at.settings("dro")),
        compute=ComputeSettings.load(at.settings("compute")),
    ).save(at.HISTORY)


if __name__ == "__main__":
    at.run(main)
