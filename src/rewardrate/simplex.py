"""Grids of beliefs, and linear interpolation on them.

A value function extends to unnormalised beliefs z ≥ 0 by G(t z) = t G(z). Each grid cuts that cone
into simplices by Kuhn's triangulation, and writes any z as a positive combination of m nodes.
Interpolating a convex G that way can only overestimate it, and a concave one only underestimate it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rewardrate._arrays import Floats, Ints, as_count, as_distributions, as_floats, frozen, quiet
from rewardrate._errors import SizeError

__all__ = ["SimplexGrid"]

_MAX_NODES = 2_000_000


class Grid(ABC):
    """A finite set of beliefs. Inside the library, beliefs are columns, which is faster."""

    @property
    @abstractmethod
    def nodes(self) -> Floats:
        """(m, N): the beliefs, as columns."""

    @abstractmethod
    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        """Corners and weights, both (m, n), that combine nodes into the columns of `points`."""

    def read(self, values: Floats, points: Floats) -> Floats:
        """Interpolate (..., N) `values` at the columns of `points`, without checks."""
        corners, weights = self.locate(points)
        return np.asarray((values.take(corners, axis=-1) * weights).sum(axis=-2))


@dataclass(frozen=True)
class SimplexGrid(Grid):
    """The beliefs whose entries are all multiples of 1 / `resolution`.

    They are ordered by their running totals, the last total slowest: with two hypotheses, the
    belief in hypothesis 0 rises from 0 to 1.

    Parameters
    ----------
    hypothesis_count : int
    resolution : int
        The number of intervals on each edge of the simplex. The grid may have 2 million nodes.

    Examples
    --------
    >>> grid = SimplexGrid(3, resolution=2)
    >>> grid.size
    6
    >>> float(grid.interpolate(grid.beliefs @ [1, 2, 4], [0.2, 0.3, 0.5]).round(12))
    2.8
    """

    hypothesis_count: int
    resolution: int

    def __post_init__(self) -> None:
        vars(self).update(
            hypothesis_count=as_count("hypothesis_count", self.hypothesis_count, minimum=2),
            resolution=as_count("resolution", self.resolution, minimum=1),
        )
        # The first test spares the second from counting an astronomical grid.
        if min(self.resolution, self.hypothesis_count) > 64 or self.size > _MAX_NODES:
            raise SizeError(
                f"resolution {self.resolution} gives {self.hypothesis_count} hypotheses a grid of "
                f"more than {_MAX_NODES:,} nodes, which is the limit; lower it, or give rtol "
                "instead and let the solver choose"
            )

    @property
    def size(self) -> int:
        """The number of nodes."""
        return math.comb(self.resolution + self.hypothesis_count - 1, self.resolution)

    @property
    def beliefs(self) -> Floats:
        """(size, m): the nodes."""
        return self.nodes.T

    @quiet
    def interpolate(self, values: ArrayLike, belief: ArrayLike) -> Floats:
        """At (..., m) beliefs, the piecewise-linear function with these values at the nodes."""
        known = as_floats("values", values)
        if known.shape != (self.size,):
            raise ValueError(f"values has shape {known.shape}; give one for each of {self.size}")
        beliefs = as_distributions("belief", belief, self.hypothesis_count)
        points = beliefs.reshape(-1, self.hypothesis_count).T
        return self.read(known, points).reshape(beliefs.shape[:-1])[()]

    @cached_property
    def _ranks(self) -> Ints:
        """A node with running totals t has the index Σ_k ranks[k, t_k]."""
        ranks = [np.arange(self.resolution + 1)]
        for _ in range(self.hypothesis_count - 2):
            ranks.append(ranks[-1].cumsum())
        return np.array(ranks)

    @cached_property
    def nodes(self) -> Floats:
        index = np.arange(self.size)
        totals = np.empty((self.hypothesis_count - 1, self.size), np.intp)
        for total, ranks in zip(totals[::-1], self._ranks[::-1], strict=True):
            total[:] = ranks.searchsorted(index, side="right") - 1
            index -= ranks[total]
        return frozen(np.diff(totals, axis=0, prepend=0, append=self.resolution) / self.resolution)

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        totals = points.cumsum(axis=0)
        position = totals[:-1] / totals[-1] * self.resolution
        cell = np.minimum(position.astype(np.intp), self.resolution - 1)
        axes = np.arange(len(cell))[:, None]
        start = self._ranks[axes, cell]
        corners, shares = _kuhn(start.sum(0), self._ranks[axes, cell + 1] - start, position - cell)
        return corners, shares * totals[-1]


@dataclass(frozen=True)
class GradedGrid(Grid):
    """For each hypothesis, a cube of the odds of the others against it, from 0 to 1.

    Odds are spaced evenly below `knee` and geometrically above it, as evidence moves them.
    """

    hypothesis_count: int
    intervals: int
    knee: float

    @property
    def size(self) -> int:
        return int(self.hypothesis_count * (self.intervals + 1) ** (self.hypothesis_count - 1))

    @cached_property
    def _odds(self) -> Floats:
        odds = np.sinh(np.linspace(0, math.asinh(1 / self.knee), self.intervals + 1))
        return np.asarray(odds / odds[-1])

    @cached_property
    def _cubes(self) -> Floats:
        others = self.hypothesis_count - 1
        cube = self._odds[np.indices([self.intervals + 1] * others).reshape(others, -1)]
        return np.hstack([np.insert(cube, top, 1.0, axis=0) for top in range(others + 1)])

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(self._cubes.sum(axis=0))

    @cached_property
    def _strides(self) -> Ints:
        return (self.intervals + 1) ** np.arange(self.hypothesis_count - 1, -1, -1)

    @cached_property
    def nodes(self) -> Floats:
        return frozen(self._cubes / self._totals)

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        top, largest = points.argmax(axis=0), points.max(axis=0)
        odds = np.where(np.arange(len(points) - 1)[:, None] < top, points[:-1], points[1:])
        odds /= largest
        cell = self._odds[1:-1].searchsorted(odds)
        below = self._odds.take(cell)
        fractions = (odds - below) / (self._odds[1:].take(cell) - below)
        strides = self._strides[1:, None]
        start = top * self._strides[0] + (cell * strides).sum(axis=0)
        corners, shares = _kuhn(start, strides, fractions)
        shares *= self._totals.take(corners)
        shares *= largest
        return corners, shares


@dataclass(frozen=True)
class LogOddsGrid(Grid):
    """For two hypotheses: `count` evenly spaced log-odds from `start`, between the two vertices."""

    start: float
    spacing: float
    count: int

    @cached_property
    def log_odds(self) -> Floats:
        return np.concatenate(
            [[-np.inf], self.start + self.spacing * np.arange(self.count), [np.inf]]
        )

    @cached_property
    def nodes(self) -> Floats:
        return frozen(np.asarray(special.expit([self.log_odds, -self.log_odds])))

    def locate(self, points: Floats) -> tuple[Ints, Floats]:
        position = (np.log(points[0] / points[1]) - self.start) / self.spacing + 1
        corners = position.clip(0, self.count).astype(np.intp) + np.array([[0], [1]])
        sides = np.abs(points[0] * self.nodes[1, corners] - points[1] * self.nodes[0, corners])
        return corners, sides[::-1] * (points.sum(axis=0) / sides.sum(axis=0))


def _kuhn(start: Ints, strides: Ints, fractions: Floats) -> tuple[Ints, Floats]:
    """Corners and barycentric weights within unit cubes whose lowest corners are `start`.

    The simplex's corners are reached by stepping along the axes in order of falling fraction, the
    later axis first among equals. Sorting whole rows by exchange beats argsort on short columns.
    """
    parts, steps = list(fractions[::-1]), list(strides[::-1])
    for last in range(1, len(parts)):
        for k in range(last, 0, -1):
            swap = (parts[k] > parts[k - 1]) * (steps[k] - steps[k - 1])
            steps[k - 1], steps[k] = steps[k - 1] + swap, steps[k] - swap
            parts[k - 1 : k + 1] = (
                np.maximum(*parts[k - 1 : k + 1]),
                np.minimum(*parts[k - 1 : k + 1]),
            )
    corners = np.empty((len(parts) + 1, len(start)), np.intp)
    shares = np.empty(corners.shape)
    corners[0], shares[0], shares[1:] = start, 1, parts
    for k, (part, step) in enumerate(zip(parts, steps, strict=True)):
        np.add(corners[k], step, out=corners[k + 1])
        shares[k] -= part
    return corners, shares
