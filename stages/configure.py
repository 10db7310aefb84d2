"""Check params.yaml, and write one small file a section, so that a stage reruns only for its own."""

import os
from pathlib import Path

import pipeline as at
from cdro.errors import run
from cdro.settings.inputs import locate_inputs
from cdro.settings.params import read_yaml
from cdro.settings.resolve import resolve


def main() -> None:
    workspace = Path(os.environ.get("DVC_ROOT", "."))  # in a queued run, not the current folder
    for section, settings in locate_inputs(resolve(read_yaml(at.PARAMS)), workspace):
        settings.save(at.settings(section))
    print("The settings are valid.")


if __name__ == "__main__":
    run(main)
