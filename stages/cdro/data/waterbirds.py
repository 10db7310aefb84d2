"""Waterbirds (Sagawa et al., ICLR 2020): birds from CUB pasted on backgrounds from Places."""

from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError
from cdro.data.download import download, unpack
from cdro.data.index import SPLITS
from cdro.data.settings import DataSettings
from cdro.data.source import Source, locate
from cdro.data.split_names import NUMBERS
from cdro.data.tables import read_table

URL = "https://downloads.cs.stanford.edu/nlp/data/dro/waterbird_complete95_forest2water2.tar.gz"
CHECKSUM = "sha256:56c51b77f7d17283ac97003d973e9107e8af9ceebffcb0c8be14d024f846f951"
IMAGES = 11_788


def read(settings: DataSettings) -> Source:
    path = _metadata(settings)
    given = read_table(path, "img_filename", "y", "split", "place")
    table = pd.DataFrame(
        {"path": [name.replace("\\", "/") for name in given.columns["img_filename"]]}
    )
    table["label"] = given.translated("y", {"0": "landbird", "1": "waterbird"})
    table["split"] = given.translated("split", NUMBERS | {name: name for name in SPLITS})
    table["background"] = given.translated("place", {"0": "land", "1": "water"})
    partial = f"This is not the standard Waterbirds: it has {len(table):,} images, not {IMAGES:,}."
    return Source(table, path.parent, ["background"], [] if len(table) == IMAGES else [partial])


def _metadata(settings: DataSettings) -> Path:
    found = locate(settings.root, "metadata.csv")
    if not found and settings.download:
        found = locate(unpack(download(URL, CHECKSUM)), "metadata.csv")
    if len(found) != 1:
        cause = f"data.root: {settings.root} should hold one metadata.csv, and has {len(found)}."
        raise CdroError(cause, "Set it to Waterbirds' folder, or to data/raw for a download.")
    return found[0]
