"""The pipeline under real dvc. Each test starts from a copy of a first run."""

import json
import re
import shutil
import sys
from modulefinder import ModuleFinder
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from cdro.runtime.fingerprint import LIBRARIES
from project import QUICK, ROOT, STAGES, Project


def snapshot(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode) for path in files
    }


def outputs(project):
    return {path: content for path, (content, *_) in snapshot(project / "artifacts").items()}


def run_once(project):
    (project / "data/raw/notes.txt").write_text("mine")
    raw = snapshot(project / "data/raw")
    project.log = project.run("dvc", "repro")
    assert snapshot(project / "data/raw") == raw
    project.commit()
    return project


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return run_once(Project.copy_of_checkout(tmp_path_factory.mktemp("digits"), QUICK))


@pytest.fixture(scope="module")
def run_on_photos(tmp_path_factory):
    return run_once(Project.with_photos(tmp_path_factory.mktemp("photos"), {}))


@pytest.fixture
def digits(first_run, tmp_path):
    yield from copy_of(first_run, tmp_path)


@pytest.fixture
def project(run_on_photos, tmp_path):
    yield from copy_of(run_on_photos, tmp_path)


def copy_of(first, folder):
    copy = Project(shutil.copytree(first.folder, folder / "copy"))
    raw = snapshot(copy / "data/raw")
    yield copy
    assert snapshot(copy / "data/raw") == raw


@pytest.mark.parametrize("stage", list(STAGES)[1:])
def test_a_stage_depends_on_the_code_that_python_finds_it_to_import(first_run, stage):
    assert f"artifacts/code/{stage}.json" in STAGES[stage]["deps"]
    folder = first_run / "stages"
    finder = ModuleFinder([str(folder)])
    finder.run_script(str(folder / f"{stage}.py"))
    files = [Path(m.__file__) for m in finder.modules.values() if m.__file__]
    modules = (f.relative_to(folder).with_suffix("") for f in files if f.name != "__init__.py")
    recorded = set(first_run.json(f"artifacts/code/{stage}.json")) - {"format", *LIBRARIES.values()}
    assert recorded == {".".join(module.parts) for module in modules}


def test_the_run_ends_with_metrics_tables_and_a_summary(first_run):
    metrics = first_run.json("artifacts/metrics.json")
    groups = pd.read_csv(first_run / "artifacts/evaluation/groups.csv")
    predictions = pd.read_csv(first_run / "artifacts/evaluation/predictions.csv")
    assert metrics["groups"] == "true"
    assert (len(groups), len(predictions)) == (25, 5000)
    assert metrics["worst_group"] == pytest.approx(groups.robust.min(), abs=1e-4)
    assert metrics["erm"]["worst_group"] == pytest.approx(groups.erm.min(), abs=1e-4)
    right = predictions.label == predictions.prediction
    assert metrics["average"] == pytest.approx(right.mean(), abs=1e-4)
    assert set(metrics["labels"]) >= {"precision", "recall", "minority_precision"}
    assert (first_run / "artifacts/evaluation/summary.txt").read_text() in first_run.log


def test_a_second_repro_only_checks_the_settings(first_run):
    assert first_run.stages_run_by("dvc", "repro") == {"configure"}


def test_a_new_prompt_reruns_only_what_follows_and_going_back_is_free(digits):
    before = outputs(digits)
    ran = digits.stages_run_by("dvc", "exp", "run", "-S", "prompt=distant")
    assert ran >= {"generate_concepts", "embed_concepts", "fit_cavs", "fit_labels", "evaluate"}
    assert not ran & {"fetch_backbone", "prepare", "encode_images", "train_erm", "extract_features"}
    assert outputs(digits) != before
    assert digits.stages_run_by("dvc", "exp", "run", "-S", "prompt=near") == {"configure"}
    assert outputs(digits) == before


@pytest.mark.slow
def test_editing_a_module_reruns_the_stages_that_import_it(project):
    with (project / "stages/cdro/concepts/drawn.py").open("a") as module:
        module.write("# edited\n")
    assert project.stages_run_by("dvc", "repro") == {"configure", "generate_concepts"}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere stages start cold")
def test_a_checkouts_stages_start_warm(digits):
    with (digits / "stages/diagnose.py").open("a") as script:
        script.write("import multiprocessing as m; print('forked:', bool(m.parent_process()))")
    assert "forked: True" in digits.run("dvc", "repro", "diagnose")


@pytest.mark.slow
def test_a_queued_run_uses_its_own_snapshot_and_compare_leaves_out_one_that_failed(digits):
    """Both in one queue, since its worker lingers for many seconds after the last run."""
    module = digits / "stages/cdro/evaluation/evaluate.py"
    source = module.read_text()
    module.write_text(source.replace('"groups": self.groups', '"groups": "as queued"'))
    digits.run("dvc", "exp", "run", "--queue", "--name", "queued")
    digits.run("dvc", "exp", "run", "--queue", "-S", "prompt=distnat")
    module.write_text("raise SystemExit('a later edit')")
    digits.run("dvc", "exp", "run", "--run-all")
    shown = json.loads(digits.run("dvc", "metrics", "diff", "main", "queued", "--json"))
    assert shown["artifacts/metrics.json"]["groups"]["new"] == "as queued"

    assert "Failed" in digits.run("dvc", "queue", "status")
    compared = digits.run("cdro", "compare")
    assert ("near" in compared, "distnat" in compared) == (True, False)


@pytest.mark.slow
def test_parallel_queued_runs_keep_their_progress_apart(project):
    """Both train the same ERM model at once, beside an unfinished run of it in the workspace."""
    project.set({"erm.steps": 120})
    project.run("dvc", "repro", "encode_images")
    project.kill("train_erm", once=project.checkpoints)
    (checkpoint,) = project.checkpoints()
    before = checkpoint.read_bytes()
    for name in ("first", "second"):
        project.run("dvc", "exp", "run", "--queue", "--name", name, "train_erm")
    project.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    locks = [
        project.run("git", "show", f"{project.experiment(n)}:dvc.lock") for n in ("first", "second")
    ]
    logs = [path.read_text() for path in (project / ".dvc/tmp/exps/run").glob("*/*.out")]
    assert any("120/120" in log for log in logs)
    assert not any("Resuming" in log for log in logs)
    assert checkpoint.read_bytes() == before
    assert "Resuming" in project.run("dvc", "repro", "--force", "--single-item", "train_erm")
    locks.append((project / "dvc.lock").read_text())
    first, second, resumed = (
        YAML(typ="safe").load(t)["stages"]["train_erm"]["outs"] for t in locks
    )
    assert first == second == resumed


@pytest.mark.slow
def test_a_lock_file_that_dvc_left_cut_short_is_mended_without_training(project):
    before = outputs(project)
    lock = (project / "dvc.lock").read_text()
    (project / "dvc.lock").write_text(lock[: lock.rindex("outs:") + 2])  # in the middle of a key
    project.run("dvc", "repro", fails=True)
    (project / "dvc.lock").unlink()
    assert project.stages_run_by("dvc", "repro") == {"configure"}
    assert outputs(project) == before


@pytest.mark.slow
def test_metrics_and_plots_compare_two_branches(project):
    before = project.json("artifacts/metrics.json")["average"]
    project.run("git", "checkout", "-b", "longer")
    project.set({"dro.steps": 80})
    project.run("dvc", "repro")
    project.commit()
    after = project.json("artifacts/metrics.json")["average"]
    shown = json.loads(project.run("dvc", "metrics", "diff", "main", "longer", "--json"))
    average = shown["artifacts/metrics.json"]["average"]
    assert (average["old"], average["new"]) == (before, after)
    plots = json.loads(project.run("dvc", "plots", "diff", "main", "longer", "--json"))["data"]
    for name in ("Training loss", "Validation accuracy", "Group weights"):
        assert {point["rev"] for point in plots[name][0]["content"]["data"]["values"]} == {
            "main",
            "longer",
        }


@pytest.mark.slow
def test_the_same_settings_give_the_same_bytes(digits):
    before = outputs(digits)
    for folder in ("artifacts", "data/prepared"):
        shutil.rmtree(digits / folder)
    assert outputs(digits.call()) == before


def test_a_wrong_setting_stops_the_run_at_once_with_one_message(digits):
    output = digits.run("dvc", "exp", "run", "-S", "prompt=distnat", fails=True)
    assert "Did you mean distant?" in output
    assert "Traceback" not in output
    assert output.count("Running stage") == 1


@pytest.mark.parametrize(
    "stage",
    [
        "configure",
        "fetch_backbone",
        "prepare",
        "generate_concepts",
        "check_inputs",
        "fit_cavs",
        "fit_labels",
        "diagnose",
        "evaluate",
        "report",
    ],
)
@pytest.mark.slow
def test_stages_that_need_neither_torch_nor_scikit_learn_import_neither(first_run, stage):
    imports = first_run.run(sys.executable, "-X", "importtime", f"stages/{stage}.py")
    assert " cdro.core.errors\n" in imports
    assert " torch\n" not in imports
    assert " sklearn\n" not in imports


@pytest.mark.parametrize("stage", list(STAGES))
def test_the_start_up_settings_come_before_torch(stage):
    imports = re.findall(
        r"^(?:from|import) ([\w.]+)", (ROOT / f"stages/{stage}.py").read_text(), re.M
    )
    assert set(imports[: imports.index("pipeline")]) <= sys.stdlib_module_names


@pytest.mark.slow
def test_the_wasserstein_study_is_a_pipeline_of_its_own(tmp_path):
    project = Project.copy_of_checkout(tmp_path, {})
    leftovers = shutil.ignore_patterns("results", "dvc.lock", "cache", "tmp")
    study = Project(
        shutil.copytree(ROOT / "studies/wasserstein", project / "studies/w", ignore=leftovers)
    )
    study.set({"epsilons": 5, "fit.repeats": 2})
    project.run("dvc", "--cd", "studies/w", "repro")
    values = pd.read_csv(study / "results/values.csv")
    assert (values.erm < values.entropic).all()
    assert (values.entropic < values.wdro).all()
    assert set(study.json("results/metrics.json")) == {"ERM", "WDRO", "entropic"}
