"""The costs in a Bayes risk."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, as_floats
from rewardrate._task import Task, as_payoff_matrix


def as_costs(
    task: Task, error_costs: ArrayLike | None, deadline_costs: ArrayLike | None
) -> tuple[Floats, Floats]:
    """``error_costs[hypothesis, choice]`` and ``deadline_costs[hypothesis]``, checked.

    The defaults are those of Dayanik and Yu's Proposition 8: a miss costs the best reward, and an
    error costs that less the reward earned.
    """
    count, choices = task.rewards.shape
    if task.has_deadline and (error_costs is None) != (deadline_costs is None):
        raise ValueError(
            "with a deadline, error_costs and deadline_costs are weighed against each other; "
            "give both or neither"
        )
    best = task.rewards.max(axis=1)
    misses = best if deadline_costs is None else as_floats("deadline_costs", deadline_costs)
    if misses.shape not in ((), (count,)):
        raise ValueError(
            f"deadline_costs has shape {misses.shape}; give a number, or one for each of the "
            f"{count} hypotheses"
        )
    misses = np.broadcast_to(misses, count).copy()
    if error_costs is None:
        return best[:, None] - task.rewards, misses
    errors = as_floats("error_costs", error_costs)
    if errors.shape in ((), (count,)):
        errors = errors.reshape(-1, 1) * (1 - np.eye(count))
    errors = as_payoff_matrix("error_costs", errors, count)
    if errors.shape[1] != choices and task.error_delay.any():
        raise ValueError(
            f"error_costs has {errors.shape[1]} choices but the task's error_delay has {choices}; "
            "give the task rewards of the same shape"
        )
    return errors, misses
