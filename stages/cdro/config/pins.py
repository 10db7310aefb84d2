"""Pinning the models and tables that settings name to what those names stand for today."""

from pathlib import Path

from cdro.config.settings import Settings
from cdro.encoders.revisions import commit_of, local_digest, pinned
from cdro.runtime.fingerprint import SOURCE, code_behind, digest, listing_digest


def pin_models(settings: Settings) -> Settings:
    """Give each a fingerprint: its commit on the hub, or a hash of its local files."""
    concepts, labels = settings.concepts, settings.labels
    settings = settings.updated("model", fingerprint=pinned(settings.model).fingerprint)
    # The hub is asked about a second backbone only once it is needed.
    known = labels.known if labels.known and labels.known.is_file() else None
    settings = settings.updated("labels", fingerprint=local_digest(labels.second_backbone, known))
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
