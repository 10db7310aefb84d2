"""`cdro stage NAME`: run the installed stages/NAME.py. Every stage waits for what this imports."""

import runpy
import sys
from pathlib import Path

from cdro.core.errors import choose

PACKAGE = Path(__file__).parent.parent
# A wheel carries the stages and the project's files. A checkout has them around the package.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent.parent


def stage(name: str) -> None:
    scripts = {p.stem: p for p in sorted(TEMPLATE.glob("stages/*.py")) if p.stem != "pipeline"}
    script = scripts[choose("stage", name, scripts)]
    sys.path.insert(0, str(script.parent))
    runpy.run_path(str(script), run_name="__main__")
