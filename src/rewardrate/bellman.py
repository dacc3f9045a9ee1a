"""Dayanik and Yu's operators on the plain simplex grid, for those who study them.

With a hazard p, the Bayes risk before the deadline is the fixed point of

    (T w)(π) = p Σ_j d_j π_j + (1 - p) ∫ w(D(π, x)) Σ_j π_j f_j(x) dx,
    (M w)(π) = min(h(π), c + (T w)(π)),

and after the deadline it is Σ_j d_j π_j. Between nodes, w is interpolated linearly. W is concave,
so the grid's fixed point lies below it. `rewardrate.minimize_bayes_risk` is faster and brackets W.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import (
    Floats,
    as_count,
    as_distributions,
    as_flags,
    as_floats,
    as_number,
    frozen,
    quiet,
)
from rewardrate._costs import as_costs
from rewardrate._display import Record, brief
from rewardrate._errors import SizeError
from rewardrate._stopping.chain import Chain
from rewardrate._stopping.grid_level import MAX_STORED
from rewardrate._stopping.problem import Problem
from rewardrate._stopping.simplex_level import SimplexLevel
from rewardrate._task import Task, check_task
from rewardrate.simplex import SimplexGrid

__all__ = ["BellmanOperator", "terminal_costs"]


@quiet
def terminal_costs(
    task: Task,
    cost: float,
    belief: ArrayLike,
    *,
    expired: ArrayLike = False,
    error_costs: ArrayLike | None = None,
    deadline_costs: ArrayLike | None = None,
) -> Floats:
    """The h_i: the risk of giving each answer at once. Their minimum is the terminal cost h.

    Parameters
    ----------
    task, cost, error_costs, deadline_costs
        As in `rewardrate.minimize_bayes_risk`.
    belief : (..., m) array
    expired : bool or (...) array
        s, whether the deadline has passed.

    Returns
    -------
    (..., choices) array

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.6, 0.4], [0.4, 0.6]], non_decision_time=10)
    >>> terminal_costs(task, 0.01, [0.8, 0.2])
    array([0.3, 0.9])
    """
    check_task(task)
    errors, misses = as_costs(task, error_costs, deadline_costs)
    beliefs = as_distributions("belief", belief, len(task.prior))
    (registered,), (time,) = task.schedule(0)
    delays = task.error_delay if task.error_delay.any() else 0.0
    cost = as_number("cost", cost)
    missed = (beliefs @ misses)[..., None]
    alive = registered * beliefs @ (errors + cost * delays) + (1 - registered) * missed
    over = as_flags("expired", expired, beliefs.shape[:-1])
    return np.where(over[..., None], missed, alive + cost * (time + task.intertrial_time))


class Approximations(NamedTuple):
    """The successive approximations w_0 = h, w_n = M w_{n-1}."""

    values: Floats
    error_bounds: Floats


@dataclass(frozen=True, eq=False, init=False, repr=False)
class BellmanOperator(Record):
    """T and M for one task and cost, acting on arrays of w(π, 0) at the nodes of a grid.

    Parameters
    ----------
    task : Task
        With a hazard, or no deadline.
    cost, error_costs, deadline_costs
        As in `rewardrate.minimize_bayes_risk`.
    resolution : int
        The number of intervals on an edge of the simplex.

    Attributes
    ----------
    grid : rewardrate.simplex.SimplexGrid
    choice_costs : (nodes, choices) array
        The h_i(π, 0).
    terminal_cost, expired_cost : (nodes,) arrays
        h(π, 0) and h(π, 1).
    step_cost : float
        What M charges for one observation: c, in the paper's model.
    survival : float
        1 - p, the factor by which M contracts.

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]], hazard=0.01)
    >>> operator = BellmanOperator(task, cost=0.02, resolution=4)
    >>> operator.terminal_cost
    array([0.  , 0.25, 0.5 , 0.25, 0.  ])
    >>> operator.minimize(operator.terminal_cost)
    array([0.    , 0.25  , 0.2775, 0.25  , 0.    ])
    """

    grid: SimplexGrid
    choice_costs: Floats
    terminal_cost: Floats
    expired_cost: Floats
    step_cost: float
    survival: float
    _chain: Chain

    @quiet
    def __init__(
        self,
        task: Task,
        cost: float,
        resolution: int,
        *,
        error_costs: ArrayLike | None = None,
        deadline_costs: ArrayLike | None = None,
    ) -> None:
        check_task(task)
        if not task.deadline.memoryless:
            raise ValueError(
                "task has a deadline that makes each step differ, so it has no one operator; "
                "give it a hazard instead, or call minimize_bayes_risk"
            )
        problem = Problem.of(task, task.rewards)
        level = SimplexLevel.plain(problem, resolution)
        beliefs = level.grid.nodes.T
        choice_costs = terminal_costs(
            task, cost, beliefs, error_costs=error_costs, deadline_costs=deadline_costs
        )
        survival, time = problem.step(0)
        vars(self).update(
            grid=level.grid,
            choice_costs=frozen(choice_costs),
            terminal_cost=frozen(choice_costs.min(axis=1)),
            expired_cost=frozen(beliefs @ as_costs(task, error_costs, deadline_costs)[1]),
            step_cost=cost * ((1 - survival) * problem.fixed_time + problem.registered * time),
            survival=survival,
            _chain=level.chain,
        )

    @quiet
    def transition(self, values: ArrayLike) -> Floats:
        """T: the mean of w after one more step, in which the deadline may fall. Batched."""
        given = as_floats("values", values)
        if given.shape[-1:] != (self.grid.size,):
            raise ValueError(
                f"values has shape {given.shape}; its last axis must hold one number for each of "
                f"the grid's {self.grid.size} nodes"
            )
        after = self._chain.expect(given.reshape(-1, self.grid.size).T).T.reshape(given.shape)
        return (1 - self.survival) * self.expired_cost + self.survival * after

    def minimize(self, values: ArrayLike) -> Floats:
        """M: the lesser risk of answering now and of sampling once more. Batched."""
        return np.minimum(self.terminal_cost, self.step_cost + self.transition(values))

    @quiet
    def approximations(self, count: int) -> Approximations:
        """w_0 to w_count: the risks of the best rules that take at most so many observations.

        Returns
        -------
        values : (count + 1, nodes) array
        error_bounds : (count + 1,) array
            Corollary 6's (1 - p)^n ‖h‖, on the distance to the grid's fixed point.
        """
        count = as_count("count", count)
        if (count + 1) * self.grid.size > MAX_STORED:
            raise SizeError(
                f"count {count:,} on {self.grid.size:,} nodes makes more than {MAX_STORED:,} "
                "values; ask for fewer, or call minimize in a loop and keep only the last"
            )
        values = np.empty((count + 1, self.grid.size))
        values[0] = self.terminal_cost
        for index in range(count):
            values[index + 1] = self.minimize(values[index])
        norm = np.abs([self.terminal_cost, self.expired_cost]).max()
        return Approximations(frozen(values), frozen(norm * self.survival ** np.arange(count + 1)))

    def _rows(self) -> dict[str, str]:
        return {
            "grid": f"{self.grid.size:,} beliefs, resolution {self.grid.resolution}",
            "step_cost": brief(self.step_cost),
            "survival": brief(self.survival),
        }
