"""A random walk on the whole numbers, standing for a statistic that is a sum.

A statistic on a lattice is such a walk exactly. A continuous one becomes one through
interpolation by quintics: its steps are spread over six nodes, which keeps five moments, and a
boundary between nodes divides the six nodes around it among the actions on its two sides. Sums
over the nodes are then sixth-order quadratures wherever the densities are smooth.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Floats, frozen
from rewardrate._errors import SizeError
from rewardrate.finite_horizon._problem import NEGLIGIBLE, best_action

# Nodes kept at each end of a window beyond its outermost possible boundary.
MARGIN = 5
_MAX_WIDTH = 400_000

_STENCIL = np.arange(-2, 4)
_POWERS = np.arange(7)
# [node, power]: the Lagrange polynomials of the stencil, in the position between nodes 0 and 1.
_LAGRANGE = frozen(np.linalg.inv(np.vander(_STENCIL, increasing=True)).T)


def _excess_left() -> Floats:
    """[node, power]: a node's weight in the integral up to a boundary, less 1 if it lies left."""
    within = _LAGRANGE / _POWERS[1:]
    whole = within.sum(axis=1)
    return np.column_stack([1 - np.cumsum(whole) - (_STENCIL <= 0), within])


_EXCESS_LEFT = frozen(_excess_left())


class Regions(NamedTuple):
    """A rule at one look: `actions[i]` applies between `cuts[i - 1]` and `cuts[i]`."""

    cuts: list[float]
    actions: list[int]

    def action_at(self, position: float) -> int:
        return self.actions[bisect.bisect(self.cuts, position)]


@dataclass(frozen=True, eq=False)
class Step:
    """The law of a move, under one distribution.

    It is `first + k` with probability `kernel[k]`, and −∞ and +∞, which settle the hypothesis,
    with the probabilities `escapes`.
    """

    first: int
    kernel: Floats
    escapes: tuple[float, float] = (0.0, 0.0)

    @staticmethod
    def from_atoms(positions: Floats, masses: Floats, *, smooth: bool) -> Step:
        kept = masses > NEGLIGIBLE
        positions, masses = positions[kept], masses[kept] / masses[kept].sum()
        down, up = (float(masses[positions == end].sum()) for end in (-np.inf, np.inf))
        finite = np.isfinite(positions)
        positions, masses = positions[finite], masses[finite]
        if not finite.any():
            return Step(0, np.zeros(1), (down, up))
        _check_width(np.ptp(positions))
        nodes = np.floor(positions).astype(np.intp)
        if smooth:
            powers = np.vander(positions - nodes, len(_STENCIL), increasing=True)
            masses = (powers @ _LAGRANGE.T * masses[:, None]).ravel()
            nodes = (nodes[:, None] + _STENCIL).ravel()
        first = int(nodes.min())
        return Step(first, np.asarray(np.bincount(nodes - first, masses), float), (down, up))

    @property
    def last(self) -> int:
        return self.first + len(self.kernel) - 1

    def moments(self) -> tuple[float, float]:
        """The mean and the deviation of a move that is certain to be finite."""
        moves = self.first + np.arange(len(self.kernel))
        mean = float(self.kernel @ moves)
        return mean, math.sqrt(abs(self.kernel @ (moves - mean) ** 2))

    def then(self, other: Step) -> Step:
        """The law of the sum of two independent moves."""
        _check_width(len(self.kernel) + len(other.kernel))
        kernel = np.convolve(self.kernel, other.kernel)
        kept = np.flatnonzero(np.abs(kernel) > NEGLIGIBLE)
        start, end = (int(kept[0]), int(kept[-1]) + 1) if kept.size else (0, 1)
        finite = 1 - sum(self.escapes)
        down, up = (a + finite * b for a, b in zip(self.escapes, other.escapes, strict=True))
        return Step(self.first + other.first + start, kernel[start:end], (down, up))

    def repeated(self, times: int) -> Step:
        if times == 1:
            return self
        half = self.repeated(times // 2)
        return half.then(half).then(self) if times % 2 else half.then(half)


def _check_width(nodes: float) -> None:
    if nodes > _MAX_WIDTH:
        raise SizeError(
            f"one group of observations moves the statistic over {nodes:,.0f} nodes, and the limit "
            f"is {_MAX_WIDTH:,}; use a smaller group_size, or distributions of less unequal spread"
        )


def shares(regions: Regions, first: int, shape: tuple[int, int], *, smooth: bool) -> Floats:
    """[action, node]: the weight of each action at the nodes from `first` on."""
    weights, size, start = np.zeros(shape), shape[1], 0
    cuts, actions = regions
    for cut, action in zip(cuts, actions, strict=False):
        end = max(math.floor(cut) + 1 - first, 0)
        weights[action, start:end] = 1
        start = end
    weights[actions[-1], start:] = 1
    for index, cut in enumerate(cuts if smooth else ()):
        node = math.floor(cut)
        start = node - 2 - first
        low, high = max(start, 0), min(start + len(_STENCIL), size)
        if low < high:
            excess = _EXCESS_LEFT[low - start : high - start] @ (cut - node) ** _POWERS
            weights[actions[index], low:high] += excess
            weights[actions[index + 1], low:high] -= excess
    return weights


def lattice_regions(values: Floats, firsts: list[int]) -> list[Regions]:
    """Where each action is best, from values [look, action, node]; cuts fall between nodes."""
    best = best_action(values, axis=1)
    regions = [Regions([], [action]) for action in best[:, 0].tolist()]
    looks, nodes = np.nonzero(best[:, 1:] != best[:, :-1])
    following = best[looks, nodes + 1].tolist()
    for look, node, action in zip(looks.tolist(), nodes.tolist(), following, strict=True):
        regions[look].cuts.append(firsts[look] + node + 0.5)
        regions[look].actions.append(action)
    return regions


def smooth_regions(values: Floats, first: int) -> Regions:
    """Where each action is best, from smooth values [action, node]; cuts are interpolated."""
    # The end nodes stay clear of every stencil, so that each has one action.
    best = best_action(values[:, 3:-3], axis=0)
    regions = Regions([], [int(best[0])])
    for index in np.flatnonzero(best[1:] != best[:-1]).tolist():
        polynomials = values[:, index + 1 : index + 7] @ _LAGRANGE
        for position, action in _switches(polynomials, best[index], best[index + 1], 0.0, 1.0):
            regions.cuts.append(first + index + 3 + position)
            regions.actions.append(int(action))
    return regions


def _switches(
    polynomials: Floats, left: int, right: int, start: float, end: float, depth: int = 8
) -> Iterator[tuple[float, int]]:
    """Each position in a cell at which the least polynomial changes, and the one that follows."""
    from scipy.optimize import brentq

    c0, c1, c2, c3, c4, c5 = (polynomials[left] - polynomials[right]).tolist()

    def gap(x: float) -> float:
        return float(c0 + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * c5)))))

    # A tie at a node leaves the gap without a change of sign.
    crossing = start if gap(start) >= 0 else end if gap(end) <= 0 else brentq(gap, start, end)
    there = polynomials @ crossing ** _POWERS[:-1]
    between = int(there.argmin())
    if depth and start < crossing < end and there[between] < min(there[left], there[right]):
        # A region narrower than a cell, such as the tip of the region for sampling.
        yield from _switches(polynomials, left, between, start, crossing, depth - 1)
        yield from _switches(polynomials, between, right, crossing, end, depth - 1)
    else:
        yield crossing, right
