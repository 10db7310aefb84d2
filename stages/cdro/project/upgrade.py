"""`cdro upgrade`."""

import shutil
from itertools import count
from pathlib import Path

from ruamel.yaml import YAML

from cdro import __version__
from cdro.config.conditions import NoEffectError
from cdro.config.params import flatten, read_yaml
from cdro.config.settings import DECLARED
from cdro.core.errors import CdroError, some
from cdro.project import template
from cdro.project.params import initial_in_project, settings_of
from cdro.storage.files import load_json, save_text, writing

# The hashes of what release 0.1.0 copied into a project, which kept no record of them itself.
FIRST_RELEASE = Path(__file__).with_name("release-0.1.0.json")


def upgrade(force: bool) -> None:
    """Everything is checked before anything is written, and a stopped upgrade can be run again."""
    project = template.find_project()
    if project is None or not (project / "params.yaml").exists():
        raise CdroError("This folder is not in a project.", "Go to one.")
    record = project / template.RELEASE
    if not record.exists() and all((project / n).exists() for n in ("pyproject.toml", "studies")):
        raise CdroError("This is a clone of Concept DRO's source.", "Upgrade it with `git pull`.")
    template.check_not_newer(project)
    copied = not record.exists() or (project / "stages/hash_code.py").exists()  # as 0.1.0 did
    old = load_json(FIRST_RELEASE if copied else record)["files"]
    new = template.pipeline_files()
    present = {name: project / name for name in old | new if (project / name).is_file()}
    hashes = {name: template.text_hash(path.read_bytes()) for name, path in present.items()}
    new_hashes = {name: template.text_hash(text.encode()) for name, text in new.items()}
    current = {n for n in present if new_hashes.get(n) in (old.get(n, ""), hashes[n])}
    changing = [name for name in old | new if name not in current]
    edited = [name for name in changing if name in present and hashes[name] != old.get(name)]
    if edited and not force:
        advice = "Nothing was changed. With --force, your versions are kept in another folder."
        raise CdroError(f"You have edited {some(edited)}, which {__version__} replaces.", advice)
    params = read_yaml(project / "params.yaml")
    ignored = _ignored(params, project)

    backup = next(p for n in count(1) if not (p := project / f"before-upgrade-{n}").exists())
    for name in edited:
        (backup / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(project / name, backup / name)
        print(f"Your {name} is kept as {backup.name}/{name}.")
    _migrate_params(project / "params.yaml", flatten(params), ignored)
    for name in changing:
        if name in new:
            save_text(project / name, new[name])
        else:
            (project / name).unlink(missing_ok=True)
    _remove_empty_folders(project / "stages")
    template.record_release(project)
    print(f"The project is now of release {__version__}. Run `dvc repro`, and commit the changes.")


def _ignored(params: object, project: Path) -> list[str]:
    """Settings that an earlier release passed over in silence, and that this one would refuse."""
    try:
        settings_of(params, project)
    except NoEffectError as error:
        return error.names
    return []


def _migrate_params(path: Path, old: dict[str, object], ignored: list[str]) -> None:
    """Add the settings that it lacks, and reset the ignored ones. The user's comments stay."""
    if not (names := [name for name in DECLARED if name not in old or name in ignored]):
        return
    yaml = YAML()
    params = yaml.load(path)
    for name in names:
        section, _, key = name.rpartition(".")
        if section and not params.get(section):
            params[section] = {}
        (params[section] if section else params)[key] = initial_in_project(name)
    with writing(path) as file:
        yaml.dump(params, file)
        for name in ignored:
            print(note := f"{name} was {old[name]!r}, which had no effect, and has been reset.")
            file.write(f"# {note}\n".encode())


def _remove_empty_folders(folder: Path) -> None:
    for inner in sorted([folder, *folder.rglob("*")], reverse=True):
        if inner.name == "__pycache__":
            shutil.rmtree(inner)
        elif inner.is_dir() and not any(inner.iterdir()):
            inner.rmdir()
