"""`evaluate`: follow a rule at finer and finer resolutions, until two of them agree."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Floats, as_number, quiet
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._evaluation.result import Evaluation, account
from rewardrate._evaluation.stopping import MAX_WORK, OutOfWork, Stopping, follow
from rewardrate._observations import Discrete, Hypotheses, Observations
from rewardrate._policies.base import Policy
from rewardrate._rule_checks import as_evidence, check_policy
from rewardrate._task import Task

_AIM = 1e-6
_ROUGH = 1e-2
"""Above this error, the default spends more than its usual work."""
_ACCEPTABLE = 3e-2
_ROUNDING = 1e-12
_USUAL_WORK = 6e8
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
    tables give 1e-3 to 0.01, with a reward rate a few times more accurate; if their evidence is
    faint, or they have five hypotheses or more, they may be out of reach.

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
    levels = [follow(task, policy, source, 0, tolerance=tolerance, horizon=horizon)]
    best = _combine(task, policy, levels, floor)
    while best.result.error > aim and levels[-1].blurred and len(levels) < _LEVELS:
        works = [level.work for level in levels]
        expected = works[-1] * (works[-1] / works[-2] if len(works) > 1 else 1)
        rough = best.result.error > (rtol or _ROUGH)
        if expected > (MAX_WORK if rough else _USUAL_WORK - sum(works)):
            break
        try:
            finer = follow(task, policy, source, len(levels), tolerance=tolerance, horizon=horizon)
        except (OutOfWork, SizeError):
            break
        levels.append(finer)
        best = _combine(task, policy, levels, floor)
    if best.result.error > acceptable:
        raise ConvergenceError(
            f"evaluate reached an error of {best.result.error:.2g}, not {acceptable:g}, within its "
            "limit on work; pass a larger rtol, or use simulate",
            best.result,
        )
    return best


def _combine(task: Task, policy: Policy, levels: list[Stopping], floor: float) -> Estimate:
    """The best estimate from the last three resolutions, with its error."""

    def evaluated(stops: Floats) -> Evaluation:
        return account(task, policy, stops, fine.never)

    fine = levels[-1]
    stops, result = fine.stops, evaluated(fine.stops)
    # A trial that was not followed exactly may, at worst, have gone another way for as long again.
    inexact = min(fine.blurred * (1 + len(stops) / max(result.mean_samples.max(), 1)), 1.0)
    errors = _uniform_errors(result, inexact)
    if len(levels) > 1:
        coarse, coarser = levels[-2], levels[-3] if len(levels) > 2 else None
        before = evaluated(coarse.stops)
        gaps = _gaps(result, before)
        if not 0 < fine.blur < coarse.blur:
            # With no leading term to extrapolate, allow for slow progress and for lucky agreement.
            earlier = _gaps(before, evaluated(coarser.stops)) if coarser else gaps
            # Only merged beliefs err, so where far fewer were, the gap is the coarser one's error.
            share = min(3 * fine.blurred / coarse.blurred, 1)
            errors = np.minimum(errors, share * np.maximum(1.5 * gaps, earlier / 3))
        elif gaps[0] * (margin := _share(fine, coarse) + 0.5) < inexact:
            # The step of the extrapolation, and a margin for what is not smooth.
            stops, errors = _extrapolate(fine, coarse), gaps * margin
            result = evaluated(stops)
            if coarser and coarser.blur > coarse.blur:
                # Two extrapolations can agree by luck, so they earn only so much trust.
                earlier = _gaps(result, evaluated(_extrapolate(coarse, coarser)))
                errors = earlier.clip(errors / 3, errors)
    error, rate_error = (errors + _uniform_errors(result, floor + fine.truncation)).tolist()
    return Estimate(replace(result, error=error, reward_rate_error=rate_error), stops)


def _share(fine: Stopping, coarse: Stopping) -> float:
    """The leading error of the finer resolution, as a share of the gap between the two."""
    return fine.blur / (coarse.blur - fine.blur)


def _extrapolate(fine: Stopping, coarse: Stopping) -> Floats:
    """Richardson's extrapolation of the stopping chances."""
    change = _difference(fine.stops, coarse.stops, axis=0)[: len(fine.stops)]
    stops = np.maximum(fine.stops + _share(fine, coarse) * change, 0)
    # Clipping at zero must not create mass.
    scale = np.nan_to_num(fine.stops.sum(axis=(0, 2)) / stops.sum(axis=(0, 2)))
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
