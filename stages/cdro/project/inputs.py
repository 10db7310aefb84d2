"""The user's files, as a run watches them, and as a queued run finds them from its snapshot."""

import subprocess
from functools import cache
from operator import attrgetter
from pathlib import Path

from cdro.config.settings import Settings
from cdro.core.errors import CdroError
from cdro.project.params import MODELS, PATHS
from cdro.runtime.fingerprint import content_digest
from cdro.storage.files import files_in


def locate_inputs(settings: Settings, workspace: Path) -> Settings:
    """Check the paths, and fingerprint their files, for which DVC would take ten times as long.

    A snapshot lacks git-ignored files, so those are read from `workspace`.
    """
    check_apart(settings, Path.cwd())
    content_of = cache(content_digest)  # two settings often name one folder
    for name, path in _paths(settings).items():
        found, (section, key) = _find(name, path, workspace), name.split(".")
        fingerprint = getattr(settings, section).fingerprint + content_of(found)
        settings = settings.updated(section, **{key: found}, fingerprint=fingerprint)
    for section, key in (name.split(".") for name in MODELS):
        if (name := attrgetter(f"{section}.{key}")(settings)) and (workspace / name).is_dir():
            settings = settings.updated(section, **{key: str(workspace / name)})
    if known := settings.labels.known:
        if (workspace / known).resolve().is_relative_to((workspace / "artifacts").resolve()):
            cause = f"labels.known: {known} is among the outputs, which a run replaces."
            raise CdroError(cause, "Copy it to another folder, and name the copy.")
        settings = settings.updated("labels", known=known if known.exists() else workspace / known)
    return settings


def check_apart(settings: Settings, project: Path) -> None:
    """Refuse inputs that would take in the project's outputs."""
    for name, path in _paths(settings).items():
        if (project / "data/prepared").resolve().is_relative_to((project / path).resolve()):
            cause = f"{name}: {path} holds the project's outputs, which would count as inputs."
            advice = "Give the files a folder of their own, or make the project somewhere else."
            raise CdroError(cause, advice)


def _paths(settings: Settings) -> dict[str, Path]:
    return {name: path for name in PATHS if (path := attrgetter(name)(settings))}


def _find(setting: str, path: Path, workspace: Path) -> Path:
    original = workspace / path
    if not path.exists() and not original.exists():
        advice = "Give a path from the project's folder, or a full one (with no ~)."
        raise CdroError(f"{setting}: {path} does not exist.", advice)
    untracked = ["git", "ls-files", "--others", "--exclude-standard", "--", str(path)]
    inside = path.resolve().is_relative_to(Path.cwd())
    if inside and subprocess.run(untracked, capture_output=True).stdout:
        cause = f"{setting}: git does not ignore {path}, so each experiment would commit it."
        raise CdroError(cause, "Add it to .gitignore, or `git add` it if that is what you want.")
    if original.resolve() == path.resolve():
        return path
    here, there = ({f.removeprefix(str(at)) for f, _ in files_in(at)} for at in (path, original))
    return path if path.exists() and there <= here else original.resolve()
