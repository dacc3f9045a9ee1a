"""Which discretisation suits which problem."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rewardrate._observations import Normal
from rewardrate._policies.base import Policy
from rewardrate._stopping.grid_level import GridLevel, GridSolution
from rewardrate._stopping.lattice_level import LatticeLevel
from rewardrate._stopping.level import MAX_LEVELS, Level, Solution
from rewardrate._stopping.problem import Problem
from rewardrate._stopping.reachable import ReachableLevel
from rewardrate._stopping.running_sum import MOST_ON_GRID, RunningSumLevel
from rewardrate._stopping.simplex_level import SimplexLevel


def first_level(problem: Problem, cost: float, goal: float) -> Level:
    """The foot of the ladder, for about this cost, and bounds that should end `goal` apart."""
    if _suits_running_sum(problem):
        return RunningSumLevel.first(problem, cost, goal, _rule_on_grid)
    if len(problem.prior) == 2:
        return LatticeLevel.first(problem, cost)
    level = SimplexLevel.first(problem, cost)
    if problem.model.exact:
        return _BeforeReachable(problem, level.grid, level.symbols, level.slack)
    return level


def solve_on_grid(problem: Problem, cost: float, goal: float, effort: float) -> GridSolution:
    """Bounds at every belief, typically `goal` apart if `effort` allows it."""
    kind = LatticeLevel if len(problem.prior) == 2 else SimplexLevel
    level: GridLevel = kind.first(problem, cost)
    solution = level.solve(cost, goal / 20, None)
    for _ in range(MAX_LEVELS):
        gap = max(solution.typical_gap, solution.gap)
        if gap <= goal or not (finer := level.finer(solution, gap / goal, effort)):
            break
        level, solution = finer, finer.solve(cost, goal / 20, solution)
    return solution


@dataclass(frozen=True, eq=False)
class _BeforeReachable(SimplexLevel):
    """A first grid, which hands over to the reachable beliefs instead of growing finer."""

    def refine(self, solution: Solution, goal: float, effort: float) -> Level:
        assert isinstance(solution, GridSolution)
        # Try a few beliefs first, to see how they multiply. On three symbols they hardly do.
        cutoff, gap = 3e-4, solution.gap
        if self.chain.tables.poorer.shape[1] <= 3 and gap > 0:
            cutoff = float(np.clip(goal / gap / 150, 1e-5, cutoff))
        return ReachableLevel(self.problem, self, solution, cutoff, effort)


def _suits_running_sum(problem: Problem) -> bool:
    model = problem.model
    if not isinstance(model, Normal):
        return False
    if model.count > 2:
        # The running sum must answer in the end, so it cannot wait out a faint hazard.
        waits = problem.stationary and problem.certainty_may_wait(0.0)
        return not (waits and problem.survival[0] > 0.98 and model.count <= MOST_ON_GRID)
    # The lattice is faster without a deadline, and takes the extreme pairs.
    ordinary = problem.has_thresholds and problem.prior.min() > 1e-6
    return bool(ordinary and not problem.stationary and 0.01 < np.ptp(model.means) < 6)


def _rule_on_grid(problem: Problem, cost: float) -> Policy:
    """A rough rule for the beliefs that no running sum leads to."""
    return solve_on_grid(problem, cost, 1e-4 * problem.scale(cost), 0.25).policy(cost)
