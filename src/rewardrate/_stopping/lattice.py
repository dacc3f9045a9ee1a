"""Two hypotheses: on evenly spaced log-odds an observation is a convolution."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from rewardrate._arrays import Floats
from rewardrate._stopping.chain import Chain
from rewardrate._stopping.krylov import Operator
from rewardrate.simplex import LogOddsGrid

_FEW_MOVES = 10  # Up to this many, adding shifted copies beats the FFT.


class _Walk(NamedTuple):
    """A random walk on the lattice; each field has a row for each hypothesis."""

    kernel: Floats
    """The chances of moving by 1 - count to count - 1 nodes."""
    moves: list[int]
    """Those that can happen, if they are few."""
    spectrum: Any
    below: Floats
    """From each node, the chance of leaving the lattice downward."""
    above: Floats


@dataclass(frozen=True, eq=False)
class LatticeChain(Chain):
    grid: LogOddsGrid

    def expect(self, values: Floats) -> Floats:
        moved = self._move(values[None, 1:-1], self._richer, slice(None))
        moved *= self.grid.nodes[:, 1:-1]
        result = values.copy()
        result[1:-1] = moved[0] + moved[1] + values[[0, 1, -2, -1]] @ self._exits
        return result

    def follow(self, values: Floats, hypothesis: int) -> Floats:
        walk, result = self._poorer, values.copy()
        result[:, 1:-1] = (
            self._move(values[:, 1:-1], walk, slice(hypothesis, hypothesis + 1))
            + walk.below[hypothesis] * values[:, :1]
            + walk.above[hypothesis] * values[:, -1:]
        )
        return result

    def inverse(self, survival: float, hypothesis: int | None) -> Operator:
        # Scaled so, all three walks are one and the same, whose inverse on a circle is a division.
        halves = self.grid.log_odds[1:-1] / 2
        scaling = np.cosh(halves) if hypothesis is None else np.exp(halves * (1 - 2 * hypothesis))
        spectrum, floor = self._driftless
        divisor = 1 / (1 + floor - survival * spectrum)

        def divide(residual: Floats) -> Floats:
            result = residual.copy()
            result[..., 1:-1] = self._convolve(residual[..., 1:-1] * scaling, divisor) / scaling
            return result

        return divide

    @cached_property
    def _length(self) -> int:
        return int(fft.next_fast_len(2 * self.grid.count, real=True))

    def _move(self, values: Floats, walk: _Walk, hypotheses: slice) -> Floats:
        """The mean of (rows, count) values after one move, leaving out what falls off the ends."""
        if not walk.moves:
            return self._convolve(values, walk.spectrum[hypotheses])
        count, kernel = self.grid.count, walk.kernel[hypotheses]
        moved = np.zeros((max(len(values), len(kernel)), count))
        for move in walk.moves:
            first, last = max(move, 0), count + min(move, 0)
            chances = kernel[:, count - 1 + move, None]
            moved[:, first - move : last - move] += chances * values[:, first:last]
        return moved

    def _convolve(self, values: Floats, spectrum: Any) -> Floats:
        product = fft.rfft(values, self._length) * spectrum
        return np.asarray(fft.irfft(product, self._length)[..., : self.grid.count])

    def _transform(self, kernel: Floats) -> Any:
        count = self.grid.count
        wrapped = np.zeros((*kernel.shape[:-1], self._length))
        wrapped[..., :count] = kernel[..., count - 1 :: -1]
        wrapped[..., 1 - count :] = kernel[..., : count - 1 : -1]
        return fft.rfft(wrapped)

    def _walk(self, table: Floats, keep_ratios: bool) -> _Walk:
        """Share each symbol between the two moves on either side of its log-likelihood ratio."""
        count, spacing = self.grid.count, self.grid.spacing
        table = table[:, table.any(axis=0)]
        position = ((np.log(table[0]) - np.log(table[1])) / spacing).clip(-count, count) + count
        move = position.astype(np.intp)
        shares = np.array([position - move] * 2)
        if keep_ratios:  # so that each part has exactly the likelihood ratio of its move
            signs = np.array([[-spacing], [spacing]])
            shares = np.expm1(signs * shares) / np.expm1(signs)
        size = 2 * count + 2
        masses = np.array(
            [
                np.bincount(move, row * (1 - share), size)
                + np.bincount(move + 1, row * share, size)
                for row, share in zip(table, shares, strict=True)
            ]
        )
        below = masses[:, :count].cumsum(axis=1)[:, ::-1]
        above = masses[:, :count:-1].cumsum(axis=1)[:, 1:]
        kernel = masses[:, 1:-2]
        moves = np.flatnonzero(kernel.any(axis=0)) + 1 - count
        few = moves.tolist() if len(moves) <= _FEW_MOVES else []
        return _Walk(kernel, few, self._transform(kernel), below, above)

    @cached_property
    def _richer(self) -> _Walk:
        return self._walk(self.tables.richer, keep_ratios=True)

    @cached_property
    def _poorer(self) -> _Walk:
        return self._walk(self.tables.poorer, keep_ratios=False)

    @cached_property
    def _exits(self) -> Floats:
        """What leaves the lattice, shared between its last node and the vertex beyond."""
        nodes = self.grid.nodes[:, 1:-1]
        below, above = nodes * self._richer.below, nodes * self._richer.above
        first, last = below[0] / nodes[0, 0], above[1] / nodes[1, -1]
        return np.array([below.sum(axis=0) - first, first, last, above.sum(axis=0) - last])

    @cached_property
    def _driftless(self) -> tuple[Any, float]:
        """The scaled walk's spectrum, and about its chance of leaving the lattice at each step."""
        spectrum = self._transform(np.sqrt(self._richer.kernel.prod(axis=0)))
        return spectrum, float(spectrum[0].real - spectrum[1].real) / 4 + 1e-14
