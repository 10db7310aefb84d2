"""Every speed figure in docs/speed.md, each ratio from this one run."""

import os
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import fitting
import inputs
import interfaces
import released
import scale
import sooner
import throughput

PARTS = {
    "lenet": throughput.lenet,
    "resnet32": partial(throughput.resnet, batch_size=32, steps=3),
    "resnet128": partial(throughput.resnet, batch_size=128, steps=1),  # which needs 16 GB
    "jpeg": throughput.jpeg,
    "encoder": throughput.encoder,
    "sooner": sooner.main,
    "waterbirds": released.waterbirds,
    "small": released.small,
    "start_up": released.start_up,
    "large": released.large,
    "interfaces": interfaces.main,
    "fit": fitting.main,
    "scale": scale.main,
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--mnist", type=Path, help="its folder (default: download)")
    parser.add_argument(
        "--photographs", type=Path, help="Waterbirds' folder, which some parts need"
    )
    parser.add_argument("--peers", help="the python of an environment with SpuCo and FiftyOne")
    parser.add_argument("--concepts", type=Path, help="photographs of Waterbirds' backgrounds")
    parser.add_argument("--turns", type=int, default=3, help="how often each is measured")
    given = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    for part in given.parts:
        with TemporaryDirectory() as scratch, inputs.empty_cache():
            PARTS[part](Path(scratch), given)
