"""Every setting of a run. Each is declared once, in the section that it belongs to."""

from typing import Any, Self

from cdro.concepts.settings import ConceptSettings
from cdro.core.settings import Seed, setting
from cdro.data.settings import DataSettings
from cdro.encoders.settings import ComputeSettings, ModelSettings
from cdro.groups.settings import LabelSettings
from cdro.storage.records import Record
from cdro.training.methods import METHODS
from cdro.training.settings import RobustTraining, Training

DATASETS = "or custom, waterbirds, celeba, cmnist, mnist_texture, mnist_patch, mnist_two"
PROMPTS = "or distant, somewhat_near, in_distribution, discovered, or a name from prompts"


class Choices(Record):
    """The settings at the top of params.yaml, which choose the presets."""

    dataset: Any = setting(DATASETS, "cmnist_small", needs="images")
    prompt: Any = setting(PROMPTS, "near", needs="no pictures")
    recipe: Any = setting("or paper, for the published algorithm", "tuned")
    method: Any = setting("or " + ", ".join(list(METHODS)[1:]), "concept_dro")
    seed: Seed = setting("for training", 0)
    prompts: Any = setting("your own: {mine: {backdrop: {lawn: A lawn, studio: A wall}}}", {})


class Settings(Record):
    """Complete and checked. Each field is a section of params.yaml, and a file of its own."""

    data: DataSettings = setting("The images")
    concepts: ConceptSettings = setting("The suspected shortcut")
    model: ModelSettings = setting("The backbone")
    compute: ComputeSettings = setting("The hardware")
    erm: Training = setting("Training the plain model")
    labels: LabelSettings = setting("Inferring the groups")
    dro: RobustTraining = setting("Training the robust model")

    def updated(self, section: str, **values: object) -> Self:
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})


_SECTIONS: Any = {"": Choices} | {f"{n}.": f.annotation for n, f in Settings.model_fields.items()}
_FIELDS = {p + n: f for p, kind in _SECTIONS.items() for n, f in kind.model_fields.items()}
DECLARED = {name: field for name, field in _FIELDS.items() if field.description}  # by -S's names
