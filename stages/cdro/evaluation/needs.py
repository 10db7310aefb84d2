"""How many more images would settle a verdict, if they were judged as those at hand are."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cdro.core.arrays import Flags, Ints
from cdro.evaluation.ranges import Sample
from cdro.evaluation.verdicts import FEWEST, ClassUse, Fix, fixes, uses

SIZES = 20, 40, 80, 160, 320  # of a group. The first is asked for where too few show anything


def uses_with_needs(
    sample: Sample, correct: Flags, classes: list[str], values: list[str]
) -> list[ClassUse]:
    def judged(own: Sample) -> list[ClassUse]:
        return uses(own, own.accuracies(correct), classes, values)

    found = judged(sample)
    verdicts = [use.verdict for use in found]
    lacking = _lacking(sample, verdicts, lambda own: [use.verdict for use in judged(own)])
    needs = (_named(values, own) for own in lacking)
    return [use.model_copy(update={"needed": own}) for use, own in zip(found, needs, strict=True)]


def needs_of_fixes(
    sample: Sample, plain: Flags, robust: Flags, found: list[Fix], groups: list[str]
) -> dict[str, int]:
    """`plain` and `robust` say which images each model got right."""

    def judged(own: Sample) -> list[Fix]:
        return fixes(own, own.accuracies(plain), own.accuracies(robust), [])[1]

    return _named(groups, _lacking(sample, found, judged).ravel())


def _lacking(
    sample: Sample, verdicts: Sequence[str], judge: Callable[[Sample], Sequence[str]]
) -> Ints:
    """(classes, values). A class whose verdict stays open at every size gets none."""
    sizes = sample.count()
    wanted = SIZES[0] * (sizes.min(axis=1) < FEWEST)
    for size in SIZES:
        open_ = np.equal(verdicts, "cannot tell") & (wanted == 0) & (sizes.min(axis=1) < size)
        if open_.any():
            growth = np.maximum(size / sizes.clip(FEWEST), 1).ravel()
            grown = replace(sample, weights=sample.weights * growth[sample.ids])
            wanted[open_ & np.not_equal(judge(grown), "cannot tell")] = size
    return 5 * np.ceil((wanted[:, None] - sizes).clip(0) / 5).astype(int)


def _named(names: list[str], counts: Ints) -> dict[str, int]:
    return {names[place]: int(counts[place]) for place in np.flatnonzero(counts)}
