"""The settings under `data`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cdro.core.limits import FEWEST_CONCEPT_IMAGES
from cdro.core.settings import Seed, Share, setting
from cdro.storage.records import Record

ImageCount = Annotated[int, Field(ge=FEWEST_CONCEPT_IMAGES, strict=True)]


class DataSettings(Record):
    root: Path = setting("the table or folder", Path("data/raw"), needs="files")
    images: Path | None = setting("where a table's images are, if not beside it", None, "own data")
    seed: Seed = setting("for splits, painting and examples", 0, needs="random data")
    p_corr: Share = setting("digits: the share of a class with its own value", 1, needs="digits")
    palette: Any = setting("digits: paper, easy, or a list of colours", "paper", needs="colours")
    # It reaches generate_concepts as concepts.count, so that changing it does not rerun prepare.
    examples: ImageCount = setting("images for in_distribution", 50, "examples", exclude=True)

    reader: str
    download: bool = False
    painted: dict[str, list[str]] = {}  # the values of each attribute that is painted on digits
    fingerprint: str = ""  # of input files that DVC does not watch
