"""What Dayanik and Yu prove of W, V and the stopping regions, and what symmetry demands."""

import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from solvers.known import COINS, DICE, holds, normals, overlap, quick, random_task, seeds, task_from

import rewardrate as rr
from rewardrate.bellman import terminal_costs


@pytest.mark.parametrize("hypotheses", [COINS, normals(0.5, -0.5), DICE, normals(-1, 0, 1)])
def test_the_risk_is_concave_in_the_belief_and_below_the_terminal_cost(hypotheses):
    task = rr.Task(hypotheses, hazard=0.02, non_decision_time=5)
    best = rr.minimize_bayes_risk(task, 0.02, rtol=1e-4)
    rng = np.random.default_rng(0)
    ends, share = rng.dirichlet(np.ones(len(hypotheses)), (2, 300)), rng.random(300)
    between = share[:, None] * ends[0] + (1 - share[:, None]) * ends[1]
    (left, right), _ = best.value_bounds(ends)
    low, high = best.value_bounds(between)
    assert (high >= share * left + (1 - share) * right).all()
    assert (low <= terminal_costs(task, 0.02, between).min(axis=1)).all()
    assert (high - low <= 1e-2 * low).all()


@quick
@given(seeds)
def test_the_risk_rises_and_is_concave_in_the_cost(seed):
    task, costs = task_from(seed), [0.005, 0.02, 0.035, 0.05]
    low, high = np.transpose([rr.minimize_bayes_risk(task, c, rtol=1e-4).bounds for c in costs])
    assert (low[1:] > high[:-1]).all()
    assert (2 * high[1:-1] >= low[:-2] + low[2:]).all()


@pytest.mark.parametrize("limit", [{"hazard": 0.01}, {"deadline": 40}])
@pytest.mark.parametrize("hypotheses", [normals(0.5, -0.5), DICE, normals(-1, 0, 1)])
def test_each_region_is_convex_and_holds_its_vertex(hypotheses, limit):
    count = len(hypotheses)
    task = rr.Task(hypotheses, rewards=[1, 1.5, 0.8][:count], non_decision_time=25, **limit)
    policy = rr.maximize_reward_rate(task, rtol=1e-4).policy
    rng = np.random.default_rng(0)
    beliefs = rng.dirichlet(np.full(count, 0.5), 2000)
    for step in (0, 3):
        assert policy.decide(np.eye(count), step).tolist() == list(range(count))
        decisions = policy.decide(beliefs, step)
        assert set(decisions) == {*range(count), rr.CONTINUE}
        for choice in range(count):
            inside = beliefs[decisions == choice]
            share = rng.random((len(inside), 1))
            mixed = share * inside + (1 - share) * rng.permutation(inside)
            assert (policy.decide(mixed, step) == choice).all()


@quick
@given(seeds)
def test_the_rate_lies_in_the_papers_bracket_and_breaks_even(seed):
    task = task_from(seed)
    best = rr.maximize_reward_rate(task, rtol=1e-4)
    stakes, registers = task.prior @ task.rewards, (1 - task.hazard) ** task.non_decision_time
    least, most = np.array([registers * stakes.max(), stakes.sum()]) * task.hazard / (1 - registers)
    assert best.bracket == pytest.approx((least, most), rel=1e-12)
    assert least * (1 - 1e-4) <= best.rate <= most
    assert best.expected_reward / best.expected_time == pytest.approx(best.rate, rel=1e-4)
    below, above = (rr.minimize_bayes_risk(task, cost, rtol=1e-4) for cost in best.bounds)
    assert holds((below.bounds[0], above.bounds[1]), stakes.sum())


@quick
@given(seeds)
def test_methods_tolerances_and_discretisations_agree(seed):
    task = task_from(seed)
    ways = [
        {"rtol": 1e-2},
        {"rtol": 1e-5},
        {"rtol": 1e-4, "method": "bisection"},
        {"resolution": 20},
        {"resolution": 13, "method": "bisection"},
    ]
    bounds = [rr.maximize_reward_rate(task, **way).bounds for way in ways]
    assert overlap(*bounds)
    for way, (low, high) in zip(ways[:3], bounds, strict=False):
        assert high - low <= way["rtol"] * low


@quick
@given(seeds)
def test_relabelling_and_rescaling_change_nothing_else(seed):
    hypotheses, options = random_task(seed)
    order, factor = np.roll(np.arange(len(hypotheses)), 1), 10.0 ** (seed % 25 - 12)
    moved = {"prior": options["prior"][order], "rewards": factor * options["rewards"][order]}
    tasks = (
        rr.Task(hypotheses, **options),
        rr.Task([hypotheses[j] for j in order], **options | moved),
    )
    best, other = (rr.maximize_reward_rate(task, rtol=1e-5) for task in tasks)
    assert overlap(best.bounds, np.divide(other.bounds, factor))
    if len(order) == 2:
        mirrored = 1 - np.array(other.policy.thresholds[::-1])
        assert best.policy.thresholds == pytest.approx(mirrored, abs=1e-3)


@pytest.mark.parametrize("count", [2, 3])
def test_one_experiment_described_in_three_ways(count):
    means = np.array([0, 1.2, 3])[:count]
    descriptions = [
        normals(*means),
        [stats.lognorm(1, scale=np.exp(mean)) for mean in means],
        [stats.multivariate_normal([mean, mean / 2], [[1, 0.5], [0.5, 3]]) for mean in means],
    ]
    tasks = [rr.Task(each, hazard=0.01, non_decision_time=20) for each in descriptions]
    rtol = {2: 1e-6, 3: 3e-3}[count]
    assert overlap(*(rr.maximize_reward_rate(task, rtol=rtol).bounds for task in tasks))


@quick
@given(seeds)
def test_the_policy_earns_the_lower_bound_even_on_a_coarse_grid(seed):
    task = task_from(seed, count=2)
    for best in (rr.maximize_reward_rate(task, **way) for way in ({"resolution": 6}, {})):
        earned = rr.evaluate(task, best.policy)
        error = earned.reward_rate_error
        assert overlap(best.bounds, (earned.reward_rate - error, earned.reward_rate + error))
