"""`cdro.fit` on images and on embeddings, and its agreement with the command and the pipeline."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import cdro
from cdro.wasserstein import LinearRegression, LogisticRegression
from photos import make_concepts, make_photos
from project import Project

SMALL = {"model.backbone": "timm/resnet18.a1_in1k", "model.size": 48}
SMALL |= {"erm.steps": 100, "dro.steps": 100, "seed": 3}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Project(tmp_path_factory.mktemp("home"))
    home.table = pd.DataFrame(
        make_photos(home / "photos", 200), columns=["path", "label", "backdrop"]
    )
    home.table.to_csv(home / "photos/table.csv", index=False)
    make_concepts(home / "concepts", 12)
    return home


@pytest.fixture(scope="module")
def result(home):
    return cdro.fit(home / "photos", concepts=home / "concepts", settings=SMALL)


def test_python_the_command_and_dvc_give_the_same_files(home, result):
    result.save(home / "python")
    options = ["--concepts", "concepts", *(f"-S{name}={value}" for name, value in SMALL.items())]
    home.run("cdro", "fit", "photos", "--out", "command", *options)
    home.run("cdro", "init", "shop", "--data", "photos", *options)
    shop = Project(home / "shop")
    assert len(shop.run("git", "ls-files").splitlines()) <= 15
    shop.run("dvc", "repro")

    assert home.json("python/metrics.json") == result.metrics
    assert result.metrics["labels"]["precision"] > 0.95
    names = ["metrics.json", "groups/groups.csv", "model/head.safetensors", "model/model.json"]
    for name in [*names, "evaluation/predictions.csv", "evaluation/summary.txt"]:
        files = (home / folder / name for folder in ("python", "command", "shop/artifacts"))
        assert len({file.read_bytes() for file in files}) == 1, name
    assert not list(shop.folder.rglob("pixels.npy"))


def test_the_result_has_the_groups_the_model_and_the_report(home, result):
    result.save(home / "saved")
    pd.testing.assert_frame_equal(
        result.groups,
        pd.read_csv(home / "saved/groups/groups.csv"),
        atol=1e-5,
        check_dtype=False,
        check_index_type=False,
    )
    files = [home / "photos" / path for path in home.table.path[:6]]
    assert result.model.predict(files) == list(home.table.label[:6])
    assert (
        cdro.load(home / "saved/model").predict_proba(files) == result.model.predict_proba(files)
    ).all()
    assert "srcdoc" in result._repr_html_()
    assert "Does the plain model use backdrop" in result._repr_html_()


def test_saving_replaces_only_an_earlier_result(result, tmp_path):
    result.save(tmp_path / "out")
    result.save(tmp_path / "out")
    (tmp_path / "metrics.json").write_text("mine")
    with pytest.raises(cdro.CdroError, match="no earlier result"):
        result.save(tmp_path)
    assert (tmp_path / "metrics.json").read_text() == "mine"


def test_a_dataframe_reads_as_its_file(home, result):
    table = cdro.read(home / "photos").table
    assert table.path[0] == str(home / "photos/disc/0.jpg")
    assert list(table) == ["path", "label", "split", "backdrop"]
    assert cdro.read(home.table, images=home / "photos").table.equals(table)
    table = table.drop(columns="split")
    assert cdro.fit(table, concepts=home / "concepts", settings=SMALL).metrics == result.metrics


def test_inspect_and_version(home):
    assert "200 images in 2 classes" in home.run("cdro", "inspect", "photos")
    assert home.run("cdro", "--version") == f"cdro {cdro.__version__}\n"


def test_fit_leaves_the_callers_process_as_it_was(home):
    torch.manual_seed(5)
    expected = torch.rand(3)
    torch.manual_seed(5)
    with torch.no_grad():
        cdro.fit(home / "photos", concepts=home / "concepts", settings=SMALL)
    assert torch.rand(3).equal(expected)
    assert torch.tensor(1e-40).mul(1) > 0


@pytest.mark.slow
def test_the_library_runs_without_dvc_and_diffusers(home):
    script = f"""
import sys
sys.modules.update(dvc=None, diffusers=None)
import cdro
from cdro.wasserstein import LinearRegression, LogisticRegression
print(cdro.fit("photos", concepts="concepts", settings={SMALL}).metrics["groups"])"""
    assert home.run(sys.executable, "-c", script).endswith("true\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"concepts": None}, "Name the shortcut"),
        ({"concepts": ["lawn", "studio"]}, "concepts should be a folder"),
        ({"concepts": {"backdrop": "lawn"}}, "backdrop should hold names and their values"),
        ({"concepts": "nowhere"}, "no folder nowhere"),
        ({"settings": "seed=1"}, "should hold names and their values"),
        ({"settings": {"dro.learning_rate": 1}}, "There is no setting dro.learning_rate"),
        ({"settings": {"prompt": "distant"}}, "prompt has no effect"),
        ({"settings": {"data.examples": 9}}, "data.examples has no effect"),
        ({"settings": {"compute.torchrun": "--standalone"}}, "needs a DVC project"),
        ({"settings": {"data.root": "other"}}, "by an argument and by a setting"),
        ({"data": "nowhere"}, "no file or folder nowhere"),
        ({"data": np.zeros((9, 9))}, "give their classes too"),
        ({"y": "concepts"}, "leave y out"),
    ],
)
def test_wrong_arguments_are_named(home, arguments, message):
    with pytest.raises(cdro.CdroError, match=message):
        cdro.fit(**{"data": home / "photos", "concepts": home / "concepts"} | arguments)


def embeddings(count, seed=0, aligned=0.95):
    """Column 0 shows the backdrop plainly, and column 1 the class faintly."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count)
    lawn = np.where(rng.random(count) < aligned, y, 1 - y)
    X = pd.DataFrame(rng.normal(10, 1, (count, 8)), columns=list("abcdefgh"))
    X["a"] += 8 * lawn
    X["b"] += 3 * y
    studio, grass = (pd.DataFrame(rng.normal(10, 1, (40, 8)), columns=X.columns) for _ in range(2))
    return X, 2 + 8 * y, {"backdrop": {"studio": studio, "lawn": grass.assign(a=grass.a + 8)}}, lawn


@pytest.fixture(scope="module")
def on_embeddings():
    X, y, concepts, _ = embeddings(3000)
    return cdro.fit(X, y, concepts=concepts)


def test_on_embeddings_the_model_is_robust_on_fresh_rows(on_embeddings, tmp_path):
    *_, lawn = embeddings(3000)
    assert np.mean(on_embeddings.groups.backdrop == np.array(["studio", "lawn"])[lawn]) > 0.995
    X, y, _, _ = embeddings(2000, seed=1, aligned=0)
    robust, plain = (np.mean(m.predict(X) == y) for m in (on_embeddings.model, on_embeddings.erm))
    assert robust > max(0.85, plain + 0.15)
    on_embeddings.save(tmp_path)
    loaded = cdro.load(tmp_path / "model")
    assert loaded.classes == [2, 10]
    assert loaded.predict(X.to_numpy()) == on_embeddings.model.predict(X)
    assert json.loads((tmp_path / "metrics.json").read_text()) == on_embeddings.metrics


def test_y_may_give_splits_and_true_values():
    X, y, concepts, lawn = embeddings(900)
    splits = np.repeat(["train", "val", "test"], 300)
    table = pd.DataFrame(
        {"label": y, "split": splits, "backdrop": np.array(["studio", "lawn"])[lawn]}
    )
    result = cdro.fit(X, table, concepts=concepts, settings={"seed": np.int64(1)})
    assert list(result.groups.split) == list(splits)
    assert result.metrics["groups"] == "true"


def test_groups_keep_the_positions_and_classes_of_the_rows_that_are_used():
    X, y, concepts, _ = embeddings(300)
    X = X.to_numpy("float32")[::-1]
    X[0] = X[-1]
    table = pd.DataFrame(
        {"label": pd.array(y, "Int64"), "split": np.repeat(["train", "test"], 150)}
    )
    groups = cdro.fit(X, table, concepts=concepts).groups
    assert groups.index.tolist() == list(range(1, 300))
    assert [repr(label) for label in groups.label] == [str(label) for label in y[1:]]


def test_copies_of_a_row_share_a_split():
    X, y, concepts, _ = embeddings(300)
    groups = cdro.fit(np.tile(X, (3, 1)), np.tile(y, 3), concepts=concepts).groups
    assert groups.split.tolist() == groups.split[:300].tolist() * 3


def test_wrong_embeddings_are_named(on_embeddings):
    X, y, concepts, _ = embeddings(300)
    values, backwards = concepts["backdrop"], X[X.columns[::-1]]
    labeller = cdro.GroupLabeller().fit(X, y, values)
    calls = {
        "another order": [
            lambda: cdro.fit(backwards, y, concepts=concepts),
            lambda: on_embeddings.model.predict(backwards),
            lambda: cdro.GroupLabeller().fit(backwards, y, values),
            lambda: labeller.predict(backwards, y),
            lambda: cdro.GroupLabeller().fit(X.to_numpy(), y, values | {"lawn": backwards}),
        ],
        "same order": [lambda: LinearRegression().fit(X, y).predict(backwards)],
        "different orders": [lambda: cdro.fit(X, pd.Series(y)[::-1], concepts=concepts)],
        "differ in h, z": [lambda: on_embeddings.model.predict(X.rename(columns={"h": "z"}))],
        "NaN": [
            lambda: cdro.fit(X.where(X > 8), y, concepts=concepts),
            lambda: cdro.fit(X, np.r_[np.nan, y[1:]], concepts=concepts),
            lambda: on_embeddings.model.predict(X.where(X > 8)),
            lambda: LogisticRegression().fit(X.where(X > 8), y),
            lambda: labeller.predict(X, [None, *y[1:]]),
        ],
        "one row an image": [lambda: cdro.fit(X, y[1:], concepts=concepts)],
        "Expected 2D": [lambda: on_embeddings.model.predict(X.to_numpy()[0])],
        "has 7 columns": [lambda: on_embeddings.model.predict(X.to_numpy()[:, 1:])],
        "continuous": [lambda: cdro.fit(X, X.a, concepts=concepts)],
        "not the string": [
            lambda: cdro.fit(X, "b", concepts=concepts),
            lambda: labeller.predict(X, "b"),
        ],
        "two or more values": [lambda: cdro.fit(X, y, concepts=values)],
        "not embeddings": [lambda: cdro.fit(X, y, concepts=concepts, settings={"model.mean": 0})],
        "sizes should be": [
            lambda s=s: cdro.GroupDROLoss(s) for s in ("12", [1, np.nan], [[1]], [0], 3)
        ],
        "from 0 to 1": [lambda: cdro.GroupDROLoss([1, 1])(torch.ones(2), torch.tensor([0, 2]))],
    }
    for message, tries in calls.items():
        for call in tries:
            with pytest.raises(cdro.CdroError, match=message):
                call()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_loss_leaves_the_group_weights_as_they_were(bad):
    dro, clean, groups = cdro.GroupDROLoss([5, 9]), cdro.GroupDROLoss([5, 9]), torch.tensor([0, 1])
    assert not dro(torch.tensor([bad, 1]), groups).isfinite()
    assert dro(torch.tensor([3.0, 1]), groups) == clean(torch.tensor([3.0, 1]), groups)
    assert dro.weights.equal(clean.weights)


def test_dir_lists_the_public_names():
    names = {"fit", "read", "load", "Classifier", "CdroError", "GroupLabeller", "GroupDROLoss"}
    assert names <= set(dir(cdro))
    assert all(getattr(cdro, name).__name__ == name for name in names)
