"""Every speed figure in docs/speed.md, each ratio from this one run."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fitting
import inputs
import interfaces
import reading
import scale
import sooner
import throughput

PARTS = {
    "lenet": throughput.lenet,
    "resnet32": partial(throughput.resnet, batch_size=32, steps=3),
    "resnet128": partial(throughput.resnet, batch_size=128, steps=1),  # which needs 16 GB
    "jpeg": throughput.jpeg,
    "sooner": sooner.main,
    "overhead": interfaces.overhead,
    "interfaces": interfaces.main,
    "fit": fitting.main,
    "reading": reading.main,
    "scale": scale.main,
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--mnist", type=Path, help="its folder (default: download)")
    parser.add_argument(
        "--photographs", type=Path, help="a folder of JPEG files (default: made-up)"
    )
    parser.add_argument("--peers", help="the python of an environment with SpuCo and WILDS")
    given = parser.parse_args()
    for part in given.parts:
        with TemporaryDirectory() as scratch, inputs.empty_cache():
            PARTS[part](Path(scratch), given)
