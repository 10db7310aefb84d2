"""The settings under `model` and `compute`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cdro.core.settings import Count, Share, setting
from cdro.storage.records import Record

SIGLIP = "google/siglip-base-patch16-224"
DEVICES = ("auto", "cpu", "cuda", "cuda:1", "mps")  # as examples
Device = Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")]
Precision = Literal["auto", "float32", "bfloat16"]


class ModelSettings(Record):
    backbone: str = setting("lenet, resnet50, a hub id or a folder", "", needs="images")
    frozen: bool = setting("whether only the head trains", True, needs="images")
    weights: Path | None = setting("a file for a timm backbone", None, needs="pretrained")
    size: Count | None = setting("the side of the input", None, needs="pretrained")
    resize: Count | None = setting("the shorter side, before the crop", None, needs="pretrained")
    squash: bool | None = setting("whether both sides are resized to it", None, needs="pretrained")
    mean: Share | None = setting("the grey subtracted from pixels", None, needs="images")

    whole: bool = False  # whether the backbone sees all of an image, and not its own centre crop
    fingerprint: str = ""  # the hub's revision, or a hash of the local files


class ComputeSettings(Record):
    device: Device = setting("or cpu, cuda, cuda:1, mps", "auto")
    precision: Precision = setting("auto, float32 or bfloat16", "auto", needs="images")
    compile: bool = setting("whether to use torch.compile", False, needs="images")
    torchrun: str | None = setting("its arguments, for several devices", None, needs="project")
