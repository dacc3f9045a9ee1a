"""Default solves: their error, the width of their bounds, their time and their peak memory."""

import subprocess
import sys
from functools import partial

import numpy as np
from cases import CASES, TIMING, symmetric
from measure import peak_megabytes, timed
from scipy import stats

import rewardrate as rr


def random_table(count, symbols, spread=0.35):
    table = np.exp(spread * np.random.default_rng(count + symbols).normal(size=(count, symbols)))
    return table / table.sum(axis=1, keepdims=True)


def motion(count, strongest):
    drifts = np.geomspace(strongest / 32, strongest, count // 2)
    laws = [stats.norm(drift) for drift in (*drifts, *-drifts)]
    return partial(rr.Task, laws, rewards=np.eye(2).repeat(count // 2, axis=0))


def wide_cases():
    """Sizes far from those of the cases with known rates."""
    usual, normals = partial(rr.Task, **TIMING), [stats.norm(0.05), stats.norm(-0.05)]
    exponentials = [stats.expon(0, 1.7**power) for power in range(4)]
    for hazard in (0, 0.5):
        laws = [stats.norm(2), stats.norm(-2)]
        yield f"two normals, hazard {hazard}", rr.Task(laws, hazard=hazard, non_decision_time=20)
    yield "two faint coins", rr.Task([[0.51, 0.49], [0.485, 0.515]], non_decision_time=2e4)
    for name, laws, delay in [
        ("three rare counts", [stats.poisson(mean) for mean in (0.01, 0.02, 0.04)], 3e3),
        ("three faint normals", [*normals, stats.norm(0)], 2e4),
    ]:
        yield name, rr.Task(laws, non_decision_time=delay)
    for count, symbols in [(2, 1000), (3, 10), (3, 100), (3, 1000), (4, 10), (4, 100)]:
        yield f"{count} x {symbols:,} table", usual(random_table(count, symbols))
    yield "6 x 6 table, symmetric", usual(symmetric(6, 0.4))
    yield "6 x 6 table", usual(0.9 * symmetric(6, 0.43) + 0.1 * random_table(6, 6, 1))
    yield "six Poissons", usual([stats.poisson(mean) for mean in np.linspace(2, 6, 6)])
    yield "three Cauchy densities", usual([stats.cauchy(centre) for centre in (-1, 0, 1)])
    yield "four exponentials", usual(exponentials)
    yield "four-way race", usual([stats.multivariate_normal(0.6 * mean) for mean in np.eye(4)])
    yield "24 coherences", motion(24, 0.5)(non_decision_time=230, error_delay=75)
    yield (
        "24 coherences, steps a tenth as long",
        motion(24, 0.16)(non_decision_time=2300, error_delay=750),
    )
    yield "24 normals, 24 choices", usual([stats.norm(mean / 2) for mean in range(24)])
    for steps in (500, 5000):
        timing = {"deadline": steps + 200, "non_decision_time": 200, "intertrial_time": 2000}
        for name, build in {
            "two normals": partial(rr.Task, normals),
            "two coins": partial(rr.Task, [[0.55, 0.45], [0.47, 0.53]]),
            "12 coherences": motion(12, 0.16),
            "three exponentials": partial(rr.Task, exponentials[:3]),
        }.items():
            yield f"{name}, deadline of {steps:,} steps", build(**timing)


def solve(task):
    try:
        return rr.maximize_reward_rate(task)
    except rr.ConvergenceError as error:
        return error.best


def report_solve(name, task, truth=None):
    best, seconds = timed(partial(solve, task))
    width = best.bounds[1] / best.bounds[0] - 1
    error = f"{abs(best.rate / truth - 1):.0e}" if truth else ""
    print(
        f"| {name} | {error} | {width:.0e}{', raises' * (width > 1e-2)} | {1000 * seconds:,.0f} "
        f"| {peak_megabytes(partial(solve, task)):.0f} |",
        flush=True,
    )


def time_surfaces():
    for name in ("two normals", "two coins"):
        task, times = rr.Task(**CASES[name][0]), 20 * np.arange(1, 21)
        for count in (101, 1001):
            priors = np.linspace(0, 1, count)
            surface, seconds = timed(partial(rr.reward_rate_surface, task, priors, times))
            rows = np.random.default_rng(0).integers(count, size=100)
            tasks = [
                task.replace(prior=surface.priors[row], non_decision_time=time)
                for row, time in zip(rows, np.tile(times, 5), strict=True)
            ]
            loop = timed(partial(rr.sweep, solve, tasks))[1] / len(tasks) * surface.rate.size
            print(f"surface, {name}, {count} x 20: {seconds:.2f} s; a loop takes {loop:.0f} s")


def time_batches():
    for name in ("two normals", "3 x 3 table", "three normals", "three exponentials"):
        task = rr.Task(**CASES[name][0])
        risk = rr.minimize_bayes_risk(task, 0.004)
        beliefs = np.random.default_rng(0).dirichlet(np.ones(len(task.prior)), 10**6)
        for label, function in {
            "update_belief": partial(rr.update_belief, task.observations, beliefs, np.ones(10**6)),
            "decide": partial(risk.policy.decide, beliefs),
            "value": partial(risk.value, beliefs),
        }.items():
            first, later = (timed(function, patience)[1] for patience in (1e-9, 0.5))
            print(f"a million beliefs, {name}, {label}: {first:.2f} s, then {later:.2f} s")


def time_imports():
    for module in ("scipy.special", "scipy.stats", "rewardrate"):
        command = [sys.executable, "-c", f"import {module}"]
        print(f"import {module}: {timed(partial(subprocess.run, command, check=True), 2)[1]:.2f} s")


if __name__ == "__main__":
    print("| Task | Error | Width | ms | MB |\n| --- | --: | --: | --: | --: |")
    for name, (arguments, truth) in CASES.items():
        report_solve(name, rr.Task(**arguments), truth)
    for name, task in wide_cases():
        report_solve(name, task)
    time_surfaces()
    time_batches()
    time_imports()
