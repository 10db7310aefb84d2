"""Train the robust model on the inferred groups."""

import shutil

import pipeline as at
from cdro.data.attributes import load_attributes
from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.models.backbone import Backbone
from cdro.settings.schema import ComputeSettings, RobustTraining
from cdro.storage import Rows
from cdro.training import methods
from cdro.training.fit import fit_model


def main() -> None:
    index, inferred = Index.load(at.INDEX), load_attributes(at.INFERRED_VALUES)
    if not inferred:
        print("The data shows none of the concepts, so the ERM model stands.")
        shutil.copytree(at.ERM, at.MODEL, copy_function=shutil.copyfile)
        History().save(at.HISTORY)
        return
    fit_model(
        at.MODEL,
        classes=index.classes,
        backbone=Backbone.load(at.BACKBONE),
        weights=at.BACKBONE_WEIGHTS,
        inputs=Rows(at.IMAGES),
        plan=methods.group_dro(index, Groups.of(index, inferred)),
        settings=RobustTraining.load(at.settings("dro")),
        compute=ComputeSettings.load(at.settings("compute")),
    ).save(at.HISTORY)


if __name__ == "__main__":
    at.run(main)
