"""`simulate` and `evaluate` share no numerics, so each checks the other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rewardrate as rr

NORMALS = [stats.norm(0.25), stats.norm(-0.25)]
COINS = [[0.65, 0.35], [0.4, 0.6]]
WALD = rr.ThresholdPolicy(0.15, 0.9)
SIDES = np.eye(2).repeat(3, axis=0)


def table(hypotheses, symbols):
    return np.random.default_rng(0).dirichlet(np.full(symbols, 3), hypotheses)


def vectors(means, variances):
    return [stats.multivariate_normal(*pair) for pair in zip(means, variances, strict=True)]


CASES = {
    "hazard between steps": (NORMALS, {"hazard": 0.02, "non_decision_time": 3.5}, WALD),
    "fixed deadline in seconds": (
        COINS,
        {"deadline": 0.29, "step_duration": 0.01, "non_decision_time": 0.07},
        rr.ThresholdPolicy(np.linspace(0.05, 0.5, 30), np.linspace(0.95, 0.5, 30)),
    ),
    "gamma deadline and penalties": (
        NORMALS,
        {"deadline": stats.gamma(4, 0, 6), "rewards": [[1, -2], [-1, 3]], "error_delay": 9},
        WALD,
    ),
    "discrete deadline and delays": (
        [stats.poisson(2), stats.poisson(2.8)],
        {"deadline": stats.poisson(12), "error_delay": [[1, 5], [7, 0]], "prior": [0.3, 0.7]},
        WALD,
    ),
    "mixed difficulty": (
        [stats.norm(drift) for drift in (0, 0.2, 0.6, 0, -0.2, -0.6)],
        {"rewards": SIDES, "deadline": 60, "intertrial_time": 20},
        rr.MSPRTPolicy(0.75, SIDES),
    ),
    "infinite densities": ([stats.beta(0.5, 0.4), stats.beta(0.8, 0.3)], {}, WALD),
    "heavy tails": ([stats.norm(), stats.cauchy()], {}, WALD),
    "supports differ": ([stats.expon(), stats.uniform(0, 2.5)], {}, WALD),
    "waits for certainty": ([stats.expon(), stats.uniform(0, 2.5)], {}, rr.ThresholdPolicy(0.1, 1)),
    "two by forty table": (table(2, 40), {}, WALD),
    "three by six table": (table(3, 6), {}, rr.MSPRTPolicy(0.8)),
    "three by 500 table": (table(3, 500), {}, rr.FixedSamplePolicy(3)),
    "three poissons": ([stats.poisson(mean) for mean in (2, 3, 4)], {}, rr.MSPRTPolicy(0.8)),
    "vectors, one covariance": (vectors([[0, 0], [0.5, 0.3]], [1, 1]), {}, WALD),
    "vectors, two covariances": (vectors([[0, 0], [0.5, 0.3]], [1, 1.5]), {}, WALD),
    "three-way race": (vectors(1.2 * np.eye(3), [1, 1, 1]), {}, rr.MSPRTPolicy(0.8)),
    "a zero in the prior": (
        [[0.5, 0.5, 0], [0.2, 0.8, 0], [0.1, 0.1, 0.8]],
        {"prior": [0.5, 0.5, 0]},
        rr.MSPRTPolicy(0.9),
    ),
}


def assert_agree(task, policy, evidence=None):
    exact = rr.evaluate(task, policy, evidence=evidence, rtol=1e-2)
    trials = rr.simulate(task, policy, 40_000, evidence=evidence, rng=1)
    middle = np.nanmedian(trials.response_time) + task.step_duration / 2
    early = exact.response_probabilities[:, 0, exact.response_times < middle].sum(axis=1)
    for sampled, computed in [
        (trials.reward, exact.mean_reward),
        (trials.duration, exact.mean_duration),
        (trials.samples, task.prior @ exact.mean_samples),
        (trials.missed, task.prior @ exact.miss_probabilities),
        ((trials.choice == 0) & (trials.response_time < middle), task.prior @ early),
    ]:
        slack = 4 * sampled.std() / len(trials) ** 0.5 + exact.error * max(computed, 1)
        assert abs(sampled.mean() - computed) <= slack
    slack = 4 * trials.standard_error + exact.reward_rate_error
    assert abs(trials.reward_rate - exact.reward_rate) <= slack


@pytest.mark.parametrize("name", CASES)
def test_simulation_agrees_with_computation(name):
    hypotheses, settings, policy = CASES[name]
    with np.errstate(all="raise"):
        assert_agree(rr.Task(hypotheses, **{"non_decision_time": 2} | settings), policy)


@pytest.mark.parametrize(
    ("hypotheses", "evidence"),
    [(NORMALS, [stats.t(3, 0.25), stats.laplace(0)]), (COINS, [[0.5, 0.5], [0.1, 0.9]])],
)
def test_they_agree_on_evidence_that_the_observer_does_not_expect(hypotheses, evidence):
    assert_agree(rr.Task(hypotheses, hazard=0.01), WALD, evidence)


def test_a_choice_on_the_deadline_is_a_miss():
    task = rr.Task(COINS, step_duration=0.01, non_decision_time=0.09, deadline=0.29)
    assert not rr.simulate(task, rr.FixedSamplePolicy(19), 50, rng=0).missed.any()
    late = rr.simulate(task, rr.FixedSamplePolicy(20), 50, rng=0)
    assert late.missed.all()
    assert np.isnan(late.response_time).all()
    assert_array_equal(late.choice, rr.CONTINUE)
    assert_allclose(late.duration, 0.29)


def test_a_speller_of_36_keys_is_right_at_least_as_often_as_its_level():
    task = rr.Task((np.eye(36) + 0.1) / 4.6, non_decision_time=1)
    assert rr.simulate(task, rr.MSPRTPolicy(0.95), 3000, rng=0).reward.mean() > 0.95


def test_seeds_repeat_and_generators_move_on():
    def run(rng):
        return rr.simulate(rr.Task(NORMALS), WALD, 100, rng=rng).samples

    generator = np.random.default_rng(3)
    assert_array_equal(run(3), run(generator))
    assert (run(3) != run(generator)).any()


def test_chunks_do_not_repeat_each_others_draws():
    task = rr.Task([stats.gamma(2), stats.gamma(3)], deadline=stats.uniform(0.1, 0.5))
    assert len(np.unique(rr.simulate(task, WALD, 70_000, rng=0).duration)) == 70_000


def test_trials_make_a_data_frame():
    frame = pd.DataFrame(rr.simulate(rr.Task(COINS), WALD, 10, rng=0).as_dict())
    assert frame.shape == (10, 7)
    assert_array_equal(frame.reward, frame.choice == frame.hypothesis)
