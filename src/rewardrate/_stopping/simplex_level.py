"""Any number of hypotheses: a grid over the whole simplex, and how it is refined."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rewardrate._arrays import Floats
from rewardrate._errors import SizeError
from rewardrate._observations import Tables
from rewardrate._stopping.chain import MERGED_FROM, Chain, SparseChain
from rewardrate._stopping.grid_level import (
    MAX_STORED,
    GridLevel,
    GridSolution,
    first_of_equal_steps,
    nearby_plans,
)
from rewardrate._stopping.level import Solution
from rewardrate._stopping.problem import TRY_MSPRT, Problem
from rewardrate.simplex import GradedGrid, SimplexGrid

MAX_ENTRIES = 60_000_000
"""The most entries in the matrices of a chain: nodes × symbols × m × (m + 1)."""
_MOVES = 6_000_000  # in a default solve's largest level
_FIRST_NODES = 400


@dataclass(frozen=True, eq=False)
class SimplexLevel(GridLevel):
    grid: SimplexGrid | GradedGrid

    @classmethod
    def plain(cls, problem: Problem, resolution: int) -> SimplexLevel:
        """The evenly spaced grid that the user asked for."""
        grid = SimplexGrid(len(problem.prior), resolution)
        symbols = int(np.clip(_MOVES / grid.size / grid.hypothesis_count, 16, 256))
        symbols = min(symbols, max(grid.resolution // 2, 32))
        if not problem.model.brackets:  # Half as many must still make a coarser quadrature.
            symbols = max(symbols, 32 * grid.hypothesis_count)
        level = cls(problem, grid, symbols, 0.0)
        if level._memory > 1:
            raise SizeError(
                f"resolution {resolution} needs {level._memory:.2g} times the memory allowed, for "
                f"{grid.size:,} beliefs, {level.chain.tables.poorer.shape[1]:,} symbols and "
                f"{len(problem.survival):,} distinct steps; lower it, or give rtol instead and "
                "let the solver choose"
            )
        return level

    @classmethod
    def first(cls, problem: Problem, cost: float) -> SimplexLevel:
        count = len(problem.prior)
        # Wald's approximation: stop when the chance of error is a step's cost over its information.
        overlaps = problem.overlaps[~problem.model.alike()]
        information = 4 * (1 - float(np.median(overlaps))) if overlaps.size else 0.0
        odds = problem.step_cost(cost) / problem.scale(cost) / max(information, 1e-12)
        intervals = max(round((_FIRST_NODES / count) ** (1 / (count - 1))) - 1, 3)
        grid = GradedGrid(count, intervals, float(np.clip(1.5 * odds, 1e-9, 1)))
        symbols = 16 if problem.model.brackets else 16 * count
        level = cls(problem, grid, symbols, 3e-3 * problem.scale(cost) * min(odds, 1))
        if level._size <= 1:
            return level
        level = replace(level, grid=SimplexGrid(count, 1))  # only the vertices
        if level._memory > 1:
            raise SizeError(
                f"{count} hypotheses are too many to solve with these observations and this "
                f"deadline; use fewer, or {TRY_MSPRT}"
            )
        return level

    def _chain(self, tables: Tables) -> Chain:
        return SparseChain(self.grid, tables)

    @property
    def description(self) -> str:
        return self._described(
            "graded grid" if isinstance(self.grid, GradedGrid) else "simplex grid"
        )

    def load(self, solution: Solution) -> float:
        assert isinstance(solution, GridSolution)
        if not self.problem.stationary:
            return self._size
        steps = solution.onward[0, 1].max() / self.problem.step(0)[1]
        return self._size * math.sqrt(np.clip(steps / 100, 1, 16))  # Long trials converge slowly.

    def finer(self, solution: GridSolution, shrink: float, effort: float) -> SimplexLevel | None:
        grid, model = self.grid, self.problem.model
        if not isinstance(grid, GradedGrid):
            return None
        room = min(effort / self.load(solution), 1 / self._memory)
        if solution.lacks_symbols:
            factor = min(2 * shrink, 6, room)
            return replace(self, symbols=int(self.symbols * factor)) if factor > 1.5 else None
        # Symbols grow as the intervals to the power `growth`, and so work to the power `power`.
        growth = 0 if model.exact else 0.75 if model.brackets and model.count <= 3 else 0.5
        power = grid.hypothesis_count - 1 + growth
        most = room ** (1 / power)
        factor = first_of_equal_steps(min(1.2 * math.sqrt(shrink), most), 40 ** (1 / power))
        intervals = min(math.ceil(grid.intervals * factor), int((grid.intervals + 1) * most) - 1)
        if intervals <= grid.intervals * 1.1:
            return None
        finer = GradedGrid(grid.hypothesis_count, intervals, _knee(solution) or grid.knee)
        symbols = round(self.symbols * (intervals / grid.intervals) ** growth)
        slack = solution.typical_gap * (grid.intervals / intervals) ** 2 / 30
        return SimplexLevel(self.problem, finer, symbols, slack)

    def _moves(self, table: Floats) -> float:
        """About the entries in one matrix of the chain, once equal moves are merged."""
        count, symbols = table.shape
        return float(
            self.grid.size * count * min(symbols, MERGED_FROM + (symbols - MERGED_FROM) / 4)
        )

    @property
    def _memory(self) -> float:
        """As a share of what any level may take."""
        count = self.grid.hypothesis_count
        stored = self.grid.size * len(self.problem.survival) * (4 * count + 1)
        # Moves that spread widely merge less than usual, and merged matrices share no indices.
        poorer, richer = (
            min(1.7 * self._moves(table), self.grid.size * table.size)
            for table in self.chain.tables
        )
        return max((count * poorer + richer) / MAX_ENTRIES, stored / MAX_STORED)

    @property
    def _size(self) -> float:
        """The share of a default solve's work that this level takes, if it converges as usual."""
        # Nodes cost something however few the symbols, and policy iteration takes about as long
        # as sixty steps of induction.
        moves = self._moves(self.chain.tables.poorer)
        work = (moves + 12 * self.grid.size * self.grid.hypothesis_count) / _MOVES
        return max(work * max(len(self.problem.survival) / 60, 1), self._memory)

    # In short trials most of the error lies in the first step, which one belief can take finely.

    @cached_property
    def _first_tables(self) -> Tables | None:
        problem = self.problem
        if problem.model.exact or isinstance(self.grid, SimplexGrid):
            return None
        if not problem.stationary and len(problem.survival) == 1:
            return None
        return problem.model.tables(self.symbols * (16 if problem.model.brackets else 100))

    @property
    def _share_of_typical_error(self) -> float:
        return 0.3 if self._first_tables else 2.0  # The first step averages over many nodes.

    def _upper_at_prior(self, values: Floats, cost: float) -> float:
        if not self._first_tables:
            return super()._upper_at_prior(values, cost)
        problem, prior = self.problem, self.problem.prior[:, None]
        survival, time = problem.step(0)
        after = self.grid.read(values[problem.row(1)], prior * self._first_tables.richer + 1e-300)
        return max(float(survival * after.sum() - cost * time), float(problem.stop(prior, cost)[0]))

    def _first_plan(self, onward: Floats, cost: float) -> Floats:
        if not self._first_tables:
            return super()._first_plan(onward, cost)
        problem, table = self.problem, self._first_tables.poorer
        later, payoffs = onward[problem.row(1)], problem.payoffs(cost)
        points = problem.prior[:, None] * table + 1e-300
        corners, _ = self.grid.locate(points)
        gains = nearby_plans(later[0] - cost * later[1], corners, points)
        answers = payoffs.T @ points
        best = later.take(corners[gains.argmax(axis=0), np.arange(table.shape[1])], axis=2)
        answer = problem.outcomes.take(answers.argmax(axis=0), axis=2)
        after = np.where(gains.max(axis=0) > answers.max(axis=0), best, answer)
        survival, time = problem.step(0)
        return np.asarray(survival * (after * table).sum(axis=2) + [[0], [time]])


def _knee(solution: GridSolution) -> float | None:
    """About the odds against a hypothesis at which the rule stops, if it samples at all."""
    nodes = solution.grid.nodes
    odds = np.where(solution.sampling[0], 1 / nodes.max(axis=0) - 1, np.inf)
    least = odds.reshape(len(nodes), -1).min(axis=1)
    least = least[(least > 0) & (least < np.inf)]
    return min(0.75 * float(np.exp(np.log(least).mean())), 1.0) if len(least) else None
