"""Each method as a plan for the one training loop.

Given groups, a plan selects its checkpoint by the worst of them among the validation images.
"""

from dataclasses import replace

import numpy as np

from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.settings.schema import Training
from cdro.training.fit import Learner
from cdro.training.plan import Plan, even_odds


def erm(index: Index, groups: Groups | None = None) -> Plan:
    return Plan(index.labels, index.rows("train"), index.rows("val"), groups)


def reweight(index: Index, groups: Groups) -> Plan:
    return replace(erm(index, groups), odds=even_odds(groups, index.rows("train")))


def group_dro(index: Index, groups: Groups) -> Plan:
    return replace(reweight(index, groups), robust=True)


def jtt(index: Index, groups: Groups, learner: Learner, settings: Training) -> Plan:
    """Just Train Twice (Liu et al., ICML 2021), with no factor to tune.

    A first model gets a fifth of the budget. The training images that it misses are then drawn as
    often as all the others together.
    """
    budget = {name: -(-n // 5) for name in ("epochs", "steps") if (n := getattr(settings, name))}
    first = learner.train(erm(index), settings.model_copy(update=budget | {"select": "last"}))
    missed = ~first.correct(index.rows("train"))
    odds = np.where(missed, 1 / max(missed.sum(), 1), 1 / max((~missed).sum(), 1))
    return replace(erm(index, groups), odds=odds)


def dfr(index: Index, groups: Groups) -> Plan:
    """Deep feature reweighting (Kirichenko et al., ICLR 2023): a head fitted to validation."""
    rows = index.rows("val")
    return Plan(index.labels, rows, rows, groups, even_odds(groups, rows))
