"""Stages that are killed, run out of disk, or are shared among processes."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import load_file

import cdro
from cdro.config.resolve import resolve
from cdro.core import limits
from cdro.core.errors import CdroError
from cdro.data.index import Index
from cdro.encoders.backbone import Backbone, lenet
from cdro.encoders.features import Stored
from cdro.encoders.world import World
from cdro.runtime.fingerprint import digest
from cdro.storage.rows import Rows, start_rows
from cdro.training import train
from cdro.training.checkpoint import Checkpoints
from photos import make_concepts, make_photos
from project import ENVIRONMENT, QUICK, STAGES, Project

OWN = {"dataset": "custom", "model.backbone": "lenet", "concepts.count": None}
SETTINGS = {"erm.steps": 100, "dro.steps": 6, "dro.optimizer": "sgd", "dro.lr": 0.05}
# One for each way of writing: JSON, safetensors, an archive, rows of an array, a model, and text.
WRITERS = ["configure", "prepare", "generate_concepts", "encode_images", "train_dro", "report"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return Project.with_photos(tmp_path_factory.mktemp("project"), SETTINGS).call()


@pytest.fixture
def project(unbroken, tmp_path):
    return Project(shutil.copytree(unbroken.folder, tmp_path / "copy"))


@pytest.mark.slow
def test_a_killed_stage_leaves_no_output_and_resumes_to_the_same_bytes(project, unbroken):
    shutil.rmtree(project / "artifacts/erm")
    project.kill("train_erm", once=project.checkpoints)
    assert not (project / "artifacts/erm").exists()
    assert "Resuming at step" in project.run(sys.executable, "stages/train_erm.py")
    for name in ("erm/body.safetensors", "erm/head.safetensors", "history/erm.json"):
        assert (project / f"artifacts/{name}").read_bytes() == (
            unbroken / f"artifacts/{name}"
        ).read_bytes()
    assert not list((project / "artifacts/unfinished").iterdir())


def contents(project, stages=STAGES):
    files = (file for stage in stages for file in project.outputs_of(stage))
    return {file.relative_to(project.folder): file.read_bytes() for file in files}


@pytest.mark.slow
def test_the_run_finishes_after_stages_were_killed_while_writing(unbroken, tmp_path):
    """DVC dies with the stage, as in a power cut, and leaves its locks behind."""
    project = Project.with_photos(tmp_path, SETTINGS)
    photos = digest(project / "data/raw")
    for stage in WRITERS:
        with subprocess.Popen(
            ["dvc", "repro"],
            cwd=project.folder,
            env=os.environ | ENVIRONMENT,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as dvc:
            assert any(
                line.startswith(f"> python stages/{stage}.py".encode()) for line in dvc.stdout
            )
            while not psutil.Process(dvc.pid).children() and not project.outputs_of(stage):
                time.sleep(0.001)
            dvc.send_signal(signal.SIGSTOP)  # so that it cannot record a stage that beats the kill
            deadline = time.monotonic() + 120
            while not project.outputs_of(stage) and time.monotonic() < deadline:
                time.sleep(0.001)
            os.killpg(dvc.pid, signal.SIGKILL)
        assert project.outputs_of(stage)
    assert project.stages_run_by("dvc", "repro") == {"configure", "report"}
    assert contents(project) == contents(unbroken)
    assert digest(project / "data/raw") == photos


@pytest.mark.parametrize("stage", WRITERS)
@pytest.mark.slow
def test_a_stage_that_cannot_finish_a_file_fails_and_leaves_only_whole_ones(project, stage):
    whole = contents(project, [stage])
    for file in project.outputs_of(stage):
        file.unlink()
    room = max(map(len, whole.values())) - 1
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    output = project.run(sys.executable, "-B", f"stages/{stage}.py", fails=True, preexec_fn=limit)
    assert "too large for this disk" in output
    assert "Traceback" not in output
    assert contents(project, [stage]).items() < whole.items()
    assert contents(project.call(stage, stage), [stage]) == whole


def test_progress_is_kept_apart_by_settings_inputs_and_code(tmp_path, monkeypatch):
    def place(lr=0.1, label=0, shade=0, code="a"):
        np.save(tmp_path / "pixels.npy", np.full((4, 32, 32, 3), shade, np.uint8))
        monkeypatch.setattr("cdro.training.task.code_behind", lambda _: {"module": code})
        index = Index([""] * 4, ["a", "b"], np.array([0, 1, label, 1]), np.array([0, 0, 0, 1]), [])
        settings = resolve({"erm": {"steps": 1, "batch_size": 2, "lr": lr}})
        inputs, checkpoints = {"pixels": Rows(tmp_path / "pixels.npy")}, Checkpoints(tmp_path)
        task = train.Task(index, Backbone(lenet(), {}), inputs, settings.compute, checkpoints)
        train.train_erm(task, settings.erm)
        return checkpoints.used[0]

    changed = [place(lr=0.2), place(label=1), place(shade=1), place(code="b")]
    assert len({place(), place(), *changed}) == 5


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_gets_a_message_and_the_next_run_finishes(project, unbroken):
    images = project / "artifacts/encoded/pixels.npy"
    images.unlink()
    images.with_suffix(".npy.partial").symlink_to("/dev/full")
    output = project.run(sys.executable, "stages/encode_images.py", fails=True)
    assert ("The disk is full" in output, "Traceback" in output, images.exists()) == (
        True,
        False,
        False,
    )
    project.call("encode_images", "encode_images")
    assert images.read_bytes() == (unbroken / "artifacts/encoded/pixels.npy").read_bytes()


def test_too_little_disk_is_refused_at_the_start(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file, pytest.raises(CdroError, match="GB free"):
        start_rows(file, (10**9, 224, 224, 3), np.uint8)


@pytest.mark.slow
def test_two_processes_give_the_result_of_one(project, unbroken):
    one_machine = (
        "--nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"
    )
    project.set({"compute.torchrun": one_machine, "compute.device": "cpu"})
    project.call(last="configure")
    for stage in ("extract_features", "train_dro"):
        assert "2 processes" in project.run(sys.executable, f"stages/{stage}.py")
    two, one = (Stored.load(p / "artifacts/features") for p in (project, unbroken))
    for depth, rows in one.items():
        np.testing.assert_allclose(two[depth][:], rows[:], atol=1e-4)
    two, one = (load_file(p / "artifacts/model/body.safetensors") for p in (project, unbroken))
    for name, weights in one.items():
        np.testing.assert_allclose(two[name], weights, atol=1e-4)
    two, one = (p.json("artifacts/history/dro.json")["group_weights"] for p in (project, unbroken))
    np.testing.assert_allclose(list(two.values()), list(one.values()), atol=1e-6)


@given(st.integers(1, 20), st.integers(1, 8))
def test_every_process_has_work_and_each_row_counts_once(count, size):
    rows, worlds = torch.arange(1.0, count + 1), [World(rank, size) for rank in range(size)]
    shares = [rows[world.share(count)] for world in worlds]
    assert all(len(share) for share in shares)

    def all_gather(into, _):
        for target, share in zip(into, shares, strict=True):
            target.copy_(share)

    with patch("torch.distributed.all_gather", all_gather):
        assert all(w.gather(own, count).equal(rows) for w, own in zip(worlds, shares, strict=True))


@pytest.mark.parametrize(
    ("settings", "limit", "message"),
    [
        ({}, "IMAGES", "12,200 images, and the limit is 4"),
        ({}, "CLASSES", "5 classes, and the limit is 4"),
        ({}, "GROUPS", "25 groups, and the limit is 4"),
        ({"labels.depth": "penultimat"}, None, "Did you mean penultimate"),
        ({"labels.depth": "block3"}, None, "Choose from: input, hue, spectrum, conv1"),
        (OWN | {"method": "oracle"}, None, "needs the true value"),
        (OWN | {"prompt": "in_distribution"}, None, "needs true values"),
        (OWN, "VALUES", "2 values of data/concepts/backdrop, and the limit is 1"),
    ],
)
def test_what_cannot_work_is_refused_before_a_network_runs(
    tmp_path, monkeypatch, settings, limit, message
):
    if "dataset" in settings:
        make_photos(tmp_path / "data/raw", 20)
        make_concepts(tmp_path / "data/concepts")
    if limit:
        monkeypatch.setattr(limits, limit, int(message.split()[-1]))
    with pytest.raises(CdroError, match=message):
        Project.copy_of_checkout(tmp_path, QUICK | settings).call()
    assert not (tmp_path / "artifacts/encoded").exists()


def test_the_libraries_that_report_to_their_makers_are_told_not_to(tmp_path):
    script = """
import os
for name in list(os.environ):
    if "DISABLE_TELEMETRY" in name:
        del os.environ[name]
import cdro, huggingface_hub.constants as hub
print(hub.HF_HUB_DISABLE_TELEMETRY, os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert Project(tmp_path).run(sys.executable, "-c", script) == "True 1\n"


def test_a_run_and_a_prediction_open_no_connection(tmp_path, monkeypatch):
    attempts = []
    for name in ("socket.socket.connect", "socket.socket.sendto", "socket.getaddrinfo"):
        monkeypatch.setattr(name, lambda *arguments, **_: attempts.append(arguments))
    project = Project.copy_of_checkout(tmp_path, QUICK).call()
    assert len(cdro.load(project / "artifacts/model").predict(Image.new("RGB", (32, 32)))) == 1
    assert attempts == []
