"""Train the robust model on the inferred groups, or the baseline that `method` names."""

import pipeline as at
from cdro.training.checkpoint import Checkpoints
from cdro.training.history import History
from cdro.training.task import Task, Trained
from cdro.training.train import train_dro

backbone, compute = at.BACKBONE.load(), at.SETTINGS["compute"].load()
at.share_out(not backbone.architecture.frozen and compute.torchrun)
checkpoints = Checkpoints(at.UNFINISHED)
task = Task(at.INDEX.load(), backbone, at.ENCODED.load(), compute, checkpoints)
features = at.FEATURES.load() or task.inputs
guidance, true = at.GUIDANCE.load(), at.ORACLE_VALUES.load()
erm = Trained(at.ERM.load(), History(), at.ERM_HEADS.load())
model, history, test = train_dro(task, erm, features, guidance, true, at.SETTINGS["dro"].load())
if at.WRITES:
    at.MODEL.save(model)
    at.HISTORY.save(history)
    at.PROBABILITIES.save(test)
    checkpoints.remove_used()
