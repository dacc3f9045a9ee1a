"""The solvers' rules earn what their bounds promise, and the tuned ones no more."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rewardrate as rr

TABLE = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.15, 0.2, 0.65]]
MIXED = [stats.norm(drift) for drift in (0.6, 0.2, -0.2, -0.6)]


@pytest.mark.parametrize(
    "task",
    [
        rr.Task([stats.laplace(0), stats.norm(1)], hazard=0.01, non_decision_time=30),
        rr.Task(TABLE, rewards=[1, 2, 3], deadline=20, intertrial_time=40, error_delay=10),
        rr.Task(MIXED, rewards=np.eye(2).repeat(2, 0), non_decision_time=60),
    ],
)
def test_the_optimal_rule_earns_its_bounds(task):
    best = rr.maximize_reward_rate(task)
    result = rr.evaluate(task, best.policy, rtol=1e-5)
    slack = result.reward_rate_error
    assert best.bounds[0] - slack <= result.reward_rate <= best.bounds[1] + slack


def test_the_optimal_rule_has_its_bayes_risk():
    task, costs = rr.Task(TABLE, hazard=0.02), {"error_costs": [2, 3, 4], "deadline_costs": 1}
    best = rr.minimize_bayes_risk(task, 0.02, **costs)
    assert_allclose(rr.evaluate(task, best.policy).bayes_risk(0.02, **costs), best.risk, rtol=1e-5)


@pytest.mark.parametrize("hypotheses", [TABLE[:2], TABLE, MIXED])
def test_when_every_answer_loses_the_best_rule_waits(hypotheses):
    rewards = np.eye(len(hypotheses)) - 2
    task = rr.Task(hypotheses, rewards=rewards, hazard=1e-4, non_decision_time=2)
    result = rr.evaluate(task, rr.maximize_reward_rate(task).policy)
    assert_allclose([result.reward_rate, result.mean_duration], [0, 1e4])


def test_the_comparison_example(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples/compare_rules.py", run_name="__main__")
    row = next(line for line in capsys.readouterr().out.splitlines() if "two normals" in line)
    assert row.split()[2:] == ["0.003833", "0.00%", "0.00%", "7.57%"]
