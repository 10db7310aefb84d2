"""Data sets laid out as users' are. The files are empty, since the reader opens no image."""

import json
import unicodedata
from itertools import product

import pandas as pd
import pytest
from PIL import Image

from cdro.config.resolve import resolve
from cdro.core.errors import CdroError
from cdro.data import custom

TWO, THREE = ("train", "test"), ("train", "val", "test")


def lay_out(root, pattern, splits=("",), classes=("cat", "dog"), each=6):
    """`pattern` may use {n}, {label}, {split} and {batch}. Returns what a right reading gives."""
    rows = []
    for split, label, _ in product(splits, classes, range(each)):
        n = len(rows)
        rows.append((pattern.format(n=n, label=label, split=split, batch=n % 3 + 1), label, split))
        (root / rows[-1][0]).parent.mkdir(parents=True, exist_ok=True)
        (root / rows[-1][0]).touch()
    return pd.DataFrame(rows, columns=["path", "label", "split"])


def read(root, **data):
    return custom.read(resolve({"dataset": "custom", "data": {"root": root, **data}}).data)


def assert_reads(root, expected, **data):
    source = read(root, **data)
    columns = ["path", "label", "split"]
    assert sorted(source.table[columns].values.tolist()) == sorted(
        expected[columns].values.tolist()
    )
    return source


def save(frame, path):
    writers = {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".json": lambda: frame.to_json(path, orient="records"),
        ".xlsx": lambda: frame.to_excel(path, index=False, startrow=2, startcol=1),
        ".parquet": lambda: frame.to_parquet(path),
        ".txt": lambda: frame.to_csv(path, sep=" ", index=False, header=False),
    }
    writers[path.suffix]()


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}/{label}/{n}.png",
        "{split}set/{label}/{n}.png",
        "{split}_images/{label}/{n}.png",
        "{split}2017/{label}/{n}.png",
        "seg_{split}/seg_{split}/{label}/{n}.png",
        "archive/data/{split}/images/{label}/{n}.png",
        "{label}/{split}/{n}.png",
        "{label}_{split}/{n}.png",
        "{split}/batch{batch}/{label}/{n}.png",
        "{split}/{label}/{label}_{batch}/{n}.png",
        "{label}/{split}_{n}.png",
        "{split}_v2/{label}/{n}.png",
    ],
)
def test_folders_give_the_splits_and_classes(tmp_path, pattern):
    assert_reads(tmp_path, lay_out(tmp_path, pattern, THREE))


@pytest.mark.parametrize(
    "classes",
    [
        ("test_positive", "test_negative"),
        ("bus", "train"),
        ("valid", "invalid"),
        ("0", "1"),
        ("NA", "007"),
    ],
)
@pytest.mark.parametrize("splits", [("",), TWO])
def test_classes_that_look_like_something_else_are_classes(tmp_path, classes, splits):
    pattern = "{split}/{label}/{n}.png" if all(splits) else "{label}/{n}.png"
    assert_reads(tmp_path, lay_out(tmp_path, pattern, splits, classes))


def test_stray_and_unlabelled_folders_are_left_out_and_named(tmp_path):
    expected = lay_out(tmp_path, "{split}/{label}/{n}.png", ("train", "val"))
    for pattern in ("assets/{n}.png", "test/images/{n}.png", "train/unlabeled/{n}.png"):
        lay_out(tmp_path, pattern, each=1)
    notes = " ".join(assert_reads(tmp_path, expected).notes)
    assert "no class: assets/0.png, assets/1.png, train/unlabeled/0.png" in notes
    assert "no class to grade by in test: test/images/0.png" in notes
    assert "unlabeled" in set(read(tmp_path, classes=["cat", "unlabeled"]).table.label)


def test_a_folder_that_may_be_a_split_is_refused_until_it_is_named(tmp_path):
    expected = lay_out(tmp_path, "{split}/{label}/{n}.png", (*TWO, "extra"))
    with pytest.raises(CdroError, match=r"(?s)extra/cat.*data.splits=\{extra: test\}"):
        read(tmp_path)
    assert_reads(tmp_path, expected.replace("extra", "val"), splits={"Extra": "val"})
    assert_reads(tmp_path, expected[expected.split != "extra"], splits={"extra": "none"})


def test_two_levels_that_may_be_the_classes_are_refused_until_one_is_named(tmp_path):
    expected = lay_out(tmp_path, "site{batch}/{label}/{n}.png")
    with pytest.raises(CdroError, match=r"may be site1.* or cat, dog"):
        read(tmp_path)
    assert_reads(tmp_path, expected, label="folder2")
    assert_reads(tmp_path, expected.assign(label=expected.path.str[:5]), label="folder")


@pytest.mark.parametrize(
    "pattern",
    [
        "batch{batch}",
        "2024-05-0{batch}",
        "2024-0{batch}",
        "10{batch}ND750",
        "10{batch}CANON",
        "img",
    ],
)
def test_folders_that_only_bundle_files_are_not_classes(tmp_path, pattern):
    lay_out(tmp_path, pattern + "/{n}.png")
    with pytest.raises(CdroError, match="No table labels the images"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json", ".xlsx", ".parquet", ".txt"])
@pytest.mark.parametrize("spelling", [r"\0", r"\2\3", r"\2", r"C:\\old\\\1\\\2\3", r"\1/\2.PNG"])
def test_labels_come_from_any_table_however_it_names_the_images(tmp_path, suffix, spelling):
    expected = lay_out(tmp_path, "day{batch}/IMG_{n}.png")
    names = expected.path.str.replace(
        r"(.*)/(.*)(\.png)", spelling.replace(r"\0", r"\g<0>"), regex=True
    )
    save(pd.DataFrame({"Picture": names, "Species": expected.label}), tmp_path / f"notes{suffix}")
    assert_reads(tmp_path, expected)
    assert_reads(tmp_path / f"notes{suffix}", expected)


@pytest.mark.parametrize(
    "columns",
    [
        lambda t: {"image": t.path, "x": t.index % 3, "y": t.index % 2, "category": t.label},
        lambda t: {
            "id": t.index[::-1],
            "file": t.path,
            "label_id": t.label == "cat",
            "label_name": t.label,
        },
        lambda t: {"image_id": t.index, "row": t.index[::-1], "dx": t.label, "sex": t.index % 2},
        lambda t: {"filename": t.path, **pd.get_dummies(t.label, dtype=int).add_prefix(" ")},
        lambda t: {"filename": t.path, **pd.get_dummies(t.label, "label")},
    ],
)
def test_the_columns_of_images_and_classes_are_found(tmp_path, columns):
    expected = lay_out(tmp_path, "img/{n:04}.jpg")
    frame = pd.DataFrame(columns(expected))
    save(
        frame.assign(label_id=frame.label_id * 1) if "label_id" in frame else frame,
        tmp_path / "t.csv",
    )
    assert_reads(tmp_path, expected)


@pytest.mark.parametrize(
    ("header", "cells", "splits"),
    [
        ("Usage", ("Training", "PublicTest", "PrivateTest"), THREE),
        ("split", ("train", "id_val", "ood_test"), THREE),
        ("part", ("train", "eval", "test"), THREE),
        ("set", ("train", "hold-out"), TWO),
        ("partition", (0, 1, 2), THREE),
        ("is_valid", (False, True, False), ("train", "val", "train")),
        ("is_training_image", (1, 0), TWO),
        ("Test", ("", "x"), TWO),
    ],
)
def test_a_column_or_flag_gives_the_splits(tmp_path, header, cells, splits):
    table = lay_out(tmp_path, "img/{n}.png", range(len(cells)))
    save(
        table[["path", "label"]].assign(**{header: [cells[n] for n in table.split]}),
        tmp_path / "t.csv",
    )
    assert_reads(tmp_path, table.assign(split=[splits[n] for n in table.split]))


@pytest.mark.parametrize("header", ["split", "fold"])
def test_splits_that_cannot_be_understood_are_refused_with_the_setting_that_maps_them(
    tmp_path, header
):
    table = lay_out(tmp_path, "img/{n}.png", range(4))
    save(table.rename(columns={"split": header}), tmp_path / "t.csv")
    with pytest.raises(CdroError, match=r"(?s)looks like splits.*data\.splits"):
        read(tmp_path)
    meanings = dict(enumerate([*THREE, "test"]))
    assert_reads(tmp_path, table.assign(split=table.split.map(meanings)), splits=meanings)


@pytest.mark.parametrize(
    ("images", "file"),
    [
        ("{split}/{n}.png", "{}/_classes.csv"),
        ("{split}/{n}.png", "{}.csv"),
        ("images/{n}.png", "meta/{}_labels.jsonl"),
        ("images/{n}.png", "{}/labels.csv"),
    ],
)
def test_one_table_a_split(tmp_path, images, file):
    expected = lay_out(tmp_path, images, THREE)
    if "split" in images:  # every split has a file of each name
        for split in THREE:
            [(tmp_path / split / f"{n}.png").touch() for n in range(36)]
    for split, rows in expected.groupby("split"):
        (tmp_path / file.format(split)).parent.mkdir(exist_ok=True)
        save(pd.DataFrame({"id": rows.index, "label": rows.label}), tmp_path / file.format(split))
    save(pd.DataFrame({"id": expected.index, "label": "cat"}), tmp_path / "sample_submission.csv")
    assert_reads(tmp_path, expected)


def test_a_workbook_may_have_a_sheet_a_split(tmp_path):
    expected = lay_out(tmp_path, "img/{n}.png", TWO)
    with pd.ExcelWriter(tmp_path / "labels.xlsx") as book:
        pd.DataFrame({"about": ["Our photos"]}).to_excel(book, sheet_name="Read me")
        for split, rows in expected.groupby("split"):
            rows[["path", "label"]].to_excel(book, sheet_name=split.title())
    assert_reads(tmp_path / "labels.xlsx", expected)


def test_folders_and_lists_give_what_a_table_lacks(tmp_path):
    expected = lay_out(tmp_path / "a", "{split}/{n}.png", TWO)
    save(expected[["path", "label"]], tmp_path / "a/labels.csv")
    assert_reads(tmp_path / "a", expected)
    expected = lay_out(tmp_path / "b", "images/{label}/{n}.jpg", TWO)
    for split, rows in expected.groupby("split"):
        save(rows.path.str[7:-4].to_frame(), tmp_path / f"b/{split}.txt")
    assert_reads(tmp_path / "b", expected)


def test_a_table_that_labels_nothing_leaves_the_folders_as_classes(tmp_path):
    expected = lay_out(tmp_path, "{label}/{n}.png")
    credits = pd.DataFrame(
        {"path": [*expected.path, "gone.png"], "licence": ["CC0", "CC BY"] * 6 + [""]}
    )
    save(credits, tmp_path / "credits.csv")
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    assert_reads(tmp_path, expected)
    save(credits[:-1].rename(columns={"licence": "coat"}), tmp_path / "credits.csv")
    with pytest.raises(CdroError, match="--label 'coat', or --label folder"):
        read(tmp_path)
    assert "coat" in assert_reads(tmp_path, expected, label="folder").table
    assert set(read(tmp_path, label="Coat").table.label) == {"CC0", "CC BY"}


@pytest.mark.parametrize(
    "export",
    [
        lambda names: {"images": [{"id": 1, "file_name": n} for n in names], "annotations": []},
        lambda names: [
            {"id": k, "data": {"image": f"/upload/1/ab12-{n}"}} for k, n in enumerate(names)
        ],
        lambda names: {"classes": ["a", "b"], "labels": {name[:-4]: 0 for name in names}},
        lambda names: dict.fromkeys(names, "a"),
    ],
)
def test_a_label_file_that_we_cannot_read_is_named(tmp_path, export):
    expected = lay_out(tmp_path, "{label}/{n}.png")
    (tmp_path / "export.json").write_text(json.dumps(export([f"{n}.png" for n in range(12)])))
    with pytest.raises(CdroError, match=r"(?s)export\.json seems to label.*--label folder"):
        read(tmp_path)
    assert_reads(tmp_path, expected, label="folder")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("imagelabels.mat", b"\x01"),
        ("labels.xlsx", b"cut short"),
        ("mine.csv", "".join(f"{n}.png,a\n" for n in range(12)).encode("utf-16")),
        ("train_test_split.txt", b"71 0\n" * 12),
    ],
)
def test_other_files_about_the_images_are_named(tmp_path, name, content):
    lay_out(tmp_path, "{label}/{n}.png")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CdroError, match=f"{name} seems to"):
        read(tmp_path)


def test_labels_that_are_missing_or_spelt_two_ways(tmp_path):
    table = lay_out(tmp_path, "img/{n}.png", each=7)
    cells = ["pièce", unicodedata.normalize("NFD", "pièce"), "1", "1.0", "007", "NA", "'-x", "'=y"]
    save(
        table[["path"]].assign(label=[*cells, "", "#N/A", "no_label", "-1", "nan", "?"]),
        tmp_path / "t.csv",
    )
    labels = ["pièce", "pièce", "1", "1", "007", "NA", "-x", "=y"]
    assert (
        "6 images were left out" in assert_reads(tmp_path, table[:8].assign(label=labels)).notes[1]
    )


def test_minus_one_is_unknown_among_others_and_a_value_beside_one(tmp_path):
    table = lay_out(tmp_path, "img/{n}.png")
    save(
        table.assign(skin=[-1, *range(1, 7), 1, 1, 1, 1, -1], male=[-1, 1] * 6), tmp_path / "t.csv"
    )
    found = read(tmp_path).table
    assert (set(found.skin), set(found.male)) == ({"", *"123456"}, {"-1", "1"})


def test_an_image_with_two_labels_is_left_out(tmp_path):
    table = lay_out(tmp_path, "img/{n}.png")
    save(pd.concat([table, table[:1].assign(label="dog")]), tmp_path / "t.csv")
    assert "two classes: img/0.png" in assert_reads(tmp_path, table[1:]).notes[1]


def test_a_name_that_may_mean_two_files_is_refused(tmp_path):
    table = lay_out(tmp_path, "images/IMG_{n}.jpg")
    lay_out(tmp_path, "masks/IMG_{n}.png")
    save(table.assign(path=table.path.str[7:-4]), tmp_path / "t.csv")
    with pytest.raises(CdroError, match=r"may be any of images/IMG_0\.jpg, masks/IMG_0\.png"):
        read(tmp_path)
    inner = table.assign(path=table.path.str[7:])
    assert_reads(tmp_path / "t.csv", inner, images=tmp_path / "images")


def test_images_with_no_suffix_are_read_and_other_kinds_are_counted(tmp_path):
    expected = pd.concat(
        [lay_out(tmp_path, "{label}/{n}.png"), lay_out(tmp_path, "{label}/download_{n}")]
    )
    for path in expected.path:
        Image.new("RGB", (4, 4)).save(tmp_path / path, "PNG")
    for name in ("a.HEIC", "b.heic", "c.dcm", "d.mp4", "e.docx"):
        (tmp_path / "cat" / name).write_text("no")
    notes = " ".join(assert_reads(tmp_path, expected).notes)
    assert all(part in notes for part in ("2 HEIC", "1 DICOM", "1 video", "Convert", "1 .docx"))


@pytest.mark.parametrize(
    ("pattern", "column", "together", "units"),
    [
        ("{label}/{n}.png", "PatientID", None, 4),
        ("{label}/{n}.png", "anon_patient_id", None, 4),
        ("{label}/{n}.png", "patient_age", None, None),
        ("{label}/study1/patient{batch}_{n}.png", None, None, 3),
        ("{label}/{label}{batch}_jpg.rf.{n}.png", None, None, 6),
        ("{label}/{label}-{batch}-{n}.png", None, r"-(\d)-", 3),
        ("{label}/{n}.png", "site", "Site", 4),
        ("{label}/{n}.png", "site", None, None),
        ("{label}/{n}.png", "patient_id", "none", None),
        ("{label}/video{batch}_{n}.png", None, None, 3),
        ("{label}/walk{batch}_frame_{n}.png", None, None, 6),
        ("{label}/{label}{batch}/{n}.png", None, "folder", 6),
        ("{label}/{label}{batch}/{n}.png", None, None, None),
    ],
)
def test_units_come_from_a_column_a_name_or_a_folder(tmp_path, pattern, column, together, units):
    table = lay_out(tmp_path, pattern)
    if column:
        save(table.assign(**{column: table.index // 3}), tmp_path / "t.csv")
    found = read(tmp_path, together=together).units.values()
    assert [len(set(ids)) for ids in found] == [units] * bool(units)


def test_patients_folders_are_units_above_the_classes_and_the_studies(tmp_path):
    for patient, label, study in product(range(12), "01", "ab"):
        (tmp_path / f"{patient}/{label}/{study}").mkdir(parents=True)
        (tmp_path / f"{patient}/{label}/{study}/1.png").touch()
    source = read(tmp_path, label="folder2")
    patients = source.table.path.str.partition("/")[0]
    (ids,) = source.units.values()
    assert len(set(ids)) == len(set(zip(ids, patients, strict=True))) == 12


@pytest.mark.parametrize("names", [("train_augmented", "test"), ("train", "external_test")])
@pytest.mark.parametrize("pattern", ["{split}/{label}/{n}.png", "{split}/{n}.png"])
def test_a_qualified_name_beside_another_split_is_a_split(tmp_path, names, pattern):
    table = lay_out(tmp_path, pattern, names)
    if "label" not in pattern:
        save(table[["path", "label"]], tmp_path / "labels.csv")
    assert_reads(tmp_path, table.replace(dict(zip(names, TWO, strict=True))))


def test_an_archive_that_holds_its_layout_twice_has_no_extra_class(tmp_path):
    tables = [lay_out(tmp_path, top + "{split}/{label}/{n}.png", THREE) for top in ("", "xray/")]
    assert_reads(tmp_path, pd.concat(tables))


@pytest.mark.parametrize(
    ("header", "cells"),
    [("set", ("tr", "te")), ("jeu", ("entrainement", "test")), ("split", ("1", "0"))],
)
def test_what_may_be_a_split_is_refused_until_the_user_says(tmp_path, header, cells):
    table = lay_out(tmp_path, "img/{n}.png", ("train", "train", "test"))
    column = table.split.map(dict(zip(TWO, cells, strict=True)))
    save(table[["path", "label"]].assign(**{header: column}), tmp_path / "t.csv")
    with pytest.raises(CdroError, match=f"{header} looks like splits"):
        read(tmp_path)
    assert_reads(tmp_path, table, splits=dict(zip(cells, TWO, strict=True)))
    assert_reads(tmp_path, table.assign(split=""), splits={header: "any"})


def test_a_header_that_only_has_the_word_of_a_split_is_an_attribute(tmp_path):
    table = lay_out(tmp_path, "img/{n}.png")
    extra = {"skin_fold": ["yes", "no"] * 6, "three_partition_label": ["a", "b"] * 6}
    save(table[["path", "label"]].assign(**extra), tmp_path / "t.csv")
    assert set(extra) < set(assert_reads(tmp_path, table).table)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("patients.csv", "patient_id,split\np0,train\np1,train\np2,test\np3,test"),
        ("testlist01.txt", "p2\np3"),
        ("train_list.mat", "MATLAB"),
    ],
)
def test_a_file_of_splits_that_cannot_be_used_is_refused_whatever_the_label(
    tmp_path, name, content
):
    table = lay_out(tmp_path, "img/{n}.png")
    save(table.assign(patient_id=[f"p{n // 3}" for n in table.index]), tmp_path / "t.csv")
    (tmp_path / name).write_text(content)
    with pytest.raises(CdroError, match=f"{name} seems to split"):
        read(tmp_path, label="label")
    assert_reads(tmp_path, table, splits={name.partition(".")[0]: "any"})


def test_splits_may_be_listed_side_by_side(tmp_path):
    table = lay_out(tmp_path, "{label}/{n}.png", ("train", "train", "test"))
    lists = {split: own.path.reset_index(drop=True) for split, own in table.groupby("split")}
    save(pd.DataFrame(lists), tmp_path / "splits.csv")
    assert_reads(tmp_path, table)


def test_folders_label_what_a_table_of_test_images_leaves(tmp_path):
    train = lay_out(tmp_path, "train/{label}/{n}.png", ["train"])
    test = lay_out(tmp_path, "test/t{n}.png", ["test"])
    save(test[["path", "label"]], tmp_path / "test.csv")
    assert_reads(tmp_path, pd.concat([train, test]))


def test_a_few_rows_beside_full_class_folders_are_refused(tmp_path):
    table = lay_out(tmp_path, "{label}/{n}.png")
    save(table[::4], tmp_path / "checked.csv")
    with pytest.raises(CdroError, match="--label folder for all"):
        read(tmp_path)
    assert_reads(tmp_path, table, label="folder")


@pytest.mark.parametrize("pattern", ["{label}/masks/{n}.png", "{label}/images/{n}_mask.png"])
def test_masks_are_not_images_but_a_class_may_be_called_mask(tmp_path, pattern):
    table = lay_out(tmp_path, "{label}/images/{n}.png")
    for path in lay_out(tmp_path, pattern).path:
        Image.new("1", (8, 8)).save(tmp_path / path)
    for path in (faces := lay_out(tmp_path, "mask/images/{n}.png", classes=["mask"])).path:
        Image.linear_gradient("L").save(tmp_path / path)
    assert "12 masks" in " ".join(assert_reads(tmp_path, pd.concat([table, faces])).notes)


@pytest.mark.parametrize(
    "line", ["{path} {label}\n", '"{n}" "{path}" "{label}"\n'], ids=["spaces", "from R"]
)
def test_text_with_spaces_in_its_labels(tmp_path, line):
    table = lay_out(tmp_path, "img/{n}.png", classes=("Boeing 737", "A320"))
    rows = (line.format(n=n + 1, **row) for n, row in table.iterrows())
    (tmp_path / "t.txt").write_text('"path" "label"\n' * ("{n}" in line) + "".join(rows))
    assert_reads(tmp_path, table)
