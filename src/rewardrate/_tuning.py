"""Tune the conventional rules for reward rate.

With discrete observations the rate is a step function of a rule's settings, with local maxima.
So each search scans a range first, and only then closes in on the best point of the scan.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from scipy import special

from rewardrate._arrays import quiet
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._evaluation.checks import check_task
from rewardrate._evaluation.refine import evaluate
from rewardrate._evaluation.result import Evaluation, account
from rewardrate._evaluation.stopping import follow
from rewardrate._observations import Normal
from rewardrate._policies.base import Policy
from rewardrate._policies.conventional import FixedSamplePolicy, MSPRTPolicy, SumThresholdPolicy
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._task import Task

_Rate = Callable[[Policy], float]

_GROWTH = 1.3
_PATIENCE = 3
_SMALLEST_LOG_ODDS = 0.02
_LARGEST_LOG_ODDS = 30.0
_MOST_SAMPLES = 10**5
_SEARCH_TOLERANCE = 1e-8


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
    (23, 0.00354)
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

    def rate(policy: Policy) -> float:
        # Errors vary slowly with the settings, so the coarsest resolution finds the same peak.
        stopping = follow(task, policy, task.observations, 0, tolerance=_SEARCH_TOLERANCE)
        return account(task, policy, stopping.stops, stopping.never).reward_rate

    return evaluate(task, _SEARCHES[kind](task, rate))


def _tune_samples(task: Task, rate: _Rate) -> Policy:
    @functools.cache
    def rate_at(samples: float) -> float:
        return rate(FixedSamplePolicy(round(samples), task.rewards))

    low, best, high = _scan(lambda samples: rate_at(round(samples)), 2, _MOST_SAMPLES)
    if high - low > 8:
        best = _close_in(lambda samples: rate_at(round(samples)), low, best, high, 1)
    # With coins, an even number of samples is no better than the odd one before it.
    nearby = range(max(round(best) - 4, 0), round(best) + 5)
    return FixedSamplePolicy(max(nearby, key=rate_at), task.rewards)


def _tune_level(task: Task, rate: _Rate) -> Policy:
    best = task.rewards == task.rewards.max(axis=1, keepdims=True)
    start = float(special.logit((task.prior @ best).max()))

    def build(rise: float) -> Policy:
        return MSPRTPolicy(special.expit(start + rise), task.rewards)

    def rate_at(rise: float) -> float:
        return rate(build(rise))

    low, rise, high = _scan(rate_at, _SMALLEST_LOG_ODDS, _LARGEST_LOG_ODDS)
    return build(_close_in(rate_at, low, rise, high, 1e-4))


def _tune_thresholds(task: Task, rate: _Rate) -> Policy:
    _check_two("hypotheses", len(task.prior), ThresholdPolicy)
    _check_two("choices", task.rewards.shape[1], ThresholdPolicy)
    start = special.logit(task.prior[0]).clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
    return _tune_pair(lambda *ends: ThresholdPolicy(*special.expit(start + np.array(ends))), rate)


def _tune_bounds(task: Task, rate: _Rate) -> Policy:
    _check_two("choices", task.rewards.shape[1], SumThresholdPolicy)
    model, drifts = task.observations, SumThresholdPolicy(task, 0, 0).statistic.drifts
    assert isinstance(model, Normal)
    unit = model.scale / np.ptp(drifts)  # the sum that moves the extreme hypotheses' odds by e
    return _tune_pair(lambda low, high: SumThresholdPolicy(task, unit * low, unit * high), rate, 20)


def _tune_pair(build: Callable[[float, float], Policy], rate: _Rate, stretch: float = 1) -> Policy:
    """The best two thresholds, measured from where the evidence starts."""
    from scipy import optimize

    @functools.cache
    def rate_at(below: float, above: float) -> float:
        return rate(build(-max(below, 0), above)) if above > 0 else rate(build(-1, 0))

    limits = _SMALLEST_LOG_ODDS, stretch * _LARGEST_LOG_ODDS
    above = _scan(lambda both: rate_at(both, both), *limits)[1] or limits[0]
    below = _scan(lambda below: rate_at(below, above), *limits)[1] or limits[0]
    above = _scan(lambda above: rate_at(below, above), *limits)[1] or limits[0]
    start = np.log([below, above])
    found = optimize.minimize(
        lambda logs: -rate_at(*np.exp(logs).clip(max=limits[1])),
        start,
        method="Nelder-Mead",
        options={"initial_simplex": start + 0.25 * np.eye(3, 2), "xatol": 1e-3, "fatol": np.inf},
    )
    below, above = np.exp(found.x).clip(max=limits[1])
    # The other two answer at once, each with its own choice.
    return max([build(-below, above), build(-1, 0), build(0, 1)], key=rate)


def _scan(
    rate_at: Callable[[float], float], smallest: float, largest: float
) -> tuple[float, float, float]:
    """The best of 0 and a geometric series, between its neighbours.

    The series ends once the rate keeps falling, since larger settings only take longer.
    """
    points, rates, falls = [0.0], [rate_at(0.0)], 0
    point = smallest
    while point < largest and falls < _PATIENCE:
        try:
            rates.append(rate_at(point))
        except (ConvergenceError, SizeError):
            # Past the peak, a rule that never stops is only a bad rule.
            if not falls:
                raise
            break
        points.append(point)
        change = rates[-1] - rates[-2]
        if abs(change) > _SEARCH_TOLERANCE * abs(rates[-1]):
            falls = falls + 1 if change < 0 else 0
        point *= _GROWTH
    best = int(np.argmax(rates))
    return points[max(best - 1, 0)], points[best], points[min(best + 1, len(points) - 1)]


def _close_in(
    rate_at: Callable[[float], float], low: float, best: float, high: float, tolerance: float
) -> float:
    from scipy import optimize

    found = optimize.minimize_scalar(
        lambda x: -rate_at(x), bounds=(low, high), method="bounded", options={"xatol": tolerance}
    )
    return float(found.x) if -found.fun > rate_at(best) else best


def _check_two(what: str, count: int, kind: type[Policy]) -> None:
    if count != 2:
        raise ValueError(
            f"kind is {kind.__name__}, which is for two {what}, but the task has {count}; "
            "tune MSPRTPolicy instead"
        )


_SEARCHES: dict[type[Policy], Callable[[Task, _Rate], Policy]] = {
    ThresholdPolicy: _tune_thresholds,
    SumThresholdPolicy: _tune_bounds,
    MSPRTPolicy: _tune_level,
    FixedSamplePolicy: _tune_samples,
}
