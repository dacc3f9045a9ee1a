"""`evaluate`: follow a rule at finer and finer resolutions, until two of them agree."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Floats, as_number, quiet
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._evaluation.checks import as_evidence, check_policy
from rewardrate._evaluation.result import Evaluation, account
from rewardrate._evaluation.stopping import MAX_WORK, OutOfWork, Stopping, follow
from rewardrate._observations import Discrete, Hypotheses, Observations
from rewardrate._policies.base import Policy
from rewardrate._task import Task

_AIM = 1e-6
_ACCEPTABLE = 3e-2
_RATE_AIM = 2e-3
"""Until the reward rate is this accurate, the default spends more than its usual work."""
_ROUNDING = 1e-12
_USUAL_WORK = 4e8
_LEVELS = 9


@quiet
def evaluate(
    task: Task, policy: Policy, *, evidence: Hypotheses | None = None, rtol: float | None = None
) -> Evaluation:
    """Compute what a rule does on a task, without sampling.

    Parameters
    ----------
    task : Task
    policy : Policy
        Any rule, a subclass of your own included.
    evidence : list of scipy distributions or (m, K) table, optional
        What really generates the data under each hypothesis. Beliefs still follow the task.
    rtol : float, optional
        The largest `Evaluation.error` to accept. The default aims at 1e-6 within a few seconds'
        worth of counted work, and accepts 0.03 at worst.

    Returns
    -------
    Evaluation

    Raises
    ------
    ConvergenceError
        If the rule does not stop, or the accuracy is out of reach.
    SizeError
        If the beliefs spread in more than 5 dimensions (`simulate` has no such limit), or the
        joint distribution of choice and response time needs more than 2**24 entries.

    Notes
    -----
    Small alphabets are followed exactly, ties on a threshold included. Two hypotheses of any
    kind, or any number from a one-parameter exponential family, typically give an error of 1e-6,
    and 1e-4 where a few symbols carry most of the mass. Other continuous observations and large
    tables give 1e-3 to 0.02, with a reward rate some ten times more accurate; if their evidence is
    faint, or they have four hypotheses or more, they may be out of reach.

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]], non_decision_time=10)
    >>> result = rr.evaluate(task, rr.ThresholdPolicy(0.1, 0.9))
    >>> result.choice_probabilities
    array([[0.9, 0.1],
           [0.1, 0.9]])
    >>> round(result.reward_rate, 6), result.mean_samples
    (0.068182, array([3.2, 3.2]))
    """
    check_policy(task, policy)
    source = as_evidence(task, evidence)
    if rtol is not None and (rtol := as_number("rtol", rtol, positive=True)) < 10 * _ROUNDING:
        raise ValueError(f"rtol is {rtol:g}, which rounding hides; ask for 1e-11 or more")
    return refine(task, policy, source, rtol).result


class Estimate(NamedTuple):
    """An evaluation, and the (steps, m, choices) stopping chances behind it."""

    result: Evaluation
    stops: Floats


def refine(
    task: Task, policy: Policy, source: Observations, rtol: float | None, horizon: int | None = None
) -> Estimate:
    """Raise the resolution until the error is small enough, or the work too much."""
    aim, acceptable = (_AIM, _ACCEPTABLE) if rtol is None else (rtol, rtol)
    tolerance = 1.0 if rtol is None else rtol / 1000
    floor = _ROUNDING + (float(source.tail.max()) if isinstance(source, Discrete) else 0.0)
    fine = follow(task, policy, source, 0, tolerance=tolerance, horizon=horizon)
    best = _combine(task, policy, fine, None, None, floor)
    spent, expected = fine.work, 0.0
    for level in range(1, _LEVELS):
        error = best.result.error
        rough = best.result.reward_rate_error > _uniform_errors(best.result, _RATE_AIM / 2)[1]
        limit = MAX_WORK if rough or error > acceptable else _USUAL_WORK - spent
        if error <= aim or not fine.blurred or expected > limit:
            break
        coarse = fine
        try:
            fine = follow(task, policy, source, level, tolerance=tolerance, horizon=horizon)
        except (OutOfWork, SizeError):
            break
        best = _combine(task, policy, fine, coarse, best.result if level > 1 else None, floor)
        spent, expected = spent + fine.work, fine.work**2 / coarse.work
    if best.result.error > acceptable:
        raise ConvergenceError(
            f"evaluate reached an error of {best.result.error:.2g}, not {acceptable:g}, within its "
            "limit on work; pass a larger rtol, or use simulate",
            best.result,
        )
    return best


def _combine(
    task: Task,
    policy: Policy,
    fine: Stopping,
    coarse: Stopping | None,
    extrapolated: Evaluation | None,
    floor: float,
) -> Estimate:
    """Richardson's extrapolation from two resolutions; `extrapolated` is that of the two before."""
    stops = fine.stops
    result = account(task, policy, stops, fine.never)
    # A trial that was not followed exactly may, at worst, have gone another way for as long again.
    inexact = min(fine.blurred * (1 + len(stops) / max(result.mean_samples.max(), 1)), 1.0)
    errors = _uniform_errors(result, inexact)
    # Two resolutions that differ little would agree whatever their error.
    if coarse is not None and coarse.blur > 1.4 * fine.blur:
        share = fine.blur / (coarse.blur - fine.blur)
        gaps = _gaps(result, account(task, policy, coarse.stops, coarse.never))
        gaps *= share + 0.5  # the step of the extrapolation, and a margin for what is not smooth
        if gaps[0] < inexact:
            stops, errors = _extrapolate(stops, coarse.stops, share), gaps
            result = account(task, policy, stops, fine.never)
            if extrapolated is not None:
                # Two extrapolations can agree by luck, so they earn only so much trust.
                errors = _gaps(result, extrapolated).clip(gaps / 3, gaps)
    error, rate_error = (errors + _uniform_errors(result, floor + fine.truncation)).tolist()
    return Estimate(replace(result, error=error, reward_rate_error=rate_error), stops)


def _extrapolate(fine: Floats, coarse: Floats, share: float) -> Floats:
    stops = np.maximum(fine + share * _difference(fine, coarse, axis=0)[: len(fine)], 0)
    # Clipping at zero must not create mass.
    scale = np.nan_to_num(fine.sum(axis=(0, 2)) / stops.sum(axis=(0, 2)))
    return np.asarray(stops * scale[:, None])


def _difference(first: Floats, second: Floats, axis: int) -> Floats:
    """``first - second``, with the shorter padded by zeros."""
    first, second = first.swapaxes(0, axis), second.swapaxes(0, axis)
    difference = np.zeros((max(len(first), len(second)), *first.shape[1:]))
    difference[: len(first)] = first
    difference[: len(second)] -= second
    return difference.swapaxes(0, axis)


def _gaps(first: Evaluation, second: Evaluation) -> Floats:
    """How far apart two evaluations are, as an `error` and a `reward_rate_error`."""
    joint = _difference(first.response_probabilities, second.response_probabilities, axis=2)
    samples = (first.mean_samples - second.mean_samples) / np.maximum(first.mean_samples, 1)
    durations = np.abs(first.mean_durations - second.mean_durations)
    misses = first.miss_probabilities - second.miss_probabilities
    parts = joint.cumsum(axis=2), samples, np.nan_to_num(durations / first.mean_durations), misses
    error = max(np.abs(part).max() for part in parts)
    return np.array([error, _rate_error(first, np.abs(joint.sum(axis=2)), durations)])


def _uniform_errors(result: Evaluation, error: float) -> Floats:
    """`error`, and the `reward_rate_error` that it allows."""
    return np.array([error, _rate_error(result, error, error * result.mean_durations)])


def _rate_error(result: Evaluation, chances: Floats | float, durations: Floats) -> float:
    """What these errors in the choice probabilities and the durations can do to the rate."""
    if not result.mean_duration:
        return 0.0
    rewards = (chances * np.abs(result.task.rewards)).sum(axis=1)
    total = result.task.prior @ (rewards + abs(result.reward_rate) * durations)
    return float(total / result.mean_duration)
