"""The settings under `labels`."""

from pathlib import Path
from typing import Literal

from cdro.core.settings import Seed, setting
from cdro.storage.records import Record


class LabelSettings(Record):
    rule: Literal["published", "joint"] = setting("joint or published")
    depth: str | None = setting("to read concepts at, if not the rule's choice", None, "images")
    known: Path | None = setting("a table of paths and values that you have checked", None)
    vouched: bool = setting("whether you know every class label to be right", False, "frozen body")

    seed: Seed = 0
    # A backbone that was trained on the shortcut may show nothing else, as if labels were wrong.
    check_labels: bool = True
    fingerprint: str = ""  # of that table
