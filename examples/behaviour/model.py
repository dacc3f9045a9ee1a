"""A drift-diffusion observer of random-dot motion: its fit to trials, and the optimum it implies.

Evidence drifts at sensitivity × coherence a second, with noise of variance 1 a second. The observer
answers when its sum reaches ± threshold. The answer registers after the non-decision time, which
varies uniformly by ± jitter. Only its mean matters to the reward rate, but a fit without jitter
takes that variation for noise in the evidence, and so underrates the sensitivity and the optimum.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats

import rewardrate as rr

FEWEST_TRIALS = 20
MOST_COHERENCES = 20
MOST_ITERATIONS = 200
JITTERS = np.linspace(-1, 1, 51)[1::2]  # midpoints, for the average over the non-decision time


class Assumptions(NamedTuple):
    """What the trials themselves do not say. Times are in seconds."""

    intertrial_time: float = 2.0
    error_delay: float = 1.0
    step_duration: float = 0.01
    lapse_rate: float = 0.01


class Observer(NamedTuple):
    sensitivity: float
    threshold: float
    non_decision_time: float
    jitter: float


class Comparison(NamedTuple):
    """One subject's trials, beside what the fitted rule and the optimal rule would do."""

    trials: pd.DataFrame
    observer: Observer
    fitted: rr.Evaluation
    optimal: rr.Evaluation
    earned_rate: float

    @property
    def share(self):
        return self.earned_rate / self.optimal.reward_rate


def task_and_rule(observer, mix, assumed):
    """The task as this observer sees it. `mix` is the share of the trials at each coherence.

    The first half of the hypotheses reward choice 0, in the order of `mix`, and the second half
    choice 1. So zero coherence is listed twice, and either answer to it pays half the time.
    """
    step = assumed.step_duration
    drifts = observer.sensitivity * np.concatenate([mix.index, -mix.index])
    task = rr.Task(
        [stats.norm(drift * step, step**0.5) for drift in drifts],
        prior=np.tile(mix, 2) / 2,
        rewards=np.repeat(np.eye(2), len(mix), axis=0),
        non_decision_time=observer.non_decision_time,
        intertrial_time=assumed.intertrial_time,
        error_delay=assumed.error_delay,
        step_duration=step,
    )
    return task, rr.SumThresholdPolicy(task, -observer.threshold, observer.threshold)


def simulate_subject(observer, coherences, count, assumed, seed):
    """Trials of a known observer, in the form that `read_trials` gives."""
    rng, mix = np.random.default_rng(seed), pd.Series(1 / len(coherences), index=coherences)
    trials = rr.simulate(*task_and_rule(observer, mix, assumed), count, rng=rng)
    return pd.DataFrame(
        {
            "subject": "simulated",
            "rt": trials.response_time + observer.jitter * rng.uniform(-1, 1, count),
            "coherence": np.tile(coherences, 2)[trials.hypothesis],
            "correct": trials.reward > 0,
        }
    )


def compare(trials, assumed):
    """Fit one subject, and solve for the best rule with the same evidence and non-decision time."""
    _check_trials(trials, assumed)
    mix = trials.coherence.value_counts(normalize=True).sort_index()
    observer = _fit(trials, mix, assumed)
    task, rule = task_and_rule(observer, mix, assumed)
    optimal = rr.evaluate(task, rr.maximize_reward_rate(task).policy)
    durations = trials.rt + assumed.intertrial_time + assumed.error_delay * ~trials.correct
    earned_rate = trials.correct.sum() / durations.sum()
    return Comparison(trials, observer, rr.evaluate(task, rule), optimal, earned_rate)


def _fit(trials, mix, assumed):
    """The observer of maximum likelihood."""
    times, typical = trials.rt.to_numpy(), trials.rt.median()
    # The model is symmetric, so every trial can be scored as if choice 0 were the correct one.
    conditions = np.tile(mix.index.searchsorted(trials.coherence), len(JITTERS))
    choices = np.tile(~trials.correct, len(JITTERS))
    # Without drift, reaching a threshold takes its square in seconds on average.
    units = np.array([1 / (mix.index.max() * typical**0.5), typical**0.5, typical])

    def observer_at(point):
        sensitivity, threshold, delay = (units * np.exp(point[:3])).tolist()
        # The likelihood is flat in the jitter at 0, but not in its square.
        return Observer(sensitivity, threshold, delay, jitter=delay * float(point[3]) ** 0.5)

    def misfit(point):
        observer = observer_at(point)
        scores = rr.trial_log_likelihood(
            *task_and_rule(observer, mix, assumed),
            conditions,
            choices,
            np.add.outer(observer.jitter * JITTERS, times).clip(0).ravel(),
            lapse_rate=assumed.lapse_rate,
            lapse_window=(0, times.max() + typical),
        )
        return -np.log(np.exp(scores).reshape(len(JITTERS), -1).mean(axis=0)).mean()

    limits = np.log([(0.05, 50), (0.05, 5), (0.01, 1)])
    found = optimize.minimize(
        misfit,
        [*np.log([4, 0.7, 0.5]), 0.1],
        method="L-BFGS-B",
        bounds=[*limits, (0, 1)],
        options={"eps": 1e-6, "ftol": 1e-8, "gtol": 1e-3, "maxiter": MOST_ITERATIONS},
    )
    if not found.success:
        raise ValueError(f"the fit did not converge ({found.message})")
    observer = observer_at(found.x)
    if (at_limit := np.abs(limits.T - found.x[:3]).min(axis=0) < 0.01).any():
        name = Observer._fields[at_limit.argmax()]
        raise ValueError(
            f"the fit ran into its limit for {name}, {getattr(observer, name):.3g}, so the model "
            "does not describe these trials; check the columns, and that accuracy is above chance"
        )
    return observer


def _check_trials(trials, assumed):
    if len(trials) < FEWEST_TRIALS:
        raise ValueError(f"{len(trials)} trials are too few; a fit needs {FEWEST_TRIALS} at least")
    if (levels := trials.coherence.nunique()) > MOST_COHERENCES:
        raise ValueError(f"there are {levels} coherences; bin them into {MOST_COHERENCES} at most")
    if not trials.coherence.any():
        raise ValueError("every coherence is 0, which says nothing about sensitivity")
    if trials.rt.median() <= assumed.step_duration:
        raise ValueError("half of the responses take one step or less; shorten --step-duration")
