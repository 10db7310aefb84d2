"""Whether `fit`, `audit` and `discover` take ten times as long on ten times the images.

The backbone is a small one, so that the rest of the work shows.
"""

import inputs
from projects import command, peak_memory, show

SMALL = ["--backbone=timm/resnet18.a1_in1k", "-Smodel.size=32"]


def measure(*words):
    with peak_memory() as peak:
        seconds = command(None, "cdro", *words)
    return seconds, max(peak)


def main(folder, given):
    columns = {}
    for count in (400, 4_000, 40_000):  # the first also puts the models and words in the cache
        place = folder / str(count)
        images, concepts = inputs.patterns(place, count, 10, 4, side=32, suffix=".jpg")
        named = [images, *SMALL, "--concepts", concepts]
        found = {
            "fit": measure("fit", *named, "--out", place / "fit"),
            "audit": measure("audit", *named, "--model", place / "fit/model", "--out", place / "a"),
            "discover": measure("discover", images, *SMALL, "--out", place / "found"),
        }
        columns[f"{count:,}: seconds"] = {name: own[0] for name, own in found.items()}
        columns[f"{count:,}: GB"] = {name: own[1] for name, own in found.items()}
    show("Images", columns)
