"""Portfolio, NewsVendor and Weber, against their duals written out for a convex solver."""

import math

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from cdro.core.errors import CdroError
from cdro.wasserstein import NewsVendor, Portfolio, Weber

RNG = np.random.default_rng(0)
RETURNS = RNG.normal(size=(30, 5)) * np.linspace(0.02, 0.2, 5) + np.linspace(0.01, 0.1, 5)
DEMAND = RNG.exponential(2, (31, 1))
SITES, WEIGHTS = RNG.normal(size=(8, 2)) * [3, 1] + 10, RNG.exponential(size=8)
DUALS = {"1": math.inf, "2": 2, "inf": 1}


def least(objective, constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


def portfolio_risk(shares, rho, eta, alpha, power, norm, C=None, d=None):
    tau, price, worst = cp.Variable(), cp.Variable(nonneg=True), cp.Variable(len(RETURNS))
    length = cp.Variable()
    rules = [shares >= -1e-9, cp.sum(shares) == 1, cp.norm(shares, DUALS[norm]) <= length]
    for slope, level in (1, eta), (1 + eta / alpha, eta - eta / alpha):
        line = level * tau - slope * RETURNS @ shares
        if power == 2:
            rules += [line + cp.quad_over_lin(slope * length / 2, price) <= worst]
        elif C is None:
            rules += [line <= worst, slope * length <= price]
        else:
            push = cp.Variable((len(RETURNS), len(d)), nonneg=True)
            rules += [line + cp.sum(cp.multiply(push, d - RETURNS @ C.T), axis=1) <= worst]
            rules += [cp.norm(row @ C + slope * shares, DUALS[norm]) <= price for row in push]
    return least(price * rho**power + cp.mean(worst), rules)


@pytest.mark.parametrize("norm", DUALS)
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(("rho", "eta", "alpha"), [(0.01, 0, 0.95), (0.02, 2, 0.2), (1, 0.5, 1)])
def test_a_portfolio_agrees_with_a_convex_solver(rho, eta, alpha, power, norm):
    ours = Portfolio(rho, eta, alpha, cost=f"t-NC-{power}-{norm}").fit(RETURNS)
    for shares in cp.Variable(5), cp.Constant(ours.coef_):
        expected = portfolio_risk(shares, rho, eta, alpha, power, norm)
        assert ours.risk_ == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("norm", DUALS)
def test_a_portfolio_with_bounded_returns_agrees_with_a_convex_solver(norm):
    C, settings = -np.eye(5), {"rho": 0.1, "eta": 1, "alpha": 0.2}
    support = {"C": C, "d": (RETURNS @ C.T).max(axis=0) + 0.02}
    ours = Portfolio(**settings, **support, cost=f"t-NC-1-{norm}").fit(RETURNS)
    for shares in cp.Variable(5), cp.Constant(ours.coef_):
        expected = portfolio_risk(shares, **settings, **support, power=1, norm=norm)
        assert ours.risk_ == pytest.approx(expected, abs=1e-5)
    assert ours.risk_ < Portfolio(**settings, cost=f"t-NC-1-{norm}").fit(RETURNS).risk_ - 0.01


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("rho", [0.01, 0.05, 0.2, 3])
@pytest.mark.parametrize(("k", "u"), [(5, 7), (1, 3), (3, 2)])
def test_a_newsvendor_agrees_with_a_convex_solver(k, u, rho, power):
    demand, ours = DEMAND[:, 0], NewsVendor(rho, k, u, f"t-NC-{power}-2").fit(DEMAND)
    for stock in cp.Variable(nonneg=True), ours.coef_:
        price, worst = cp.Variable(nonneg=True), cp.Variable(len(demand))
        push, rise = cp.Variable(len(demand), nonneg=True), cp.Variable(len(demand))
        rules = [
            k * stock + cp.multiply(push - u, demand) + rise <= worst,
            (k - u) * stock <= worst,
        ]
        if power == 1:
            rules += [cp.abs(push - u) <= price, rise == 0]
        else:  # (push - u) ** 2 <= 4 * price * rise
            rules += [cp.SOC(price + rise, cp.vstack([push - u, price - rise]))]
        expected = least(price * rho**power + cp.mean(worst), rules)
        assert ours.risk_ == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("rho", "kappa"), [(0.1, 10), (1, 1), (5, 0.3)])
def test_weber_agrees_with_a_convex_solver(rho, kappa):
    """Each site's bound is a quadratic that is nowhere negative on a quadrant: a copositive matrix."""
    place, price, worst, far = cp.Variable(2), cp.Variable(), cp.Variable(8), cp.Variable(8)
    rules = []
    for n, (site, weight) in enumerate(zip(SITES, WEIGHTS, strict=True)):
        matrix = [
            [price, kappa * price - 0.5, -weight / 2],
            [kappa * price - 0.5, kappa**2 * price, -far[n] / 2],
            [-weight / 2, -far[n] / 2, worst[n] - weight * far[n]],
        ]
        rules += [cp.norm(place - site) <= far[n], cp.bmat(matrix) >= cp.Variable((3, 3), PSD=True)]
    ours = Weber(rho, kappa).fit(SITES, WEIGHTS)
    assert ours.risk_ == pytest.approx(least(price * rho**2 + cp.mean(worst), rules), rel=1e-5)
    assert ours.position_ == pytest.approx(place.value, abs=5e-3)
    assert Weber(rho, cost=f"t-NLC-2-2-{kappa}").fit(SITES, WEIGHTS).risk_ == ours.risk_


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("weights", [WEIGHTS, np.r_[20, WEIGHTS[1:]]])
def test_weber_with_fixed_weights_agrees_with_a_convex_solver(weights, power):
    place, price = cp.Variable(2), cp.Variable(nonneg=True)
    plain = weights @ cp.hstack([cp.norm(place - site) for site in SITES]) / 8
    if power == 1:
        expected = least(plain + 0.5 * price, [weights <= price])
    else:
        expected = least(plain + 0.25 * price + cp.quad_over_lin(weights, 4 * price) / 8, [])
    ours = Weber(0.5, cost=f"t-NC-{power}-2").fit(SITES, weights)
    assert ours.risk_ == pytest.approx(expected, rel=1e-6)
    assert ours.position_ == pytest.approx(place.value, abs=2e-3)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda unit: Portfolio(0.02 * unit, 2, 0.2, cost="t-NC-1-2"), [RETURNS]),
        (lambda unit: NewsVendor(0.05 * unit, cost="t-NC-2-2"), [DEMAND]),
        (lambda unit: Weber(unit, unit), [SITES, WEIGHTS]),
    ],
)
def test_the_units_do_not_matter(make, data, unit):
    scaled = make(unit).fit(unit * data[0], *data[1:])
    assert scaled.risk_ / unit == pytest.approx(make(1).fit(*data).risk_, rel=1e-5)


@pytest.mark.parametrize(
    ("plain", "data"),
    [(Portfolio(0, 2, 0.25), [RETURNS]), (NewsVendor(0), [DEMAND]), (Weber(0), [SITES, WEIGHTS])],
)
def test_with_no_radius_the_risk_is_the_loss_that_a_search_scores(plain, data):
    assert plain.fit(*data).risk_ == pytest.approx(-plain.score(*data))
    assert np.isfinite(GridSearchCV(plain, {"rho": [0, 1]}, cv=2).fit(*data).best_score_)


@parametrize_with_checks([Portfolio(eta=1), NewsVendor(), Weber()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (Portfolio(alpha=0), [RETURNS], "alpha should be"),
        (Portfolio(eta=-1), [RETURNS], "eta should be"),
        (Portfolio(cost="t-NLC-1-1"), [RETURNS], "no labels"),
        (Portfolio(C=np.eye(5)), [RETURNS], "a row for each of d"),
        (Portfolio(C=np.eye(5), d=np.zeros(5)), [RETURNS], "rows of X break"),
        (Portfolio(C=np.eye(5), d=np.ones(5), cost="t-NC-2-2"), [RETURNS], "power 1 only"),
        (NewsVendor(), [-DEMAND], "Negative"),
        (NewsVendor(), [DEMAND[:, 0]], "Reshape"),
        (NewsVendor(k="5"), [DEMAND], "k should be"),
        (Weber(), [SITES, [None, *WEIGHTS[1:]]], "y contains NaN"),
        (Weber(), [SITES, -WEIGHTS], "weights, 0 or more"),
        (Weber(kappa=0), [SITES], "kappa should be"),
        (Weber(cost="t-NLC-1-2"), [SITES], "infinite"),
    ],
)
def test_a_wrong_argument_is_named(estimator, data, message):
    with pytest.raises(CdroError, match=message):
        estimator.fit(*data)


@pytest.mark.parametrize("estimator", [Portfolio, NewsVendor, Weber])
def test_a_column_of_dates_is_named_as_the_cause(estimator):
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=9), "a": np.arange(9.0)})
    with pytest.raises(CdroError, match="such as dates"):
        estimator().fit(table)
