"""Where groups differ in colour, training images get the colours of their class's other groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from cdro.core.arrays import Array, Floats, Ints
from cdro.core.moments import centred, means_by
from cdro.encoders.pixels import hue
from cdro.storage.rows import Rows

SAMPLE = 100  # images of a group, for its mean colour
FAINTEST = 0.5  # of 255: a smaller difference in hue is rounding's
GREY = 0.002  # what brightness counts for beside hue, so that a grey group can be recoloured too


@dataclass(frozen=True)
class Palette:
    colours: Floats  # (groups, 3): the mean of each group that has training images
    labels: Ints  # their classes, in order
    places: Ints  # each training image's group, among those

    @classmethod
    def of(cls, pixels: Array | Rows, rows: Ints, ids: Ints, labels: Ints) -> Self | None:
        """None unless hue differs more between a class's groups than among a group's `rows`."""
        present, first, codes = np.unique(ids[rows], return_index=True, return_inverse=True)
        members = [rows[codes == code][:SAMPLE] for code in range(len(present))]
        seen = np.concatenate([pixels[own].mean((1, 2), np.float32) for own in members])
        codes = np.arange(len(present)).repeat([len(own) for own in members])
        palette = cls(means_by(seen, codes), labels[rows[first]], np.searchsorted(present, ids))
        between, within = centred(palette.colours, palette.labels), centred(seen, codes)
        return palette if hue(between).std() > max(hue(within).std(), FAINTEST) else None

    def matrices(self, rows: Ints, rng: Generator) -> Floats:
        """(images, 3, 3). Each takes the colour of an image's group to that of any of its class's.

        A pixel moves by as much of the difference as it has of its group's hue, so greys stay.
        """
        own, labels = self.colours[self.places[rows]], self.labels[self.places[rows]]
        first, end = (np.searchsorted(self.labels, labels, side) for side in ("left", "right"))
        moves, gauges = self.colours[rng.integers(first, end)] - own, hue(own) + GREY * own
        gauges /= np.vecdot(gauges, own)[:, None].clip(1e-6)
        return np.eye(3, dtype=np.float32) + gauges[:, :, None] * moves[:, None]
