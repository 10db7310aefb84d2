"""How often the ranges and verdicts of `cdro.fit` are right, on skewed folders of real photographs.

Each folder's models are graded on fresh images of every group, which the run never saw.
"""

import os

os.environ |= {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}  # before NumPy and tqdm load

import re
from argparse import ArgumentParser
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cdro
import folders
import sources
from cdro.core.moments import centred, cosine

REAL = ("skewed", "no skew")  # the kinds of folder whose concept is their true attribute
STRANGERS = {"waterbirds": "celeba", "celeba": "waterbirds", "tints": "celeba"}
STRANGERS |= {"office": "utkface", "utkface": "office", "stamps": "utkface"}
SOMETIMES = ["oracle", "trust", "correlation", "reviewed", "random", "worst at first look"]
LOADED = {}


def load(names, root):
    LOADED.update({name: sources.load(name, root) for name in names})


def trial(name, seed, splits=(), kind=None):
    folder = folders.draw(LOADED[name], LOADED[STRANGERS[name]], seed, splits, kind)
    result, row = _fit(folder), folder.about | {"source": name, "seed": seed}
    metrics, (plain, robust) = (
        result.metrics,
        (_fresh(folder, m) for m in (result.erm, result.model)),
    )
    sizes = pd.crosstab(folder.labels[~folder.mislabelled], folder.values[~folder.mislabelled])
    sizes = sizes.reindex(columns=range(row["values"]), fill_value=0)
    row |= {
        key: metrics[key] for key in ("shortcut", "fixed", "worst_group_low", "worst_group_high")
    }
    row |= {"shown": metrics["concepts"] == "shown", "smallest": sizes.min(axis=None)}
    row |= {"counterexamples": (sizes.sum(axis=1) - sizes.max(axis=1)).min()}
    row |= {"plain": plain.min(), "gap": np.ptp(plain, axis=1).max(), "plain average": plain.mean()}
    row |= {"worst": robust.min(), "average": robust.mean()}
    if "taken, since" in str(result):
        first = _fit(folder.at_first_look())
        row["worst at first look"] = _fresh(folder, first.model).min()
        row["shown at first look"] = first.metrics["concepts"] == "shown"
    if row["kind"] in REAL and row["shown"]:
        row |= _inference(folder, result)
    if row["kind"] in REAL and row["counterexamples"] >= 12:
        row["oracle"] = _fresh(folder, _fit(folder, method="oracle").model).min()
    if row["kind"] == "skewed" and row["shown"] and not splits:
        row |= _corrections(folder, result, np.random.default_rng(seed))
    return row


def _fit(folder, **settings):
    y = pd.DataFrame({"label": folder.labels} | folder.columns)
    y = y.assign(attribute=_names(folder)) if settings.get("method") == "oracle" else y
    return cdro.fit(folder.features, y, concepts={"attribute": folder.concepts}, settings=settings)


def _names(folder):
    return np.array([f"v{value}" for value in folder.values])


def _fresh(folder, model):
    """(classes, values)."""
    features, labels, values = folder.fresh
    right = pd.Series(np.array(model.predict(features)) == labels)
    return right.groupby([labels, values]).mean().unstack().to_numpy()


def _inference(folder, result):
    """Trust, and what it estimates: the correlation within classes of inferred and true values."""
    rows = result.groups.index  # without the images that are copied in a later split
    both = _names(folder)[rows], result.groups.attribute
    flags = (pd.get_dummies(pd.Categorical(own, [*folder.concepts]), dtype=float) for own in both)
    correlation = cosine(*(centred(own.to_numpy(), folder.labels[rows]) for own in flags))
    return {
        "trust": float(re.search(r"trust ([\d.]+)", str(result))[1]),
        "correlation": correlation,
    }


def _corrections(folder, result, rng):
    """The wrong values that remain, with none checked, with review.csv's first 50, and with 200."""
    true = _names(folder)
    usual = pd.Series(true).groupby(folder.labels).transform(lambda own: own.mode()[0]).to_numpy()

    def errors(found):  # a wrong value is always in a minority, or missing from one
        return int((np.asarray(found.groups.get("attribute", usual)) != true).sum())

    with TemporaryDirectory() as scratch:
        result.save(scratch)
        review = pd.read_csv(Path(scratch, "groups/review.csv")).path[:50].to_numpy()
        row, known = {"errors": errors(result)}, Path(scratch, "known.csv")
        for name, rows in {"reviewed": review, "random": rng.permutation(len(true))[:200]}.items():
            pd.DataFrame({"path": rows, "attribute": true[rows]}).to_csv(known, index=False)
            given = {
                "concepts": {"attribute": folder.concepts},
                "settings": {"labels.known": known},
            }
            audited = cdro.audit(folder.features, folder.labels, predictions=folder.labels, **given)
            row[name] = row["errors"] - errors(audited)
    return row


def targets(runs):
    """Each figure, with the number of runs that it is from."""
    runs = runs.reindex(columns=runs.columns.union(SOMETIMES))
    real, ranged = runs[runs.kind.isin(REAL)], runs[runs.worst_group_low.notna()]
    enough, controls = real[real.counterexamples >= 12], runs[runs.kind != "skewed"]
    calm = (runs.shortcut == "not used") & (runs.gap > 0.2)
    early = (runs.fixed == "yes") & (runs.average - runs.worst > 0.2)
    full, checked = (
        ranged[ranged.smallest >= 20],
        runs[["reviewed", "random"]].dropna(),
    )
    looked = runs[["worst", "worst at first look"]].dropna()
    shares = {
        "takes a second look": pd.Series(runs.index.isin(looked.index)),
        "points that it gains there": looked.worst - looked["worst at first look"],
        "has a range": real.worst_group_low.notna(),
        "the range covers the worst group": ranged.worst.between(
            ranged.worst_group_low, ranged.worst_group_high
        ),
        "wrongly reassured": calm | early,
        "used, on controls with a gap under 5": controls[controls.gap < 0.05].shortcut == "used",
        "shortcut is clear, with 12 counterexamples": enough.shortcut != "cannot tell",
        "fixed is clear, with 12 counterexamples": enough.fixed != "cannot tell",
        "points below true groups there": enough.oracle - enough.worst,
        # Wrong labels mislead training on true groups more, since it sets none aside.
        "and there, with no wrong labels": (enough.oracle - enough.worst)[enough.noise == 0],
        "points above the plain model there": enough.worst - enough.plain,
        "over 5 points below the plain model": runs.worst < runs.plain - 0.05,
        "trust's error, where a concept is shown": (real.trust - real.correlation).dropna().abs(),
        "trust over 0.6, correlation under 0.4": real[real.trust > 0.6].correlation < 0.4,
        "an absent concept is shown": runs[runs.kind == "absent"].shown,
        "a concept that is the class is shown": runs[runs.kind == "the class"].shown,
    }
    figures = {name: (100 * own.mean(), len(own)) for name, own in shares.items()}
    widths = 100 * (full.worst_group_high - full.worst_group_low)
    figures["median width, with 20 in every group"] = widths.median(), len(full)
    figures["errors removed by 50 from review.csv"] = checked.reviewed.mean(), len(checked)
    figures["errors removed by 200 at random"] = checked.random.mean(), len(checked)
    return pd.Series({name: f"{figure:.1f} ({count})" for name, (figure, count) in figures.items()})


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that benchmarks/sources.py describes")
    parser.add_argument("--development", action="store_true", help="the sources that were tuned on")
    parser.add_argument("--folders", type=int, default=210)
    parser.add_argument("--first-seed", type=int, default=1000)
    about = "that each folder is given, with 15%% of its images in each"
    parser.add_argument("--splits", nargs="+", default=[], choices=["val", "test"], help=about)
    parser.add_argument("--kind", choices=folders.KINDS, help="of every folder")
    parser.add_argument("--csv", type=Path, help="for a row a folder")
    given = parser.parse_args()
    names = [*(sources.DEVELOPMENT if given.development else sources.HELD_OUT)]
    for name in names:
        sources.load(name, given.root)  # encodes its images, the first time
    jobs = [
        (names[n % len(names)], given.first_seed + n, given.splits, given.kind)
        for n in range(given.folders)
    ]
    with get_context("spawn").Pool(initializer=load, initargs=(names, given.root)) as pool:
        runs = pd.DataFrame(pool.starmap(trial, jobs, 1))
    if given.csv:
        runs.to_csv(given.csv, index=False)
    columns = {"all": targets(runs)} | {name: targets(own) for name, own in runs.groupby("source")}
    print(pd.DataFrame(columns).to_string())
