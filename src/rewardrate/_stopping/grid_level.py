"""Levels that solve on a whole grid of beliefs."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints, frozen
from rewardrate._observations import Tables
from rewardrate._policies.base import Policy
from rewardrate._policies.region import from_plans
from rewardrate._stopping.chain import Chain
from rewardrate._stopping.iteration import appraise, optimise
from rewardrate._stopping.level import Level, Solution, hold_unbent
from rewardrate._stopping.problem import Problem
from rewardrate.simplex import Grid, LogOddsGrid

MAX_STORED = 40_000_000
"""The most numbers kept over the steps before a deadline."""


@dataclass(frozen=True, eq=False)
class GridSolution(Solution):
    """Arrays have a first axis of steps, as in `iteration`."""

    problem: Problem
    grid: Grid
    values: Floats
    """(steps, N): upper bounds on G."""
    sampling: Bools
    onward: Floats
    """(steps, 2, m, N): the reward and the time of sampling at each node."""
    first_plan: Floats
    """(2, m): the reward and time of the best way found to start sampling from the prior."""
    allowance: float
    """For a quadrature's error at the prior; the bounds there include it."""
    allowance_elsewhere: float

    @cached_property
    def plans(self) -> Floats:
        """(steps, m, N): what sampling at each node gains under each hypothesis."""
        return frozen(self.onward[:, 0] - self.cost * self.onward[:, 1])

    def policy(self, cost: float) -> Policy:
        problem = self.problem
        plans = self.onward[:, 0] - cost * self.onward[:, 1]
        # The prior joins the nodes, with its own plan at the first step and a copy at the others.
        plans = np.concatenate([plans, plans[..., :1]], axis=2)
        plans[0, :, -1] = self.first_plan[0] - cost * self.first_plan[1]
        nodes = np.column_stack([self.grid.nodes, problem.prior])
        rule = from_plans(problem.payoffs(cost), plans, nodes, problem.stationary)
        return hold_unbent(rule, problem)

    def bounds_at(self, points: Floats) -> tuple[Floats, Floats]:
        """Bounds on G_0 at the columns of `points`."""
        problem = self.problem
        corners, weights = self.grid.locate(points)
        lower = nearby_plans(self.plans[0], corners, points).max(axis=0) - self.allowance_elsewhere
        lower = np.maximum(lower, problem.stop(points, self.cost))
        upper = (self.values[0].take(corners) * weights).sum(axis=0) + self.allowance_elsewhere
        return lower, np.minimum(upper, problem.onward_ceiling(points, self.cost, 0)).clip(lower)

    @cached_property
    def typical_gap(self) -> float:
        """The mean distance between the bounds, over the nodes that sample."""
        gaps = self.values[0] - (self.plans[0] * self.grid.nodes).sum(axis=0)
        return float(gaps[self.sampling[0]].mean()) if self.sampling[0].any() else 0.0

    @property
    def lacks_symbols(self) -> bool:
        """Whether more symbols would narrow the bounds more than more nodes would."""
        return 4 * self.allowance > max(self.gap, 0)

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
    def finer(self, solution: GridSolution, shrink: float, effort: float) -> GridLevel | None:
        """A step toward bounds that are `shrink` times closer, if `effort` allows one."""

    @abstractmethod
    def _chain(self, tables: Tables) -> Chain: ...

    @cached_property
    def chain(self) -> Chain:
        return self._chain(self.problem.model.tables(self.symbols))

    @cached_property
    def _rough_chain(self) -> Chain:
        return replace(self._chain(self.problem.model.tables(self.symbols // 2)), followed=False)

    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> GridSolution:
        problem = self.problem
        accuracy = max(accuracy, self.slack)
        if isinstance(previous, GridSolution) and previous.grid is self.grid:
            accuracy = max(accuracy, previous.gap / 100)
        guess, onward = self._start(cost, previous)
        values, sampling = optimise(problem, self.chain, cost, accuracy, guess)
        onward = appraise(problem, self.chain, cost, accuracy, sampling, onward)
        upper, plan = self._upper_at_prior(values, cost), self._first_plan(onward, cost)
        allowance, elsewhere = self._allowances(cost, accuracy, values, sampling, upper)
        options = (
            problem.answer(problem.prior[:, None], cost)[:, 0],
            plan @ problem.prior - [allowance, 0],
        )
        reward, time = max(options, key=lambda pair: pair[0] - cost * pair[1]).tolist()
        arrays = values, sampling, onward, plan
        return GridSolution(
            cost, upper + allowance, reward, time, problem, self.grid, *arrays, allowance, elsewhere
        )

    def _allowances(
        self, cost: float, accuracy: float, values: Floats, sampling: Bools, upper: float
    ) -> tuple[float, float]:
        """For a quadrature's error, at the prior and elsewhere."""
        problem = self.problem
        if problem.model.brackets:
            return 0.0, 0.0
        # A quadrature errs either way, and by less than one of half its size does. At one belief
        # the two may agree by chance, and both miss the far tails.
        rough, _ = optimise(problem, self._rough_chain, cost, accuracy, values[0])
        change = np.abs(rough - values)[0]
        chance = change.sum() / max(sampling[0].sum(), 1) * self._share_of_typical_error
        tails = 0.1 * problem.scale(cost) / self.symbols**2
        at_prior = 2 * abs(self._upper_at_prior(rough, cost) - upper) + chance + tails
        return at_prior, max(2 * float(change.max()) + tails, at_prior)

    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        assert isinstance(solution, GridSolution)
        gap = max(solution.gap, solution.rule_gap / 3)
        return self.finer(solution, gap / goal, effort)

    @property
    def _share_of_typical_error(self) -> float:
        """How much of a quadrature's typical error at the nodes may reach the prior."""
        return 2.0

    def _upper_at_prior(self, values: Floats, cost: float) -> float:
        return float(self.grid.read(values[0], self.problem.prior[:, None])[0])

    def _first_plan(self, onward: Floats, cost: float) -> Floats:
        reward, time = self.problem.prior @ onward[0]
        return np.asarray(onward[0, :, :, np.argmax(reward - cost * time)])

    def _start(self, cost: float, previous: Solution | None) -> tuple[Floats, Floats]:
        """First guesses at the upper bounds, and at the reward and time of sampling."""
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


def nearby_plans(plans: Floats, corners: Ints, points: Floats) -> Floats:
    """(corners, n): what the (m, N) plans of the nodes around each belief gain there."""
    return np.asarray(np.einsum("jcn,jn->cn", plans.take(corners, axis=1), points))


def first_of_equal_steps(wanted: float, largest: float) -> float:
    """The first of the fewest equal factors, none above `largest`, that multiply to `wanted`."""
    wanted = max(wanted, 1.5)
    return float(wanted ** (1 / math.ceil(math.log(wanted) / math.log(largest))))
