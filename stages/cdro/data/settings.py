"""The settings under `data`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cdro.core.limits import FEWEST_CONCEPT_IMAGES
from cdro.core.settings import Seed, Share, setting
from cdro.storage.records import Record

Name = Annotated[str, BeforeValidator(lambda name: str(name) if isinstance(name, int) else name)]
Split = Literal["train", "val", "test", "any", "none"]
Splits = dict[Annotated[Name, AfterValidator(str.casefold)], Split]
ImageCount = Annotated[int, Field(ge=FEWEST_CONCEPT_IMAGES, strict=True)]


class DataSettings(Record):
    root: Path = setting("the table or folder", Path("data/raw"), needs="files")
    images: Path | None = setting("where a table's images are, if not beside it", None, "own data")
    label: Name | None = setting("the column of classes, or folder", None, needs="own data")
    classes: list[Name] = setting("those to use; empty for all", [], needs="own data")
    together: Name | None = setting("the column of patients or videos", None, needs="own table")
    splits: Splits = setting("what your names mean: {extra: train}", {}, needs="own table")
    seed: Seed = setting("for splits, painting and examples", 0, needs="random data")
    p_corr: Share = setting("digits: the share of a class with its own value", 1, needs="digits")
    palette: Any = setting("digits: paper, easy, or a list of colours", "paper", needs="colours")
    # It reaches generate_concepts as concepts.count, so that changing it does not rerun prepare.
    examples: ImageCount = setting("images for in_distribution", 50, "examples", exclude=True)

    reader: str
    download: bool = False
    painted: dict[str, list[str]] = {}  # the values of each attribute that is painted on digits
    fingerprint: str = ""  # of input files that DVC does not watch
