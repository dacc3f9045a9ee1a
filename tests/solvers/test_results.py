"""What the results hold, what the settings do, and how the solvers fail."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from solvers.known import COINS, DICE, enumerated_gain, holds, normals, overlap

import rewardrate as rr

TASK = rr.Task(normals(0.5, -0.5), prior=[0.6, 0.4], hazard=0.01, non_decision_time=20)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"resolution": 30}])
def test_value_bounds_hold_at_every_belief(count, settings):
    task = rr.Task(DICE[:count], deadline=8, non_decision_time=1)
    best = rr.minimize_bayes_risk(task, 0.02, **settings)
    beliefs = np.vstack([np.random.default_rng(0).dirichlet([1] * count, 6), np.eye(count)])
    exact = [1 - enumerated_gain(DICE[:count], b, np.eye(count), 0.02, 1, {8: 1}) for b in beliefs]
    low, high = best.value_bounds(beliefs)
    assert all(map(holds, zip(low, high, strict=True), exact))
    assert best.value(beliefs) == pytest.approx(exact, rel=5e-2 if settings else 5e-3)


def test_values_are_batched_and_know_the_deadline():
    best = rr.minimize_bayes_risk(TASK, 0.01, error_costs=[3, 5], deadline_costs=[2, 1])
    beliefs = np.random.default_rng(0).dirichlet([1, 1], (2, 3))
    assert best.value(TASK.prior) == best.risk
    assert best.value_bounds(TASK.prior) == best.bounds
    assert best.value(beliefs)[1, 2] == pytest.approx(best.value(beliefs[1, 2]), rel=1e-14)
    assert best.value(beliefs, expired=True) == pytest.approx(beliefs @ [2, 1])
    assert best.value([0.6, 0.4], expired=[False, True]) == pytest.approx([best.risk, 1.6])
    with pytest.raises(ValueError, match="expired has shape"):
        best.value(beliefs, expired=[True, False])
    with pytest.raises(ValueError, match="belief has shape"):
        best.value([0.2, 0.3, 0.5])


@pytest.mark.parametrize("limit", [{}, {"deadline": 30}])
def test_values_far_from_the_prior_match_solves_from_there(limit):
    task = rr.Task(normals(0.5, -0.5), prior=[0.999, 0.001], non_decision_time=5, **limit)
    best = rr.minimize_bayes_risk(task, 0.01)
    for belief in ([0.5, 0.5], [0.2, 0.8], [0, 1]):
        there = rr.minimize_bayes_risk(task.replace(prior=belief), 0.01)
        assert overlap(best.value_bounds(belief), there.bounds)
        assert best.value(belief) == pytest.approx(there.risk, rel=2e-5)
        assert best.policy.decide(belief) == there.policy.decide(belief)


def test_default_costs_come_from_the_rewards():
    best = rr.minimize_bayes_risk(TASK.replace(rewards=[[2, -1], [0.5, 3]]), 0.01, rtol=1e-2)
    assert best.deadline_costs.tolist() == [2, 3]
    assert best.error_costs.tolist() == [[0, 3], [2.5, 0]]


def test_bounds_allow_for_rounding_when_misses_are_all_but_certain():
    low, high = rr.minimize_bayes_risk(TASK.replace(hazard=0.5, non_decision_time=100), 0.1).bounds
    assert low < 1.2 < high


def test_newton_needs_few_steps_and_every_step_keeps_the_root():
    task = rr.Task(COINS, hazard=0.01, non_decision_time=20)
    rate = rr.maximize_reward_rate(task, rtol=1e-11).rate
    newton, bisection = (rr.maximize_reward_rate(task, method=m) for m in ("newton", "bisection"))
    assert len(newton.history) < len(bisection.history)
    for best in (newton, bisection):
        bounds = np.array([step.bounds for step in best.history])
        assert all(holds(pair, rate, 1e-11) for pair in bounds)
        assert (np.diff(bounds, axis=0) * [1, -1] >= 0).all()
        first = best.history[0]
        assert first.gain == pytest.approx(1 - rr.minimize_bayes_risk(task, first.cost).risk, 1e-2)


def test_bisection_on_a_plain_grid_is_the_papers_procedure():
    best = rr.maximize_reward_rate(TASK, resolution=200, method="bisection")
    low, high = best.bracket
    assert len(best.history) > 5
    assert "simplex grid of 201 beliefs" in best.discretisation
    for step in best.history:
        assert step.cost == pytest.approx((low + high) / 2, rel=1e-14)
        low, high = (step.cost, high) if step.gain > 0 else (low, step.cost)
        if high - low < 30 * np.ptp(best.bounds):
            break  # The sign of the gain is now a matter of the grid's error.


def test_the_expected_reward_and_time_are_the_policys():
    best = rr.maximize_reward_rate(TASK)
    earned = rr.evaluate(TASK, best.policy)
    assert best.expected_time == pytest.approx(earned.mean_duration, rel=1e-3)
    assert best.expected_reward == pytest.approx(earned.reward_rate * earned.mean_duration, 1e-3)


@pytest.mark.parametrize("count", [2, 3])
def test_a_finer_plain_grid_is_tighter(count):
    task = rr.Task(DICE[:count], hazard=0.01, non_decision_time=20)
    bounds = [rr.maximize_reward_rate(task, resolution=n).bounds for n in (1, 10, 80)]
    assert overlap(*bounds, rr.maximize_reward_rate(task).bounds)
    widths = np.ptp(bounds, axis=1)
    assert (widths[1:] < widths[:-1] / 4).all()


def test_only_finite_alphabets_are_certified():
    assert rr.minimize_bayes_risk(rr.Task(DICE), 0.02, rtol=1e-2).certified
    assert not rr.minimize_bayes_risk(TASK, 0.02, rtol=1e-2).certified


def test_printing_shows_only_the_supported_digits():
    for settings, digits in (({"resolution": 10}, 3), ({"rtol": 1e-5}, 7)):
        best = rr.maximize_reward_rate(TASK, **settings)
        shown = repr(best).splitlines()[1].split()[1]
        assert len(shown.lstrip("0.")) <= digits
        assert float(shown) == pytest.approx(best.rate, abs=10 * np.ptp(best.bounds))
        assert best.discretisation in best._repr_html_()


def test_a_tolerance_out_of_reach_raises_with_the_best_result():
    task = rr.Task([stats.expon(0, 1), stats.expon(0, 2)], non_decision_time=10)
    with pytest.raises(rr.ConvergenceError, match="larger rtol") as caught:
        rr.maximize_reward_rate(task, rtol=1e-12)
    best = pickle.loads(pickle.dumps(caught.value)).best
    assert 1e-12 < np.ptp(best.bounds) / best.rate < 1e-7
    assert overlap(best.bounds, rr.maximize_reward_rate(task).bounds)


def test_a_tolerance_finer_than_rounding_raises_with_the_default_result():
    with pytest.raises(rr.ConvergenceError, match="floating point") as caught:
        rr.maximize_reward_rate(TASK, rtol=1e-15)
    assert caught.value.best.bounds == rr.maximize_reward_rate(TASK).bounds
    with pytest.raises(rr.ConvergenceError, match="floating point"):
        rr.reward_rate_surface(TASK, np.linspace(0.1, 0.9, 30), [5, 10, 20], rtol=1e-15)


def test_the_default_raises_if_it_cannot_reach_one_per_cent():
    table = np.random.default_rng(0).dirichlet(np.full(40, 30), 12)
    with pytest.raises(rr.ConvergenceError, match=r"0\.01 is the most allowed") as caught:
        rr.minimize_bayes_risk(rr.Task(table), 1e-3)
    low, high = caught.value.best.bounds
    assert 0 < low < high / 1.01


def test_bounds_that_no_rtol_would_allow_point_to_a_conventional_rule():
    speller = rr.Task([stats.multivariate_normal(key) for key in np.eye(36)], intertrial_time=20)
    with pytest.raises(rr.ConvergenceError, match=r"tune_policy.*MSPRTPolicy.*simulate") as caught:
        rr.maximize_reward_rate(speller)
    assert "rtol" not in str(caught.value)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (rr.Task(COINS, non_decision_time=5), {"resolution": 10**9}),
        (rr.Task(DICE, non_decision_time=5), {"resolution": 10**5}),
        (rr.Task(DICE, non_decision_time=5, deadline=5000), {"resolution": 1000}),
        (rr.Task(normals(*np.arange(200) * 10), non_decision_time=500), {}),
        (rr.Task(COINS, non_decision_time=1e9, deadline=stats.geom(1e-10)), {}),
    ],
)
def test_sizes_out_of_reach_are_refused_before_memory_is_taken(task, settings):
    tracemalloc.start()
    try:
        with pytest.raises(rr.SizeError, match=r"resolution|hypotheses|deadline"):
            rr.maximize_reward_rate(task, **settings)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (COINS, {}, "task is a list"),
        (rr.Task(COINS), {}, "no time at all"),
        (rr.Task(COINS, hazard=0.1), {}, "no time at all"),
        (TASK, {"method": "secant"}, "method is 'secant'"),
        (TASK, {"method": ["newton"]}, "method is"),
        (TASK, {"rtol": 0}, "rtol is 0"),
        (TASK, {"rtol": np.nan}, "rtol contains NaN"),
        (TASK, {"rtol": 1e-3, "resolution": 10}, "only one"),
        (TASK, {"resolution": 0}, "resolution is 0"),
        (TASK, {"resolution": 2.5}, "whole number"),
    ],
)
def test_bad_input_for_the_rate(task, settings, message):
    with pytest.raises(ValueError, match=message):
        rr.maximize_reward_rate(task, **settings)


@pytest.mark.parametrize(
    ("task", "cost", "costs", "message"),
    [
        (TASK, -1, {}, "cost is -1"),
        (TASK, [1, 2], {}, "cost must be one number"),
        (rr.Task(COINS), 0, {}, "sampling for ever"),
        (TASK, 1, {"error_costs": 1}, "both or neither"),
        (TASK, 1, {"deadline_costs": 1}, "both or neither"),
        (TASK, 1, {"error_costs": np.ones((3, 2)), "deadline_costs": 1}, "error_costs has shape"),
        (TASK, 1, {"error_costs": 1, "deadline_costs": [1, 2, 3]}, "deadline_costs has shape"),
        (TASK, 1, {"error_costs": np.nan, "deadline_costs": 1}, "error_costs contains NaN"),
        (rr.Task(COINS, error_delay=1), 1, {"error_costs": np.ones((2, 3))}, "3 choices"),
    ],
)
def test_bad_input_for_the_risk(task, cost, costs, message):
    with pytest.raises(ValueError, match=message):
        rr.minimize_bayes_risk(task, cost, **costs)
