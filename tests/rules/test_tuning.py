"""Tuned rules against optima that were found by other methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rewardrate as rr

BIASED = rr.Task(
    [stats.norm(1), stats.norm(-1)],
    prior=[0.7, 0.3],
    rewards=[1, 2],
    hazard=0.1,
    non_decision_time=20,
)


@pytest.mark.parametrize("kind", [rr.ThresholdPolicy, rr.SumThresholdPolicy])
def test_two_thresholds_reach_the_optimum(kind):
    assert_allclose(rr.tune_policy(BIASED, kind).reward_rate, 0.014180926653926345, rtol=1e-6)


def test_one_level_cannot_follow_unequal_rewards():
    assert 0.98 < rr.tune_policy(BIASED, rr.MSPRTPolicy).reward_rate / 0.0141809 < 0.995


def test_thresholds_on_coins_find_the_best_step():
    task = rr.Task([[0.65, 0.35], [0.4, 0.6]], non_decision_time=100)
    rate = rr.tune_policy(task, rr.ThresholdPolicy).reward_rate
    assert_allclose(rate, 0.007923406113285972, rtol=1e-5)


@pytest.mark.parametrize("delay", [0.5, 20, 3000])
def test_the_fixed_sample_size_is_the_best_of_all(delay):
    task, n = rr.Task([[0.6, 0.4], [0.4, 0.6]], intertrial_time=delay), np.arange(500)
    right = stats.binom.sf(n / 2, n, 0.6) + stats.binom.pmf(n / 2, n, 0.6) / 2
    assert rr.tune_policy(task, rr.FixedSamplePolicy).policy.samples == np.argmax(
        right / (n + delay)
    )


def test_the_search_goes_past_samples_too_few_to_overturn_the_prior():
    task = rr.Task([stats.norm(0.1), stats.norm(-0.1)], prior=[0.9, 0.1], intertrial_time=1e4)
    n = np.arange(1, 2000)
    gap, bias = 0.1 * n**0.5, np.log(9) / (0.2 * n**0.5)
    rates = (0.9 * stats.norm.cdf(gap + bias) + 0.1 * stats.norm.cdf(gap - bias)) / (n + 1e4)
    assert rr.tune_policy(task, rr.FixedSamplePolicy).policy.samples == n[rates.argmax()]


@pytest.mark.parametrize("kind", [rr.ThresholdPolicy, rr.MSPRTPolicy, rr.FixedSamplePolicy])
@pytest.mark.parametrize(("gap", "prior"), [(0.2, [0.05, 0.95]), (0, [0.6, 0.4]), (1, [1, 0])])
def test_it_guesses_at_once_when_looking_does_not_pay(kind, gap, prior):
    task = rr.Task([stats.norm(gap), stats.norm(0)], prior=prior, non_decision_time=2)
    assert_allclose(rr.tune_policy(task, kind).reward_rate, max(prior) / 2)


@pytest.mark.parametrize(
    ("task", "kind", "message"),
    [
        (BIASED, "msprt", "one of the classes"),
        (BIASED, rr.MSPRTPolicy(0.9), "one of the classes"),
        (BIASED.replace(non_decision_time=0), rr.MSPRTPolicy, "can take no time"),
        (rr.Task(np.eye(3), intertrial_time=1), rr.ThresholdPolicy, "for two hypotheses"),
        (rr.Task(np.eye(2), intertrial_time=1), rr.SumThresholdPolicy, "need normals"),
    ],
)
def test_bad_requests(task, kind, message):
    with pytest.raises(ValueError, match=message):
        rr.tune_policy(task, kind)
