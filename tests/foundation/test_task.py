"""Tasks: their defaults, their timing, and what they refuse."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from scipy import stats

import rewardrate as rr

COINS = [[0.75, 0.25], [0.25, 0.75]]
VECTOR = stats.multivariate_normal


def test_defaults():
    task = rr.Task(COINS)
    assert task.prior.tolist() == [0.5, 0.5]
    assert task.rewards.tolist() == [[1, 0], [0, 1]]
    assert not task.has_deadline
    assert not task.error_delay.any()
    assert (task.non_decision_time, task.intertrial_time, task.step_duration) == (0, 0, 1)
    assert rr.Task(task.observations).observations is task.observations


def test_a_task_and_its_copies_are_immutable_and_leave_the_callers_arrays_alone():
    table, prior, rewards = np.array(COINS), np.array([0.3333333, 0.6666666]), np.eye(2)
    task = rr.Task(table, prior=prior, rewards=rewards)
    assert prior.tolist() == [0.3333333, 0.6666666]
    table[:] = prior[:] = rewards[:] = 0
    for each in (task, task.replace(), copy.deepcopy(task), pickle.loads(pickle.dumps(task))):
        assert each.prior == pytest.approx([1 / 3, 2 / 3], abs=1e-15)
        assert each.rewards.trace() == 2
        assert rr.update_belief(each.observations, [0.5, 0.5], 0) == pytest.approx(COINS[0])
        with pytest.raises(dataclasses.FrozenInstanceError):
            each.hazard = 0.5
        with pytest.raises(ValueError, match="read-only"):
            each.prior[0] = 1


def test_an_error_delay_follows_every_choice_but_the_best_rewarded():
    task = rr.Task(COINS, rewards=[[2, 1, 2], [0, 3, -1]], error_delay=5)
    assert task.error_delay.tolist() == [[0, 5, 0], [5, 0, 5]]
    assert task.replace(rewards=1).error_delay.tolist() == [[0, 5], [5, 0]]


def test_a_new_deadline_replaces_a_hazard():
    task = rr.Task(COINS, hazard=0.1).replace(deadline=3)
    assert task.hazard is None
    assert task.schedule(4).registered.tolist() == [1, 1, 1, 0, 0]
    assert not task.replace(deadline=None).has_deadline


@pytest.mark.parametrize(("delay", "steps"), [(0.29, 29), (0.07, 7), (0.57, 57), (0.295, 29)])
def test_times_within_rounding_of_a_whole_step_are_whole(delay, steps):
    task = rr.Task(COINS, step_duration=0.01, non_decision_time=delay, hazard=0.1)
    assert task.schedule(0).registered[0] == pytest.approx(0.9**steps)
    registered = task.replace(deadline=0.58).schedule(60).registered
    assert registered.sum() == 58 - steps


@pytest.mark.parametrize(
    ("limit", "law"),
    [
        ({"hazard": 0.2}, stats.geom(0.2)),
        ({"deadline": stats.poisson(4)}, stats.poisson(4)),
        ({"deadline": stats.gamma(3)}, stats.gamma(3)),
        ({"deadline": stats.Uniform(a=2, b=5)}, stats.uniform(2, 3)),
        ({"deadline": stats.truncate(stats.Normal(mu=3), 0, 4)}, stats.truncnorm(-3, 1, 3)),
    ],
)
def test_the_schedule_follows_the_definition_of_a_trial(limit, law):
    registered, added_time = rr.Task(COINS, non_decision_time=1.5, **limit).schedule(4)
    ends = 1.5 + np.arange(5)
    assert registered == pytest.approx(law.sf(ends))
    middles = (np.arange(5500) + 0.5) / 1000
    lasts = [law.sf(middles[middles < end]).sum() / 1000 for end in ends]
    assert added_time.cumsum() == pytest.approx(lasts, rel=1e-6)


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [
        ([[0.6, 0.5], [0.4, 0.6]], r"sums to 1.1 at index \[0\]"),
        ([[1.2, -0.2], [0.4, 0.6]], "cannot be negative"),
        ([[np.nan, 1], [0.4, 0.6]], "NaN"),
        ([[0.5, 0.5], [0.2, 0.3, 0.5]], "rectangular"),
        ([[0.5, 0.2], [0.3, 0.3], [0.2, 0.5]], "transpose"),
        ([0.6, 0.4], "a row of probabilities"),
        ([[0.6, 0.4]], "at least 2"),
        (stats.norm(), "give a list"),
        ({"left": stats.norm(), "right": stats.norm(1)}, "give a list"),
        ([stats.norm(0, -1), stats.norm()], r"\[0\] has invalid parameters"),
        ([stats.norm(), stats.norm(np.nan)], r"\[1\] has invalid parameters"),
        ([stats.poisson(-1), stats.poisson(1)], "invalid parameters"),
        ([stats.Normal(mu=0, sigma=-1), stats.Normal()], "invalid parameters"),
        ([stats.norm, stats.norm(1)], "call it with its parameters"),
        ([stats.Normal, stats.Normal()], "call it with its parameters"),
        ([stats.norm([0, 1]), stats.norm()], "array parameters"),
        ([stats.norm(), stats.poisson(1)], "discrete and continuous"),
        ([stats.norm(), [0.5, 0.5]], r"\[1\] is a list"),
        ([stats.norm(), VECTOR([0, 0])], "mixes multivariate"),
        ([VECTOR([0, 0]), VECTOR([0, 0, 0])], "different dimensions"),
        ([VECTOR([0, 0], np.ones((2, 2)), allow_singular=True)] * 2, "singular"),
        ([stats.multivariate_t([0, 0])] * 2, "scalar scipy distribution"),
        ([stats.geom(1e-8), stats.geom(0.5)], "outside the 1,048,576 values"),
    ],
)
def test_bad_hypotheses(hypotheses, message):
    with pytest.raises(ValueError, match=message) as caught:
        rr.Task(hypotheses)
    assert "hypotheses" in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": [0.5, 0.49]}, "prior sums to 0.99"),
        ({"prior": [1.5, -0.5]}, "prior contains -0.5"),
        ({"prior": [0.2, 0.3, 0.5]}, "prior has shape"),
        ({"prior": [[0.5, 0.5]]}, "prior has shape"),
        ({"prior": [np.nan, 1]}, "prior contains NaN"),
        ({"rewards": [1, 2, 3]}, "rewards has shape"),
        ({"rewards": np.inf}, "rewards contains an infinity"),
        ({"hazard": 1}, r"hazard is 1.*\[0, 1\)"),
        ({"hazard": -0.1}, "hazard is -0.1"),
        ({"hazard": 0.1, "deadline": 10}, "only one"),
        ({"deadline": 0}, "deadline is 0"),
        ({"deadline": stats.norm(1, 1)}, "deadline is negative"),
        ({"deadline": stats.gamma}, "deadline is a family"),
        ({"deadline": stats.gamma(-1)}, "deadline has invalid parameters"),
        ({"non_decision_time": -1}, "non_decision_time is -1"),
        ({"non_decision_time": "long"}, "non_decision_time must be a number"),
        ({"non_decision_time": 10, "deadline": 10}, "no choice can register"),
        ({"non_decision_time": 3, "deadline": stats.uniform(1, 2)}, "no choice can register"),
        ({"non_decision_time": 1070, "hazard": 0.5}, "no choice can register"),
        ({"intertrial_time": -1}, "intertrial_time is -1"),
        ({"error_delay": -1}, "error_delay contains -1"),
        ({"error_delay": [1, 2]}, "error_delay has shape"),
        ({"step_duration": 0}, "step_duration is 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        rr.Task(COINS, **options)
