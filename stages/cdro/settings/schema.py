"""Settings as each stage receives them: complete, typed and checked."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from cdro.storage import load_json, save_json

FEWEST_CONCEPT_IMAGES = 5
DEVICES = ("auto", "cpu", "cuda", "cuda:1", "mps")  # as examples

Count = Annotated[int, Field(gt=0, strict=True)]
ImageCount = Annotated[int, Field(ge=FEWEST_CONCEPT_IMAGES, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Precision = Literal["auto", "float32", "bfloat16"]


class Record(BaseModel):
    """Checked fields that are stored as one versioned JSON file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def save(self, path: Path) -> None:
        save_json(path, self.model_dump(mode="json"))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate(load_json(path))


class DataSettings(Record):
    reader: str
    root: Path
    images: Path  # a folder of images that a table points into, if `root` does not hold them
    seed: Seed
    examples: ImageCount  # training images of each value whose truth `in_distribution` may use
    download: bool = False
    p_corr: Share = 1
    painted: dict[str, list[str]] = {}  # the values of each attribute that is painted on digits
    fingerprint: str = ""  # of input files that DVC does not watch, here and below


class Drawing(Record):
    figure: Literal["swatches", "shapes", "letters"]
    painted: dict[str, list[str]]


class Generation(Record):
    prompts: dict[str, dict[str, list[str]]]  # by attribute and value
    generator: str
    revision: str | None
    steps: Count
    guidance: NonNegative
    size: Annotated[Count, Field(multiple_of=8)]
    device: str


class ConceptSettings(Record):
    folder: Path
    seed: Seed
    count: ImageCount = FEWEST_CONCEPT_IMAGES  # images to make of each value
    attributes: list[str] = []  # which to use; empty for all
    in_distribution: bool = False
    drawing: Drawing | None = None
    generation: Generation | None = None
    fingerprint: str = ""


class ModelSettings(Record):
    backbone: str
    frozen: bool
    weights: Path | None = None  # in place of the hub's
    # In place of the backbone's own preprocessing:
    mean: Share | None = None
    size: Count | None = None
    resize: Count | None = None
    squash: bool | None = None
    fingerprint: str = ""


class Geometry(Record):
    """How a picture of any size becomes a square of `size` pixels."""

    size: Count
    resize: Count  # the shorter side, before the centre is cropped
    squash: bool = False  # resize both sides, and so change the aspect ratio
    interpolation: str = "bilinear"


class ComputeSettings(Record):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    precision: Precision = "auto"
    compile: bool = False
    torchrun: str | None = None  # its arguments


class LabelSettings(Record):
    rule: Literal["published", "joint"]
    depth: str | None  # to read concepts at, in place of the rule's own choice
    seed: Seed


class Training(Record):
    seed: Seed
    optimizer: Literal["sgd", "adam", "adamw"]
    lr: Positive
    weight_decay: NonNegative
    batch_size: Count
    epochs: Count | None = None
    steps: Count | None = None  # a budget that does not grow with the data, in place of epochs
    schedule: Literal["constant", "cosine"]
    augment: Literal["none", "affine", "mirror"] = "none"
    select: Literal["best", "last"]


class RobustTraining(Training):
    method: str
    step_size: NonNegative = 0
    adjustment: NonNegative = 0
    pull: NonNegative = 0
    borrow: NonNegative = 0
    rho: NonNegative = 0

    @property
    def needs_inferred_groups(self) -> bool:
        return self.method in ("concept_dro", "reweight", "dfr")


class Settings(Record):
    """Everything about a run. Each field is a section of params.yaml, and a file of its own."""

    data: DataSettings
    concepts: ConceptSettings
    model: ModelSettings
    compute: ComputeSettings
    erm: Training
    labels: LabelSettings
    dro: RobustTraining
