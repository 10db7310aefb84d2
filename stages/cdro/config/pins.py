"""Pinning the models and tables that settings name to what those names stand for today."""

from pathlib import Path

from cdro.config.settings import Settings
from cdro.encoders.fetch import BUILT_IN, from_timm
from cdro.runtime.fingerprint import SOURCE, code_behind, digest, listing_digest


def pin_models(settings: Settings) -> Settings:
    """Give each a fingerprint: its commit on the hub, or a hash of its local files."""
    model, concepts = settings.model, settings.concepts
    folder = [] if from_timm(model.backbone) else [Path(model.backbone)]
    if local := [path for path in (*folder, model.weights) if path and path.exists()]:
        settings = settings.updated("model", fingerprint=digest(*local))
    elif model.backbone not in ("", "lenet"):
        settings = settings.updated("model", fingerprint=backbone_commit(model.backbone))
    if (known := settings.labels.known) and known.is_file():
        settings = settings.updated("labels", fingerprint=digest(known))
    if concepts.source == "generate":
        fingerprint = _pin(concepts.generator, "model_index.json", concepts.revision)
        settings = settings.updated("concepts", fingerprint=fingerprint)
    if concepts.source in ("search", "discover"):
        fingerprint = _pin(concepts.search_model, "config.json")
        settings = settings.updated("concepts", model_fingerprint=fingerprint)
    if concepts.source == "discover":
        code = code_behind(SOURCE / "cdro/discovery/prompts.py")
        plain = digest(settings.model, settings.compute, settings.erm, code)
        settings = settings.updated("concepts", fingerprint=plain)
    return settings


def _pin(name: str, file: str, revision: str | None = None) -> str:
    """A folder is too large to read at every run."""
    return listing_digest(Path(name)) if Path(name).is_dir() else commit_of(name, file, revision)


def backbone_commit(backbone: str) -> str:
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
