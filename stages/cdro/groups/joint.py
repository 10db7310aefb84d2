"""The tuned rule: fit the concept at every depth, and keep the fits that earn the most trust."""

from dataclasses import dataclass, field

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.concepts.foreign import are_foreign
from cdro.core.arrays import Floats, Ints, NamedArrays
from cdro.core.moments import centred, means_by, sums_by
from cdro.data.index import UNKNOWN
from cdro.encoders.features import Features
from cdro.groups.assignment import Detection
from cdro.groups.cavs import Cavs, Space, joint_cavs, sample_to_fit, spaces_of
from cdro.groups.guesses import first_guesses
from cdro.groups.mislabels import LabelCheck, Rivals, check_labels
from cdro.groups.pool import POOLED, Member, pool_of, pooled
from cdro.groups.readings import Reading, read_concept
from cdro.groups.second_look import for_classes
from cdro.groups.trust import agreement, doubt_in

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
CONVINCING = 5  # evidence, with which a concept is shown whatever its trust
MOST_CHECKED = 0.5  # of the images, with which it is too


@dataclass(frozen=True)
class JointRule:
    values: list[str]
    detection: Detection
    members: list[Member]  # the chosen reading first
    fitted: Ints  # which of the training images they saw
    left_out: Floats  # the posterior of those, from their leave-one-out scores
    doubt: Floats  # in their values
    check: LabelCheck  # of their class labels
    rivals: Rivals | None  # which checks those of other images
    kept: NamedArrays = field(default_factory=dict)  # every image's features in a second look

    def similarity(self, features: Features, rows: Ints | slice) -> Floats:
        """(rows, readings, values): the position along each value's CAV."""
        features = {**features, **self.kept}
        return np.stack([own.similarity(features, rows) for own in self.members], axis=1)

    def posterior(self, similarity: Floats, labels: Ints) -> Floats:
        each = (own.posterior(similarity[:, n], labels) for n, own in enumerate(self.members))
        return pooled(self.members, each)

    def training_posterior(self, similarity: Floats, labels: Ints) -> Floats:
        if len(self.fitted) == len(labels):
            return self.left_out
        posterior = self.posterior(similarity, labels)
        posterior[self.fitted] = self.left_out
        return posterior

    def components(self, similarity: Floats) -> Floats:
        """Of the chosen reading."""
        return self.members[0].components(self.left_out.mean(axis=0))


def fit_joint_rule(
    features: Features,
    depths: list[str],
    rows: Ints,
    labels: Ints,
    concept: EmbeddedConcept,
    known: Ints,
    checking: bool,
    least_separation: float = 0,
    units: Ints | None = None,
) -> JointRule:
    """`labels` and `known` have an entry for each of `rows`, and `units` for every image.

    The concept is sought at `depths`.

    With `checking`, a minority that looks just like wrong labels makes no groups. A fit with less than
    `least_separation` is chosen only for want of any other.
    """
    fitted = sample_to_fit(features, len(rows))
    rows, known, classes = rows[fitted], known[fitted], labels[fitted]
    labels = np.unique(classes, return_inverse=True)[1]
    units = rows if units is None else units[rows]
    spaces = spaces_of({depth: features[depth] for depth in depths}, rows, labels, concept)
    cavs = {depth: joint_cavs(space) for depth, space in spaces.items()}
    given = concept.origin == "given"
    together = given and len(spaces) > 1  # a search's trust is calibrated on single depths

    def rank(reading: Reading) -> tuple[bool, float]:
        return reading.score.separation >= least_separation, reading.merit

    best, votes = read_concept(spaces, cavs, known, units, together, rank)
    single, ranked = best[: len(spaces)], sorted(best, key=rank, reverse=True)
    chosen = ranked[0]
    score, fit = chosen.score, chosen.fit
    if together:
        agreed = agreement(fit.posterior.argmax(axis=1), votes, labels)
        score = score.model_copy(update={"agreement": agreed})
    heard = ranked if together and len(rows) <= POOLED else [chosen]
    members, posterior = pool_of(heard, spaces, labels, known)
    values = posterior.argmax(axis=1)

    # If the value never varies within a class at the depth where the concept is clearest, then what
    # other depths take for a minority is their own error.
    clearest = max(cavs, key=lambda depth: cavs[depth].accuracy)  # the shallowest, among equals
    guesses = first_guesses(spaces[clearest], cavs[clearest])[:2]
    varies = abs(centred(np.stack(guesses, 1) * 1.0, labels)).max() > 1e-6
    check, rivals = LabelCheck(np.full(len(rows), np.inf), labels), None
    if checking:
        check, rivals = check_labels(for_classes(features)[rows], classes, values, units)
    blurred = given and score.trust < SHARP
    typical = bool(rivals and blurred and _show_the_classes(concept, features, rows, rivals))
    as_class = typical and check.riddled
    distinct = check.least > (LEAD / 2 if score.trust > TRUSTED else LEAD) and not as_class
    trusted = varies and score.trust >= LEAST_TRUST["searched" if typical else concept.origin]
    clear = trusted or fit.evidence > CONVINCING or np.mean(known != UNKNOWN) >= MOST_CHECKED
    apart = _apart(spaces[clearest], cavs[clearest])
    leanings = spaces[clearest].class_means @ cavs[clearest].weights
    usual = np.zeros(classes.max() + 1, int)  # a sample may lack some classes
    usual[np.unique(classes)] = (leanings - leanings.mean(axis=0)).argmax(axis=1)
    common = sums_by(posterior, labels).max(axis=1).sum() / len(labels)
    smallest = sums_by(np.eye(len(concept.values))[values], labels).min()
    thin = (smallest < LACKING or score.separation < SURE) and 1 - common < PLENTY
    detection = Detection(
        shown=bool(clear and distinct),
        like_class=bool(clear and (check.least <= LEAD or as_class)),
        # Images that were found in the data show its classes too, so ignoring them cannot work.
        confounded=bool((thin or not (clear and distinct)) and given and (clear or apart >= APART)),
        scarce=bool(smallest < SCARCE and given and clear and distinct),
        usual=usual.tolist(),
        depth=max(single, key=rank).score.depth,
        depths=[depth for depth in spaces if any(depth in own.directions for own in members)],
        scores=[score if own is chosen else own.score for own in single],
        combined=score if len(fit.directions) > 1 else None,
    )
    found = fitted, posterior, doubt_in(values, votes), check, rivals
    return JointRule(concept.values, detection, members, *found)


def _show_the_classes(
    concept: EmbeddedConcept, features: Features, rows: Ints, rivals: Rivals
) -> bool:
    """Whether each value's pictures could be ordinary images of the classes that usually have it."""
    pictures, last = {depth: concept.features[depth] for depth in features}, [*features][-1]
    share = rivals.share_typical(for_classes(pictures), concept.codes)
    return share >= TYPICAL and not are_foreign(pictures[last], features[last][rows])


def _apart(space: Space, cavs: Cavs) -> float:
    """How far apart two classes lie along the CAVs of two values, as a share of how far those do."""
    first, second = np.triu_indices(cavs.weights.shape[1], 1)
    contrasts = cavs.weights[:, first] - cavs.weights[:, second]
    classes, values = (
        space.class_means @ contrasts,
        means_by(space.concepts, space.codes) @ contrasts,
    )
    return float((np.ptp(classes, axis=0) / (np.ptp(values, axis=0) + 1e-12)).max())
