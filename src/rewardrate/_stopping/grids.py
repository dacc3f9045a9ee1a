"""Levels that solve on a whole grid of beliefs, and how each kind of grid is refined."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints, frozen
from rewardrate._errors import SizeError
from rewardrate._observations import Tables
from rewardrate._policies.base import Policy
from rewardrate._policies.region import from_plans
from rewardrate._stopping.chain import Chain, SparseChain
from rewardrate._stopping.iteration import appraise, optimise
from rewardrate._stopping.lattice import LatticeChain
from rewardrate._stopping.level import Level, Solution
from rewardrate._stopping.problem import Problem
from rewardrate.simplex import GradedGrid, Grid, LogOddsGrid, SimplexGrid

MAX_MOVES = 30_000_000
"""The most entries (nodes × symbols × hypotheses) in the chain of a grid that the user sizes."""
MAX_STORED = 40_000_000
"""The most numbers kept over the steps before a deadline."""
_MOVES = 6_000_000
_LATTICE_NODES = 2**17
_WIDEST = 36.0  # log-odds beyond which a belief rounds to certainty


@dataclass(frozen=True, eq=False)
class GridSolution(Solution):
    problem: Problem
    grid: Grid
    values: Floats
    sampling: Bools
    onward: Floats

    def plans(self, cost: float) -> Floats:
        """(steps, m, N): what sampling at each node gains under each hypothesis."""
        return frozen(self.onward[:, 0] - cost * self.onward[:, 1])

    @cached_property
    def own_plans(self) -> Floats:
        return self.plans(self.cost)

    def policy(self, cost: float) -> Policy:
        problem = self.problem
        return from_plans(
            problem.payoffs(cost), self.plans(cost), self.grid.nodes, problem.stationary
        )

    def bounds_at(self, points: Floats) -> tuple[Floats, Floats]:
        """Bounds on G_0 at the columns of `points`."""
        corners, weights = self.grid.locate(points)
        plans = nearby_plans(self.own_plans[0], corners, points).max(axis=0)
        lower = np.maximum(plans, self.problem.stop(points, self.cost))
        upper = (self.values[0].take(corners) * weights).sum(axis=0)
        return lower, np.minimum(upper, self.problem.ceiling(points, self.cost)).clip(lower)

    @cached_property
    def typical_gap(self) -> float:
        """The mean distance between the bounds, over the nodes that sample."""
        gaps = self.values[0] - (self.own_plans[0] * self.grid.nodes).sum(axis=0)
        return float(gaps[self.sampling[0]].mean()) if self.sampling[0].any() else 0.0

    @property
    def rule_gap(self) -> float:
        return self.typical_gap if isinstance(self.grid, LogOddsGrid) else 0.0


@dataclass(frozen=True, eq=False)
class GridLevel(Level):
    grid: Grid
    symbols: int
    """How many symbols stand in for continuous observations."""
    slack: float
    """The iteration error that is negligible beside this grid's own."""

    @abstractmethod
    def _chain(self, tables: Tables) -> Chain: ...

    @abstractmethod
    def finer(self, solution: GridSolution, shrink: float, effort: float) -> GridLevel | None:
        """A step toward bounds that are `shrink` times closer, if `effort` allows one."""

    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        assert isinstance(solution, GridSolution)
        gap = max(solution.upper - solution.lower, solution.rule_gap / 3)
        return self.finer(solution, gap / goal, effort)

    @cached_property
    def chain(self) -> Chain:
        return self._chain(self.problem.model.tables(self.symbols))

    @cached_property
    def _rough_chain(self) -> Chain:
        return self._chain(self.problem.model.tables(self.symbols // 2))

    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> GridSolution:
        problem, prior = self.problem, self.problem.prior[:, None]
        accuracy = max(accuracy, self.slack)
        if isinstance(previous, GridSolution) and previous.grid is self.grid:
            accuracy = max(accuracy, (previous.upper - previous.lower) / 100)
        guess, onward = self._start(cost, previous)
        values, sampling = optimise(problem, self.chain, cost, accuracy, guess)
        onward = appraise(problem, self.chain, cost, accuracy, sampling, onward)
        if not problem.model.brackets:
            # A quadrature errs either way, and by less than one of half its size does.
            rough, _ = optimise(problem, self._rough_chain, cost, accuracy, values[0])
            change = np.abs(rough - values)[0]
            typical = change.sum() / max(sampling[0].sum(), 1)
            allowance = 2 * max(typical, self.grid.read(change, prior)[0])
            values = values + allowance * sampling
            onward[:, 0] -= allowance
        upper = float(self.grid.read(values[0], prior)[0])
        options = np.hstack([problem.answer(prior, cost), problem.prior @ onward[0]])
        reward, time = options[:, np.argmax(options[0] - cost * options[1])].tolist()
        return GridSolution(cost, upper, reward, time, problem, self.grid, values, sampling, onward)

    def _start(self, cost: float, previous: Solution | None) -> tuple[Floats, Floats]:
        nodes = self.grid.nodes
        if not isinstance(previous, GridSolution) or not self.problem.stationary:
            return self.problem.ceiling(nodes, cost), np.zeros((2, *nodes.shape))
        if previous.grid is self.grid:
            return previous.values[0], previous.onward[0]
        read = previous.grid.read
        return read(previous.values[0], nodes), read(previous.onward[0], nodes)

    def _described(self, grid: str) -> str:
        text = f"{grid} of {self.grid.nodes.shape[1]:,} beliefs"
        if not self.problem.model.exact:
            text += f", {self.chain.tables.poorer.shape[1]:,} symbols"
        return text if self.problem.stationary else f"{text}, {len(self.problem.survival):,} steps"


@dataclass(frozen=True, eq=False)
class LatticeLevel(GridLevel):
    """Two hypotheses, on evenly spaced log-odds that just cover the beliefs worth sampling at."""

    grid: LogOddsGrid

    @classmethod
    def first(cls, problem: Problem, cost: float) -> LatticeLevel:
        survey = LogOddsGrid(-_WIDEST, 0.25, int(8 * _WIDEST) + 1)
        survival, time = problem.survival.max(), problem.step_time.min()
        upper = survival * problem.ceiling(survey.nodes, cost) - cost * time
        low, high = _window(problem, cost, survey, upper[None], 0.0)
        spread = math.sqrt(8 * (1 - problem.overlaps[0, 1]))
        count = np.clip(3 * (high - low) / max(spread, 1e-9), 96, 1024)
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

    def finer(self, solution: GridSolution, shrink: float, effort: float) -> LatticeLevel | None:
        problem, old = self.problem, self.grid
        negligible = solution.typical_gap / shrink / 100
        low, high = _window(problem, solution.cost, old, solution.values, negligible)
        finer = _next_factor(1.2 * math.sqrt(shrink), 16)
        most: float = _LATTICE_NODES if problem.stationary else 2_500_000 // len(problem.survival)
        most = min(effort * most, MAX_STORED / 5 / len(problem.survival))
        spacing = max(min(old.spacing / finer, (high - low) / 96), (high - low) / most, 1e-9)
        wider = high - low > 1.5 * old.spacing * old.count
        if spacing > old.spacing / 1.2 and not wider:
            return None
        # Unlike nodes, symbols cost little; a quadrature needs many more of them.
        growth = finer if problem.model.brackets else finer**2
        symbols = min(self.symbols * growth * 1.2, 2**17 * effort)
        return self._covering(
            problem, low, high, spacing, int(symbols), solution.typical_gap / finer**2 / 100
        )


@dataclass(frozen=True, eq=False)
class SimplexLevel(GridLevel):
    """Any number of hypotheses, on a grid over the whole simplex."""

    grid: SimplexGrid | GradedGrid

    @classmethod
    def plain(cls, problem: Problem, resolution: int) -> SimplexLevel:
        """The evenly spaced grid that the user asked for."""
        grid = SimplexGrid(len(problem.prior), resolution)
        symbols = int(np.clip(MAX_MOVES / 4 / grid.size / grid.hypothesis_count, 16, 512))
        level = cls(problem, grid, min(symbols, max(grid.resolution // 2, 32)), 0.0)
        if level.moves > MAX_MOVES or level.stored > MAX_STORED:
            raise SizeError(
                f"resolution {resolution} gives a chain of {level.moves:,} moves and keeps "
                f"{level.stored:,} values; the limits are {MAX_MOVES:,} and {MAX_STORED:,}. "
                "Lower it, or give rtol instead and let the solver choose"
            )
        return level

    @classmethod
    def first(cls, problem: Problem, cost: float) -> SimplexLevel:
        count = len(problem.prior)
        # Wald's approximation: stop when the chance of error is a step's cost over its information.
        overlaps = problem.overlaps[~problem.model.alike()]
        information = 4 * (1 - float(np.median(overlaps))) if overlaps.size else 0.0
        odds = problem.step_cost(cost) / problem.scale(cost) / max(information, 1e-12)
        knee = float(np.clip(1.5 * odds, 1e-9, 1))
        intervals = max(round((400 / count) ** (1 / (count - 1))) - 1, 3)
        symbols = 16 if problem.model.brackets else 16 * count
        slack = 3e-3 * problem.scale(cost) * min(odds, 1)
        level = cls(problem, GradedGrid(count, intervals, knee), symbols, slack)
        return level if level.load <= 1 else replace(level, grid=SimplexGrid(count, 1))

    def _chain(self, tables: Tables) -> Chain:
        return SparseChain(self.grid, tables)

    @property
    def description(self) -> str:
        return self._described(
            "simplex grid" if isinstance(self.grid, SimplexGrid) else "graded grid"
        )

    @property
    def moves(self) -> int:
        return self.grid.size * self.chain.tables.richer.size

    @property
    def stored(self) -> int:
        return self.grid.size * len(self.problem.survival) * (3 * self.grid.hypothesis_count + 1)

    @property
    def load(self) -> float:
        """The share of a default solve's work that this level takes."""
        # Nodes cost something however few the symbols, and a step of induction is one product
        # where policy iteration takes about a hundred.
        work = self.moves + 12 * self.grid.size * self.grid.hypothesis_count
        return max(
            work / _MOVES * max(len(self.problem.survival) / 60, 1), self.stored / MAX_STORED
        )

    def finer(self, solution: GridSolution, shrink: float, effort: float) -> SimplexLevel | None:
        grid, model = self.grid, self.problem.model
        if not isinstance(grid, GradedGrid):
            return None
        fixed_alphabet = self.chain.tables.poorer.shape == model.tables(8).poorer.shape
        growth = 0 if fixed_alphabet else 0.75 if model.brackets else 0.5
        power = grid.hypothesis_count - 1 + growth
        effort = min(effort, self.load * MAX_STORED / self.stored)
        most = (effort / self.load) ** (1 / power)
        factor = _next_factor(min(1.2 * math.sqrt(shrink), most), 40 ** (1 / power))
        intervals = min(math.ceil(grid.intervals * factor), int((grid.intervals + 1) * most) - 1)
        if intervals <= grid.intervals * 1.1:
            return None
        symbols = round(self.symbols * (intervals / grid.intervals) ** growth)
        slack = solution.typical_gap * (grid.intervals / intervals) ** 2 / 30
        return SimplexLevel(self.problem, replace(grid, intervals=intervals), symbols, slack)


def nearby_plans(plans: Floats, corners: Ints, points: Floats) -> Floats:
    """(corners, n): what the (m, N) plans of the nodes around each belief gain there."""
    return np.asarray(np.einsum("jcn,jn->cn", plans.take(corners, axis=1), points))


def _next_factor(wanted: float, largest: float) -> float:
    """The first of the fewest equal steps, none above `largest`, that multiply to `wanted`."""
    wanted = max(wanted, 1.5)
    return float(wanted ** (1 / math.ceil(math.log(wanted) / math.log(largest))))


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
    low -= 2 * grid.spacing if low > first else (last - first) / 2
    high += 2 * grid.spacing if high < last else (last - first) / 2
    return float(max(low, -_WIDEST)), float(min(high, _WIDEST))
