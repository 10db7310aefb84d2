"""Finding the user's files, also from the snapshot that a queued or temporary run works in."""

from pathlib import Path
from typing import Any

from cdro.errors import CdroError
from cdro.settings.schema import Settings
from cdro.storage import files_in, fingerprint

WATCHED = {"data": ("root", "images"), "concepts": ("folder",)}  # the paths that are DVC deps


def locate_inputs(settings: Settings, workspace: Path) -> Settings:
    """Check the paths. A snapshot lacks git-ignored files, so those are read from `workspace`.

    What DVC cannot watch gets a fingerprint in the settings, which reruns its stage when it changes.
    """
    sections = dict(settings)
    for section, names in WATCHED.items():
        changes: dict[str, Any] = {"fingerprint": ""}
        for name in names:
            path = getattr(sections[section], name)
            found = _find(f"{section}.{name}", path, workspace)
            if found != path:
                changes |= {name: found, "fingerprint": changes["fingerprint"] + fingerprint(found)}
                _stand_in(f"{section}.{name}", path)
        sections[section] = sections[section].model_copy(update=changes)

    model, concepts = settings.model, sections["concepts"]
    if model.weights:
        found = _find("model.weights", model.weights, workspace)
        model = model.model_copy(update={"weights": found, "fingerprint": fingerprint(found)})
    if (folder := workspace / model.backbone).is_dir():
        stamp = model.fingerprint + fingerprint(folder)
        model = model.model_copy(update={"backbone": str(folder), "fingerprint": stamp})
    if concepts.generation and (folder := workspace / concepts.generation.generator).is_dir():
        generation = concepts.generation.model_copy(update={"generator": str(folder)})
        stamp = concepts.fingerprint + fingerprint(folder)
        concepts = concepts.model_copy(update={"generation": generation, "fingerprint": stamp})
    return settings.model_copy(update=sections | {"model": model, "concepts": concepts})


def _find(setting: str, path: Path, workspace: Path) -> Path:
    original = workspace / path
    if not path.exists() and not original.exists():
        raise CdroError(
            f"{setting}: {path} does not exist.\n"
            "Give a path from the project's folder, or a full one (with no ~)."
        )
    if Path.cwd().is_relative_to(path.resolve()):
        raise CdroError(
            f"{setting}: {path} holds the project itself, whose outputs would count as inputs.\n"
            "Give the files a folder of their own."
        )
    if original.resolve() == path.resolve():
        return path
    here, there = ({f.relative_to(root) for f in files_in(root)} for root in (path, original))
    return path if there <= here else original.resolve()


def _stand_in(setting: str, path: Path) -> None:
    """DVC wants a dependency to exist in the snapshot."""
    if not path.resolve().is_relative_to(Path.cwd()):
        raise CdroError(f"{setting}: a queued run cannot reach {path}.\nGive its full path.")
    if not path.exists():
        path.mkdir(parents=True)
