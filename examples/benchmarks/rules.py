"""Time evaluation, tuning, simulation, live use, the trial likelihood and sweeps."""

from functools import partial

import numpy as np
from cases import TIMING
from measure import timed
from scipy import stats

import rewardrate as rr

WALD, MSPRT = rr.ThresholdPolicy(0.06, 0.94), rr.MSPRTPolicy(0.9)
NORMALS = rr.Task([stats.norm(0.25), stats.norm(-0.25)], **TIMING)
COINS = rr.Task([[0.65, 0.35], [0.4, 0.6]], **TIMING)
SPELLER = rr.Task((np.eye(36) + 0.1) / 4.6, **TIMING)


def report(name, function, note=lambda result, seconds: ""):
    result, seconds = timed(function)
    print(f"{name:48}{1000 * seconds:10.3f} ms   {note(result, seconds)}", flush=True)


def motion(step):
    """Twelve signed coherences and two answers."""
    coherences = np.array([0, 0.032, 0.064, 0.128, 0.256, 0.512])
    laws = [stats.norm(10 * step * c, step**0.5) for c in (*coherences, *-coherences)]
    task = rr.Task(laws, rewards=np.eye(2).repeat(6, 0), step_duration=step, non_decision_time=0.3)
    return task, rr.SumThresholdPolicy(task, -0.9, 0.9)


def time_evaluation():
    def task(hypotheses):
        return rr.Task(hypotheses, **TIMING)

    faint, closing = [stats.norm(0.025), stats.norm(-0.025)], np.linspace(0.05, 0.5, 5000)
    tables = partial(np.random.default_rng(0).dirichlet, size=2)
    for name, pair in {
        "two coins": (COINS, WALD),
        "two normals": (NORMALS, WALD),
        "faint normals, 2,000 samples a trial": (rr.Task(faint), WALD),
        "collapsing over 5,000 steps": (
            rr.Task(faint, deadline=5000),
            rr.ThresholdPolicy(closing, 1 - closing),
        ),
        "two Cauchy densities": (task([stats.cauchy(0), stats.cauchy(1)]), WALD),
        "table, 2 by 1,000": (task(tables(np.full(1000, 8))), WALD),
        "12 coherences": motion(0.01),
        "24 normals": (task([stats.norm(mean / 2) for mean in range(24)]), MSPRT),
        "table, 3 by 3": (task([[0.5, 0.3, 0.2], [0.25, 0.45, 0.3], [0.2, 0.25, 0.55]]), MSPRT),
        "table, 5 by 5": (task(0.15 + 0.25 * np.eye(5)), MSPRT),
        "three exponentials": (task([stats.expon(0, scale) for scale in (0.6, 1, 1.7)]), MSPRT),
        "three-way race": (task([stats.multivariate_normal(0.4 * x) for x in np.eye(3)]), MSPRT),
    }.items():
        run = partial(rr.evaluate, *pair)
        report(f"evaluate: {name}", run, lambda result, _: f"error {result.error:.0e}")


def time_tuning():
    for kind in (rr.ThresholdPolicy, rr.MSPRTPolicy, rr.FixedSamplePolicy):
        report(f"tune_policy: {kind.__name__}, two normals", partial(rr.tune_policy, NORMALS, kind))


def time_simulation():
    def speed(trials, seconds):
        return f"{trials.samples.sum() / seconds / 1e6:.1f} million observations a second"

    for name, *arguments in [
        ("two normals, 1,000,000 trials", NORMALS, WALD, 10**6),
        ("two coins, 1,000,000 trials", COINS, WALD, 10**6),
        ("36 keys, 100,000 trials", SPELLER, MSPRT, 10**5),
    ]:
        report(f"simulate: {name}", partial(rr.simulate, *arguments, rng=0), speed)


def time_live_use():
    report("for scale: a frozen normal's logpdf", partial(stats.norm().logpdf, 1))
    for name, *pair in [
        ("two normals", NORMALS, WALD),
        ("two coins", COINS, WALD),
        ("36 keys", SPELLER, MSPRT),
    ]:
        report(f"observe: {name}", partial(rr.start_trial(*pair).observe, 1))


def time_likelihood():
    for step in (0.01, 0.005):
        task, policy = motion(step)
        trials = rr.simulate(task, policy, 3000, rng=0)
        data = trials.hypothesis, trials.choice, np.minimum(trials.response_time, 2.3)
        score = partial(rr.trial_log_likelihood, lapse_rate=0.02, lapse_window=(0, 2.3))
        name = f"likelihood: 3,000 trials, steps of {1000 * step:g} ms"
        report(name, partial(score, task, policy, *data))


def time_sweeps():
    tasks = [COINS.replace(prior=[p, 1 - p]) for p in np.linspace(0.2, 0.8, 200)]
    for workers in (1, 2):
        run = partial(rr.sweep, partial(rr.evaluate, policy=WALD), tasks, workers=workers)
        report(f"sweep: 200 evaluations, workers={workers}", run)


if __name__ == "__main__":
    time_evaluation()
    time_tuning()
    time_simulation()
    time_live_use()
    time_likelihood()
    time_sweeps()
