"""The minimal Bayes risk W: the cost of misses, less the gain of the stopping problem."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import (
    Bools,
    Floats,
    as_distributions,
    as_flags,
    as_number,
    chunks,
    frozen,
    quiet,
)
from rewardrate._costs import as_costs
from rewardrate._display import Record, brief, supported
from rewardrate._errors import SizeError
from rewardrate._policies.base import Policy
from rewardrate._solvers.driver import (
    ROUNDING,
    WORST_DEFAULT,
    Answer,
    Settings,
    climb,
    describe_bounds,
    iteration_accuracy,
)
from rewardrate._stopping.grid_level import GridSolution
from rewardrate._stopping.ladder import solve_on_grid
from rewardrate._stopping.level import Level
from rewardrate._stopping.problem import Problem
from rewardrate._task import Task, check_task

_MAX_SOLVES = 2_000
_CHUNK = 2**15


@dataclass(frozen=True, eq=False, repr=False)
class BayesRisk(Record):
    """The minimal Bayes risk, and the rule that attains it.

    Attributes
    ----------
    risk : float
        W at the task's prior.
    bounds : (float, float)
        They contain the true W. From the prior, `policy` risks no more than the upper one.
    policy : Policy
    certified : bool
        Whether the bounds are proved, up to rounding, or include a conservative estimate.
    discretisation : str
    task, cost, error_costs, deadline_costs
        The problem that was solved.
    """

    risk: float
    bounds: tuple[float, float]
    policy: Policy
    certified: bool
    discretisation: str
    task: Task
    cost: float
    error_costs: Floats
    deadline_costs: Floats
    _problem: Problem = field(repr=False)
    _on_grid: GridSolution | None = field(repr=False)
    _resolution_given: bool = field(repr=False)

    @quiet
    def value(self, belief: ArrayLike, expired: ArrayLike = False) -> Floats:
        """W(π, s) at (..., m) beliefs; `expired` is s, whether the deadline has passed.

        It is the middle of `value_bounds`, which says how accurate it is.
        """
        beliefs = as_distributions("belief", belief, len(self.task.prior))
        over = as_flags("expired", expired, beliefs.shape[:-1])
        low, high = self.value_bounds(beliefs)
        alive = np.where(self._at_prior(beliefs), self.risk, (low + high) / 2)
        return np.where(over, beliefs @ self.deadline_costs, alive)[()]

    @quiet
    def value_bounds(self, belief: ArrayLike) -> tuple[Floats, Floats]:
        """Bounds on W for trials that start from these (..., m) beliefs.

        With two hypotheses they are about as tight as at the prior. With more, they come from a
        grid over the simplex, which is solved on first use; where that leaves them more than 1%
        wide, each belief is solved on its own.
        """
        beliefs = as_distributions("belief", belief, len(self.task.prior))
        rows = beliefs.reshape(-1, beliefs.shape[-1])
        bounds = self._grid_bounds(rows)
        bounds[:, self._at_prior(rows)] = np.array(self.bounds)[:, None]
        size = np.maximum(np.abs(bounds).min(axis=0), _floor(self._problem, self.cost))
        too_wide = bounds[1] - bounds[0] > WORST_DEFAULT * size
        loose = np.flatnonzero(too_wide & (not self._resolution_given))
        if len(loose) > _MAX_SOLVES:
            raise SizeError(
                f"belief holds {len(loose):,} beliefs that no grid resolves with so many "
                f"hypotheses, and each needs its own solve; ask for {_MAX_SOLVES:,} at a time"
            )
        for index in loose:
            bounds[:, index] = _minimize(
                self.task.replace(prior=rows[index]),
                self.cost,
                self.error_costs,
                self.deadline_costs,
                Settings(WORST_DEFAULT / 4, None),
            ).bounds
        low, high = bounds.reshape(2, *beliefs.shape[:-1])
        return low, high

    def _at_prior(self, beliefs: Floats) -> Bools:
        return np.asarray(np.abs(beliefs - self.task.prior) @ np.ones(beliefs.shape[-1]) < 1e-15)

    def _grid_bounds(self, rows: Floats) -> Floats:
        """(2, n): the lower and upper bounds that the grid gives at (n, m) beliefs."""
        problem = self._problem
        offset = _offset(problem, self.cost, self.deadline_costs)
        bounds = np.empty((2, len(rows)))
        for part in chunks(len(rows), _CHUNK):
            points = rows[part].T.copy()
            gains = np.array(self._everywhere.bounds_at(points))[::-1]
            bounds[:, part] = offset @ points - problem.registered * gains
        bounds += np.array([[-1], [1]]) * ROUNDING * problem.scale(self.cost)
        return bounds

    @cached_property
    def _everywhere(self) -> GridSolution:
        if self._on_grid:
            return self._on_grid
        count = len(self.task.prior)
        problem = replace(self._problem, prior=np.full(count, 1 / count))
        return solve_on_grid(problem, self.cost, 1e-6 * problem.scale(self.cost), 0.5)

    def _rows(self) -> dict[str, str]:
        low, high = self.bounds
        return {
            "risk": supported(self.risk, high - low),
            "bounds": describe_bounds(self.bounds, self.certified),
            "cost": brief(self.cost),
            **self.policy._rows(),
            "discretisation": self.discretisation,
        }


@quiet
def minimize_bayes_risk(
    task: Task,
    cost: float,
    *,
    error_costs: ArrayLike | None = None,
    deadline_costs: ArrayLike | None = None,
    rtol: float | None = None,
    resolution: int | None = None,
) -> BayesRisk:
    """The least expected cost of time, errors and misses: Dayanik and Yu's W.

    With no deadline and no non-decision time, this is the problem of Wald and Shiryaev.

    Parameters
    ----------
    task : Task
    cost : float
        The cost of each unit of time, charged for the whole trial.
    error_costs : float, (m,) array or (m, choices) array, optional
        ``error_costs[hypothesis, choice]``, the transpose of the paper's c_ij. A number or a vector
        applies to every wrong choice. By default, the best reward less the reward earned.
    deadline_costs : float or (m,) array, optional
        d_j, the cost of a miss; by default, the best reward. With a deadline, give both kinds of
        costs or neither.
    rtol : float, optional
        The relative width of the bounds, which is then met. By default the solver aims at 1e-6
        within a fixed amount of work, and accepts no more than 1e-2. For risks below 1e-6 of the
        largest cost, the width is relative to that.
    resolution : int, optional
        In place of `rtol`: use the plain simplex grid with this many intervals on an edge.

    Returns
    -------
    BayesRisk

    Raises
    ------
    ConvergenceError
        If the bounds stay too wide. Its ``best`` is the result with the tightest ones.

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]])
    >>> best = rr.minimize_bayes_risk(task, cost=0.02)
    >>> round(best.risk, 6), best.value([0.99, 0.01]).round(6)
    (0.147143, np.float64(0.01))
    """
    check_task(task)
    cost = as_number("cost", cost)
    if cost == 0 and not task.has_deadline:
        raise ValueError(
            "cost is 0 and there is no deadline, so sampling for ever is best; give a cost above 0"
        )
    errors, misses = as_costs(task, error_costs, deadline_costs)
    return _minimize(task, cost, frozen(errors), frozen(misses), Settings.of(rtol, resolution))


def _minimize(
    task: Task, cost: float, errors: Floats, misses: Floats, settings: Settings
) -> BayesRisk:
    # Without a deadline misses cancel out; leaving them out keeps small risks accurate.
    problem = Problem.of(task, misses[:, None] * task.has_deadline - errors)
    offset, unit = float(_offset(problem, cost, misses) @ task.prior), 1 / problem.registered
    floor = _floor(problem, cost)
    rounding = ROUNDING * problem.scale(cost) / unit + 4 * math.ulp(offset)
    least = offset - float(problem.ceiling(task.prior[:, None], cost)[0]) / unit
    size = max(least + problem.step_cost(cost) / unit, floor)

    def settle(level: Level, last: Answer | None) -> Answer:
        goal = settings.target * max(abs(last.estimate) if last else size, floor) * unit
        accuracy = iteration_accuracy(problem, cost, goal)
        solution = level.solve(cost, accuracy, last.solution if last else None)
        low = offset - solution.upper / unit - rounding
        high = offset - solution.lower / unit + rounding
        low = max(low, last.low) if last and level.certified else low
        estimate = max(offset - solution.estimate / unit, low)
        return Answer(
            level.description, level.certified, solution, low, high, estimate, floor, unit
        )

    def finish(answer: Answer) -> BayesRisk:
        solution = answer.solution
        everywhere = solution if isinstance(solution, GridSolution) else None
        if not settings.resolution and len(task.prior) > 2:
            everywhere = None  # It was refined for the prior alone.
        return BayesRisk(
            float(answer.estimate),
            (float(answer.low), float(answer.high)),
            solution.policy(cost),
            answer.certified,
            answer.discretisation,
            task,
            cost,
            errors,
            misses,
            problem,
            everywhere,
            bool(settings.resolution),
        )

    return climb(settings.first_level(problem, cost, size * unit), settings, settle, finish)


def _offset(problem: Problem, cost: float, misses: Floats) -> Floats:
    """The risk under each hypothesis, before the stopping problem's gain is taken off."""
    return misses * problem.can_wait + cost * problem.fixed_time


def _floor(problem: Problem, cost: float) -> float:
    """The risk below which tolerances are absolute."""
    return 1e-6 * problem.scale(cost) * problem.registered
