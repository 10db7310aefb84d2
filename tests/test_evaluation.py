from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from cdro.concepts.embedded import EmbeddedConcept
from cdro.data.dataset import Dataset
from cdro.data.image_sets import ImageFiles
from cdro.data.index import Attribute, Index, Truth
from cdro.evaluation.evaluate import Origin
from cdro.evaluation.evaluate import evaluate as evaluate_run
from cdro.evaluation.grading import grade_labels
from cdro.evaluation.reliance import cramers_v, tcav
from cdro.groups.assignment import Assignment, Detection, InferredAttribute
from cdro.training.heads import Head

VALUES = ["land", "water"]


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    labels, splits = rng.integers(2, size=3000), np.repeat([0, 1, 2], 1000)
    true = np.where(rng.random(3000) < np.where(splits == 0, 0.1, 0.5), 1 - labels, labels)
    guess = np.where(rng.random(3000) < 0.05, 1 - true, true)
    return Index([""] * 3000, ["007", "NA"], labels, splits, []), true, guess


def evaluate(index, truth, assignment, predictions):
    probabilities = {model: np.eye(2)[classes] for model, classes in predictions.items()}
    data = Dataset(index, truth, ImageFiles([], []))
    return evaluate_run(data, assignment, {}, probabilities, Origin("Concept DRO"), None)


def truth(codes):
    return Truth({"background": Attribute(VALUES, codes)}, [])


def inferred(codes):
    shown, none = Detection(shown=True, depth=""), np.zeros(len(codes), bool)
    found = InferredAttribute(VALUES, shown, np.eye(2)[codes], None, None, None, *[none] * 4)
    return Assignment({"background": found})


def test_label_quality_agrees_with_scikit_learn(case):
    index, true, guess = case
    # Values are matched by name, whatever their order or letter case.
    reordered = {"Background": Attribute(["Water", "Land"], 1 - guess)}
    quality = grade_labels(index, reordered, truth(true))
    ids = [(2 * index.labels + codes)[1000:2000] for codes in (true, guess)]
    assert quality.precision == pytest.approx(precision_score(*ids, average="macro"))
    assert quality.recall == pytest.approx(recall_score(*ids, average="macro"))
    minority = [row for row in range(1000) if guess[row] != index.labels[row]]
    assert quality.minority_precision == pytest.approx(np.mean(guess[minority] == true[minority]))


def test_accuracies_of_a_model_that_reads_only_the_shortcut(case):
    index, true, guess = case
    predictions = {"erm": true[2000:], "robust": index.labels[2000:]}
    result = evaluate(index, truth(true), inferred(guess), predictions)
    aligned = true == index.labels
    assert result.group_names == ["007 / land", "007 / water", "NA / land", "NA / water"]
    assert (result.groups, result.erm.by_group) == ("true", [1, 0, 0, 1])
    assert result.erm.average == pytest.approx(aligned[2000:].mean())
    assert result.erm.weighted_average == pytest.approx(aligned[:1000].mean())
    assert (result.erm.worst_group, result.robust.worst_group) == (0, 1)


def test_without_true_test_values_groups_are_inferred_and_known_rows_grade_the_labels(case):
    index, true, guess = case
    partly = np.where((np.arange(3000) % 2 == 0) & (index.splits < 2), guess, -1)
    predictions = dict.fromkeys(["erm", "robust"], true[2000:])
    result = evaluate(index, truth(partly), inferred(guess), predictions)
    assert result.groups == "inferred"
    assert "graded by inferred groups" in result.notes[0]
    assert (result.labels.precision, result.labels.minority_precision) == (1, 1)


def test_a_collapsed_model_and_an_empty_group_are_pointed_out(case):
    index, true, _ = case
    predictions = {"erm": true[2000:], "robust": np.ones(1000, int)}
    guess = index.labels.copy()
    guess[2000 + guess[2000:].argmax()] = 0
    notes = " ".join(evaluate(index, truth(guess), inferred(guess), predictions).warnings)
    assert "robust model collapsed: it calls nearly every image NA" in notes
    assert "ERM model collapsed" not in notes
    assert "007 / water (0), NA / land (1)" in notes


def test_an_unnamed_column_of_numbers_grades_the_labels(case):
    index, true, guess = case
    guessed = {"background": Attribute(VALUES, guess)}
    unnamed = Truth({"a": Attribute(["0", "1"], 1 - true)}, ["a"])
    assert grade_labels(index, guessed, unnamed) == grade_labels(index, guessed, truth(true))


def test_the_range_on_true_groups_agrees_with_resampling_the_images(case):
    index, true, guess = case
    correct, ids = (guess == true)[2000:], (2 * index.labels + true)[2000:]
    predictions = dict.fromkeys(["erm", "robust"], index.labels[2000:] ^ ~correct)
    rng, parts = np.random.default_rng(1), [correct[ids == group] for group in range(4)]
    worst = [min(rng.choice(part, len(part)).mean() for part in parts) for _ in range(2000)]
    found = evaluate(index, truth(true), inferred(guess), predictions).robust
    bounds = found.worst_group_low, found.worst_group_high
    assert bounds == pytest.approx(np.quantile(worst, [0.05, 0.95]), abs=0.012)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([[40, 0, 10], [0, 0, 0], [10, 0, 40]], 0.6), ([[50, 0], [40, 0]], 0)],
)
def test_cramers_v_passes_over_empty_classes_and_values(sizes, expected):
    assert cramers_v(np.array(sizes)) == pytest.approx(expected)


@pytest.mark.parametrize("column", [0, 1])
def test_tcav_tells_a_head_that_reads_the_concept_from_one_that_does_not(column):
    rng = np.random.default_rng(0)
    codes = np.arange(200) % 2
    features = rng.normal(size=(200, 30))
    features[:, 0] += 5 * codes
    features[:, 1] = np.repeat(features[::2, 1], 2)  # the same for both values
    head = Head(np.outer([-1, 1], np.eye(30)[column]), np.zeros(2))
    concept = EmbeddedConcept(VALUES, codes, {"penultimate": features})
    found = tcav(concept, head, {"penultimate": features}, codes, np.arange(2))
    assert (found.score == 1 and found.p_value < 0.01) if column == 0 else found.p_value > 0.2
    assert found.random_score == pytest.approx(0.5, abs=0.1)


def test_a_value_under_another_name_is_still_paired(case):
    index, true, _ = case
    quality = grade_labels(index, {"background": Attribute(["forest", "water"], true)}, truth(true))
    assert (quality.precision, quality.recall) == (1, 1)


def test_one_blank_and_an_unused_attribute_leave_the_grading_by_true_groups(case):
    index, true, guess = case
    predictions = {"erm": true[2000:], "robust": index.labels[2000:]}
    whole = evaluate(index, truth(true), inferred(guess), predictions)
    gappy = truth(np.where(np.isin(np.arange(3000), [5, 2500]), -1, true))
    gappy.attributes["a"] = gappy.attributes["weather"] = Attribute(["0", "1"], np.full(3000, -1))
    assignment = inferred(guess)
    absent = Detection(shown=False, depth="")
    assignment.inferred["mark"] = replace(assignment.inferred["background"], detection=absent)
    result = evaluate(index, gappy, assignment, predictions)
    assert (result.groups, result.erm.by_group) == ("true", whole.erm.by_group)
    assert result.erm.weighted_average == pytest.approx(whole.erm.weighted_average, abs=0.002)
    assert (sum(result.test_sizes), "1 graded image lacks" in result.notes[0]) == (999, True)


def test_a_stray_column_or_a_handful_of_values_does_not_grade(case):
    index, true, guess = case
    predictions = dict.fromkeys(["erm", "robust"], true[2000:])
    stray = Truth({"a": Attribute(["0", "1"], true)}, [])
    for known in (stray, truth(np.where(np.arange(3000) % 100, -1, true))):
        assert evaluate(index, known, inferred(guess), predictions).groups == "inferred"
    assert evaluate(index, stray, inferred(guess), predictions).labels.precision is None
