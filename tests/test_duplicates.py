"""Copies of a picture share a group. Pictures that only look alike do not."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

from cdro.data import duplicates
from cdro.data.duplicates import copy_groups, signature
from cdro.data.mnist import embedded_digits
from photos import make_photos


def as_image(pixels):
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).convert("RGB")


def scene(rng, size=(96, 72)):
    coarse, fine = (as_image(rng.normal(120, 45, (n, n, 3))).resize(size) for n in (5, 20))
    return Image.blend(coarse, fine, 0.3)


def scenes(count):
    rng = np.random.default_rng(0)
    return [scene(rng) for _ in range(count)]


def saved(image, kind, **options):
    file = BytesIO()
    image.save(file, kind, **options)
    return Image.open(file).convert("RGB")


def frame(image, rng):
    left, top = rng.uniform(0, 0.03, 2) * image.size
    box = (left, top, left + 0.969 * image.width, top + 0.969 * image.height)
    return as_image(rng.normal(np.asarray(image.resize(image.size, box=box)), 3))


def signatures(images):
    return np.stack([signature(image) for image in images])


def groups_of(images):
    return copy_groups(signatures(images))


def together(groups):
    return groups[:, None] == groups


COPIES = {
    "exact": lambda image, rng: saved(image, "PNG"),
    "jpeg": lambda image, rng: saved(image, "JPEG", quality=40),
    "webp": lambda image, rng: saved(image, "WEBP", method=0),
    "half": lambda image, rng: image.resize((48, 36)),
    "square": lambda image, rng: image.resize((64, 64)),
    "darker": lambda image, rng: ImageEnhance.Brightness(image).enhance(0.7),
    "brighter": lambda image, rng: ImageEnhance.Brightness(image).enhance(1.4),
    "contrast": lambda image, rng: ImageEnhance.Contrast(image).enhance(1.3),
    "gamma": lambda image, rng: as_image(255 * (np.asarray(image) / 255) ** 0.7),
    "burst": frame,
    "several": lambda image, rng: saved(
        ImageEnhance.Brightness(frame(image, rng)).enhance(1.2).resize((64, 64)), "JPEG"
    ),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_joins_its_original_and_no_other(kind):
    rng, originals = np.random.default_rng(1), scenes(40)
    groups = groups_of(originals + [COPIES[kind](image, rng) for image in originals])
    assert len(set(groups[:40])) == 40
    assert (groups[:40] == groups[40:]).all()


def scan(rng):
    y, x = np.mgrid[:64, :64] / 64
    pixels = rng.normal(60 + 110 * np.exp(-70 * (x - 0.5) ** 2) + 25 * np.sin(40 * y), 3)
    for left, top in rng.uniform(0.1, 0.9, (3, 2)):
        pixels += 35 * np.exp(-((x - left) ** 2 + (y - top) ** 2) / 0.04**2)
    return as_image(pixels)


def document(rng):
    page = Image.new("RGB", (120, 160), "white")
    draw = ImageDraw.Draw(page)
    draw.rectangle((10, 8, 110, 24), "black")
    for top in range(32, 150, 10):
        for left in rng.integers(10, 100, 5):
            draw.rectangle((left, top, left + 8, top + 3), "grey")
    return page


def near_blank(rng):
    return as_image(rng.normal(240, 3, (48, 48, 3)))


@pytest.mark.parametrize("count", [10, 40, 150])
@pytest.mark.parametrize("make", [scan, document, near_blank])
def test_images_of_one_template_stay_apart(make, count):
    rng = np.random.default_rng(2)
    images = [make(rng) for _ in range(count)] + scenes(100 if count == 40 else 0)
    assert len(set(groups_of(images))) == len(images)


def test_the_same_shape_on_the_same_backdrop_stays_apart(tmp_path):
    found = signatures(Image.open(tmp_path / row[0]) for row in make_photos(tmp_path, 500))
    for count in (10, 60, 500):
        assert len(set(copy_groups(found[:count]))) == count


def test_a_product_in_another_colour_stays_apart():
    images = [Image.new("RGB", (64, 64), "white") for _ in range(3)]
    for image, colour in zip(images, ("red", "green", "blue"), strict=True):
        ImageDraw.Draw(image).ellipse((10, 16, 54, 48), colour)
    assert len(set(groups_of(images))) == 3


def test_handwritten_ones_stay_apart():
    digits, labels = embedded_digits()
    groups = groups_of(as_image(digit) for digit in digits[labels == 1])
    assert len(set(groups)) == len(groups)


def test_dozens_of_frames_and_their_copies_make_one_group():
    rng, others = np.random.default_rng(3), scenes(300)
    frames = [frame(others[0], rng) for _ in range(16)]
    copies = [saved(image, "JPEG", quality=quality) for image in frames for quality in (70, 90)]
    groups = groups_of(others + frames + copies)
    assert set(groups[300:]) == {groups[0]}
    assert len(set(groups)) == 300


def test_a_slow_pan_does_not_chain_into_one_group():
    view = as_image(np.random.default_rng(4).normal(120, 45, (8, 60, 3))).resize((480, 64))
    groups = groups_of(view.crop((left, 0, left + 64, 64)) for left in range(400))
    assert 1 < np.bincount(groups).max() < 40


def test_tiny_inputs():
    one, other = scenes(2)
    assert len(copy_groups(signatures([one])[:0])) == 0
    assert len(groups_of([one])) == 1
    assert len(set(groups_of([one, other]))) == 2
    assert len(set(groups_of([one, saved(one, "JPEG")]))) == 1


def test_flat_images_of_any_shape_match_only_their_own_colour():
    sizes, colours = [(1, 1), (500, 2), (40, 40)], ["black", "white", "red"]
    groups = groups_of(Image.new("RGB", size, colour) for colour in colours for size in sizes)
    assert (together(groups) == together(np.arange(9) // 3)).all()


def test_many_identical_images_hide_no_other_copy():
    images = scenes(20)
    found = signatures([*images, saved(images[0], "JPEG")])
    groups = copy_groups(found[[*range(21), *[0] * 50_000]])
    assert set(groups[20:]) == {groups[0]}
    assert len(set(groups)) == 20


@pytest.fixture(scope="module")
def mixed():
    rng, images = np.random.default_rng(5), scenes(600)
    return signatures(images + [frame(image, rng) for image in images[:150]])


def test_the_trees_find_what_a_search_of_all_pairs_finds(mixed, monkeypatch):
    groups = copy_groups(mixed)
    monkeypatch.setattr(duplicates, "LEAF", len(mixed))
    assert (together(groups) == together(copy_groups(mixed))).all()


def test_the_groups_are_those_of_a_naive_correlation_of_all_pairs(mixed):
    naive = np.corrcoef(mixed[:, : duplicates.SIDE**2]) > 0.85
    assert (together(copy_groups(mixed)) == naive).all()


def test_the_order_of_the_images_does_not_matter(mixed):
    order = np.random.default_rng(6).permutation(len(mixed))
    assert (copy_groups(mixed[order]) == copy_groups(mixed)[order]).all()
