"""The maximal reward rate over many priors and non-decision times."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, as_distributions, as_floats, frozen, quiet
from rewardrate._display import Record, brief
from rewardrate._errors import SizeError
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._solvers.driver import Settings
from rewardrate._solvers.family import solve_family
from rewardrate._solvers.rate import maximize_reward_rate
from rewardrate._stopping.problem import Problem
from rewardrate._task import Task, check_task

_MAX_CELLS = 1_000_000
_FEWEST_SHARED = 16  # cells, below which single solves are cheaper


@dataclass(frozen=True, eq=False, repr=False)
class RewardRateSurface(Record):
    """The maximal reward rate and its thresholds, each indexed ``[prior, time]``.

    Attributes
    ----------
    rate : (priors, times) array
    bounds : pair of (priors, times) arrays
        They contain the true rates.
    lower, upper : (priors, times) arrays
        The thresholds l and u on the belief in hypothesis 0, before the first observation. NaN
        where the rule has another form, as with three hypotheses.
    priors : (priors, m) array
    non_decision_times : (times,) array
    task : Task
    """

    rate: Floats
    bounds: tuple[Floats, Floats]
    lower: Floats
    upper: Floats
    priors: Floats
    non_decision_times: Floats
    task: Task

    def _rows(self) -> dict[str, str]:
        return {
            "priors": str(len(self.priors)),
            "non_decision_times": brief(self.non_decision_times),
            "rate": f"from {self.rate.min():.4g} to {self.rate.max():.4g}",
        }


@quiet
def reward_rate_surface(
    task: Task, priors: ArrayLike, non_decision_times: ArrayLike, *, rtol: float | None = None
) -> RewardRateSurface:
    """`maximize_reward_rate` for every pair of a prior and a non-decision time.

    With two hypotheses and a hazard or no deadline, the pairs share their solves, which is far
    cheaper than a loop. Other tasks take one solve for each pair.

    Parameters
    ----------
    task : Task
        Its own prior and non-decision time are ignored.
    priors : (priors, m) array
        With two hypotheses, a list of beliefs in hypothesis 0 will do.
    non_decision_times : (times,) array
    rtol : float, optional
        The relative width of the bounds, which is then met. By default the rates are within
        about 1e-6 of single solves (1e-5 for coins), but the bounds around them may be wider.

    Returns
    -------
    RewardRateSurface

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.7, 0.3], [0.3, 0.7]], hazard=0.01)
    >>> rr.reward_rate_surface(task, [0.5, 0.9], [10, 20]).rate.round(4)
    array([[0.0599, 0.0318],
           [0.0851, 0.0404]])
    """
    check_task(task)
    settings, count = Settings.of(rtol, None), len(task.prior)
    beliefs = np.atleast_1d(as_floats("priors", priors))
    if beliefs.ndim == 1 and count == 2:
        beliefs = np.column_stack([beliefs, 1 - beliefs])
    beliefs = as_distributions("priors", beliefs, count)
    times = np.atleast_1d(as_floats("non_decision_times", non_decision_times))
    if beliefs.ndim != 2 or times.ndim != 1 or not beliefs.size * times.size:
        raise ValueError(
            f"priors has shape {beliefs.shape} and non_decision_times {times.shape}; give a row of "
            f"{count} probabilities for each prior, and a list of times"
        )
    if len(beliefs) * len(times) > _MAX_CELLS:
        raise SizeError(
            f"priors and non_decision_times make {len(beliefs) * len(times):,} pairs, and the "
            f"limit is {_MAX_CELLS:,}; use fewer, and interpolate"
        )
    tasks = [task.replace(non_decision_time=time) for time in times]
    # The rate, its bounds and the thresholds. What no family settles stays NaN for a single solve.
    fields = np.full((5, len(beliefs), len(times)), np.nan)
    for columns, problems in _families(tasks):
        if len(beliefs) * len(columns) >= _FEWEST_SHARED and not settings.hopeless:
            registered, fixed_time = np.array([(p.registered, p.fixed_time) for p in problems]).T
            problem = replace(problems[0], prior=np.full(2, 0.5))
            cells = solve_family(problem, beliefs, registered, fixed_time, settings)
            fields[:, :, columns] = [cells.rate, *cells.bounds, *cells.thresholds]
    for row, column in np.argwhere(np.isnan(fields[0])):
        best = maximize_reward_rate(tasks[column].replace(prior=beliefs[row]), rtol=rtol)
        fields[:3, row, column] = best.rate, *best.bounds
        if isinstance(best.policy, ThresholdPolicy):
            fields[3:, row, column] = best.policy.thresholds_at(0)
    rate, low, high, lower, upper = frozen(fields)
    return RewardRateSurface(rate, (low, high), lower, upper, frozen(beliefs), frozen(times), task)


def _families(tasks: list[Task]) -> list[tuple[list[int], list[Problem]]]:
    """The tasks that have the same stopping problem, and a pair of thresholds to solve it."""
    if not tasks[0].deadline.memoryless:
        return []
    families: dict[str, tuple[list[int], list[Problem]]] = {}
    for column, task in enumerate(tasks):
        problem = Problem.of(task, task.rewards)
        if problem.has_thresholds and problem.fixed_time > 0 and problem.rewards.diagonal().all():
            # Only the time of a step can differ, with the fraction of a step in the delay.
            columns, problems = families.setdefault(f"{problem.step(0)[1]:.11e}", ([], []))
            columns.append(column)
            problems.append(problem)
    return list(families.values())
