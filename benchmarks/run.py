"""Every speed figure in docs/results.md, each ratio from this one run."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import interfaces
import scale
import sooner
import throughput

PARTS = {
    "lenet": throughput.lenet,
    "resnet": throughput.resnet,
    "jpeg": throughput.jpeg,
    "sooner": sooner.main,
    "overhead": interfaces.overhead,
    "interfaces": interfaces.main,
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
        with TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch), given)
