"""Awkward tasks, with two and three hypotheses, with and without a deadline, for rate and risk."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from solvers.known import DICE, holds, normals, overlap

import rewardrate as rr

DELAY, COST = 10, 0.02
BETAS = [(0.5, 0.4), (0.4, 0.9), (2, 0.3)]
PLANE = np.array([[0, 0], [1, 0], [0, 1]])

counts = pytest.mark.parametrize("count", [2, 3])
deadlines = pytest.mark.parametrize("deadline", [None, 14])


@pytest.fixture(autouse=True)
def _strict_arithmetic():
    with np.errstate(all="raise"):
        yield


def solve(hypotheses, deadline, unit=1.0, **options):
    """The rate and the risk, at a tolerance that is cheap for this many hypotheses."""
    task = rr.Task(hypotheses, rewards=unit, non_decision_time=DELAY, deadline=deadline, **options)
    rtol = 1e-5 if len(task.prior) == 2 else 5e-3
    return rr.maximize_reward_rate(task, rtol=rtol), rr.minimize_bayes_risk(
        task, COST * unit, rtol=rtol
    )


def assert_earns(results, accuracy, samples, slack=1e-13):
    rate, risk = results
    assert holds(rate.bounds, accuracy / (DELAY + samples), slack)
    assert holds(risk.bounds, 1 - accuracy + COST * (DELAY + samples), slack)


def assert_same(results, others, unit=1.0):
    for best, other in zip(results, others, strict=True):
        assert overlap(np.divide(best.bounds, unit), other.bounds)


@counts
@deadlines
@pytest.mark.parametrize("gap", [0, 1e-9])
@pytest.mark.parametrize(
    "family",
    [
        lambda shift: [0.6 + shift[0] - shift[1], 0.4 - shift[0] + shift[1]],
        lambda shift: stats.norm(shift[0] - shift[1]),
        lambda shift: stats.expon(0, 1 + shift[0] - shift[1]),
        stats.multivariate_normal,
    ],
    ids=["table", "normal", "exponential", "vector"],
)
def test_hypotheses_that_are_alike_get_an_answer_at_once(family, gap, count, deadline):
    results = solve([family(gap * shift) for shift in PLANE[:count]], deadline)
    assert_earns(results, 1 / count, 0)
    for best in results:
        assert best.policy.decide(best.task.prior) == 0
        if count == 2:
            lower, upper = best.policy.thresholds_at(0)
            assert 0.5 - 1e-8 <= lower <= upper <= 0.5 + 1e-8


@counts
@deadlines
@pytest.mark.parametrize(
    "hypotheses",
    [
        np.eye(3),
        [stats.uniform(start) for start in (0, 1, 5)],
        normals(0, 80, 160),
        normals(0, 1e6, -1e6),
        [stats.norm(80 * k, 1 + k / 10) for k in range(3)],
        list(map(stats.multivariate_normal, 80 * PLANE)),
    ],
    ids=["table", "uniform", "normal", "remote normal", "unequal normal", "vector"],
)
def test_hypotheses_far_apart_need_one_observation(hypotheses, count, deadline):
    results = solve(hypotheses[:count], deadline)
    assert_earns(results, 1, 1)
    task, truths = results[0].task, np.arange(count)
    seen = task.observations.sample(truths, np.random.default_rng(0))
    for best in results:
        assert best.policy.decide(task.prior) == rr.CONTINUE
        after = rr.update_belief(task.observations, task.prior, seen)
        assert (best.policy.decide(after, 1) == truths).all()


@deadlines
@pytest.mark.parametrize("distance", [14, 80, 1e4])
def test_a_remote_normal_beside_a_close_pair(distance, deadline):
    # The remote one costs a single look, which the pair would take anyway.
    task = rr.Task(normals(0, distance, 1), deadline=deadline)
    best = rr.minimize_bayes_risk(task, COST)
    pair = rr.minimize_bayes_risk(rr.Task(normals(0, 1), deadline=deadline), COST)
    assert overlap(best.bounds, (2 * np.array(pair.bounds) + COST) / 3)
    logits = np.log([level / (1 - level) for level in pair.policy.thresholds_at(5)])
    assert best.policy.boundaries_at(5)[0] == pytest.approx(2.5 - logits[::-1], abs=1e-3)


@deadlines
@pytest.mark.parametrize("hypotheses", [DICE, normals(0, 1, 2), list(map(stats.cauchy, range(3)))])
def test_priors_with_zeros(hypotheses, deadline):
    for vertex in ([0, 1], [0, 1, 0]):
        results = solve(hypotheses[: len(vertex)], deadline, prior=vertex)
        assert_earns(results, 1, 0)
        assert [best.policy.decide(vertex) for best in results] == [1, 1]
    assert_same(solve(hypotheses, deadline, prior=[0.5, 0.5, 0]), solve(hypotheses[:2], deadline))


@counts
@deadlines
def test_tables_in_other_forms(count, deadline):
    table, labels = np.array(DICE[:count]), list("zyx"[:count])
    plain = solve(table, deadline)
    typed = pd.Series(round(1 / count, 6), index=labels)
    assert_same(solve(np.insert(table, 1, 0, axis=1), deadline), plain)
    assert_same(solve(pd.DataFrame(table, index=labels), deadline, prior=typed), plain)
    assert_same(solve(table, deadline, unit=1e-12), plain, 1e-12)
    for best, other in zip(solve(table.astype(np.float32), deadline), plain, strict=True):
        assert overlap(np.multiply(best.bounds, [1 - 1e-7, 1 + 1e-7]), other.bounds)


@counts
@pytest.mark.parametrize(
    ("family", "deadline"),
    [
        (lambda k, loc, scale: stats.norm(loc + k * scale, scale), None),
        (lambda k, loc, scale: stats.norm(loc + k * scale, scale), 14),
        (lambda k, loc, scale: stats.cauchy(loc + 2 * k * scale, scale), 14),
        (lambda k, loc, scale: stats.beta(*BETAS[k], loc, scale), None),
    ],
)
def test_location_and_scale_do_not_matter(family, deadline, count):
    plain, moved, shrunk = (
        solve([family(k, loc, scale) for k in range(count)], deadline, unit)
        for loc, scale, unit in ((0, 1, 1), (1e9, 1, 1), (0, 1e-12, 1e-12))
    )
    assert_same(moved, plain)
    assert_same(shrunk, plain, 1e-12)


@counts
@pytest.mark.parametrize(
    ("laws", "cuts"),
    [
        ([stats.beta(*shape) for shape in BETAS], np.linspace(0, 1, 20_001)),
        ([stats.pareto(power) for power in (0.2, 0.5, 1.2)], np.geomspace(1, 1e4, 20_001)),
        ([stats.t(0.5, shift) for shift in (0, 2, 5)], np.sinh(np.linspace(-9, 9, 20_001))),
        ([stats.geom(chance) for chance in (1e-3, 2e-3, 6e-3)], np.arange(5000)),
        ([stats.randint(0, size) for size in (5000, 9000, 20_000)], [4999, 8999]),
        ([stats.poisson(mean, 0.1 + mean) for mean in (1, 2, 3)], np.arange(50) + 0.5),
    ],
    ids=["beta", "pareto", "t", "geometric", "wide uniform", "shifted poisson"],
)
def test_one_look_at_infinite_densities_heavy_tails_and_long_alphabets(laws, cuts, count):
    with np.errstate(all="ignore"):
        masses = np.diff([law.cdf(cuts) for law in laws[:count]], prepend=0, append=1)
    assert_earns(solve(laws[:count], DELAY + 1.5), masses.max(axis=0).sum() / count, 1, 1e-7)


def test_a_tail_too_heavy_to_list():
    laws = [stats.zipf(2), stats.zipf(4)]
    # Only the first symbol favours the lighter tail.
    assert_earns(solve(laws, DELAY + 1.5), (laws[1].pmf(1) + 1 - laws[0].pmf(1)) / 2, 1, 1e-10)


@counts
def test_a_long_alphabet_is_solved_as_finely_as_a_density(count):
    rates = np.array([1, 2, 4])[:count] / 2000
    discrete = solve([stats.planck(rate) for rate in rates], None)
    assert_same(discrete, solve([stats.expon(0, 1 / rate) for rate in rates], None))


@counts
def test_mass_closer_to_an_endpoint_than_floating_point_resolves(count):
    # Under beta(1, b), -log(1 - x) is exponential with rate b.
    powers = [0.1, 0.4, 1][:count]
    exponentials = [stats.expon(0, 1 / b) for b in powers]
    assert_same(solve([stats.beta(1, b) for b in powers], None), solve(exponentials, None))


def test_bounds_widen_for_what_floating_point_hides():
    # A quarter of the first beta's draws round to 1.
    betas, exponentials = (
        rr.minimize_bayes_risk(rr.Task(laws, non_decision_time=DELAY), COST)
        for laws in (
            [stats.beta(1, 0.04), stats.beta(1, 0.16)],
            [stats.expon(0, 4), stats.expon(0, 1)],
        )
    )
    assert holds(betas.bounds, exponentials.risk, 1e-6)
