"""Train the robust model on the inferred groups, or the baseline that `method` names."""

import shutil

import pipeline as at
from cdro.data.attributes import Truth, load_attributes
from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.models.backbone import Backbone
from cdro.models.features import PENULTIMATE, load_features
from cdro.settings.schema import ComputeSettings, RobustTraining
from cdro.storage import Rows
from cdro.training import methods
from cdro.training.fit import Learner
from cdro.training.history import History


def main() -> None:
    settings = RobustTraining.load(at.settings("dro"))
    index, inferred = Index.load(at.INDEX), load_attributes(at.INFERRED_VALUES)
    if not inferred and settings.method in ("concept_dro", "reweight", "dfr"):
        print("The data shows none of the concepts, so the ERM model stands.")
        shutil.copytree(at.ERM, at.MODEL, copy_function=shutil.copyfile, dirs_exist_ok=True)
        History().save(at.HISTORY)
        return

    backbone, compute = Backbone.load(at.BACKBONE), ComputeSettings.load(at.settings("compute"))
    if backbone.frozen or settings.method == "dfr":  # a new head on the ERM model's body
        weights, inputs = at.ERM_BODY, load_features(at.FEATURES)[PENULTIMATE]
    else:
        weights, inputs = at.BACKBONE_WEIGHTS, Rows(at.IMAGES)
    learner = Learner(index.classes, backbone, weights, inputs, compute)
    groups = Groups.of(index, inferred)
    plans = {
        "concept_dro": lambda: methods.group_dro(index, groups),
        "erm": lambda: methods.erm(index, groups),
        "reweight": lambda: methods.reweight(index, groups),
        "dfr": lambda: methods.dfr(index, groups),
        "jtt": lambda: methods.jtt(index, groups, learner, settings),
        "oracle": lambda: methods.oracle(index, Truth.load(at.TRUTH), inferred),
    }
    learner.fit(at.MODEL, plans[settings.method](), settings).save(at.HISTORY)


if __name__ == "__main__":
    at.run(main)
