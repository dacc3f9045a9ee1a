"""How one observation moves a belief among the nodes of a grid.

The posterior falls between nodes, and is shared among the corners around it. Weighting the corners
so that they average to the posterior tells the observer more than the observation did: an upper
bound. Picking one corner at random, whatever the truth, is something that a real observer can do,
and following it under each hypothesis gives a lower bound.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rewardrate._arrays import Floats
from rewardrate._observations import Tables
from rewardrate._stopping.krylov import Operator
from rewardrate.simplex import Grid

_CHUNK = 2**14  # posteriors located at a time, to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Chain(ABC):
    """The two Markov chains on a grid's nodes that bracket the true one."""

    grid: Grid
    tables: Tables

    @abstractmethod
    def expect(self, values: Floats) -> Floats:
        """(N,): no less than the mean after one observation of a convex function."""

    @abstractmethod
    def follow(self, values: Floats, hypothesis: int) -> Floats:
        """(rows, N): the mean after one observation, for a real observer under this hypothesis."""

    def inverse(self, survival: float, hypothesis: int | None) -> Operator:
        """Roughly inverts ``1 - survival * follow``, or with no hypothesis the same of `expect`."""
        return lambda residual: residual


class SparseChain(Chain):
    """Any grid, with its moves listed in sparse matrices."""

    def expect(self, values: Floats) -> Floats:
        return np.asarray(self._expectation @ values)

    def follow(self, values: Floats, hypothesis: int) -> Floats:
        return np.array([self._walks[hypothesis] @ row for row in values])

    @cached_property
    def _expectation(self) -> Any:
        return self._matrix(*self._richer_moves)

    @cached_property
    def _walks(self) -> list[Any]:
        table = self.tables.poorer
        corners, weights = self._richer_moves if table is self.tables.richer else self._moves(table)
        count = len(table)
        # Leaning toward the nearest corner loses less than picking in proportion to the weights.
        shares = (weights / (weights @ np.ones(count))[:, None]) ** 2
        shares = (shares / (shares @ np.ones(count))[:, None]).reshape(-1, table.size)
        return [self._matrix(corners, shares * row.repeat(count)) for row in table]

    @cached_property
    def _richer_moves(self) -> tuple[Any, Floats]:
        return self._moves(self.tables.richer)

    def _moves(self, table: Floats) -> tuple[Any, Floats]:
        """Corners and weights, with a row for each node and symbol."""
        count, symbols = table.shape
        # A symbol that a node deems impossible must still lead somewhere.
        nodes, table = self.grid.nodes + 1e-100, table + 1e-200
        corners = np.empty((nodes.shape[1] * symbols, count), np.int32)
        weights = np.empty(corners.shape)
        stride = max(_CHUNK // symbols, 1)
        for first in range(0, nodes.shape[1], stride):
            joint = nodes[:, first : first + stride, None] * table[:, None]
            rows = slice(first * symbols, (first + stride) * symbols)
            corners.T[:, rows], weights.T[:, rows] = self.grid.locate(joint.reshape(count, -1))
        return corners, weights

    def _matrix(self, corners: Any, weights: Floats) -> Any:
        from scipy import sparse

        size = self.grid.nodes.shape[1]
        starts = np.arange(0, weights.size + 1, weights.size // size, dtype=np.int32)
        return sparse.csr_array((weights.ravel(), corners.ravel(), starts), shape=(size, size))
