"""The linear models, against brute force, closed forms and a convex solver."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.special import logsumexp
from sklearn.datasets import load_wine, make_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cdro.core.errors import CdroError
from cdro.wasserstein import LinearRegression, LogisticRegression, logistic_risk
from cdro.wasserstein.ball import Ball
from cdro.wasserstein.multiclass import Entropic
from dense import brute_force


def problem(dimensions, count=6, seed=0):
    rng = np.random.default_rng(seed)
    theta, X = (
        rng.normal(size=dimensions) / dimensions**0.5,
        2 * rng.normal(size=(count, dimensions)),
    )
    return theta, X, (X @ theta + rng.normal(size=count) > 0).astype(int)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(("dimensions", "epsilon"), [(1, 0.05), (2, 0.01), (3, 0.3), (20, 0.02)])
def test_the_entropic_value_agrees_with_brute_force(dimensions, epsilon, power):
    theta, X, y = problem(dimensions)
    margins, length = ((2 * y - 1) * (X @ theta))[:, None], np.linalg.norm(theta)
    ball = {"rho": 0.5, "epsilon": epsilon, "sigma": 0.6 / dimensions**0.5, "power": power}
    expected = brute_force(lambda t: np.logaddexp(0, length * t - margins), dimensions, **ball)
    assert logistic_risk(theta, X, y, **ball) == pytest.approx(expected, abs=3e-5)
    assert logistic_risk(theta, X, 2 * y - 1, **ball) == logistic_risk(theta, X, y, **ball)


@given(
    st.sampled_from([1, 2, 5, 40, 2048]),
    st.sampled_from([0.01, 0.5, 32]),
    st.integers(1, 2),
    st.integers(0, 9),
)
def test_the_value_falls_with_epsilon_from_the_exact_one(dimensions, rho, power, seed):
    case = problem(dimensions, seed=seed)
    values = [logistic_risk(*case, rho=rho, epsilon=e, power=power) for e in np.logspace(-6, 4, 11)]
    exact = logistic_risk(*case, rho=rho, epsilon=0)
    assert np.diff([exact, *values]).max() < 1e-6
    assert values[-1] > logistic_risk(*case, rho=0, epsilon=0) - 1e-6
    if power == 1 and dimensions < 10 and rho > 0.1:
        assert values[0] == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epsilon": 0, "power": 2}, "power 1 only"),
        ({"rho": -1}, "rho should be"),
        ({"rho": 0}, "unbounded"),
        ({"power": 3}, "power should be"),
        ({"y": np.arange(6)}, "y should hold"),
        ({"theta": [1]}, "X should be"),
    ],
)
def test_a_wrong_argument_is_named(change, message):
    arguments = dict(zip(("theta", "X", "y"), problem(2), strict=True), rho=1, epsilon=1)
    with pytest.raises(CdroError, match=message):
        logistic_risk(**arguments | change)


@parametrize_with_checks(
    [
        kind(epsilon=epsilon)
        for kind in (LogisticRegression, LinearRegression)
        for epsilon in (0, 0.1)
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    search = GridSearchCV(
        pipeline, {"logisticregression__rho": [0.05, 50]}, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(*make_classification(random_state=0)).best_params_ == {
        "logisticregression__rho": 0.05
    }


@pytest.mark.parametrize("rho", [0.02, 0.2, 5])
@pytest.mark.parametrize("classes", [2, 4])
def test_an_exact_logistic_fit_agrees_with_a_convex_solver(classes, rho):
    X, y = make_classification(120, 8, n_informative=5, n_classes=classes, random_state=0)
    W, b = cp.Variable((8, classes)), cp.Variable((1, classes))
    logits = X @ W + np.ones((120, 1)) @ b
    losses = cp.log_sum_exp(logits, axis=1) - cp.sum(
        cp.multiply(np.eye(classes)[y], logits), axis=1
    )
    gaps = cp.hstack([cp.norm(W[:, j] - W[:, k]) for j in range(classes) for k in range(j)])
    best = cp.Problem(
        cp.Minimize(cp.mean(losses) + rho * cp.max(gaps)), [W[:, 0] == 0, b[0, 0] == 0]
    )
    ours = LogisticRegression(rho).fit(X, y)
    assert ours.risk_ == pytest.approx(best.solve(cp.CLARABEL), abs=1e-5)
    theirs = np.exp(logits.value - logsumexp(logits.value, axis=1, keepdims=True))
    assert ours.predict_proba(X) == pytest.approx(theirs, abs=2e-3)


@pytest.mark.parametrize("rho", [0, 0.3, 5])
@pytest.mark.parametrize("count", [60, 6])
def test_an_exact_least_squares_fit_agrees_with_a_convex_solver(count, rho):
    X, y = make_regression(count, 8, noise=20, bias=3, random_state=0)
    w, b = cp.Variable(8), cp.Variable()
    best = cp.Problem(cp.Minimize(cp.norm(X @ w + b - y) / count**0.5 + rho * cp.norm(w)))
    ours = LinearRegression(rho).fit(X, y)
    assert ours.risk_**0.5 == pytest.approx(best.solve(cp.CLARABEL), abs=1e-4)
    assert ours.predict(X) == pytest.approx(X @ w.value + b.value, abs=0.05)


def test_an_entropic_least_squares_fit_has_the_brute_force_value():
    theta, X, _ = problem(3, 20)
    y = X @ theta + np.sin(X[:, 0])
    ours = LinearRegression(0.3, 0.2).fit(X, y)
    errors, length = (ours.predict(X) - y)[:, None], np.linalg.norm(ours.coef_)
    expected = brute_force(lambda t: (errors + length * t) ** 2, 3, 0.3, 0.2, 0.3 / 3**0.5, 2)
    assert ours.risk_ == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("power", [1, 2])
def test_an_entropic_logistic_fit_minimises_the_risk(power):
    _, X, y = problem(2, 40)
    ball = {"rho": 0.4, "epsilon": 0.01, "power": power}
    best = minimize(
        lambda w: logistic_risk(w[:2], X, y, intercept=w[2], **ball), [1, 1, 0], method="COBYQA"
    )
    ours = LogisticRegression(**ball).fit(X, y)
    assert [*ours.coef_[0], *ours.intercept_] == pytest.approx(best.x, abs=5e-3)


@pytest.mark.parametrize("dimensions", [2, 6])
def test_the_sampled_multiclass_value_and_its_gradient(dimensions):
    theta, X, y = problem(dimensions)
    ball, rng = Ball.of(0.5, 0.1, 0.6 / dimensions**0.5, 1, 1), np.random.RandomState(0)
    # With a third class that is never likely, this is the binary problem.
    weights = np.array([0 * theta, theta, 0 * theta])
    value = Entropic(ball, weights.shape, 40_000, rng)(X @ weights.T - [0, 0, 50], weights, y)[0]
    assert value == pytest.approx(logistic_risk(theta, X, y, **vars(ball)), abs=5e-3)

    entropic, weights = Entropic(ball, weights.shape, 64, rng), rng.normal(size=weights.shape)
    _, by_logit, by_weight = entropic(X @ weights.T, weights, y)
    numeric = approx_fprime(
        weights.ravel(), lambda w: entropic(X @ w.reshape(3, -1).T, w.reshape(3, -1), y)[0], 1e-5
    )
    assert (by_logit.T @ X + by_weight).ravel() == pytest.approx(numeric, abs=1e-3)


def test_a_multiclass_entropic_fit_nears_the_exact_one_at_small_epsilon():
    X, y = load_wine(return_X_y=True)
    exact, near = (
        LogisticRegression(0.5, e).fit(StandardScaler().fit_transform(X), y) for e in (0, 1e-5)
    )
    assert near.risk_ == pytest.approx(exact.risk_, rel=0.1)
    assert np.linalg.norm(near.coef_) == pytest.approx(np.linalg.norm(exact.coef_), rel=0.2)
