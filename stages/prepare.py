"""Turn the data set into one array of pixels, an index, and a file of true attribute values."""

import pipeline as at
from cdro.data.index import SPLITS
from cdro.data.prepare import prepare
from cdro.errors import run, some
from cdro.settings.schema import DataSettings, Geometry


def main() -> None:
    settings = DataSettings.load(at.settings("data"))
    index, truth = prepare(settings, Geometry.load(at.GEOMETRY), at.IMAGES)
    index.save(at.INDEX)
    truth.save(at.TRUTH)
    truth.sample(index.rows("train"), settings.examples, settings.seed).save(at.EXAMPLES)
    sizes = ", ".join(f"{len(index.rows(split)):,} {split}" for split in SPLITS)
    print(
        f"{len(index.classes)} classes ({some(index.classes)}); images: {sizes}",
        *index.notes,
        sep="\n",
    )


if __name__ == "__main__":
    run(main)
