"""Small, skewed folders as users have them, drawn from a source whose true values are known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from cdro.groups.second_look import SECOND_LOOK

KINDS = {"skewed": 0.72, "no skew": 0.15, "absent": 0.08, "the class": 0.05}
COUNTEREXAMPLES = (0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1)
HELD_OUT = 0.15  # in each split that a folder is given
FRESH = 100  # images of each group, or a third of those that the source has


@dataclass
class Folder:
    about: dict
    features: dict  # by depth
    labels: np.ndarray  # some of which may be wrong
    values: np.ndarray
    mislabelled: np.ndarray
    concepts: dict  # by value and depth
    fresh: tuple  # the features, classes and values of other images, of every group
    columns: dict  # of its table, besides the class

    def at_first_look(self):
        def first(features):
            return {depth: own for depth, own in features.items() if depth != SECOND_LOOK}

        concepts = {value: first(own) for value, own in self.concepts.items()}
        return replace(self, features=first(self.features), concepts=concepts)


def draw(source, stranger, seed, splits=(), kind=None):
    """A control has no skew, or concept images of the classes or of the `stranger`, another source."""
    rng = np.random.default_rng(seed)
    drawn = rng.choice([*KINDS], p=[*KINDS.values()])
    kind = kind or drawn
    about = {"kind": str(kind), "examples": int(rng.choice([5, 10, 20, 50]))}
    about |= {"rate": rng.choice(COUNTEREXAMPLES), "noise": rng.choice([0, 0, 0, 0.01, 0.03])}
    about["noise"] = 0.03 if kind == "the class" else about["noise"]
    for _ in range(1000):
        task = source.tasks[rng.integers(len(source.tasks))]
        cells, examples = _cells(source.table, task, about["examples"], rng)
        fresh = {key: rows[: min(FRESH, len(rows) // 3)] for key, rows in cells.items()}
        spare = {key: rows[len(fresh[key]) :] for key, rows in cells.items()}
        counts = _counts(spare, about["rate"], kind == "no skew", rng)
        if sum(counts.values()) >= 300 and min(map(len, fresh.values())) >= 15:
            break
    else:
        raise ValueError("The source is too small for such a folder.")
    rows, labels, values = _joined({key: spare[key][:count] for key, count in counts.items()})
    classes, wrong = labels.max() + 1, rng.random(len(rows)) < about["noise"]
    labels = np.where(wrong, (labels + rng.integers(1, classes, len(rows))) % classes, labels)
    about |= {"task": " by ".join(task), "images": len(rows), "classes": int(classes)}
    about["values"] = len(examples)
    features, (others, *truth) = source.features, _joined(fresh)
    if kind == "the class":
        left, own, _ = _joined(fresh)
        examples = [rng.permutation(left[own == c])[: about["examples"]] for c in range(classes)]
    if kind == "absent":
        examples = _cells(stranger.table, stranger.tasks[0], about["examples"], rng)[1]
    shown = (stranger if kind == "absent" else source).features
    concepts = {f"v{v}": {d: a[own] for d, a in shown.items()} for v, own in enumerate(examples)}
    chosen = {depth: array[rows] for depth, array in features.items()}
    fresh = {depth: array[others] for depth, array in features.items()}, *truth
    shares = [HELD_OUT] * len(splits) + [1 - HELD_OUT * len(splits)]
    columns = {"split": rng.choice([*splits, "train"], len(rows), p=shares)} if splits else {}
    return Folder(about, chosen, labels, values, wrong, concepts, fresh, columns)


def _cells(table, task, examples, rng):
    """The shuffled rows of some classes and values, and apart from them each value's concept images.

    Those are from outside the source's own images where it has such, and else of any class.
    """
    table = table.dropna(subset=task[1]).sample(frac=1, random_state=rng)
    classes, values = (rng.permutation(table[name].dropna().unique()) for name in task)
    classes, values = (own[: rng.integers(2, len(own) + 1)] for own in (classes, values))
    turn = table.groupby(list(task), dropna=False).cumcount()
    ranked = table.assign(turn=turn).sort_values(["outside", "turn"], ascending=[False, True])
    shown = [ranked.index[ranked[task[1]] == value][:examples].to_numpy() for value in values]
    table = table[~table.outside].drop(np.concatenate(shown), errors="ignore")
    rows = {
        (c, v): table.index[(table[task[0]] == label) & (table[task[1]] == value)].to_numpy()
        for c, label in enumerate(classes)
        for v, value in enumerate(values)
    }
    return rows, shown


def _counts(spare, rate, even, rng):
    """How many to take of each group: 300 to 5,000 in all, or as many as keep the proportions."""
    have = pd.Series({key: len(rows) for key, rows in spare.items()}).unstack().to_numpy()
    classes, values = have.shape
    # The values are dealt out in turn, each to a class that has many images of it.
    wanted = np.arange(classes) % values
    plenty = np.log(have[:, wanted] + 1) + rng.normal(0, 0.3, (classes, classes))
    usual = wanted[linear_sum_assignment(plenty, maximize=True)[1], None] == np.arange(values)
    shares = (
        np.where(usual, 1 - rate, rate / (values - 1)) if not even else np.ones(have.shape) / values
    )
    sizes = np.exp(rng.uniform(np.log(300), np.log(5000))) * rng.dirichlet(np.full(classes, 8))
    sizes = np.minimum(sizes, (have / shares.clip(1e-9)).min(axis=1))
    drawn = np.array(
        [rng.multinomial(int(size), own) for size, own in zip(sizes, shares, strict=True)]
    )
    return dict(np.ndenumerate(np.minimum(drawn, have)))


def _joined(cells):
    keys = np.repeat([*cells], [len(rows) for rows in cells.values()], axis=0)
    return np.concatenate([*cells.values()]), *keys.T
