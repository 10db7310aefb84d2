"""The result of group inference: each image's values, and how far they can be trusted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cdro.concepts.embedded import EmbeddedConcepts
from cdro.core.arrays import Flags, Floats
from cdro.data.index import LEFT_OUT, SPLITS, Attribute, Attributes, Index
from cdro.groups.guidance import Guidance
from cdro.storage.records import Record

# Agreement makes up for the match that few concept images lose, but depths also agree on clusters that
# are not the concept. So it counts for at most this many times the match.
LIFT = 1.3


class DepthScore(Record):
    depth: str
    concept_accuracy: float  # of the CAVs, on held-out concept images
    separation: float  # the share of H(value | class) that the features remove
    match: float  # how like the concept the difference between the inferred values is
    agreement: float | None = None  # of the chosen reading with those of all depths

    @property
    def trust(self) -> float:
        """An estimate of the correlation, within classes, between inferred and true values."""
        agreement = self.match if self.agreement is None else min(self.agreement, LIFT * self.match)
        return float(min(1.25 * (self.separation * (self.match * agreement) ** 0.5) ** 1.3, 1))


class Findings(Record):
    shown: bool  # whether the data shows the concept. If not, training leaves the attribute out
    like_class: bool = False  # whether its minority look like wrong labels
    # Whether values go with classes, and some counterexamples are lacking or unsure.
    confounded: bool = False
    usual: list[int] = []  # if so, each class's value
    scarce: bool = False  # whether a group is so small that concept images have something to add


class Detection(Findings):
    checked: int = 0  # images whose values the user gave
    look: str = ""  # whether a second one was taken, if it was wanted
    depth: str  # the best single one
    scores: list[DepthScore] = []  # the published rule has none
    combined: DepthScore | None = None  # of all those depths together, if that was better still

    @property
    def chosen(self) -> DepthScore | None:
        return self.combined or next((own for own in self.scores if own.depth == self.depth), None)


@dataclass(frozen=True)
class InferredAttribute:
    values: list[str]
    detection: Detection
    posterior: Floats  # (images, values)
    doubt: Floats  # the chance that each image's value is wrong
    similarity: Floats  # (images, values): the position along each value's CAV
    components: Floats  # the training images' mixture along each CAV; see `Member.components`
    mislabelled: Flags  # the images whose class label is plainly wrong
    doubtful: Flags  # others whose label is likelier wrong than not
    questioned: Flags  # if the minority looks like wrong labels, those of it that could be
    suspect: Flags  # those that are more like another class than most of its own images are

    @property
    def attribute(self) -> Attribute:
        return Attribute(self.values, self.posterior.argmax(axis=1))


@dataclass(frozen=True)
class Assignment:
    inferred: dict[str, InferredAttribute]

    @property
    def shown(self) -> dict[str, InferredAttribute]:
        return {name: found for name, found in self.inferred.items() if found.detection.shown}

    @property
    def attributes(self) -> Attributes:
        """Those that the data shows. They alone make groups."""
        return {name: found.attribute for name, found in self.shown.items()}

    @property
    def confidence(self) -> Floats:
        """The probability that each image's group is right."""
        certain = np.ones(len(next(iter(self.inferred.values())).posterior))
        return np.prod([certain, *(a.posterior.max(axis=1) for a in self.shown.values())], axis=0)

    @property
    def doubt(self) -> Floats:
        """The number of wrong values that each image is expected to have, unshown attributes' too."""
        return np.sum([own.doubt for own in self.inferred.values()], axis=0)

    @property
    def mislabelled(self) -> Flags:
        return self._in_any_shown(lambda own: own.mislabelled)

    @property
    def doubtful(self) -> Flags:
        return self._in_any_shown(lambda own: own.doubtful) & ~self.mislabelled

    @property
    def to_check(self) -> Flags:
        """The labels that may be wrong, though not plainly."""
        questioned = np.any([own.questioned for own in self.inferred.values()], axis=0)
        return (self.doubtful | questioned) & ~self.mislabelled

    @property
    def suspect(self) -> Flags:
        return self._in_any_shown(lambda own: own.suspect)

    def _in_any_shown(self, flags: Callable[[InferredAttribute], Flags]) -> Flags:
        return np.any([flags(own) & own.detection.shown for own in self.inferred.values()], axis=0)

    @property
    def to_learn_from(self) -> Attributes:
        left_out = self.mislabelled | self.doubtful
        return {name: own.without(left_out) for name, own in self.attributes.items()}

    def guidance(self, concepts: EmbeddedConcepts) -> Guidance:
        found = {name: self.inferred[name].detection for name in concepts}
        confounded = {name: own for name, own in concepts.items() if found[name].confounded}
        scarce = {name: own for name, own in concepts.items() if found[name].scarce}
        return Guidance(self.to_learn_from, confounded, scarce)

    def table(self, index: Index) -> tuple[list[str], Iterator[list[object]]]:
        """The header and rows of groups.csv, in the order of the data."""
        attributes, confidence, splits = self.attributes, self.confidence, index.splits.copy()
        if index.graded_on_val:  # which was halved for a backbone that trains
            splits[index.parts[-1]] = SPLITS.index("val")
        rows = (
            [index.paths[row], index.classes[index.labels[row]], SPLITS[splits[row]]]
            + [attribute.values[attribute.codes[row]] for attribute in attributes.values()]
            + [confidence[row]]
            for row in np.flatnonzero(index.splits != LEFT_OUT)
        )
        return ["path", "label", "split", *attributes, "confidence"], rows
