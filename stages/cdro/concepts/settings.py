"""The settings under `concepts`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cdro.core.settings import Count, NonNegative, Seed, setting
from cdro.data.settings import ImageCount
from cdro.encoders.settings import SIGLIP, Precision
from cdro.storage.records import Record

Side = Annotated[Count, Field(multiple_of=8)]
Sample = Annotated[Count, Field(ge=20)]
Source = Literal["search", "generate", "discover", "examples", "folder", "drawn", "none"]


class ConceptSettings(Record):
    folder: Path | None = setting("pictures, as attribute/value/image", None, needs="images")
    attributes: list[str] = setting("those to use; empty for all", [], needs="images")
    source: Source = setting("of a prompt's images: search or generate", needs="prompts")
    seed: Seed = setting("for searching, drawing and generating", 0, needs="made concepts")
    count: ImageCount = setting("images of each value", 50, needs="made concepts")
    search_model: str = setting("a CLIP-like model's hub id or folder", SIGLIP, needs="search")
    sample: Sample = setting("training images to search", 500, needs="search")
    words: list[str] = setting("more phrases for discovery to try", [], needs="discovery")
    generator: str = setting("a diffusers pipeline's hub id or folder", "", needs="generator")
    revision: str | None = setting("of that hub id", None, needs="generator")
    steps: Count = setting("the generator's denoising steps", 1, needs="generator")
    guidance: NonNegative = setting("its guidance scale", 0, needs="generator")
    size: Side = setting("the side of its images", 512, needs="generator")

    prompts: dict[str, dict[str, list[str]]] = {}  # by attribute and value
    device: str = "auto"  # the generator's, or the search model's
    precision: Precision = "auto"
    model_fingerprint: str = ""  # the search model's
    figure: str = ""  # what is drawn: swatches, shapes or letters
    painted: dict[str, list[str]] = {}  # the values to paint on it
    fingerprint: str = ""  # of the generator, the model that discovery trains, and unwatched files
