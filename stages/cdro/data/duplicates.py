"""Find copies of one picture: saved again, resized, lit differently, or frames of a burst."""

from collections.abc import Iterator
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage, special

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Rows = NDArray[np.intp]

SIDE = 32
TREES, LEAF = 5, 256  # Neighbours are sought within the leaves of a few random trees.
RANKS = np.array([1, 2, 3, 5, 12, 30])  # The later neighbours join clusters of copies together.
CROWD = 64  # The neighbour of this rank is taken to show another picture.
NEAR, FAR = 0.22, 0.8  # Between outlines, the distance to a crowd is held within these bounds.
BATCH = 32  # Larger batches outgrow the processor's cache.

EYE = np.eye(SIDE, dtype=np.float32)
WAVES = fft.dct(EYE, axis=0, norm="ortho")[:8]
BLUR, CURVE = ndimage.gaussian_filter1d(EYE, 0.7), ndimage.convolve1d(EYE, [1, -2, 1])
SLOPE, PLACE = np.gradient(BLUR, axis=0), np.linspace(-1, 1, SIDE, dtype=np.float32)
# Row 16 * (1 + x) reads a line of pixels at x, which may lie between two of them.
SAMPLE = special.softmax((np.c_[-1 : SIDE + 1 : 1 / 16] - np.r_[:SIDE]) ** 2 / -0.6, 1).round(5)
SAMPLE = SAMPLE.astype(np.float32)


def signature(image: Image.Image) -> Bytes:
    """An RGB image's grey thumbnail and then its 4 x 4 colours, as one row."""
    grey = image.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    colours = image.resize((4, 4), Image.Resampling.BOX)
    return np.frombuffer(grey.tobytes() + colours.tobytes(), np.uint8)


def copy_groups(signatures: Bytes) -> Rows:
    """One id for each row of `signatures`. Copies share theirs."""
    # Sorting by digest sets exact copies aside, and makes the order of the images irrelevant.
    digests = [blake2b(row.tobytes(), digest_size=16).digest() for row in signatures]
    _, rows, inverse = np.unique(digests, return_index=True, return_inverse=True)
    if len(rows) < 2:
        return inverse
    points = np.concatenate([outlines(signatures[part]) for part in batches(rows)])
    pairs, room = close_pairs(points)
    groups, members = np.arange(len(rows)), {row: [row] for row in range(len(rows))}
    refusals_left = 20_000 + len(rows) // 4  # Bounds the time when all images look alike.
    for batch in batches(pairs):
        batch = batch[groups[batch[:, 0]] != groups[batch[:, 1]]]
        if not len(batch) or refusals_left < 0:
            continue
        copies = batch[are_copies(signatures[rows[batch.T]], room[batch].min(1))]
        refusals_left -= len(batch) - len(copies)
        for pair in copies:
            small, large = sorted(groups[pair].tolist(), key=lambda group: len(members[group]))
            # A group's id is one of its images. Comparing these keeps a slow pan from chaining.
            if small != large and points[small] @ points[large] > 1 - FAR**2 / 2:
                groups[members[small]] = large
                members[large] += members.pop(small)
    return groups[inverse]


def batches(rows: Rows) -> Iterator[Rows]:
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))


def outlines(signatures: Bytes) -> Floats:
    """Unit vectors of low frequencies, which light and small shifts change little."""
    grey = signatures[:, : SIDE**2].reshape(-1, SIDE, SIDE).astype(np.float32)
    waves = (WAVES @ grey @ WAVES.T * np.hypot(*np.ogrid[:8, :8]) ** 0.5).reshape(len(grey), -1)
    waves[:, 0] = 1  # In place of the mean, so that a flat image has a direction too.
    return (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)


def leaves(points: Floats, rows: Rows, rng: np.random.Generator) -> list[Rows]:
    """Halve `rows` along the line between two of their points, until the parts are small."""
    if len(rows) <= LEAF:
        return [rows]
    one, other = points[rng.choice(rows, 2, replace=False)]
    halves = np.array_split(rows[np.argsort(points.take(rows, 0) @ (one - other))], 2)
    return [leaf for half in halves for leaf in leaves(points, half, rng)]


def close_pairs(points: Floats) -> tuple[Rows, Floats]:
    """The (pairs, 2) worth checking, likeliest first, and the room around each point.

    Room is (points, 2): the distance to the fifth neighbour, and that to the crowd.
    """
    count, rng = len(points), np.random.default_rng(0)
    ranks = np.append(RANKS[count > RANKS], min(CROWD, count * 3 // 4))
    near = np.empty((TREES, count, len(ranks)), np.int32)
    apart = np.empty(near.shape, np.float32)
    for tree in range(TREES):
        for leaf in leaves(points, np.arange(count), rng):
            squares = 2 - 2 * points[leaf] @ points[leaf].T
            order = squares.argsort(1)[:, ranks]
            near[tree, leaf] = leaf[order]
            apart[tree, leaf] = np.take_along_axis(squares, order, 1).clip(0) ** 0.5
    # A handful of images says nothing about crowding: they may all be copies.
    room = apart[..., [3, -1]].min(0).clip(NEAR, FAR) if count > 8 else np.full((count, 2), FAR)
    apart /= np.minimum(room[:, 1:], room[near, 1])
    rows, close = np.c_[:count], apart < 0.8
    keys = (np.minimum(rows, near) * count + np.maximum(rows, near))[close]
    # Each pair comes up many times. With its distance as the last digits, one sort finds its best.
    keys = np.sort(keys * 100 + (apart[close] * 100).astype(np.uint8))
    keys = keys[np.diff(keys // 100, prepend=-1) > 0]
    keys = keys[(keys % 100).astype(np.uint8).argsort(kind="stable")] // 100
    return np.column_stack(np.divmod(keys, count)), room


def are_copies(signatures: Bytes, room: Floats) -> NDArray[np.bool_]:
    """Whether shift, zoom, focus and tone explain how each of (2, pairs) signatures differ."""
    grey = signatures[..., : SIDE**2].reshape(2, -1, SIDE, SIDE).astype(np.float32)
    spread = grey.std((2, 3), keepdims=True) + 0.01
    one, other = (grey - grey.mean((2, 3), keepdims=True)) / spread
    mean = (one + other) / 2
    tones = [BLUR @ tone @ BLUR for tone in (mean, mean * mean, mean * mean * mean, one - other)]
    down, across = SLOPE @ mean @ BLUR, BLUR @ mean @ SLOPE.T.copy()
    moves = [down, down * PLACE[:, None], across, across * PLACE, texture(tones[0])]
    terms = np.stack([*moves, np.ones_like(mean), *tones], 1).reshape(len(mean), 10, -1)
    products = terms[:, :9] @ terms.mT  # Least squares: the last term from the other nine.
    amounts = np.linalg.solve(products[..., :9] + EYE[:9, :9] / 100, products[..., 9:])
    rest = abs(terms[:, 9:] - amounts.mT @ terms[:, :9]).reshape(mean.shape)[:, 1:-1, 1:-1]
    error = np.sqrt(np.square(rest).mean((1, 2), keepdims=True))
    # Errors are expected along edges. A spot elsewhere is a detail that only one image has.
    edges = np.sqrt(BLUR @ (down * down + across * across) @ BLUR)[:, 1:-1, 1:-1]
    spot = (rest / (edges / 5 + 4 * error + 1 / spread.min(0))).max((1, 2))
    # One clipped channel leaves spots too, so a pair with no look-alikes is allowed more.
    alike = (error.ravel() < room @ (0.05, 0.12)) & (spot < 0.85 + 2.5 * room[:, 0] ** 3)
    shifts = (amounts[:, [0, 2]] + amounts[:, [1, 3]] * PLACE).clip(-2, 2)
    alike[alike] = same_grain(grey[:, alike], shifts[alike]) & same_hues(signatures[:, alike])
    return alike


def same_grain(grey: Floats, shifts: Floats) -> NDArray[np.bool_]:
    """Whether fine texture agrees, once (pairs, 2, SIDE) shifts of rows and columns are undone."""
    places = (16 * np.arange(1, SIDE + 1) + 8 * np.stack([-shifts, shifts])).round().astype(int)
    grain = texture(SAMPLE[places[:, :, 0]] @ grey @ SAMPLE[places[:, :, 1]].mT.copy())
    grain = grain[..., 1:-1, 1:-1].reshape(2, -1, (SIDE - 2) ** 2)
    grain /= np.sqrt(grain * grain + 1)  # Faint grain counts as much as a strong edge.
    return np.vecdot(*grain) > 0.55 * np.sqrt(np.vecdot(grain, grain).prod(0))


def same_hues(signatures: Bytes) -> NDArray[np.bool_]:
    colours = signatures[..., SIDE**2 :].reshape(2, -1, 16, 3)
    hues = (colours - colours.mean(3, keepdims=True)).reshape(2, -1, 48)
    one, other, change = np.linalg.norm([*hues, hues[0] - hues[1]], axis=2)
    return change < 0.4 * (one + other) + 20


def texture(grey: Floats) -> Floats:
    return CURVE @ grey + grey @ CURVE
