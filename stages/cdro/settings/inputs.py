"""Finding the user's files, also from the snapshot that a queued or temporary run works in."""

import subprocess
from pathlib import Path

from cdro.errors import CdroError
from cdro.folders import files_in, fingerprint
from cdro.settings.params import PATHS
from cdro.settings.schema import Settings


def locate_inputs(settings: Settings, workspace: Path) -> Settings:
    """Check the paths. A snapshot lacks git-ignored files, so those are read from `workspace`.

    What DVC cannot watch gets a fingerprint, taken whenever the settings are checked again.
    """
    check_apart(settings, Path.cwd())
    sections = dict(settings)
    for section, name, path in _paths(settings):
        found = _find(f"{section}.{name}", path, workspace)
        if found != path:
            stamp = sections[section].fingerprint + fingerprint(found)
            sections[section] = sections[section].model_copy(
                update={name: found, "fingerprint": stamp}
            )
            _stand_in(f"{section}.{name}", path)

    model, concepts = sections["model"], sections["concepts"]
    if (folder := workspace / model.backbone).is_dir():
        stamp = model.fingerprint + fingerprint(folder)
        model = model.model_copy(update={"backbone": str(folder), "fingerprint": stamp})
    if concepts.generation and (folder := workspace / concepts.generation.generator).is_dir():
        generation = concepts.generation.model_copy(update={"generator": str(folder)})
        stamp = concepts.fingerprint + fingerprint(folder)
        concepts = concepts.model_copy(update={"generation": generation, "fingerprint": stamp})
    return settings.model_copy(update=sections | {"model": model, "concepts": concepts})


def check_apart(settings: Settings, project: Path) -> None:
    """Refuse inputs that would take in the project's outputs, or each other."""
    for section, name, path in _paths(settings):
        if (project / "data/prepared").resolve().is_relative_to((project / path).resolve()):
            raise CdroError(
                f"{section}.{name}: {path} holds the project's outputs, which would count as inputs.\n"
                "Give the files a folder of their own, or make the project somewhere else."
            )
    root, concepts = (
        (project / p).resolve() for p in (settings.data.root, settings.concepts.folder)
    )
    if settings.data.reader == "custom" and concepts.is_relative_to(root):
        raise CdroError(
            f"concepts.folder lies in data.root, {root}, where it would count as a class.\n"
            "Move it out, or set data.root to a table."
        )


def _paths(settings: Settings) -> list[tuple[str, str, Path]]:
    every = ((s, name, getattr(getattr(settings, s), name)) for s in PATHS for name in PATHS[s])
    return [entry for entry in every if entry[2]]


def _find(setting: str, path: Path, workspace: Path) -> Path:
    original = workspace / path
    if not path.exists() and not original.exists():
        raise CdroError(
            f"{setting}: {path} does not exist.\n"
            "Give a path from the project's folder, or a full one (with no ~)."
        )
    untracked = ["git", "ls-files", "--others", "--exclude-standard", "--", str(path)]
    inside = path.resolve().is_relative_to(Path.cwd())
    if inside and subprocess.run(untracked, capture_output=True).stdout:
        raise CdroError(
            f"{setting}: git does not ignore {path}, so DVC would commit it with each experiment.\n"
            "Add it to .gitignore, or `git add` it if that is what you want."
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
