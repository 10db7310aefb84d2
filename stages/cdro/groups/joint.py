"""The tuned rule: fit the concept at every depth, and keep the fits that earn the most trust."""

from dataclasses import dataclass, field

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.core.arrays import Floats, Ints, NamedArrays
from cdro.data.index import UNKNOWN
from cdro.encoders.features import Features
from cdro.groups.assignment import Detection
from cdro.groups.cavs import joint_cavs, sample_to_fit, spaces_of
from cdro.groups.findings import Inferred, findings_of, may_be_the_classes
from cdro.groups.mislabels import LabelCheck, Rivals, check_labels
from cdro.groups.pool import POOLED, Member, pool_of, pooled
from cdro.groups.readings import Reading, read_concept
from cdro.groups.second_look import for_classes
from cdro.groups.trust import agreement, doubt_in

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

    @property
    def depths(self) -> set[str]:
        """Those that it reads."""
        return {depth for own in self.members for depth in own.directions}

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
    # A search's trust is calibrated on single depths.
    together = concept.origin == "given" and len(spaces) > 1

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

    check, rivals, typical = LabelCheck(np.full(len(rows), np.inf), labels), None, False
    if checking:
        check, rivals = check_labels(for_classes(features)[rows], classes, values, units)
        typical = may_be_the_classes(concept, score.trust, features, rows, rivals)
    confirmed = fit.evidence > CONVINCING or bool(np.mean(known != UNKNOWN) >= MOST_CHECKED)
    inferred = Inferred(classes, posterior, score, check, confirmed, typical)
    clearest = max(cavs, key=lambda depth: cavs[depth].accuracy)  # the shallowest, among equals
    detection = Detection(
        **dict(findings_of(inferred, concept, spaces[clearest], cavs[clearest])),
        depth=max(single, key=rank).score.depth,
        scores=[score if own is chosen else own.score for own in single],
        combined=score if len(fit.directions) > 1 else None,
    )
    found = fitted, posterior, doubt_in(values, votes), check, rivals
    return JointRule(concept.values, detection, members, *found)
