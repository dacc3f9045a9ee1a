"""`evaluate` against closed forms, exact fractions and independent quadrature."""

from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import rewardrate as rr

NORMALS = [stats.norm(0.25), stats.norm(-0.25)]


class Opaque(rr.Policy):
    """A user's own rule: nothing about it can be read off."""

    hypothesis_count = None

    def __init__(self, inner):
        self.inner = inner

    def decide_log(self, log_beliefs, step):
        return self.inner.decide_log(log_beliefs, step)

    @property
    def settles_at(self):
        return self.inner.settles_at


def log_odds_rule(lower, upper):
    return rr.ThresholdPolicy(special.expit(lower), special.expit(upper))


def by_fractions(table, level, steps):
    """The MSPRT's [hypothesis, choice, step], by counting in exact arithmetic."""
    stops = np.zeros((len(table), len(table), steps))
    paths = {(Fraction(1),) * len(table): 1}
    for step in range(steps):
        following = defaultdict(int)
        for likelihoods, count in paths.items():
            if max(likelihoods) >= level * sum(likelihoods):
                choice = likelihoods.index(max(likelihoods))
                stops[:, choice, step] += [float(count * value) for value in likelihoods]
            elif any(likelihoods):
                for column in zip(*table, strict=True):
                    after = tuple(a * b for a, b in zip(likelihoods, column, strict=True))
                    following[after] += count * any(after)
        paths = {key: count for key, count in following.items() if count}
    return stops


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    counts=st.lists(
        st.lists(st.integers(0, 4), min_size=3, max_size=3).filter(any), min_size=2, max_size=4
    ),
    level=st.sampled_from([Fraction(2, 3), Fraction(3, 4), Fraction(4, 5), Fraction(9, 10)]),
)
def test_tables_match_exact_fractions_ties_included(counts, level):
    table = [[Fraction(count, sum(row)) for count in row] for row in counts]
    task = rr.Task(np.array(table, float), deadline=10, non_decision_time=2)
    found = rr.evaluate(task, rr.MSPRTPolicy(float(level))).response_probabilities
    padded = np.pad(found, [(0, 0), (0, 0), (0, 8 - found.shape[2])])
    assert_allclose(padded, by_fractions(table, level, 8), atol=1e-13)


@pytest.mark.parametrize(("p", "lead"), [(0.75, 2), (0.6, 7), (0.52, 20)])
def test_gamblers_ruin(p, lead):
    task = rr.Task([[p, 1 - p], [1 - p, p]], non_decision_time=3, error_delay=5, intertrial_time=2)
    right = 1 / (1 + ((1 - p) / p) ** lead)
    samples = lead * (2 * right - 1) / (2 * p - 1)
    result = rr.evaluate(task, rr.ThresholdPolicy(1 - right, right))
    assert_allclose(result.accuracy, right, rtol=1e-10)
    assert_allclose(result.mean_samples, samples, rtol=1e-9)
    assert_allclose(result.mean_response_times, samples + 3, rtol=1e-8)
    assert_allclose(result.reward_rate, right / (samples + 5 + 5 * (1 - right)), rtol=1e-9)
    assert not result.response_probabilities[..., lead + 1 :: 2].any()


@pytest.mark.parametrize("samples", [1, 7, 150])
def test_fixed_sample_of_normals(samples):
    task = rr.Task(NORMALS, hazard=0.01, non_decision_time=4.5, rewards=[[1, -2], [-2, 1]])
    result = rr.evaluate(task, rr.FixedSamplePolicy(samples))
    right, in_time = stats.norm.cdf(0.25 * samples**0.5), 0.99 ** (samples + 4)
    assert_allclose(result.mean_reward, in_time * (3 * right - 2), atol=1e-8)
    assert_allclose(result.miss_probabilities, 1 - in_time)
    assert_allclose(result.mean_duration, (1 - in_time) / 0.01 + 0.5 * in_time)
    assert_allclose(result.mean_samples, 99 * (1 - 0.99**samples))


def test_fixed_sample_of_three_exponentials():
    scales = np.array([0.6, 1, 1.7])
    task = rr.Task([stats.expon(0, scale) for scale in scales])
    result = rr.evaluate(task, rr.FixedSamplePolicy(6))
    edges = 6 * np.diff(np.log(scales)) / -np.diff(1 / scales)
    expected = np.diff(stats.gamma.cdf([0, *edges, np.inf], 6, scale=scales[:, None]))
    assert np.abs(result.choice_probabilities - expected).max() <= result.error < 1e-5


def test_fixed_sample_of_a_three_way_race():
    task = rr.Task([stats.multivariate_normal(0.6 * row, 1) for row in np.eye(3)])
    result = rr.evaluate(task, rr.FixedSamplePolicy(4), rtol=1e-2)
    right = integrate.quad(lambda x: stats.norm.pdf(x - 1.2) * stats.norm.cdf(x) ** 2, -9, 9)[0]
    assert np.abs(result.choice_probabilities.diagonal() - right).max() <= result.error <= 1e-2


def nystrom(drift, noise, lower, upper):
    """P(leave by the top) and the mean number of steps, for a normal walk from 0."""
    nodes, weights = np.polynomial.legendre.leggauss(300)
    nodes, weights = lower + (upper - lower) * (nodes + 1) / 2, weights * (upper - lower) / 2
    starts = np.append(nodes, 0)
    moves = stats.norm.pdf(nodes - starts[:, None], drift, noise) * weights
    gains = np.column_stack([stats.norm.sf(upper - starts, drift, noise), np.ones(301)])
    return gains[-1] + moves[-1] @ np.linalg.solve(np.eye(300) - moves[:-1], gains[:-1])


@pytest.mark.parametrize(
    ("mean", "lower", "upper"), [(0.25, -2, 3), (1.5, -0.1, 0.2), (0.025, -2.5, 2), (4, -9, 20)]
)
def test_normal_thresholds_match_the_integral_equation(mean, lower, upper):
    task = rr.Task([stats.norm(mean), stats.norm(-mean)])
    result = rr.evaluate(task, log_odds_rule(lower, upper))
    top, steps = nystrom(2 * mean**2, 2 * mean, lower, upper)
    assert abs(result.choice_probabilities[0, 0] - top) <= result.error <= 1e-6
    assert abs(result.mean_samples[0] / steps - 1) <= result.error + 1e-10


def test_evidence_of_another_mean_and_spread():
    evidence = [stats.norm(0.1, 2), stats.norm(0, 2)]
    result = rr.evaluate(rr.Task(NORMALS), log_odds_rule(-2, 3), evidence=evidence)
    expected = np.array([nystrom(drift, 1, -2, 3) for drift in (0.05, 0)])
    assert_allclose(result.choice_probabilities[:, 0], expected[:, 0], atol=1e-7)
    assert_allclose(result.mean_samples, expected[:, 1], rtol=1e-7)


@pytest.mark.parametrize("rtol", [1e-4, 1e-6])
def test_any_pair_of_densities_meets_its_tolerance(rtol):
    # Lognormals carry the same evidence as their logarithms, but take the general route.
    task = rr.Task([stats.lognorm(1, scale=np.exp(mean)) for mean in (0.25, -0.25)])
    result = rr.evaluate(task, log_odds_rule(-2, 3), rtol=rtol)
    top, steps = nystrom(0.125, 0.5, -2, 3)
    assert abs(result.choice_probabilities[0, 0] - top) <= result.error <= rtol
    assert abs(result.mean_samples[0] / steps - 1) <= result.error


def test_point_masses_of_a_density_stop_on_a_threshold():
    # Laplace observations above 1 each move the log-odds by exactly -1.
    task = rr.Task([stats.laplace(0), stats.laplace(1)])
    result = rr.evaluate(task, log_odds_rule(-2, 2), rtol=1e-3)
    assert_allclose(result.response_probabilities[1, 1, 2], 0.25, atol=2e-3)


@pytest.mark.parametrize(
    ("hypotheses", "policy"),
    [
        (NORMALS, rr.ThresholdPolicy([0.05, 0.1, 0.2, 0.3], [0.99, 0.9, 0.8, 0.75])),
        (NORMALS, rr.ThresholdPolicy(0.499, 0.502)),
        ([stats.norm(0, 1), stats.cauchy()], rr.ThresholdPolicy(0.1, 0.95)),
    ],
)
def test_a_rule_of_ones_own_gives_the_same(hypotheses, policy):
    task = rr.Task(hypotheses, hazard=0.01, non_decision_time=5)
    known, opaque = rr.evaluate(task, policy), rr.evaluate(task, Opaque(policy))
    assert_allclose(opaque.choice_probabilities, known.choice_probabilities, atol=1e-6)
    assert_allclose(opaque.mean_durations, known.mean_durations, rtol=1e-6)


def test_bounds_on_the_sum_follow_each_drift():
    drifts = [0.8, 0.3, 0.1, -0.2]
    task = rr.Task([stats.norm(drift, 2) for drift in drifts], rewards=np.eye(2).repeat(2, 0))
    policy = rr.SumThresholdPolicy(task, -6, 9)
    expected = np.array([nystrom(drift, 2, -6, 9) for drift in drifts])
    for result in (rr.evaluate(task, policy), rr.evaluate(task, Opaque(policy))):
        assert_allclose(result.choice_probabilities[:, 0], expected[:, 0], atol=1e-7)
        assert_allclose(result.mean_samples, expected[:, 1], rtol=1e-7)


def test_bayes_risk_adds_up_its_three_costs():
    task = rr.Task([[0.75, 0.25], [0.25, 0.75]], prior=[0.4, 0.6], hazard=0.5)
    result = rr.evaluate(task, rr.FixedSamplePolicy(1))
    risk = result.bayes_risk(0.1, error_costs=[[0, 3], [5, 0]], deadline_costs=[2, 1])
    assert_allclose(risk, 0.1 + 0.5 * 0.25 * (0.4 * 3 + 0.6 * 5) + 0.5 * (0.4 * 2 + 0.6))
    assert_allclose(result.bayes_risk(result.reward_rate), 1)  # Proposition 8


@pytest.mark.parametrize(
    ("timing", "duration", "samples"),
    [
        ({"hazard": 1e-6}, 1e6, 1e6 - 1),
        ({"deadline": 30.5}, 30.5, 30),
        ({"deadline": 0.29, "step_duration": 0.01}, 0.29, 28),
        ({"deadline": stats.expon(0, 50)}, 50, 1 / np.expm1(0.02)),
        ({"deadline": stats.uniform(10, 20)}, 20, 19.5),
    ],
)
def test_waiting_the_deadline_out(timing, duration, samples):
    task = rr.Task(NORMALS, non_decision_time=0.1, **timing)
    result = rr.evaluate(task, rr.ThresholdPolicy(-np.inf, np.inf))
    assert result.reward_rate == 0
    assert_allclose(result.miss_probabilities, 1)
    assert_allclose([result.mean_duration, *result.mean_samples], [duration, samples, samples])


def test_one_threshold_with_a_hazard():
    # The generating function of a simple walk's first passage to +2.
    task = rr.Task([[0.75, 0.25], [0.25, 0.75]], hazard=1e-5)
    result = rr.evaluate(task, rr.ThresholdPolicy(-np.inf, 0.9))
    p, s = np.array([0.75, 0.25]), 1 - 1e-5
    in_time = ((1 - np.sqrt(1 - 4 * p * (1 - p) * s**2)) / (2 * (1 - p) * s)) ** 2
    assert_allclose(result.choice_probabilities, np.column_stack([in_time, [0, 0]]), atol=1e-10)
    assert_allclose(result.mean_durations, (1 - in_time) / 1e-5, rtol=1e-6)


def diffusion(step, **timing):
    """A drift of ±1 with unit noise, sampled every `step`."""
    laws = [stats.norm(sign * step, step**0.5) for sign in (1, -1)]
    return rr.Task(laws, step_duration=step, **timing)


def test_small_steps_approach_the_diffusion():
    def misfit(step, overshoot=0.0):
        task, bound = diffusion(step), 0.8 + overshoot * step**0.5
        result = rr.evaluate(task, rr.SumThresholdPolicy(task, -0.8, 0.8))
        expected = [1 / (1 + np.exp(2 * bound)), bound * np.tanh(bound)]
        return np.abs(np.divide([1 - result.accuracy, result.mean_duration], expected) - 1).max()

    misfits = np.array([misfit(step) for step in (1e-2, 2.5e-3, 6.25e-4)])
    assert_allclose(misfits[:-1] / misfits[1:], 2, rtol=0.05)
    # Siegmund's correction for the overshoot leaves an error of the order of the step.
    assert misfit(6.25e-4, -special.zeta(0.5) / np.sqrt(2 * np.pi)) < 5e-4


@pytest.mark.parametrize("delay", [0.5, 2])
def test_tuned_thresholds_approach_the_optimal_performance_curve(delay):
    """Bogacz et al. (2006): at the best threshold, the error rate fixes decision time / delay."""
    result = rr.tune_policy(diffusion(2e-3, intertrial_time=delay), rr.MSPRTPolicy)
    errors = 1 - result.accuracy
    curve = 1 / (1 / (errors * np.log((1 - errors) / errors)) + 1 / (1 - 2 * errors))
    assert_allclose(result.mean_duration / delay - 1, curve, rtol=0.02)
    bound = optimize.brentq(lambda z: np.expm1(2 * z) - 2 * (delay - z), 0, delay)
    assert_allclose(errors, 1 / (1 + np.exp(2 * bound)), rtol=0.02)
