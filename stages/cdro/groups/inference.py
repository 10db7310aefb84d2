"""Group inference: learn a labelling rule on the training images, and apply it to all."""

from dataclasses import replace
from functools import cache, partial
from typing import cast

import numpy as np

from cdro.concepts.embedded import EmbeddedConcept, EmbeddedConcepts
from cdro.core.arrays import Flags, Floats, Ints, chunks
from cdro.core.errors import choose
from cdro.data.index import UNKNOWN, Attributes, Index
from cdro.encoders.features import Features
from cdro.groups.assignment import Assignment, Detection, InferredAttribute
from cdro.groups.cavs import readable
from cdro.groups.joint import MOST_CHECKED, JointRule, fit_joint_rule
from cdro.groups.mixture import with_known
from cdro.groups.published import PublishedRule, fit_published_rule
from cdro.groups.second_look import (
    CLEAR,
    SECOND_LOOK,
    Look,
    View,
    for_classes,
    promises_more,
    with_look,
)
from cdro.groups.settings import LabelSettings

Rule = JointRule | PublishedRule
Rules = dict[str, Rule]  # by attribute


def fit_cavs(
    index: Index,
    features: Features,
    concepts: EmbeddedConcepts,
    known: Attributes,
    settings: LabelSettings,
    look: Look,
) -> Rules:
    """Each attribute's CAVs, with the rule that turns positions along them into values."""
    rows, rules, look = index.training, {}, cache(look)
    fit = partial(
        fit_rule, rows=rows, labels=index.labels[rows], settings=settings, units=index.units
    )
    may_look = settings.rule == "joint" and not settings.depth
    for name, concept in concepts.items():
        checked = known[name].codes[rows] if name in known else None
        # A few checked values raise the trust, and a look that was wanted without them still helps.
        few = may_look and checked is not None and np.mean(checked != UNKNOWN) < MOST_CHECKED
        rule = fit(features, concept=concept, known=None if few else checked)
        view, said = _view_for(name, concept, rule.detection, look) if may_look else (None, "")
        if view:
            both = replace(concept, features=with_look(concept.features, view.concepts[name]))
            rule = fit(with_look(features, view.images()), concept=both, known=checked)
            rule = replace(cast("JointRule", rule), kept={SECOND_LOOK: view.images()})
        elif few:
            rule = fit(features, concept=concept, known=checked)
        rules[name] = replace(rule, detection=rule.detection.model_copy(update={"look": said}))
    return rules


def _view_for(
    name: str, concept: EmbeddedConcept, found: Detection, look: Look
) -> tuple[View | None, str]:
    """A second one, if it is worth reading, and what the summary says of that."""
    if not (doubt := _doubt(found)) or not (view := look()):
        return None, ""
    if isinstance(view, str):
        return None, f"not taken: {view}"
    if found.like_class or promises_more(view.concepts[name], concept):
        return view, f"taken, since {doubt}"
    return None, "not taken: it tells the concept images apart no better"


def _doubt(found: Detection) -> str:
    """Any reason for a second look."""
    if found.like_class:
        return "counterexamples looked like wrong labels"
    score = found.chosen
    return f"trust was {score.trust:.2f}" if score and score.trust < CLEAR else ""


def fit_labels(index: Index, features: Features, rules: Rules, known: Attributes) -> Assignment:
    inferred, (train, *others) = {}, index.parts
    for name, rule in rules.items():
        scores = similarities(rule, features)
        posterior = np.full(scores[:, 0].shape, 1 / len(rule.values))
        posterior[train] = rule.training_posterior(scores[train], index.labels[train])
        for rows in others:
            posterior[rows] = rule.posterior(scores[rows], index.labels[rows])
        checked = known[name].codes if name in known else np.full(len(index), UNKNOWN)
        detection = rule.detection.model_copy(update={"checked": int(np.sum(checked != UNKNOWN))})
        posterior = with_known(posterior, checked)
        doubt = np.sort(posterior)[:, :-1].sum(axis=1)
        if isinstance(rule, JointRule):
            doubt[train[rule.fitted]] = rule.doubt
        curves = rule.components(scores[train])
        flags = _label_flags(rule, index, features, posterior.argmax(axis=1))
        inferred[name] = InferredAttribute(
            rule.values, detection, posterior, doubt, scores[:, 0], curves, **flags
        )
    return Assignment(inferred)


def _label_flags(rule: Rule, index: Index, features: Features, values: Ints) -> dict[str, Flags]:
    """Images that the fit did not see can be suspect, which widens ranges and leaves nothing out."""
    wrong, doubtful, questioned, suspect = np.zeros((4, len(index)), bool)
    if isinstance(rule, JointRule) and rule.rivals:
        deepest = for_classes({**features, **rule.kept})
        check, seen = rule.check, index.training[rule.fitted]
        wrong[seen], doubtful[seen], suspect[seen] = check.wrong, check.doubtful, check.leads < 0
        questioned[seen] = check.possibly_wrong & rule.detection.like_class
        for rows in (np.setdiff1d(part, seen) for part in index.parts):
            batches = (rows[part] for part in chunks(len(rows), 8192))
            leads = [rule.rivals.leads(deepest[b], index.labels[b], values[b]) for b in batches]
            suspect[rows[check.suspects_among(np.concatenate([[], *leads]))]] = True
    return {
        "mislabelled": wrong,
        "doubtful": doubtful,
        "questioned": questioned,
        "suspect": suspect,
    }


def fit_rule(
    features: Features,
    rows: Ints,
    labels: Ints,
    concept: EmbeddedConcept,
    settings: LabelSettings,
    known: Ints | None = None,
    units: Ints | None = None,
) -> Rule:
    """Learn one attribute from the images in `rows`, which have these `labels` and `known` values."""
    features = readable(features)
    depths = [choose("labels.depth", settings.depth, features)] if settings.depth else [*features]
    if settings.rule == "published":
        return fit_published_rule(concept, depths[-1], settings.seed)
    known = np.full(len(rows), UNKNOWN) if known is None else known
    given = rows, labels, concept, known, settings.check_labels
    return fit_joint_rule(features, depths, *given, units=units)


def similarities(rule: Rule, features: Features) -> Floats:
    """(images, readings, values): the position along each value's CAV."""
    parts = chunks(len(next(iter(features.values()))), 8192)
    return np.concatenate([rule.similarity(features, part) for part in parts])
