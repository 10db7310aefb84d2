"""Train the plain model: the baseline, and the source of the features that concepts are read in."""

import pipeline as at
from cdro.training.checkpoint import Checkpoints
from cdro.training.task import Task
from cdro.training.train import train_erm

backbone, compute = at.BACKBONE.load(), at.SETTINGS["compute"].load()
at.share_out(not backbone.architecture.frozen and compute.torchrun)
checkpoints = Checkpoints(at.UNFINISHED)
task = Task(at.INDEX.load(), backbone, at.ENCODED.load(), compute, checkpoints)
model, history, heads, _ = train_erm(task, at.SETTINGS["erm"].load())
if at.WRITES:
    at.ERM.save(model)
    at.ERM_HISTORY.save(history)
    at.ERM_HEADS.save(heads)
    checkpoints.remove_used()
