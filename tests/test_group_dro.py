import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cdro.groups.groups import Groups
from cdro.training.methods import Plan, even_groups
from cdro.training.objectives import GroupDROLoss


def naive_step(weights, losses, groups, sizes, step_size, adjustment):
    """The update as the paper writes it, one group at a time."""
    means = []
    for group in range(len(sizes)):
        own = [loss for loss, g in zip(losses, groups, strict=True) if g == group]
        means.append(sum(own) / len(own) if own else 0.0)
    grown = [
        weight * math.exp(step_size * (mean + adjustment / math.sqrt(size)))
        for weight, mean, size in zip(weights, means, sizes, strict=True)
    ]
    weights = [weight / sum(grown) for weight in grown]
    return weights, sum(weight * mean for weight, mean in zip(weights, means, strict=True))


@given(
    sizes=st.lists(st.integers(1, 10_000), min_size=1, max_size=8),
    step_size=st.floats(0, 0.5),
    adjustment=st.floats(0, 5),
    batch_size=st.integers(1, 12),
    seed=st.integers(0, 1000),
)
def test_agrees_with_a_naive_loop(sizes, step_size, adjustment, batch_size, seed):
    rng = np.random.default_rng(seed)
    dro, weights = GroupDROLoss(sizes, step_size, adjustment), [1 / len(sizes)] * len(sizes)
    for _ in range(10):
        losses = torch.tensor(rng.exponential(size=batch_size), requires_grad=True)
        groups = rng.integers(len(sizes), size=batch_size).tolist()
        weights, expected = naive_step(
            weights, losses.tolist(), groups, sizes, step_size, adjustment
        )
        loss = dro(losses, torch.tensor(groups))
        loss.backward()
        assert loss.item() == pytest.approx(expected, rel=1e-4)
        assert dro.weights.tolist() == pytest.approx(weights, rel=1e-4)
        slopes = [weights[group] / groups.count(group) for group in groups]
        assert losses.grad.tolist() == pytest.approx(slopes, rel=1e-4)


def test_a_group_comes_back_from_a_weight_that_would_underflow():
    dro, groups = GroupDROLoss([5, 5], step_size=1), torch.tensor([0, 1])
    dro(torch.tensor([1000.0, 0]), groups)
    dro(torch.tensor([0, 1000.0]), groups)
    assert dro.weights.tolist() == pytest.approx([0.5, 0.5])


def test_an_empty_group_has_no_weight():
    dro = GroupDROLoss([4, 0, 4], adjustment=2)
    assert dro(torch.tensor([1.0, 1.0]), torch.tensor([0, 2])).item() == pytest.approx(1)
    assert dro.weights[1] == 0


def test_evaluation_leaves_the_weights_alone():
    dro = GroupDROLoss([1, 1]).eval()
    assert dro(torch.tensor([9.0, 1.0]), torch.tensor([0, 1])).item() == pytest.approx(5)


def test_groups_are_drawn_evenly():
    groups, rows = Groups(list("abcd"), np.repeat([0, 1, 3], [900, 99, 1])), np.arange(1000)
    plan = Plan(np.zeros(1000), rows, rows, groups, even_groups(groups, rows, None))
    drawn = groups.sizes(plan.draw(30_000, np.random.default_rng(0)))
    assert drawn == pytest.approx([10_000, 10_000, 0, 10_000], rel=0.03)
