"""Which heads ship: those that learned from groups, those that ignore concepts, or the plain ones."""

from cdro.concepts.embedded import EmbeddedConcepts
from cdro.encoders.features import PIXELS
from cdro.training.contest import Contest
from cdro.training.ignoring import Ignoring, erasing
from cdro.training.settings import RobustTraining
from cdro.training.task import Task, Trained

FEW = 3  # images
FEWEST = 3  # counterexamples of each class, with which a head that does not win still gets a say


def chosen(
    ours: Trained,
    blind: Ignoring,
    ungrouped: EmbeddedConcepts,
    contest: Contest,
    task: Task,
    settings: RobustTraining,
) -> Trained:
    """`ours` learned from groups, and the `ungrouped` concepts made none."""
    plan, classes = contest.plan, len(task.index.classes)
    if blind.nuisance and ours.history.stacked:  # it does both
        ours.history.ignored = [*blind.names]
        return ours
    if ungrouped:  # kept from one shortcut, a head would lean all the more on these
        erased = erasing(task, plan, ungrouped, settings)
        if contest.holds(erased.heads) and (blind.heads or contest.gains(erased.heads)):
            return erased
        ours.history.refused_cost = blind.refused_cost
    if not settings.fallback:
        return ours
    logits, frozen = contest.logits(ours.heads), PIXELS not in task.inputs
    wins, alone = contest.wins(logits), contest.lead(logits)
    if wins and (alone > FEW or not frozen):
        return ours
    blind = Ignoring([]) if blind.heads and not contest.holds(blind.heads) else blind
    if not wins:
        ours.history.refused_cost = blind.refused_cost
    if frozen:
        mean = contest.averaged(ours, logits)
        together = contest.lead(contest.logits(mean.heads))
        # One image is no evidence, and a few are only if the mean would lose some of them.
        if wins and alone > max(together, 1):
            return ours
        varied = plan.groups and plan.groups.counterexamples(classes, plan.rows) >= FEWEST
        if together >= 0 and ((wins and alone > 0) or (varied and not blind.heads)):
            return mean
    ours.history.fell_back = True
    return blind.in_place_of(contest.erm, ours.history)
