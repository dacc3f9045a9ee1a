"""What every rule offers, and the conventions on ties."""

import numpy as np
import pytest
from scipy import special
from solvers.known import COINS, DICE, normals

import rewardrate as rr


def test_continue_indexes_nothing():
    with pytest.raises(IndexError):
        np.zeros(1000)[rr.CONTINUE]


def test_two_heads_land_on_the_threshold_and_stop():
    policy = rr.ThresholdPolicy(0.1, 0.9)
    once = rr.update_belief(COINS, [0.5, 0.5], [0, 1])
    assert policy.decide(once).tolist() == [rr.CONTINUE] * 2
    assert policy.decide(rr.update_belief(COINS, once, [0, 1])).tolist() == [0, 1]


@pytest.mark.parametrize(("inside", "decisions"), [(5e-11, [0, 1]), (2e-10, [rr.CONTINUE] * 2)])
def test_a_tie_is_within_1e_10_in_log_odds(inside, decisions):
    beliefs = special.expit((np.log(9) - inside) * np.array([[1, -1], [-1, 1]]))
    assert rr.ThresholdPolicy(0.1, 0.9).decide(beliefs).tolist() == decisions


@pytest.mark.parametrize("hypotheses", [COINS, DICE, normals(0, 1, 2)])
def test_among_equally_good_choices_the_lowest_index_wins(hypotheses):
    task = rr.Task(hypotheses, prior=[0] * (len(hypotheses) - 2) + [0.5, 0.5])
    assert rr.minimize_bayes_risk(task, 0.9).policy.decide(task.prior) == len(hypotheses) - 2


@pytest.mark.parametrize("hypotheses", [COINS, DICE, normals(0, 1, 2)])
@pytest.mark.parametrize("deadline", [None, 12])
def test_a_batch_is_decided_like_its_members_at_any_step(hypotheses, deadline):
    policy = rr.minimize_bayes_risk(rr.Task(hypotheses, deadline=deadline), 0.02, rtol=1e-3).policy
    beliefs = np.random.default_rng(0).dirichlet(np.full(len(hypotheses), 0.5), (4, 5))
    for step in (0, 4, 10**6):
        one_by_one = [[policy.decide(belief, step) for belief in row] for row in beliefs]
        assert policy.decide(beliefs, step).tolist() == one_by_one
        assert type(one_by_one[0][0]) is int


def test_bounds_on_the_sum_are_given_back_in_the_unit_of_the_data():
    task = rr.Task(normals(3, 4, 6))
    policy = rr.SumThresholdPolicy(task, [-np.inf, 1, 7], [2, 6, 7])
    assert policy.boundaries_at(0) == pytest.approx(np.array([[-np.inf, 2]]))
    assert policy.boundaries_at(1) == pytest.approx(np.array([[1, 6]]))
    assert policy.boundaries_at(50).shape == (0, 2)


def test_a_rule_of_another_form_says_what_to_ask_instead():
    two, three = (rr.Task(normals(*means), intertrial_time=20) for means in [(0, 1), (0, 1, 2)])
    with pytest.raises(ValueError, match=r"thresholds_at.*plot\.boundaries"):
        rr.maximize_reward_rate(two).policy.boundaries_at(3)
    for policy in rr.maximize_reward_rate(three).policy, rr.SumThresholdPolicy(two, -1, 1):
        with pytest.raises(ValueError, match="boundaries_at"):
            _ = policy.thresholds


def test_a_users_own_rule_decides_and_prints():
    class Impatient(rr.Policy):
        hypothesis_count, settles_at = None, 0

        def decide_log(self, log_beliefs, step):
            return log_beliefs.argmax(axis=1)

    assert Impatient().decide([0.2, 0.7, 0.1]) == 1
    assert repr(Impatient()) == "Impatient"
    assert "Impatient" in Impatient()._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rr.ThresholdPolicy(0.9, 0.1), "lower exceeds upper"),
        (lambda: rr.ThresholdPolicy(-2, 2), "lower contains -2"),
        (lambda: rr.ThresholdPolicy(0.1, np.nan), "upper contains NaN"),
        (lambda: rr.ThresholdPolicy([0.1] * 2, [0.9] * 3), "same length"),
        (lambda: rr.ThresholdPolicy(0.1, 0.9).decide(0.5), "belief has shape"),
        (lambda: rr.ThresholdPolicy(0.1, 0.9).decide([0.5, 0.5], -1), "step is -1"),
        (lambda: rr.SumThresholdPolicy(normals(0, 1), -1, 1), "task is a list"),
        (lambda: rr.MSPRTPolicy(0.9).thresholds, "no pair of thresholds"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
