"""How well each phrase fits each sampled image, and the phrases that set some images apart."""

from collections.abc import Iterator

import numpy as np

from cdro.concepts.vocabulary import OF_MAKING, Phrase
from cdro.core.arrays import Flags, Floats, Ints
from cdro.core.moments import centred, unit

PRESENT, PLAIN = 0.85, 0.95  # shares of the phrases that one outscores, on an image that has it
ALIKE = 0.6  # the correlation between two phrases' scores, from which they are near-synonyms
SKEWED = 1.6  # deviations between one class's scores and the others', to go with that class
COMMON = 0.4  # and the share of that class that must have it, beyond the others' share
SYNONYMS, SHUFFLES = 4, 2000


class Scores:
    """A phrase can rise and fall with something that it does not name. So differences are tested on
    the `relative` scores, and phrases are ranked by how much more `present` they are.

    Each method gives phrases as lists of columns: the best, and then its near-synonyms.
    """

    def __init__(self, cosines: Floats, phrases: list[Phrase]) -> None:
        self.phrases, self.relative = phrases, cosines - cosines.mean(axis=1, keepdims=True)
        self.present = (cosines - np.quantile(cosines, PRESENT, axis=1, keepdims=True)).clip(0)
        self.plain = cosines > np.quantile(cosines, PLAIN, axis=1, keepdims=True)
        self.making = np.array([phrase.kind in (*OF_MAKING, "yours") for phrase in phrases])
        self.alike = _correlations(self.relative.T, self.relative.T) > ALIKE

    def standing_out(self, hard: Flags, rest: Flags, chance: float) -> Iterator[list[int]]:
        """Those that fit the `hard` images better than the best of all phrases would by `chance`."""
        if min(hard.sum(), rest.sum()) < 2:
            return iter(())
        scores, flags = self.relative[hard | rest].T, hard[hard | rest]
        shuffled = np.random.default_rng(0).permuted(np.tile(flags, (SHUFFLES, 1)), axis=1)
        bar = np.quantile(_correlations(shuffled, scores).max(axis=1), 1 - chance)
        clear = (_correlations(flags[None], scores)[0] > bar) & (
            self.plain[hard].mean(axis=0) > 0.2
        )
        return self._ranked(self._gain(hard, rest) * clear)

    def skewed(self, own: Flags, others: Flags, least: float = 1) -> Iterator[list[int]]:
        """Ways of making a picture that are usual in the `own` images, and rare in the `others`.

        `least` scales how far apart they must be.
        """
        if not (own.any() and others.any()):
            return iter(())
        first, second = self.relative[own], self.relative[others]
        spread = np.sqrt((first.var(axis=0) + second.var(axis=0)) / 2)
        apart = first.mean(axis=0) - second.mean(axis=0) > least * SKEWED * spread
        shares = [(self.present[flags] > 0).mean(axis=0) for flags in (own, others)]
        common = shares[0] - shares[1] > least * COMMON
        return self._ranked(self._gain(own, others) * (apart & common & self.making))

    def naming(self, flags: Flags, labels: Ints) -> list[list[int]]:
        """For the images without and with a flag, compared within classes so as not to name those.

        A side that merely lacks the other gets no name: no subject is the alternative to a border.
        """
        contrast = centred(flags[:, None] * 1.0, labels)[:, 0]
        rise, presence = contrast @ self.relative, contrast @ self.present
        gains = [np.sqrt((sign * rise).clip(0) * (sign * presence).clip(0)) for sign in (-1, 1)]
        best = np.max(gains, axis=0)
        eligible = self.making == self.making[best.argmax()]
        return [next(self._ranked(g * (g > best.max() / 2) * eligible), []) for g in gains]

    def _gain(self, these: Flags, those: Flags) -> Floats:
        rise, presence = (
            s[these].mean(0) - s[those].mean(0) for s in (self.relative, self.present)
        )
        return np.sqrt(rise.clip(0) * presence.clip(0))

    def _ranked(self, gains: Floats) -> Iterator[list[int]]:
        """Those far behind the first are its echoes."""
        left = np.argsort(-gains, kind="stable")[: np.sum(gains > gains.max() / 2)]
        while len(left):
            alike = self.alike[left[0], left] | (left == left[0])
            yield left[alike][: 1 + SYNONYMS].tolist()
            left = left[~alike]


def _correlations(first: Floats | Flags, second: Floats) -> Floats:
    """Between the rows of each."""
    one, other = (unit(rows - rows.mean(axis=1, keepdims=True)) for rows in (first, second))
    return one @ other.T
