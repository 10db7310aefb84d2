"""The figures in docs/results.md, each as a mean over three seeds.

The folder is the one that benchmarks/sources.py describes, with concepts/ for Waterbirds' backgrounds,
mnist/, CelebA's identity_CelebA.txt, and isic/ beside Bissoto et al.'s isic_bias.csv.
"""

import shutil
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cdro
import sources
from inputs import empty_cache
from planted import planted
from projects import new_project, show, timed_run

SEEDS = range(3)
LEVELS = "distant", "somewhat_near", "near"
WATERBIRDS, CELEBA = {"dataset": "waterbirds"}, {"dataset": "celeba"}
APART = {"data.together": "none"}  # Office calls its photographs frames


def figures(data, concepts, seed, settings):
    """Where the concepts are searched for, the seed draws the sample too."""
    searched = data is not None and not isinstance(concepts, Path)
    seeds = {"seed": seed} | ({"concepts.seed": seed} if searched else {})
    found = cdro.fit(data, concepts=concepts, settings=settings | seeds).metrics
    row = {key: found[key] for key in ("worst_group", "weighted_average", "average")}
    row |= {f"ERM's {key}": found["erm"][key] for key in row}
    return row | found["labels"] | {"shown": found["concepts"] == "shown"}


def summary(rows):
    table = 100 * pd.DataFrame(rows).astype(float)
    return {**table.mean(), "lowest worst group": table.worst_group.min()}


def means(data, concepts=None, **settings):
    return summary([figures(data, concepts, seed, settings) for seed in SEEDS])


def digits(root, scratch):
    found = {"cmnist": means(None, dataset="cmnist", **{"data.root": root / "mnist"})}
    names = "mnist_texture", "mnist_two", "mnist_patch"
    return found | {name: means(None, dataset=name) for name in names}


def digit_ablation(root, scratch):
    sgd = {"optimizer": "sgd", "lr": 1e-3, "weight_decay": 5e-4, "schedule": "constant"}
    changes = {"labels.rule": "published", "labels.depth": "penultimate", "dro.augment": "none"}
    changes |= {"dro.pull": 0, "dro.weight_decay": 5e-4, "model.mean": 0.5}
    rows = {"no recolouring": {}, "SGD": {f"dro.{name}": value for name, value in sgd.items()}}
    rows |= {f"{name} {value}": {name: value} for name, value in changes.items()}
    found = {name: means(None, **row, **{"dro.recolour": False}) for name, row in rows.items()}
    return {"default": means(None)} | found


def methods(root, scratch):
    given = root / "waterbirds", root / "concepts"
    names = "concept_dro", "oracle", "dfr", "reweight", "jtt", "erm"
    return {name: means(*given, **WATERBIRDS, method=name) for name in names}


def ablation(root, scratch):
    changes = {"dro.head": "linear", "dro.tradeoff": 0.3, "labels.rule": "published"}
    rows = [{name: value} for name, value in changes.items()]
    rows += [{"dro.head": "linear", name: 0} for name in ("dro.borrow", "dro.adjustment")]
    given = root / "waterbirds", root / "concepts"
    return {
        " ".join(map(str, [*row.items()][-1])): means(*given, **WATERBIRDS | row) for row in rows
    }


def backbones(root, scratch):
    given, names = (root / "waterbirds", root / "concepts"), ("resnet50", "facebook/dinov2-base")
    return {name: means(*given, **WATERBIRDS, **{"model.backbone": name}) for name in names}


def prompts(root, scratch):
    found = {n: means(root / "waterbirds", **WATERBIRDS, prompt=n) for n in (*LEVELS, "discovered")}
    return found | {f"CelebA, {n}": means(root / "celeba", **CELEBA, prompt=n) for n in LEVELS}


def celeba(root, scratch):
    """With no splits, so that every blond man grades, and each person's images in one fold."""
    table = cdro.read(root / "celeba", settings=CELEBA).table[["path", "label", "gender"]]
    people = pd.read_csv(root / "identity_CelebA.txt", sep=" ", header=None, index_col=0)[1]
    table["person"] = people[[Path(path).name for path in table.path]].to_numpy()
    words = {"gender": {name: f"A photo of a {name} person" for name in ("female", "male")}}
    settings = {"data.together": "person", "model.squash": False}
    redrawn = [figures(table, words, seed, settings | {"data.seed": seed + 1}) for seed in SEEDS]
    return {"cross-fitted": means(table, words, **settings), "with other folds": summary(redrawn)}


def as_concepts(table, attribute, folder, count=50):
    for value, own in table.groupby(attribute):
        (place := folder / attribute / str(value)).mkdir(parents=True)
        for number, path in enumerate(own.path[:count]):
            shutil.copy(path, place / f"{number}.jpg")
    return folder


def skewed(table, attribute, usual, rate, rng):
    """A third of each group is the test. Of the rest, a class keeps `rate` that break the pattern."""
    table = table.sample(frac=1, random_state=rng)
    groups = table.groupby(["label", attribute])
    place, size = groups.cumcount(), groups.path.transform("size")
    test, follows = place < np.minimum(size // 3, 150), table[attribute] == table.label.map(usual)
    turn = table[~test].groupby(["label", attribute]).cumcount().reindex(table.index)
    many = (follows & (turn < 600)).groupby(table.label).transform("sum")
    train = turn < np.where(follows, 600, many * rate / (1 - rate))
    return table.assign(split=np.where(test, "test", "train"))[test | train]


def words(root, scratch):
    """Each seed has a folder of its own."""
    rng, found = np.random.default_rng(0), {}
    office = sources.office(root)[0].rename(columns={"file": "path", "2 classes": "label"})
    faces = sources.utkface(root)[0].rename(columns={"file": "path"})
    faces["gender"] = faces.gender.map({"0": "male", "1": "female"})
    faces["label"] = faces.age.map({2: "adult", 3: "older"})
    sites = {
        "amazon": "A product photo on a white background",
        "office": "A photo taken in an office",
    }
    genders = {"female": "A photo of a woman", "male": "A photo of a man"}
    tasks = {
        "Office-Caltech": (office, "site", sites, {0: "amazon", 1: "office"}),
        "UTKFace": (faces, "gender", genders, {"adult": "female", "older": "male"}),
    }
    for name, (table, attribute, texts, usual) in tasks.items():
        table, rows = table[["path", "label", attribute]].dropna(), {"pictures": [], "words": []}
        for seed in SEEDS:
            own = table[table[attribute].isin(texts)].sample(frac=1, random_state=rng)
            shown = own.groupby(attribute).head(30)
            data = skewed(own.drop(shown.index), attribute, usual, 0.05, rng)
            pictures = as_concepts(shown, attribute, scratch / f"{name}{seed}")
            rows["pictures"].append(figures(data, pictures, seed, APART))
            rows["words"].append(figures(data, {attribute: texts}, seed, APART))
        found |= {f"{name}, {kind}": summary(own) for kind, own in rows.items()}
    return found


def no_counterexamples(root, scratch):
    birds = cdro.read(root / "waterbirds", settings=WATERBIRDS).table
    birds = birds[
        (birds.split == "test") | ((birds.label == "landbird") == (birds.background == "land"))
    ]
    found = {"Waterbirds": means(birds, root / "concepts", **{"model.squash": False})}
    office = sources.office(root)[0].rename(columns={"file": "path", "kind": "label"})
    office = office[["path", "label", "site"]].sample(frac=1, random_state=0)
    kinds, sites = sorted(set(office.label)), sorted(set(office.site))
    # Six kinds of object are the classes, and the other four show the sites.
    usual = {kind: sites[number % 3] for number, kind in enumerate(kinds[:6])}
    concepts = as_concepts(office[~office.label.isin(usual)], "site", scratch, 100)
    data = office[office.label.isin(usual)]
    data = data.assign(split=np.where(data.site == data.label.map(usual), "train", "test"))
    return found | {"Office-Caltech, other sources": means(data, concepts, **APART)}


def discovery(root, scratch):
    """Where a phrase for the known shortcut ranks, and how many of its top ten images break it."""
    isic = pd.read_csv(root / "isic_bias.csv", sep=";").rename(columns={"label": "number"})
    isic["path"] = [root / "isic" / name.replace(".png", ".jpg") for name in isic.image]
    isic = isic[[path.exists() for path in isic.path]].rename(columns={"label_string": "label"})
    tasks = {
        "Waterbirds": (root / "waterbirds", WATERBIRDS, "water|ocean|lake|forest|trees|branches"),
        "CelebA": (root / "celeba", CELEBA, "a man|a woman"),
        "ISIC": (isic[["path", "label", "ruler"]], {}, "ruler|measuring|scale bar"),
    }
    marks = {
        sources.blur: (("buildings", "street"), "blur|sharp|low resolution"),
        sources.stamp: (("street", "buildings"), "stamp|circle|logo|dot|watermark"),
        sources.fade: (("glacier", "mountain"), "black and white|faded|colour photo|vivid"),
    }
    for mark, (classes, pattern) in marks.items():
        (folder := scratch / mark.__name__).mkdir()
        tasks[mark.__name__] = planted(root, folder, classes, mark), {}, pattern
    return {name: _ranks(*task) for name, task in tasks.items()}


def _ranks(data, settings, pattern):
    read, rows = cdro.read(data, settings=settings), []
    values = read.truth.attributes[(read.truth.shortcuts or [*read.truth.attributes])[0]].codes
    table = pd.DataFrame({"label": read.index.labels, "value": values}, read.index.paths)
    trained = table.iloc[read.index.training]
    rare = table.value != table.label.map(trained.groupby("label").value.agg(lambda v: v.mode()[0]))
    for seed in SEEDS:
        found = cdro.discover(data, settings=settings | {"seed": seed, "concepts.seed": seed})
        print(found) if seed == 0 else None
        named = found.candidates[found.candidates.phrase.str.contains(pattern)]
        first = named[named["rank"] <= 3].groupby("label").head(1)
        top = found.examples.merge(first[["label", "rank"]])
        shares = rare[top.path].groupby(top.label.to_numpy()).mean()
        rows.append(
            {
                "in the first three": len(first) > 0,
                **{f"top ten, class {n}": s for n, s in enumerate(shares)},
            }
        )
    return dict(100 * pd.DataFrame(rows).astype(float).mean())


def first_run(root, scratch):
    """Each stage's seconds through DVC, on an empty cache and then with other prompts."""
    settings = ["dataset=waterbirds", f"data.root={root / 'waterbirds'}"]
    project, columns = new_project(scratch / "project", settings=settings), {}
    with empty_cache():
        for level in LEVELS:
            metrics, seconds = timed_run(project, f"prompt={level}")
            columns[level] = seconds | {"worst group": 100 * metrics["worst_group"]}
    return columns


PARTS = [methods, ablation, backbones, prompts, celeba, words, no_counterexamples, discovery]
PARTS += [first_run, digits, digit_ablation]

if __name__ == "__main__":
    parser, parts = ArgumentParser(description=__doc__), {part.__name__: part for part in PARTS}
    parser.add_argument("root", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    for name in given.parts:
        with TemporaryDirectory() as scratch:
            show(name, parts[name](given.root.resolve(), Path(scratch)))
