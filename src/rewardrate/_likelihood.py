"""The likelihood of observed trials, for fitting a task and a rule to behaviour.

A rule responds at T0 + n Δ, but real response times fall between steps. So the chance P_n of
stopping at step n is spread by a quadratic B-spline B, which keeps its total and its mean:

    density(choice, t) = P(Θ > t) Σ_n P_n(choice) B((t - T0) / Δ - n) / Δ.

That has a continuous slope in t and in T0. A miss takes whatever the densities leave.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardrate._arrays import Floats, Ints, as_floats, as_number, quiet
from rewardrate._errors import SizeError
from rewardrate._evaluation.choose import is_smooth
from rewardrate._evaluation.refine import refine
from rewardrate._evaluation.stopping import follow
from rewardrate._observations import Hypotheses
from rewardrate._policies.base import Policy
from rewardrate._rule_checks import as_evidence, check_policy
from rewardrate._task import Task

MAX_STEPS = 10**5
_SLICES = 8


@quiet
def trial_log_likelihood(
    task: Task,
    policy: Policy,
    condition: ArrayLike,
    choice: ArrayLike,
    response_time: ArrayLike,
    *,
    conditions: Mapping[Hashable, ArrayLike] | None = None,
    lapse_rate: float = 0.0,
    lapse_window: tuple[float, float] | None = None,
    evidence: Hypotheses | None = None,
) -> Floats:
    """The log-likelihood of each observed trial. Sum them to fit a model.

    Parameters
    ----------
    task : Task
    policy : Policy
    condition : (trials,) array
        The index of the true hypothesis or, with `conditions`, one of its keys.
    choice : (trials,) array
        The index of the choice. It is ignored on a miss.
    response_time : (trials,) array
        In the unit of ``task.step_duration``, and at most 100,000 steps. NaN marks a miss.
    conditions : mapping, optional
        The hypotheses that each condition may be, as in ``{0.0: [0, 6], 0.032: 1, ...}``. They are
        weighted by the task's prior.
    lapse_rate : float
        The chance of a random choice at a random time, in place of the rule's. Without it, a
        response earlier than the rule allows gives -inf.
    lapse_window : (float, float)
        The times between which lapses fall, uniformly. The deadline applies to them too.
    evidence : list of scipy distributions or (m, K) table, optional
        As in `evaluate`.

    Returns
    -------
    (trials,) array
        The log of a density in time for a response, and of a probability for a miss.

    Notes
    -----
    With normals of one variance this takes milliseconds and is smooth in the thresholds, the means
    and the non-decision time. Other observations cost as much as `evaluate`, and with discrete
    ones the likelihood is a step function of the thresholds. Densities below about 1e-12 of the
    peak are rounding error, which a lapse rate hides.

    Examples
    --------
    >>> import rewardrate as rr
    >>> from scipy import stats
    >>> task = rr.Task(
    ...     [stats.norm(0.1, 1), stats.norm(-0.1, 1)], step_duration=0.01, non_decision_time=0.3
    ... )
    >>> policy = rr.SumThresholdPolicy(task, -8, 8)
    >>> rr.trial_log_likelihood(
    ...     task, policy, [0, 1, 0], [0, 0, 1], [0.812, 1.204, 0.05],
    ...     lapse_rate=0.02, lapse_window=(0, 2),
    ... ).round(2)
    array([-0.2, -2.7, -5.3])
    """
    check_policy(task, policy)
    source = as_evidence(task, evidence)
    times = _as_times(response_time)
    missed = np.isnan(times)
    if missed.any() and not task.has_deadline:
        raise ValueError(
            "response_time contains NaN, which marks a miss, but the task has no deadline; "
            "give it one, or drop those trials"
        )
    weights, rows = _as_conditions(task, condition, conditions, times.shape)
    choices = task.rewards.shape[1]
    chosen = _as_indices("choice", _as_column("choice", choice, times.shape)[~missed], choices)
    lapse_rate, window = _as_lapses(lapse_rate, lapse_window)

    times = times[~missed]
    steps = (times - task.non_decision_time) / task.step_duration
    if (longest := steps.max(initial=0)) > MAX_STEPS:
        raise SizeError(
            f"response_time reaches {times.max():g}, which is {longest:,.0f} steps, past the limit "
            f"of {MAX_STEPS:,}; check that it is in the unit of step_duration, not milliseconds"
        )
    horizon = None if missed.any() else int(longest) + 2
    if is_smooth(task, task.observations, source):
        stops = follow(task, policy, source, 0, horizon=horizon).stops
    else:
        stops = refine(task, policy, source, None, horizon).stops
    stops = (1 - lapse_rate) * (weights @ stops)

    padded = np.pad(stops, [(1, 1), (0, 0), (0, 0)])
    nearest = np.rint(steps) + np.array([[-1], [0], [1]])
    chances = padded[(nearest + 1).clip(0, len(padded) - 1).astype(int), rows[~missed], chosen]
    densities = (chances * _spline(steps - nearest)).sum(axis=0) / task.step_duration
    lapse_density = lapse_rate / (window[1] - window[0])
    densities += lapse_density / choices * ((times >= window[0]) & (times <= window[1]))

    likelihoods = np.empty(len(missed))
    likelihoods[~missed] = densities * task.deadline.survival(times)
    if missed.any():
        responding = _registering(task, len(stops)) @ stops.sum(axis=2)
        responding += lapse_density * task.deadline.time_between(window)
        likelihoods[missed] = np.maximum(1 - responding, 0)[rows[missed]]
    return np.log(likelihoods)


def _spline(x: Floats) -> Floats:
    """The quadratic B-spline, for |x| ≤ 1.5."""
    return np.where(np.abs(x) < 0.5, 0.75 - x**2, 0.5 * (1.5 - np.abs(x)) ** 2)


def _registering(task: Task, count: int) -> Floats:
    """For each step, the chance that a response spread about it beats the deadline."""
    offsets = np.arange((count + 2) * _SLICES + 1) / _SLICES - 1.5
    times = task.non_decision_time + task.step_duration * offsets
    # The earliest responses may be spread to before the trial starts, when no deadline has passed.
    alive = task.deadline.time_between(np.maximum(times, 0)) + np.diff(np.minimum(times, 0))
    alive = alive.reshape(-1, _SLICES) / task.step_duration
    heights = _spline((np.arange(3 * _SLICES) + 0.5) / _SLICES - 1.5).reshape(3, _SLICES)
    return np.asarray(sum(alive[shift : shift + count] @ heights[shift] for shift in range(3)))


def _as_times(response_time: ArrayLike) -> Floats:
    try:
        times = np.asarray(response_time, float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"response_time must hold numbers, with NaN for a miss ({error})"
        ) from None
    if times.ndim != 1:
        raise ValueError(f"response_time has shape {times.shape}; give one time for each trial")
    if (wrong := (times < 0) | np.isinf(times)).any():
        raise ValueError(
            f"response_time contains {times[wrong][0]:g}; give times of 0 or more, "
            "with NaN for a miss"
        )
    return times


def _as_column(name: str, value: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    column = np.asarray(value)
    if column.shape not in ((), shape):
        raise ValueError(
            f"{name} has shape {column.shape} but response_time has {shape}; "
            "give one entry for each trial"
        )
    return np.broadcast_to(column, shape)


def _as_indices(name: str, value: ArrayLike, count: int, advice: str = "") -> Ints:
    numbers = as_floats(name, value)
    if (wrong := (numbers < 0) | (numbers >= count) | (numbers % 1 != 0)).any():
        raise ValueError(
            f"{name} contains {numbers[wrong][0]:g}; give indices from 0 to {count - 1}{advice}"
        )
    return numbers.astype(np.intp)


def _as_conditions(
    task: Task,
    condition: ArrayLike,
    conditions: Mapping[Hashable, ArrayLike] | None,
    shape: tuple[int, ...],
) -> tuple[Floats, Ints]:
    """The (conditions, m) chances of each hypothesis, and each trial's row of them."""
    count, column = len(task.prior), _as_column("condition", condition, shape)
    if conditions is None:
        advice = ", or say in conditions= which hypotheses each label stands for"
        return np.eye(count), _as_indices("condition", column, count, advice)
    if not isinstance(conditions, Mapping):
        raise ValueError("conditions must map each label to its hypotheses, as in {0.0: [0, 6]}")
    labels, rows = np.unique(column, return_inverse=True)
    weights = np.zeros((len(labels), count))
    for row, label in zip(weights, labels.tolist(), strict=True):
        if label not in conditions:
            raise ValueError(f"condition contains {label!r}, which is not a key of conditions")
        members = _as_indices(f"conditions[{label!r}]", np.ravel(conditions[label]), count)
        row[members] = task.prior[members] if len(members) > 1 else 1
        if not row.any():
            raise ValueError(f"conditions[{label!r}] names no hypothesis that the prior allows")
    return weights / weights.sum(axis=1, keepdims=True), rows


def _as_lapses(rate: float, window: tuple[float, float] | None) -> tuple[float, Floats]:
    rate = as_number("lapse_rate", rate)
    if rate > 1:
        raise ValueError(f"lapse_rate is {rate:g}; it is a chance, in [0, 1]")
    if window is None and rate:
        raise ValueError("lapse_rate needs lapse_window, the times between which lapses fall")
    ends = as_floats("lapse_window", (0, 1) if window is None else window)
    if ends.shape != (2,) or not 0 <= ends[0] < ends[1]:
        raise ValueError(f"lapse_window is {window}; give (start, end), with 0 ≤ start < end")
    return rate, ends
