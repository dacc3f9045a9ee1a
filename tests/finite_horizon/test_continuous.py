"""`solve` on continuous data, against closed forms, quadrature and simulation."""

import numpy as np
import pytest
from scipy import integrate, stats

from rewardrate import ConvergenceError, SizeError
from rewardrate.finite_horizon import solve, solve_unbounded

LOSSES = [[0, 100], [100, 0]]


def test_normal_kiefer_weiss_test_to_five_digits():
    plan = solve(
        [stats.norm(mean) for mean in (-0.1, 0.1, -0.016)],
        [[0, 2 * 621], [2 * 1042, 0], [0, 0]],
        846,
        loss_prior=[0.5, 0.5, 0],
        cost_prior=[0, 0, 1],
    )
    errors = plan.choice_probabilities[[0, 1], [1, 0]]
    assert errors == pytest.approx([0.1000422, 0.0499652], abs=1e-7)
    assert plan.mean_samples[2] == pytest.approx(150.0645, abs=1e-4)


def test_one_group_of_exponentials_is_the_neyman_pearson_test():
    plan = solve([stats.expon(scale=1), stats.expon(scale=2)], LOSSES, 7, group_size=7)
    cut = 14 * np.log(2)
    assert plan.boundaries.upper[-1] == pytest.approx(cut)
    below = stats.gamma.cdf(cut, 7, scale=[1, 2, 1.4])
    other = plan.evaluate([stats.expon(scale=1.4)])
    assert plan.choice_probabilities[:, 0] == pytest.approx(below[:2], abs=1e-6)
    assert abs(other.choice_probabilities[0, 0] - below[2]) <= other.error.choice_probabilities


def test_two_looks_at_three_normals_against_quadrature():
    means, losses = np.array([-1.0, 0.2, 1.5]), 30 * (1 - np.eye(3))
    middles = (means[1:] + means[:-1]) / 2

    def value(x):
        weights = stats.norm.pdf(x, means) / 3
        edges = np.concatenate([[-np.inf], 2 * middles - x, [np.inf]])
        right = stats.norm.cdf(edges[1:] - means) - stats.norm.cdf(edges[:-1] - means)
        return min((weights @ losses).min(), weights @ (1 + 30 * (1 - right)))

    expected = 1 + integrate.quad(value, -9, 10, epsabs=1e-8, epsrel=0, limit=200)[0]
    plan = solve([stats.norm(mean) for mean in means], losses, 2)
    assert abs(plan.risk - expected) <= plan.error.risk + 1e-8 < 1e-5


@pytest.mark.parametrize(
    "pair",
    [
        [stats.cauchy(0), stats.cauchy(1)],
        [stats.laplace(0), stats.laplace(0.7)],
        [stats.beta(0.5, 0.4), stats.beta(2, 1)],
        [stats.expon(), stats.norm(1, 1)],
        [stats.uniform(0, 1), stats.uniform(0, 1.3)],
    ],
    ids=lambda pair: pair[0].dist.name,
)
def test_any_pair_of_densities_against_simulation(pair):
    plan, rng, trials = solve(pair, LOSSES, 12, rtol=1e-3), np.random.default_rng(0), 500
    for index, law in enumerate(pair):
        outcomes = np.array([plan.apply(x) for x in law.rvs((trials, 12), random_state=rng)])
        expected = [plan.choice_probabilities[index, 1], plan.mean_samples[index]]
        allowed = 4 * outcomes.std(axis=0) / trials**0.5 + 0.005
        assert (np.abs(outcomes.mean(axis=0) - expected) <= allowed).all()


@pytest.mark.parametrize("family", [stats.norm, stats.logistic, lambda x: stats.expon(0, 1 + x)])
def test_the_stated_error_covers_the_distance_to_a_finer_grid(family):
    loose, tight = (solve([family(0), family(1)], LOSSES, 15, rtol=rtol) for rtol in (1e-2, 1e-7))
    for name in loose.error._fields:
        distance = np.abs(getattr(loose, name) - getattr(tight, name)).max()
        assert distance <= getattr(loose.error, name)
    assert tight.error.risk < loose.error.risk


def test_equivalent_experiments_have_one_risk():
    single = solve([stats.norm(0), stats.norm(1)], LOSSES, 10, cost=4)
    grouped = solve([stats.norm(0), stats.norm(0.5)], LOSSES, 40, group_size=4)
    vectors = [stats.multivariate_normal([0, 0]), stats.multivariate_normal([0.6, 0.8])]
    skewed = [stats.lognorm(1), stats.lognorm(1, scale=np.e)]
    for plan in (grouped, *(solve(pair, LOSSES, 10, cost=4) for pair in (vectors, skewed))):
        assert plan.risk == pytest.approx(single.risk, rel=1e-6)


def test_the_limit_has_walds_parallel_boundaries():
    bounds = solve_unbounded([stats.norm(0), stats.norm(1)], LOSSES).boundaries
    above = (bounds.upper - bounds.samples / 2)[1:6]
    assert above == pytest.approx(above[0], rel=1e-4)
    assert (bounds.lower - bounds.samples / 2)[1:6] == pytest.approx(-above)


def test_a_tolerance_out_of_reach_raises_with_the_best_test():
    with pytest.raises(ConvergenceError, match="pass an rtol") as caught:
        solve([stats.laplace(0), stats.laplace(1)], LOSSES, 2, rtol=1e-15)
    assert caught.value.best.error.risk < 1e-3


def test_densities_without_a_scalar_statistic_are_refused():
    with pytest.raises(SizeError, match="bin the observations"):
        solve([stats.norm(0, 1), stats.norm(0, 2), stats.norm(1, 1)], 1 - np.eye(3), 10)
