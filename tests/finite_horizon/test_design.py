"""Designs from error rates, against a linear programme over all randomised tests."""

import numpy as np
import pytest
from scipy import optimize, stats

from rewardrate.finite_horizon import design, design_minimax, solve

COINS = [stats.bernoulli(p) for p in (0.3, 0.5, 0.397112)]


def least_mean_samples(chances, targets, horizon, priors):
    """The least, over all tests of coins, of the largest mean sample size under any of `priors`.

    The unknowns are the share of the paths to each (tosses, heads) that take each action there.
    """
    states = [(n, heads) for n in range(horizon + 1) for heads in range(n + 1)]
    tosses, heads = np.array(states).T
    chance = stats.binom.pmf(heads, tosses, np.array(chances)[:, None])
    count, decisions = len(states), len(targets)
    inflow = np.zeros((count, count))
    for index, (n, k) in enumerate(states[: -horizon - 1]):
        inflow[index + n + 1, index] = (n + 1 - k) / (n + 1)
        inflow[index + n + 2, index] = (k + 1) / (n + 1)
    balance = np.hstack([np.eye(count)] * decisions + [np.eye(count) - inflow, 0 * heads[:, None]])
    errors = [
        [*np.kron(1 - np.eye(decisions)[i], chance[i]), *0 * heads, 0] for i in range(decisions)
    ]
    sizes = [[*np.zeros(decisions * count), *(prior @ chance), -1] for prior in priors]
    bounds = [(0, 0 if n == 0 else 1) for n in tosses] * decisions
    bounds += [(0, 0 if n == horizon else 1) for n in tosses] + [(0, None)]
    return optimize.linprog(
        np.eye(len(bounds))[-1],
        errors + sizes,
        [*targets, *np.zeros(len(sizes))],
        balance,
        np.eye(count)[0],
        bounds,
    ).fun


@pytest.mark.parametrize(
    ("chances", "targets", "prior"),
    [
        ((0.2, 0.7), (0.05, 0.1), (0.5, 0.5)),
        ((0.2, 0.7, 0.45), (0.02, 0.1), (0, 0, 1)),
        ((0.1, 0.5, 0.9), (0.05, 0.15, 0.1), (0.2, 0.5, 0.3)),
        ((0.1, 0.5, 0.9), (0.01, 0.9, 0.01), (1, 0, 0)),
        ((0.0, 0.4), (0.3, 0.01), (0.5, 0.5)),
        ((0.2, 0.7), (0.4, 0.5), (0.5, 0.5)),
    ],
)
def test_no_randomised_test_is_quicker(chances, targets, prior):
    test = design([stats.bernoulli(p) for p in chances], targets, 20, cost_prior=prior)
    least = least_mean_samples(chances, targets, 20, [np.array(prior)])
    assert (1 - test.choice_probabilities.diagonal() <= np.multiply(targets, 1 + 1e-9)).all()
    assert test.mean_samples @ prior == pytest.approx(least, rel=2e-5)
    assert test.least_samples <= least * (1 + 1e-7)


def test_minimax_is_the_quickest_at_its_slowest():
    between = np.linspace(0.1, 0.6, 101)
    test = design_minimax(stats.bernoulli, [0.1, 0.6], [0.02, 0.1], 20)
    least = least_mean_samples([0.1, 0.6, *between], [0.02, 0.1], 20, np.eye(103))
    sizes = test.evaluate([[1 - p, p] for p in between]).mean_samples
    assert (test.error_rates <= np.array([0.02, 0.1]) * (1 + 1e-9)).all()
    assert [sizes.max(), test.mean_samples[2]] == pytest.approx([least, least], rel=2e-4)
    assert test.least_favourable == pytest.approx(between[sizes.argmax()], abs=0.005)


def test_symmetric_normals_are_slowest_midway():
    test = design_minimax(stats.norm, [0, 1], [0.05, 0.05], 25)
    midway = design([stats.norm(x) for x in (0, 1, 0.5)], [0.05, 0.05], 25, cost_prior=[0, 0, 1])
    assert test.least_favourable == pytest.approx(0.5, abs=0.01)
    assert test.mean_samples[2] == pytest.approx(midway.mean_samples[2], rel=2e-4)


def test_multipliers_give_the_same_test_through_solve():
    normals = [stats.norm(mean) for mean in (-0.5, 0, 0.5)]
    test = design(normals, [0.05, 0.1, 0.02], 100, group_size=10)
    plan = solve(normals, 3 * test.multipliers[:, None] * (1 - np.eye(3)), 100, group_size=10)
    assert (test.error_rates <= [0.05, 0.1, 0.02]).all()
    assert 1 - plan.choice_probabilities.diagonal() == pytest.approx([0.05, 0.1, 0.02], rel=1e-2)
    assert plan.risk == pytest.approx(test.risk, rel=1e-5)


def test_tiny_error_rates_keep_their_digits():
    test = design([[0.8, 0.2], [0.2, 0.8]], [1e-11, 1e-3], 150)
    errors = test.choice_probabilities[[0, 1], [1, 0]] / [1e-11, 1e-3]
    assert errors == pytest.approx(1, rel=1e-3)
    assert errors.max() <= 1 + 1e-9


def test_a_randomised_test_draws_its_rule_from_the_seed():
    test = design([[0.8, 0.2], [0.3, 0.7]], [0.1, 0.1], 12)
    rng = np.random.default_rng(0)
    outcomes = np.array([test.apply(x, rng=rng) for x in rng.binomial(1, 0.2, (2000, 12))])
    expected = [0.1, test.mean_samples[0]]
    assert (np.abs(outcomes.mean(axis=0) - expected) < 4 * outcomes.std(axis=0) / 2000**0.5).all()
    with pytest.raises(ValueError, match="needs rng"):
        test.apply([0, 1])


def test_a_rule_on_rounded_scores_is_evaluated_exactly():
    table = np.random.default_rng(3).dirichlet(np.full(40, 5), 2)
    test = design(table, [0.25, 0.3], 60, group_size=[1, 1, 58], randomize=False)
    assert "rounded" in test.boundaries.statistic
    assert test.error == (0, 0, 0)
    stops = [[test.apply([x, y]).decision is not None for y in range(40)] for x in range(40)]
    early = [row @ np.array(stops) @ row for row in table]
    assert test.sample_size_probabilities[:, :3].sum(axis=1) == pytest.approx(early, rel=1e-12)
    plan = solve(table, 2 * test.multipliers[:, None] * (1 - np.eye(2)), 60, group_size=[1, 1, 58])
    assert test.risk == pytest.approx(plan.risk, rel=1e-3)


def test_densities_whose_ratio_has_lumps_use_up_their_error_rates():
    test = design([stats.laplace(0), stats.laplace(1.9)], [0.05, 0.02], 20)
    assert (test.error_rates <= [0.05, 0.02]).all()
    assert test.error_rates == pytest.approx([0.05, 0.02], rel=1e-3)


def test_a_deterministic_test_costs_little_more():
    test = design(COINS, [0.05, 0.05], 150, cost_prior=[0, 0, 1], randomize=False)
    assert test.weights.tolist() == [1]
    assert test.error_rates.max() <= 0.05
    assert test.least_samples <= test.mean_samples[2] <= 1.01 * test.least_samples


def test_the_shortest_horizon_is_that_of_the_fixed_sample_test():
    normals = [stats.norm(0), stats.norm(0.5)]
    needed = int(np.ceil((2 * stats.norm.isf(0.05) / 0.5) ** 2))
    assert design(normals, [0.05, 0.05], needed).error_rates.max() <= 0.05
    with pytest.raises(ValueError, match=f"no test of at most {needed - 1} .* raise the horizon"):
        design(normals, [0.05, 0.05], needed - 1)


@pytest.mark.parametrize("rates", [0.05, [0.05], [0.05] * 4, [0, 0.05], [5, 5], [np.nan, 0.1]])
def test_bad_error_rates(rates):
    with pytest.raises(ValueError, match="error_rates"):
        design(COINS, rates, 100)


def test_bad_minimax_input():
    with pytest.raises(ValueError, match="family must be a function"):
        design_minimax(COINS, [0.3, 0.5], [0.1, 0.1], 100)
    with pytest.raises(ValueError, match="different numbers"):
        design_minimax(stats.bernoulli, [0.3, 0.3], [0.1, 0.1], 100)
