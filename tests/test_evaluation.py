import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from cdro.data.attributes import Attribute, Truth
from cdro.data.index import Index
from cdro.evaluation.labels import grade_labels
from cdro.evaluation.result import evaluate
from cdro.groups.finding import Finding
from cdro.groups.inferred import Inferred, Reading

VALUES = ["land", "water"]


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    labels, splits = rng.integers(2, size=3000), np.repeat([0, 1, 2], 1000)
    true = np.where(rng.random(3000) < np.where(splits == 0, 0.1, 0.5), 1 - labels, labels)
    guess = np.where(rng.random(3000) < 0.05, 1 - true, true)
    return Index([""] * 3000, ["007", "NA"], labels, splits, []), true, guess


def truth(codes):
    return Truth({"background": Attribute(VALUES, codes)}, [])


def inferred(codes):
    return Inferred(
        {"background": Reading(VALUES, Finding(shown=True, depth=""), np.eye(2)[codes], None, None)}
    )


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
    result = evaluate(index, truth(true), inferred(guess), {}, predictions)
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
    result = evaluate(index, truth(partly), inferred(guess), {}, predictions)
    assert result.groups == "inferred"
    assert "graded by inferred groups" in result.notes[0]
    assert (result.labels.precision, result.labels.minority_precision) == (1, 1)


def test_a_collapsed_model_and_an_empty_group_are_pointed_out(case):
    index, true, _ = case
    predictions = {"erm": true[2000:], "robust": np.ones(1000, int)}
    notes = " ".join(evaluate(index, truth(true), inferred(index.labels), {}, predictions).notes)
    assert "robust model collapsed: it calls every image NA" in notes
    assert "ERM model collapsed" not in notes
    assert "007 / water (0)" in notes
