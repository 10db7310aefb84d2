"""From a model's failures to each class's candidates.

Phrases that fit a class's hard images are only leads. Each is given to group inference, as a search
would give it, and what that finds is named afresh, from images that differ in nothing else.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept
from cdro.concepts.vocabulary import Phrase
from cdro.core.arrays import Flags, Floats, Ints
from cdro.core.moments import centred, means_by, unit
from cdro.data.index import UNKNOWN, Attribute, Index
from cdro.discovery.candidates import KINDS, Candidate, Kind
from cdro.discovery.failures import Outcomes, Sample
from cdro.discovery.scores import Scores
from cdro.encoders.features import Features
from cdro.evaluation import ranges
from cdro.groups.cavs import readable
from cdro.groups.groups import Groups
from cdro.groups.joint import JointRule, fit_joint_rule

CHANCE = 0.05  # that any class has a phrase by chance alone
LEADS, EACH, EXAMPLES = 12, 3, 40  # leads in all and of a class, and the images of a lead's value
DISTINCT = 0.86  # separation. What shades into the class itself has had up to 0.84
SAME = 0.5  # the correlation within classes, from which two inferred attributes are one
FEWEST = 5  # images on each side
LEVEL = 0.02  # accuracies this close are alike
USUAL = 0.15  # the share of another class that a value must have, beyond its share of this one


@dataclass(frozen=True)
class Evidence:
    index: Index
    features: Features
    graded: Outcomes  # an even part of every class
    sample: Sample
    scores: Scores  # of the sample


def propose(evidence: Evidence) -> list[Candidate]:
    """Shortcuts first, and those with the surest gaps first among them."""
    sample, scores = evidence.sample, evidence.scores
    labels, hard = sample.outcomes.labels, sample.hard
    classes = np.unique(labels).tolist()
    chance = CHANCE / len(classes)
    usual = {c: [*scores.skewed((labels == c) & ~hard, (labels != c) & ~hard)][:1] for c in classes}

    found: list[Candidate] = []
    explained, named = np.zeros(len(labels), bool), np.zeros(len(scores.phrases), bool)
    for rule in _distinct_rules(evidence, _leads(evidence, chance)):
        similarity = rule.similarity(evidence.features, sample.outcomes.rows)
        values = rule.posterior(similarity, labels).argmax(axis=1)
        if any(names := scores.naming(values == 1, labels)):
            for candidate, value in _of_rule(evidence, rule, [_phrases(scores, n) for n in names]):
                found.append(candidate)
                explained |= (labels == candidate.label) & (values == value)
                named |= scores.alike[[*chain(*names)]].any(axis=0)
    for label, own in usual.items():
        found += [c for lead in own if not named[lead[0]] for c in _of_skew(evidence, label, lead)]
    for label in [*classes] * EACH:  # each phrase is sought among the images that none explains yet
        own = (labels == label) & ~explained
        others = scores.standing_out(own & hard, own & ~hard, chance)
        if lead := next((columns for columns in others if not named[columns[0]]), None):
            candidate = _of_hard_images(evidence, labels == label, lead)
            explained |= np.isin(sample.outcomes.rows, candidate.rows[0])
            found += [candidate] * (
                candidate.least_gap > 0 and min(map(len, candidate.rows)) >= FEWEST
            )
    return sorted(found, key=lambda one: ([*KINDS].index(one.kind), -one.least_gap))


def _leads(evidence: Evidence, chance: float) -> list[int]:
    """Each class's best in turn. Inference will test them, so a faint skew is enough."""
    scores, labels, hard = evidence.scores, evidence.sample.outcomes.labels, evidence.sample.hard
    by_class = []
    for own in (labels == label for label in np.unique(labels)):
        failing = scores.standing_out(own & hard, own & ~hard, chance)
        usual = scores.skewed(own & ~hard, ~own & ~hard, least=0.3)
        by_class.append(chain(*zip_longest(islice(failing, EACH), islice(usual, EACH - 1))))
    return [*dict.fromkeys(lead[0] for lead in chain(*zip_longest(*by_class)) if lead)][:LEADS]


def _phrases(scores: Scores, columns: list[int]) -> list[Phrase]:
    return [scores.phrases[column] for column in columns]


def _distinct_rules(evidence: Evidence, leads: list[int]) -> Iterator[JointRule]:
    """The attributes with two distinct values that the leads point to, each once."""
    features, graded, rules = readable(evidence.features), evidence.graded, []
    count = min(EXAMPLES, len(evidence.sample.hard) // 4)
    for lead in leads:
        ranked = evidence.sample.outcomes.rows[np.argsort(evidence.scores.relative[:, lead])]
        rows, codes = np.r_[ranked[:count], ranked[-count:]], np.repeat([0, 1], count)
        concept = EmbeddedConcept(
            ["0", "1"], codes, {d: a[rows] for d, a in features.items()}, "searched"
        )
        unknown = np.full(len(graded.rows), UNKNOWN)
        given = graded.rows, graded.labels, concept, unknown, True
        rule = fit_joint_rule(features, [*features], *given, DISTINCT, evidence.index.units)
        if (
            rule.detection.shown
            and (score := rule.detection.chosen)
            and score.separation >= DISTINCT
        ):
            rules.append((score.trust, rule))
    kept = np.empty((0, len(graded.rows)))
    for _, rule in sorted(rules, key=lambda pair: -pair[0]):
        contrast = unit(centred(_posterior(evidence, rule)[0], graded.labels).T[:1])
        if not (abs(kept @ contrast.T) > SAME).any():
            kept = np.vstack([kept, contrast])
            yield rule


def _posterior(evidence: Evidence, rule: JointRule) -> tuple[Floats, Floats]:
    """Of the graded images, with their positions along the CAVs."""
    similarity = rule.similarity(evidence.features, evidence.graded.rows)
    return rule.training_posterior(similarity, evidence.graded.labels), similarity[:, 0]


def _of_rule(
    evidence: Evidence, rule: JointRule, names: list[list[Phrase]]
) -> Iterator[tuple[Candidate, int]]:
    """Each class that does worse on one value, or seldom has one that others do, with that value."""
    graded, (posterior, similarity) = evidence.graded, _posterior(evidence, rule)
    index, values = replace(evidence.index, audited=graded.rows), posterior.argmax(axis=1)
    codes, suspect = np.full(len(index), UNKNOWN), np.zeros(len(index), bool)
    codes[graded.rows], suspect[graded.rows[rule.fitted]] = values, rule.check.leads < 0
    groups = Groups.of(index, {"": Attribute(rule.values, codes)})
    sizes, score = groups.sizes(graded.rows).reshape(-1, 2), rule.detection.chosen
    doubt = 1 - (score.trust if score else 0)
    drawn = ranges.Sample.of(index, groups, sizes, suspect, doubt).accuracies(graded.right)
    typical, shares = np.median(drawn, axis=0), sizes / sizes.sum(axis=1, keepdims=True).clip(1)
    enough = sizes.min(axis=1) >= FEWEST
    for label in np.flatnonzero(enough).tolist():
        own, gaps = graded.labels == label, drawn[:, label, ::-1] - drawn[:, label]
        worse = np.quantile(gaps, 0.05, axis=0) > 0
        value = int(worse.argmax() if worse.any() else shares[label].argmin())
        usual = shares[:, value].max() > shares[label, value] + USUAL
        helps = (typical[enough, value] > typical[enough, 1 - value] + LEVEL).any()
        kind: Kind = "shortcut" if usual or helps else "hard"
        if not worse.any():
            if (
                shares[:, value].max() < shares[label, value] + 0.5
                or sizes[label].min() < 2 * FEWEST
            ):
                continue
            kind = "possible shortcut"
        sides = [
            _clearest(graded, own & (values == v), similarity[:, v]) for v in (value, 1 - value)
        ]
        accuracy = drawn[:, label, value], drawn[:, label, 1 - value]
        yield (
            Candidate(label, kind, names[value], names[1 - value], accuracy, (sides[0], sides[1])),
            value,
        )


def _clearest(outcomes: Outcomes, flags: Flags, score: Floats) -> Ints:
    return outcomes.rows[flags][np.argsort(-score[flags], kind="stable")]


def _by_score(
    evidence: Evidence, own: Flags, kind: Kind, score: Floats, *names: list[int]
) -> Candidate:
    """Of the sampled images in `own`, those with a positive score are with the phrase."""
    sample, (these, those) = evidence.sample, (_phrases(evidence.scores, n) for n in names)
    accuracy = sample.accuracy(own, score > 0), sample.accuracy(own, score <= 0)
    outcomes = sample.outcomes
    rows = (
        _clearest(outcomes, own & (score > 0), score),
        _clearest(outcomes, own & (score <= 0), -score),
    )
    return Candidate(int(outcomes.labels[own][0]), kind, these, those, accuracy, rows)


def _of_skew(evidence: Evidence, label: int, lead: list[int]) -> Iterator[Candidate]:
    """For a mark that the words find, and the backbone too faintly to make groups of."""
    sample, score = evidence.sample, evidence.scores.relative[:, lead[0]]
    labels = sample.outcomes.labels
    own = labels == label
    score = (
        score - (np.median(score[own & ~sample.hard]) + np.median(score[~own & ~sample.hard])) / 2
    )
    taken = np.bincount(labels, sample.weights * (sample.outcomes.rivals == label))
    sides = [
        (own, -score, [], lead),
        *[(labels == taken.argmax(), score, lead, [])] * bool(taken.any()),
    ]
    found = [
        _by_score(evidence, flags, "shortcut", signed, *names) for flags, signed, *names in sides
    ]
    measured = [one for one in found if min(map(len, one.rows)) >= FEWEST]
    for one in measured:
        if one.ranges[0][0] < one.ranges[1][0] + LEVEL:
            yield one if one.least_gap > 0 else replace(one, kind="possible shortcut")
    if not measured:
        yield replace(found[0], kind="never varies")


def _of_hard_images(evidence: Evidence, own: Flags, lead: list[int]) -> Candidate:
    sample, score = evidence.sample, evidence.scores.relative[:, lead[0]]
    rest, hard = score[own & ~sample.hard], score[own & sample.hard]
    edge = max((rest.mean() + np.quantile(hard, 0.75)) / 2, rest.mean() + rest.std())
    means = means_by(score[~sample.hard, None], sample.outcomes.labels[~sample.hard])[:, 0]
    rival = np.bincount(
        sample.outcomes.rivals[own & sample.hard & (score >= np.median(hard))]
    ).argmax()
    usual = rival in sample.outcomes.labels and means[rival] > rest.mean() + rest.std() / 2
    return _by_score(
        evidence, own, "like another class" if usual else "hard", score - edge, lead, []
    )
