"""The Waterbirds and CelebA readers, on made-up copies."""

import io
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdro.core.errors import CdroError
from cdro.data import celeba, waterbirds
from cdro.data.download import unpack
from cdro.data.settings import DataSettings

SIGNS = st.sampled_from([-1, 1])


def read(reader, root):
    return reader.read(DataSettings(reader="", root=root, images=root, seed=0, examples=5))


@settings(max_examples=15)
@given(st.lists(st.tuples(SIGNS, SIGNS, st.integers(0, 2)), min_size=2, max_size=8), st.randoms())
def test_celeba_reads_alike_in_both_layouts_and_any_order(tmp_path_factory, people, random):
    rows = [(f"{n:06}.jpg", *person) for n, person in enumerate(people)]
    original, kaggle = tmp_path_factory.mktemp("original"), tmp_path_factory.mktemp("kaggle")
    for folder in (original / "img_align_celeba", kaggle / "img_align_celeba/img_align_celeba"):
        folder.mkdir(parents=True)
        for name, *_ in rows[1:]:
            (folder / name).touch()

    def write(path, header, line):
        lines = [line.format(*row) for row in random.sample(rows, len(rows))]
        path.write_bytes("\r\n".join([*header, *lines, ""]).encode())

    write(
        original / "list_attr_celeba.txt",
        [str(len(rows)), "Bald Blond_Hair Male "],
        "{} -1 {:2} {:2}",
    )
    write(original / "list_eval_partition.txt", [], "{0} {3}")
    write(kaggle / "list_attr_celeba.csv", ["image_id,Bald,Blond_Hair,Male"], "{},-1,{},{}")
    write(kaggle / "list_eval_partition.csv", ["image_id,partition"], "{0},{3}")
    expected = [
        [
            name,
            "blond" if b > 0 else "not blond",
            "male" if m > 0 else "female",
            ("train", "val", "test")[s],
        ]
        for name, b, m, s in rows[1:]
    ]
    for source in (read(celeba, original), read(celeba, kaggle)):
        assert source.table[["path", "label", "gender", "split"]].values.tolist() == expected
        assert "subset" in source.notes[0]

    cut = original / "list_attr_celeba.txt"
    cut.write_text(cut.read_text().replace(rows[-1][0], rows[1][0] + " 1"))
    with pytest.raises(CdroError, match=f"one row for each image.*{rows[-1][0]}"):
        read(celeba, original)


def test_a_missing_celeba_gets_instructions(tmp_path):
    with pytest.raises(CdroError, match=r"mmlab\.ie\.cuhk"):
        read(celeba, tmp_path)


def test_waterbirds_is_read_from_its_folder_or_the_parent(tmp_path):
    with pytest.raises(CdroError, match=r"should hold one metadata\.csv"):
        read(waterbirds, tmp_path)
    (tmp_path / "birds").mkdir()
    (tmp_path / "birds/metadata.csv").write_text(
        "img_id,img_filename,y,split,place\n1,a/b.jpg,1,2,0\n"
    )
    for root in (tmp_path, tmp_path / "birds"):
        source = read(waterbirds, root)
        assert source.table.values.tolist() == [["a/b.jpg", "waterbird", "test", "land"]]
        assert source.images == tmp_path / "birds"


def test_an_archive_unpacks_only_inside_its_folder(tmp_path):
    (tmp_path / "cache").mkdir()
    with tarfile.open(tmp_path / "cache/a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../../outside.txt"), io.BytesIO())
    with pytest.raises(CdroError, match="cannot be unpacked safely"):
        unpack(tmp_path / "cache/a.tar")
    assert not list(tmp_path.rglob("outside.txt"))
    assert not (tmp_path / "cache/unpacked").exists()
