"""Small tasks, and answers for them that owe nothing to the solvers."""

from functools import cache

import numpy as np
from hypothesis import settings, strategies
from scipy import optimize, stats

import rewardrate as rr

COINS = [[0.75, 0.25], [0.25, 0.75]]
DICE = [[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.15, 0.2, 0.65]]

quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)
seeds = strategies.integers(0, 2**32)


def normals(*means, scale=1.0):
    return [stats.norm(mean, scale) for mean in means]


def holds(bounds, value, slack=1e-13):
    """Whether the bounds contain a value that is itself known to a relative `slack`."""
    return bounds[0] - slack * abs(value) <= value <= bounds[1] + slack * abs(value)


def overlap(*intervals):
    lows, highs = zip(*intervals, strict=True)
    return max(lows) <= min(highs)


def random_task(seed, count=None):
    """A task of the paper's kind, with a table or normals as its hypotheses."""
    rng = np.random.default_rng(seed)
    count = count or rng.integers(2, 4)
    table, means = rng.dirichlet([2, 2, 2], count), rng.permutation(count) * rng.uniform(0.6, 2)
    hypotheses = table if rng.random() < 0.6 else normals(*means)
    return hypotheses, {
        "prior": rng.dirichlet([6] * count),
        "rewards": rng.uniform(0.7, 1.5, count),
        "hazard": rng.uniform(0.005, 0.05),
        "non_decision_time": int(rng.integers(5, 30)),
    }


def task_from(seed, count=None):
    hypotheses, options = random_task(seed, count)
    return rr.Task(hypotheses, **options)


def enumerated_gain(table, prior, payoffs, cost, delay, deadline):
    """max E[payoff - cost * min(τ + delay, Θ)], by recursion on the counts of the symbols.

    `deadline` maps each value of Θ to its chance.
    """
    table, payoffs = np.array(table), np.array(payoffs)

    @cache
    def best(counts):
        weights = np.multiply(prior, (table**counts).prod(axis=1))
        end = sum(counts) + delay
        registers = sum(chance for time, chance in deadline.items() if end < time)
        lasts = sum(chance * min(end, time) for time, chance in deadline.items())
        stop = registers * (weights @ payoffs).max() - cost * lasts * weights.sum()
        if not registers:
            return stop
        onward = np.add(counts, np.eye(len(counts), dtype=int))
        return max(stop, sum(best(tuple(row)) for row in onward))

    return best((0,) * table.shape[1])


def enumerated_rate(table, prior, rewards, delay, deadline, intertrial_time=0, error_delay=0):
    def gain(cost):
        payoffs = np.subtract(rewards, np.multiply(cost, error_delay))
        return (
            enumerated_gain(table, prior, payoffs, cost, delay, deadline) - cost * intertrial_time
        )

    return optimize.brentq(gain, 0, 10, xtol=1e-16)


def ruin(chance, lead):
    """The accuracy and mean length of tossing a coin until one face leads by `lead`."""
    accuracy = 1 / (1 + ((1 - chance) / chance) ** lead)
    return accuracy, lead * (2 * accuracy - 1) / (2 * chance - 1)
