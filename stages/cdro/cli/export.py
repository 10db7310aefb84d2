"""`cdro export`."""

from pathlib import Path

from cdro.cli.project import find_model
from cdro.errors import CdroError


def export(output: Path, model: Path | None, force: bool) -> None:
    if output.exists() and not force:
        raise CdroError(f"{output} exists.\nName another file, or give --force to replace it.")
    stored = find_model(model)

    from cdro.deploy.export import export_onnx

    difference = export_onnx(stored, output)
    print(
        f"Wrote {output}. In onnxruntime, its probabilities are within {difference:.0e} of torch's."
    )
