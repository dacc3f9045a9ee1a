"""Deadlines of any kind, trial timing, penalties and mixed difficulty."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from solvers.known import COINS, DICE, enumerated_rate, holds, normals, overlap

import rewardrate as rr

DRIFTS = np.array([0, 0.032, 0.064, 0.128, 0.256, 0.512])
MOTION = rr.Task(
    normals(*DRIFTS, *-DRIFTS),
    rewards=np.eye(2).repeat(6, axis=0),
    non_decision_time=30,
    intertrial_time=200,
    error_delay=75,
)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    ("deadline", "chances"),
    [
        (8, {8: 1}),
        (7.4, {7.4: 1}),
        (stats.randint(1, 9), dict.fromkeys(range(1, 9), 1 / 8)),
        (stats.rv_discrete(values=([3.5, 8], [0.2, 0.8])), {3.5: 0.2, 8: 0.8}),
        (stats.bernoulli(0.5, loc=6.1), {6.1: 0.5, 7.1: 0.5}),
    ],
)
def test_deadlines_penalties_and_delays_against_enumeration(count, deadline, chances):
    rewards, prior = 1.5 * np.eye(count) - 0.5, np.arange(3, 3 + count) / {2: 7, 3: 12}[count]
    timing = {"intertrial_time": 12, "error_delay": np.arange(count**2).reshape(count, count)}
    task = rr.Task(
        DICE[:count], prior=prior, rewards=rewards, non_decision_time=2, deadline=deadline, **timing
    )
    exact = enumerated_rate(DICE[:count], prior, rewards, 2, chances, **timing)
    assert holds(rr.maximize_reward_rate(task).bounds, exact)


@pytest.mark.parametrize("hypotheses", [normals(0.3, -0.3), [stats.laplace(0), stats.laplace(0.6)]])
def test_thresholds_collapse_towards_a_fixed_deadline(hypotheses):
    task = rr.Task(hypotheses, deadline=30, non_decision_time=5, intertrial_time=100)
    policy = rr.maximize_reward_rate(task).policy
    lower, upper = np.transpose([policy.thresholds_at(step) for step in range(25)])
    assert lower == pytest.approx(1 - upper, abs=1e-4)
    assert (np.diff(upper) < 1e-4).all()
    assert upper[0] > upper[23] + 0.05 > 0.6
    assert upper[24] == pytest.approx(0.5)
    with pytest.raises(ValueError, match="use thresholds_at"):
        _ = policy.thresholds


@pytest.mark.parametrize("hypotheses", [COINS, normals(0.5, -0.5), DICE, normals(-1, 0, 1)])
def test_a_geometric_deadline_is_a_hazard(hypotheses):
    # The negative binomial is the same law, but is solved step by step and truncated.
    limits = (
        {"hazard": 0.08},
        {"deadline": stats.geom(0.08)},
        {"deadline": stats.nbinom(1, 0.08, 1)},
    )
    tasks = [rr.Task(hypotheses, non_decision_time=6.5, intertrial_time=9, **way) for way in limits]
    results = [rr.maximize_reward_rate(task, rtol=1e-4) for task in tasks]
    assert overlap(*(best.bounds for best in results))
    assert results[0].rate == pytest.approx(results[1].rate, rel=1e-9)
    if len(hypotheses) == 2:
        assert results[0].policy.thresholds == pytest.approx(results[1].policy.thresholds)


@pytest.mark.parametrize("deadline", [stats.norm(6, 1.5), stats.Normal(mu=6, sigma=1.5)])
def test_a_normal_deadline_with_one_decisive_look(deadline):
    task = rr.Task(np.eye(2), non_decision_time=3, deadline=deadline)
    survival = stats.norm(6, 1.5).sf
    exact = survival(4) / integrate.quad(survival, 0, 4)[0]
    best = rr.maximize_reward_rate(task)
    assert best.rate == pytest.approx(exact, rel=1e-9)
    assert rr.evaluate(task, best.policy).reward_rate == pytest.approx(exact, rel=1e-9)


def test_an_exponential_deadline_with_one_decisive_look():
    task = rr.Task(np.eye(2), deadline=stats.expon(scale=20), non_decision_time=4.5)
    registers = np.exp(-5.5 / 20)
    assert holds(rr.maximize_reward_rate(task).bounds, registers / (20 * (1 - registers)), 1e-12)


@pytest.mark.parametrize("hypotheses", [COINS, normals(0, 1), DICE, normals(0, 1, 2)])
@pytest.mark.parametrize(("limit", "lasts"), [({"deadline": 12}, 12), ({"hazard": 0.1}, 10)])
def test_when_every_answer_loses_the_rule_waits(hypotheses, limit, lasts):
    count = len(hypotheses)
    task = rr.Task(hypotheses, rewards=np.eye(count) - 2, non_decision_time=2, **limit)
    best = rr.maximize_reward_rate(task, rtol=1e-6)
    assert (best.rate, best.bounds, best.expected_reward) == (0, (0, 0), 0)
    assert best.expected_time == pytest.approx(lasts)
    assert (best.policy.decide([task.prior, *np.eye(count)], 5) == rr.CONTINUE).all()
    with pytest.raises(ValueError, match="every answer loses and there is no deadline"):
        rr.maximize_reward_rate(task.replace(deadline=None))


def test_the_faintest_hazard_can_still_be_waited_out():
    task = rr.Task(COINS, rewards=np.eye(2) - 2, non_decision_time=2, hazard=1e-20)
    assert rr.maximize_reward_rate(task).bounds == (0, 0)


def test_the_rule_waits_when_the_deadline_allows_too_little_certainty():
    task = rr.Task(COINS, rewards=[[1, -100], [-100, 1]], non_decision_time=1, deadline=4.5)
    assert rr.maximize_reward_rate(task).bounds == pytest.approx((0, 0), abs=1e-10)
    exact = enumerated_rate(COINS, task.prior, task.rewards, 1, {7.5: 1})
    assert exact > 0
    assert holds(rr.maximize_reward_rate(task.replace(deadline=7.5)).bounds, exact, 1e-10)


@pytest.mark.parametrize("hypotheses", [COINS, DICE])
def test_with_nothing_to_gain_and_no_deadline_the_rule_still_answers(hypotheses):
    task = rr.Task(hypotheses, rewards=0, non_decision_time=2)
    best = rr.maximize_reward_rate(task)
    assert best.bounds == pytest.approx((0, 0), abs=1e-12)
    assert best.policy.decide(task.prior) == 0


def test_a_dozen_coherences():
    best = rr.maximize_reward_rate(MOTION, rtol=1e-5)
    assert holds(best.bounds, 0.0027471019144045036, 2e-8)  # found by independent methods
    lower, upper = np.transpose([best.policy.boundaries_at(step)[0] for step in range(1, 120)])
    assert lower == pytest.approx(-upper, abs=1e-3)
    assert upper[-1] < 0.8 * upper.max()
    for step in (10, 60):
        sums = upper[step - 1] * np.array([1.01, 0.99, -0.99, -1.01])
        means = np.append(DRIFTS, -DRIFTS)
        logs = np.outer(sums, means) - step * means**2 / 2
        beliefs = rr.belief.update_from_log_likelihoods(MOTION.prior, logs)
        assert best.policy.decide(beliefs, step).tolist() == [0, rr.CONTINUE, rr.CONTINUE, 1]
    assert best.policy.decide(np.eye(12)).tolist() == [0] * 6 + [1] * 6
    with pytest.raises(ValueError, match="no pair of thresholds"):
        _ = best.policy.thresholds


def test_boundaries_are_in_the_unit_of_the_observations():
    task = MOTION.replace(deadline=70)
    moved = task.replace(hypotheses=normals(*(5 + 3 * np.append(DRIFTS, -DRIFTS)), scale=3))
    plain, scaled = (rr.maximize_reward_rate(each).policy for each in (task, moved))
    assert scaled.boundaries_at(10) == pytest.approx(10 * 5 + 3 * plain.boundaries_at(10))
    assert plain.boundaries_at(39).shape == (0, 2)


@pytest.mark.parametrize("hypotheses", [COINS, normals(-0.5, 0, 0.5)])
@pytest.mark.parametrize(
    ("in_steps", "in_seconds"),
    [
        ({"hazard": 0.05}, {"hazard": 0.05}),
        ({"deadline": 32}, {"deadline": 0.32}),
        ({"deadline": stats.uniform(20, 25)}, {"deadline": stats.uniform(0.2, 0.25)}),
    ],
)
def test_seconds_are_steps_in_another_unit(hypotheses, in_steps, in_seconds):
    steps = rr.Task(hypotheses, non_decision_time=29, error_delay=70, **in_steps)
    seconds = rr.Task(
        hypotheses, non_decision_time=0.29, error_delay=0.7, step_duration=0.01, **in_seconds
    )
    rates = [rr.maximize_reward_rate(task, rtol=1e-5).bounds for task in (steps, seconds)]
    assert overlap(rates[0], np.divide(rates[1], 100))
    risks = [rr.minimize_bayes_risk(*pair, rtol=1e-5) for pair in ((steps, 0.003), (seconds, 0.3))]
    assert overlap(risks[0].bounds, risks[1].bounds)


def test_small_steps_approach_the_diffusion():
    def loss(bound):  # Drift and noise are 1, and 2 s pass between decisions.
        return -1 / (1 + np.exp(-2 * bound)) / (bound * np.tanh(bound) + 2)

    limit = -optimize.minimize_scalar(loss, bounds=(0, 3)).fun
    tasks = [
        rr.Task(normals(step, -step, scale=step**0.5), step_duration=step, non_decision_time=2)
        for step in (1e-2, 1e-3)
    ]
    coarse, fine = (1 - rr.maximize_reward_rate(task).rate / limit for task in tasks)
    assert 0 < fine < coarse / 8 < 1e-3


def test_waiting_out_a_faint_hazard_under_one_of_three_normals():
    options = {"rewards": [[1, -9, -9], [-9, -5, -9], [-9, -9, 1]], "non_decision_time": 10}
    descriptions = normals(0, 1, 2), [stats.lognorm(1, scale=np.exp(mean)) for mean in range(3)]
    tasks = [rr.Task(each, hazard=1e-3, **options) for each in descriptions]
    assert overlap(*(rr.maximize_reward_rate(task, rtol=1e-2).bounds for task in tasks))


@pytest.mark.parametrize("gap", [1, 80])
def test_a_deadline_that_no_trial_reaches_changes_nothing(gap):
    task = rr.Task(normals(0, gap, 2 * gap), non_decision_time=10)
    free, limited = map(rr.maximize_reward_rate, (task, task.replace(deadline=5000)))
    assert overlap(free.bounds, limited.bounds)
    assert limited.policy.settles_at < 500


def test_waiting_pays_far_from_where_the_best_answer_changes():
    # Under the second hypothesis both answers lose, and its sums lie well beyond the one boundary.
    task = rr.Task(
        [stats.norm(mean) for mean in (0.35, -0.35, -0.02)],
        rewards=[[1.15, -0.88], [-0.83, -0.51], [0.5, 1.87]],
        deadline=50.5,
        intertrial_time=2000,
    )
    best, on_grid = rr.maximize_reward_rate(task), rr.maximize_reward_rate(task, resolution=40)
    assert on_grid.bounds[0] <= best.rate <= on_grid.bounds[1]


def test_faint_normals_taken_in_strides_agree_with_single_steps():
    task = rr.Task([stats.norm(mean) for mean in (-0.15, 0, 0.15)], non_decision_time=2000)
    rough, fine = (rr.maximize_reward_rate(task, rtol=rtol) for rtol in (3e-2, 1e-4))
    assert "at a time" in rough.discretisation
    assert "at a time" not in fine.discretisation
    assert rough.bounds[0] <= rr.evaluate(task, rough.policy).reward_rate <= fine.bounds[1]
    assert fine.rate <= rough.bounds[1]


def test_thresholds_do_not_collapse_long_before_a_far_deadline():
    task = rr.Task([stats.norm(0.5), stats.norm(-0.5)], non_decision_time=50)
    endless, far = (rr.maximize_reward_rate(each) for each in (task, task.replace(deadline=1e6)))
    for step in (0, 300, 50_000):
        assert far.policy.thresholds_at(step) == pytest.approx(endless.policy.thresholds, abs=1e-4)


def test_rare_counts_agree_with_backward_induction():
    # Most steps move the belief a little one way, which policy iteration finds hard.
    task = rr.Task([stats.poisson(0.02), stats.poisson(0.04)])
    check = rr.cross_check(task, cost=1e-4, horizon=12_000)
    assert check.agrees
    assert check.gap_bound < 1e-4


def test_merging_relabelled_beliefs_changes_nothing():
    table = 0.15 + 0.4 * np.eye(4)
    task = rr.Task(table, prior=[0.4, 0.3, 0.2, 0.1], non_decision_time=30)
    merged = rr.maximize_reward_rate(task, rtol=1e-5)
    plain = rr.maximize_reward_rate(task.replace(rewards=[1, 1, 1, 1 + 1e-9]), rtol=1e-5)
    assert merged.policy.exchangeable
    assert not plain.policy.exchangeable
    assert merged.rate == pytest.approx(plain.rate, rel=1e-5)
    assert rr.evaluate(task, merged.policy).reward_rate >= merged.bounds[0] * (1 - 1e-7)
