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
from rewardrate._stopping.problem import TRY_MSPRT, Problem
from rewardrate._sums import RunningSum

_STEP_WORK = 40_000  # what a step costs however narrow it is, in products
_BLOCK = 150_000  # numbers prepared at a time
_BLOCK_STEPS = 24  # the most that share a window, which must hold the boundaries of them all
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


class _Block(NamedTuple):
    """Some steps solved on one window. Lists run backward in time; positions are in nodes."""

    nodes: Ints
    excess: Floats
    """(2, nodes): at the earliest step, the gain and time less those of answering."""
    kinks: list[Floats]
    winners: list[Ints]
    doubts: Floats
    """Where, at any of the steps, the rule does more than give one clear answer."""
    last_doubts: Floats
    """The same at the earliest step."""
    onward: tuple[float, float]
    """The gain and time from sampling there, at a sum of zero."""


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

    def _waiting(self, cost: float) -> float:
        """An answer that gains less than this may lose to waiting for the deadline."""
        problem = self.problem
        if not problem.can_wait:
            return -np.inf
        return float(-cost * problem.step_time.min() / (1 - problem.survival.min() + 1e-300))

    def _limits(self, cost: float) -> tuple[int, int, int]:
        """The outermost node that matters, and those between which the last answer is in doubt."""
        drifts = self._compact.drifts
        likely = int((self.horizon * drifts.max() + 8 * math.sqrt(self.horizon)) / self.spacing)
        far = likely + int(min(60 / max(np.ptp(drifts), 1e-9), 6_000) / self.spacing)
        far += 3 * self._kernel.shape[1]
        # A choice may be best in only a narrow band, so likely sums are searched finely.
        fine, rough = 1 + likely * len(drifts) // _BLOCK, 1 + far // 500
        nodes = np.union1d(np.arange(-likely, likely, fine), np.arange(-far, far, rough))
        gains = self.problem.payoffs(cost).T @ self._beliefs(nodes, np.array([self.horizon]))[0]
        losing = gains.max(axis=0) < self._waiting(cost)
        doubts = np.flatnonzero((np.diff(gains.argmax(axis=0)) != 0) | losing[1:] | losing[:-1])
        return (far, nodes[doubts[0]], nodes[doubts[-1] + 1]) if len(doubts) else (far, 0, 0)

    def induct(self, cost: float, reveal: bool) -> Induction:
        """Solve back from the horizon, where the rule answers or, if `reveal`, learns the truth."""
        problem, (count, taps) = self.problem, self._kernel.shape
        reach, choices = taps // 2, problem.rewards.shape[1]
        # Nodes need a reach beyond them to be solved, and a kink may move by a reach in one step.
        guard = 2 * reach + len(STENCIL) // 2
        far, low, high = self._limits(cost)
        kinks: list[Floats] = []
        decisions: list[Ints] = []
        later = None
        last, margin, work = self.horizon, reach // 2, 0.0
        while last > 0:
            nodes = np.arange(max(low - margin - guard, -far), min(high + margin + guard, far) + 1)
            if len(nodes) * taps > _MAX_MOVES:
                raise SizeError(
                    f"the means of the {count} hypotheses span too many deviations to follow their "
                    f"sum for {self.horizon:,} steps; use fewer, or {TRY_MSPRT}"
                )
            fitting = _BLOCK // (len(nodes) * max(taps, count, 2 * choices))
            length = min(max(fitting, 1), _BLOCK_STEPS, last)
            steps = np.arange(last - length, last + 1)
            block = self._solve_block(nodes, steps, cost, later, reveal)
            work += length * (_STEP_WORK + len(nodes) * (3 * taps + 12 * count + 8 * choices))
            spills_below = nodes[0] > -far and block.doubts.min(initial=high) < nodes[0] + guard
            spills_above = nodes[-1] < far and block.doubts.max(initial=low) > nodes[-1] - guard
            if spills_below or spills_above:  # Solve the same steps again, in a wider window.
                margin *= 2
                continue
            later = block
            kinks += block.kinks
            decisions += block.winners
            if len(block.last_doubts):
                low, high = int(block.last_doubts.min()), int(block.last_doubts.max()) + 1
            last, margin = last - length, max(margin * 3 // 4, reach // 2)
        reward, time = problem.answer(problem.prior[:, None], cost)[:, 0]
        gain, time = max((reward - cost * time, time), block.onward)
        edges = [self._widen(row * self.spacing, step) for step, row in enumerate(reversed(kinks))]
        return Induction(float(gain), float(time), work, edges, decisions[::-1])

    def _solve_block(
        self, nodes: Ints, steps: Ints, cost: float, later: _Block | None, reveal: bool
    ) -> _Block:
        """Some steps share one window, so that what is known in advance is found at once."""
        problem, taps = self.problem, self._kernel.shape[1]
        choices, inner = problem.rewards.shape[1], slice(taps // 2, -(taps // 2))
        beliefs = self._beliefs(nodes, steps)
        # By step, the gain and the time of each answer, and last of sampling.
        options = np.empty((len(steps), 2, choices + 1, len(nodes)))
        options[:, :, :-1] = (
            np.array([problem.payoffs(cost).T, problem.delays.T]) @ beliefs[:, None]
        )
        best = options[:, :1, :-1].argmax(axis=2, keepdims=True)
        answers = np.take_along_axis(options, best, axis=2)[:, :, 0]
        moves = beliefs[:-1, :, inner].transpose(0, 2, 1) @ self._kernel
        values = answers[-1].copy()
        all_kinks, all_winners = [], []
        if later:
            shared = nodes[(nodes >= later.nodes[0]) & (nodes <= later.nodes[-1])]
            values[:, shared - nodes[0]] += later.excess[:, shared - later.nodes[0]]
        else:
            options[-1, :, -1] = [[-2 * problem.scale(cost)], [0]]  # never the best
            values[:], kinks, winners = self._kinks.maximum(options[-1])
            all_kinks, all_winners = [kinks + nodes[0]], [winners]
            if reveal:
                values[0] = problem.ceiling(beliefs[-1], cost)
        windows, solved = sliding_window_view(values, taps, axis=1), nodes[inner]
        for row in reversed(range(len(moves))):
            survival, time = problem.step(steps[row])
            now = options[row, :, :, inner]
            now[:, -1] = survival * np.vecdot(windows, moves[row])
            now[0, -1] -= cost * time
            now[1, -1] += time
            values[:] = answers[row]
            values[:, inner], kinks, winners = self._kinks.maximum(now)
            all_kinks.append(kinks + solved[0])
            all_winners.append(winners)
        gains = answers[:-1, 0, inner]
        in_doubt = (gains < self._waiting(cost)) | (options[:-1, 0, -1, inner] > gains)
        at_zero = options[0, :, -1, -nodes[0]] if solved[0] <= 0 <= solved[-1] else [-np.inf, 0]
        return _Block(
            nodes,
            values - answers[0],
            all_kinks,
            all_winners,
            np.concatenate([*all_kinks, solved[in_doubt.any(axis=0)]]),
            np.concatenate([all_kinks[-1], solved[in_doubt[0]]]),
            (at_zero[0], at_zero[1]),
        )
