"""The Bayes-risk solver and backward induction agree, on tasks of every kind."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import rewardrate as rr
from rewardrate import cross_check

COINS = [[0.75, 0.25], [0.25, 0.75]]
DEADLINES = {
    "none": lambda rng, step: {},
    "hazard": lambda rng, step: {"hazard": rng.uniform(0.02, 0.3)},
    "fixed": lambda rng, step: {"deadline": step * rng.choice([9, 14.5])},
    "random": lambda rng, step: {"deadline": stats.gamma(4, scale=step * rng.uniform(1, 4))},
}
quick = settings(max_examples=3, derandomize=True, deadline=None, database=None)


def random_check(rng, hypotheses, deadline, horizon):
    count, step = len(hypotheses), rng.choice([1, 0.01])
    choices = rng.choice([count, 2])
    task = rr.Task(
        hypotheses,
        prior=rng.dirichlet(np.full(count, 8)),
        rewards=np.eye(choices)[np.arange(count) % choices] - 0.4 * rng.random((count, choices)),
        non_decision_time=step * rng.choice([0, 2, 3.4]),
        intertrial_time=step * rng.choice([0, 5]),
        error_delay=step * rng.choice([0, 8]),
        step_duration=step,
        **DEADLINES[deadline](rng, step),
    )
    costs = {}
    if rng.random() < 0.4:
        # A miss may cost less than a right answer, so that waiting the deadline out can pay.
        costs = {"error_costs": 1.2 - task.rewards, "deadline_costs": 2 * rng.random(count)}
    return cross_check(task, rng.uniform(0.015, 0.04) / step, horizon, **costs)


def random_table(rng, count):
    return 0.7 * rng.dirichlet(np.ones(3), count) + 0.3 * np.eye(3)[np.arange(count) % 3]


@pytest.mark.parametrize("deadline", DEADLINES)
@pytest.mark.parametrize("count", [2, 3, 4])
@quick
@given(seed=st.integers(0, 2**32))
def test_random_tables(count, deadline, seed):
    rng = np.random.default_rng([seed, count])
    check = random_check(rng, random_table(rng, count), deadline, 80)
    assert check.agrees
    assert abs(check.gap) <= min(check.gap_bound, 1e-4 * check.risk)


@pytest.mark.parametrize("count", [2, 3, 4])
@settings(quick, max_examples=2)
@given(seed=st.integers(0, 2**32), deadline=st.sampled_from(list(DEADLINES)))
def test_random_normals(count, seed, deadline):
    rng = np.random.default_rng([seed, count])
    means = rng.uniform(0.5, 1.2, count).cumsum()
    check = random_check(rng, [stats.norm(mean) for mean in means], deadline, 60)
    assert check.agrees
    assert abs(check.gap) <= min(check.gap_bound, 1e-4 * check.risk)


@pytest.mark.parametrize(
    "hypotheses",
    [
        [stats.expon(), stats.gamma(3)],
        [stats.norm(0, 1), stats.norm(0, 3), stats.norm(3, 1)],
        [stats.multivariate_normal(mean) for mean in ([0, 0], [1, 0], [0, 1])],
    ],
)
def test_other_densities(hypotheses):
    check = cross_check(rr.Task(hypotheses, deadline=2.5), 0.03, 2)
    assert check.agrees
    assert np.ptp(check.truncated_bounds) < 0.01 * check.risk


def test_late_stages_at_which_all_actions_nearly_tie_do_not_spoil_earlier_ones():
    task = rr.Task(
        [stats.expon(scale=3.1939), stats.expon(scale=5.1761)],
        prior=[0.769, 0.231],
        deadline=stats.gamma(4, scale=2.7923),
        non_decision_time=2,
    )
    errors = [[0.4721, 1.6943], [1.7477, 0.3126]]
    check = cross_check(task, 0.034, 80, error_costs=errors, deadline_costs=[1.5729, 0.0892])
    assert check.agrees
    assert np.ptp(check.truncated_bounds) < 1e-9


def test_truncated_risk_by_hand():
    # One toss is followed by a miss with chance 0.1, and otherwise by an error with chance 0.25.
    task = rr.Task(COINS, hazard=0.1)
    assert cross_check(task, 0.02, 0).truncated_risk == pytest.approx(0.5)
    assert cross_check(task, 0.02, 1).truncated_risk == pytest.approx(0.02 + 0.1 + 0.9 * 0.25)


def test_the_gap_falls_with_the_horizon_at_least_as_fast_as_the_deadline_comes():
    task = rr.Task([[0.6, 0.4], [0.4, 0.6]], hazard=0.05, non_decision_time=2)
    with np.errstate(all="raise"):
        checks = [cross_check(task, 0.001, horizon) for horizon in (1, 4, 16, 64)]
    assert (np.diff([check.gap for check in checks]) < 0).all()
    for check in checks:
        assert -1e-6 < check.gap <= check.gap_bound <= 0.95**check.horizon
    assert repr(pickle.loads(pickle.dumps(check))) == repr(check)


def test_bad_input():
    with pytest.raises(ValueError, match="build one with"):
        cross_check(COINS, 0.01, 10)
    with pytest.raises(ValueError, match="horizon"):
        cross_check(rr.Task(COINS), 0.01, -1)
    with pytest.raises(rr.SizeError, match="horizon"):
        cross_check(rr.Task(COINS), 0.01, 10**9)
