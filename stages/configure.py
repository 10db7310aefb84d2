"""Check params.yaml, and write down what each stage's result depends on besides its files.

That is one small file for each section of the settings, and one for each stage's code and libraries.
DVC cannot watch libraries or the hub, so this stage always runs. Others rerun if their files change.
"""

import os
from pathlib import Path

import pipeline as at
from cdro.config.params import read_yaml
from cdro.config.pins import pin_models
from cdro.project.inputs import locate_inputs
from cdro.project.params import settings_of
from cdro.project.template import check_not_newer
from cdro.runtime.fingerprint import code_behind
from cdro.storage.files import save_json

check_not_newer(Path.cwd())
workspace = Path(os.environ.get("DVC_ROOT", "."))  # in a queued run, not the current folder
settings = locate_inputs(settings_of(read_yaml(Path("params.yaml")), workspace), workspace)
for section, values in pin_models(settings):
    at.SETTINGS[section].save(values)
for script in Path(__file__).parent.glob("[!.]*.py"):
    save_json(at.FOLDER / f"code/{script.stem}.json", code_behind(script))
print("The settings are valid.")
