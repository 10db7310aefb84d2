"""Whether a model uses a shortcut, and whether training fixed that, for each class and in all."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from cdro.core.arrays import Flags, Floats
from cdro.evaluation.ranges import Sample
from cdro.storage.records import Record

Use = Literal["used", "not used", "cannot tell"]
Fix = Literal["yes", "partly", "no", "cannot tell"]
# A gap in accuracy of under SMALL is none, and one of over LARGE must never be passed as none.
SMALL, MIDDLE, LARGE = 0.05, 0.1, 0.2
FEWEST = 5  # counterexamples of a class, for any verdict on it
FEWEST_EACH = 3  # images in every group, for a reassuring one
MOST_DOUBT = 0.4  # for that too, unless the groups are evenly mixed
SURE, LIKELY = 0.95, 0.9


class ClassUse(Record):
    label: str
    verdict: Use
    measured: bool  # whether it has enough images for any verdict
    strongest: str  # the usual value, or with none the one that the model is best on
    weakest: str
    gap: tuple[float, float, float]  # between those: 5%, median and 95%
    needed: dict[str, int] = {}  # more images of each value that would likely settle it


def uses(sample: Sample, drawn: Floats, classes: list[str], values: list[str]) -> list[ClassUse]:
    """`drawn` has a model's accuracies, as `Sample.accuracies` gives them."""
    parts = zip(
        classes, drawn.swapaxes(0, 1), sample.count(), sample.usual, _can_clear(sample), strict=True
    )
    found = []
    for label, own, sizes, usual, clearable in parts:
        typical = np.median(own, axis=0)
        strongest = int(usual.argmax() if usual.any() else (typical - (sizes < FEWEST)).argmax())
        others = np.delete(np.arange(len(values)), strongest)
        gaps = own[:, [strongest]] - own[:, others]
        pooled = np.average(gaps, axis=1, weights=sizes[others] + 1e-9)
        seen = [pooled, *gaps.T[sizes[others] >= FEWEST]]
        verdict: Use = "cannot tell"
        if measured := bool(min(sizes[strongest], sizes[others].sum()) >= FEWEST):
            if any(np.mean(gap > SMALL) >= SURE for gap in seen):
                verdict = "used"
            elif clearable and _is_small(gaps.max(axis=1), np.ptp(own, axis=1)):
                verdict = "not used"
        # An empty group is the weakest only for want of any other.
        weakest = int((typical[others] + (sizes[others] < FEWEST_EACH)).argmin())
        bounds = np.quantile(gaps, [0.05, 0.5, 0.95], axis=0)
        if verdict == "used" and bounds[0, weakest] <= SMALL:  # then another value is the evidence
            weakest = int(bounds[0].argmax())
        low, middle, high = bounds[:, weakest].tolist()
        found.append(
            ClassUse(
                label=label,
                verdict=verdict,
                measured=measured,
                strongest=values[strongest],
                weakest=values[others[weakest]],
                gap=(low, middle, high),
            )
        )
    return found


def _can_clear(sample: Sample) -> Flags:
    """The classes that may get a reassuring verdict."""
    # Doubtful groups may be made up, and hide a rare one that fails. An even mix has no rare one.
    hides_none = sample.doubt <= MOST_DOUBT or sample.even
    return (sample.count().min(axis=1) >= FEWEST_EACH) & hides_none


def _is_small(gap: Floats, spread: Floats) -> bool:
    return bool(np.median(gap) < MIDDLE and np.mean(spread < LARGE) >= SURE)


def unless_used(use: ClassUse) -> ClassUse:
    """On images that may flatter a model, a gap still counts, and the lack of one does not."""
    withheld = {"verdict": "cannot tell", "needed": {}}
    return use if use.verdict == "used" else use.model_copy(update=withheld)


def any_use(verdicts: Iterable[Use]) -> Use:
    found = set(verdicts)
    return "used" if "used" in found else "not used" if found == {"not used"} else "cannot tell"


def fixes(
    sample: Sample, plain: Floats, robust: Floats, unchanged: list[Use]
) -> tuple[Fix, list[Fix]]:
    """For all the classes together, and for each.

    If the plain model was kept, `unchanged` has each class's verdict on it.
    """
    sizes, before, after = sample.count(), plain.min(axis=2), robust.min(axis=2)
    by_class = (robust * sizes).sum(axis=2) / (sizes.sum(axis=1) + 1e-9)
    average = np.maximum(by_class @ sizes.sum(axis=1) / sizes.sum(), robust.mean(axis=(1, 2)))
    shortfalls, gains = np.maximum(average[:, None], by_class) - after, after - before
    gain, measured = after.min(axis=1) - before.min(axis=1), sizes.sum(1) - sizes.max(1) >= FEWEST
    worse, clearable, each = _likely(gain < -SMALL), _can_clear(sample), list[Fix]()
    for label, (short, own) in enumerate(zip(shortfalls.T, gains.T, strict=True)):
        use = unchanged[label] if unchanged else None
        if not measured[label]:
            each.append("cannot tell")
        elif use == "used" or (worse and _likely(own < -SMALL)):
            each.append("no")
        elif use != "cannot tell" and clearable[label] and _is_small(short, short):
            each.append("yes")
        elif _likely(own > SMALL):
            each.append("partly")
        else:
            behind = _likely(own < MIDDLE) and np.mean(short > SMALL) >= SURE
            each.append("no" if behind else "cannot tell")
    if measured.all() and worse:
        return "no", each
    if set(each) == {"yes"}:
        return "yes", each
    if measured.all() and _likely(gain > SMALL):
        return "partly", each
    if "no" not in each:
        return "cannot tell", each
    # The draws of groups that are too small to grade would hide a gain in the worst of the others.
    old, new = (own.min(axis=(1, 2), where=sizes >= FEWEST, initial=1) for own in (plain, robust))
    return "partly" if _likely(new - old > SMALL) and not worse else "no", each


def _likely(draws: Flags) -> bool:
    return bool(draws.mean() >= LIKELY)
