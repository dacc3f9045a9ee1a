"""The surface against single solves, and the claims of Dayanik and Yu's section 4."""

import numpy as np
import pytest
from scipy import stats
from solvers.known import COINS, DICE, normals, overlap

import rewardrate as rr

PRIORS = np.linspace(0, 1, 11)


def assert_matches_single_solves(surface, cells, rtol):
    for row, column in cells:
        task = surface.task.replace(
            prior=surface.priors[row], non_decision_time=surface.non_decision_times[column]
        )
        best = rr.maximize_reward_rate(task)
        assert overlap([side[row, column] for side in surface.bounds], best.bounds)
        assert surface.rate[row, column] == pytest.approx(best.rate, rel=rtol)
        if len(task.prior) == 2:
            thresholds = surface.lower[row, column], surface.upper[row, column]
            assert thresholds == pytest.approx(best.policy.thresholds_at(0), abs=200 * rtol)


@pytest.mark.parametrize(
    ("task", "times"),
    [
        (rr.Task(normals(1, -1), hazard=0.1, rewards=[1, 2]), [1, 5, 20]),
        (rr.Task(normals(0.5, -0.5), hazard=0.02), [2.5, 30.5, 7, 11, 3.25]),
        (rr.Task(COINS, error_delay=15, intertrial_time=4), [0, 3.3, 40]),
        (rr.Task(DICE[:2], hazard=0.01, rewards=[[1, -2], [-1, 1]], error_delay=5), [4, 30]),
        (rr.Task(COINS, hazard=0.01, step_duration=0.01), [0.07, 0.29]),
        (rr.Task(COINS, deadline=20), [4, 10]),
    ],
)
def test_the_surface_is_as_accurate_as_single_solves(task, times):
    surface = rr.reward_rate_surface(task, PRIORS, times)
    assert surface.rate.shape == (11, len(times))
    cells = [(row, column) for row in (0, 3, 5, 9) for column in range(len(times))]
    assert_matches_single_solves(surface, cells, 2e-6)


def test_priors_between_the_nodes_of_an_exact_lattice():
    # Even coins leave no error at the nodes, but put kinks between them.
    task = rr.Task([[0.6, 0.4], [0.4, 0.6]], hazard=0.001)
    surface = rr.reward_rate_surface(task, np.arange(30, 50) / 100, [20, 40, 60])
    assert_matches_single_solves(surface, np.ndindex(20, 3), 3e-6)


@pytest.mark.parametrize("rtol", [None, 1e-3])
def test_the_bounds_allow_for_a_quadrature(rtol):
    laws = [stats.multivariate_normal([0, 0], 1), stats.multivariate_normal([1, 0.5], 1.6)]
    surface = rr.reward_rate_surface(rr.Task(laws, hazard=0.01), PRIORS, [3, 10, 30], rtol=rtol)
    assert (np.ptp(surface.bounds, axis=0) <= 1e-3 * surface.rate).all()
    assert_matches_single_solves(surface, [(5, 0), (3, 1), (7, 2)], rtol or 3e-6)


def test_a_warm_start_that_is_too_high_comes_down():
    task = rr.Task([stats.uniform(0, 1), stats.uniform(0, 1.3)], hazard=0.001)
    surface = rr.reward_rate_surface(task, np.linspace(0, 1, 101), 20 * np.arange(1, 21))
    assert_matches_single_solves(surface, [(40, 0), (50, 0), (60, 1)], 1e-5)


@pytest.mark.parametrize("rtol", [1e-2, 1e-5])
def test_a_tolerance_is_met_in_every_cell(rtol):
    task = rr.Task(normals(1, -1), hazard=0.05)
    surface = rr.reward_rate_surface(task, PRIORS, [2, 9, 20], rtol=rtol)
    low, high = surface.bounds
    assert ((low <= surface.rate) & (surface.rate <= high) & (high - low <= rtol * low)).all()
    assert_matches_single_solves(surface, [(2, 0), (5, 1), (7, 2)], rtol)


def test_three_hypotheses_have_rates_but_no_thresholds():
    priors = [[0.2, 0.3, 0.5], [0, 0.5, 0.5]]
    surface = rr.reward_rate_surface(rr.Task(DICE, hazard=0.02), priors, [5, 12.5], rtol=1e-4)
    assert np.isnan([surface.lower, surface.upper]).all()
    assert_matches_single_solves(surface, np.ndindex(2, 2), 1e-4)


def test_the_claims_of_the_paper():
    hasty, patient, uneven = (
        rr.reward_rate_surface(rr.Task(normals(1, -1), **options), PRIORS, [1, 3, 6, 12, 20])
        for options in ({"hazard": 0.1}, {"hazard": 0.01}, {"hazard": 0.1, "rewards": [1, 2]})
    )
    for surface in (hasty, patient):
        assert surface.rate == pytest.approx(surface.rate[::-1], rel=2e-6)
        assert surface.lower == pytest.approx(1 - surface.upper, abs=1e-4)
        assert (np.diff(surface.rate[:6], axis=0) < 0).all()
        assert (np.diff((surface.upper - surface.lower)[:6], axis=0) > -1e-4).all()
    for surface in (hasty, patient, uneven):
        width = surface.upper - surface.lower
        assert (np.diff(surface.rate) < 0).all()
        assert (np.diff(width) > -1e-4).all()
        assert (width[:, -1] > width[:, 0] + 0.1).all()
    assert (patient.rate > hasty.rate).all()
    assert (patient.upper > hasty.upper - 1e-4).all()
    assert (patient.upper[:, -1] > hasty.upper[:, -1] + 0.05).all()
    assert (uneven.rate[0] > 1.9 * uneven.rate[-1]).all()


@pytest.mark.parametrize(
    ("priors", "times", "message"),
    [
        ([0.5, 1.2], [1], "priors contains -0.2"),
        ([[0.2, 0.3, 0.5]], [1], "priors has shape"),
        ([0.5], [], "list of times"),
        ([0.5], [-1], "non_decision_time is -1"),
        (PRIORS, [0, 1], "no time at all"),
        (np.full(2000, 0.5), np.ones(2000), "limit is 1,000,000"),
    ],
)
def test_bad_input(priors, times, message):
    with pytest.raises(ValueError, match=message):
        rr.reward_rate_surface(rr.Task(COINS), priors, times)
