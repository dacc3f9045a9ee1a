"""`solve` on discrete data, against the tree, published results and closed forms."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rewardrate import ConvergenceError, SizeError
from rewardrate.finite_horizon import solve, solve_tree, solve_unbounded

COINS = [[0.7, 0.3], [0.3, 0.7]]
LOSSES = [[0, 100], [100, 0]]


def random_table(rng, kind):
    count, symbols = rng.integers(2, 5), rng.integers(2, 4)
    if kind == "binomial":
        return stats.binom.pmf(np.arange(symbols), symbols - 1, rng.random((count, 1)))
    table = rng.dirichlet(np.full(symbols, 2.0), count)
    if kind == "zeros":
        table[np.arange(count), rng.integers(symbols, size=count)] *= rng.random(count) < 0.5
    if kind == "repeated":
        table[-1] = table[0]
    return table / table.sum(axis=1, keepdims=True)


def random_prior(rng, count):
    weights = rng.random(count) * (rng.random(count) < 0.8)
    weights[rng.integers(count)] += 0.2
    return weights / weights.sum()


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.sampled_from(["any", "binomial", "zeros", "repeated"]))
def test_sufficient_statistics_agree_with_the_tree(seed, kind):
    rng = np.random.default_rng(seed)
    table = random_table(rng, kind)
    (count, symbols), decisions = table.shape, rng.integers(1, 5)
    horizon = int(rng.integers(0, 8 if symbols == 2 else 6))
    losses = 30 * (rng.random((count, decisions)) + 2 * (1 - np.eye(count, decisions)))
    losses = losses + rng.choice([0, 3, 30]) * rng.normal(size=(horizon + 1, count, decisions))
    costs = rng.choice([0.05, 1]) * rng.random((horizon + 1, count))
    shared = {
        "loss_prior": random_prior(rng, count),
        "cost_prior": random_prior(rng, count),
        "min_samples": min(int(rng.integers(3)), horizon),
    }
    plan = solve(table, lambda n: losses[n], horizon, cost=lambda n: costs[n], **shared)
    tree = solve_tree(
        symbols,
        lambda history: losses[len(history)],
        horizon,
        conditional=lambda history: table,
        total_cost=lambda history: costs[1 : len(history) + 1].sum(axis=0),
        **shared,
    )
    weighed = (shared["loss_prior"] > 0) & (shared["cost_prior"] > 0)
    assert plan.risk == pytest.approx(tree.risk, rel=1e-10)
    assert plan.mean_samples[weighed] == pytest.approx(tree.mean_samples[weighed])
    assert plan.choice_probabilities[weighed] == pytest.approx(tree.choice_probabilities[weighed])
    assert plan.choice_probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "table",
    [
        stats.binom.pmf(np.arange(3), 2, [[0.2], [0.5], [0.8]]),
        np.array([[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.3, 0.1, 0.6]]),
        np.array([[0.6, 0.4, 0.0], [0.2, 0.5, 0.3]]),
    ],
)
@pytest.mark.parametrize("groups", [[1] * 6, [2, 3, 1]])
def test_applying_the_rule_to_every_sequence_gives_its_characteristics(table, groups):
    plan = solve(table, 60 * (1 - np.eye(len(table))), 6, group_size=groups)
    other = np.array([[0.25, 0.35, 0.4]])
    laws = np.vstack([table, other])
    ends = np.zeros((len(laws), 7, len(table)))
    for data in itertools.product(range(3), repeat=6):
        decision, samples = plan.apply(data)
        ends[:, samples, decision] += laws[:, data].prod(axis=1)
    for found, expected in [(plan, ends[:-1]), (plan.evaluate(other), ends[-1:])]:
        assert found.choice_probabilities == pytest.approx(expected.sum(axis=1))
        assert found.mean_samples == pytest.approx(expected.sum(axis=2) @ np.arange(7))
        by_size = expected.sum(axis=2)[:, found.sample_sizes]
        assert found.sample_size_probabilities == pytest.approx(by_size)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_long_horizons_agree_with_a_plain_recursion_on_heads(seed):
    """Losses fade into those of a miss, so that waiting may pay even when the truth is known."""
    rng = np.random.default_rng(seed)
    count, horizon, fading = rng.integers(2, 5), 150, rng.choice([1, 0.98, 0.9])
    chances, priors = rng.random((count, 1)), [random_prior(rng, count) for _ in range(2)]
    answered = 30 * (rng.random((count, 2)) + 2 * (1 - np.eye(count, 2)))
    missed, cost = rng.choice([0, 100]) * rng.random((count, 1)), rng.choice([0.01, 0.1, 1])

    def losses(n):
        return missed + fading**n * (answered - missed)

    value = np.full(horizon + 2, np.inf)
    for n in range(horizon, 0, -1):
        heads = np.arange(n + 1)
        joint = chances**heads * (1 - chances) ** (n - heads)
        stop = ((priors[0] * losses(n).T) @ joint).min(axis=0)
        value = np.minimum(stop, cost * priors[1] @ joint + value[1:] + value[:-1])
    table = np.hstack([1 - chances, chances])
    plan = solve(table, losses, horizon, loss_prior=priors[0], cost_prior=priors[1], cost=cost)
    assert plan.risk == pytest.approx(cost + value.sum(), rel=1e-10)


def test_a_group_of_coins_is_one_binomial():
    losses, chances = 500 * (1 - np.eye(3)), (0.3, 0.5, 0.7)
    grouped = solve([stats.bernoulli(p) for p in chances], losses, 120, group_size=10)
    summed = solve([stats.binom(10, p) for p in chances], losses, 12, cost=10)
    assert grouped.risk == pytest.approx(summed.risk, rel=1e-12)
    assert grouped.mean_samples == pytest.approx(10 * summed.mean_samples)


def test_published_kiefer_weiss_test():
    # From the results of Novikov and co-authors, github.com/tosinabase/Kiefer-Weiss.
    plan = solve(
        [stats.bernoulli(p) for p in (0.05, 0.15, 0.076846178793028)],
        [[0, 2 * 157.696751972207], [2 * 193.349705609267, 0], [0, 0]],
        211,
        loss_prior=[0.5, 0.5, 0],
        cost_prior=[0, 0, 1],
    )
    assert plan.choice_probabilities[[0, 1], [1, 0]] == pytest.approx([0.1006623448, 0.0996865604])
    assert plan.mean_samples[2] == pytest.approx(38.618882262587, rel=1e-10)
    assert plan.max_samples == 128


def test_boundaries_describe_what_apply_does():
    plan = solve([stats.poisson(2), stats.poisson(3)], LOSSES, 25)
    bounds = plan.boundaries
    assert bounds.statistic == "sum of the observations"
    for data in np.random.default_rng(0).poisson(2.5, (50, 25)):
        sums = np.append(0, data.cumsum())
        taken = np.argmax((sums < bounds.lower) | (sums > bounds.upper))
        assert plan.apply(data) == (sums[taken] > bounds.upper[taken], taken)
        assert plan.apply(data[: taken - 1]) == (None, taken - 1)


def gamblers_ruin(chance, loss):
    """The least risk of stopping when heads lead or trail by some number."""
    lead = np.arange(1, 500)
    error = 1 / (1 + (chance / (1 - chance)) ** lead)
    return (loss * error + lead * (1 - 2 * error) / (2 * chance - 1)).min()


def test_a_horizon_in_the_thousands_does_not_underflow():
    plan = solve([[0.55, 0.45], [0.45, 0.55]], 1e6 * (1 - np.eye(2)), 8000)
    assert plan.risk == pytest.approx(gamblers_ruin(0.55, 1e6), rel=1e-10)
    assert plan.apply([0, 1] * 2000) == (None, 4000)


def test_a_table_with_too_many_counts_falls_back_on_a_grid_for_two_hypotheses():
    table = np.random.default_rng(1).dirichlet(np.full(7, 4), 2)
    exact, long = solve(table, LOSSES, 12), solve(table, LOSSES, 60, rtol=1e-2)
    assert exact.error == (0, 0, 0)
    assert long.error.risk > 0
    # Forbidding a thirteenth observation brings the long problem back to the short one.
    barred = solve(table, lambda n: np.add(LOSSES, 100 * (n > 12)), 60, rtol=1e-3)
    assert abs(barred.risk - exact.risk) <= barred.error.risk + 1e-12


def test_the_limit_is_walds_test():
    plan = solve_unbounded(COINS, LOSSES, rtol=1e-9)
    assert plan.risk == pytest.approx(gamblers_ruin(0.7, 100), rel=1e-9)
    assert plan.error.risk <= 1e-9 * plan.risk


def test_a_pause_in_the_risk_is_not_taken_for_the_limit():
    def losses(n):
        return np.add(LOSSES, 1000 * (2 < n < 40))

    plan = solve_unbounded(COINS, losses, cost=0.01)
    assert plan.risk == pytest.approx(solve(COINS, losses, 1000, cost=0.01).risk)
    assert plan.mean_samples.min() > 39


def test_a_limit_out_of_reach_raises_with_the_best_test():
    with pytest.raises(ConvergenceError, match="raise max_horizon") as caught:
        solve_unbounded(COINS, LOSSES, max_horizon=12)
    assert caught.value.best.risk == solve(COINS, LOSSES, 12).risk
    with pytest.raises(ValueError, match="cost is 0"):
        solve_unbounded(COINS, LOSSES, cost=0)


def test_too_many_count_states_are_refused():
    table = np.random.default_rng(0).dirichlet(np.full(8, 20), 3)
    with pytest.raises(SizeError, match="count states"):
        solve(table, 1e4 * (1 - np.eye(3)), 500)
