"""Copies and patients stay on one side of a split, and whole runs see what a person sees."""

import os
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance

import cdro
from cdro.data.image_sets import decoded
from cdro.data.images import Geometry
from cdro.data.index import Index
from cdro.data.splits import NOT_GIVEN, settle_splits
from photos import make_photos

LENET = {"model.backbone": "lenet", "erm.steps": 150, "dro.steps": 30, "erm.augment": "none"}


def scene(rng, size=(64, 64)):
    return Image.fromarray(rng.integers(40, 200, (6, 6, 3), np.uint8)).resize(size, Image.BICUBIC)


def put(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


@pytest.fixture
def fit(tmp_path):
    rng = np.random.default_rng(9)
    for number in range(12):
        put(scene(rng), tmp_path / f"concepts/kind/{number % 2}/{number}.png")
    return lambda data, **more: cdro.fit(
        data, concepts=tmp_path / "concepts", settings=LENET | more
    )


def settled(labels, given=None, units=None, seed=0):
    count, own = len(labels), np.arange(len(labels))
    splits = np.full(count, NOT_GIVEN) if given is None else np.array(given)
    index = Index([f"{n}.jpg" for n in range(count)], [], np.array(labels), splits, [])
    return settle_splits(
        index, index.paths, own, own, {} if units is None else {"u": np.array(units)}, seed
    )


def test_made_splits_are_stratified_and_stay_when_images_are_added():
    labels = [0] * 3000 + [1] * 600 + [2] * 3
    before, after = settled(labels).splits, settled(labels + [0, 1] * 500).splits
    shares = pd.crosstab(np.array(labels), before, normalize="index").to_numpy()
    assert shares.ravel() == pytest.approx([0.7, 0.15, 0.15] * 2 + [1 / 3] * 3, abs=0.05)
    assert (after[: len(before)] == before).all()


def test_a_few_rows_with_no_split_do_not_stand_in_for_a_missing_one():
    splits = settled([0] * 2104, [0] * 2000 + [2] * 100 + [NOT_GIVEN] * 4).splits
    assert (splits == 1).sum() == pytest.approx(300, abs=50)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 15), st.booleans()), min_size=1),
    st.integers(0, 9),
)
def test_a_unit_is_never_divided_and_a_given_test_set_stays(rows, seed):
    labels, units, in_test = map(np.array, zip(*rows, strict=True))
    made = settled(labels, units=units, seed=seed).splits
    assert pd.Series(made).groupby(units).nunique().max() == 1
    if in_test.any():
        kept = settled(labels, 2 * in_test, units, seed).splits
        assert ((kept == 2) == in_test).all()
        assert not set(units[kept == 0]) & set(units[kept == 1])


def test_one_large_unit_goes_to_train():
    units = [0] * 500 + list(range(1, 101))
    assert all(settled([0] * 600, units=units, seed=seed).splits[0] == 0 for seed in range(20))


@pytest.mark.slow
def test_random_labels_on_five_copies_of_each_picture_score_at_chance(tmp_path, fit):
    rng = np.random.default_rng(0)
    for _ in range(150):
        original, label = scene(rng), rng.integers(2)
        for copy in range(5):
            image = ImageEnhance.Brightness(original.resize((64 - 4 * copy,) * 2)).enhance(
                1 + copy / 30
            )
            put(image, tmp_path / f"data/{label}/{rng.integers(10**9)}.jpg", quality=95 - 8 * copy)
    more = {"erm.steps": 400, "erm.select": "last"}
    assert fit(tmp_path / "data", **more).metrics["erm"]["average"] == pytest.approx(0.5, abs=0.2)
    table = cdro.read(tmp_path / "data").table
    assert (table.groupby("split").size() % 5 == 0).all()


def test_where_given_splits_leak_test_stays_and_the_rest_is_told(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for number in range(60):
        rows.append(
            (f"{number}.png", "ab"[number % 2], "test" if number >= 40 else "train", number % 39)
        )
        put(scene(rng), tmp_path / rows[-1][0])
    put(Image.open(tmp_path / "40.png").resize((50, 50)), tmp_path / "0.png")
    shutil.copy(tmp_path / "2.png", tmp_path / "3.png")
    pd.DataFrame(rows, columns=["path", "label", "split", "patient"]).to_csv(tmp_path / "t.csv")
    data = cdro.read(tmp_path)
    names, notes = data.table.path.map(os.path.basename), " ".join(data.notes)
    assert set(names[data.table.split == "test"]) == {f"{n}.png" for n in range(40, 60)}
    assert len(names) == 57
    assert "two classes: 2.png, 3.png" in notes
    assert "1 image was left out, since a later split has a copy or near-copy: 0.png" in notes
    assert "18 images were found to share their patient with a later split" in notes


def test_soft_ten_bit_scans_are_learned_and_the_model_keeps_their_scale(tmp_path, fit):
    rng = np.random.default_rng(0)
    for number in range(200):
        scan = rng.normal(300, 12, (32, 32))
        scan[10:22, 10:22] += 100 * (number % 2) + (300 if number == 1 else 0)
        put(Image.fromarray(scan.astype(np.uint16)), tmp_path / f"data/{number % 2}/{number}.png")
    result = fit(tmp_path / "data")
    assert result.metrics["erm"]["average"] > 0.95
    result.save(tmp_path / "out")
    assert cdro.load(tmp_path / "out/erm").predict(sorted(tmp_path.glob("data/*/2?.png"))) == [
        *"0000011111"
    ]


@pytest.mark.usefixtures("no_graph")
@pytest.mark.slow
def test_a_stamp_in_the_corner_of_a_wide_photograph_is_found(tmp_path):
    rng = np.random.default_rng(0)

    def stamped(stamp, label):
        image = scene(rng, (128, 96))
        draw = ImageDraw.Draw(image)
        draw.rectangle((0, 76, 15, 95), "white") if stamp else None
        draw.ellipse((58, 42, 70, 54), "gray") if label else None
        return image

    rows = [(f"{n}.png", n % 2, ("no", "yes")[n % 2 ^ (n % 10 < 2)]) for n in range(300)]
    for path, label, stamp in rows:
        put(stamped(stamp == "yes", label), tmp_path / "data" / path)
    for number in range(60):
        put(
            stamped(number % 2, 0),
            tmp_path / f"concepts/stamp/{('no', 'yes')[number % 2]}/{number}.png",
        )
    table = pd.DataFrame(rows, columns=["path", "label", "stamp"])
    settings = {"model.size": 84, "erm.steps": 50, "dro.steps": 50}
    result = cdro.fit(
        table, images=tmp_path / "data", concepts=tmp_path / "concepts", settings=settings
    )
    assert result.metrics["concepts"] == "shown"
    assert (result.groups.stamp == table.stamp).mean() > 0.95


def test_odd_names_and_labels_come_back_in_through_groups_csv(tmp_path, fit):
    rng = np.random.default_rng(0)
    for number in range(40):
        name = os.fsdecode(b"caf\xe9 %d.png" % number)
        put(scene(rng), tmp_path / "data" / ("-minus", "=1+1")[number % 2] / name)
    result = fit(tmp_path / "data", **{"erm.steps": 5})
    result.save(tmp_path / "data/out")
    assert all((tmp_path / "data" / path).exists() for path in result.groups.path)
    table = cdro.read(tmp_path / "data").table
    again = cdro.read(tmp_path / "data/out/groups/groups.csv", images=tmp_path / "data").table
    assert again[list(table)].equals(table)
    assert set(table.label) == {"-minus", "=1+1"}


@pytest.mark.slow
def test_several_processes_read_as_one_does_and_name_a_bad_file(tmp_path, monkeypatch):
    make_photos(tmp_path, 40)
    alone, geometry = cdro.read(tmp_path), Geometry(size=16, resize=16)
    pixels = partial(decoded, alone.images, np.arange(39, 0, -1), geometry, 7)
    expected = np.concatenate([*pixels()])
    monkeypatch.setattr("cdro.runtime.parallel.MANY", 1)
    assert cdro.read(tmp_path).table.equals(alone.table)
    np.testing.assert_array_equal(np.concatenate([*pixels()]), expected)
    (tmp_path / "bar/1.jpg").write_text("no")
    with pytest.raises(cdro.CdroError, match=r"1\.jpg: not an image"):
        cdro.read(tmp_path)
