"""The tuned rule: read the concept at every depth, and keep the reading that best stands up."""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import helmert
from scipy.special import entr

from cdro.arrays import Floats, Ints
from cdro.groups.finding import DepthScore, Finding
from cdro.groups.mixture import TAILS
from cdro.groups.refit import Fit, Refitter
from cdro.groups.space import Space
from cdro.moments import centred, means_by, unit

LEAST_TRUST = 0.4  # below this, the data does not show the concept; docs/method.md has the margins
STRICTNESS = 4  # the power on the round trip, on which even a poor reading does fairly well


class JointRule:
    def __init__(
        self, spaces: Mapping[str, Space], cavs: Mapping[str, Mapping[str, Floats]]
    ) -> None:
        refitters = {depth: Refitter(space) for depth, space in spaces.items()}
        accuracy = {depth: float(cavs[depth]["accuracy"]) for depth in spaces}
        clearest = max(accuracy, key=accuracy.__getitem__)  # the shallowest, among equals
        starts = {depth: _starts(space, cavs[depth]) for depth, space in spaces.items()}

        def reading(depth: str, start: Ints) -> tuple[DepthScore, Fit]:
            fit = refitters[depth].fit(start)
            score = DepthScore(
                depth=depth,
                concept_accuracy=accuracy[depth],
                separation=_separation(fit.posterior, spaces[depth].labels),
                match=max(_match(r, fit.posterior, accuracy[clearest]) for r in refitters.values()),
            )
            return score, fit

        def trust(candidate: tuple[DepthScore, Fit]) -> float:
            return candidate[0].trust

        readings = [max((reading(d, start) for start in starts[d]), key=trust) for d in spaces]
        best, self.fit = max(readings, key=trust)
        # If the value never varies within a class where the concept is clearest, then what other
        # depths take for a minority is their own error.
        labels = spaces[clearest].labels
        varies = any(abs(centred(s[:, None] * 1.0, labels)).max() > 1e-6 for s in starts[clearest])
        self.finding = Finding(
            shown=varies and best.trust >= LEAST_TRUST,
            depth=best.depth,
            scores=[score for score, _ in readings],
        )
        self.centre, self.scale = spaces[best.depth].centre, spaces[best.depth].scale
        self.contrasts = helmert(self.fit.posterior.shape[1])

    def similarity(self, features: Floats) -> Floats:
        """(images, values): the position along each value's refitted CAV."""
        return (unit(features) - self.centre) / self.scale @ self.fit.directions @ self.contrasts

    def posterior(self, similarity: Floats, labels: Ints) -> Floats:
        return self.fit.mixture.posterior(similarity @ self.contrasts.T, labels)

    def components(self, similarity: Floats) -> Floats:
        """(CAVs, components, 4): the weight, centre, scale and tails of each curve along a CAV."""
        mixture, contrasts = self.fit.mixture, self.contrasts
        scales = np.sqrt(np.einsum("ic,vij,jc->cv", contrasts, mixture.covariances, contrasts))
        parts = self.fit.posterior.mean(axis=0), (mixture.means @ contrasts).T, scales, TAILS
        return np.stack(np.broadcast_arrays(*parts), axis=-1)


def _starts(space: Space, cavs: Mapping[str, Floats]) -> list[Ints]:
    """Two first guesses: with the images centred on the concept images, and where they lie."""
    votes = space.project(cavs["weights"]) + cavs["bias"]
    moved, in_place = votes.argmax(axis=1), (votes + space.gap @ cavs["weights"]).argmax(axis=1)
    return [moved] if np.array_equal(moved, in_place) else [moved, in_place]


def _separation(posterior: Floats, labels: Ints) -> float:
    """1 - H(value | class, features) / H(value | class). A copy of the class gets 0."""
    before = entr(means_by(posterior, labels)).sum(axis=1)[labels].sum()
    return float(max(before - entr(posterior).sum(), 0) / (before + 1e-3))


def _match(refitter: Refitter, posterior: Floats, attainable: float) -> float:
    chance = np.bincount(refitter.space.codes).max() / len(refitter.space.codes)
    skill = (refitter.round_trip(posterior) - chance) / max(attainable - chance, (1 - chance) / 2)
    return float(max(refitter.alignment(posterior), 0) * np.clip(skill, 0, 1) ** STRICTNESS)
