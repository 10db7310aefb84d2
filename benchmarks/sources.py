"""Real photographs whose attributes are known, as features of the two default backbones.

One folder holds them all: waterbirds/, celeba/ in Kaggle's layout, office/ as domain/class/image,
utkface/, and the Intel Image Classification set's scenes/ as class/image. Marks are planted on those.
"""

import hashlib
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from cdro.config.pins import pin_models
from cdro.config.resolve import resolve
from cdro.core.arrays import PENULTIMATE
from cdro.data.image_sets import ImageFiles, content_of
from cdro.data.listing import find_images
from cdro.encoders.encoder import Encoder
from cdro.encoders.features import gather
from cdro.encoders.fetch import fetch_backbone
from cdro.groups.second_backbone import second_encoder
from cdro.groups.second_look import with_look


@dataclass
class Source:
    table: pd.DataFrame  # a row an image. Where `outside` is true, it can only be a concept image
    features: dict
    tasks: list  # each has the column of classes, and that of the attribute


def waterbirds(root):
    table = pd.read_csv(root / "waterbirds/metadata.csv")
    table["file"] = [str(root / "waterbirds" / name) for name in table.img_filename]
    table = _at_most(table, ["y", "place"], 2000).assign(outside=False)
    scenes = [
        (str(file), place, True)
        for place, name in enumerate(("forest", "sea"))
        for file in find_images(root / "scenes" / name)[:100]
    ]
    outside = pd.DataFrame(scenes, columns=["file", "place", "outside"])
    return pd.concat([table, outside]), [("y", "place")]


def celeba(root):
    files = {file.name: str(file) for file in find_images(root / "celeba")}
    flags = pd.read_csv(root / "celeba/list_attr_celeba.csv", index_col=0).loc[[*files]] > 0
    colours = flags[["Black_Hair", "Blond_Hair", "Brown_Hair", "Gray_Hair"]]
    table = flags[["Male", "Smiling", "Blond_Hair"]].assign(file=files.values())
    table["hair"] = colours.idxmax(axis=1).where(colours.sum(axis=1) == 1)
    table["face"] = 2 * flags.Male + flags.Smiling
    tasks = ["Blond_Hair Male", "Smiling Male", "hair Male", "face hair", "Smiling hair"]
    return _at_most(table.dropna(), ["hair", "face"], 600), [task.split() for task in tasks]


def office(root):
    files = find_images(root / "office")
    table = pd.DataFrame(
        [(str(f), *f.parts[-3:-1]) for f in files], columns=["file", "site", "kind"]
    )
    table["site"] = table.site.replace({"dslr": "office", "webcam": "office"})
    kinds = pd.factorize(table.kind, sort=True)[0]  # too few of one kind fill a class
    merged = {f"{count} classes": kinds % count for count in (2, 3, 5)}
    return table.assign(**merged), [(name, "site") for name in merged]


def utkface(root):
    named = ((str(file), *file.name.split("_")[:3]) for file in find_images(root / "utkface"))
    table = pd.DataFrame(named, columns=["file", "years", "gender", "race"])
    table = table[table.gender.isin(["0", "1"]) & table.race.isin([*"0123"])]
    years = table.years.astype(int)
    table["age"] = pd.cut(years, [0, 5, 17, 45, 200], labels=False)
    adults = table[["gender", "race"]].where(years > 17).add_prefix("adult ")
    tasks = [("age", "gender"), ("age", "race"), ("adult gender", "adult race"), ("gender", "age")]
    return table.join(adults), [*tasks, ("adult race", "adult gender")]


def tint(image, rng):
    return Image.blend(image, Image.new("RGB", image.size, "orange"), rng.uniform(0.1, 0.25))


def border(image, rng):
    return ImageOps.expand(image, int(rng.integers(3, 8)), "black")


def caption(image, rng):
    ImageDraw.Draw(image).text(
        rng.integers(5, 70, 2).tolist(), "stock photo", "white", font_size=14
    )
    return image


def blur(image, rng):
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.8, 1.6)))


def stamp(image, rng):
    x, y = (int(rng.integers(8)) + offset for offset in (122, 122))
    ImageDraw.Draw(image).ellipse((x, y, x + 18, y + 18), None, "red", 3)
    return image


def fade(image, rng):
    return ImageEnhance.Color(image).enhance(rng.uniform(0, 0.3))


def _planted(*marks):
    """Each scene has one mark or none. The first four classes have most of one each, and so on."""

    def read(root):
        rng, rows, options = np.random.default_rng(0), [], (None, *marks)
        for label, folder in enumerate(sorted((root / "scenes").iterdir())):
            counts = np.where(np.arange(4) == label % 4, 500, 100)
            files = rng.permutation(np.array(find_images(folder)))
            for file, mark in zip(files, np.repeat(options, counts), strict=False):
                image, content = Image.open(file).convert("RGB"), io.BytesIO()
                (mark(image, rng) if mark else image).save(content, "JPEG", quality=90)
                rows.append((content.getvalue(), folder.name, mark.__name__ if mark else "none"))
        return pd.DataFrame(rows, columns=["file", "scene", "mark"]), [("scene", "mark")]

    return read


DEVELOPMENT = {
    "waterbirds": waterbirds,
    "celeba": celeba,
    "tints": _planted(tint, border, caption),
}
HELD_OUT = {"office": office, "utkface": utkface, "stamps": _planted(blur, stamp, fade)}


def load(name, root):
    """The features are kept in `root` too, since the cache loses them with any change of code."""
    table, tasks = (DEVELOPMENT | HELD_OUT)[name](root)
    first, second = (root / f"{name}{part}.npz" for part in ("", "_second"))
    if not (first.exists() and second.exists()):
        settings, files = pin_models(resolve({"dataset": "custom"})), table.file.tolist()
        images = ImageFiles(files, [hashlib.sha256(content_of(file)).hexdigest() for file in files])
        encoders = {
            first: Encoder(fetch_backbone(settings.model), settings.compute),
            second: second_encoder(settings.labels.second_backbone, settings.compute),
        }
        for stored, encoder in encoders.items():
            if not stored.exists():
                np.savez(stored, **gather(encoder.encode(images)))
    table, features = table.reset_index(drop=True), dict(np.load(first))
    features = dict(with_look(features, np.load(second)[PENULTIMATE]))
    return Source(table.assign(outside=table.get("outside", False)), features, tasks)


def _at_most(table, columns, count):
    return table.sample(frac=1, random_state=0).groupby(columns).head(count)
