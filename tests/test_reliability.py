"""Stages that are killed, run out of disk, or are shared among processes."""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

from cdro import resume
from cdro.errors import CdroError
from cdro.models.features import load_features, rows_done, save_features
from cdro.rows import start_rows
from project import QUICK, Project


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    settings = QUICK | {"erm.steps": 100, "dro.steps": 6, "dro.optimizer": "sgd", "dro.lr": 0.05}
    return Project.copy_of_checkout(tmp_path_factory.mktemp("project"), settings).call(
        last="train_dro"
    )


@pytest.fixture
def project(unbroken, tmp_path):
    return Project(shutil.copytree(unbroken.folder, tmp_path / "copy"))


def test_a_killed_stage_leaves_no_output_and_resumes_to_the_same_bytes(project, unbroken):
    shutil.rmtree(project / "artifacts/erm")
    with subprocess.Popen([sys.executable, "stages/train_erm.py"], cwd=project.folder) as stage:
        while not any(p.suffix == "" for p in (project / "artifacts/unfinished").iterdir()):
            assert stage.poll() is None
            time.sleep(0.005)
        stage.kill()
    assert not (project / "artifacts/erm").exists()
    assert "Resuming at step" in project.run(sys.executable, "stages/train_erm.py")
    for name in ("erm/body.safetensors", "erm/head.safetensors", "history/erm.json"):
        assert (project / f"artifacts/{name}").read_bytes() == (
            unbroken / f"artifacts/{name}"
        ).read_bytes()
    assert not list((project / "artifacts/unfinished").iterdir())


def test_progress_is_kept_apart_by_settings_inputs_and_code(tmp_path, monkeypatch):
    def place(setting=1, array=(1, 2), content=b"a", code="a"):
        (tmp_path / "input").write_bytes(content)
        (tmp_path / "module.py").write_text(code)
        return resume.place_for(tmp_path, setting, np.array(array), tmp_path / "input")

    monkeypatch.setitem(sys.modules, "cdro.x", SimpleNamespace(__file__=tmp_path / "module.py"))
    changed = [place(setting=2), place(array=(2, 1)), place(content=b"b"), place(code="b")]
    assert len({place(), place(), *changed}) == 5


def test_extraction_goes_on_from_the_rows_that_it_had_saved(tmp_path):
    rows = np.random.default_rng(0).random((50, 4), np.float32)

    def batches(start, stop):
        for first in range(start, 50, 10):
            if first == stop:
                raise KeyboardInterrupt
            yield {"input": -rows[first : first + 10], "penultimate": rows[first : first + 10]}

    folder, scratch = tmp_path / "features", tmp_path / "scratch"
    for stop in (20, 40):
        with pytest.raises(KeyboardInterrupt):
            save_features(folder, 50, batches(rows_done(scratch), stop), scratch)
        assert (folder.exists(), 0 < rows_done(scratch) <= stop) == (False, True)
    save_features(folder, 50, batches(rows_done(scratch), None), scratch)
    features = load_features(folder)
    assert (features["input"][:] == -rows).all()
    assert (features["penultimate"][:] == rows).all()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gets_a_message_and_the_next_run_finishes(project, unbroken):
    images = project / "data/prepared/images.npy"
    images.unlink()
    images.with_suffix(".npy.partial").symlink_to("/dev/full")
    output = project.run(sys.executable, "stages/prepare.py", fails=True)
    assert ("The disk is full" in output, "Traceback" in output, images.exists()) == (
        True,
        False,
        False,
    )
    project.call("prepare", "prepare")
    assert images.read_bytes() == (unbroken / "data/prepared/images.npy").read_bytes()


def test_too_little_disk_is_refused_at_the_start(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file, pytest.raises(CdroError, match="GB free"):
        start_rows(file, (10**9, 224, 224, 3), np.uint8)


def test_two_processes_give_the_result_of_one(project, unbroken):
    one_machine = (
        "--nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"
    )
    project.set({"compute.torchrun": one_machine, "compute.device": "cpu"})
    project.call(last="configure")
    for stage in ("extract_features", "train_dro"):
        assert "2 processes" in project.run(sys.executable, f"stages/{stage}.py")
    two, one = (load_features(p / "artifacts/features") for p in (project, unbroken))
    for depth, rows in one.items():
        np.testing.assert_allclose(two[depth][:], rows[:], atol=1e-4)
    two, one = (load_file(p / "artifacts/model/body.safetensors") for p in (project, unbroken))
    for name, weights in one.items():
        np.testing.assert_allclose(two[name], weights, atol=1e-4)
    two, one = (p.json("artifacts/history/dro.json")["group_weights"] for p in (project, unbroken))
    np.testing.assert_allclose(list(two.values()), list(one.values()), atol=1e-6)
