"""Backward induction, and the forward pass, for a sufficient statistic that is one sum.

Values are divided by the total likelihood, so that nothing underflows however long the horizon:
with b the normalised likelihoods at the statistic s,

    Q_n(s) = Σ_θ b_θ(n, s)·(cost_θ + E_θ V_{n+1}(s + step))
    V_n(s) = min(min_d Σ_θ b_θ(n, s)·loss[θ, d], Q_n(s))

Actions are numbered by decision, and the one after the last decision is to go on.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rewardrate._arrays import Floats, Ints
from rewardrate._errors import SizeError
from rewardrate.finite_horizon._grid import (
    MARGIN,
    Regions,
    Step,
    lattice_regions,
    shares,
    smooth_regions,
)
from rewardrate.finite_horizon._problem import MAX_ENTRIES, TIE, Problem
from rewardrate.finite_horizon._windows import least_gain, undecided

# Work is counted in units of very roughly a nanosecond.
MAX_WORK = 4e10
AMPLE_WORK = 2e9
_BLOCK_ENTRIES = 1 << 16
_DEVIATIONS = 15  # of the walk's last position, beyond which it never strays
_RESCALE_EVERY = 8  # looks
_RIMS = slice(MARGIN - 1), slice(1 - MARGIN, None)


class Moves:
    """The laws of the move from each look to the next, under several distributions."""

    def __init__(self, steps: Sequence[Step], samples: Ints) -> None:
        groups = np.diff(samples).tolist()
        laws = {size: [step.repeated(size) for step in steps] for size in set(groups)}
        firsts = {size: min(step.first for step in law) for size, law in laws.items()}
        lasts = {size: max(step.last for step in law) for size, law in laws.items()}
        escapes = {size: np.array([step.escapes for step in law]) for size, law in laws.items()}
        self.laws = [laws[size] for size in groups]
        self.firsts = [firsts[size] for size in groups]
        self.lasts = [lasts[size] for size in groups]
        self.escapes = [escapes[size] for size in groups]
        self.may_escape = any(any(step.escapes) for step in steps)


@dataclass(frozen=True, eq=False)
class Walk:
    """A rule on the nodes. Beyond `lows` and `highs`, the action at that end goes on for ever."""

    samples: Ints
    decisions: int
    smooth: bool
    regions: list[Regions]
    lows: list[int]
    highs: list[int]
    work: float

    def stopping(self, steps: Sequence[Step]) -> Floats:
        """P(stop) [distribution, look, decision], up to the last look that can be reached."""
        onward, moves = self.decisions, Moves(steps, self.samples)
        ended = np.zeros((len(self.samples), len(steps), onward + 1))
        ended[0, :, self.regions[0].action_at(0)] = 1
        scales = np.ones(len(self.samples))
        mass: Floats = ended[0, :, onward:]
        first = 0
        for look in range(1, len(self.samples) if mass.any() else 0):
            least, width = moves.firsts[look - 1], mass.shape[-1]
            arrived = np.zeros((len(steps), width + moves.lasts[look - 1] - least))
            for row, step in enumerate(moves.laws[look - 1]):
                moved = np.correlate(mass[row], step.kernel[::-1], "full")
                arrived[row, step.first - least : step.first - least + len(moved)] = moved
            first += least
            regions = self.regions[look]
            if moves.may_escape or onward in (regions.actions[0], regions.actions[-1]):
                arrived = _fold(arrived, first, self.lows[look], self.highs[look])
                arrived[:, [0, -1]] += mass.sum(axis=1)[:, None] * moves.escapes[look - 1]
                first = self.lows[look]
            weights = shares(regions, first, (onward + 1, arrived.shape[1]), smooth=self.smooth)
            np.dot(arrived, weights.T, out=ended[look])
            (going,) = weights[onward].nonzero()
            if not going.size:
                break
            start, end = int(going[0]), int(going[-1]) + 1
            mass, first = arrived[:, start:end] * weights[onward, start:end], first + start
            if look % _RESCALE_EVERY == 0 and look + 1 < len(scales):
                # Rescaling tells a look that is merely very unlikely from one that is impossible.
                scales[look + 1] = np.abs(mass).max()
                if scales[look + 1] < 1e-300:
                    break
                mass /= scales[look + 1]
        reached = np.flatnonzero(ended.any(axis=(1, 2)))[-1] + 1
        ended *= np.cumprod(scales)[:, None, None]
        return ended[:reached, :, :onward].transpose(1, 0, 2)


def _fold(mass: Floats, first: int, low: int, high: int) -> Floats:
    """The mass on the nodes `low` to `high`, with what lies beyond moved to the nearer end."""
    nodes = np.clip(first + np.arange(mass.shape[1]), low, high) - low
    return np.array([np.bincount(nodes, row, high - low + 1) for row in mass])


def _visited(proved: Floats, steps: Sequence[Step], samples: Ints, may_escape: bool) -> Floats:
    """(2, looks): the part of each undecided range, `proved`, that needs solving."""
    if may_escape:
        return np.where(np.isfinite(proved).all(axis=0), proved, 0)
    # Faint evidence leaves a wide range undecided, of which the walk can visit little.
    means, deviations = np.array([step.moments() for step in steps]).T
    reach = _DEVIATIONS * deviations.max() * math.sqrt(samples[-1])
    reach += max(step.last - step.first for step in steps)
    return np.asarray(np.clip(proved, samples * means.min() - reach, samples * means.max() + reach))


class Induction:
    """The nodes that backward induction needs at each look, known before any is allocated.

    After n observations, at node s, log L_θ = slopes[θ]·s + offsets[θ]·n. Q is computed from
    `lows` to `highs`, and V from `firsts` on, as far as one move from the look before can reach.
    """

    def __init__(
        self, problem: Problem, slopes: Floats, offsets: Floats, steps: Sequence[Step], smooth: bool
    ) -> None:
        self.slopes, self.offsets, self.smooth = slopes, offsets, smooth
        low, high, stops = undecided(problem, slopes, offsets)
        self.problem = problem = problem.ending_by(stops)
        samples = problem.samples
        self.moves = moves = Moves(steps, samples)
        proved = np.array([low, high])[:, : len(samples)]
        ends = _visited(proved, steps, samples, moves.may_escape)
        # [look, end]: whether stopping is known to be best from that end of the window on.
        hurried = problem.hurried()[:, [slopes.argmin(), slopes.argmax()]]
        self.closed = (hurried & (ends == proved).T[:-1]).tolist()
        margin = MARGIN if smooth else 1
        lows, highs = np.floor(ends[0]) - margin, np.ceil(ends[1]) + margin
        firsts, lasts = lows.copy(), highs.copy()
        solved = problem.first_look
        firsts[solved + 1 :] = np.minimum(lows[1:], lows[:-1] + moves.firsts)[solved:]
        lasts[solved + 1 :] = np.maximum(highs[1:], highs[:-1] + moves.lasts)[solved:]
        self.lows, self.highs, self.firsts, self.sizes = (
            nodes.astype(np.intp).tolist() for nodes in (lows, highs, firsts, lasts - firsts + 1)
        )

        per_node = sum(problem.losses.shape[1:]) + 1
        taps = np.array([sum(len(step.kernel) for step in law) for law in moves.laws])
        self.entries = max(self.sizes) * per_node
        self.work = float(
            3 * per_node * sum(self.sizes)
            + (highs - lows)[:-1] @ (20 * len(steps) + taps / 10)
            + 1e4 * len(samples) * (10 if smooth else 1)
        )

    def run(self, limit: float) -> Walk:
        """Find the optimal rule, unless that takes more work than `limit`."""
        problem = self.problem
        if self.work > limit or self.entries > MAX_ENTRIES:
            raise SizeError(
                f"horizon {problem.samples[-1]:,} needs {sum(self.sizes):,} values of the "
                f"statistic, up to {max(self.sizes):,} at one look, which is past the limit; lower "
                "the horizon, or look less often with group_size"
            )
        decisions = problem.losses.shape[2]
        # An observation that settles the hypothesis is followed by exactly the floor.
        escaping = np.reshape(self.moves.escapes, (*problem.costs.shape, 2)).sum(axis=2)
        onward = problem.costs + escaping * (problem.floors() - problem.costs)
        onward = np.vstack([onward + 2 * least_gain(problem), onward[:1].sum(axis=0)])
        payoffs = np.concatenate([problem.losses, onward[:, :, None]], axis=2).transpose(0, 2, 1)

        regions = [Regions([], [decisions])] * (problem.looks + 1)
        solved, block = problem.first_look, max(_BLOCK_ENTRIES // self.entries, 1)
        ahead = np.empty(0)
        for end in range(problem.looks + 1, solved, -block):
            looks = slice(max(end - block, solved), end)
            regions[looks], ahead = self._sweep(looks, payoffs[looks], ahead)
        return Walk(
            problem.samples, decisions, self.smooth, regions, self.lows, self.highs, self.work
        )

    def _beliefs(self, looks: slice) -> Floats:
        """The normalised likelihoods [look, hypothesis, node]."""
        starts = np.outer(self.firsts[looks], self.slopes)
        starts += np.outer(self.problem.samples[looks], self.offsets)
        logs = starts[:, :, None] + np.outer(self.slopes, np.arange(max(self.sizes[looks])))
        logs -= logs.max(axis=1, keepdims=True)
        beliefs: Floats = np.exp(logs, out=logs)
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        return beliefs

    def _sweep(self, looks: slice, payoffs: Floats, ahead: Floats) -> tuple[list[Regions], Floats]:
        """Go back through a block of looks, given V at the look after it; return V at its first."""
        beliefs = self._beliefs(looks)
        values = payoffs @ beliefs
        best = values[:, :-1].min(axis=1)
        # What is computed for a window is copied here; elsewhere, as a rule, the walk stops.
        going_on = np.full(best.shape, np.inf)
        regions = []
        for look in reversed(range(looks.start, looks.stop)):
            index, first, low = look - looks.start, self.firsts[look], self.lows[look]
            start, end = low - first, self.highs[look] - first + 1
            options, value = values[index, :, start:end], best[index]
            if look < self.problem.looks:
                later, weights = options[-1], beliefs[index, :, start:end]
                for row, step in enumerate(self.moves.laws[look]):
                    reach = low + step.first - self.firsts[look + 1]
                    reached = ahead[reach : reach + end - start + len(step.kernel) - 1]
                    later += weights[row] * np.correlate(reached, step.kernel)
                if self.smooth:
                    # Where all actions nearly tie, the grid's error must not overrule that proof.
                    for closed, rim in zip(self.closed[look], _RIMS, strict=True):
                        if closed:
                            np.maximum(later[rim], value[start:end][rim], out=later[rim])
                going_on[index, start:end] = later
                for edge, beyond in (start, slice(start)), (end - 1, slice(end, None)):
                    if going_on[index, edge] < value[edge] - TIE * abs(value[edge]):
                        # Waiting pays even where the hypothesis is known, and so all the way out.
                        value[beyond] = going_on[index, beyond] = going_on[index, edge]
                        values[index, :-1, beyond] = np.inf
            else:
                options = options[:-1]
            if self.smooth:
                regions.append(smooth_regions(options, low))
                weights = shares(regions[-1], low, (len(options), end - start), smooth=True)
                value[start:end] = (weights * options).sum(axis=0)
            elif look < self.problem.looks:
                np.minimum(value[start:end], later, out=value[start:end])
            ahead = value
        if self.smooth:
            return regions[::-1], ahead
        values[:, -1] = going_on
        return lattice_regions(values, self.firsts[looks]), ahead
