"""The commands that use a trained model: `cdro predict` and `cdro export`."""

import sys
from itertools import chain
from pathlib import Path

from cdro.core.errors import CdroError, some
from cdro.data.images import Decoder
from cdro.data.listing import find_images
from cdro.project.model import find_model
from cdro.storage.csv_output import write_csv


def predict(images: list[Path], model: Path | None, device: str) -> None:
    """A file that cannot be read gets no row. The others still do, and the command then fails."""
    if missing := [path for path in images if not path.exists()]:
        raise CdroError(f"There is no file or folder {some(missing)}.")
    paths = [file for path in images for file in (find_images(path) if path.is_dir() else [path])]
    if not paths:
        raise CdroError(f"There are no images in {some(images)}.")
    stored = find_model(model)

    from cdro.deploy.classifier import Classifier

    classifier = Classifier(stored, device)
    decoder = Decoder(classifier.encoder.geometry)
    found = chain.from_iterable(classifier.batches(paths, decoder))
    usable = (pair for pair in zip(paths, found, strict=True) if pair[0] not in decoder.faults)
    rows = ([str(path), stored.classes[shares.argmax()], shares.max()] for path, shares in usable)
    write_csv(sys.stdout, ["path", "label", "probability"], rows)
    decoder.check(len(paths), "They have no row.")


def export(output: Path, model: Path | None, force: bool) -> None:
    if output.exists() and not force:
        raise CdroError(f"{output} exists.", "Name another file, or give --force to replace it.")
    stored = find_model(model)

    from cdro.deploy.export import export_onnx

    exact, in_use = export_onnx(stored, output)
    print(f"Wrote {output}. On test patterns, it is within {exact:.0e} of torch in float32,")
    print(f"and within {in_use:.0e} of `cdro predict` here. Its rounding can tip a close call.")
