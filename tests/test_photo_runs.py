"""Whole runs on photographs with awkward names, with the stages called in this process."""

import csv
import io
import os
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import cdro
from cdro.cli.model import export, predict
from cdro.data.images import Decoder
from cdro.encoders.encoder import Encoder
from photos import make_concepts, make_photos
from project import Project

NAMES = {"disc": "<img src=x onerror=alert(1)> $\\frac$ {{ 7*7 }}", "bar": "=1+1"}
SMALL = {
    "model.backbone": "timm/resnet18.a1_in1k",
    "model.size": 48,
    "erm.steps": 100,
    "dro.steps": 100,
}


def photo_project(folder, settings):
    rows = make_photos(folder / "data/raw", 300)
    table = pd.DataFrame(rows, columns=["path", "label", "backdrop"])
    table["split"] = np.array(["train"] * 4 + ["val", "test", "test"])[table.index % 7]
    table.replace({"label": NAMES}).to_csv(folder / "data/raw/table.csv", index=False)
    make_concepts(folder / "data/concepts", 20)
    return Project.copy_of_checkout(folder, SMALL | {"dataset": "custom"} | settings).call()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return photo_project(tmp_path_factory.mktemp("photos"), {})


def test_the_shortcut_is_found(project):
    metrics = project.json("artifacts/metrics.json")
    assert (metrics["groups"], metrics["concepts"]) == ("true", "shown")
    assert min(metrics["labels"].values()) > 0.95


def assert_predicts_as_evaluated(project, capsys):
    with (project / "artifacts/evaluation/predictions.csv").open() as file:
        evaluated = list(csv.DictReader(file))[::-1]
    capsys.readouterr()
    predict([project / "data/raw" / row["path"] for row in evaluated], project.folder, "auto")
    predicted = csv.DictReader(io.StringIO(capsys.readouterr().out))
    expected = [(row["prediction"], row["probability"]) for row in evaluated]
    assert [(row["label"], row["probability"]) for row in predicted] == expected
    assert "'=1+1" in {label for label, _ in expected}


def test_predict_gives_exactly_evaluates_predictions(project, capsys):
    assert_predicts_as_evaluated(project, capsys)


@pytest.mark.slow
def test_fine_tuning_changes_the_body_and_predicts_as_evaluated(tmp_path, capsys):
    settings = {"model.frozen": False, "erm.steps": 2, "dro.steps": 4, "dro.lr": 1e-3}
    settings["dro.fallback"] = False
    project = photo_project(tmp_path, settings)
    bodies = ("backbone/weights", "erm/body", "model/body")
    assert len({(project / f"artifacts/{name}.safetensors").read_bytes() for name in bodies}) == 3
    assert_predicts_as_evaluated(project, capsys)


def test_predict_labels_the_good_files_and_then_names_the_bad(project, tmp_path, capsys):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/bad.jpg").write_text("no")
    shutil.copy(project / "data/raw/bar/1.jpg", tmp_path / "a/b/good.JPG")
    with pytest.raises(cdro.CdroError, match=r"bad\.jpg: not an image"):
        predict([tmp_path], project.folder, "cpu")
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).path.tolist() == [
        f"{tmp_path}/a/b/good.JPG"
    ]


def test_a_copied_model_and_its_onnx_form_agree(project, tmp_path):
    shutil.copytree(project / "artifacts/model", tmp_path / "model")
    model, files = cdro.load(tmp_path / "model"), sorted((project / "data/raw").glob("*/1?.jpg"))
    assert model.predict(files) == [NAMES[file.parent.name] for file in files]
    alone = model.predict_proba(Image.open(files[3]))[0]
    assert alone == pytest.approx(model.predict_proba(files)[3], abs=1e-12)

    export(tmp_path / "model.onnx", tmp_path / "model", force=False)
    images = np.stack([*map(Decoder(model.encoder.geometry), files)])
    (theirs,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"images": images})
    assert theirs == pytest.approx(model.predict_proba(files), abs=0.02)
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
    with pytest.raises(cdro.CdroError, match="exists"):
        export(tmp_path / "model.onnx", tmp_path / "model", force=False)

    (tmp_path / "model/head.safetensors").write_bytes(b"cut")
    with pytest.raises(cdro.CdroError, match="damaged or cut short"):
        cdro.load(tmp_path / "model")


@pytest.mark.skipif(not (shutil.which("chromium") or os.environ.get("CI")), reason="needs chromium")
def test_the_report_in_a_browser(project):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        events = []
        for kind in ("dialog", "pageerror", "console"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda r: r.url.startswith(("data:", "file:")) or events.append(r))
        page.goto((project / "artifacts/report.html").as_uri())
        assert "Does the plain model use backdrop" in page.inner_text("#verdict")
        assert f"{NAMES['disc']} / lawn" in page.inner_text("#groups")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 40
        assert min(widths) > 0
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert events == []


@pytest.mark.slow
def test_each_method_trains_its_own_head_on_the_stored_features(project, tmp_path, monkeypatch):
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy"))
    monkeypatch.delattr(Encoder, "openvino")
    monkeypatch.delattr(Encoder, "torch")
    used, heads = {}, set()
    for method in ("erm", "reweight", "jtt", "dfr", "oracle"):
        copy.set({"method": method})
        copy.call(last="configure").call("check_inputs", "check_inputs")
        metrics = copy.call("train_dro", "evaluate").json("artifacts/metrics.json")
        used[method] = metrics["trained_on"]
        heads.add((copy / "artifacts/model/head.safetensors").read_bytes())
        assert metrics["average"] > 0.6
    assert len(heads) == 5
    assert (used["dfr"], used["oracle"]) == ("val, inferred groups", "train, true groups")


def test_a_table_without_true_values_gives_the_same_model(project, tmp_path):
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy"))
    table = pd.read_csv(copy / "data/raw/table.csv")
    table.drop(columns="backdrop").to_csv(copy / "data/raw/table.csv", index=False)
    assert copy.call(last="evaluate").json("artifacts/metrics.json")["groups"] == "inferred"
    head = "artifacts/model/head.safetensors"
    assert (copy / head).read_bytes() == (project / head).read_bytes()


def test_a_concept_image_replaced_under_its_name_gives_new_cavs(project, tmp_path):
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy"))
    shutil.copy(copy / "data/raw/bar/1.jpg", copy / "data/concepts/backdrop/lawn/0.jpg")
    copy.call("generate_concepts", "generate_concepts").call("embed_concepts", "fit_cavs")
    cavs = "artifacts/cavs.safetensors"
    assert (copy / cavs).read_bytes() != (project / cavs).read_bytes()
