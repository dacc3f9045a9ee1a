"""Input that must give the right answer, and input that must be refused."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rewardrate import SizeError
from rewardrate.finite_horizon import design, solve

COINS = [[0.75, 0.25], [0.25, 0.75]]
LOSSES = np.array([[0.0, 100], [100, 0]])


@pytest.fixture(autouse=True)
def _strict_arithmetic():
    with np.errstate(all="raise"):
        yield


@pytest.mark.parametrize(
    ("hypotheses", "risk"),
    [
        ([stats.norm(), stats.norm()], 51),
        ([stats.norm(), stats.norm(1e-9)], 51),
        ([[0.5, 0.5], [0.5 + 1e-12, 0.5 - 1e-12]], 51),
        ([stats.norm(0), stats.norm(80)], 1),
        ([stats.uniform(0, 1), stats.uniform(2, 1)], 1),
        (np.eye(2), 1),
    ],
)
def test_useless_or_decisive_evidence_is_sampled_once(hypotheses, risk):
    plan = solve(hypotheses, LOSSES, 50)
    assert plan.risk == pytest.approx(risk)
    assert plan.max_samples == 1


def test_a_prior_on_a_vertex_answers_at_once():
    plan = solve([stats.norm(0), stats.norm(1)], LOSSES, 50, loss_prior=[0, 1], min_samples=0)
    assert (plan.risk, plan.apply([])) == (0, (1, 0))


@pytest.mark.parametrize(
    "hypotheses",
    [np.float32(COINS), pd.DataFrame(COINS, columns=["a", "b"]), np.insert(COINS, 1, 0, axis=1)],
)
def test_the_form_of_a_table_does_not_matter(hypotheses):
    plan = solve(hypotheses, pd.DataFrame(LOSSES), 20, loss_prior=pd.Series([0.5, 0.5]))
    assert plan.risk == pytest.approx(solve(COINS, LOSSES, 20).risk)


@pytest.mark.parametrize(("location", "scale", "unit"), [(1e9, 1, 1), (0, 1e-12, 1), (0, 1, 1e-12)])
def test_units_do_not_matter(location, scale, unit):
    plain = solve([stats.norm(0), stats.norm(1)], LOSSES, 10)
    normals = [stats.norm(location + mean * scale, scale) for mean in (0, 1)]
    plan = solve(normals, unit * LOSSES, 10, cost=unit)
    assert plan.risk / unit == pytest.approx(plain.risk)
    upper = (plan.boundaries.upper - location * np.arange(11)) / scale
    assert upper == pytest.approx(plain.boundaries.upper, abs=1e-4)


def test_a_tie_stops_and_takes_the_lowest_decision():
    assert solve(COINS, LOSSES / 25, 3, min_samples=0).apply([1, 1]) == (0, 0)


def test_data_on_an_infinite_density():
    plan = solve([stats.beta(0.5, 0.4), stats.beta(2, 2)], LOSSES, 5, rtol=1e-3)
    assert plan.apply([0.0]) == plan.apply([1.0]) == (0, 1)


@pytest.mark.parametrize(
    "hypotheses",
    [
        [stats.Normal(mu=1, sigma=2), stats.Normal(mu=3, sigma=2)],
        [stats.poisson(1), stats.poisson(3)],
        [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]],
    ],
)
def test_results_survive_pickling_and_copying(hypotheses):
    test = design(hypotheses, [0.1, 0.1], 12)
    for twin in (pickle.loads(pickle.dumps(test)), copy.deepcopy(test)):
        assert repr(twin) == repr(test)
        assert twin.apply([1, 2, 2, 2, 2], rng=0) == test.apply([1, 2, 2, 2, 2], rng=0)
        assert twin.evaluate(hypotheses).mean_samples == pytest.approx(test.mean_samples)
        assert twin.boundaries.cuts == test.boundaries.cuts


def test_arguments_are_left_alone_and_results_are_read_only():
    table, losses, prior = np.array(COINS), LOSSES.copy(), np.array([0.333333, 0.666666])
    plan = solve(table, losses, 10, loss_prior=prior)
    assert (table.tolist(), prior.tolist()) == (COINS, [0.333333, 0.666666])
    assert losses.flags.writeable
    assert not plan.mean_samples.flags.writeable


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"losses": [0, 1]}, "losses"),
        ({"losses": np.ones((3, 2))}, "each of the 2 hypotheses"),
        ({"losses": [[0, np.nan], [1, 0]]}, "losses contains NaN"),
        ({"losses": lambda n: np.ones((2, n + 1))}, "losses"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizon": np.inf}, "whole number"),
        ({"horizon": 0}, "raise the horizon"),
        ({"cost": -1}, "cannot be negative"),
        ({"cost": np.ones(10)}, "pass a function"),
        ({"loss_prior": [0.5, 0.6]}, "loss_prior sums to"),
        ({"cost_prior": [1, 0, 0]}, "cost_prior has shape"),
        ({"group_size": 0}, "group_size"),
        ({"group_size": [4, 4]}, "adds up to 8"),
        ({"rtol": 0}, "rtol"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        solve(**{"hypotheses": COINS, "losses": LOSSES, "horizon": 10} | arguments)


def test_bad_data():
    plan = solve([stats.bernoulli(0.3), stats.bernoulli(0.7)], LOSSES, 10)
    for data, message in [([np.nan], "NaN"), ([0, 2], "impossible"), ([[0, 1]], "one sequence")]:
        with pytest.raises(ValueError, match=message):
            plan.apply(data)
    with pytest.raises(ValueError, match="impossible under every hypothesis"):
        plan.evaluate([stats.poisson(1)])
    with pytest.raises(ValueError, match="same kind"):
        plan.evaluate([stats.norm()])


def test_a_deterministic_test_has_only_one_rule():
    with pytest.raises(ValueError, match="rule is 1"):
        solve(COINS, LOSSES, 10).boundaries_of(1)


def test_a_rule_on_counts_has_no_boundaries():
    plan = solve(0.1 + 0.7 * np.eye(3), 100 * (1 - np.eye(3)), 5)
    with pytest.raises(ValueError, match="use apply"):
        _ = plan.boundaries


@pytest.mark.parametrize(("mean", "horizon"), [(1, 10**12), (0.001, 100_000)])
def test_sizes_out_of_reach_are_refused(mean, horizon):
    with pytest.raises(SizeError, match="group_size"):
        solve([stats.norm(0), stats.norm(mean)], 1e7 * LOSSES, horizon)
