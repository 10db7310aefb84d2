"""Stacked heads, their calibration and trade-off, and heads that ignore a concept."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge

import cdro
from cdro.concepts.embedded import EmbeddedConcept
from cdro.core.moments import unit
from cdro.training import ignoring
from cdro.training.discriminants import ON_KERNEL, Regression, on_kernel
from cdro.training.heads import Head, Kernel
from cdro.training.ignoring import _moves, cost_of
from skewed import embedded, skewed


def fit(X, y, concepts, **settings):
    return cdro.fit(X, y, concepts=concepts, settings=settings)


def regression(count, rng):
    ids, weights = rng.integers(3, size=count), rng.uniform(1, 5, count)
    return Regression.of(np.arange(count), weights, np.arange(count) % 5, ids, rng)


def test_each_folds_ridge_is_scikit_learns_on_the_other_folds():
    rng = np.random.default_rng(0)
    task, X = regression(400, rng), rng.normal(3, 1, (400, 12)).astype("f")
    for fold, (weight, bias) in enumerate(task.solve(X, 0.01 * np.eye(12))):
        seen = task.folds != fold
        theirs = Ridge(0.01)
        theirs.fit(X[seen], task.targets[seen], task.weights[seen])
        assert X @ weight.T + bias == pytest.approx(theirs.predict(X), abs=0.005)


def test_with_every_image_a_landmark_the_kernel_is_kernel_ridge():
    rng = np.random.default_rng(0)
    task, X = regression(150, rng), rng.normal(3, 2, (200, 12)).astype("f")
    head = on_kernel({"penultimate": X}, task, rng)[-1]
    penalty, gamma = ON_KERNEL * np.square(task.weights).sum(), 1 / X[:150].var(axis=0).sum()
    theirs = KernelRidge(penalty, kernel="rbf", gamma=gamma)
    theirs.fit(X[:150], task.targets - head.bias, task.weights)
    assert head.logits({"penultimate": X}) == pytest.approx(theirs.predict(X) + head.bias, abs=0.01)


def test_the_sample_of_a_large_set_keeps_rare_groups_and_their_weight():
    ids = (np.arange(100_000) < 50) * 1
    weights, rows = 1 / np.bincount(ids)[ids], np.arange(len(ids))
    task = Regression.of(rows, weights, rows % 5, ids, np.random.default_rng(0))
    assert (task.targets[:, 1].sum(), len(task.rows)) == (50, pytest.approx(16_000, rel=0.03))
    assert task.weights @ task.targets == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_heads_gradients_are_its_finite_differences():
    rng = np.random.default_rng(0)
    draw = lambda *shape: rng.normal(0, 0.4, shape)  # noqa: E731
    kernel = Kernel(draw(4), np.array(0.7), draw(4, 2), draw(6, 4), draw(3, 6))
    head = Head(draw(3, 4), draw(3), {"early": draw(3, 5)}, [kernel])
    features, by_logit = {"early": draw(7, 5), "penultimate": draw(7, 4)}, draw(7, 3)
    for depth, gradient in head.gradients(features, by_logit).items():
        move = 1e-6 * draw(*gradient.shape)
        change = head.logits(features | {depth: features[depth] + move}) - head.logits(features)
        assert (gradient * move).sum(1) == pytest.approx((change * by_logit).sum(1), rel=1e-3)


def kinds(rng, y, values):
    """Each class has two kinds, on opposite sides, so that no linear head can tell the classes."""
    X = 5 + rng.normal(size=(len(y), 8))
    X[:, 0] += 8 * values
    X[np.arange(len(y)), 1 + y] += 6 * rng.choice([-1, 1], len(y))
    return X


def test_a_stacked_head_learns_what_a_linear_one_cannot_and_is_stored_whole(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(1500) % 2
    X = kinds(rng, y, y ^ (rng.random(1500) < 0.15))
    shown = {v: 5 + rng.normal(size=(30, 8)) + 8 * v * np.eye(8)[0] for v in (0, 1)}
    table = pd.DataFrame({"label": y, "place": (X[:, 0] > 9) * 1})
    fresh, models = kinds(rng, y, 1 - y), {}
    for head, version in (("linear", 1), ("best", 2)):
        result = fit(X, table, {"place": shown}, method="oracle", **{"dro.head": head})
        result.save(tmp_path / head)
        assert json.loads((tmp_path / head / "model/model.json").read_text())["format"] == version
        models[head] = cdro.load(tmp_path / head / "model")
        assert np.array_equal(models[head].predict_proba(X), result.model.predict_proba(X))
    assert np.mean(models["linear"].predict(fresh) == y) < 0.7
    assert np.mean(models["best"].predict(fresh) == y) > 0.95


def test_a_feature_that_never_varied_in_training_has_no_say():
    X, y, _, concepts, _ = skewed(rate=0.1)

    def widened(own, value=0):
        return np.pad(own, [(0, 0), (0, 1)], constant_values=value)

    shown = {value: widened(own) for value, own in concepts["place"].items()}
    result = fit(widened(X), y, {"place": shown}, **{"dro.head": "linear"})
    for model in (result.erm, result.model):
        assert np.allclose(model.predict_proba(widened(X, 50)), model.predict_proba(widened(X)))


def test_a_class_that_only_an_early_depth_shows_is_learned_from_it():
    X, y, values, concepts, _ = skewed(rate=0.1)
    rng = np.random.default_rng(1)
    late = embedded(rng, y * 0, values)
    shown = {v: {"early": own, "penultimate": own} for v, own in concepts["place"].items()}
    table, depths = pd.DataFrame({"label": y, "place": values}), {"early": X, "penultimate": late}
    result = fit(depths, table, {"place": shown}, method="oracle")
    assert result.metrics["worst_group"] > 0.75 > result.metrics["erm"]["worst_group"]
    with pytest.raises(cdro.CdroError, match="a dict with the depths early, penultimate"):
        result.model.predict(late)


@pytest.mark.parametrize("settings", [{}, {"dro.head": "linear"}, {"dro.tradeoff": 0.5}])
def test_confidence_matches_accuracy_on_fresh_images(settings):
    X, y, _, concepts, _ = skewed(count=3000, rate=0.1, signal=2.5)
    result, (fresh, labels, *_) = (
        fit(X, y, concepts, **settings),
        skewed(1, 20_000, 2, 0.1, signal=2.5),
    )
    for model in (result.model, result.erm):
        found = model.predict_proba(fresh)
        excess = found.max(axis=1) - (found.argmax(axis=1) == labels)
        bins = np.array_split(excess[np.argsort(found.max(axis=1))], 10)
        assert np.mean([abs(own.mean()) for own in bins]) < 0.025


@pytest.mark.slow
def test_the_tradeoff_gives_up_the_worst_group_for_the_average():
    X, y, _, concepts, fresh = skewed(count=1500, signal=2.5)
    results = [fit(X, y, concepts, **{"dro.tradeoff": share}) for share in (0, 0.5, 1)]
    averages, worst = (
        [r.metrics["average"] for r in results],
        [fresh(r.model).min() for r in results],
    )
    assert averages[0] + 0.05 < min(averages[1:])
    assert (np.diff(worst) < -0.05).all()
    assert "The worst group against the average" in results[1].report


def test_with_no_counterexamples_the_head_ignores_the_concept_and_promises_nothing():
    X, y, _, concepts, fresh = skewed(rate=0, examples=50, signal=7, shortcut=14)
    result = fit(X, y, concepts)
    assert fresh(result.erm).min() < 0.2
    assert fresh(result.model).min() > 0.8
    assert (result.metrics["fixed"], result.metrics["worst_group"]) == ("cannot tell", None)
    assert result.metrics["average"] > result.metrics["erm"]["average"] - 0.01
    assert "Collect images of 0 with v1, 1 with v0" in " ".join(repr(result).split())


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_concept_images_speak_for_the_groups_that_counterexamples_do_not_reach(rate):
    X, y, values, concepts, fresh = skewed(0, 900, 3, rate, 50, signal=7, shortcut=14)
    kept = (values == y) | ((y == 0) & (values == 1))
    result = fit(X[kept], y[kept], concepts)
    assert fresh(result.erm).min() < 0.1 < 0.8 < fresh(result.model).min()
    assert result.metrics["fixed"] == "cannot tell"
    assert "Some groups of place have few images" in repr(result)


def test_concept_images_get_no_say_where_the_plain_model_would_be_better(monkeypatch):
    X, y, _, concepts, fresh = skewed(rate=0.03, signal=5, shortcut=12)
    assert "have few images" in repr(fit(X, y, concepts))

    def backwards(*given):
        found = ignoring.erasing(*given)
        return found._replace(heads=[head * -3 for head in found.heads])

    monkeypatch.setattr("cdro.training.choice.erasing", backwards)
    result = fit(X, y, concepts)
    assert "have few images" not in repr(result)
    assert fresh(result.model).min() > fresh(result.erm).min() + 0.2


def test_concept_images_get_no_say_if_erasing_them_costs_too_much(monkeypatch):
    X, y, _, concepts, _ = skewed(rate=0.03, signal=5, shortcut=12)

    def biased(*given):
        """A tenth of one class is lost: no group falls to the plain model's worst."""
        found = ignoring.erasing(*given)
        margins = found.heads[-1].logits({"penultimate": X[y == 1]}) @ [-1, 1]
        offset = np.array([2 * np.quantile(margins, 0.1), 0])
        return found._replace(heads=[head.then(np.eye(2), offset) for head in found.heads])

    monkeypatch.setattr("cdro.training.choice.erasing", biased)
    assert "have few images" not in repr(fit(X, y, concepts))
    monkeypatch.setattr("cdro.training.choice.DEAR", 1)
    assert "have few images" in repr(fit(X, y, concepts))


def test_the_test_of_whether_values_move_a_head_is_an_analysis_of_variance():
    rng, codes = np.random.default_rng(0), np.arange(15) % 3
    head, found = Head(np.array([[1.0], [-2.0]]), np.zeros(2)), []
    for effect in np.linspace(0, 1.5, 40):
        X = rng.normal(effect * codes)[:, None]
        found.append(_moves(head, EmbeddedConcept([*"abc"], codes, {"penultimate": X})))
        assert found[-1] == (f_oneway(*X.reshape(5, 3).T).pvalue < 0.05)
    assert 10 < sum(found) < 30


def test_the_plain_head_keeps_half_of_the_say_if_the_concept_does_not_move_it(monkeypatch):
    (X, y, _, concepts, _), rng = skewed(rate=0, signal=7), np.random.default_rng(1)

    def shown_only_early(early):
        labels = y[: len(early)]
        return {"early": early, "penultimate": embedded(rng, labels, 0 * labels, 7)}

    shown = {name: shown_only_early(own) for name, own in concepts["place"].items()}
    result = fit(X := shown_only_early(X), y, {"place": shown})
    monkeypatch.setattr(ignoring, "_moves", lambda *_: True)
    whole = fit(X, y, {"place": shown})
    assert ["averaged" in repr(own) for own in (result, whole)] == [True, False]
    half, erased, plain = (own.model.head.weight for own in (result.model, whole.model, whole.erm))
    assert unit(half) == pytest.approx(unit(erased + plain), abs=1e-5)


def test_a_cost_that_is_too_high_is_told_with_the_setting_that_allows_it():
    X, y, _, concepts, fresh = skewed(count=400, rate=0)
    said = " ".join(repr(fit(X, y, concepts)).split())
    allowed = fit(X, y, concepts, **{"dro.max_cost": float(re.search(r"max_cost=(\S+)", said)[1])})
    assert fresh(allowed.model).min() > fresh(allowed.erm).min() + 0.3


def test_a_small_classs_loss_is_a_cost_though_the_average_hides_it():
    labels, lost = np.repeat([0, 1], [10, 90]), np.zeros(100)
    lost[:3], lost[10:13] = 1, -1
    assert cost_of(lost, labels) == pytest.approx(0.03)
    assert cost_of(np.ones(100), labels) == 1


def test_fixing_one_shortcut_clears_no_other_that_lacks_counterexamples():
    X, y, _, concepts, _ = skewed(rate=0)
    rng = np.random.default_rng(1)
    X[:, 40] += 8 * (y ^ (rng.random(len(y)) < 0.12))
    light = {v: 5 + rng.normal(size=(20, 64)) + 8 * v * np.eye(64)[40] for v in (0, 1)}
    result = fit(X, y, concepts | {"light": light})
    assert result.metrics["fixed"] == "cannot tell"
    assert "The figures say nothing of place" in repr(result)


def test_balancing_one_shortcut_does_not_push_the_head_onto_another():
    X, y, _, concepts, _ = skewed(count=2000, rate=0.03, signal=5, shortcut=12)
    rng, stamp = np.random.default_rng(1), 6 * np.eye(64)[40]
    stamps = {v: 5 + rng.normal(size=(50, 64)) + v * stamp for v in (0, 1)}
    result = fit(X + y[:, None] * stamp, y, concepts | {"stamp": stamps})
    swapped = embedded(rng, y, 1 - y, 5, 12) + (1 - y[:, None]) * stamp
    assert np.mean(result.model.predict(swapped) == y) > 0.8
    assert "break the pattern of stamp, so" in " ".join(repr(result).split())


def test_a_small_groups_concept_is_not_erased_beside_one_that_made_no_groups(monkeypatch):
    X, y, _, concepts, _ = skewed(rate=0.03, signal=5, shortcut=12)
    rng, stamp = np.random.default_rng(1), 3 * np.eye(64)[40]
    stamps = {v: 5 + rng.normal(size=(50, 64)) + v * stamp for v in (0, 1)}
    monkeypatch.setattr("cdro.training.contest.Contest.holds", lambda *_: False)
    notes = (
        repr(fit(X + y[:, None] * stamp, y, concepts | own)) for own in ({}, {"stamp": stamps})
    )
    assert ["have few images" in said for said in notes] == [True, False]


def test_a_fuzzy_concept_with_many_counterexamples_is_not_said_to_lack_them():
    X, y, _, concepts, _ = skewed(rate=0.35, shortcut=4, examples=200)
    result = fit(X, y, concepts)
    assert result.metrics["concepts"] == "shown"
    assert "Few images, or none" not in repr(result)


def test_pictures_that_show_the_classes_are_not_ignored_whole():
    X, y, _, _, fresh = skewed(count=400, rate=0, signal=7)
    rng = np.random.default_rng(1)
    shown = {v: embedded(rng, y[:6], np.full(6, v), signal=7) for v in (0, 1)}
    result = fit(X, y, {"place": shown}, **{"dro.max_cost": 1.0})
    assert not result.model.model.head.kernels
    assert fresh(result.model).min() > fresh(result.erm).min()


@pytest.mark.parametrize("axis", [10, 30], ids=["the class", "absent"])
def test_a_concept_that_is_the_class_or_is_absent_is_not_ignored(axis):
    X, y, *_ = skewed(rate=0, shortcut=0, signal=7)
    rng = np.random.default_rng(1)
    concepts = {v: embedded(rng, np.full(30, axis - 10 + v), y[:30], 7, 0) for v in (0, 1)}
    result = fit(X, y, {"place": concepts})
    assert np.array_equal(result.model.predict_proba(X), result.erm.predict_proba(X))


@pytest.mark.slow
def test_the_plain_head_is_as_accurate_as_logistic_regression_on_uneven_classes():
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < 0.1) * 1
    X = embedded(rng, y, rng.integers(2, size=8000), signal=2)
    plain = cdro.fit(X[:4000], y[:4000], concepts=skewed()[3]).erm
    theirs = LogisticRegression(max_iter=999).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])
    assert np.mean(plain.predict(X[4000:]) == y[4000:]) > theirs - 0.02
