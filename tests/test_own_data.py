import csv
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdro.core import limits
from cdro.core.errors import CdroError
from cdro.data import custom
from cdro.data.index import Index
from cdro.data.read import read_dataset
from cdro.data.settings import DataSettings
from cdro.project.watched import check_images_watched
from cdro.storage.artifact import Artifact
from photos import make_photos

CLEAN = """path,label,split,place
disc/0.jpg,007,train,lawn
bar/1.jpg,NA,val,studio
disc/2.jpg,1.0,test,
"""
ROWS = [
    {"path": "disc/0.jpg", "label": "007", "split": "train", "place": "lawn"},
    {"path": "bar/1.jpg", "label": "NA", "split": "val", "place": "studio"},
    {"path": "disc/2.jpg", "label": "1.0", "split": "test", "place": ""},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    make_photos(folder := tmp_path_factory.mktemp("photos"), 3)
    return folder


def read(root, images=None):
    return custom.read(DataSettings(reader="custom", root=root, images=images))


def survey(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    return read(folder / "t.csv")


def prepare(root, images=None):
    """Read the data as a DVC project does."""
    settings = DataSettings(reader="custom", root=root, images=images or root)
    check_images_watched(dataset := read_dataset(settings), settings)
    return dataset


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("path,label,split,place", " Path ,LABEL,Split,Place"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("val", "Validation"),
        CLEAN.replace("val", "valid"),
        CLEAN.replace("split", "Set"),
        CLEAN.replace("lawn", "Lawn").replace("test,", "test,N/A"),
        "Product photos, spring\n\n" + CLEAN,
        CLEAN + "./disc/0.jpg,007,train,lawn\n",
        CLEAN + "disc/0.jpg,007,,\n",
        CLEAN.replace("split", "split_id")
        .replace("train", "0")
        .replace("val", "1")
        .replace("test", "2"),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(folder, text):
    assert survey(folder, text).table.fillna("").to_dict("records") == ROWS


@given(
    st.lists(
        st.text("ab ,;\t\"'=é1.", min_size=1).map(str.strip).filter(bool), min_size=3, max_size=3
    ),
    st.sampled_from(",;\t"),
)
def test_any_class_name_survives_any_separator(folder, names, separator):
    with (folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [("label", "path"), *zip(names, (row["path"] for row in ROWS), strict=True)]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert read(folder / "t.csv", None).table["label"].tolist() == names


ROW = st.tuples(st.integers(0, 2), st.sampled_from(["lawn", "Lawn", "studio", "road", "", "n/a"]))


@given(st.lists(ROW, min_size=1, max_size=10), st.permutations(range(4)), st.sampled_from(",;\t|"))
def test_repeats_and_true_values_never_change_which_images_are_used(
    folder, extra, order, separator
):
    places = [(0, "lawn"), (1, "studio"), (2, ""), *extra]
    lines = [["path", "label", "split", "place"]]
    lines += [[*list(ROWS[row].values())[:3], place] for row, place in places]
    text = "\n".join(separator.join(line[column] for column in order) for line in lines)
    said = [{p.lower() for r, p in places if r == row} - {"", "n/a"} for row in range(3)]
    expected = [
        row | {"place": min(s) if len(s) == 1 else ""} for row, s in zip(ROWS, said, strict=True)
    ]
    found = survey(folder, text).table
    assert found.to_dict("records") == [{name: row[name] for name in found} for row in expected]
    assert ("place" in found) == (len({row["place"] for row in expected} - {""}) > 1)


def test_a_tables_missing_and_damaged_images_are_listed_together(tmp_path):
    make_photos(tmp_path, 3)
    (tmp_path / "disc/0.jpg").unlink()
    (tmp_path / "disc/2.jpg").write_bytes((tmp_path / "disc/2.jpg").read_bytes()[:900])
    with pytest.raises(
        CdroError, match=r"(?s)line 2: disc/0.jpg: missing.*line 4.*unreadable.*2 of 3"
    ):
        survey(tmp_path, CLEAN)


def test_an_index_keeps_more_paths_than_a_header_would_hold(tmp_path):
    paths, zeros = ["é\udcff\n.jpg", *["x" * 1000] * 101_000], np.zeros(101_001, int)
    file = Artifact(tmp_path / "index", "data.index:Index")
    file.save(Index(paths, ["a"], zeros, zeros, []))
    assert file.load().paths == paths


@pytest.mark.parametrize(
    ("name", "cells"),
    [("cv_split", "2 1 0"), ("is_train_split", "1 0 0"), ("origin", "test train web")],
)
def test_a_column_that_looks_a_little_like_splits_gives_way_to_the_real_one(folder, name, cells):
    lines = zip(CLEAN.replace("split", "set").splitlines(), [name, *cells.split()], strict=True)
    table = survey(folder, "\n".join(map(",".join, lines))).table
    assert (list(table["split"]), list(table[name])) == (["train", "val", "test"], cells.split())


def test_subpopbenchs_table(folder, tmp_path):
    (tmp_path / "t.csv").write_text("filename,split,y,a\ndisc/0.jpg,0,3,0\nbar/1.jpg,2,12,1\n")
    source = read(tmp_path / "t.csv", folder)
    assert source.table[["label", "split", "a"]].values.tolist() == [
        ["3", "train", "0"],
        ["12", "test", "1"],
    ]
    assert (source.shortcuts, source.images) == (["a"], folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("lawn", '"5 inch'), "(?s)line 2.*quotation mark left open"),
        ("<!DOCTYPE html><title>Quota exceeded</title>", "is a web page"),
        (CLEAN.replace("label", "kind").replace("studio", "lawn"), "The class may be: kind"),
        (CLEAN.replace("val", "extra"), "'extra' on line 3"),
        (CLEAN.replace("007", "na"), "differ only in letter case"),
        (CLEAN + "disc/0.jpg,NA,train,\n", "more than one class"),
        (CLEAN.replace("disc", "gone"), r"(?s)line 2: gone/0.jpg.*line 4: gone/2.jpg.*2 of 3"),
        (CLEAN.replace("split", "set").replace("val", "extra"), "'extra' on line 3"),
        (CLEAN.replace("split", "part").replace("val", "extra"), "'extra' on line 3"),
    ],
)
def test_a_wrong_table_gets_the_cause(folder, text, message):
    with pytest.raises(CdroError, match=message):
        survey(folder, text)


def test_images_that_dvc_would_not_watch_are_refused(tmp_path):
    rows = make_photos(tmp_path, 8)
    pd.DataFrame(rows, columns=["path", "label", "place"]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(CdroError, match=r"Set data\.images"):
        prepare(tmp_path / "t.csv")
    assert len(prepare(tmp_path / "t.csv", images=tmp_path).index) == 8


def test_split_folders_and_a_copy_in_two_splits(tmp_path):
    make_photos(tmp_path / "Train", 40)
    (tmp_path / "test/disc").mkdir(parents=True)
    shutil.copy(tmp_path / "Train/disc/0.jpg", tmp_path / "test/disc/copy.jpg")
    index = prepare(tmp_path).index
    used = {s: [index.paths[row] for row in index.rows(s)] for s in ("train", "val", "test")}
    assert (index.classes, used["test"]) == (["bar", "disc"], ["test/disc/copy.jpg"])
    assert len(used["train"] + used["val"]) == 39
    assert "Train/disc/0.jpg" not in used["train"] + used["val"]
    assert "left out" in index.notes[1]


def test_too_many_classes_are_refused_before_any_image_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 1)
    make_photos(tmp_path, 8)
    (tmp_path / "bar/1.jpg").write_text("damaged")
    with pytest.raises(CdroError, match="2 classes, and the limit is 1"):
        prepare(tmp_path)


def test_a_linked_folder_that_dvc_would_not_watch_is_refused(tmp_path):
    make_photos(tmp_path / "real", 8)
    (tmp_path / "links").mkdir()
    for name in ("bar", "disc"):
        (tmp_path / "links" / name).symlink_to(tmp_path / "real" / name)
    with pytest.raises(CdroError, match="is a link to a folder"):
        prepare(tmp_path / "links")


def test_linked_folders_that_lead_back_are_read_once(tmp_path):
    make_photos(tmp_path / "real", 8)
    (tmp_path / "links").mkdir()
    for name in ("bar", "disc"):
        (tmp_path / "links" / name).symlink_to(tmp_path / "real" / name)
        (tmp_path / "real" / name / "up").symlink_to(tmp_path / "links")
    assert len(read_dataset(DataSettings(reader="custom", root=tmp_path / "links")).index) == 8
