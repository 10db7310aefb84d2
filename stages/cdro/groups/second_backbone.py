"""Where a second look at images comes from."""

import sys
from functools import cache

from cdro.concepts.concepts import Concepts
from cdro.concepts.embed import embedded_by
from cdro.core.arrays import PENULTIMATE
from cdro.core.errors import CdroError
from cdro.data.image_sets import Images
from cdro.data.index import Index
from cdro.data.levels import Scale
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import gather
from cdro.encoders.fetch import fetch_backbone
from cdro.encoders.revisions import pinned
from cdro.encoders.settings import SIGLIP, ComputeSettings, ModelSettings
from cdro.groups.second_look import View
from cdro.groups.settings import LabelSettings

SIDES = {SIGLIP: 160}  # which has half the patches of its own 224
AGAIN = "dvc repro --force --downstream fit_cavs"


def view_of(
    images: Images,
    index: Index,
    pictures: Concepts,
    labels: LabelSettings,
    compute: ComputeSettings,
) -> View | str:
    """Or why there is none, which is left unsaid where the settings want none."""
    name, count, most = labels.second_backbone, len(index.training), labels.second_images
    if count > most:
        return f"it would take long. labels.second_images={count} allows it" * bool(most)
    cause = f"A concept is unclear, so {name} is tried for a second look."
    print(cause, "labels.second_images=0 turns that off.", file=sys.stderr)
    try:
        encoder = second_encoder(name, compute, images.levels)
    except CdroError as error:
        if name != SIGLIP:
            message = str(error).replace("model.backbone", "labels.second_backbone")
            raise CdroError(message) from error
        # Nobody asked for it, so a run that is offline must still end.
        return f"{name} could not be loaded. In a project, `{AGAIN}` tries again"
    shown = {n: own.features[PENULTIMATE] for n, own in embedded_by(encoder, pictures).items()}
    return View(shown, cache(lambda: gather(encoder.encode(images))[PENULTIMATE]))


def second_encoder(name: str, compute: ComputeSettings, levels: Scale = "own") -> Encoder:
    model = pinned(ModelSettings(backbone=name, size=SIDES.get(name), whole=True))
    alone = compute.model_copy(update={"torchrun": None})
    return Encoder(fetch_backbone(model, levels), alone, every_depth=False)
