"""Two hypotheses: a lattice of log-odds that just covers the beliefs worth sampling at."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rewardrate._arrays import Floats
from rewardrate._observations import Tables
from rewardrate._stopping.chain import Chain
from rewardrate._stopping.grid_level import (
    MAX_STORED,
    GridLevel,
    GridSolution,
    first_of_equal_steps,
)
from rewardrate._stopping.lattice import LatticeChain
from rewardrate._stopping.level import Solution
from rewardrate._stopping.problem import Problem
from rewardrate.simplex import LogOddsGrid

_NODES = 2**17  # in a default solve's largest level
_NODE_STEPS = 2_500_000  # the same under a deadline, summed over the steps
_FEWEST_NODES = 96
MOST_SYMBOLS = 2**17
_WIDEST = 36.0  # log-odds beyond which a belief rounds to certainty


@dataclass(frozen=True, eq=False)
class LatticeLevel(GridLevel):
    grid: LogOddsGrid

    @classmethod
    def first(cls, problem: Problem, cost: float) -> LatticeLevel:
        if problem.certainty_may_wait(cost):
            low, high = -24.0, 24.0  # No belief is sure to stop, so there is no window to find.
        else:
            survey = LogOddsGrid(-_WIDEST, 0.25, int(8 * _WIDEST) + 1)
            upper = problem.survival.max() * problem.ceiling(survey.nodes, cost)
            upper -= cost * problem.step_time.min()
            low, high = _window(problem, cost, survey, upper[None], 0)
        # Three nodes to the typical move of one observation.
        spread = math.sqrt(8 * (1 - problem.overlaps[0, 1]))
        most = min(1024, _most_nodes(problem) / 8)
        count = np.clip(3 * (high - low) / max(spread, 1e-9), min(_FEWEST_NODES, most), most)
        return cls._covering(problem, low, high, (high - low) / count, 64, 0.0)

    @classmethod
    def _covering(
        cls, problem: Problem, low: float, high: float, spacing: float, symbols: int, slack: float
    ) -> LatticeLevel:
        if problem.model.exact:
            # The commonest move is then exact, and all moves are if they are multiples of it.
            table = problem.model.tables(symbols).poorer
            moves = np.abs(np.log(table[0] / table[1]))
            usable = (moves > spacing) & (moves < np.inf)
            if usable.any():
                move = float(moves[np.argmax(table.sum(axis=0) * usable)])
                spacing = move / math.ceil(move / spacing)
        origin = float(np.log(problem.prior[0] / problem.prior[1]).clip(low, high))
        before, after = math.ceil((origin - low) / spacing), math.ceil((high - origin) / spacing)
        grid = LogOddsGrid(origin - before * spacing, spacing, before + after + 1)
        return cls(problem, grid, symbols, slack)

    def _chain(self, tables: Tables) -> Chain:
        return LatticeChain(self.grid, tables)

    @property
    def description(self) -> str:
        return self._described("log-odds lattice")

    def load(self, solution: Solution) -> float:
        return self.grid.count / _most_nodes(self.problem)

    def finer(self, solution: GridSolution, shrink: float, effort: float) -> LatticeLevel | None:
        problem, old = self.problem, self.grid
        negligible = solution.typical_gap / shrink / 100
        low, high = _window(problem, solution.cost, old, solution.values, negligible)
        wider = high - low > 1.4 * old.spacing * old.count
        # The error goes as the square of the spacing.
        finer = 1 if wider else first_of_equal_steps(1.2 * math.sqrt(shrink), 16)
        most = min(effort * _most_nodes(problem), MAX_STORED / 8 / len(problem.survival))
        spacing = min(old.spacing / finer, (high - low) / _FEWEST_NODES)
        spacing = max(spacing, (high - low) / most, 1e-9)
        # Unlike nodes, symbols cost little; a quadrature needs many more of them.
        growth = finer if problem.model.brackets else finer**2
        symbols = int(min(self.symbols * growth * 1.2, MOST_SYMBOLS))
        gains_symbols = solution.lacks_symbols and symbols > self.symbols
        if spacing > old.spacing / 1.2 and not wider and not gains_symbols:
            return None
        slack = solution.typical_gap / finer**2 / 100 * (not wider)
        return self._covering(problem, low, high, spacing, symbols, slack)


def _most_nodes(problem: Problem) -> float:
    return _NODES if problem.stationary else min(_NODE_STEPS / len(problem.survival), 2 * _NODES)


def _window(
    problem: Problem, cost: float, grid: LogOddsGrid, upper: Floats, negligible: float
) -> tuple[float, float]:
    """The log-odds outside which the gain is linear, as far as upper bounds on it show."""
    payoffs = problem.payoffs(cost)
    negligible += 1e-13 * problem.scale(cost)
    upper = np.maximum(upper, problem.stop(grid.nodes, cost))

    def bent(vertex: int, hypothesis: int) -> Floats:
        """The log-odds at which the gain departs from that of the rule under certainty."""
        best = payoffs[:, payoffs[hypothesis].argmax()]
        certain = upper[:, vertex, None]
        line = np.where(certain > best[hypothesis] + negligible, certain, best @ grid.nodes)
        return np.asarray(grid.log_odds[(upper - line > negligible).any(axis=0)])

    first, last = grid.log_odds[[1, -2]]
    low = bent(0, 1).min(initial=last).clip(first, last)
    high = bent(-1, 0).max(initial=first).clip(first, last)
    if low > high + 1.5 * grid.spacing:  # One choice is best throughout.
        return -1.0, 1.0
    low, high = min(low, high), max(low, high)
    # Leave a margin; where the bend runs off the lattice, go as far again.
    low -= 2 * grid.spacing if low > first else last - first
    high += 2 * grid.spacing if high < last else last - first
    return float(max(low, -_WIDEST)), float(min(high, _WIDEST))
