"""Probability mass on evenly spaced values of a running sum.

An observation is a convolution. A boundary that falls between nodes cuts the polynomial through
the nodes around it, so the result is accurate to high order and moves smoothly with the boundary.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from rewardrate._arrays import Floats, Ints, frozen
from rewardrate._errors import SizeError
from rewardrate._evaluation.line import Regions
from rewardrate._policies.base import CONTINUE

MAX_MASSES = 2**23
_NORMAL_REACH = 8.5
_SPLIT_ORDER = 4
_ROUNDING = 1e-14
STRIDE = 64


class Masses(NamedTuple):
    """(rows, n) masses on the nodes numbered from `first`."""

    first: int
    values: Floats

    @property
    def last(self) -> int:
        return self.first + int(self.values.shape[-1]) - 1

    def plus(self, other: Masses) -> Masses:
        first, last = min(self.first, other.first), max(self.last, other.last)
        total = np.zeros((len(self.values), last - first + 1))
        for part in (self, other):
            total[:, part.first - first : part.last - first + 1] += part.values
        return Masses(first, total)


def normal_masses(means: Floats, scale: float) -> Masses:
    """A normal for each row. The means and the scale are in nodes."""
    first = int(np.floor(means.min() - _NORMAL_REACH * scale))
    nodes = np.arange(first, means.max() + _NORMAL_REACH * scale)
    values = np.exp(-0.5 * ((nodes - means[:, None]) / scale) ** 2)
    return Masses(first, values / values.sum(axis=1, keepdims=True))


def split_masses(positions: Floats, masses: Floats) -> Masses:
    """Share (rows, N) masses among the nodes around their positions, keeping three moments."""
    below = np.floor(positions)
    shares = np.vander(positions - below, _SPLIT_ORDER, increasing=True) @ _basis(_SPLIT_ORDER)
    lowest = below.min()
    _check_size(len(masses) * (below.max() - lowest))
    nodes = ((below - lowest).astype(np.intp)[:, None] + np.arange(_SPLIT_ORDER)).ravel()
    values = [np.bincount(nodes, (row[:, None] * shares).ravel()) for row in masses]
    return Masses(int(lowest) - _SPLIT_ORDER // 2 + 1, np.array(values))


class Kernel:
    """The distribution of one observation's move."""

    def __init__(self, moves: Masses) -> None:
        self.moves = moves
        self.reach = max(-moves.first, moves.last)
        self._spectra: dict[tuple[int, int, int], NDArray[np.complex128]] = {}

    def apply(self, masses: Masses, reach: float) -> Masses:
        """Convolve. Moves longer than `reach` nodes may be cut short to that."""
        moves = self.moves
        limit = self.reach if reach >= self.reach else _round_up(int(reach) + 1)
        first, last = (min(max(end, -limit), limit) for end in (moves.first, moves.last))
        count = masses.values.shape[-1] + last - first
        _check_size(masses.values.shape[-2] * count)
        size = _round_up(count)
        if (first, last, size) not in self._spectra:
            nodes = np.arange(moves.first, moves.last + 1).clip(first, last) - first
            taps = [np.bincount(nodes, row) for row in moves.values]
            self._spectra[first, last, size] = np.fft.rfft(taps, size)
        product = np.fft.rfft(masses.values, size) * self._spectra[first, last, size]
        return Masses(masses.first + first, np.fft.irfft(product, size)[..., :count])


class Cutter:
    """Divides masses among a rule's regions, by polynomials through `order` nodes."""

    def __init__(self, spacing: float, order: int, choices: int) -> None:
        self._spacing, self._order, self._choices = spacing, order, np.arange(choices)
        self._key: object = None
        self.repeated = False
        """Whether the last cut was of the same nodes and regions as the one before."""

    def reach(self, regions: Regions, first: int, last: int) -> float:
        """The length of a move from these nodes past which only its direction matters."""
        edges, decisions = regions
        if decisions[0] == CONTINUE or decisions[-1] == CONTINUE:
            return np.inf
        if not len(edges):
            return 0
        longest = max(last - edges[0] / self._spacing, edges[-1] / self._spacing - first, 0)
        return float(longest + self._order)

    def cut(
        self,
        masses: Masses,
        regions: Regions,
    ) -> tuple[Floats, Masses | None]:
        """The (rows, choices) mass that stops, and what continues."""
        key = masses.first, masses.last, regions.edges.tobytes(), regions.decisions.tobytes()
        self.repeated = key == self._key
        if not self.repeated:
            self._key = key
            self._weigh(masses, regions)
        stops = masses.values @ self._stopping
        if not self._continuing.size:
            return stops, None
        values = masses.values[..., self._span] * self._continuing
        return stops, Masses(masses.first + self._span.start, values)

    def _weigh(self, masses: Masses, regions: Regions) -> None:
        order, count = self._order, masses.values.shape[-1]
        below = np.zeros((len(regions.edges) + 2, count + 4 * order))
        below[-1] = 1
        integrals, powers = _integrals(order), np.arange(order + 1)
        for row, edge in zip(below[1:-1], regions.edges.tolist(), strict=True):
            position = min(max(edge / self._spacing - masses.first, -order), count + order)
            node, fraction = divmod(position, 1)
            start = int(node) + 2 * order - order // 2 + 1
            row[:start] = 1
            row[start : start + order] = fraction**powers @ integrals
        inside = (below[1:] - below[:-1])[:, 2 * order : -2 * order]
        self._stopping = inside.T @ (regions.decisions[:, None] == self._choices)
        continuing = (regions.decisions == CONTINUE) @ inside
        self._span = _span(continuing.nonzero()[0])
        self._continuing = continuing[self._span]


class Stride(NamedTuple):
    """`STRIDE` steps at once, through regions that no longer change."""

    stopping: Floats
    """[row, node, step and choice]."""
    continuing: Floats
    """[row, node, node after]."""

    @classmethod
    def of(cls, stopping: Floats, continuing: Floats) -> Stride:
        """From one step's [row, node, choice] and [row, node, node after], by doubling."""
        choices = stopping.shape[-1]
        while stopping.shape[-1] < STRIDE * choices:
            stopping = np.concatenate([stopping, continuing @ stopping], axis=-1)
            continuing = continuing @ continuing
        return cls(stopping, continuing)

    def apply(self, masses: Masses) -> tuple[list[Floats], Masses]:
        """The (rows, choices) stops of each step, and what continues after them all."""
        values = masses.values[:, None]
        stops = (values @ self.stopping).reshape(len(values), STRIDE, -1).swapaxes(0, 1)
        return list(stops), Masses(masses.first, (values @ self.continuing)[:, 0])


def trimmed(masses: Masses) -> Masses | None:
    """Without the outer nodes that hold only rounding error."""
    sizes = np.abs(masses.values)
    floors = np.maximum(_ROUNDING * sizes.max(axis=1, keepdims=True), 1e-100)
    span = _span((sizes > floors).any(axis=0).nonzero()[0])
    return Masses(masses.first + span.start, masses.values[:, span]) if span.stop else None


def _span(indices: Ints) -> slice:
    return slice(int(indices[0]), int(indices[-1]) + 1) if indices.size else slice(0, 0)


@functools.cache
def _basis(order: int) -> Floats:
    """[power, node]: the Lagrange polynomials of the nodes around the cell from 0 to 1."""
    nodes = np.arange(order) - order // 2 + 1.0
    columns = [polynomial.polyfromroots(nodes[nodes != node]) for node in nodes]
    scaled = [
        column / polynomial.polyval(x, column) for x, column in zip(nodes, columns, strict=True)
    ]
    return frozen(np.array(scaled, float).T)


@functools.cache
def _integrals(order: int) -> Floats:
    """[power, node]: each node's weight in the integral from -inf to a point in that cell."""
    integrals = np.asarray(polynomial.polyint(_basis(order)), float)
    whole_cell = integrals.sum(axis=0)
    integrals[0] = 1 - whole_cell.cumsum()
    return frozen(integrals)


def _round_up(count: int) -> int:
    """To 4, 5, 6 or 8 times a power of two: few distinct sizes, each quick to transform."""
    unit = 1 << max(count.bit_length() - 3, 0)
    multiple = -(-count // unit)
    return unit * (multiple + (multiple == 7))


def _check_size(masses: float) -> None:
    if masses > MAX_MASSES:
        raise SizeError(
            f"policy lets the evidence spread over {masses:.2g} lattice points, past the limit of "
            f"{MAX_MASSES:,}; narrow its thresholds, or use simulate"
        )
