"""Whole runs on painted digits, with the stages called in this process."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from cdro.core.errors import CdroError
from cdro.encoders.torch_runner import TorchRunner
from pipeline import ASSIGNMENT, DATASET, GUIDANCE
from project import QUICK, Project


def model_of(project, name="model"):
    return {path.name: path.read_bytes() for path in (project / f"artifacts/{name}").iterdir()}


@pytest.mark.slow
def test_the_robust_model_beats_erm(tmp_path):
    project = Project.copy_of_checkout(tmp_path, QUICK | {"erm.steps": 100, "dro.steps": 250})
    metrics = project.call(last="evaluate").json("artifacts/metrics.json")
    assert metrics["worst_group"] > metrics["erm"]["worst_group"] + 0.3
    assert min(metrics["labels"].values()) > 0.99
    assert (
        "The groups differ in colour" in (project / "artifacts/evaluation/summary.txt").read_text()
    )
    project.set({"dro.recolour": False})
    project.call(last="configure").call("train_dro", "evaluate")
    assert project.json("artifacts/metrics.json")["worst_group"] < metrics["worst_group"] - 0.02


def test_true_values_never_reach_the_model(tmp_path):
    project = Project.copy_of_checkout(tmp_path, QUICK | {"dro.fallback": False})
    model = model_of(project.call(last="train_dro"))
    assert model != model_of(project, "erm")
    with chdir(project.folder):
        dataset = DATASET.load()
        codes, not_test = dataset.truth.attributes["colour"].codes, dataset.index.splits != 2
        codes[not_test] = np.roll(codes, 1)[not_test]
        DATASET.save(dataset)
    project.call("generate_concepts", "evaluate")
    assert project.json("artifacts/metrics.json")["labels"]["precision"] < 0.5
    assert model_of(project) == model


def test_a_backbone_that_trains_is_handed_no_concept_images(tmp_path, monkeypatch):
    monkeypatch.setattr("cdro.groups.findings.SCARCE", np.inf)
    Project.with_photos(tmp_path, {}).call(last="fit_labels")
    with chdir(tmp_path):
        guidance, found = GUIDANCE.load(), ASSIGNMENT.load().inferred
    assert [own.detection.scarce for own in found.values()] == [True]
    assert (len(guidance.values), guidance.scarce, guidance.confounded) == (1, {}, {})


@pytest.mark.slow
def test_two_attributes_make_groups_of_their_product(tmp_path):
    project = Project.copy_of_checkout(tmp_path, QUICK | {"dataset": "mnist_two"})
    project.call(last="evaluate")
    groups = pd.read_csv(project / "artifacts/groups/groups.csv")
    assert list(groups) == ["path", "label", "split", "colour", "texture", "confidence"]
    assert len(groups.groupby(["label", "colour", "texture"])) == 5 * 5 * 2
    assert project.json("artifacts/metrics.json")["labels"]["precision"] > 0.95


@pytest.mark.slow
def test_a_concept_that_the_data_lacks_is_called_that_and_erm_stands(tmp_path):
    project = Project.copy_of_checkout(
        tmp_path, QUICK | {"concepts.attributes": ["texture"]}
    ).call()
    metrics = project.json("artifacts/metrics.json")
    assert metrics["concepts"] == "not shown by the data: texture"
    assert "NOT SHOWN" in (project / "artifacts/evaluation/summary.txt").read_text()
    assert "Cannot tell" in (project / "artifacts/report.html").read_text()
    assert model_of(project) == model_of(project, "erm")


@pytest.mark.parametrize("prompt", ["somewhat_near", "in_distribution"])
@pytest.mark.slow
def test_the_paper_recipe_runs_at_other_prompt_levels(tmp_path, prompt):
    settings = {"recipe": "paper", "prompt": prompt, "erm.epochs": 1, "dro.epochs": 1}
    project = Project.copy_of_checkout(tmp_path, settings | {"data.palette": "easy"})
    result = project.call(last="evaluate").json("artifacts/evaluation/result.json")
    assert result["attributes"]["colour"]["finding"]["depth"] == "penultimate"
    assert result["labels"]["recall"] > 0.4  # chance is 0.2


def test_a_loss_that_turns_nan_writes_no_model(tmp_path):
    project = Project.copy_of_checkout(tmp_path, QUICK | {"erm.optimizer": "sgd", "erm.lr": 1e12})
    with pytest.raises(CdroError, match="stopped being a number"):
        project.call()
    assert project.outputs_of("train_erm") == []


@pytest.mark.slow
def test_thousands_of_concept_images_are_embedded_in_batches(tmp_path, monkeypatch):
    sizes, embed = [], TorchRunner.__call__
    project = Project.copy_of_checkout(tmp_path, QUICK | {"concepts.count": 600})
    project.call(last="extract_features")
    monkeypatch.setattr(TorchRunner, "__call__", lambda e, x: sizes.append(len(x)) or embed(e, x))
    project.call("embed_concepts", "embed_concepts")
    assert (sum(sizes), max(sizes)) == (3000, 256)
