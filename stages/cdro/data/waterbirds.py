"""Waterbirds (Sagawa et al., ICLR 2020): birds from CUB pasted on backgrounds from Places."""

from pathlib import Path

import pandas as pd

from cdro.core.errors import CdroError
from cdro.data.csv_input import read_csv, translate
from cdro.data.download import download, unpack
from cdro.data.settings import DataSettings
from cdro.data.source import SPLIT_NAMES, Source, locate

URL = "https://downloads.cs.stanford.edu/nlp/data/dro/waterbird_complete95_forest2water2.tar.gz"
CHECKSUM = "sha256:56c51b77f7d17283ac97003d973e9107e8af9ceebffcb0c8be14d024f846f951"
IMAGES = 11_788


def read(settings: DataSettings) -> Source:
    path = _metadata(settings)
    sheet = read_csv(path, {name: [name] for name in ("img_filename", "y", "split", "place")})
    table = pd.DataFrame({"path": sheet["img_filename"].str.replace("\\", "/")})
    table["label"] = translate(path, sheet["y"], {"0": "landbird", "1": "waterbird"})
    table["split"] = translate(path, sheet["split"], SPLIT_NAMES)
    table["background"] = translate(path, sheet["place"], {"0": "land", "1": "water"})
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
