"""The settings under `labels`."""

from typing import Literal

from cdro.core.settings import Seed, setting
from cdro.storage.records import Record


class LabelSettings(Record):
    rule: Literal["published", "joint"] = setting("joint or published")
    depth: str | None = setting("to read concepts at, if not the rule's choice", None, "images")

    seed: Seed = 0
