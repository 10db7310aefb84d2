"""Telling images that break the pattern from images whose class label is wrong.

A wrong label puts an ordinary image of another class, with that class's value, in a minority group.
In a skewed folder, such images can outnumber the real counterexamples.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr

from cdro.core.arrays import Flags, Floats, Ints
from cdro.core.moments import unit
from cdro.groups.cavs import scale_for
from cdro.groups.ridge import Ridge

FEWEST = 10  # images of a group that others are compared with
APART = 3  # deviations between real counterexamples and wrong labels, to tell single images apart
NO_LEAD = 0.25  # as a group's mean
LOPSIDED = 3  # times as many of the lower hump's images as all other groups have
SPREAD = 1.2  # of real counterexamples' leads, at most and but for chance
PLAUSIBLE = 2  # as the lead of a wrong label
RIDDLED = 0.4  # of a minority's labels being wrong
SEVERAL = 5  # negative leads. Half of wrong labels have one, so they count those


@dataclass(frozen=True)
class LabelCheck:
    """`leads` say how far each minority image lies toward its class, from those that have its value.

    The unit is those classes' standard deviation, so a wrong label's is standard normal. Other
    images have infinity.
    """

    leads: Floats
    groups: Ints
    strangers: int = 0  # images whose value is no class's usual one, which no wrong label explains

    @property
    def least(self) -> float:
        """A lower bound on the minority's mean lead. It is infinite if labels cannot explain them."""
        own = self.leads[np.isfinite(self.leads)].clip(-2, 6)
        if not len(own) or self.strangers >= max(FEWEST, len(own)):
            return np.inf
        return float(own.mean() - 2 / np.sqrt(len(own)))

    @property
    def riddled(self) -> bool:
        """Whether much of the minority is wrong labels that cannot be told from the rest."""
        negative = self.leads[np.isfinite(self.leads) & ~self.wrong] < 0
        many = negative.sum() >= max(SEVERAL, RIDDLED / 2 * len(negative))
        return bool(many and self.least < np.inf)

    @property
    def possibly_wrong(self) -> Flags:
        return self.leads < PLAUSIBLE

    @property
    def wrong(self) -> Flags:
        """The images whose labels are plainly wrong: a hump below the rest, or a group with no lead.

        Wrong labels fall on all classes. A hump that is just one group, with some lead, is real: its
        class is hard to see at that value.
        """
        flags, rows = np.zeros(len(self.leads), bool), np.isfinite(self.leads)
        if rows.any():
            leads, groups = self.leads[rows], np.unique(self.groups[rows], return_inverse=True)[1]
            apart, sizes = _chance_of_no_lead(leads) > 0.5, np.bincount(groups)[groups]
            mean, square = (np.bincount(groups, own)[groups] / sizes for own in (leads, leads**2))
            low = np.bincount(groups, apart)[groups]
            one_hump = (sizes >= FEWEST) & (square - mean**2 < (APART / 2) ** 2)
            lopsided = low > LOPSIDED * (apart.sum() - low)
            flags[rows] = np.where(one_hump, (mean < NO_LEAD) | (apart & ~lopsided), apart)
        return flags

    @property
    def doubtful(self) -> Flags:
        """The lowest leads of groups that mix wrong labels with right ones, though no one is sure.

        Group DRO would give up other groups' accuracy until it got as many of those "right".
        """
        flags = np.zeros(len(self.leads), bool)
        for group in np.unique(self.groups[self.leads < 0]):
            leads = np.sort(self.leads[rows := self.groups == group])
            negative = np.sum(leads < 0)
            wide = leads.clip(-2, 6).std() > SPREAD + 1.5 / np.sqrt(len(leads))
            if wide and negative >= SEVERAL:
                # The cut leaves out the most wrong labels, less real counterexamples.
                wrong = min(2 * negative, len(leads)) * ndtr(leads)
                cut = leads[np.argmax(2 * wrong - np.arange(len(leads)))]
                flags[rows] = self.leads[rows] <= np.clip(cut, 0, APART)
        return flags

    def suspects_among(self, leads: Floats) -> Ints:
        """The positions of other images' negative leads, lowest first, and no commoner than here.

        A balanced test has many real counterexamples, and a classifier that saw few gives them no lead.
        """
        expected = np.mean(self.leads < 0) * len(leads)
        most = min(int(expected + 2 * np.sqrt(expected + 1)), np.sum(leads < 0))
        return np.argsort(leads, kind="stable")[:most]


@dataclass(frozen=True)
class Rivals:
    """A linear classifier of the classes, and how it votes on each one's typical images."""

    weights: Floats  # (width, classes), on features of unit length
    bias: Floats
    usual: Ints  # each class's value
    compared: Ints  # the classes that have enough typical images
    centres: Floats  # (compared, classes), of the votes less that class's own, as are the spreads
    spreads: Floats

    def leads(self, features: Floats, labels: Ints, values: Ints) -> Floats:
        """Of images that the classifier did not learn from."""
        return self.from_votes(self._votes(features), labels, values)

    def share_typical(self, features: Floats, values: Ints) -> float:
        """Of such images, those that it puts in a class whose usual value they have."""
        return float(np.mean(self.usual[self._votes(features).argmax(axis=1)] == values))

    def _votes(self, features: Floats) -> Floats:
        return unit(features) @ self.weights + self.bias

    def from_votes(self, votes: Floats, labels: Ints, values: Ints) -> Floats:
        leads, minority = np.full(len(labels), np.inf), labels < len(self.usual)
        minority[minority] = values[minority] != self.usual[labels[minority]]
        for rival, centre, spread in zip(self.compared, self.centres, self.spreads, strict=True):
            rows = np.flatnonzero(minority & (values == self.usual[rival]))
            lead = votes[rows, labels[rows]] - votes[rows, rival] - centre[labels[rows]]
            leads[rows] = np.minimum(leads[rows], lead / (spread[labels[rows]] + 1e-9))
        return leads


def check_labels(
    features: Floats, labels: Ints, values: Ints, units: Ints
) -> tuple[LabelCheck, Rivals]:
    weights, bias, votes = _classifier(features, labels, units)
    classes, count = labels.max() + 1, values.max() + 1
    groups = labels * count + values
    sizes = np.bincount(groups, minlength=classes * count).reshape(classes, count)
    usual, compared = sizes.argmax(axis=1), np.flatnonzero(sizes.max(axis=1) >= FEWEST)
    centres, spreads = np.zeros((2, len(compared), classes))
    for place, rival in enumerate(compared):
        typical = votes[groups == rival * count + usual[rival]]
        typical = typical - typical[:, [rival]]
        centres[place], spreads[place] = typical.mean(axis=0), typical.std(axis=0)
    rivals = Rivals(weights, bias, usual, compared, centres, spreads)
    strangers = int(np.isin(values, usual[labels], invert=True).sum())
    return LabelCheck(rivals.from_votes(votes, labels, values), groups, strangers), rivals


def _classifier(features: Floats, labels: Ints, units: Ints) -> tuple[Floats, Floats, Floats]:
    """Its weights and bias, and each image's votes as if it had been left out."""
    features, targets = unit(features), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    centre, scale = features.mean(axis=0), scale_for(features.std(axis=0))
    ridge = Ridge((features - centre) / scale, units)
    weights, votes = ridge.left_out(targets - targets.mean(axis=0))
    return weights / scale[:, None], -(centre / scale) @ weights, votes


def _chance_of_no_lead(leads: Floats) -> Floats:
    """Each one's probability of being standard normal, and not from a hump that lies well above."""
    wrong = (leads < APART / 2) * 0.9
    for _ in range(30):
        centre = np.average(leads, weights=1 - wrong)
        spread = max(np.sqrt(np.average((leads - centre) ** 2, weights=1 - wrong)), 1)
        below = np.minimum(leads, centre).clip(0)  # so that the odds only fall as the lead grows
        odds = (((below - centre) / spread) ** 2 - below**2) / 2 + np.log(spread)
        wrong = expit(odds + logit(wrong.sum() / (len(leads) + 1) + 1e-9)).clip(0, 1 - 1e-6)
    return wrong * (centre >= APART)
