"""Try to break the bounds, on random tasks of every kind.

Each task is solved at a random tolerance, and the bounds must

- be as narrow as was asked, unless the solver says that it cannot get there;
- overlap those of a solve thirty times tighter, and those of the plain simplex grid;
- agree with Novikov's backward induction, where its states fit;
- overlap those that a solve from another prior, or a whole surface, gives for this prior; and
- hold what the returned policy earns, as computed by `evaluate`.

    python examples/stress_test.py --count 1000 --workers 2
"""

import argparse
import sys
from collections import Counter
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import stats

import rewardrate as rr


def random_hypotheses(rng):
    """A family's name, and hypotheses from it that range from faint to plain."""
    family = rng.choice(
        ["table", "sparse table", "counts", "normal", "mixed families", "vector normal"],
        p=[0.25, 0.1, 0.1, 0.3, 0.18, 0.07],
    )
    count = rng.choice([2, 3, 4], p=[0.55, 0.35, 0.1])
    strength = np.exp(rng.uniform(np.log(0.15), np.log(3)))
    effects = strength * rng.standard_normal(count)
    if family == "normal":
        count = rng.choice([count, 6, 12], p=[0.7, 0.2, 0.1])
        means = strength * rng.standard_normal(count)
        means[1] = means[0] if rng.random() < 0.1 else means[1]
        return family, [stats.norm(5 + 2 * mean, 2) for mean in means]
    if family == "counts":
        laws = [stats.poisson(3 * np.exp(effect / 2)) for effect in effects]
        binomials = [stats.binom(4, 1 / (1 + np.exp(effect))) for effect in effects]
        return family, laws if rng.random() < 0.5 else binomials
    if family == "vector normal":
        means = strength * rng.standard_normal((min(count, 3), 2))
        spreads = np.exp(rng.normal(0, 0.3, len(means)) * (rng.random() < 0.3))
        return family, list(map(stats.multivariate_normal, means, spreads))
    if family == "mixed families":
        kinds = [
            lambda x: stats.expon(scale=np.exp(x / 2)),
            lambda x: stats.beta(np.exp(x / 3), 0.8),
            lambda x: stats.cauchy(x),
            lambda x: stats.norm(0, np.exp(x / 2)),
            lambda x: stats.uniform(x / 4, 2),
            lambda x: stats.laplace(x),
        ]
        chosen = rng.integers(len(kinds), size=3 if rng.random() < 0.3 else 1)
        return family, [kinds[rng.choice(chosen)](effect) for effect in effects[:3]]
    table = np.exp(strength * rng.standard_normal((count, rng.choice([2, 3, 4, 7]))))
    if family == "sparse table":
        table[:, 1:] *= rng.random(table[:, 1:].shape) > 0.3
    return family, table / table.sum(axis=1, keepdims=True)


def random_task(rng):
    family, hypotheses = random_hypotheses(rng)
    count = len(hypotheses)
    prior = rng.dirichlet(np.full(count, rng.choice([0.7, 10])))
    prior[0] *= rng.random() > 0.05
    choices = rng.choice([2, 3])
    rewards = [
        1.0,
        rng.uniform(0.3, 3, count),
        np.eye(count) - rng.uniform(0, 2) * (1 - np.eye(count)),
        np.eye(choices)[np.arange(count) % choices],
        rng.uniform(-1, 2, (count, choices)),
    ][rng.integers(5)]
    step = rng.choice([1, 0.01])
    delay = np.round(np.exp(rng.uniform(0, np.log(150))), rng.choice([0, 1])) * step
    later = step * rng.integers(1, 60)
    deadline = [
        {},
        {"hazard": 10 ** rng.uniform(-4, -2)},
        {"hazard": min(10 ** rng.uniform(-2, -0.3), 5 * step / delay)},
        {"deadline": delay + later},
        {"deadline": stats.gamma(6, delay / 2, (delay / 2 + later) / 6)},
        {"deadline": stats.norm(delay + later, (delay + later) / 9)},
    ][rng.integers(6)]
    return family, rr.Task(
        hypotheses,
        prior=prior / prior.sum(),
        rewards=np.multiply(rewards, 10.0 ** rng.choice([0, 0, -6, 4])),
        non_decision_time=delay,
        intertrial_time=step * rng.choice([0, 20, 300]),
        error_delay=step * rng.choice([0, 0, 80]),
        step_duration=step,
        **deadline,
    )


def best_effort(solve, **settings):
    try:
        return solve(**settings)
    except rr.ConvergenceError as error:
        return error.best


def examine(seed):
    """The task's family, the checks that could be made, and the faults that they found."""
    rng = np.random.default_rng(seed)
    family, task = random_task(rng)
    count, scale = len(task.prior), np.abs(task.rewards).max()
    cheap = family == "normal" or (count == 2 and family != "vector normal")
    rtol = 10 ** rng.uniform(-6 if cheap else -4 if task.observations.exact else -2, -1.3)
    cost = scale * 10 ** rng.uniform(-3, -1) / task.step_duration
    is_risk = rng.random() < 0.3
    solve = partial(rr.minimize_bayes_risk, task, cost)
    if not is_risk:
        method = rng.choice(["newton", "bisection"], p=[0.9, 0.1])
        solve = partial(rr.maximize_reward_rate, task, method=method)
    checks = {}
    try:
        best = solve(rtol=rtol)
        low, high = best.bounds
        floor = (
            1e-6 * (scale + cost * task.error_delay.max()) if is_risk else 1e-4 * best.bracket[1]
        )
        checks["width"] = high - low <= rtol * max(abs(low), abs(high), floor, 1e-7 * scale)
    except rr.ConvergenceError as error:
        best = error.best
        low, high = best.bounds
    except ValueError as error:
        if "every answer loses" in str(error):
            return family, {}, []
        raise

    def overlaps(other):
        return max(low, other[0]) <= min(high, other[1]) + 1e-13 * abs(high)

    checks["estimate"] = low <= (best.risk if is_risk else best.rate) <= high
    checks["tighter solve"] = overlaps(best_effort(solve, rtol=rtol / 30).bounds)
    with suppress(rr.SizeError):
        resolution = {2: 1000, 3: 24, 4: 8}.get(count, 2)
        checks["plain grid"] = overlaps(solve(resolution=resolution).bounds)
    with suppress(rr.SizeError):
        if is_risk and count <= 4:
            horizon = 60 if cheap else 8
            checks["induction"] = overlaps(rr.cross_check(task, cost, horizon).truncated_bounds)
    with suppress(rr.ConvergenceError, rr.SizeError):
        if is_risk:
            moved = task.replace(prior=rng.dirichlet(np.ones(count)))
            elsewhere = rr.minimize_bayes_risk(moved, cost, rtol=max(rtol, 1e-3))
            checks["other prior"] = overlaps(elsewhere.value_bounds(task.prior))
        elif count == 2 and task.deadline.memoryless and rng.random() < 0.5:
            priors = [task.prior[0], *rng.random(15)]
            surface = rr.reward_rate_surface(task, priors, [task.non_decision_time], rtol=rtol)
            checks["surface"] = overlaps([side[0, 0] for side in surface.bounds])
    with suppress(rr.ConvergenceError):
        earned = rr.evaluate(task, best.policy)
        value, error = earned.reward_rate, earned.reward_rate_error
        if is_risk:
            value = earned.bayes_risk(cost)
            error = earned.error * (3 * scale + cost * earned.mean_duration)
        checks["policy"] = overlaps((value - error, value + error))
    faults = [f"seed {seed}: {name} fails" for name, holds in checks.items() if not holds]
    return family, checks, faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    families, checks, faults = zip(*rr.sweep(examine, seeds, workers=options.workers), strict=True)
    print("tasks: ", dict(Counter(map(str, families))))
    print("checks:", dict(Counter(name for made in checks for name in made)))
    found = [fault for each in faults for fault in each]
    print(*found, f"{len(found)} faults in {options.count} tasks", sep="\n")
    sys.exit(bool(found))
