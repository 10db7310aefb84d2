"""Train the robust model on the inferred groups, or the baseline that `method` names.

The finished model then answers the test images, so that evaluation never has to run a network.
"""

import filecmp

import pipeline as at
from cdro.arrays import Floats
from cdro.data.attributes import load_attributes
from cdro.data.index import Index
from cdro.errors import run
from cdro.groups.groups import Groups
from cdro.models.backbone import Backbone
from cdro.models.compute import go_on_alone
from cdro.models.embedding import Embedder
from cdro.models.features import PENULTIMATE, gather, load_features
from cdro.models.model import Model
from cdro.rows import Rows
from cdro.settings.schema import ComputeSettings, RobustTraining
from cdro.storage import copy_folder, save_arrays
from cdro.training import methods
from cdro.training.fit import Learner
from cdro.training.history import History


def main() -> None:
    settings = RobustTraining.load(at.settings("dro"))
    index, inferred = Index.load(at.INDEX), load_attributes(at.INFERRED_VALUES)
    backbone, compute = Backbone.load(at.BACKBONE), ComputeSettings.load(at.settings("compute"))
    if not inferred and settings.needs_inferred_groups:
        print("The data shows none of the concepts, so the ERM model stands.")
        copy_folder(at.ERM, at.MODEL)
        History().save(at.HISTORY)
        save_arrays(at.ANSWERS, {"test": answers(index, compute)})
        return

    if backbone.frozen or settings.method == "dfr":  # a new head on the ERM model's body
        weights, inputs = at.ERM_BODY, load_features(at.FEATURES)[PENULTIMATE]
    else:
        at.share_out(compute.torchrun)
        weights, inputs = at.BACKBONE_WEIGHTS, Rows(at.IMAGES)
    learner = Learner(index.classes, backbone, weights, inputs, compute, at.SCRATCH)
    groups = Groups.of(index, inferred)
    plans = {
        "concept_dro": lambda: methods.group_dro(index, groups),
        "erm": lambda: methods.erm(index, groups),
        "reweight": lambda: methods.reweight(index, groups),
        "dfr": lambda: methods.dfr(index, groups),
        "jtt": lambda: methods.jtt(index, groups, learner, settings),
        "oracle": lambda: methods.group_dro(
            index, Groups.of(index, load_attributes(at.ORACLE_VALUES))
        ),
    }
    if learner.fit(plans[settings.method](), settings, at.MODEL, at.HISTORY):
        save_arrays(at.ANSWERS, {"test": answers(index, compute)})
        learner.drop_checkpoints()


def answers(index: Index, compute: ComputeSettings) -> Floats:
    """The stored model's probabilities for the test images, from this process alone."""
    model, test = Model.load(at.MODEL), index.rows("test")
    if filecmp.cmp(model.body, at.ERM_BODY, shallow=False):
        return model.head.probabilities(load_features(at.FEATURES)[PENULTIMATE][test])
    embedder = Embedder(model.backbone, model.body, go_on_alone(compute), every_depth=False)
    return model.head.probabilities(gather(embedder.rows(Rows(at.IMAGES), test))[PENULTIMATE])


if __name__ == "__main__":
    run(main)
