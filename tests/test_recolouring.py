import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cdro.data.painting import paint
from cdro.training.augment import recoloured
from cdro.training.recolouring import Palette

ROWS = np.arange(60)
LABELS, CODES = ROWS % 2, ROWS // 2 % 3
INK = np.zeros((60, 32, 32), np.uint8)
INK[:, 8:24, 12:20] = np.linspace(60, 255, 8)


def shown(images, ids, seed=0):
    palette = Palette.of(images, ROWS, ids, LABELS)
    matrices = palette.matrices(ROWS, np.random.default_rng(seed))
    return recoloured(torch.tensor(images), torch.tensor(matrices)).numpy()


def painted(colours, codes):
    return paint(INK, {"colour": colours}, {"colour": codes}, None)


@given(st.integers(0, 10**6), st.permutations(["red", "lime", "blue", "white", "orange", "cyan"]))
def test_an_image_looks_as_if_painted_in_one_of_its_own_classs_colours(seed, colours):
    ids = 3 * LABELS + CODES
    found = shown(painted(colours, ids), ids, seed).astype(int)
    errors = np.array(
        [abs(found - painted(colours, 0 * ids + code)).max(axis=(1, 2, 3)) for code in range(6)]
    )
    assert errors.min(axis=0).max() <= 2  # of rounding
    assert (errors.argmin(axis=0) // 3 == LABELS).all()
    assert set(errors.argmin(axis=0)) == set(range(6))


def test_a_grey_background_stays_as_it_is():
    images = painted(["red", "lime", "blue"], CODES)
    images[INK == 0] = 50
    found = shown(images, 3 * LABELS + CODES)
    assert abs(found[INK == 0] - 50.0).max() <= 5
    figures = found[:, 16, 19]  # where the ink is thickest
    assert figures == pytest.approx(255 * np.eye(3)[figures.argmax(axis=1)], abs=20)
    assert (figures.argmax(axis=1) != CODES).mean() > 0.5


@pytest.mark.parametrize("codes", [0 * ROWS, LABELS, ROWS // 6 % 2])
def test_colours_that_do_not_follow_a_classs_groups_are_left_alone(codes):
    """They are the same all through, or those of the classes, or vary within every group."""
    assert Palette.of(painted(["red", "blue"], codes), ROWS, 3 * LABELS + CODES, LABELS) is None


@given(st.integers(0, 10**6))
def test_grey_groups_are_left_alone_however_they_differ_in_brightness(seed):
    rng, ids = np.random.default_rng(seed), 3 * LABELS + CODES
    levels = rng.integers(200, size=6)[ids, None, None] + rng.integers(50, size=(60, 7, 7))
    assert Palette.of(levels.astype(np.uint8)[..., None].repeat(3, 3), ROWS, ids, LABELS) is None


def test_a_black_group_gives_finite_pixels():
    images, ids = painted(["black", "red", "blue"], CODES), 3 * LABELS + CODES
    assert not shown(images, ids)[CODES == 0].any()
    assert np.isfinite(
        Palette.of(images, ROWS, ids, LABELS).matrices(ROWS, np.random.default_rng(0))
    ).all()
