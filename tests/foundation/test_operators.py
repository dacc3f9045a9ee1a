"""The simplex grid, the terminal cost, and the operators T and M."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from solvers.known import COINS, DICE, quick, seeds, task_from

import rewardrate as rr
from rewardrate.bellman import BellmanOperator, terminal_costs
from rewardrate.simplex import SimplexGrid


@pytest.mark.parametrize(("count", "resolution"), [(2, 7), (3, 5), (4, 1), (5, 3)])
def test_the_grid_lists_every_belief_once_and_interpolates(count, resolution):
    grid, rng = SimplexGrid(count, resolution), np.random.default_rng(0)
    tuples = itertools.product(range(resolution + 1), repeat=count)
    listed = (grid.beliefs * resolution).round().astype(int).tolist()
    assert sorted(map(tuple, listed)) == [row for row in tuples if sum(row) == resolution]
    values, slopes = rng.random(grid.size), rng.random(count)
    assert grid.interpolate(values, grid.beliefs) == pytest.approx(values)
    points = rng.dirichlet(np.full(count, 0.2), (5, 40))
    assert grid.interpolate(grid.beliefs @ slopes, points) == pytest.approx(points @ slopes)
    excess = grid.interpolate((grid.beliefs**2).sum(-1), points) - (points**2).sum(-1)
    assert -1e-14 < excess.min() < excess.max() < count / resolution**2


def test_the_terminal_costs_are_the_papers():
    hazard, cost, errors, misses = 0.1, 0.02, np.array([[0, 3], [5, 0.5]]), [2, 1]
    task = rr.Task(COINS, hazard=hazard, non_decision_time=4)
    beliefs, registers = np.array([[0.3, 0.7], [1, 0]]), (1 - hazard) ** 4
    missed = (beliefs @ misses)[:, None]
    alive = registers * beliefs @ errors + (1 - registers) * (cost / hazard + missed)
    found = terminal_costs(
        task, cost, beliefs, expired=[[False], [True]], error_costs=errors, deadline_costs=misses
    )
    assert found == pytest.approx(np.array([alive, missed.repeat(2, axis=1)]))


@pytest.mark.parametrize("count", [2, 3])
def test_the_operators_are_the_papers(count):
    table, rewards = np.array(DICE[:count]), np.arange(1, count + 1)
    task = rr.Task(table, rewards=rewards, hazard=0.1, non_decision_time=3)
    operator = BellmanOperator(task, 0.02, 8)
    grid = operator.grid
    values = np.random.default_rng(0).random((2, grid.size))
    joint = grid.beliefs[:, None] * table.T
    chances = joint.sum(axis=-1)
    after = [(grid.interpolate(w, joint / chances[..., None]) * chances).sum(1) for w in values]
    expected = 0.1 * grid.beliefs @ rewards + 0.9 * np.array(after)
    assert operator.transition(values) == pytest.approx(expected)
    least = np.minimum(operator.terminal_cost, 0.02 + expected)
    assert operator.minimize(values) == pytest.approx(least)


@quick
@given(seeds)
def test_m_contracts_and_its_iterates_fall_to_the_risk(seed):
    task = task_from(seed)
    operator, survival = BellmanOperator(task, 0.01, 16), 1 - task.hazard
    pair = np.random.default_rng(seed).uniform(0, 0.5, (2, operator.grid.size))
    before, after = (np.ptp(values, axis=0).max() for values in (pair, operator.minimize(pair)))
    assert after <= survival * before + 1e-14
    values, bounds = operator.approximations(300)
    assert (np.diff(values, axis=0) <= 1e-14).all()
    assert operator.minimize(values[-1]) == pytest.approx(values[-1], abs=1e-9)
    assert (np.ptp([values, np.tile(values[-1], (301, 1))], axis=0).max(axis=1) <= bounds).all()
    assert bounds[1:] == pytest.approx(survival * bounds[:-1])
    risk, limit = rr.minimize_bayes_risk(task, 0.01, rtol=1e-4), values[-1]
    assert 0.9 * risk.risk < operator.grid.interpolate(limit, task.prior) <= risk.bounds[1]


@pytest.mark.parametrize(
    "options",
    [
        {"hazard": 0.1, "non_decision_time": 2.5, "intertrial_time": 7, "error_delay": 9},
        {"deadline": stats.expon(scale=0.2), "non_decision_time": 0.05, "step_duration": 0.01},
        {"non_decision_time": 3},
    ],
)
def test_the_fixed_point_is_the_risk_beyond_the_papers_model(options):
    task = rr.Task(COINS, **options)
    operator = BellmanOperator(task, 0.02, 2000)
    limit = operator.grid.interpolate(operator.approximations(150).values[-1], task.prior)
    assert limit == pytest.approx(rr.minimize_bayes_risk(task, 0.02).risk, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SimplexGrid(1, 5), "hypothesis_count is 1"),
        (lambda: SimplexGrid(10, 1000), "more than 2,000,000 nodes"),
        (lambda: SimplexGrid(2, 3).interpolate([1, 2], [0.5, 0.5]), "values has shape"),
        (lambda: BellmanOperator(rr.Task(COINS, deadline=9), 0.1, 4), "no one operator"),
        (lambda: BellmanOperator(rr.Task(COINS), -1, 4), "cost is -1"),
        (lambda: BellmanOperator(rr.Task(COINS), 0.1, 4).minimize([1, 2]), "values has shape"),
        (lambda: BellmanOperator(rr.Task(COINS), 0.1, 4).approximations(10**9), "ask for fewer"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
