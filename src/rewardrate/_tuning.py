"""Tune the conventional rules for reward rate.

With discrete observations the rate is a step function of a rule's settings, with local maxima.
So each search scans a range first, and only then closes in on the best point of the scan.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from rewardrate._arrays import quiet
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._evaluation.refine import evaluate
from rewardrate._evaluation.result import Evaluation, account
from rewardrate._evaluation.stopping import follow
from rewardrate._observations import Normal
from rewardrate._policies.base import Policy
from rewardrate._policies.conventional import (
    FixedSamplePolicy,
    MSPRTPolicy,
    SumThresholdPolicy,
    best_rewarded,
)
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._task import Task, check_task

_GROWTH = 1.3
_LOG_ODDS = 0.02, 30.0
"""The nearest and the furthest that a threshold is sought from the start."""
_MOST_SAMPLES = 10**5


@quiet
def tune_policy(task: Task, kind: type[Policy]) -> Evaluation:
    """Find the rule of a conventional kind that earns the highest reward rate.

    Parameters
    ----------
    task : Task
    kind : class
        `ThresholdPolicy` or `SumThresholdPolicy`, for two constant thresholds; `MSPRTPolicy`, for
        its level; or `FixedSamplePolicy`, for its number of samples.

    Returns
    -------
    Evaluation
        That of the tuned rule, which is its ``.policy``.

    Notes
    -----
    This is a search, with no bound on what it misses, and costs 30 to 200 coarse evaluations.
    It has the limits of `evaluate`.

    Examples
    --------
    >>> import rewardrate as rr
    >>> from scipy import stats
    >>> task = rr.Task([stats.norm(0.25), stats.norm(-0.25)], hazard=0.001, non_decision_time=200)
    >>> fixed = rr.tune_policy(task, rr.FixedSamplePolicy)
    >>> fixed.policy.samples, round(fixed.reward_rate, 5)
    (26, 0.00354)
    >>> round(rr.tune_policy(task, rr.MSPRTPolicy).policy.level, 3)
    0.938
    """
    check_task(task)
    if not isinstance(kind, type) or kind not in _SEARCHES:
        names = ", ".join(known.__name__ for known in _SEARCHES)
        raise ValueError(f"kind is {' '.join(repr(kind).split())}; give one of the classes {names}")
    if task.non_decision_time == task.intertrial_time == 0:
        raise ValueError(
            "the task's trials can take no time, so no rate is the highest; "
            "give it a non_decision_time or an intertrial_time"
        )
    return evaluate(task, _SEARCHES[kind](task))


class _Score(NamedTuple):
    rate: float
    ceiling: float
    """The rate of being always right in as much time, which no slower rule can beat."""


def _score(task: Task, policy: Policy) -> _Score:
    # Errors vary slowly with the settings, so the coarsest resolution finds the same peak.
    stopping = follow(task, policy, task.observations, 0)
    if stopping.never.any() and not task.has_deadline:
        return _Score(0.0, 0.0)
    result = account(task, policy, stopping.stops, stopping.never)
    rewards = task.rewards.max(axis=1).clip(min=0) * (1 - result.miss_probabilities)
    times = result.mean_durations - (result.choice_probabilities * task.error_delay).sum(axis=1)
    return _Score(result.reward_rate, float(task.prior @ rewards / (task.prior @ times)))


def _tune_samples(task: Task) -> Policy:
    @functools.cache
    def score(samples: int) -> _Score:
        return _score(task, FixedSamplePolicy(samples, task.rewards))

    best = round(_maximize(lambda samples: score(round(samples)), 1, _MOST_SAMPLES, 0.5))
    # With coins, an even number of samples is no better than the odd one before it.
    nearby = range(max(best - 4, 0), best + 5)
    return FixedSamplePolicy(max(nearby, key=lambda samples: score(samples).rate), task.rewards)


def _tune_level(task: Task) -> Policy:
    start = special.logit(min((task.prior @ best_rewarded(task.rewards)).max(), 1))

    def build(rise: float) -> Policy:
        return MSPRTPolicy(special.expit(start + rise), task.rewards)

    return build(_maximize(lambda rise: _score(task, build(rise)), *_LOG_ODDS, 1e-3))


def _tune_thresholds(task: Task) -> Policy:
    _check_two("hypotheses", len(task.prior), ThresholdPolicy)
    start = special.logit(task.prior[0]).clip(-_LOG_ODDS[1], _LOG_ODDS[1])
    return _tune_pair(task, ThresholdPolicy, lambda odds: special.expit(start + odds), _LOG_ODDS[1])


def _tune_bounds(task: Task) -> Policy:
    model, drifts = task.observations, SumThresholdPolicy(task, 0, 0).statistic.drifts
    assert isinstance(model, Normal)
    unit = model.scale / np.ptp(drifts)  # moves the log-odds of the extreme hypotheses by 1
    rule = functools.partial(SumThresholdPolicy, task)
    return _tune_pair(task, rule, lambda odds: unit * odds, 20 * _LOG_ODDS[1])


def _tune_pair(
    task: Task,
    rule: Callable[[float, float], Policy],
    threshold: Callable[[float], float],
    largest: float,
) -> Policy:
    """The best two thresholds, searched as distances from where the evidence starts."""
    from scipy import optimize

    def build(below: float, above: float) -> Policy:
        return rule(threshold(-min(below, largest)), threshold(min(above, largest)))

    def score(below: float, above: float) -> _Score:
        return _score(task, build(below, above))

    _check_two("choices", task.rewards.shape[1], type(build(0, 0)))
    limits = _LOG_ODDS[0], largest
    above = _scan(lambda both: score(both, both), *limits)[1]
    below = _scan(lambda below: score(below, above), *limits)[1]
    above = _scan(lambda above: score(below, above), *limits)[1]
    start = np.log([below, above])
    found = optimize.minimize(
        lambda logs: -score(*np.exp(logs)).rate,
        start,
        method="Nelder-Mead",
        options={"initial_simplex": start + 0.25 * np.eye(3, 2), "xatol": 1e-3, "fatol": np.inf},
    )
    # The first two answer at once, each with its own choice.
    return build(*max([(1, 0), (0, 1), np.exp(found.x)], key=lambda pair: score(*pair).rate))


def _maximize(
    score: Callable[[float], _Score], smallest: float, largest: float, tolerance: float
) -> float:
    """The best setting in a range, or 0."""
    from scipy import optimize

    score = functools.cache(score)
    low, best, high = _scan(score, smallest, largest)
    found = optimize.minimize_scalar(
        lambda x: -score(x).rate, bounds=(low, high), method="bounded", options={"xatol": tolerance}
    )
    return max([0.0, best, float(found.x)], key=lambda x: score(x).rate)


def _scan(
    score: Callable[[float], _Score], smallest: float, largest: float
) -> tuple[float, float, float]:
    """The best of a geometric series of settings, between its neighbours."""
    points: list[float] = []
    rates: list[float] = []
    point = smallest
    while point < largest:
        try:
            rate, ceiling = score(point)
        except (ConvergenceError, SizeError):
            # Past the peak, a rule that is too slow to follow is only a bad rule.
            if not rates or rates[-1] == max(rates):
                raise
            break
        points.append(point)
        rates.append(rate)
        if ceiling <= max(rates):
            break
        point *= _GROWTH
    best = int(np.argmax(rates))
    return points[best] / _GROWTH, points[best], points[min(best + 1, len(points) - 1)]


def _check_two(what: str, count: int, kind: type[Policy]) -> None:
    if count != 2:
        raise ValueError(
            f"kind is {kind.__name__}, which is for two {what}, but the task has {count}; "
            "tune MSPRTPolicy instead"
        )


_SEARCHES: dict[type[Policy], Callable[[Task], Policy]] = {
    ThresholdPolicy: _tune_thresholds,
    SumThresholdPolicy: _tune_bounds,
    MSPRTPolicy: _tune_level,
    FixedSamplePolicy: _tune_samples,
}
