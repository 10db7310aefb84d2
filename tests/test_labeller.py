import os
import subprocess
import sys
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import t
from sklearn.base import clone

import cdro
from cdro.data.index import UNKNOWN
from cdro.groups import cavs
from cdro.groups.assignment import DepthScore
from cdro.groups.findings import LEAST_TRUST
from cdro.groups.mixture import Mixture
from cdro.groups.ridge import Ridge
from cdro.groups.trust import _transfer
from skewed import embedded, skewed


def case(seed=0, values=3, classes=2, minority=0.03, strength=8.0, count=1500):
    """Features with a class direction, and a concept that is shifted from the data's."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % classes
    true = np.where(rng.random(count) < minority, rng.integers(values, size=count), y % values)
    axes = np.eye(24)
    X = 20 + rng.normal(size=(count, 24)) + strength * axes[true] + 10 * axes[10 + y]
    concepts = {
        f"v{value}": 20 + rng.normal(size=(40, 24)) + 8 * axes[value] + 6 * axes[20]
        for value in range(values)
    }
    return X, y, concepts, true


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(2, 5), st.integers(2, 4))
def test_rare_groups_are_found_whatever_the_number_of_values(seed, values, classes):
    X, y, concepts, true = case(seed, values, classes)
    labeller = cdro.GroupLabeller().fit(X, y, concepts)
    assert labeller.finding_.shown
    assert labeller.posterior_.sum(axis=1) == pytest.approx(1)
    assert np.mean(labeller.groups_ == y * values + true) > 0.998


@pytest.mark.parametrize("widths", [(0.1, 0.6, 0.2, 0.2), (0.3, 0.3, 0.3, 0.3)])
def test_values_are_told_apart_as_by_bayes_rule_though_classes_differ_in_width(widths):
    sizes, centres = [6000, 400, 20_000, 20_000], np.array([-1, 1, -1, 1])
    groups, rng = np.repeat(range(4), sizes), np.random.default_rng(0)
    labels, true = divmod(groups, 2)
    scores = (centres[groups] + np.take(widths, groups) * rng.standard_t(8, len(groups)))[:, None]
    odds = (sizes * t.pdf(scores, 8, centres, widths)).reshape(-1, 2, 2)
    best = odds[np.arange(len(labels)), labels].argmax(axis=1)

    unknown = np.full(len(true), UNKNOWN)
    mixture, posterior = Mixture.fit(scores, labels, np.eye(2)[true], unknown)
    found = mixture.rescaled(scores, labels, posterior, unknown).argmax(axis=1)
    assert np.sum((found != best)[labels == 0]) <= 6


def test_an_image_is_scored_by_a_fit_that_lacks_its_copies_too():
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(100, 30)).astype("f"), rng.normal(size=(100, 2))
    units = rng.permutation(np.r_[np.full(60, 99), rng.integers(20, size=40)])
    scores = Ridge(X, units).left_out(targets)[1]
    for row, unit in enumerate(units):
        rest = np.arange(100) != row if unit == 99 else units != unit  # so large a one is a source
        weights = np.linalg.solve(
            X[rest].T @ X[rest] + 15.01 * np.eye(30), X[rest].T @ targets[rest]
        )
        assert scores[row] == pytest.approx(X[row] @ weights, abs=1e-4)


def test_a_concept_whose_images_cannot_be_told_apart_is_never_shown():
    X, y, _, true = case(values=2, minority=0.2)
    below_chance = 0
    for seed in range(40):  # each value has some images of both
        rows = np.random.default_rng(seed).choice(np.flatnonzero(true != y), (2, 5))
        finding = cdro.GroupLabeller().fit(X, y, dict(enumerate(X[rows]))).finding_
        below_chance += (guessed := finding.chosen.concept_accuracy <= 0.5)
        assert not (guessed and finding.shown)
    assert below_chance > 10


def test_the_order_and_names_of_values_do_not_matter():
    X, y, concepts, _ = case(strength=4)
    renamed = {"z": concepts["v0"], "a": concepts["v2"], "m": concepts["v1"]}
    first, second = (cdro.GroupLabeller().fit(X, y, c) for c in (concepts, renamed))
    assert first.posterior_ == pytest.approx(second.posterior_[:, ::-1], abs=1e-3)


def test_new_images_get_values_and_groups_under_their_own_shares():
    X, y, concepts, _ = case()
    names = np.array(["007", "NA"])
    labeller = clone(cdro.GroupLabeller(random_state=3)).fit(X, names[y], concepts)
    X, y, _, true = case(seed=1, minority=1)
    assert np.mean(labeller.predict(X, names[y]) == [f"v{value}" for value in true]) > 0.995
    assert np.mean(labeller.predict_groups(X, names[y]) == 3 * y + true) > 0.995


def test_the_depth_that_shows_the_concept_is_chosen():
    X, y, concepts, _ = case()
    blurred = case(seed=1, strength=0)[0]
    both = {value: {"early": c, "late": c[::-1]} for value, c in concepts.items()}
    for clear, other in (("early", "late"), ("late", "early")):
        features = dict(sorted({clear: X, other: blurred}.items()))
        assert cdro.GroupLabeller().fit(features, y, both).finding_.depth == clear


def marked(seed, y, values):
    """Value 1 shows only at the early depth, and value 2 only at the late one."""
    rng, axes = np.random.default_rng(seed), np.eye(24)
    return {
        depth: 20 + rng.normal(size=(len(y), 24)) + 8 * axes[1 * (values == seen)] + 3 * axes[9 + y]
        for depth, seen in (("early", 1), ("late", 2))
    }


@pytest.mark.parametrize("minority", [0.1, 1])
def test_values_that_show_at_different_depths_are_all_found(minority):
    _, y, _, true = case(classes=3, minority=minority)
    concepts = {v: marked(v + 2, np.full(20, 5), np.full(20, v)) for v in range(3)}
    labeller = cdro.GroupLabeller().fit(marked(0, y, true), y, concepts)
    assert (labeller.finding_.shown, labeller.rule_.depths) == (True, {"early", "late"})
    assert labeller.finding_.depth in ("early", "late")
    assert np.mean(labeller.groups_ == 3 * y + true) > 0.995
    assert np.mean(labeller.predict(marked(1, y, true[::-1]), y) == true[::-1]) > 0.995
    with pytest.raises(cdro.CdroError, match="early"):
        labeller.predict({"late": marked(1, y, true)["late"]}, y)


def test_depths_outvote_what_only_one_of_them_takes_for_the_concept():
    def seen(y, values, mistaken):
        shown = (values ^ (rng.random(len(y)) < mistaken) for _ in range(3))
        return {f"depth{n}": embedded(rng, y, own) for n, own in enumerate(shown)}

    rng, y = np.random.default_rng(0), np.arange(1500) % 2
    true = y ^ (rng.random(1500) < 0.1)
    X, other = seen(y, true, 0.05), seen(y, true, 0.05)
    concepts = {v: seen(np.full(20, 20), np.full(20, v), 0) for v in (0, 1)}
    labeller = cdro.GroupLabeller().fit(X, y, concepts)
    assert labeller.rule_.depths == {*X}
    assert np.mean(labeller.posterior_.argmax(axis=1) != true) < 0.02
    assert np.mean(labeller.predict(other, y) != true) < 0.02
    y, true = np.tile(y, 2), np.tile(true, 2)
    assert len(cdro.GroupLabeller().fit(seen(y, true, 0.05), y, concepts).rule_.depths) == 1


def test_the_concepts_depths_are_matched_by_name_and_layout_is_not_read():
    X, y, _, concepts, _ = skewed()
    depths = {"early": X[:, :32], "late": X, "layout": X[:, :8]}
    shown = {
        v: {"late": own, "layout": own[:, :8], "early": own[:, :32]}
        for v, own in concepts["place"].items()
    }
    labeller = cdro.GroupLabeller().fit(depths, y, shown)
    assert labeller.finding_.shown
    assert "layout" not in labeller.rule_.depths


def at_depths(*arrays):
    """The finding on features that have the same classes and concept images at every depth."""
    _, y, concepts, _ = case(values=2)
    depths = {f"block{number}": X for number, X in enumerate(arrays)}
    # Each depth's own noise, since one that repeats the next is passed over.
    rng = np.random.default_rng(0)
    shown = {v: {d: c + rng.normal(0, 0.1, c.shape) for d in depths} for v, c in concepts.items()}
    return cdro.GroupLabeller().fit(depths, y, shown).finding_.chosen


@pytest.mark.parametrize(("seeds", "agreement"), [((0, 0), 1), ((0, 1), 0.5)])
def test_trust_falls_where_depths_find_unrelated_groups_that_both_match(seeds, agreement):
    own = [case(seed, values=2, minority=0.8)[0] for seed in seeds]
    score = at_depths(*(X + 0.05 * sum(own) for X in own))  # each has a trace of the other's
    assert score.agreement == pytest.approx(agreement, abs=0.1)
    assert (score.trust < score.model_copy(update={"agreement": None}).trust) == (agreement < 1)


def test_what_only_one_depth_can_see_is_not_outvoted():
    blind = [case(seed, values=2, strength=0)[0] for seed in (1, 2, 3)]
    assert at_depths(case(values=2, minority=0.3)[0], *blind).agreement > 0.8


def test_agreement_does_not_make_a_concept_of_clusters_that_hardly_match():
    parts = {"depth": "", "concept_accuracy": 1, "separation": 1, "agreement": 1}
    assert DepthScore(match=0.35, **parts).trust < LEAST_TRUST["given"]


@pytest.mark.parametrize("change", [{"strength": 0}, {"minority": 0, "values": 2}])
def test_a_concept_that_is_absent_or_a_copy_of_the_class_is_not_shown(change):
    assert not cdro.GroupLabeller().fit(*case(**change)[:3]).finding_.shown


@pytest.mark.parametrize(
    ("minority", "left_out", "confounded"), [(0.1, 0, False), (0.1, 1, True), (1, 3, False)]
)
def test_an_empty_group_calls_for_ignoring_the_concept_only_in_a_skewed_folder(
    minority, left_out, confounded
):
    X, y, concepts, true = case(classes=3, minority=minority)
    kept = (true != 2) | (y >= left_out)
    finding = cdro.GroupLabeller().fit(X[kept], y[kept], concepts).finding_
    assert (finding.shown, finding.confounded) == (True, confounded)


@pytest.mark.parametrize(
    ("size", "flags"),
    [(2, (True, True)), (3, (False, True)), (19, (False, True)), (20, (False, False))],
)
def test_concept_images_stand_in_for_a_tiny_group_and_add_to_a_small_one(size, flags):
    X, y, values, concepts, _ = skewed(rate=0.1, signal=7, shortcut=14)
    kept = np.cumsum(rare := (y == 1) & (values == 0)) * rare <= size
    finding = cdro.GroupLabeller().fit(X[kept], y[kept], concepts["place"]).finding_
    assert (finding.confounded, finding.scarce) == flags


def test_a_labeller_can_be_told_that_the_classes_are_right():
    X, y, _, concepts, _ = skewed(count=2000, signal=1)
    labellers = (cdro.GroupLabeller(vouched=own) for own in (False, True))
    assert [own.fit(X, y, concepts["place"]).finding_.shown for own in labellers] == [False, True]


def test_wrong_shapes_are_named():
    X, y, concepts, _ = case()
    with pytest.raises(cdro.CdroError, match="one row an image"):
        cdro.GroupLabeller().fit(X, y[1:], concepts)
    with pytest.raises(cdro.CdroError, match=r"concepts\['v0'\].*widths"):
        cdro.GroupLabeller().fit(X[:, 1:], y, concepts)
    with pytest.raises(cdro.CdroError, match="two or more"):
        cdro.GroupLabeller().fit(X, y, {"v0": concepts["v0"]})


def test_a_sample_of_a_large_set_teaches_and_every_image_is_labelled(monkeypatch):
    monkeypatch.setattr(cavs, "FITTED_NUMBERS", 24 * 1000)
    X, y, concepts, true = case(count=5000)
    labeller = cdro.GroupLabeller().fit(X, y, concepts)
    assert len(labeller.rule_.left_out) == 1000
    assert np.mean(labeller.groups_ == 3 * y + true) > 0.998


def test_features_that_are_not_numbers_and_too_few_images_are_named():
    X, y, concepts, _ = case()
    with pytest.raises(cdro.CdroError, match="one has 2 images"):
        cdro.GroupLabeller("published").fit(X, y, concepts).predict(X[:2], y[:2])
    X[3, 3] = np.nan
    with pytest.raises(cdro.CdroError, match="X should be finite numbers"):
        cdro.GroupLabeller().fit(X, y, concepts)


def test_fits_that_overlap_in_time_leave_blas_its_threads():
    script = """
import concurrent.futures, time, threadpoolctl
from cdro.runtime.parallel import side_by_side
def after(seconds):
    time.sleep(seconds)
    side_by_side(time.sleep, [0.2, 0.2])
before = threadpoolctl.threadpool_info()
[*concurrent.futures.ThreadPoolExecutor(2).map(after, (0, 0.1))]
assert before == threadpoolctl.threadpool_info()
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True
    )


def test_transfer_is_the_mean_correlation_over_pairs_of_values():
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(4), [5, 9, 7, 12])
    means = rng.normal(size=(4, 3))
    scores = rng.normal(means[codes])
    mixture = SimpleNamespace(means=means, covariances=np.eye(3)[None])
    fit = SimpleNamespace(mixture=mixture, directions={"last": np.eye(3)})
    by_pair = [
        np.corrcoef(scores[own] @ (means[a] - means[b]), codes[own] == a)[0, 1]
        for a, b in combinations(range(4), 2)
        for own in [np.isin(codes, [a, b])]
    ]
    found = _transfer(fit, {"last": SimpleNamespace(concepts=scores, codes=codes)})
    assert found == pytest.approx(np.mean(by_pair))
