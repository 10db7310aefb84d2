"""What a model's name stands for today: its commit on the hub, or a hash of its local files."""

from pathlib import Path

from cdro.encoders.fetch import BUILT_IN, from_timm
from cdro.encoders.settings import ModelSettings
from cdro.runtime.fingerprint import digest


def pinned(model: ModelSettings) -> ModelSettings:
    fingerprint = local_digest(model.backbone, model.weights)
    if not fingerprint and model.backbone not in ("", "lenet"):
        fingerprint = _backbone_commit(model.backbone)
    return model.model_copy(update={"fingerprint": fingerprint})


def local_digest(backbone: str, *files: Path | None) -> str:
    """Of the backbone's folder and those files. It is empty if none is there."""
    folder = [] if from_timm(backbone) else [Path(backbone)]
    local = [path for path in (*folder, *files) if path and path.exists()]
    return digest(*local) if local else ""


def _backbone_commit(backbone: str) -> str:
    if from_timm(name := BUILT_IN.get(backbone, backbone)):
        name = name.removeprefix("timm/")
        if "." not in name:  # only timm knows an architecture's default weights
            from timm import get_pretrained_cfg, is_model

            name += f".{getattr(is_model(name) and get_pretrained_cfg(name), 'tag', '')}"
        name = f"timm/{name}"
    return commit_of(name, "config.json")


def commit_of(name: str, file: str, revision: str | None = None) -> str:
    """Offline, it is the last one seen. It is empty if there is none: loading then says why."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision)).parent.name
    except Exception:  # the hub's and the network's errors share no narrower base
        return ""
