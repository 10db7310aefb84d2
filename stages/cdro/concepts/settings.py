"""The settings under `concepts`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cdro.core.settings import Count, NonNegative, Seed, setting
from cdro.data.settings import ImageCount
from cdro.storage.records import Record

Side = Annotated[Count, Field(multiple_of=8)]


class ConceptSettings(Record):
    folder: Path | None = setting("pictures, as attribute/value/image", None, needs="images")
    attributes: list[str] = setting("those to use; empty for all", [], needs="images")
    seed: Seed = setting("for drawing and generating", 0, needs="made concepts")
    count: ImageCount = setting("images to make of each value", 50, needs="made concepts")
    generator: str = setting("a diffusers pipeline's hub id or folder", "", needs="generator")
    revision: str | None = setting("of that hub id", None, needs="generator")
    steps: Count = setting("the generator's denoising steps", 1, needs="generator")
    guidance: NonNegative = setting("its guidance scale", 0, needs="generator")
    size: Side = setting("the side of its images", 512, needs="generator")

    source: Literal["examples", "folder", "drawn", "generated", "none"]
    prompts: dict[str, dict[str, list[str]]] = {}  # by attribute and value
    device: str = "auto"  # the generator's
    figure: str = ""  # what is drawn: swatches, shapes or letters
    painted: dict[str, list[str]] = {}  # the values to paint on it
    fingerprint: str = ""  # of the generator, and of input files that DVC does not watch
