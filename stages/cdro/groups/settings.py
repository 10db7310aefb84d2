"""The settings under `labels`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cdro.core.settings import Seed, setting
from cdro.encoders.settings import SIGLIP
from cdro.storage.records import Record

Limit = Annotated[int, Field(ge=0, strict=True)]


class LabelSettings(Record):
    rule: Literal["published", "joint"] = setting("joint or published")
    depth: str | None = setting("to read concepts at, if not the rule's choice", None, "images")
    known: Path | None = setting("a table of paths and values that you have checked", None)
    vouched: bool = setting("whether you know every class label to be right", False, "frozen body")
    second_backbone: str = setting("to read an unclear concept again", SIGLIP, "second look")
    second_images: Limit = setting("in train, at most, for that; 0 for never", 0, "second look")

    seed: Seed = 0
    # A backbone that was trained on the shortcut may show nothing else, as if labels were wrong.
    check_labels: bool = True
    fingerprint: str = ""  # of that table, and of a second backbone's folder
