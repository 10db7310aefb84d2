"""A copy of the pipeline in a git repository of its own, driven as a user drives it."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

from ruamel.yaml import YAML

from cdro.storage.files import files_in
from photos import make_concepts, make_photos

ROOT = Path(__file__).parent.parent
STAGES = YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]
QUICK = {"erm.steps": 40, "dro.steps": 40, "concepts.count": 20}
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "GIT_AUTHOR_NAME": "tests",
    "GIT_AUTHOR_EMAIL": "tests@example.com",
    "GIT_COMMITTER_NAME": "tests",
    "GIT_COMMITTER_EMAIL": "tests@example.com",
}


class Project:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def copy_of_checkout(cls, folder, settings):
        shutil.copytree(ROOT / "stages", folder / "stages", ignore=lambda *_: ["__pycache__"])
        names = ["dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/config"]
        for name in [
            *names,
            ".dvc/.gitignore",
            ".dvc/plots/lines.json",
            "data/raw/.gitkeep",
            "data/concepts/.gitkeep",
            "data/weights/.gitkeep",
        ]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
        project = cls(folder)
        project.set(settings)
        project.run("git", "init", "--initial-branch=main")
        project.commit()
        return project

    @classmethod
    def with_photos(cls, folder, settings):
        """LeNet on a few pictures, for a test that the digits' number would only slow."""
        make_photos(folder / "data/raw", 60)
        make_concepts(folder / "data/concepts")
        own = {"dataset": "custom", "model.backbone": "lenet", "erm.steps": 20, "dro.steps": 20}
        return cls.copy_of_checkout(folder, own | settings)

    def __truediv__(self, name):
        return self.folder / name

    def run(self, *command, fails=False, **options):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env=os.environ | ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        assert (done.returncode != 0) == fails, done.stdout
        return done.stdout

    def call(self, first="configure", last="report"):
        """Run stages in this process, which spares each one's start-up."""
        names = list(STAGES)
        with chdir(self.folder):
            for name in names[names.index(first) : names.index(last) + 1]:
                runpy.run_path(str(self / f"stages/{name}.py"))
        return self

    def kill(self, stage, once):
        """Start a stage, and kill it as soon as `once()` is true."""
        with subprocess.Popen([sys.executable, f"stages/{stage}.py"], cwd=self.folder) as process:
            while not once():
                assert process.poll() is None
                time.sleep(0.002)
            process.kill()

    def checkpoints(self):
        return [path for path in (self / "artifacts/unfinished").glob("*") if not path.suffix]

    def outputs_of(self, stage):
        """The files that stand where its outputs go, finished or not."""
        declared = STAGES[stage]["outs"] + STAGES[stage].get("metrics", [])
        paths = [self / (out if isinstance(out, str) else next(iter(out))) for out in declared]
        return [
            file for p in paths for place in (p, Path(f"{p}.partial")) for file in files_in(place)
        ]

    def experiment(self, name):
        return self.run(
            "git", "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}"
        ).strip()

    def stages_run_by(self, *command):
        return set(re.findall(r"Running stage '(\w+)'", self.run(*command)))

    def set(self, settings):
        yaml = YAML()
        params = yaml.load(self / "params.yaml")
        for name, value in settings.items():
            section, _, key = name.rpartition(".")
            (params[section] if section else params)[key] = value
        yaml.dump(params, self / "params.yaml")

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "--message=Save")

    def json(self, name):
        return json.loads((self / name).read_text())
