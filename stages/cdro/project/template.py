"""The files that a release puts in a project."""

import hashlib
import re
from pathlib import Path

from cdro import __version__
from cdro.core.errors import CdroError
from cdro.project.stage import TEMPLATE
from cdro.storage.files import load_json, save_json

RELEASE = "cdro.json"
PLOT = ".dvc/plots/lines.json"


def pipeline_files() -> dict[str, str]:
    """What belongs to the release, and so is replaced by an upgrade."""
    pipeline = (TEMPLATE / "dvc.yaml").read_text("utf-8")
    pipeline = re.sub(r"python stages/(\w+)\.py", r"cdro stage \1", pipeline)
    return {"dvc.yaml": pipeline, PLOT: (TEMPLATE / PLOT).read_text("utf-8")}


def text_hash(content: bytes) -> str:
    """The same whichever line endings git checked the file out with."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def record_release(project: Path) -> None:
    hashes = {name: text_hash(text.encode()) for name, text in pipeline_files().items()}
    save_json(project / RELEASE, {"release": __version__, "files": hashes})


def check_not_newer(project: Path) -> None:
    release = load_json(project / RELEASE)["release"] if (project / RELEASE).exists() else "0"
    theirs, ours = ([*map(int, re.findall(r"\d+", name))] for name in (release, __version__))
    if theirs > ours:
        advice = "Upgrade cdro."
        raise CdroError(f"This project is of release {release}, and cdro is {__version__}.", advice)


def find_project() -> Path | None:
    return next((f for f in (Path.cwd(), *Path.cwd().parents) if (f / "dvc.yaml").exists()), None)
