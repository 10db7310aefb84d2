"""The user's files, as DVC watches them, and as a queued run finds them from its snapshot."""

import subprocess
from operator import attrgetter
from pathlib import Path

from cdro.config.settings import Settings
from cdro.core.errors import CdroError
from cdro.project.params import MODELS, PATHS
from cdro.runtime.fingerprint import listing_digest
from cdro.storage.files import files_in


def locate_inputs(settings: Settings, workspace: Path) -> Settings:
    """Check the paths. A snapshot lacks git-ignored files, so those are read from `workspace`."""
    check_apart(settings, Path.cwd())
    for name, path in _paths(settings).items():
        if (found := _find(name, path, workspace)) != path:
            section, key = name.split(".")
            fingerprint = getattr(settings, section).fingerprint + listing_digest(found)
            settings = settings.updated(section, **{key: found}, fingerprint=fingerprint)
            _stand_in(name, path)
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
    here, there = ({f.relative_to(root) for f in files_in(root)} for root in (path, original))
    return path if there <= here else original.resolve()


def _stand_in(setting: str, path: Path) -> None:
    """DVC wants a dependency to exist in the snapshot."""
    if not path.resolve().is_relative_to(Path.cwd()):
        raise CdroError(f"{setting}: a queued run cannot reach {path}.", "Give its full path.")
    if not path.exists():
        path.mkdir(parents=True)
