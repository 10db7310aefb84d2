import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import softplus

from cdro.core.errors import CdroError
from cdro.wasserstein import logistic_risk, robustify
from cdro.wasserstein.costs import Cost


def logistic(output, y):
    return softplus(-y * output[:, 0])


def case(dimensions=2, count=8):
    torch.manual_seed(0)
    model = nn.Linear(dimensions, 1, bias=False).double()
    return model, torch.randn(count, dimensions).double(), torch.randn(count).sign().double()


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("dimensions", [2, 20])
def test_the_value_and_gradient_converge_to_the_quadratures_without_bias(dimensions, power):
    model, x, y = case(dimensions)
    ball = {"rho": 0.5, "epsilon": 0.1, "sigma": 0.6 / dimensions**0.5, "power": power}
    value = robustify(logistic, model, n_samples=20_000, **ball)(x, y)
    value.backward()
    theta, step = model.weight.numpy(force=True)[0], 1e-4 * np.eye(dimensions)[0]
    less, same, more = (logistic_risk(theta + n * step, x, y, **ball) for n in (-1, 0, 1))
    assert value.item() == pytest.approx(same, abs=3e-3)
    assert model.weight.grad[0, 0].item() == pytest.approx((more - less) / 2e-4, abs=5e-3)


@pytest.mark.parametrize(("norm", "dual"), [(1, 3), (2, 10**0.5), (math.inf, 4)])
def test_a_linear_loss_tends_to_the_dual_norm_so_moves_are_never_free(norm, dual):
    robust = robustify(
        lambda x: x @ torch.tensor([3.0, -1]),
        None,
        0.5,
        norm=norm,
        power=2,
        epsilon=1e-4,
        sigma=0.5,
        n_samples=20_000,
    )
    assert robust(torch.zeros(4, 2)).item() == pytest.approx(0.5 * dual, rel=0.03)
    assert robust.lambda_ == pytest.approx(dual, rel=0.1)


def test_labels_move_only_when_the_cost_lets_them():
    def value(cost):
        robust = robustify(lambda _, y: y, None, 0.5, cost=cost, epsilon=1e-4, n_samples=20_000)
        return robust(torch.zeros(4, 1), torch.ones(4)).item()

    assert value("t-NC-2-2") == pytest.approx(1, abs=1e-3)
    assert value("t-NLC-2-2-4") == pytest.approx(1 + 0.5 / 4, abs=0.01)
    assert Cost.parse("t-NC-1-2") == Cost(norm=2, power=1)
    assert Cost.parse("t-NC-2-inf") == Cost(norm=math.inf, power=2)


@pytest.mark.parametrize("norm", [1, 2, math.inf])
@pytest.mark.parametrize("dimensions", [1, 20, 2048])
def test_the_default_noise_is_always_bounded_and_finite(dimensions, norm):
    model, x, y = case(dimensions, count=1)
    robust = robustify(logistic, model.float(), 0.1, norm=norm, epsilon=1e-6, n_samples=2)
    values = torch.stack([robust(100 * x.float(), y.float()) for _ in range(30)])
    assert values.isfinite().all()


def test_a_radius_that_the_samples_cannot_meet_is_refused():
    model, x, y = case(20)
    with pytest.raises(CdroError, match=r"(?s)unbounded.*lower sigma"):
        robustify(logistic, model, 0.1, sigma=1)(x, y)


def test_samples_are_fresh_and_come_from_its_own_generator():
    model, x, y = case()
    states = torch.get_rng_state(), np.random.get_bit_generator().state["state"]["key"].copy()
    first, second = (robustify(logistic, model, 0.5, seed=3) for _ in range(2))
    values = [robust(x, y).item() for robust in (first, first, second, second)]
    assert values[0] == values[2] != values[1] == values[3]
    assert torch.equal(torch.get_rng_state(), states[0])
    assert (np.random.get_bit_generator().state["state"]["key"] == states[1]).all()


@pytest.mark.parametrize("training", [True, False])
def test_the_models_mode_and_frozen_layers_are_left_alone(training):
    model = nn.Sequential(nn.Conv2d(3, 2, 2).requires_grad_(False), nn.Flatten(), nn.Linear(18, 3))
    robust = robustify(nn.CrossEntropyLoss(reduction="none"), model.train(training), 0.5)
    robust(torch.rand(5, 3, 4, 4), torch.arange(5) % 3).backward()
    assert model.training == training
    assert [p.grad is not None for p in robust.parameters()] == [False, False, True, True]
    assert robust.train(not training).model.training != training


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "no closed form"),
        ({"cost": "NC-1"}, "should read like"),
        ({"cost": "t-NC-1-2", "power": 2}, "not both"),
        ({"norm": 3}, "norm should be"),
        ({"loss": lambda output, y: output.mean()}, "reduction='none'"),
        ({"loss": lambda output, y: output.log()}, "not finite"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    model, x, y = case()
    with pytest.raises(CdroError, match=message):
        robustify(**{"loss": logistic, "model": model, "rho": 1} | options)(x, y)
