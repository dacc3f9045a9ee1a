"""The likelihood of observed trials."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import rewardrate as rr

COHERENCES = np.array([0, 0.1, 0.4, 0, -0.1, -0.4])
LAPSES = {"lapse_rate": 0.02, "lapse_window": (0, 3)}


def motion(gain=4.0, bound=0.9, delay=0.3, step=0.01, **timing):
    laws = [stats.norm(gain * coherence * step, step**0.5) for coherence in COHERENCES]
    rewards = np.eye(2).repeat(3, axis=0)
    task = rr.Task(laws, rewards=rewards, step_duration=step, non_decision_time=delay, **timing)
    return task, rr.SumThresholdPolicy(task, -bound, bound)


def test_it_approaches_the_first_passage_density_of_a_diffusion():
    times, step, drift = np.linspace(0.15, 1.5, 12), 1e-3, 0.4
    bound = 0.9 - special.zeta(0.5) * np.sqrt(step / (2 * np.pi))  # with the mean overshoot
    images = bound * (1 + 4 * np.arange(-9, 10))[:, None]
    driftless = (images * stats.norm.pdf(images, 0, times**0.5)).sum(axis=0) / times
    for choice, sign in enumerate([1, -1]):
        found = rr.trial_log_likelihood(*motion(step=step), 1, choice, 0.3 + times)
        expected = np.log(driftless) + sign * drift * bound - drift**2 * times / 2
        assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize(
    "timing", [{"deadline": 1.234}, {"deadline": stats.gamma(9, 0, 0.1)}, {"hazard": 0.01}]
)
def test_responses_and_misses_add_up_to_one(timing):
    task, policy = motion(delay=0.303, **timing)
    times = (np.arange(24_000) + 0.5) * 5e-4
    chances = [
        np.exp(rr.trial_log_likelihood(task, policy, 1, choice, times, **LAPSES)).sum() * 5e-4
        for choice in (0, 1)
    ]
    missed = np.exp(rr.trial_log_likelihood(task, policy, 1, np.nan, [np.nan], **LAPSES))
    assert_allclose(sum(chances) + missed, 1, atol=1e-4)
    without_lapses = np.exp(rr.trial_log_likelihood(task, policy, 1, 0, [np.nan]))
    assert_allclose(without_lapses, rr.evaluate(task, policy).miss_probabilities[1], atol=5e-3)


def test_coins_by_hand():
    task, policy = rr.Task([[0.75, 0.25], [0.25, 0.75]]), rr.ThresholdPolicy(0.1, 0.9)
    found = rr.trial_log_likelihood(task, policy, [0, 1, 0], [0, 0, 0], [2, 2.5, 0.2])
    assert_allclose(np.exp(found), [0.75**2 * 0.75, 0.25**2 * 0.5, 0])


def test_a_condition_mixes_its_hypotheses_by_the_prior():
    task, policy = motion(prior=[0.1, 0.1, 0.3, 0.1, 0.3, 0.1])
    apart = np.exp(rr.trial_log_likelihood(task, policy, [1, 4, 2], 0, [0.8] * 3))
    conditions = {"weak": [1, 4], "strong": 2}
    mixed = rr.trial_log_likelihood(
        task, policy, ["weak", "strong"], 0, [0.8] * 2, conditions=conditions
    )
    assert_allclose(np.exp(mixed), [0.25 * apart[0] + 0.75 * apart[1], apart[2]])


def test_a_stray_fast_response_is_a_lapse():
    assert rr.trial_log_likelihood(*motion(), 0, 0, [0.1]) == -np.inf
    assert_allclose(rr.trial_log_likelihood(*motion(), 0, 0, [0.1], **LAPSES), np.log(0.02 / 6))


@pytest.mark.parametrize(("name", "centre"), [("gain", 4), ("bound", 0.91), ("delay", 0.3)])
def test_the_slope_has_no_jumps(name, centre):
    # Each centre is where a kink would be: on a whole step, or on a node of the lattice.
    trials = rr.simulate(*motion(deadline=1.5), 500, rng=0)
    data = trials.hypothesis, trials.choice, trials.response_time
    values = [
        rr.trial_log_likelihood(*motion(**{name: value}, deadline=1.5), *data, **LAPSES).sum()
        for value in centre + np.linspace(-2e-4, 2e-4, 9)
    ]
    assert np.abs(np.diff(values, 3)).max() / 5e-5 < 1e-3 * len(trials)


def test_a_gradient_search_recovers_the_parameters():
    trials = rr.simulate(*motion(step=0.02), 4000, rng=0)
    data = trials.hypothesis, trials.choice, trials.response_time
    lapses = {"lapse_rate": 0.001, "lapse_window": (0, 10)}
    fit = optimize.minimize(
        lambda x: -rr.trial_log_likelihood(*motion(*x, step=0.02), *data, **lapses).mean(),
        [3, 0.7, 0.2],
        bounds=[(1, 9), (0.3, 2), (0.1, 0.5)],
    )
    assert fit.success
    assert_allclose(fit.x, [4, 0.9, 0.3], rtol=0.06)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"response_time": [0.5, np.nan]}, "no deadline"),
        ({"response_time": [0.5, -1]}, "times of 0 or more"),
        ({"response_time": [500, 1200]}, "not milliseconds"),
        ({"response_time": ["fast", "slow"]}, "must hold numbers"),
        ({"choice": [1, 2]}, "indices from 0 to 1"),
        ({"choice": [0, 1, 1]}, "one entry for each trial"),
        ({"condition": [0, 0.032]}, "conditions="),
        ({"conditions": {0: [0, 3]}}, "1, which is not a key"),
        ({"conditions": {0: [0, 9], 1: 1}}, "indices from 0 to 5"),
        ({"conditions": {0: [], 1: 1}}, "names no hypothesis"),
        ({"lapse_rate": 0.1}, "needs lapse_window"),
        ({"lapse_rate": 2, "lapse_window": (0, 1)}, "it is a chance"),
        ({"lapse_rate": 0.1, "lapse_window": (2, 1)}, "start < end"),
    ],
)
def test_bad_trials(change, message):
    arguments = {"condition": [0, 1], "choice": [0, 1], "response_time": [0.5, 0.6]}
    with pytest.raises(ValueError, match=message):
        rr.trial_log_likelihood(*motion(), **arguments | change)
