"""The feature cache: what it reuses, what it does not, and what it survives."""

import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import cdro
from cdro.config.pins import pin_models
from cdro.config.resolve import resolve
from cdro.encoders import encoder as module
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import gather
from cdro.encoders.fetch import fetch_backbone
from cdro.runtime import fingerprint
from cdro.storage.cache import open_cache
from photos import make_concepts, make_photos, photo

SMALL = {"model.backbone": "timm/resnet18.a1_in1k", "model.size": 48}
QUICK = SMALL | {"erm.steps": 20, "dro.steps": 20}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CDRO_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def encoded(monkeypatch):
    """The number of images in each job that reaches a network."""
    sizes, each = [], Encoder.each
    monkeypatch.setattr(
        Encoder, "each", lambda e, x, count: sizes.append(count) or each(e, x, count)
    )
    return sizes


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    make_photos(folder := tmp_path_factory.mktemp("photos"), 500)
    return folder


@pytest.fixture(scope="module")
def parts(photos):
    settings = pin_models(resolve(SMALL | {"dataset": "custom", "compute.precision": "float32"}))
    return fetch_backbone(settings.model), settings.compute, cdro.read(photos).images


def features(backbone, compute, images, count=30):
    return gather(Encoder(backbone, compute).encode(images, np.arange(count)))


def assert_same(first, second):
    assert list(first) == list(second)
    assert all(np.array_equal(first[depth], second[depth]) for depth in first)


@pytest.mark.usefixtures("no_graph")
@pytest.mark.slow
def test_adding_50_images_to_500_encodes_50_wherever_they_lie(photos, tmp_path, encoded):
    make_concepts(tmp_path / "concepts")
    cdro.fit(photos, concepts=tmp_path / "concepts", settings=QUICK)
    assert sum(encoded) == 516
    moved, rng = shutil.copytree(photos, tmp_path / "moved"), np.random.default_rng(7)
    (moved / "bar/1.jpg").rename(moved / "bar/renamed.jpg")
    for number in range(50):
        photo(moved / f"disc/{10 * number}-new.jpg", "disc", "lawn", rng)
    encoded.clear()
    cdro.fit(moved, concepts=tmp_path / "concepts", settings=QUICK | {"seed": 1, "dro.lr": 0.01})
    assert sum(encoded) == 50


def test_cached_features_are_those_of_a_fresh_run(parts, tmp_path, monkeypatch, encoded):
    backbone, compute, images = parts
    monkeypatch.setattr(module, "BLOCK", 7)
    gather(Encoder(backbone, compute).encode(images, np.arange(29, 0, -3)))
    partly, wholly = features(*parts), features(*parts)
    assert sum(encoded) == 30
    fresh = Encoder(backbone, compute)(
        next(module.decoded(images, np.arange(30), backbone.architecture.geometry, 30))
    )
    assert_same(partly, fresh)
    assert_same(wholly, fresh)


def test_whatever_decides_the_features_is_in_the_key(parts, monkeypatch, encoded):
    backbone, compute, _ = parts
    about, (name, weight) = backbone.architecture, next(iter(backbone.weights.items()))
    cropped = about.geometry.model_copy(update={"squash": False})
    others = [
        (backbone, compute),
        (replace(backbone, weights=backbone.weights | {name: 2 * weight}), compute),
        (replace(backbone, architecture=about.model_copy(update={"geometry": cropped})), compute),
        (replace(backbone, architecture=about.model_copy(update={"mean": [0, 0, 0]})), compute),
        (backbone, compute.model_copy(update={"precision": "bfloat16"})),
    ]
    keys = {Encoder(*other).key for other in others}
    for library in ("torch", "pillow", "timm", "openvino"):
        monkeypatch.setattr(fingerprint, "version_of", lambda n, new=library: f"{n == new}")
        keys.add(Encoder(backbone, compute).key)
    assert len(keys) == 9


def test_a_file_that_changes_during_a_run_is_not_cached_under_its_old_hash(parts, tmp_path):
    make_photos(tmp_path / "photos", 30)
    images = cdro.read(tmp_path / "photos").images
    shutil.copy(tmp_path / "photos/disc/0.jpg", tmp_path / "photos/bar/1.jpg")
    with pytest.raises(cdro.CdroError, match=r"1\.jpg has changed"):
        features(*parts[:2], images)


def test_the_cache_keeps_to_its_limit_and_the_features_are_whole(parts, tmp_path, monkeypatch):
    monkeypatch.setenv("CDRO_CACHE_GB", "0.001")
    limited = features(*parts, count=500)
    assert sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*.db")) < 1.1e6
    monkeypatch.setenv("CDRO_CACHE_GB", "1")
    assert_same(limited, features(*parts, count=500))
    monkeypatch.setenv("CDRO_CACHE_GB", "lots")
    with pytest.raises(cdro.CdroError, match="CDRO_CACHE_GB is 'lots'"):
        features(*parts)


def test_a_damaged_cache_is_named(parts, tmp_path):
    features(*parts)
    (tmp_path / "cache/features/cache.db").write_text("not a database" * 100)
    with pytest.raises(cdro.CdroError, match="Delete that folder"):
        features(*parts)


def test_every_statement_waits_for_another_programs_lock(tmp_path, monkeypatch):
    with open_cache() as cache:
        cache["old"] = b"1"
    connect, met = sqlite3.connect, set()
    rival = connect(tmp_path / "cache/features/cache.db", timeout=0, check_same_thread=False)

    def lock_briefly(statement):
        if statement not in met and not rival.in_transaction:
            met.add(statement)
            with suppress(sqlite3.OperationalError):  # ours holds the lock
                rival.execute("BEGIN EXCLUSIVE")
                threading.Timer(0.005, rival.rollback).start()

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lock_briefly)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    with open_cache() as cache:
        cache["new"] = b"2"
        assert [cache["old"], cache["new"]] == [b"1", b"2"]
    assert len(met) > 20


@pytest.mark.slow
def test_two_runs_at_once_and_a_kill_leave_only_right_entries(
    parts, tmp_path, encoded, monkeypatch
):
    (tmp_path / "parts").write_bytes(pickle.dumps(parts))
    script = """
import pickle, numpy
from cdro.encoders.encoder import Encoder
backbone, compute, images = pickle.load(open("parts", "rb"))
list(Encoder(backbone, compute).encode(images, numpy.arange(500)))"""
    command = [sys.executable, "-c", script]
    with (
        subprocess.Popen(command, cwd=tmp_path) as killed,
        subprocess.Popen(command, cwd=tmp_path) as other,
        open_cache() as cache,
    ):
        while len(cache) < 100:
            assert other.poll() is None or len(cache) >= 100
            time.sleep(0.01)
        killed.kill()
        assert other.wait() == 0
    survived = features(*parts, count=500)
    assert not sum(encoded)
    monkeypatch.setenv("CDRO_CACHE", os.environ["CDRO_CACHE"] + "-fresh")
    assert_same(survived, features(*parts, count=500))
