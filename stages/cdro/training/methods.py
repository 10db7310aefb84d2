"""Each method as a plan for the one training loop."""

from cdro.data.index import Index
from cdro.groups.groups import Groups
from cdro.training.plan import Plan, even_odds


def erm(index: Index) -> Plan:
    return Plan(index.labels, index.rows("train"), index.rows("val"))


def group_dro(index: Index, groups: Groups) -> Plan:
    rows = index.rows("train")
    return Plan(index.labels, rows, index.rows("val"), groups, even_odds(groups, rows), robust=True)
