"""A concept that the backbone leaves unclear is read again, in another's features."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cdro
from cdro.config.resolve import resolve
from cdro.encoders import fetch
from photos import make_concepts, make_photos
from project import Project
from skewed import embedded, skewed
from tiny import save_backbone

SMALL = {"model.backbone": "timm/resnet18.a1_in1k", "model.size": 48}
QUICK = {"erm.steps": 50, "dro.steps": 50, "dro.head": "linear"}


def seen_twice(**strengths):
    """The first features show the concept and the class that strongly, and the second plainly."""
    X, y, values, concepts, _ = skewed(count=600, rate=0.1, **strengths)
    rng = np.random.default_rng(1)

    def both(first, labels, values):
        return {"second_look": embedded(rng, labels, values), "penultimate": first}

    shown = {
        value: both(own, np.full(len(own), 20), np.full(len(own), int(value[1:])))
        for value, own in concepts["place"].items()
    }
    return both(X, y, values), y, values, {"place": shown}, concepts


def test_a_second_look_finds_the_groups_and_the_model_does_without_it():
    X, y, values, concepts, first = seen_twice(shortcut=1)
    alone = cdro.fit(X["penultimate"], y, concepts=first, settings=QUICK)
    assert alone.metrics["concepts"] != "shown"
    assert "Second look" not in str(alone)

    result = cdro.fit(X, y, concepts=concepts, settings={"erm.steps": 50, "dro.steps": 50})
    assert np.mean(result.groups.place == [f"v{value}" for value in values]) > 0.99
    assert "taken, since trust was" in str(result)
    assert np.mean(result.model.predict(X["penultimate"]) == y) > 0.9
    assert "second_look" in X
    assert "second_look" in concepts["place"]["v0"]
    audit = cdro.audit(X, y, concepts=concepts, predictions=values)
    assert audit.metrics["shortcut"] == "used"


def test_checked_values_drop_the_look_only_if_they_cover_most_images(tmp_path):
    X, y, values, concepts, _ = seen_twice(shortcut=4.5, examples=10)

    def audit(checked):
        table = pd.DataFrame({"path": range(600), "place": [f"v{value}" for value in values]})
        table[:checked].to_csv(tmp_path / "k.csv", index=False)
        settings = {"labels.known": tmp_path / "k.csv"}
        return cdro.audit(X, y, concepts=concepts, predictions=y, settings=settings)

    assert ["taken, since" in str(audit(count)) for count in (280, 500)] == [True, False]


def test_it_tells_counterexamples_from_wrong_labels_where_the_backbone_hardly_sees_the_class():
    X, y, values, concepts, first = seen_twice(shortcut=8, signal=1)
    alone = cdro.fit(X["penultimate"], y, concepts=first, settings=QUICK)
    assert alone.metrics["shortcut"] == "cannot tell"
    split = np.where(np.arange(len(y)) < 400, "train", "test")
    table = pd.DataFrame({"label": y, "split": split})
    assert cdro.fit(X, table, concepts=concepts, settings=QUICK).metrics["shortcut"] == "used"
    # Where the labels are wrong indeed, it sees no more of the class in those images.
    X["second_look"] = embedded(np.random.default_rng(2), values, values)
    result = cdro.fit(X, y, concepts=concepts, settings=QUICK)
    assert "taken, since counterexamples looked like wrong labels" in str(result)
    assert result.metrics["shortcut"] == "cannot tell"


def test_features_that_do_not_tell_the_concept_images_apart_are_not_read():
    X, y, _, concepts, first = seen_twice(shortcut=3)
    rng = np.random.default_rng(0)
    for own in concepts["place"].values():
        own["second_look"] = rng.normal(size=own["second_look"].shape)
    result = cdro.fit(X, y, concepts=concepts, settings=QUICK)
    assert "not taken: it tells the concept images apart no better" in str(result)
    assert result.metrics == cdro.fit(X["penultimate"], y, concepts=first, settings=QUICK).metrics


def test_a_clear_concept_gets_none():
    X, y, _, concepts, first = seen_twice(shortcut=8)
    results = (
        cdro.fit(X, y, concepts=concepts, settings=QUICK),
        cdro.fit(X["penultimate"], y, concepts=first, settings=QUICK),
    )
    assert str(results[0]) == str(results[1])


@pytest.mark.parametrize(
    "other",
    [
        {"model.backbone": "lenet"},
        {"model.frozen": False},
        {"labels.rule": "published"},
        {"labels.depth": "block3"},
        {"prompt": "mine", "prompts": {"mine": {"place": {"a": "A lawn", "b": "A wall"}}}},
    ],
)
def test_only_pictures_on_a_frozen_backbone_get_one(other):
    assert resolve({"dataset": "custom"}).labels.second_images == 5000
    assert resolve({"dataset": "custom"} | other).labels.second_images == 0
    assert resolve({"dataset": "custom", "labels.second_images": 0} | other)
    with pytest.raises(cdro.CdroError, match="second_images has no effect"):
        resolve({"dataset": "custom", "labels.second_images": 9} | other)


@pytest.fixture
def unclear(tmp_path):
    """Photographs, pictures of a concept that they lack, and a tiny second backbone."""
    make_photos(tmp_path / "data/raw", 60)
    rng = np.random.default_rng(0)
    for number in range(16):
        path = tmp_path / f"data/concepts/grain/{'ab'[number % 2]}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(40, 40, 3), dtype=np.uint8)).save(path)
    save_backbone(tmp_path / "second", 0)
    return tmp_path


def fit(folder, **labels):
    settings = SMALL | QUICK | {f"labels.{name}": value for name, value in labels.items()}
    return cdro.fit(folder / "data/raw", concepts=folder / "data/concepts", settings=settings)


@pytest.mark.slow
def test_a_project_takes_it_as_fit_does_and_notices_a_changed_folder(unclear, capsys):
    result = fit(unclear, second_backbone=unclear / "second")
    assert "labels.second_images=0 turns that off" in capsys.readouterr().err
    assert "taken, since trust was" in str(result)
    assert result.metrics["concepts"] != "shown"
    settings = {"dataset": "custom", "labels.second_backbone": "second"} | SMALL | QUICK
    project = Project.copy_of_checkout(unclear, settings).call()
    assert (project / "artifacts/evaluation/summary.txt").read_text() == str(result)

    before = project.json("artifacts/settings/labels.json")
    (unclear / "second/config.json").write_text("{}")
    assert project.call(last="configure").json("artifacts/settings/labels.json") != before


def test_the_limit_counts_training_images_alone(unclear):
    files = sorted(unclear.glob("data/raw/*/*.jpg"))
    table = pd.DataFrame({"path": files, "label": [file.parent.name for file in files]})
    table["split"] = np.where(table.index % 3, "train", "test")
    table.to_csv(unclear / "data/raw/labels.csv", index=False)
    said = "not taken: it would take long. labels.second_images=40 allows it"
    assert said in str(fit(unclear, second_images=39))


def test_only_a_second_backbone_that_the_user_named_must_load(unclear, monkeypatch):
    for name, cause in {"no_such_net": "could not load", "lenet": "lenet has no"}.items():
        with pytest.raises(cdro.CdroError, match=f"labels.second_backbone: {cause}"):
            fit(unclear, second_backbone=name)

    def offline(*_):
        raise cdro.CdroError("model.backbone: could not load it")

    monkeypatch.setattr("cdro.groups.second_backbone.second_encoder", offline)
    assert "not taken: google/siglip-base-patch16-224 could not be loaded" in str(fit(unclear))


@pytest.mark.parametrize(("clear", "labels"), [(True, {}), (False, {"second_images": 0})])
def test_no_second_backbone_is_fetched_unless_needed(unclear, monkeypatch, clear, labels):
    if clear:
        (unclear / "data/concepts").rename(unclear / "unused")
        make_concepts(unclear / "data/concepts", 20)
    asked, real = set(), fetch._cached
    monkeypatch.setattr(fetch, "_cached", lambda own: asked.add(own.backbone) or real(own))
    assert "Second look" not in str(fit(unclear, **labels))
    assert asked == {SMALL["model.backbone"]}
