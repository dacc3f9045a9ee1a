"""How one observation moves a belief among the nodes of a grid.

The posterior falls between nodes, and is shared among the corners around it. Weighting the corners
so that they average to the posterior tells the observer more than the observation did: an upper
bound. Picking one corner at random, whatever the truth, is something that a real observer can do,
and following it under each hypothesis gives a lower bound.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from array import array
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rewardrate._arrays import Floats, chunks
from rewardrate._observations import Tables
from rewardrate._stopping.krylov import Operator
from rewardrate.simplex import Grid

MERGED_FROM = 128
"""With more symbols than this, moves to the same node are added up, which saves time later."""
_CHUNK = 2**15  # posteriors located at a time, to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Chain(ABC):
    """The two Markov chains on a grid's nodes that bracket the true one."""

    grid: Grid
    tables: Tables
    followed: bool = True
    """Whether `follow` will be called, so that it pays to prepare it along with `expect`."""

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
        return np.array([self._matrices[1 + hypothesis] @ row for row in values])

    @cached_property
    def _expectation(self) -> Any:
        if self.followed and self.tables.poorer is self.tables.richer:
            return self._matrices[0]
        return self._build(self.tables.richer, walks=False)[0]

    @cached_property
    def _matrices(self) -> list[Any]:
        return self._build(self.tables.poorer, walks=True)

    def _build(self, table: Floats, walks: bool) -> list[Any]:
        """The matrix of `expect` for this table; with `walks`, then those of `follow`."""
        from scipy import sparse

        count, symbols = table.shape
        # A symbol that a node deems impossible must still lead somewhere.
        nodes, table = self.grid.nodes + 1e-100, table + 1e-200
        size, stride = nodes.shape[1], max(_CHUNK // symbols, 1)
        # A product adds up entries without sorting them.
        identity = sparse.eye_array(size, format="csr") if symbols > MERGED_FROM else None
        stacks = [_Stack() for _ in range(1 + count * walks)]
        for part in chunks(size, stride):
            joint = nodes[:, part, None] * table[:, None]
            corners, weights = self.grid.locate(joint.reshape(count, -1))
            columns = np.ascontiguousarray(corners.T, np.int32).ravel()
            starts = np.arange(0, columns.size + 1, table.size, dtype=np.int32)
            entries = [weights.T.ravel()]
            if walks:
                # Leaning toward the nearest corner loses less than following the weights.
                shares = (weights / weights.sum(axis=0)) ** 2
                shares = (shares / shares.sum(axis=0)).T.reshape(-1, table.size)
                entries += [(shares * row.repeat(count)).ravel() for row in table]
            for stack, data in zip(stacks, entries, strict=True):
                if identity is not None:
                    block = sparse.csr_array((data, columns, starts), shape=(len(starts) - 1, size))
                    merged = block @ identity
                    stack.add(merged.data, merged.indices, merged.indptr)
                elif stack is stacks[0]:
                    stack.add(data, columns, starts)
                else:  # Its entries lie in the same places as the first one's.
                    stack.data.frombytes(data.tobytes())
        return [
            sparse.csr_array(
                (np.asarray(stack.data), *(stack if stack.columns else stacks[0]).places()),
                shape=(size, size),
            )
            for stack in stacks
        ]


class _Stack:
    """Sparse rows, in buffers that grow in place. Joining blocks would hold them twice."""

    def __init__(self) -> None:
        self.data, self.columns, self._starts = array("d"), array("i"), array("i", [0])

    def add(self, data: Floats, columns: Any, starts: Any) -> None:
        self._starts.frombytes((starts[1:] + len(self.data)).astype(np.intc).tobytes())
        self.columns.frombytes(columns.astype(np.intc, copy=False).tobytes())
        self.data.frombytes(data.tobytes())

    def places(self) -> tuple[Any, Any]:
        """Each entry's column, and where each row starts."""
        return np.asarray(self.columns), np.asarray(self._starts)
