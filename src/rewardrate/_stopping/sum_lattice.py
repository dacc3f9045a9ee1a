"""Normal observations of one variance: backward induction on (step, running sum), for any m.

The sum lives on an even lattice, in a window that follows the boundaries. Expectations are
trapezoid sums, corrected at the kinks.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rewardrate._arrays import Floats, Ints
from rewardrate._errors import SizeError
from rewardrate._stopping.kinks import STENCIL, Kinks
from rewardrate._stopping.problem import Problem
from rewardrate._sums import RunningSum

_STEP_WORK = 40_000  # what a step costs however narrow it is, in products
_BLOCK = 150_000  # numbers prepared at a time
_MAX_MOVES = 60_000_000  # nodes × taps in one step
_WIDEST_GAP = 18.0  # deviations between drifts, half of which noise covers once in 1e19 draws


class Induction(NamedTuple):
    gain: float
    """At the prior, like `time`."""
    time: float
    work: float
    edges: list[Floats]
    """By step, where on the sum the best option changes."""
    decisions: list[Ints]
    """The options between the edges: a choice, or one past the last choice for sampling."""


@dataclass(frozen=True, eq=False)
class SumLattice:
    problem: Problem
    statistic: RunningSum
    horizon: int
    error: float
    """The quadrature's error, relative to the payoffs; it sets the spacing."""

    @cached_property
    def _compact(self) -> RunningSum:
        """`statistic`, with the wide gaps between drifts narrowed; they are still never crossed."""
        drifts = self.statistic.drifts
        order = drifts.argsort()
        gaps = np.diff(drifts[order])
        if gaps.max() <= _WIDEST_GAP:
            return self.statistic
        closer = np.append(0.0, np.minimum(gaps, _WIDEST_GAP).cumsum())
        return replace(self.statistic, drifts=(closer - closer[-1] / 2)[order.argsort()])

    def _widen(self, edges: Floats, step: int) -> Floats:
        """Edges on the compact sum as edges on the true one: each moves with its nearest drift."""
        if self._compact is self.statistic:
            return edges
        nearest = np.abs(edges[:, None] - step * self._compact.drifts).argmin(axis=1)
        return np.asarray(edges + step * (self.statistic.drifts - self._compact.drifts)[nearest])

    @cached_property
    def spacing(self) -> float:
        # Fitted to lie above the errors seen on many tasks. Beliefs turn faster across wide gaps,
        # but the sum is less often found there.
        gaps = np.diff(np.sort(self._compact.drifts))
        rarity = np.exp(np.maximum(gaps / 2 - 2, 0) ** 2 / 2)
        sharpness = max(float((np.hypot(1, gaps / 2.5) / rarity ** (1 / 12)).max()), 1)
        return float(min(0.27 * (self.error / 1e-7) ** (1 / 12), 0.55) / sharpness)

    @cached_property
    def _kernel(self) -> Floats:
        """(m, taps): the trapezoid weights of one observation, centred on no change in the sum."""
        drifts = self._compact.drifts
        reach = math.ceil(
            (drifts.max() + math.sqrt(-2 * math.log(self.error * 1e-4))) / self.spacing
        )
        kernel = np.exp(-((self.spacing * np.arange(-reach, reach + 1) - drifts[:, None]) ** 2) / 2)
        return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))

    @cached_property
    def _kinks(self) -> Kinks:
        # A kink placed within a part of the spacing costs that length squared, times its slope.
        return Kinks(int(np.clip(0.05 / math.sqrt(self.error), 32, 2**15)))

    def _beliefs(self, nodes: Ints, steps: Ints) -> Floats:
        """(steps, m, nodes)."""
        statistic = self._compact
        at_zero = statistic.log_beliefs(np.zeros(len(steps)), steps)
        logs = at_zero[:, :, None] + np.multiply.outer(statistic.drifts * self.spacing, nodes)
        logs -= logs.max(axis=1, keepdims=True)
        beliefs = np.exp(np.maximum(logs, -100, out=logs), out=logs)
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        return np.asarray(beliefs)

    def _limits(self, cost: float) -> tuple[int, int, int, int]:
        """The outermost nodes that matter, and those between which the last answer changes."""
        drifts = self._compact.drifts
        spare = 8 * math.sqrt(self.horizon) + min(60 / max(np.ptp(drifts), 1e-9), 6_000) + 20
        far = int((self.horizon * drifts.max() + spare) / self.spacing) + 3 * self._kernel.shape[1]
        nodes = np.linspace(-far, far, 1024).astype(np.intp)
        beliefs = self._beliefs(nodes, np.array([self.horizon]))[0]
        changes = np.flatnonzero(np.diff((self.problem.payoffs(cost).T @ beliefs).argmax(axis=0)))
        return (
            (-far, far, nodes[changes[0]], nodes[changes[-1] + 1])
            if len(changes)
            else (-far, far, 0, 0)
        )

    def induct(self, cost: float, reveal: bool) -> Induction:
        """Solve back from the horizon, where the rule answers or, if `reveal`, learns the truth."""
        problem, kernel = self.problem, self._kernel
        count, taps = kernel.shape
        reach = taps // 2
        # Nodes need a reach beyond them to be solved, and a kink may move by a reach in one step.
        guard = 2 * reach + len(STENCIL) // 2
        outcomes = np.array([problem.payoffs(cost).T, problem.delays.T])
        choices = outcomes.shape[1]
        least, most, low, high = self._limits(cost)
        edges: list[Floats] = []
        decisions: list[Ints] = []
        excess, excess_start = np.zeros((2, 0)), 0  # of the value over that of answering
        last, margin, work = self.horizon, reach // 2, 0.0
        while last > 0:
            # A block of steps shares one window, so that what is known in advance is found at once.
            room = margin + guard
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
                options_now[:, -1] = survival * np.vecdot(windows, moves[row])
                options_now[0, -1] -= cost * time
                options_now[1, -1] += time
                values[:] = answers[row]
                values[:, inner], kinks, winners = self._kinks.maximum(options_now)
                block_edges.append(kinks + (nodes[0] + reach))
                block_decisions.append(winners)
            work += length * (_STEP_WORK + len(nodes) * (3 * taps + 12 * count + 8 * choices))
            found = np.concatenate(block_edges)
            outer = np.array([row[[0, -1]] for row in block_decisions]) == choices
            cramped = (
                outer[:, 0].any() or found.min(initial=high) < nodes[0] + guard,
                outer[:, 1].any() or found.max(initial=low) > nodes[-1] - guard,
            )
            if (cramped[0] and nodes[0] > least) or (cramped[1] and nodes[-1] < most):
                margin *= 2
                continue
            edges += [row * self.spacing for row in block_edges]
            decisions += block_decisions
            excess, excess_start = values - answers[0], nodes[0]
            if len(block_edges[-1]):
                low, high = int(block_edges[-1][0]), int(block_edges[-1][-1]) + 1
            low, high = least if outer[-1, 0] else low, most if outer[-1, 1] else high
            last, margin = last - length, max(margin * 3 // 4, reach // 2)
        start = problem.answer(problem.prior[:, None], cost)[:, 0]
        gain, time = start[0] - cost * start[1], start[1]
        if nodes[0] + reach <= 0 <= nodes[-1] - reach and options[0, 0, -1, -nodes[0]] > gain:
            gain, time = options[0, :, -1, -nodes[0]]
        edges = [self._widen(row, step) for step, row in enumerate(reversed(edges))]
        return Induction(float(gain), float(time), work, edges, decisions[::-1])
