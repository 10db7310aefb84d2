"""Whole runs on one skewed folder with no splits, checked on fresh images."""

import numpy as np
import pandas as pd
import pytest

import cdro
from cdro.config.resolve import resolve
from cdro.core.moments import unit
from cdro.data.index import Attribute, Index
from cdro.groups.groups import Groups
from cdro.groups.guidance import Guidance
from cdro.groups.mislabels import LabelCheck
from cdro.training import choice
from cdro.training.heads import Head
from cdro.training.ignoring import erasing
from cdro.training.stacking import best_head
from cdro.training.task import Task
from cdro.training.train import train_dro, train_erm
from skewed import embedded, skewed


def fit(X, y, concepts, **settings):
    return cdro.fit(X, y, concepts=concepts, settings=settings)


@pytest.mark.parametrize(("classes", "examples"), [(2, 20), (4, 5)])
def test_every_image_grades_and_the_ranges_hold_on_fresh_ones(tmp_path, classes, examples):
    X, y, _, concepts, fresh = skewed(classes=classes, count=400 * classes, examples=examples)
    result = fit(X, y, concepts)
    for metrics, model in ((result.metrics, result.model), (result.metrics["erm"], result.erm)):
        assert metrics["worst_group_low"] <= fresh(model).min() <= metrics["worst_group_high"]
    assert result.metrics["shortcut"] == "used"
    assert fresh(result.model).min() > fresh(result.erm).min() + 0.1
    result.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "evaluation/predictions.csv")) == len(y)


@pytest.mark.parametrize("method", ["concept_dro", "reweight"])
def test_no_head_learns_anything_of_the_fold_that_grades_it(method):
    _, y, values, *_ = skewed(count=200, rate=0.2)
    folds, config = np.arange(200) // 2 % 5, resolve({"method": method}, embeddings=True)
    index = Index([""] * 200, ["a", "b"], y, np.zeros(200, int), [], folds=folds, given=[])
    groups, scores = Guidance({"place": Attribute(["0", "1"], values)}), []
    for seed in range(4):  # wide noise, which a head can only memorise
        noise = {"penultimate": np.random.default_rng(seed).normal(size=(200, 400)).astype("f")}
        task, dro = (
            Task(index, None, noise, config.compute),
            config.dro.model_copy(update={"fallback": False}),
        )
        model, _, found = train_dro(task, train_erm(task, config.erm), noise, groups, {}, dro)
        seen = model.head.probabilities(noise)
        scores.append([np.mean(p.argmax(1) == y) for p in (found["erm"], found["robust"], seen)])
    plain, robust, final = np.mean(scores, axis=0)
    assert (abs(plain - 0.5) < 0.06, abs(robust - 0.5) < 0.06, final > 0.65) == (True, True, True)


def test_a_class_that_is_one_video_is_not_graded_by_a_head_that_never_saw_it():
    X, y, _, concepts, _ = skewed(classes=3, count=600, signal=8)
    table = pd.DataFrame({"label": y, "video": np.where(y == 2, -5, np.arange(600))})
    result = fit(X, table, concepts, **{"data.together": "video"})
    assert "cross-fitting" not in repr(result)
    assert result.metrics["average"] > 0.9


@pytest.mark.parametrize("split", ["test", "val"])
def test_the_one_split_that_was_held_out_grades_whole_and_teaches_nothing(split, tmp_path):
    X, y, _, concepts, _ = skewed()
    table = pd.DataFrame({"label": y, "split": np.where(np.arange(1000) < 700, "train", split)})
    (first := fit(X, table, concepts)).save(tmp_path)
    second = fit(X, table.assign(label=np.where(table.split == split, 1 - y, y)), concepts)
    graded = pd.read_csv(tmp_path / "evaluation/predictions.csv")
    assert list(graded.path) == list(range(700, 1000))
    assert list(graded.prediction) == first.model.predict(X[700:])
    assert f"groups of {split}" in str(first)
    assert set(first.groups.split[700:]) == {split}
    assert f"{split.capitalize()} is far below" in str(second)
    assert np.array_equal(first.model.predict_proba(X), second.model.predict_proba(X))
    assert first.metrics["average"] == pytest.approx(1 - second.metrics["average"], abs=1e-3)


@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize("first", ["train", ""])
def test_images_with_no_split_do_not_join_the_one_that_grades(split, first, tmp_path):
    X, y, values, concepts, _ = skewed(count=600, rate=0.12)
    place = np.where(np.arange(600) < 400, "", np.array(["v0", "v1"])[values])
    table = pd.DataFrame({"label": y, "split": np.repeat([first, "", split], 200), "place": place})
    (result := fit(X, table, concepts)).save(tmp_path)
    assert list(pd.read_csv(tmp_path / "evaluation/predictions.csv").path) == [*range(400, 600)]
    assert (result.metrics["labels"]["precision"] is None) == (split == "test")


def test_one_patient_shares_a_fold():
    rng, patients = np.random.default_rng(0), np.arange(600) // 6
    X = 5 + 3 * rng.normal(size=(100, 64))[patients] + rng.normal(size=(600, 64))
    table = pd.DataFrame({"label": rng.integers(2, size=100)[patients], "patient_id": patients})
    concepts = skewed()[3]
    assert fit(X, table, concepts).metrics["average"] < 0.62
    assert fit(X, table.label, concepts).metrics["average"] > 0.75


def test_a_group_of_one_image_joins_another():
    ids = np.repeat(range(6), [50, 1, 0, 2, 40, 2])
    pooled = Groups([*"abcdef"], ids).pooled(2, np.arange(len(ids)), 3)
    assert pooled.sizes(np.arange(len(ids))).tolist() == [51, 0, 0, 4, 40, 0]


def test_a_group_of_one_image_takes_no_weight():
    X, y, values, *_ = skewed(count=400, rate=0)
    values[0], config = 1, resolve({}, embeddings=True)
    index = Index([""] * 400, ["a", "b"], y, np.arange(400) // 2 % 3, [])
    task = Task(index, None, {"penultimate": X.astype("f")}, config.compute)
    groups = Guidance({"place": Attribute(["0", "1"], values)})
    history = train_dro(task, train_erm(task, config.erm), task.inputs, groups, {}, config.dro)[1]
    assert max(history.group_weights["a / 1"]) == 0


@pytest.mark.parametrize("seed", [0, 2])
def test_a_made_up_group_of_four_hard_images_does_not_cost_the_rest_their_accuracy(seed):
    X, y, values, *_ = skewed(seed, 600, rate=0, signal=2, shortcut=3)
    leanings = 2 * (X[:, 11] - X[:, 10]) + 3 * (X[:, 1] - X[:, 0])
    values[np.argsort(np.where(y == 0, -leanings, np.inf))[:4]] = 1
    config, folds = resolve({}, embeddings=True), np.arange(600) // 2 % 5
    index = Index([""] * 600, ["a", "b"], y, 0 * y, [], folds=folds, given=[])
    task = Task(index, None, {"penultimate": X.astype("f")}, config.compute)
    groups = Guidance({"place": Attribute(["0", "1"], values)})
    found = train_dro(task, train_erm(task, config.erm), task.inputs, groups, {}, config.dro)[2]
    plain, robust = (np.mean(found[name].argmax(1) == y) for name in ("erm", "robust"))
    assert robust > plain - 0.02


@pytest.mark.parametrize("seed", range(3))
def test_wrong_labels_make_no_groups_when_the_concept_is_the_class(seed):
    X, y, _, concepts, _ = skewed(seed, rate=0, signal=0)
    result = fit(X, y ^ (np.random.default_rng(seed).random(1000) < 0.03), concepts)
    metrics = result.metrics
    assert (metrics["worst_group"], metrics["shortcut"]) == (None, "cannot tell")
    assert np.mean(result.model.predict(X) == y) > 0.99
    assert "may be the class itself" in " ".join(str(result).split())


def with_hard_cases(pictures_shifted=0):
    """Some images look like the other class, and only a mark tells. The pictures show the classes."""
    rng, y = np.random.default_rng(0), np.arange(1000) % 2
    X = embedded(rng, y ^ (rng.random(1000) < 0.04), y, 4.5, 3)
    shown = {c: embedded(rng, np.full(30, c), np.arange(30) % 2, 4.5, 3) for c in (0, 1)}
    shown = {c: own + pictures_shifted * np.eye(64)[50] for c, own in shown.items()}
    return X, y, rng.random(1000) < 0.03, {"kind": shown}


def test_hard_cases_among_wrong_labels_do_not_make_a_shortcut_of_the_class(tmp_path):
    X, y, wrong, concepts = with_hard_cases()
    result = fit(X, y ^ wrong, concepts)
    assert (result.metrics["worst_group"], result.metrics["shortcut"]) == (None, "cannot tell")
    result.save(tmp_path)
    listed = pd.read_csv(tmp_path / "groups/mislabelled.csv").path
    assert 0.8 * wrong.sum() < wrong[listed].sum() <= len(listed) < 3 * wrong.sum()
    assert f"{len(listed)} images may break the pattern only" in " ".join(str(result).split())


def test_pictures_that_are_plainly_unlike_the_data_are_not_taken_for_the_class():
    X, y, wrong, concepts = with_hard_cases(pictures_shifted=15)
    assert cdro.GroupLabeller().fit(X, y ^ wrong, concepts["kind"]).finding_.shown


@pytest.mark.parametrize(("trust", "shown"), [(0.5, False), (0.6, True)])
def test_pictures_that_sort_like_the_classes_need_more_trust(monkeypatch, trust, shown):
    monkeypatch.setattr("cdro.groups.assignment.DepthScore.trust", trust)
    X, y, _, concepts, _ = skewed()
    typical = {v: X[(y == v)][:40] for v in (0, 1)}
    assert cdro.GroupLabeller().fit(X, y, typical).finding_.shown == shown
    foreign = {value: own + 15 * np.eye(64)[50] for value, own in concepts["place"].items()}
    assert cdro.GroupLabeller().fit(X, y, foreign).finding_.shown


@pytest.mark.parametrize("rate", [0, 0.02])
def test_a_shortcut_that_outweighs_the_class_is_not_taken_for_it_among_wrong_labels(rate):
    X, y, _, _, fresh = skewed(rate=rate, signal=5)
    rng = np.random.default_rng(5)
    shown = {v: embedded(rng, np.arange(40) % 2, np.full(40, v), 5) for v in (0, 1)}
    result = fit(X, y ^ (rng.random(1000) < 0.015), {"place": shown})
    assert fresh(result.erm).min() < 0.4 < 0.8 < fresh(result.model).min()


def test_wrong_labels_among_real_counterexamples_are_set_aside(tmp_path):
    X, y, _, concepts, fresh = skewed(signal=8)
    wrong = np.random.default_rng(1).random(1000) < 0.03
    result = fit(X, y ^ wrong, concepts)
    result.save(tmp_path)
    listed = pd.read_csv(tmp_path / "groups/mislabelled.csv").path
    assert wrong[listed].mean() > 0.9
    assert len(listed) > 0.8 * wrong.sum()
    assert min(result.metrics["worst_group"], fresh(result.model).min()) > 0.9


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 5))])
def test_wrong_labels_that_cannot_be_told_singly_do_not_pull_the_other_groups_down(seed, tmp_path):
    X, y, _, concepts, fresh = skewed(seed, 3000, rate=0.03, signal=3.5)
    wrong = np.random.default_rng(seed + 9).random(3000) < 0.03
    result = fit(X, y ^ wrong, concepts)
    result.save(tmp_path)
    listed = pd.read_csv(tmp_path / "groups/mislabelled.csv").query("finding == 'doubtful'").path
    assert wrong[listed].mean() > 0.8
    assert f"{len(listed)} images may break the pattern only" in " ".join(str(result).split())
    assert fresh(result.model).min() > 0.8
    assert (
        result.metrics["worst_group_low"]
        < fresh(result.model).min()
        < result.metrics["worst_group_high"]
    )


def test_no_label_is_doubted_in_a_narrow_hump_or_far_above_the_wrong_ones():
    rng = np.random.default_rng(0)
    hard, mixed = rng.normal(0.6, 1, (200, 20)), np.r_[rng.normal(size=20), rng.normal(7, 1, 6)]
    assert LabelCheck(hard.ravel(), np.arange(200).repeat(20)).doubtful.mean() < 0.005
    doubted = LabelCheck(mixed, np.zeros(26, int)).doubtful
    assert doubted.sum() == pytest.approx(2 * np.sum(mixed < 0), abs=2)
    assert not doubted[20:].any()


def test_a_group_whose_class_is_hard_to_see_is_not_taken_for_wrong_labels(tmp_path):
    _, y, values, concepts, _ = skewed(count=2000, rate=0.08)
    signal = np.where(values == 0, 0.8, 8)[:, None]
    result = fit(embedded(np.random.default_rng(1), y, values, signal), y, concepts)
    result.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "groups/mislabelled.csv")) < 10
    assert (result.metrics["shortcut"], result.metrics["fixed"]) == ("used", "partly")


def test_labels_that_are_vouched_for_make_groups_though_the_class_is_all_but_invisible():
    X, y, _, concepts, fresh = skewed(count=2000, signal=1)
    doubted, vouched = (
        cdro.fit(X, y, concepts=concepts, settings={"labels.vouched": own}) for own in (False, True)
    )
    assert "labels.vouched" in str(doubted)
    assert (doubted.metrics["shortcut"], vouched.metrics["shortcut"]) == ("cannot tell", "used")
    assert fresh(vouched.model).min() > fresh(doubted.model).min() + 0.1


def test_a_group_that_is_only_wrong_labels_is_not_learned(tmp_path):
    X, y, values, concepts, fresh = skewed(count=3000, rate=0.1, signal=2.5)
    kept = (y == 0) | (values == 1)
    X, y, values = X[kept], y[kept], values[kept]
    wrong = (values == 0) & (np.random.default_rng(1).random(len(y)) < 0.04)
    result = fit(X, y ^ wrong, concepts)
    result.save(tmp_path)
    assert wrong[pd.read_csv(tmp_path / "groups/mislabelled.csv").path].sum() > 0.9 * wrong.sum()
    assert fresh(result.model)[0, 0] > 0.9


def test_values_that_no_class_usually_has_show_that_the_concept_is_not_the_class():
    rng, y = np.random.default_rng(0), np.arange(1500) % 2
    values = np.where(rng.random(1500) < 0.08, 2, y)
    concepts = {f"v{v}": embedded(rng, np.full(20, 20), np.full(20, v)) for v in range(3)}
    result = fit(embedded(rng, y, values), y ^ (rng.random(1500) < 0.02), {"place": concepts})
    assert np.mean(result.groups.place == np.array([*concepts])[values]) > 0.98


def test_an_absent_concept_gives_no_figure_and_no_reassurance():
    X, y, _, _, _ = skewed()
    rng = np.random.default_rng(5)
    other = {
        name: embedded(rng, np.full(20, 20), np.full(20, v)) for name, v in (("a", 5), ("b", 6))
    }
    metrics = fit(X, y, {"weather": other}).metrics
    assert [metrics[f"worst_group{end}"] for end in ("", "_low", "_high")] == [None] * 3
    assert (metrics["shortcut"], metrics["fixed"]) == ("cannot tell", "cannot tell")


@pytest.mark.parametrize("tie", [False, True])
def test_a_robust_model_that_does_worse_is_not_shipped(monkeypatch, tie):
    def reversed_if_robust(task, plan, *rest):
        found = best_head(task, plan, *rest)
        return found._replace(heads=[head * -1 for head in found.heads]) if plan.robust else found

    if tie:  # as when every head gets a few wrong labels "wrong"
        monkeypatch.setattr("cdro.training.contest.Contest.lead", lambda *_: 0)
    monkeypatch.setattr("cdro.training.train.best_head", reversed_if_robust)
    X, y, _, concepts, _ = skewed(rate=0.2)
    kept, shipped = (
        fit(X, y, concepts, **{"dro.head": "linear", "dro.fallback": f}) for f in (True, False)
    )
    assert np.array_equal(kept.model.predict_proba(X), kept.erm.predict_proba(X))
    assert "did not do clearly better" in str(kept)
    assert shipped.metrics["worst_group"] < kept.metrics["worst_group"] - 0.1


@pytest.mark.parametrize("sureness", [1, 30], ids=["alone", "in the mean"])
def test_a_head_that_raises_a_group_of_wrong_labels_by_guessing_is_not_shipped(
    monkeypatch, sureness
):
    def guessing_if_robust(task, plan, *rest):
        found, blind = best_head(task, plan, *rest), np.eye(2, 64, 40, "f") * [[sureness], [0]]
        heads = [Head(blind, -5 * blind.sum(axis=1))] * len(found.heads)
        return found._replace(heads=heads) if plan.robust else found

    monkeypatch.setattr("cdro.training.train.best_head", guessing_if_robust)
    X, y, values, concepts, _ = skewed(rate=0.1, signal=8)
    wrong = (y == 1) & (values == 0)
    X[wrong] = embedded(np.random.default_rng(1), 0 * y[wrong], values[wrong], 8)
    result = fit(X, y, concepts, **{"labels.vouched": True, "dro.head": "linear"})
    assert result.metrics["erm"]["worst_group"] < 0.1
    assert np.mean(result.model.predict(X) == y) > 0.9


def with_splits(y, *splits):
    """A tenth of the images is in each, and the rest in train."""
    names = np.array([*splits, *["train"] * (10 - len(splits))])[np.arange(len(y)) // 2 % 10]
    return pd.DataFrame({"label": y} | ({"split": names} if splits else {}))


@pytest.mark.parametrize(
    ("count", "signal", "splits", "narrow"),
    [
        (2000, 6, (), False),
        (240, 6, (), True),  # a narrow win
        (600, 12, (), True),  # a tie
        (6000, 4, ("val", "test"), False),
        (1500, 3, ("val", "test"), False),  # by few images, but the mean does worse
        (1000, 7, ("val", "test"), True),
    ],
)
def test_without_a_clear_win_the_mean_of_the_two_heads_ships(count, signal, splits, narrow):
    X, y, _, concepts, _ = skewed(1, count, rate=0.05, signal=signal)
    kept, whole = (
        fit(X, with_splits(y, *splits), concepts, **{"dro.head": "linear", "dro.fallback": f})
        for f in (True, False)
    )
    ours, robust, plain = (own.model.head.weight for own in (kept.model, whole.model, whole.erm))
    assert unit(ours) == pytest.approx(unit(robust + narrow * plain), abs=1e-5)
    assert ("averaged" in str(kept)) == narrow


def test_a_head_that_only_ties_gets_no_say_if_a_class_has_no_counterexamples(monkeypatch):
    X, y, values, concepts, fresh = skewed(1, rate=0.1, signal=14)
    kept, erased = (y == 0) | (values == 1), []
    monkeypatch.setattr(choice, "erasing", lambda *own: erased.append(erasing(*own)) or erased[0])
    result = fit(X[kept], with_splits(y[kept], "val", "test"), concepts)
    assert "The plain model has the other half." in " ".join(str(result).split())
    assert fresh(result.model).min() >= fresh(result.erm).min()
    mean = result.erm.model.head.weight + erased[0].heads[-1].weight
    assert unit(result.model.model.head.weight) == pytest.approx(unit(mean), abs=1e-5)


def test_wrong_labels_in_a_given_test_split_still_count_but_make_no_shortcut(tmp_path):
    X, y, _, concepts, fresh = skewed(count=6000, signal=12)
    table = with_splits(y ^ (np.random.default_rng(1).random(6000) < 0.03), "val", "test", "test")
    result = fit(X, table, concepts)
    assert fresh(result.erm).min() > 0.95
    assert result.metrics["erm"]["worst_group"] < 0.75
    assert result.metrics["erm"]["worst_group_high"] > 0.95
    assert result.metrics["shortcut"] != "used"
    result.save(tmp_path)
    assert {*table.split[pd.read_csv(tmp_path / "groups/mislabelled.csv").path]} == {"train"}


def test_real_failures_in_a_balanced_test_split_are_not_excused_as_wrong_labels():
    X, y, _, concepts, _ = skewed(count=3000, rate=0.02, signal=2.2)
    labels, values = np.divmod(np.arange(4).repeat(500), 2)
    X = np.vstack([X, embedded(np.random.default_rng(1), labels, values, signal=2.2)])
    table = pd.DataFrame({"label": np.r_[y, labels], "place": None, "split": "train"})
    table.loc[3000:, "split"], table.loc[3000:, "place"] = "test", [f"v{v}" for v in values]
    plain = cdro.fit(X, table, concepts=concepts).metrics["erm"]
    assert plain["worst_group_high"] - plain["worst_group"] < 0.05


@pytest.mark.parametrize("rare", [6, 30])
def test_the_folds_grade_what_ships_though_classes_are_uneven_and_features_wide(rare):
    rng, y = np.random.default_rng(0), (np.arange(240) < rare) * 1

    def wide(labels):
        return rng.normal(size=(len(labels), 400)) + 4 * labels[:, None] * np.eye(400)[0]

    absent = {"place": {value: rng.normal(size=(10, 400)) for value in "ab"}}
    result, fresh = cdro.fit(wide(y), y, concepts=absent), y.repeat(20)
    accuracy = np.mean(result.erm.predict(wide(fresh)) == fresh)
    assert result.metrics["erm"]["average"] == pytest.approx(accuracy, abs=0.03)
