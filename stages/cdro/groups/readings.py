"""Reading a concept from every first guess, at each depth and at all of them together."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from cdro.core.arrays import Ints
from cdro.data.index import UNKNOWN
from cdro.groups.assignment import DepthScore
from cdro.groups.cavs import Cavs, Space
from cdro.groups.guesses import first_guesses, joint_guess
from cdro.groups.refit import Depth, Fit, refit
from cdro.groups.trust import Vote, match_of, separation_of
from cdro.runtime.parallel import side_by_side

UNCHECKED = 50  # the weight of separation and match, beside the evidence of checked values


@dataclass(frozen=True)
class Reading:
    score: DepthScore
    fit: Fit

    @property
    def merit(self) -> float:
        unchecked = np.log(self.score.separation * self.score.match + 1e-12)
        return float(unchecked + self.fit.evidence / UNCHECKED)


class Start(NamedTuple):
    depths: list[str]  # to read together
    guesses: list[Ints]
    accuracy: float  # of the CAVs behind those, on held-out concept images


def read_concept(
    spaces: dict[str, Space],
    cavs: dict[str, Cavs],
    known: Ints,
    units: Ints,
    together: bool,
    rank: Callable[[Reading], tuple[bool, float]],
) -> tuple[list[Reading], list[Vote]]:
    """Each depth's best reading, and what is kept of every reading.

    With `together`, the reading of all depths may follow the best ones.
    """
    space = next(iter(spaces.values()))
    labels, values = space.labels, int(space.codes.max()) + 1
    depths = {name: Depth(own, units) for name, own in spaces.items()}
    starts = [Start([d], first_guesses(spaces[d], cavs[d]), cavs[d].accuracy) for d in spaces]
    if together and values > 2:  # one may show at one depth, and one at another
        guess, accuracy = joint_guess(spaces, cavs)
        starts.append(Start([*spaces], [guess], accuracy))

    def read(start: Start, guess: Ints) -> Reading:
        fit = refit({name: depths[name] for name in start.depths}, guess, labels, known, values)
        # At no better than chance, the values may well have each other's names.
        match = match_of(fit, spaces, cavs) * (start.accuracy > 1 / values)
        score = DepthScore(
            depth=", ".join(start.depths),
            concept_accuracy=start.accuracy,
            separation=separation_of(fit.posterior, labels),
            match=match + (1 - match) * np.mean(known != UNKNOWN),  # those are the concept for sure
        )
        return Reading(score, fit)

    def read_all(start: Start) -> tuple[Reading, list[Vote]]:
        found = [read(start, own) for own in {own.tobytes(): own for own in start.guesses}.values()]
        votes = [Vote(own.merit, own.fit.posterior.astype(np.float32)) for own in found]
        return max(found, key=rank), votes

    best, votes = zip(*side_by_side(read_all, starts), strict=True)
    return [*best], [*chain(*votes)]
