"""Whether a reading is the concept, and not the class or a chance cluster, and what its groups lack."""

from typing import NamedTuple

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.concepts.foreign import are_foreign
from cdro.core.arrays import Floats, Ints
from cdro.core.moments import centred, means_by, sums_by
from cdro.encoders.features import Features
from cdro.groups.assignment import DepthScore, Findings
from cdro.groups.cavs import Cavs, Space
from cdro.groups.guesses import first_guesses
from cdro.groups.mislabels import LabelCheck, Rivals
from cdro.groups.second_look import for_classes

# Below this, the data does not show the concept. A search finds images that differ in some way that
# the data has, whatever its words were, and so must earn more. So must pictures of the classes.
LEAST_TRUST = {"given": 0.45, "searched": 0.55, "unmatched": np.inf}
APART = 0.15  # of `_apart`. Absent concepts have had up to 0.14
SURE = 0.9  # separation. Where there is no minority at all, inference has made one up with 0.89
PLENTY = 0.2  # of the images: more than such a minority has
# A concept that is the class draws in hard cases, so its minority has some lead. With half of this, a
# trusted one is learned from, since the plain model can still be kept, but it gives no verdict.
LEAD, TRUSTED = 1, 0.7
TYPICAL = 0.8  # of its pictures, with which a concept may be the class even past that bar
SHARP = 0.85  # trust. Such a concept has had up to 0.82, since its hard cases blur the boundary
# Images of a group. With fewer, the concept images must stand in for it, and can add to it.
LACKING, SCARCE = 3, 20


class Inferred(NamedTuple):
    """What the best readings make of the fitted images."""

    classes: Ints
    posterior: Floats
    score: DepthScore
    check: LabelCheck
    confirmed: bool  # by checked values, whatever the trust
    typical: bool  # whether the concept's pictures may be just the classes'


def findings_of(found: Inferred, concept: EmbeddedConcept, space: Space, cavs: Cavs) -> Findings:
    """`space` is the depth at which `cavs` tell the concept images apart best."""
    score, check, given = found.score, found.check, concept.origin == "given"
    as_class = found.typical and check.riddled
    distinct = check.least > (LEAD / 2 if score.trust > TRUSTED else LEAD) and not as_class
    trusted = score.trust >= LEAST_TRUST["searched" if found.typical else concept.origin]
    clear = found.confirmed or (trusted and _varies(space, cavs))
    shown, values = clear and distinct, np.eye(len(concept.values))[found.posterior.argmax(axis=1)]
    smallest = sums_by(values, space.labels).min()
    minority = 1 - sums_by(found.posterior, space.labels).max(axis=1).sum() / len(values)
    thin = (smallest < LACKING or score.separation < SURE) and minority < PLENTY
    # Images that were found in the data show its classes too, so ignoring them cannot work.
    ignorable = given and (clear or _apart(space, cavs) >= APART)
    return Findings(
        shown=bool(shown),
        like_class=bool(clear and (check.least <= LEAD or as_class)),
        confounded=bool(ignorable and (thin or not shown)),
        scarce=bool(given and shown and smallest < SCARCE),
        usual=_usual(space, cavs, found.classes).tolist(),
    )


def may_be_the_classes(
    concept: EmbeddedConcept, trust: float, features: Features, rows: Ints, rivals: Rivals
) -> bool:
    """Whether each value's pictures could be ordinary images of the classes that usually have it."""
    if concept.origin != "given" or trust >= SHARP:
        return False
    pictures, last = {depth: concept.features[depth] for depth in features}, [*features][-1]
    share = rivals.share_typical(for_classes(pictures), concept.codes)
    return share >= TYPICAL and not are_foreign(pictures[last], features[last][rows])


def _varies(space: Space, cavs: Cavs) -> bool:
    """Within any class. If not, what less clear depths take for a minority is their own error."""
    guesses = np.stack(first_guesses(space, cavs)[:2], axis=1)
    return bool(abs(centred(guesses * 1.0, space.labels)).max() > 1e-6)


def _usual(space: Space, cavs: Cavs, classes: Ints) -> Ints:
    """The value that each class leans toward."""
    leanings = space.class_means @ cavs.weights
    usual = np.zeros(classes.max() + 1, int)  # a sample may lack some classes
    usual[np.unique(classes)] = (leanings - leanings.mean(axis=0)).argmax(axis=1)
    return usual


def _apart(space: Space, cavs: Cavs) -> float:
    """How far apart two classes lie along the CAVs of two values, as a share of how far those do."""
    first, second = np.triu_indices(cavs.weights.shape[1], 1)
    contrasts = cavs.weights[:, first] - cavs.weights[:, second]
    classes = space.class_means @ contrasts
    values = means_by(space.concepts, space.codes) @ contrasts
    return float((np.ptp(classes, axis=0) / (np.ptp(values, axis=0) + 1e-12)).max())
