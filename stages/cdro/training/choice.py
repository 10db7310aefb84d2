"""Which heads ship: those that learned from groups, those that ignore concepts, or the plain ones."""

from cdro.concepts.embedded import EmbeddedConcepts
from cdro.encoders.features import PIXELS
from cdro.groups.guidance import Guidance
from cdro.training.contest import Contest
from cdro.training.ignoring import Ignoring, erasing
from cdro.training.settings import RobustTraining
from cdro.training.task import Task, Trained

FEW = 3  # images
FEWEST = 3  # counterexamples of each class, with which a head that does not win still gets a say
DEAR = 0.03  # in accuracy. Where concept images cost more, they may show the class itself


def chosen(
    ours: Trained,
    blind: Ignoring,
    guidance: Guidance,
    contest: Contest,
    task: Task,
    settings: RobustTraining,
) -> Trained:
    """`ours` learned from groups. Kept from their shortcut, it leans more on any that made none."""
    if blind.nuisance and ours.history.stacked:  # it does both
        ours.history.ignored = [*blind.names]
        return ours
    if guidance.ungrouped:
        erased = erasing(task, contest.plan, guidance.ungrouped, settings)
        logits = contest.scored(erased.heads).logits
        if contest.holds(logits) and (blind.heads or contest.gains(logits)):
            return erased
        ours.history.refused_cost = blind.refused_cost
    if not settings.fallback:
        return ours
    found = _against_plain(ours, blind, contest, task)
    if guidance.scarce and not (guidance.ungrouped or found.history.ignored):
        return _steadied(found, guidance.scarce, contest, task, settings)
    return found


def _against_plain(ours: Trained, blind: Ignoring, contest: Contest, task: Task) -> Trained:
    plan, classes = contest.plan, len(task.index.classes)
    own, frozen = contest.scored(ours.heads), PIXELS not in task.inputs
    wins, alone = contest.wins(own.logits), contest.lead(own.logits)
    if wins and (alone > FEW or not frozen):
        return ours
    if blind.heads and not contest.holds(contest.scored(blind.heads).logits):
        blind = Ignoring([])
    if not wins:
        ours.history.refused_cost = blind.refused_cost
    if frozen:
        mean = contest.averaged(own, contest.plain)
        # One image is no evidence, and a few are only if the mean would lose some of them.
        if wins and alone > 1 and contest.repays(own.logits, alone - contest.lead(mean.logits)):
            return ours
        varied = plan.groups and plan.groups.counterexamples(classes, plan.rows) >= FEWEST
        if contest.no_worse(mean.logits) and ((wins and alone > 0) or (varied and not blind.heads)):
            ours.history.halved = True
            return ours._replace(heads=mean.heads)
    ours.history.fell_back = True
    return blind.in_place_of(contest.erm, ours.history)


def _steadied(
    found: Trained, scarce: EmbeddedConcepts, contest: Contest, task: Task, settings: RobustTraining
) -> Trained:
    """Averaged with a head that cannot see the `scarce` concepts, unless the plain one is better.

    A group's few images teach little, and an empty group nothing. Concept images speak for all.
    """
    own = contest.scored(found.heads) if found.heads else contest.plain
    erased = contest.scored(erasing(task, contest.plan, scarce, settings).heads)
    heads, logits = contest.averaged(own, erased)
    worth = contest.cost(logits) <= settings.max_cost or contest.gains(logits)
    if not (contest.no_worse(logits) and worth) or contest.lost(logits, own.logits) > DEAR:
        return found
    found.history.steadied = [*scarce]
    return found._replace(heads=heads)
