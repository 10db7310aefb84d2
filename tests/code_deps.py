"""Which source files each stage imports. Run this file to write them into dvc.yaml."""

import ast
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
STAGES = ROOT / "stages"


def imported_files(path):
    """The project's files that `path` imports, at its top or inside a function."""
    modules = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    files = {STAGES / f"{module.replace('.', '/')}.py" for module in modules}
    return {file for file in files if file.exists()}


def closure(script):
    found, pending = set(), {script}
    while pending:
        found.add(path := pending.pop())
        pending |= imported_files(path) - found
    return found


def code_deps(stage):
    script = STAGES / f"{stage}.py"
    return [p.relative_to(ROOT).as_posix() for p in [script, *sorted(closure(script) - {script})]]


if __name__ == "__main__":
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    pipeline = yaml.load(ROOT / "dvc.yaml")
    for name, stage in pipeline["stages"].items():
        deps = stage["deps"]
        while deps and deps[-1].endswith(".py"):
            deps.pop()
        deps.extend(code_deps(name))
    yaml.dump(pipeline, ROOT / "dvc.yaml")
