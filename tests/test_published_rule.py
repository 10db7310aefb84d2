import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from cdro.groups.assignment import Detection
from cdro.groups.published import PublishedRule, one_against_rest


def naive_claims(features, cavs, seed):
    """For each image, the values that claim it, in order."""
    claims = [[] for _ in features]
    for value, cav in enumerate(cavs):
        scores = [[f @ cav / np.sqrt(f @ f) / np.sqrt(cav @ cav)] for f in features]
        mixture = GaussianMixture(len(cavs), random_state=seed).fit(scores)
        top = max(range(len(cavs)), key=lambda component: mixture.means_[component][0])
        for image, component in enumerate(mixture.predict(scores)):
            if component == top:
                claims[image].append(value)
    return claims


@pytest.mark.parametrize("values", [2, 3, 5])
def test_the_rule_agrees_with_a_naive_loop(values):
    rng = np.random.default_rng(values)
    features, cavs = rng.normal(size=(600, 8)), rng.normal(size=(values, 8))
    names, detection = list("abcde")[:values], Detection(shown=True, depth="penultimate")
    rule = PublishedRule(names, detection, cavs, seed=1)
    similarity = rule.similarity({"penultimate": features}, slice(None))
    codes = rule.posterior(similarity, np.zeros(600, int)).argmax(axis=1)
    claims = naive_claims(features, cavs, seed=1)
    assert any(len(claim) > 1 for claim in claims)
    assert all(code == claim[-1] for code, claim in zip(codes, claims, strict=True) if claim)
    unclaimed = {code for code, claim in zip(codes, claims, strict=True) if not claim}
    assert unclaimed == set(range(values))


def test_two_values_have_the_cavs_of_a_plain_logistic_regression():
    features, codes = np.random.default_rng(0).normal(size=(80, 5)), np.repeat([0, 1], 40)
    expected = LogisticRegression(max_iter=1000).fit(features, codes).coef_[0]
    assert one_against_rest(features, codes, 0) == pytest.approx(
        np.stack([-expected, expected]), abs=1e-3
    )
