"""Awkward input gives the right answer, and bad input a clear error."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rewardrate as rr
from rewardrate import _simulation
from rewardrate._evaluation import refine, stopping

NORMALS = rr.Task([stats.norm(1), stats.norm(0)], non_decision_time=5)
WALD = rr.ThresholdPolicy(0.1, 0.9)
RUNS = [rr.evaluate, lambda *arguments, **named: rr.simulate(*arguments, 100, rng=0, **named)]


@pytest.mark.parametrize(("location", "scale"), [(1e9, 1), (0, 1e-12), (-3, -7)])
def test_units_do_not_matter(location, scale):
    laws = [stats.norm(location + scale * mean, abs(scale)) for mean in (1, 0)]
    with np.errstate(all="raise"):
        result = rr.evaluate(NORMALS.replace(hypotheses=laws, rewards=1e-12), WALD)
        assert_allclose(result.reward_rate, 1e-12 * rr.evaluate(NORMALS, WALD).reward_rate)


@pytest.mark.parametrize(
    "hypotheses",
    [
        [stats.norm(0), stats.norm(80)],
        [stats.norm(0), stats.norm(1e6)],
        [stats.uniform(0), stats.uniform(2)],
        np.array([[1, 0, 0], [0, 0, 1]], np.float32),
    ],
)
def test_one_look_settles_it(hypotheses):
    task = NORMALS.replace(hypotheses=hypotheses)
    with np.errstate(all="raise"):
        for run in RUNS:
            assert_allclose(run(task, WALD).reward_rate, 1 / 6)


def test_beliefs_that_cannot_move():
    same = NORMALS.replace(hypotheses=[stats.norm()] * 2, hazard=0.01)
    assert_allclose(rr.evaluate(same, WALD).mean_duration, 100)
    certain = rr.evaluate(NORMALS.replace(prior=[0, 1]), rr.FixedSamplePolicy(5))
    assert_allclose(certain.choice_probabilities, [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("task", "policy"),
    [
        (NORMALS, rr.ThresholdPolicy(-np.inf, np.inf)),
        (NORMALS, rr.ThresholdPolicy(-np.inf, 0.9)),
        (NORMALS, rr.MSPRTPolicy(1)),
        (rr.Task([[0.5, 0.5]] * 2), WALD),
    ],
)
@pytest.mark.parametrize("run", RUNS)
def test_a_rule_that_never_stops_is_an_error(task, policy, run, monkeypatch):
    monkeypatch.setattr(stopping, "MAX_WORK", 1e7)
    monkeypatch.setattr(_simulation, "_IDLE_LIMIT", 1e6)
    with pytest.raises(rr.ConvergenceError, match="never"):
        run(task, policy)


@pytest.mark.parametrize("run", RUNS)
def test_a_level_that_twins_cannot_reach_is_recognised(run):
    twins = rr.Task([stats.norm(-0.3), stats.norm(0), stats.norm(0)], non_decision_time=5)
    with pytest.raises(rr.ConvergenceError, match=r"never stops, with chance .* hypothesis [12]"):
        run(twins, rr.MSPRTPolicy(0.9))


def test_a_tolerance_out_of_reach_carries_the_best_result(monkeypatch):
    monkeypatch.setattr(refine, "MAX_WORK", 1e6)
    task = rr.Task([stats.cauchy(0), stats.cauchy(1)], non_decision_time=1)
    with pytest.raises(rr.ConvergenceError, match="larger rtol") as caught:
        rr.evaluate(task, WALD, rtol=1e-10)
    best = caught.value.best
    assert abs(best.reward_rate - rr.evaluate(task, WALD).reward_rate) <= best.reward_rate_error


def test_costly_stragglers_go_into_the_error(monkeypatch):
    task = rr.Task([stats.norm(mean) for mean in (0, 0.4, 1)], non_decision_time=1)
    whole = rr.evaluate(task, rr.MSPRTPolicy(0.9))
    monkeypatch.setattr(stopping, "MAX_WORK", 5e7)
    cut = rr.evaluate(task, rr.MSPRTPolicy(0.9))
    assert 10 * whole.error < cut.error < 1e-2
    assert_allclose(cut.mean_samples, whole.mean_samples, rtol=cut.error)


def test_a_level_that_merges_few_beliefs_is_not_blamed_for_a_coarser_one():
    task = rr.Task(0.1375 + 0.3125 * np.eye(5), hazard=0.001, non_decision_time=200)
    best = rr.maximize_reward_rate(task, rtol=1e-5)
    result = rr.evaluate(task, best.policy)
    assert result.error < 2e-3
    assert abs(result.reward_rate - best.rate) <= result.reward_rate_error + np.ptp(best.bounds)


def test_sizes_out_of_reach():
    with pytest.raises(rr.SizeError, match="use simulate"):
        rr.evaluate(rr.Task((np.eye(36) + 0.1) / 4.6), rr.MSPRTPolicy(0.9))
    with pytest.raises(rr.SizeError, match="in batches"):
        rr.simulate(NORMALS, WALD, 1e12)


@pytest.mark.parametrize(
    ("task", "policy", "evidence", "message"),
    [
        (WALD, NORMALS, None, "task is a ThresholdPolicy"),
        (NORMALS, (0.1, 0.9), None, "policy is a tuple"),
        (rr.Task(np.eye(3)), WALD, None, "for 2 hypotheses"),
        (rr.Task(np.eye(3), rewards=np.ones((3, 2))), rr.MSPRTPolicy(0.9), None, "choice 2"),
        (NORMALS.replace(rewards=[[1], [0]]), WALD, None, "choice 1"),
        (NORMALS, WALD, [stats.norm()], "one for each"),
        (NORMALS, WALD, np.eye(2), "same kind"),
        (rr.Task([stats.expon(), stats.expon(0, 2)]), WALD, [stats.norm()] * 2, "impossible"),
    ],
)
@pytest.mark.parametrize("run", RUNS)
def test_mismatched_arguments(task, policy, evidence, message, run):
    with pytest.raises(ValueError, match=message):
        run(task, policy, evidence=evidence)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: rr.MSPRTPolicy(95), "posterior probability"),
        (lambda: rr.FixedSamplePolicy(2.5), "whole number"),
        (lambda: rr.SumThresholdPolicy(NORMALS, 1, -1), "lower exceeds upper"),
        (lambda: rr.SumThresholdPolicy(NORMALS, [-1] * 2, [1] * 3), "same length"),
        (lambda: rr.evaluate(NORMALS, WALD, rtol=1e-15), "rounding"),
        (lambda: rr.evaluate(rr.Task(np.eye(2)), rr.FixedSamplePolicy(0)).reward_rate, "no rate"),
        (lambda: rr.evaluate(NORMALS, WALD).bayes_risk(1, error_costs=[[0], [1]]), "makes others"),
        (lambda: rr.simulate(NORMALS, WALD, 0), "at least 1"),
        (lambda: rr.simulate(NORMALS, WALD, 9, rng="one"), "rng is"),
    ],
)
def test_bad_settings(act, message):
    with pytest.raises(ValueError, match=message):
        act()


@pytest.mark.parametrize(
    "policy",
    [rr.MSPRTPolicy(0.9, [1, 2]), rr.FixedSamplePolicy(3), rr.SumThresholdPolicy(NORMALS, -2, 3)],
)
def test_records_survive_copying_and_print(policy):
    records = [policy, rr.replay(NORMALS, policy, [0.2]), *(run(NORMALS, policy) for run in RUNS)]
    for twins in (copy.deepcopy(records), pickle.loads(pickle.dumps(records))):
        assert list(map(repr, twins)) == list(map(repr, records))
        assert all("<table>" in twin._repr_html_() for twin in twins)
        assert rr.evaluate(NORMALS, twins[0]).reward_rate == records[2].reward_rate
