"""Levels for normal observations of one variance, and what their bounds allow for.

Three errors are allowed for. That of the quadrature is set by the spacing. That of the horizon is
measured by a second pass, which reveals the truth there. And faint evidence may be taken several
observations at a time, which can lose no more than the cost of those that were not needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from rewardrate._arrays import Floats, frozen
from rewardrate._observations import Normal
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.region import RegionPolicy, thresholds_from_log_odds
from rewardrate._policies.running_sum import RunningSumPolicy
from rewardrate._stopping.level import Level, Solution, hold_unbent
from rewardrate._stopping.problem import MAX_HORIZON, Problem
from rewardrate._stopping.sum_lattice import Induction, SumLattice
from rewardrate._sums import RunningSum

MOST_ON_GRID = 5
"""The most hypotheses for which a simplex grid is worth solving as well."""
_WORK = 600_000_000  # products in one pass of a default solve's largest level
_FINEST, _COARSEST = 1e-12, 1e-4  # errors of the quadrature
_MAX_STEPS = 2_000_000  # that a rule lists


@dataclass(frozen=True, eq=False)
class RunningSumSolution(Solution):
    level: RunningSumLevel
    induction: Induction
    truncation: float
    """What the rule may lose by ending at the horizon."""

    @property
    def estimate(self) -> float:
        # Overshooting the boundary wastes about a quarter of a stride.
        return self.induction.gain + self.truncation / 8 + self.level.waste(self.cost) / 4

    def policy(self, cost: float) -> Policy:
        problem, statistic, stride = self.level.problem, self.level.statistic, self.level.stride
        payoffs = frozen(problem.payoffs(self.cost))
        edges = [frozen(row * math.sqrt(stride)) for row in self.induction.edges]
        if payoffs.shape == (2, 2):
            slope = statistic.drifts[0] - statistic.drifts[1]
            ends = np.sort(np.array([row[[0, -1]] for row in edges]) * slope, axis=1)
            ends += statistic.log_prior[0] - statistic.log_prior[1]
            return hold_unbent(thresholds_from_log_odds(*ends.T), problem)
        choices = payoffs.shape[1]
        decisions = [
            frozen(np.where(row < choices, row, CONTINUE)) for row in self.induction.decisions
        ]
        # Each step takes the boundaries of the nearest stride.
        looks = ((np.arange(self.level.steps + 1) + stride // 2) // stride).tolist()
        by_step = tuple(edges[look] for look in looks), tuple(decisions[look] for look in looks)
        elsewhere = self._elsewhere(payoffs, edges[0])
        return RunningSumPolicy(statistic, payoffs, *by_step, problem.stationary, elsewhere)

    def _elsewhere(self, payoffs: Floats, first_edges: Floats) -> Callable[[], Policy]:
        """How to make the rule for beliefs that no sum leads to."""
        level = self.level
        if len(payoffs) <= MOST_ON_GRID:
            return partial(level.solve_elsewhere, level.problem, self.cost)
        # Sample while the answer's regret exceeds what it is on the first boundaries.
        beliefs = special.softmax(level.statistic.log_beliefs(first_edges, 0), axis=1).T
        best = payoffs.max(axis=1)
        regrets = best @ beliefs - level.problem.stop(beliefs, self.cost)
        plan = frozen(best - regrets.min(initial=np.ptp(payoffs)))[:, None]
        return partial(RegionPolicy, payoffs, (plan,), True)


@dataclass(frozen=True, eq=False)
class RunningSumLevel(Level):
    horizon: int
    """In strides."""
    stride: int
    """The observations taken at a time."""
    error: float
    """Of the quadrature, relative to the payoffs."""
    solve_elsewhere: Callable[[Problem, float], Policy]

    @classmethod
    def first(
        cls,
        problem: Problem,
        cost: float,
        goal: float,
        solve_elsewhere: Callable[[Problem, float], Policy],
    ) -> RunningSumLevel:
        scale = problem.scale(cost)
        if not problem.stationary:
            error = float(np.clip(goal / scale / 16, _FINEST, _COARSEST))
            return cls(problem, len(problem.survival), 1, error, solve_elsewhere)
        affordable = scale / problem.step_cost(cost)
        overlaps = problem.overlaps[~problem.model.alike()]
        # A stride must cost little, and tell little even between the farthest hypotheses.
        apart = -8 * np.log(overlaps.min(initial=1.0))
        stride = int(np.clip(min(affordable / 250, 1 / max(apart, 1e-9)), 1, _MAX_STEPS / 256))
        horizon = int(np.clip(affordable / stride / 4, 8, 64))
        if overlaps.max(initial=0.0) < 0.5:  # So few observations settle everything.
            horizon = min(horizon, 2 + int(-28 / np.log(overlaps.max(initial=0.0))))
        return cls(problem, horizon, stride, _COARSEST, solve_elsewhere)

    @property
    def steps(self) -> int:
        """The horizon, in observations."""
        return self.horizon * self.stride

    @cached_property
    def statistic(self) -> RunningSum:
        problem = self.problem
        model = problem.observations if isinstance(problem.observations, Normal) else problem.model
        assert isinstance(model, Normal)
        return RunningSum.of(model, problem.prior)

    @cached_property
    def _lattice(self) -> SumLattice:
        problem, statistic = self.problem, self.statistic
        if self.stride > 1:
            alive = problem.survival ** np.arange(self.stride + 1)
            problem = replace(
                problem, survival=alive[-1:], step_time=problem.step_time * alive[:-1].sum()
            )
            statistic = replace(statistic, drifts=statistic.drifts * math.sqrt(self.stride))
        return SumLattice(problem, statistic, self.horizon, self.error)

    def waste(self, cost: float) -> float:
        """The most that finishing a stride can cost."""
        return (self.stride - 1) * self.problem.step_cost(cost)

    @property
    def description(self) -> str:
        text = f"running sums {self._lattice.spacing:.2g} deviations apart, {self.steps:,} steps"
        return text if self.stride == 1 else f"{text} taken {self.stride:,} at a time"

    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> RunningSumSolution:
        induction, scale = self._lattice.induct(cost, reveal=False), self.problem.scale(cost)
        truncation = self._truncation(cost, accuracy, induction, previous)
        upper = induction.gain + self.error * scale + self.waste(cost) + truncation
        # The rule looks after every observation, which at worst stops it a little early.
        lower = induction.gain - self.error * scale - self.waste(cost) / 2
        reward = lower + cost * induction.time
        return RunningSumSolution(cost, upper, reward, induction.time, self, induction, truncation)

    def _truncation(
        self, cost: float, accuracy: float, induction: Induction, previous: Solution | None
    ) -> float:
        """What ending at the horizon may lose. The last measurement serves, if it still holds."""
        if self.problem.step(self.horizon - 1)[0] == 0:
            return 0.0
        if isinstance(previous, RunningSumSolution):
            old = previous.level
            # A longer horizon loses less, and so does dearer time, which makes trials shorter.
            holds = old.steps <= self.steps and cost >= 0.999 * previous.cost
            tight = old.horizon == self.horizon and cost <= 1.05 * previous.cost
            if holds and (tight or previous.truncation <= accuracy):
                return previous.truncation
        return 1.5 * max(self._lattice.induct(cost, reveal=True).gain - induction.gain, 0)

    def load(self, solution: Solution) -> float:
        assert isinstance(solution, RunningSumSolution)
        return solution.induction.work / _WORK

    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        assert isinstance(solution, RunningSumSolution)
        problem, left = self.problem, solution.truncation
        scale, room = problem.scale(solution.cost), effort / self.load(solution)
        # What the horizon loses falls about exponentially, and work grows with its square.
        folds = math.log(max(0.3 * scale / max(left, 1e-300), 1.01))
        step_cost = problem.step_cost(solution.cost)
        # Start from the stride that the goal needs, and lengthen it until the work fits.
        stride = min(1 + int(goal / (3 * step_cost + 1e-300)), self.stride)
        while True:
            aim = max(goal, 3 * (stride - 1) * step_cost)
            too_short = left > aim / 2 and problem.stationary
            longer = max(math.log(scale / aim) / folds, 1.2) if too_short else 1
            fits = longer < 4 and longer**2 * (self.stride / stride) ** 1.3 < room
            if fits or stride == self.stride:
                break
            stride = min(math.ceil(1.3 * stride), self.stride)
        longer = min(longer, 4, max(room, 1) ** 0.5)
        horizon = math.ceil(self.horizon * longer * self.stride / stride)
        horizon = min(horizon, MAX_HORIZON, _MAX_STEPS // stride)
        aim = max(aim, left * math.exp(-folds * (longer - 1)))
        # The error goes as the twelfth power of the spacing, and work as its inverse square.
        affordable = self.error / max(3 * room * self.horizon / horizon / longer, 1) ** 6
        error = min(self.error, max(aim / scale / 8, affordable, _FINEST))
        if horizon < 1.1 * self.horizon and error > self.error / 2:
            return None
        return replace(self, horizon=horizon, stride=stride, error=error)
