"""Rates and risks against closed forms, enumeration and values found by independent methods."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from solvers.known import COINS, DICE, enumerated_gain, holds, normals, ruin

import rewardrate as rr

TABLE = [[0.5, 0.3, 0.2], [0.25, 0.45, 0.3], [0.2, 0.25, 0.55]]


@pytest.mark.parametrize("delay", [1, 7, 40, 1000])
@pytest.mark.parametrize("chance", [Fraction(3, 4), Fraction(3, 5)])
def test_the_rate_for_two_coins_is_that_of_the_best_gamblers_ruin(chance, delay):
    rules = [ruin(chance, lead) for lead in range(30)]
    exact = max(accuracy / (length + delay) for accuracy, length in rules)
    task = rr.Task([[chance, 1 - chance], [1 - chance, chance]], non_decision_time=delay)
    best = rr.maximize_reward_rate(task, rtol=1e-9)
    assert best.certified
    assert best.bounds[0] <= exact <= best.bounds[1] <= best.bounds[0] * (1 + 1e-9)


@pytest.mark.parametrize("cost", [Fraction(1, 2), Fraction(1, 50), Fraction(1, 10**4)])
def test_the_classical_risk_for_two_coins(cost):
    rules = [ruin(Fraction(3, 4), lead) for lead in range(30)]
    exact = min(1 - accuracy + cost * length for accuracy, length in rules)
    low, high = rr.minimize_bayes_risk(rr.Task(COINS), cost).bounds
    assert low <= exact <= high <= low * (1 + 1e-6)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_evidence_that_reveals_all_or_nothing(count):
    # Waiting for the truth takes a geometric number of steps, each of which risks the deadline.
    reveal, hazard, delay = 0.3, 0.01, 20
    table = np.column_stack([reveal * np.eye(count), np.full(count, 1 - reveal)])
    registers = (1 - hazard) ** (delay + 1) * reveal / (1 - (1 - reveal) * (1 - hazard))
    best = rr.maximize_reward_rate(rr.Task(table, hazard=hazard, non_decision_time=delay))
    assert holds(best.bounds, registers / ((1 - registers) / hazard))


@pytest.mark.parametrize(
    ("hypotheses", "rate", "uncertainty", "rtol"),
    [
        ([[0.65, 0.35], [0.4, 0.6]], 0.0038456386142524837, 1e-11, None),
        (normals(0.25, -0.25), 0.003832659399450899, 1e-11, None),
        ([stats.beta(1, 1), stats.beta(3, 1.2)], 0.004235410614871322, 2e-8, None),
        ([stats.cauchy(0), stats.cauchy(1)], 0.004048524497559098, 3e-8, None),
        ([stats.expon(), stats.uniform(0, 2.5)], 0.004213013261058109, 2e-8, None),
        ([stats.poisson(2), stats.poisson(2.8)], 0.0038616571085391353, 1e-11, None),
        (TABLE, 0.0037955467327288493, 1e-10, None),
        (normals(-0.5, 0, 0.5), 0.003721697492544167, 4e-8, 1e-4),
        ([stats.expon(0, scale) for scale in (0.6, 1, 1.7)], 0.0037524942389827545, 2e-5, 1e-2),
        (list(map(stats.multivariate_normal, 0.4 * np.eye(3))), 0.003775353149055904, 5e-6, 1e-2),
    ],
)
def test_rates_found_by_independent_methods(hypotheses, rate, uncertainty, rtol):
    task = rr.Task(hypotheses, hazard=0.001, non_decision_time=200)
    best = rr.maximize_reward_rate(task, rtol=rtol)
    low, high = best.bounds
    assert holds(best.bounds, rate, uncertainty)
    assert low <= best.rate <= high <= low * (1 + (rtol or 1e-6))
    assert {type(low), type(high), type(best.rate)} == {float}


@pytest.mark.parametrize(
    ("options", "rate", "thresholds"),
    [
        (
            {"prior": [0.7, 0.3], "rewards": [1, 2], "non_decision_time": 20},
            0.014180926653926345,
            (0.30203952436, 0.89873812675),
        ),
        ({"non_decision_time": 10.5}, 0.03914375971909306, (0.22339378481, 0.77660621519)),
    ],
)
def test_thresholds_found_by_independent_methods(options, rate, thresholds):
    best = rr.maximize_reward_rate(rr.Task(normals(1, -1), hazard=0.1, **options))
    assert holds(best.bounds, rate, 1e-11)
    assert best.policy.thresholds == pytest.approx(thresholds, abs=1e-5)
    assert {type(level) for level in best.policy.thresholds} == {float}


def test_risks_found_by_independent_methods():
    task = rr.Task(normals(0.25, -0.25), prior=[0.4, 0.6], hazard=0.02, non_decision_time=3)
    best = rr.minimize_bayes_risk(task, 0.01, error_costs=[[0, 3], [5, 0]], deadline_costs=[2, 1])
    assert holds(best.bounds, 0.7881938936483712, 1e-11)
    assert best.policy.thresholds == pytest.approx((0.124984835, 0.911173707), abs=1e-5)
    best = rr.minimize_bayes_risk(
        rr.Task(TABLE, hazard=0.02, non_decision_time=5),
        0.02,
        error_costs=[[0, 2, 6], [3, 0, 1], [4, 2, 0]],
        deadline_costs=[1, 2, 1.5],
    )
    assert holds(best.bounds, 0.9528241287839034, 1e-10)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_general_costs_against_enumeration(count, seed):
    rng = np.random.default_rng(seed)
    errors, misses = rng.uniform(0, 3, (count, 3)), rng.uniform(0.5, 2, count)
    prior = rng.dirichlet([5] * count)
    task = rr.Task(DICE[:count], prior=prior, deadline=9, non_decision_time=1.5, intertrial_time=4)
    gain = enumerated_gain(DICE[:count], prior, misses[:, None] - errors, 0.01, 1.5, {9: 1})
    best = rr.minimize_bayes_risk(task, 0.01, error_costs=errors, deadline_costs=misses)
    assert holds(best.bounds, prior @ misses - gain + 0.01 * 4)


def test_misses_that_are_cheaper_than_any_answer():
    hypotheses = [stats.poisson(1.10228), stats.poisson(5.01703)]
    task = rr.Task(hypotheses, prior=[0.4026, 0.5974], deadline=9, error_delay=8)
    costs = {
        "error_costs": [[0.3026, 1.3947], [1.2096, 0.3882]],
        "deadline_costs": [0.2887, 0.0992],
    }
    check = rr.cross_check(task, 0.0154, 9, **costs)
    assert check.agrees
    assert check.gap_bound < 1e-6


def test_three_bivariate_normals_with_two_looks():
    means = np.array([[0, 0], [2, 0], [0, 2]])
    task = rr.Task(list(map(stats.multivariate_normal, means)), deadline=2.5)
    best = rr.minimize_bayes_risk(task, 0.03, rtol=5e-3)
    # The last look is integrated on a grid of sums, the first on the same grid.
    axis = np.arange(-7, 11, 0.04)
    plane = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    first = np.stack([stats.multivariate_normal(mean).pdf(plane) for mean in means]) / 3
    choice = np.argmax([stats.multivariate_normal(2 * m, 2).logpdf(plane) for m in means], axis=0)
    right = 0.0
    for index, mean in enumerate(means):
        across, along = (0.04 * stats.norm.pdf(axis - axis[:, None], centre) for centre in mean)
        right += first[index] * (across @ (choice == index) @ along.T)
    gain = np.maximum(first.max(axis=0), right - 0.03 * first.sum(axis=0)).sum() * 0.04**2
    assert holds(best.bounds, 1 + 0.03 - gain, 5e-4)
    assert best.risk == pytest.approx(0.161, abs=5e-4)
