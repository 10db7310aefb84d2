"""From a backbone's name to its description and the weights that training starts from."""

from pathlib import Path

from cdro.arrays import Array
from cdro.errors import CdroError, first_line
from cdro.models.backbone import Backbone, lenet
from cdro.settings.schema import ModelSettings

# torchvision's ImageNet V1 weights, which the paper uses.
BUILT_IN = {"resnet50": "timm/resnet50.tv_in1k"}


def fetch_backbone(settings: ModelSettings) -> tuple[Backbone, dict[str, Array]]:
    """A name with a slash is a transformers model or folder, unless it starts with `timm/`."""
    if settings.backbone == "lenet":
        return lenet(settings.mean), {}
    import torch

    name = BUILT_IN.get(settings.backbone, settings.backbone)
    from_timm = not Path(name).is_dir() and (name.startswith("timm/") or "/" not in name)
    if from_timm:
        from cdro.models.timm_layers import pretrained
    else:
        from cdro.models.transformers_layers import pretrained
    try:
        layers, about = pretrained(name, settings.weights)
        geometry = about.pop("geometry")
        if size := settings.size:
            scaled = {"size": size, "resize": geometry.resize * size // geometry.size}
            geometry = geometry.model_copy(update=scaled)
        with torch.no_grad():
            depths = layers.eval()(torch.zeros(1, 3, geometry.size, geometry.size))
    except CdroError:
        raise
    except Exception as error:  # the hub, timm and transformers share no narrower base
        weights = f" with {settings.weights}" if settings.weights else ""
        weights += f" at model.size {settings.size}" if settings.size else ""
        raise CdroError(
            f"model.backbone: could not load {settings.backbone}{weights} as an image model. "
            f"{first_line(error)}\nCheck the name and the network, and run `hf auth login` if it is "
            "gated. Names that work: lenet, resnet50, facebook/dinov2-small, timm/resnet18.a1_in1k."
        ) from error

    changes = settings.model_dump(include={"resize", "squash"}, exclude_none=True)
    geometry = geometry.model_copy(update=changes)
    if geometry.resize < geometry.size:
        raise CdroError(f"model.resize: {name} crops to {geometry.size}, so give at least that.")
    if settings.mean is not None:
        about["mean"] = [settings.mean] * 3
    backbone = Backbone(
        name=Path(name).name if Path(name).is_dir() else name,
        library="timm" if from_timm else "transformers",
        geometry=geometry,
        depths=list(depths),
        width=[*depths.values()][-1].shape[1],
        frozen=settings.frozen,
        **about,
    )
    return backbone, {key: value.numpy() for key, value in layers.state_dict().items()}
