"""Normal observations of one variance: backward induction on (step, running sum), for any m.

The sum lives on an even lattice, in a window that follows the boundaries. Expectations are
trapezoid sums, corrected at the kinks. The bounds allow for that quadrature, and for the horizon: a
second pass, which reveals the truth there, measures what ending the trial could lose.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from rewardrate._arrays import Floats, Ints, frozen
from rewardrate._errors import SizeError
from rewardrate._observations import Normal
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.region import RegionPolicy, thresholds_from_log_odds
from rewardrate._policies.running_sum import RunningSumPolicy
from rewardrate._stopping.kinks import STENCIL, Kinks
from rewardrate._stopping.level import Level, Solution
from rewardrate._stopping.problem import MAX_HORIZON, Problem
from rewardrate._sums import RunningSum

_WORK = 600_000_000  # products in one pass
_STEP_WORK = 40_000  # what a step costs however narrow it is, in the same unit
_BLOCK = 150_000  # numbers prepared at a time
_MAX_MOVES = 60_000_000  # nodes × taps in one step
_WIDEST_GAP = 18.0  # deviations between drifts, half of which noise covers once in 1e19 draws
_FINEST = 1e-12
_MOST_ON_GRID = 5  # hypotheses


@dataclass(frozen=True, eq=False)
class RunningSumSolution(Solution):
    level: RunningSumLevel
    gain: float
    truncation: float
    """What the rule may lose by ending at the horizon."""
    work: float
    edges: list[Floats]
    decisions: list[Ints]

    @property
    def estimate(self) -> float:
        return self.gain + self.truncation / 8

    def policy(self, cost: float) -> Policy:
        problem, statistic = self.level.problem, self.level.statistic
        payoffs = frozen(problem.payoffs(self.cost))
        decisions = [
            frozen(np.where(row == payoffs.shape[1], CONTINUE, row)) for row in self.decisions
        ]
        if payoffs.shape == (2, 2):
            slope = statistic.drifts[0] - statistic.drifts[1]
            ends = np.sort(np.array([row[[0, -1]] for row in self.edges]) * slope, axis=1)
            ends += statistic.log_prior[0] - statistic.log_prior[1]
            return thresholds_from_log_odds(*ends.T)
        edges = tuple(frozen(self.level.widen(row, step)) for step, row in enumerate(self.edges))
        elsewhere: Callable[[], Policy] = partial(self.level.solve_elsewhere, problem, self.cost)
        if len(payoffs) > _MOST_ON_GRID:
            # Sample while the answer's regret exceeds what it is on the first boundaries.
            beliefs = special.softmax(self.level.compact.log_beliefs(self.edges[0], 0), axis=1).T
            best = payoffs.max(axis=1)
            regret = (best @ beliefs - problem.stop(beliefs, self.cost)).min(
                initial=np.ptp(payoffs)
            )
            elsewhere = partial(RegionPolicy, payoffs, (frozen(best - regret)[:, None],), True)
        return RunningSumPolicy(
            statistic, payoffs, edges, tuple(decisions), problem.stationary, elsewhere
        )


@dataclass(frozen=True, eq=False)
class RunningSumLevel(Level):
    horizon: int
    error: float
    """The quadrature's error, relative to the payoffs; it sets the spacing."""
    solve_elsewhere: Callable[[Problem, float], Policy]

    @cached_property
    def statistic(self) -> RunningSum:
        problem = self.problem
        model = problem.observations if isinstance(problem.observations, Normal) else problem.model
        assert isinstance(model, Normal)
        return RunningSum.of(model, problem.prior)

    @cached_property
    def compact(self) -> RunningSum:
        """`statistic`, with the wide gaps between drifts narrowed; they are still never crossed."""
        drifts = self.statistic.drifts
        order = drifts.argsort()
        gaps = np.diff(drifts[order])
        if gaps.max() <= _WIDEST_GAP:
            return self.statistic
        closer = np.append(0.0, np.minimum(gaps, _WIDEST_GAP).cumsum())
        return replace(self.statistic, drifts=(closer - closer[-1] / 2)[order.argsort()])

    def widen(self, edges: Floats, step: int) -> Floats:
        """Edges on the compact sum as edges on the true one: each moves with its nearest drift."""
        if self.compact is self.statistic:
            return edges
        nearest = np.abs(edges[:, None] - step * self.compact.drifts).argmin(axis=1)
        return np.asarray(edges + step * (self.statistic.drifts - self.compact.drifts)[nearest])

    @cached_property
    def _spacing(self) -> float:
        # Fitted to lie above the errors seen on many tasks. Beliefs turn faster across wide gaps,
        # but the sum is less often found there.
        gaps = np.diff(np.sort(self.compact.drifts))
        rarity = np.exp(np.maximum(gaps / 2 - 2, 0) ** 2 / 2)
        sharpness = max(float((np.hypot(1, gaps / 2.5) / rarity ** (1 / 12)).max()), 1)
        return float(min(0.3 * (self.error / 1e-7) ** (1 / 12), 0.55) / sharpness)

    @cached_property
    def _kernel(self) -> Floats:
        """(m, taps): the trapezoid weights of one observation, centred on no change in the sum."""
        drifts = self.compact.drifts
        reach = math.ceil(
            (drifts.max() + math.sqrt(-2 * math.log(self.error * 1e-4))) / self._spacing
        )
        kernel = np.exp(
            -((self._spacing * np.arange(-reach, reach + 1) - drifts[:, None]) ** 2) / 2
        )
        return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))

    @cached_property
    def _kinks(self) -> Kinks:
        # A kink placed within a part of the spacing costs that length squared, times its slope.
        return Kinks(int(np.clip(0.05 / math.sqrt(self.error), 32, 2**15)))

    @property
    def description(self) -> str:
        return f"running sum in steps of {self._spacing:.2g} deviations, {self.horizon:,} steps"

    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> RunningSumSolution:
        gain, time, work, edges, decisions = self._induct(cost, reveal=False)
        if self.problem.step(self.horizon - 1)[0] == 0:
            truncation = 0.0
        elif (
            isinstance(previous, RunningSumSolution)
            and previous.level.horizon == self.horizon
            and cost >= 0.999 * previous.cost
            and (cost <= 1.05 * previous.cost or previous.truncation <= accuracy)
            and previous.level.error
            <= max(self.error, previous.truncation / self.problem.scale(cost))
        ):
            truncation = previous.truncation  # Dearer time makes trials shorter.
        else:
            truncation = 1.5 * max(self._induct(cost, reveal=True)[0] - gain, 0)
        allowance = self.error * self.problem.scale(cost)
        upper, reward = gain + allowance + truncation, gain + cost * time - allowance
        return RunningSumSolution(
            cost, upper, reward, time, self, gain, truncation, work, edges, decisions
        )

    def load(self, solution: Solution) -> float:
        assert isinstance(solution, RunningSumSolution)
        return solution.work / _WORK

    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        assert isinstance(solution, RunningSumSolution)
        scale, room = self.problem.scale(solution.cost), effort / self.load(solution)
        horizon, left = self.horizon, solution.truncation
        if left > goal / 2 and self.problem.stationary:
            # What is lost falls about exponentially with the horizon, and the window widens.
            folds = math.log(max(0.3 * scale / left, 1.01))
            factor = min(max(math.log(scale / goal) / folds, 1.2), 4, max(room, 1) ** 0.5)
            horizon = min(int(horizon * factor), MAX_HORIZON)
            left *= math.exp(-folds * (horizon / self.horizon - 1))
        error = min(self.error, max(max(goal, left) / scale / 8, _FINEST))
        if horizon < 1.1 * self.horizon and error > self.error / 2:
            return None
        return replace(self, horizon=horizon, error=error)

    def _beliefs(self, nodes: Ints, steps: Ints) -> Floats:
        """(steps, m, nodes)."""
        statistic = self.compact
        at_zero = statistic.log_beliefs(np.zeros(len(steps)), steps)
        logs = at_zero[:, :, None] + np.multiply.outer(statistic.drifts * self._spacing, nodes)
        logs -= logs.max(axis=1, keepdims=True)
        beliefs = np.exp(np.maximum(logs, -100, out=logs), out=logs)
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        return np.asarray(beliefs)

    def _limits(self) -> tuple[int, int, int, int]:
        """The outermost nodes that matter, and those between which the last answer changes."""
        drifts = self.compact.drifts
        spare = 8 * math.sqrt(self.horizon) + min(60 / max(np.ptp(drifts), 1e-9), 6_000) + 20
        far = int((self.horizon * drifts.max() + spare) / self._spacing) + 2 * self._kernel.shape[1]
        nodes = np.linspace(-far, far, 1024).astype(np.intp)
        beliefs = self._beliefs(nodes, np.array([self.horizon]))[0]
        changes = np.flatnonzero(np.diff((self.problem.rewards.T @ beliefs).argmax(axis=0)))
        return (
            (-far, far, nodes[changes[0]], nodes[changes[-1] + 1])
            if len(changes)
            else (-far, far, 0, 0)
        )

    def _induct(
        self, cost: float, reveal: bool
    ) -> tuple[float, float, float, list[Floats], list[Ints]]:
        """The gain and time at the prior, the work done, and the regions at each step."""
        problem, kernel = self.problem, self._kernel
        count, taps = kernel.shape
        reach, guard = taps // 2, len(STENCIL)
        outcomes = np.array([problem.payoffs(cost).T, problem.delays.T])
        choices = outcomes.shape[1]
        least, most, low, high = self._limits()
        edges: list[Floats] = []
        decisions: list[Ints] = []
        excess, excess_start = np.zeros((2, 0)), 0  # of the value over that of answering
        last, margin, work = self.horizon, reach, 0.0
        while last > 0:
            # A block of steps shares one window, so that what is known in advance is found at once.
            room = margin + reach + guard
            nodes = np.arange(max(low - room, least), min(high + room, most) + 1)
            if len(nodes) * taps > _MAX_MOVES:
                raise SizeError(
                    f"the means of the {count} hypotheses span too many deviations to follow their "
                    f"sum for {self.horizon:,} steps; use fewer, or tune an MSPRTPolicy"
                )
            length = min(max(_BLOCK // (len(nodes) * max(taps, count, 2 * choices)), 1), 24, last)
            beliefs = self._beliefs(nodes, np.arange(last - length, last + 1))
            options = np.empty((length + 1, 2, choices + 1, len(nodes)))
            options[:, :, :-1] = outcomes @ beliefs[:, None]
            best = options[:, :1, :-1].argmax(axis=2, keepdims=True)
            answers = np.take_along_axis(options, best, axis=2)[:, :, 0]
            moves = beliefs[:-1, :, reach:-reach].transpose(0, 2, 1) @ kernel
            values = answers[-1].copy()
            windows, inner = sliding_window_view(values, taps, axis=1), slice(reach, -reach)
            block_edges, block_decisions = [], []
            if last == self.horizon:
                options[-1, :, -1] = [[-2 * problem.scale(cost)], [0]]  # never the best
                values[:], kinks, winners = self._kinks.maximum(options[-1])
                block_edges, block_decisions = [kinks + nodes[0]], [winners]
                if reveal:
                    values[0] = problem.ceiling(beliefs[-1], cost)
            shared = nodes[(nodes >= excess_start) & (nodes < excess_start + excess.shape[1])]
            values[:, shared - nodes[0]] += excess[:, shared - excess_start]
            for row in reversed(range(length)):
                survival, time = problem.step(last - length + row)
                options_now = options[row, :, :, inner]
                options_now[:, -1] = survival * np.vecdot(windows, moves[row]) + [
                    [-cost * time],
                    [time],
                ]
                values[:] = answers[row]
                values[:, inner], kinks, winners = self._kinks.maximum(options_now)
                block_edges.append(kinks + (nodes[0] + reach))
                block_decisions.append(winners)
            work += length * (_STEP_WORK + len(nodes) * (3 * taps + 12 * count + 8 * choices))
            found = np.concatenate(block_edges)
            outer = np.array([row[[0, -1]] for row in block_decisions]) == choices
            cramped = (
                outer[:, 0].any() or found.min(initial=high) < nodes[0] + reach + guard,
                outer[:, 1].any() or found.max(initial=low) > nodes[-1] - reach - guard,
            )
            if (cramped[0] and nodes[0] > least) or (cramped[1] and nodes[-1] < most):
                margin *= 2
                continue
            edges += [row * self._spacing for row in block_edges]
            decisions += block_decisions
            excess, excess_start = values - answers[0], nodes[0]
            if len(block_edges[-1]):
                low, high = int(block_edges[-1][0]), int(block_edges[-1][-1]) + 1
            low, high = least if outer[-1, 0] else low, most if outer[-1, 1] else high
            last, margin = last - length, max(margin * 3 // 4, reach)
        start = problem.answer(problem.prior[:, None], cost)[:, 0]
        gain, time = start[0] - cost * start[1], start[1]
        if nodes[0] + reach <= 0 <= nodes[-1] - reach and options[0, 0, -1, -nodes[0]] > gain:
            gain, time = options[0, :, -1, -nodes[0]]
        return float(gain), float(time), work, edges[::-1], decisions[::-1]
