"""Live use, replay and the conventional rules' decisions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import rewardrate as rr

COINS = rr.Task([[0.75, 0.25], [0.25, 0.75]], non_decision_time=2, hazard=0.1)
WALD = rr.ThresholdPolicy(0.1, 0.9)


def test_beliefs_are_bayes_rule_and_the_stream_is_read_only_as_far_as_needed():
    laws = [stats.gamma(2), stats.gamma(3), stats.expon()]
    task, data = rr.Task(laws, prior=[0.5, 0.3, 0.2]), laws[1].rvs(200, random_state=0)
    scores = np.column_stack([law.logpdf(data) for law in laws])
    beliefs = special.softmax(np.vstack([np.log(task.prior), scores]).cumsum(axis=0), axis=1)
    samples = (beliefs.max(axis=1) >= 0.99).argmax()
    stream, policy = iter(data), rr.MSPRTPolicy(0.99)
    for path in (
        rr.replay(task, policy, stream),
        rr.replay(task, policy, log_likelihoods=pd.DataFrame(scores)),
    ):
        assert (path.samples, path.decision) == (samples, beliefs[samples].argmax())
        assert_allclose(path.beliefs, beliefs[: samples + 1])
    assert next(stream) == data[samples]


def test_observing_leaves_the_old_state_alone():
    start = rr.start_trial(COINS, WALD)
    heads, tails = start.observe(0), start.observe(1)
    assert_allclose([start.belief[0], heads.belief[0], tails.belief[0]], [0.5, 0.75, 0.25])
    assert (heads.samples, heads.response_time) == (1, 3)
    assert_allclose(heads.chance_in_time, 0.9**3)


@pytest.mark.parametrize("policy", [WALD, rr.MSPRTPolicy(0.9), rr.MSPRTPolicy(0.9, [1, 2])])
def test_a_belief_on_the_threshold_stops(policy):
    assert rr.replay(COINS, policy, [0, 0]).decision == 0
    assert rr.replay(COINS, policy, [1, 0, 1, 1]).decision == 1
    assert policy.decide([0.9 - 1e-9, 0.1 + 1e-9]) == rr.CONTINUE


def test_a_belief_recovers_from_far_below_the_smallest_float():
    with np.errstate(all="raise"):
        path = rr.replay(COINS, rr.FixedSamplePolicy(2001), [0] * 1000 + [1] * 1001)
        assert_allclose(path.state.belief, [0.25, 0.75])


def test_a_stream_that_runs_out_can_be_resumed():
    path = rr.replay(COINS, WALD, [0])
    assert path.decision == rr.CONTINUE
    assert path.state.observe(0).decision == 0


def test_bounds_apply_to_the_sum_of_the_observations_themselves():
    task = rr.Task([stats.norm(mean, 3) for mean in (12, 11, 10)], rewards=np.eye(2)[[0, 0, 1]])
    policy = rr.SumThresholdPolicy(task, [-1, 5, 15], [1, 15, 25])
    decisions = [rr.replay(task, policy, [12, x]).decision for x in (3, 3.1, 12.9, 13)]
    assert decisions == [1, rr.CONTINUE, rr.CONTINUE, 0]


def test_rules_weigh_rewards_and_break_ties_low():
    assert rr.FixedSamplePolicy(0).decide([0.2, 0.4, 0.4]) == 1
    assert rr.FixedSamplePolicy(0, [3, 1, 1]).decide([0.2, 0.4, 0.4]) == 0
    assert rr.MSPRTPolicy(0.6, np.eye(2)[[0, 0, 1]]).decide([0.3, 0.3, 0.4]) == 0
    assert rr.MSPRTPolicy(1).decide([[1, 0], [1, 1e-30]]).tolist() == [0, rr.CONTINUE]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda state: state.observe(np.nan), "NaN"),
        (lambda state: state.observe(2), "not a symbol"),
        (lambda state: state.observe([0, 1]), "give one observation"),
        (lambda state: state.observe(0).observe(0).observe(0), "already chosen 0"),
        (lambda state: state.observe_log_likelihoods([0, 0, 0]), "each of the 2"),
        (lambda state: state.observe_log_likelihoods([0, np.inf]), r"below \+inf"),
        (lambda state: state.observe_log_likelihoods([-np.inf] * 2), "impossible"),
        (lambda state: rr.replay(COINS, WALD), "give one stream"),
        (lambda state: rr.replay(COINS, WALD, [0], log_likelihoods=[[0, 0]]), "give one stream"),
    ],
)
def test_bad_observations(act, message):
    with pytest.raises(ValueError, match=message):
        act(rr.start_trial(COINS, WALD))
