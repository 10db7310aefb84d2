"""Write, for each stage, the hashes of the library modules that it imports.

A stage depends on its one file, and so reruns when exactly those modules change. Listing them in
dvc.yaml would cost half a second a stage, since DVC rewrites all of dvc.lock after each.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path

import pipeline as at
from cdro.errors import run
from cdro.storage import save_json


def main() -> None:
    @cache
    def imports(path: Path) -> set[Path]:
        files = (at.STAGES / f"{name.replace('.', '/')}.py" for name in imported_names(path))
        return set(filter(Path.is_file, files))

    for script in at.STAGES.glob("[!.]*.py"):
        found, pending = set(), {script}
        while pending:
            found.add(path := pending.pop())
            pending |= imports(path) - found
        hashes = {p.as_posix(): hashlib.sha256(p.read_bytes()).hexdigest() for p in sorted(found)}
        save_json(at.CODE / f"{script.stem}.json", hashes)


def imported_names(path: Path) -> set[str]:
    """Whatever may be a module among the imports, at the top of the file or inside a function."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(at.STAGES).parts[: -node.level]  # empty if it is absolute
            module = ".".join(filter(None, [*package, node.module]))
            names |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
    return names


if __name__ == "__main__":
    run(main)
