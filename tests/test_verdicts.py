"""Ranges and verdicts, from counts of right answers whose true rates are known."""

import numpy as np
import pytest

from cdro.data.dataset import Dataset
from cdro.data.image_sets import ImageFiles
from cdro.data.index import Attribute, Index, Truth
from cdro.evaluation.answers import answers
from cdro.evaluation.evaluate import Origin, evaluate
from cdro.evaluation.graded_groups import GradedGroups
from cdro.evaluation.grading import grade
from cdro.evaluation.needs import uses_with_needs
from cdro.evaluation.ranges import Sample
from cdro.evaluation.verdicts import fixes, uses
from cdro.groups.assignment import Assignment, Detection, InferredAttribute
from cdro.groups.groups import Groups

TRAIN = [950, 50, 50, 950]  # dark / female, dark / male, and so on


def judged(sizes, plain, robust=None, units=None, validation=None, kept=False):
    """Each model gets the given numbers of each test group right."""
    ids = np.concatenate([np.repeat(range(4), own) for own in (TRAIN, [100] * 4, sizes)])
    labels, values, splits = ids // 2, ids % 2, np.repeat([0, 1, 2], [2000, 400, sum(sizes)])
    index = Index([""] * len(ids), ["blond", "dark"], labels, splits, [], units)

    def said(right, sizes):
        wrong = np.concatenate([np.arange(n) >= k for n, k in zip(sizes, right, strict=True)])
        return np.eye(2)[np.repeat([0, 0, 1, 1], sizes) ^ wrong]

    found = {"erm": said(plain, sizes), "robust": said(robust or plain, sizes)}
    found |= {"validation": said(validation, [100] * 4)} if validation else {}
    names, none = ["female", "male"], np.zeros(len(ids), bool)
    shown = Detection(shown=True, depth="")
    inferred = {
        "gender": InferredAttribute(names, shown, np.eye(2)[values], None, None, None, *[none] * 4)
    }
    data = Dataset(index, Truth({"gender": Attribute(names, values)}, []), ImageFiles([], []))
    return evaluate(data, Assignment(inferred), {}, found, Origin("DRO", kept_plain=kept), "")


def test_one_class_that_leans_is_named_though_the_minorities_together_look_fine():
    result = judged([900, 40, 2000, 900], [850, 18, 1960, 890])
    assert result.metrics()["shortcut"] == "used"
    assert [use.verdict for use in result.uses["gender"]] == ["used", "not used"]
    assert "For blond, it is 4" in answers(result)[0].reason
    assert "dark" not in answers(result)[0].reason


@pytest.mark.parametrize(
    ("after", "fixed"),
    [([99, 30, 30, 99], "partly"), ([95, 93, 94, 95], "yes"), ([99, 1, 0, 99], "no")],
)
def test_a_fix_is_whole_only_if_no_group_stays_behind(after, fixed):
    assert judged([100] * 4, [100, 0, 0, 100], after).fixed == fixed


@pytest.mark.parametrize(
    ("doubt", "sizes", "cleared"),
    [
        (0.3, [900, 200], True),
        (0.45, [900, 200], False),
        (0.45, [900, 700], True),
        (0.45, [480, 480, 100], False),
        (0.45, [650, 650, 100, 100], False),  # as when a second attribute is evenly mixed
    ],
)
def test_groups_in_much_doubt_give_no_reassurance_unless_none_is_rare(doubt, sizes, cleared):
    sizes = np.array([sizes, sizes[::-1]])
    ids = np.repeat(range(sizes.size), sizes.ravel())
    index = Index([""] * len(ids), ["a", "b"], ids // sizes.shape[1], np.full(len(ids), 2), [])
    sample = Sample.of(index, Groups([""] * sizes.size, ids), sizes, ids < 0, doubt)
    drawn = sample.accuracies(correct := np.arange(len(ids)) % 50 > 0)
    found = uses_with_needs(sample, correct, ["a", "b"], [*"wxyz"][: sizes.shape[1]])
    verdicts = {fixes(sample, drawn, drawn, [])[0], *(use.verdict for use in found)}
    assert verdicts == ({"not used", "yes"} if cleared else {"cannot tell"})
    assert not any(use.needed for use in found)


def test_the_gap_that_is_named_for_a_shortcut_is_a_clear_one():
    ids = np.repeat(range(3), [900, 4, 400])
    sample = Sample(ids, np.ones(len(ids)), ids < 0, np.eye(1, 3, dtype=bool), 0, 0)
    drawn = np.random.default_rng(0).normal([0.9, 0.6, 0.7], [0.01, 0.25, 0.02], (4000, 1, 3))
    (use,) = uses(sample, drawn, ["a"], ["x", "y", "z"])
    assert (use.verdict, use.weakest, use.gap[0] > 0.05) == ("used", "z", True)


def test_the_verdicts_agree_with_each_other_and_with_their_ranges():
    rng, seen = np.random.default_rng(0), set()
    for number in range(120):
        sizes = rng.integers([100, 8, 8, 100], [400, 150, 150, 400])
        plain, robust = rng.binomial(
            sizes, 1 - rng.uniform(size=(2, 4)) ** 4 * [0.2, 0.6, 0.6, 0.2]
        )
        kept = number % 2 == 0
        result = judged([*sizes], [*plain], None if kept else [*robust], kept=kept)
        each = [*result.fixed_by_class.values()]
        assert (result.fixed == "yes") == (set(each) == {"yes"})
        assert "no" not in each or result.fixed in ("no", "partly")
        for use, fix in zip(result.uses["gender"], each, strict=True):
            assert use.verdict != "not used" or use.gap[2] <= 0.2
            assert not kept or fix != "yes" or use.verdict == "not used"
            assert not kept or use.verdict != "used" or fix == "no"
        seen.add(result.fixed)
    assert len(seen) == 4


@pytest.mark.parametrize(("after", "fixed"), [(170, "partly"), (90, "no")])
def test_a_gain_in_the_worst_graded_group_counts_though_another_has_no_images(after, fixed):
    sizes = [200, 200, 200, 200, 200, 0]
    ids, place = np.repeat(range(6), sizes), np.concatenate([np.arange(n) for n in sizes])
    sample = Sample(ids, np.ones(len(ids)), ids < 0, np.tile([True, False], (3, 1)), 0, 0)
    plain, robust = (
        sample.accuracies(place < np.array([198, right, 198, 145, 198, 0])[ids])
        for right in (90, after)
    )
    overall, each = fixes(sample, plain, robust, [])
    assert (overall, each[1:]) == (fixed, ["no", "cannot tell"])


def test_the_images_to_collect_are_those_that_would_settle_the_fix_and_they_do():
    sizes, plain, robust = np.array([[400, 30, 20, 400], [396, 21, 18, 396], [380, 25, 20, 388]])
    result = judged(sizes, plain, [*robust])
    assert [use.verdict for use in result.uses["gender"]] == ["used", "cannot tell"]
    assert result.fixed_by_class == {"blond": "cannot tell", "dark": "yes"}
    assert [*result.needed] == ["blond / male"]
    assert answers(result)[1].reason.endswith(f"{result.needed['blond / male']} of blond / male.")
    more = np.array([1, 1 + result.needed["blond / male"] / 30, 1, 1])
    sizes, plain, robust = (
        np.round([sizes * more, plain * more, robust * more]).astype(int).tolist()
    )
    assert judged(sizes, plain, robust).fixed_by_class["blond"] != "cannot tell"


def test_a_clear_loss_in_a_tiny_group_is_no_partial_fix():
    ids = np.repeat(range(6), [300, 100, 300, 4, 300, 100])
    sample = Sample(ids, np.ones(len(ids)), ids < 0, np.tile([True, False], (3, 1)), 0, 0)
    plain, robust = (
        np.random.default_rng(0).normal(np.c_[[0.99] * 3, rare], 0.01, (400, 3, 2))
        for rare in ([0.5, 0.9, 0.7], [0.62, 0.1, 0.7])
    )
    assert fixes(sample, plain, robust, [])[0] == "no"


def test_a_model_that_is_equally_bad_everywhere_is_no_fix():
    assert judged([200] * 4, [198, 160, 160, 198], [110] * 4).fixed == "no"


@pytest.mark.parametrize(("rare", "before", "after"), [(0, 0, 0), (2, 0, 2), (2, 2, 0), (2, 2, 2)])
def test_a_rare_group_with_next_to_no_test_images_gives_no_verdict(rare, before, after):
    result = judged([150, rare, 40, 150], [149, before, 39, 149], [148, after, 39, 148])
    metrics = result.metrics()
    assert (metrics["shortcut"], metrics["fixed"]) == ("cannot tell", "cannot tell")
    assert (metrics["small_groups"], metrics["worst_group_low"] < 0.8) == (1, True)
    assert all("of blond / male" in answer.reason for answer in answers(result)[:2])


def test_with_no_counterexample_to_grade_there_is_only_a_range():
    metrics = judged([150, 1, 0, 150], [149, 1, 0, 149]).metrics()
    assert (metrics["worst_group"], metrics["worst_group_low"] < 0.3) == (None, True)


def test_the_range_covers_true_rates_about_nine_times_in_ten():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        rates, sizes = rng.uniform([0.9, 0.3, 0.3, 0.9], 1), rng.integers([100, 5, 5, 100], 200)
        found = judged([*sizes], [*rng.binomial(sizes, rates)]).erm
        covered.append(found.worst_group_low <= rates.min() <= found.worst_group_high)
    assert 0.84 < np.mean(covered) < 0.97


@pytest.mark.parametrize("classes", [2, 10])
def test_counterexamples_that_may_be_false_are_no_likelier_so_for_being_in_many_classes(classes):
    ids = np.repeat(range(2 * classes), [200, 8] * classes)
    sample = Sample(ids, np.ones(len(ids)), ids < 0, np.tile([True, False], (classes, 1)), 0.4, 0)
    worst = sample.accuracies(ids >= 0).min(axis=(1, 2))
    assert 0.15 < np.mean(worst < 0.5) < 0.45


@pytest.mark.parametrize(
    ("rare", "copies", "doubted"), [(8, 1, True), (80, 1, False), (80, 10, True)]
)
def test_a_small_tests_counterexamples_are_doubted_only_if_train_has_few(rare, copies, doubted):
    train = np.repeat(range(4), [500, rare] * 2)
    ids = np.r_[train, np.repeat(range(4), [50, 8] * 2)]
    splits = np.where(np.arange(len(ids)) < len(train), 0, 2)
    units = np.arange(len(ids)) // np.where(splits, 1, copies)
    index = Index([""] * len(ids), ["a", "b"], ids // 2, splits, [], units)
    sample = Sample.of(index, Groups([""] * 4, ids), np.bincount(train).reshape(2, 2), ids < 0, 0.4)
    worst = sample.accuracies(index.graded >= 0).min(axis=(1, 2))
    assert (np.quantile(worst, 0.05) < 0.4) == doubted


@pytest.mark.parametrize(("rare", "high"), [(0, 1), (1, 1), (4, 0.1)])
def test_groups_too_small_to_grade_lower_the_high_end_only_together(rare, high):
    sizes = 100 * np.eye(4, dtype=int) + rare * np.eye(4, k=1, dtype=int)
    ids = np.repeat(range(16), sizes.ravel())
    index = Index([""] * len(ids), [*"abcd"], ids // 4, np.full(len(ids), 2), [])
    values, groups = {"v": Attribute([*"wxyz"], ids % 4)}, Groups([""] * 16, ids)
    graded, correct = (
        GradedGroups(index, values, groups, sizes.ravel(), {}, ids < 0, []),
        ids % 5 == 0,
    )
    found = grade(correct, graded.sample().accuracies(correct), graded)
    assert found.worst_group_low < 0.05
    assert found.worst_group_high == pytest.approx(high, abs=0.1)


def test_a_skewed_train_split_takes_nothing_from_a_tests_own_counterexamples():
    train = np.repeat(range(4), [5000, 25] * 2)
    ids, sizes = np.r_[train, np.arange(200) % 4], np.bincount(train).reshape(2, 2)
    index = Index([""] * len(ids), ["a", "b"], ids // 2, np.repeat([0, 2], [len(train), 200]), [])
    sample = Sample.of(index, Groups([""] * 4, ids), sizes, ids < 0, 0.2)
    assert np.quantile(sample.accuracies(index.graded >= 0).min(axis=(1, 2)), 0.05) > 0.8


def test_a_few_failures_in_each_class_together_lower_the_high_end():
    assert judged([100, 4, 4, 100], [100, 0, 0, 100]).erm.worst_group_high < 0.3


def test_copies_of_one_picture_count_once():
    sizes, right = [200, 100, 100, 200], [200, 80, 80, 200]
    alone, copied = (judged(sizes, right, units=np.arange(3000) // n).erm for n in (1, 10))
    assert alone.worst_group == copied.worst_group
    assert copied.worst_group_low < alone.worst_group_low - 0.1


def test_a_drop_from_val_to_test_is_flagged_unless_the_mix_of_groups_explains_it():
    shifted = judged([100] * 4, [75] * 4, validation=[99] * 4)
    assert "75% against 99%" in shifted.warnings[0]
    assert not judged([10, 200, 200, 10], [10, 100, 100, 10], validation=[99, 50, 50, 99]).warnings


def test_a_collapsed_model_gets_no_clean_bill():
    result = judged([490, 490, 10, 10], [490, 490, 0, 0])
    assert (result.metrics()["shortcut"], result.fixed) == ("cannot tell", "no")
    assert "collapsed: it calls nearly every image blond" in result.warnings[0]
