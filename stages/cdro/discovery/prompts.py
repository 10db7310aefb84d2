"""`prompt: discovered`."""

from cdro.concepts.settings import ConceptSettings
from cdro.core.errors import CdroError
from cdro.data.dataset import Dataset
from cdro.discovery.candidates import Candidate, Prompts, as_options
from cdro.discovery.examine import examine
from cdro.encoders.settings import ComputeSettings, ModelSettings
from cdro.training.settings import Training

ATTRIBUTES = 2  # each doubles the number of groups


def with_discovered(
    concepts: ConceptSettings,
    data: Dataset,
    model: ModelSettings,
    compute: ComputeSettings,
    erm: Training,
) -> ConceptSettings:
    """The settings with the prompts of the top proposals. A given val or test split has no say."""
    if concepts.source != "discover":
        return concepts
    rows = data.index.training if model.frozen else data.index.rows("train")
    prompts = top_prompts(examine(data, rows, None, concepts, model, compute, erm).candidates)
    if not prompts:
        advice = "`cdro discover` shows what the model fails on. Name a shortcut yourself."
        raise CdroError("prompt=discovered: no shortcut stands out.", advice)
    print(f"Training against {as_options(prompts)}")
    return concepts.model_copy(update={"prompts": prompts})


def top_prompts(candidates: list[Candidate]) -> Prompts:
    """Of the shortcuts, or with none, of the possible ones."""
    prompts: Prompts = {}
    for candidate in candidates:
        if "shortcut" in candidate.kind and candidate.kind == candidates[0].kind:
            prompts |= candidate.prompts if len(prompts) < ATTRIBUTES else {}
    return prompts
