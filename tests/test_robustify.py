import math
from itertools import product

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from torch import nn
from torch.nn.functional import softplus

from cdro.core.errors import CdroError
from cdro.wasserstein import logistic_risk, robustify
from cdro.wasserstein.costs import Cost
from worst_cases import DUALS, Linear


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


def added(problem, rho, **options):
    return (
        robustify(problem.loss, problem.model, rho, **options)(problem.x, problem.y).item()
        - problem.plain
    )


@pytest.mark.parametrize("noise", [1, 0], ids=["overlapping", "separated"])
@pytest.mark.parametrize("dimensions", [1, 2, 20, 200, 2000])
@pytest.mark.parametrize(
    ("loss", "power", "norm"),
    [("squared", 2, 2), *product(["hinge"], [1, 2], [2]), *product(["logistic"], [1, 2], DUALS)],
)
def test_the_defaults_find_the_exact_added_risk(loss, power, norm, dimensions, noise):
    problem = Linear(loss, dimensions, count=16, noise=noise, norm=norm)
    for rho in 0.01, 0.1, 2:
        assert 0.9 < added(problem, rho, power=power, norm=norm) / problem.exact(rho, power) < 1.01


@pytest.mark.parametrize("width", [1, 2])  # noise twice as wide as the radius still has a value
@pytest.mark.parametrize("dimensions", [2, 20, 200, 2000])
@pytest.mark.parametrize(("loss", "power"), [("logistic", 1), ("logistic", 2), ("squared", 2)])
def test_given_epsilon_and_sigma_it_finds_the_quadratures_added_risk(
    loss, power, dimensions, width
):
    problem = Linear(loss, dimensions, count=32)
    for epsilon in 1e-4, 1e-2, 1:
        ball = {
            "rho": 0.5,
            "epsilon": epsilon,
            "sigma": width / 2 / dimensions**0.5,
            "power": power,
        }
        assert added(problem, **ball) == pytest.approx(problem.entropic(**ball), rel=0.05)


@pytest.mark.parametrize("dimensions", [1, 2, 200])
@pytest.mark.parametrize(("loss", "power"), [("logistic", 1), ("squared", 2)])
def test_the_default_gradient_is_the_exact_risks(loss, power, dimensions):
    problem = Linear(loss, dimensions)
    weights, robust = problem.model.weight, robustify(problem.loss, problem.model, 0.5, power=power)
    plain = problem.loss(problem.model(problem.x), problem.y).mean()
    exact = (plain ** (1 / power) + 0.5 * weights.norm()) ** power
    base, expected = (torch.autograd.grad(v, weights, retain_graph=True)[0] for v in (plain, exact))
    for _ in range(3):  # later calls start from the last lambda
        (found,) = torch.autograd.grad(robust(problem.x, problem.y), weights)
        assert (found - expected).norm() < 0.1 * (expected - base).norm()


@pytest.mark.parametrize("dimensions", [20, 2000])
def test_with_many_classes_it_finds_the_two_whose_weights_are_furthest_apart(dimensions):
    torch.manual_seed(0)
    model, x, y = nn.Linear(dimensions, 10), torch.randn(64, dimensions), torch.arange(64) % 10
    loss = nn.CrossEntropyLoss(reduction="none")
    found = robustify(loss, model, 0.3)(x, y) - loss(model(x), y).mean()
    assert found.item() == pytest.approx(0.3 * torch.pdist(model.weight).max().item(), rel=0.1)


@pytest.mark.parametrize("dimensions", [2, 20])
def test_the_weights_keep_the_value_right_when_the_loss_curves_across_the_ray(dimensions):
    """|z|^2 about points of length 1 has a Gaussian integral in closed form."""
    epsilon, sigma = 0.2, 0.7 / dimensions**0.5

    def dual(price):
        precision = sigma**-2 + 2 * (price - 1) / epsilon
        spread = dimensions / 2 * math.log(precision * sigma**2)
        return price * 0.5**2 + 2 / epsilon / precision - epsilon * spread

    options = {"epsilon": epsilon, "sigma": sigma, "power": 2, "n_samples": 4000}
    robust = robustify(lambda z: z.square().sum(dim=1), None, 0.5, **options)
    expected = minimize_scalar(dual, bounds=(1, 100)).fun
    assert robust(torch.eye(dimensions)).item() - 1 == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("weight", [0.1, 10])
def test_moving_labels_are_used_where_they_are_the_cheaper_way(weight):
    problem = Linear("squared", 200)
    exact = (problem.plain**0.5 + 0.5 * max(problem.length, 1 / weight)) ** 2 - problem.plain
    assert added(problem, 0.5, power=2, label_weight=weight) == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_defaults_follow_the_units_of_the_loss_and_the_features(unit):
    problem = Linear("logistic", 20)
    robust = robustify(
        lambda x, y: unit * problem.loss(problem.model(unit * x), y), None, 0.5 / unit, power=2
    )
    found = robust(problem.x / unit, problem.y).item() / unit - problem.plain
    assert found == pytest.approx(problem.exact(0.5, 2), rel=0.02)


def bounded(z):
    return nn.functional.binary_cross_entropy(z, torch.zeros_like(z), reduction="none")


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("loss", [lambda z: (3 * z).exp(), lambda z: -(1 - z).log(), bounded])
def test_a_loss_that_explodes_or_ends_far_away_is_searched_nearby(loss, power):
    x = torch.full((8, 1), 0.5)
    found = robustify(loss, None, 0.02, power=power)(x)
    plain, moved, furthest = (loss(x + distance).mean() for distance in (0, 0.02, 0.1))
    assert 0.97 * (moved - plain) < found - plain < furthest - plain


@pytest.mark.parametrize("norm", DUALS)
def test_a_hinge_that_is_flat_at_every_point_is_found(norm):
    problem = Linear("hinge", 2000, noise=0, norm=norm)
    assert problem.plain == 0
    assert added(problem, 0.01, power=2, norm=norm) == pytest.approx(
        problem.exact(0.01, 2), rel=0.1
    )


def test_a_loss_with_no_gradient_still_has_a_value():
    robust = robustify(lambda z: torch.tensor(z.numpy()[:, 0]).abs(), None, 0.5, power=2)
    assert robust(torch.ones(8, 1)).item() == pytest.approx(1.5, rel=0.02)
    assert robustify(lambda z: z[:, 0] * 0, None, 0.5)(torch.ones(8, 3)).item() == pytest.approx(0)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_it_aims_as_well_with_gradients_turned_off(mode):
    problem = Linear("logistic", 200)
    with mode():
        problem.x, problem.y = problem.x.clone(), problem.y.clone()
        assert added(problem, 0.5) == pytest.approx(problem.exact(0.5, 1), rel=0.02)


def test_gradients_reach_the_inputs_and_the_search_leaves_none_behind():
    model, x, y = case(20)
    value = robustify(logistic, model, 0.5)(x.requires_grad_(), y)
    assert model.weight.grad is x.grad is None
    value.backward()
    assert x.grad.any(dim=1).all()


@pytest.mark.parametrize("count", [1, 32])
@pytest.mark.parametrize("hidden", [False, True])
def test_the_search_leaves_running_statistics_alone(hidden, count):
    torch.manual_seed(0)
    net = nn.Sequential(nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 1))
    robust = robustify(logistic, (lambda x: net(x)) if hidden else net, 0.1)
    robust(torch.randn(count, 5) / 10 + 10, torch.ones(count)).backward()
    assert net[0].running_mean == pytest.approx(torch.ones(5), abs=0.05)  # one update, by a tenth
    assert net[0].running_var.max() < 1


def test_samples_are_fresh_and_come_from_its_own_generator():
    model, x, y = case()
    states = torch.get_rng_state(), np.random.get_bit_generator().state["state"]["key"].copy()
    first, second = (robustify(logistic, model, 0.5, epsilon=0.01, seed=3) for _ in range(2))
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
        ({"rho": None}, "rho should be a number"),
        ({"norm": 3}, "norm should be"),
        ({"loss": lambda output, y: output.mean()}, "reduction='none'"),
        ({"loss": lambda output, y: output.log()}, "not finite"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    model, x, y = case()
    with pytest.raises(CdroError, match=message):
        robustify(**{"loss": logistic, "model": model, "rho": 1} | options)(x, y)


def test_arrays_are_refused_by_name():
    model, x, y = case()
    with pytest.raises(CdroError, match="torch tensors"):
        robustify(logistic, model, 1)(x.numpy(), y)
