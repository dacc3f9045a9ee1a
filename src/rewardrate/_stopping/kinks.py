"""The trapezoid rule, corrected for the kinks of a maximum of smooth functions.

On a smooth function that decays, the rule converges faster than any power of the spacing. Where
one function takes over from another, the Euler-Maclaurin formula says what the rule misses, in
terms of their difference there. Adding that to the nearby nodes restores the order.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from rewardrate._arrays import Floats, Ints

_BEHIND, _AHEAD = 7, 8
STENCIL = np.arange(-_BEHIND, _AHEAD + 1)
"""The nodes that describe a function between nodes 0 and 1."""


@dataclass(frozen=True)
class Kinks:
    """Finds the kinks to one part in `parts` of the spacing, and corrects for them."""

    parts: int

    def maximum(self, options: Floats) -> tuple[Floats, Floats, Ints]:
        """Node values whose trapezoid sum, against any smooth weight, integrates the best option.

        Parameters
        ----------
        options : (channels, options, nodes) array
            The first channel says which option is best, and the others follow it. The last option
            is the only one that may win between two nodes and at neither.

        Returns
        -------
        values : (channels, nodes) array
        kinks : array
            Their positions, in nodes.
        winners : array of int
            The best option before the first kink, and after each.
        """
        scores = options[0]
        size = scores.shape[1]
        best = scores.argmax(axis=0)
        values = options[:, best, np.arange(size)]
        cells = _suspect_cells(scores, best)
        around = cells[:, None] + STENCIL
        fine = scores.take(around, axis=1) @ self._interpolation
        winners = fine.argmax(axis=0)
        winners[:, 0], winners[:, -1] = best[cells], best[cells + 1]
        cell, part = (winners[:, 1:] != winners[:, :-1]).nonzero()
        before, after = winners[cell, part], winners[cell, part + 1]
        around = around[cell]
        jumps = options[:, after[:, None], around] - options[:, before[:, None], around]
        for channel, change in zip(values, jumps * self._corrections[part], strict=True):
            np.add.at(channel, around, change)
        left = fine[before, cell, part] - fine[after, cell, part]
        right = fine[after, cell, part + 1] - fine[before, cell, part + 1]
        kinks = cells[cell] + (part + left / (left + right + 1e-300)) / self.parts
        return values, kinks, np.concatenate([best[_BEHIND : _BEHIND + 1], after])

    @cached_property
    def _to_powers(self) -> Floats:
        """(powers, stencil): from values to their polynomial about the cell's middle."""
        offsets = STENCIL - 0.5
        others = [np.delete(offsets, index) for index in range(len(offsets))]
        products = [
            np.poly(rest) / np.prod(own - rest) for own, rest in zip(offsets, others, strict=True)
        ]
        return np.array(products).T[::-1]

    @cached_property
    def _interpolation(self) -> Floats:
        points = np.linspace(-0.5, 0.5, self.parts + 1)
        return np.ascontiguousarray((np.vander(points, len(STENCIL), True) @ self._to_powers).T)

    @cached_property
    def _corrections(self) -> Floats:
        """(parts, stencil): ∫ f from the middle of a part onward, less Σ f over nodes 1, 2, ..."""
        orders = np.arange(1, len(STENCIL) + 1)
        bernoulli_at_half = (2.0 ** (1 - orders) - 1) * special.bernoulli(len(STENCIL))[1:]
        middles = (np.arange(self.parts) + 0.5) / self.parts - 0.5
        powers = np.vander(middles, len(STENCIL) + 1, True)[:, 1:]
        return np.asarray((bernoulli_at_half - powers) / orders @ self._to_powers)


def _suspect_cells(scores: Floats, best: Ints) -> Ints:
    """The nodes, with a whole stencil around them, just after which the best option may change."""
    lead = scores[-1] - scores[:-1].max(axis=0)
    # A lead that is small beside its curvature may cross zero and come back between two nodes.
    grazes = 2 * np.abs(lead[1:-1]) < np.abs(lead[2:] + lead[:-2] - 2 * lead[1:-1])
    changes = best[_BEHIND:-_AHEAD] != best[_BEHIND + 1 : 1 - _AHEAD]
    grazed = grazes[_BEHIND - 1 : 1 - _AHEAD] | grazes[_BEHIND : 2 - _AHEAD]
    return np.asarray((changes | grazed).nonzero()[0] + _BEHIND)
