"""Probability mass on a finite set of beliefs.

Equal beliefs merge exactly, so a finite alphabet is followed without error, ties included, until
its beliefs are too many. Then those in one small cell give way to a pair with their mean and, on
average over cells, their covariance. The mean alone would forget a little at every step, and so
make every trial too slow.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardrate._arrays import Bools, Floats, Ints, frozen
from rewardrate._errors import impossible_data

_QUANTUM = 2.0**-37
_LOWEST = -1e7
# A hypothesis this much less probable than the runner-up is no longer worth resolving.
_FAINT = 0.1
_WIDEST_PAIR = 0.9
"""As a share of the mean, so that neither of a pair rules a hypothesis out."""


class Particles(NamedTuple):
    """Beliefs, or the log-likelihoods of observations, with their chances."""

    logs: Floats
    """(m, N), with a largest entry of 0 in each column."""
    masses: Floats
    """(m, N): the chance of each when each hypothesis is true."""

    @classmethod
    def of(cls, logs: Floats, masses: Floats) -> Particles:
        return cls(logs - logs.max(axis=0), masses)

    @property
    def size(self) -> int:
        return int(self.logs.shape[1])

    def where(self, chosen: Bools) -> Particles:
        return Particles(*(part.compress(chosen, axis=1) for part in self))

    def after(self, atoms: Particles, prior: Floats) -> Particles:
        """Every belief updated by every observation."""
        count = len(self.logs)
        logs = (atoms.logs[:, :, None] + self.logs[:, None]).reshape(count, -1)
        masses = (atoms.masses[:, :, None] * self.masses[:, None]).reshape(count, -1)
        top = logs.max(axis=0)
        if top.size and not top.min() > -np.inf:
            possible = top > -np.inf
            if (prior @ masses)[~possible].any():
                raise impossible_data()
            # Only a hypothesis that the prior rules out gives these, and they teach nothing.
            logs = np.where(possible, logs, np.tile(self.logs, atoms.size))
            top[~possible] = 0
        logs -= top
        return Particles(logs, masses)

    def merged(self) -> Particles:
        """With equal beliefs made one."""
        labels, firsts = _group(np.maximum(self.logs, _LOWEST) / _QUANTUM)
        return Particles(self.logs.take(firsts, axis=1), _totals(labels, self.masses))

    def heaviest(self, count: int) -> Bools:
        """Which particles are among the `count` most probable."""
        chosen = np.zeros(self.size, bool)
        chosen[np.argsort(-self.masses.max(axis=0))[:count]] = True
        return chosen

    def joined(self, other: Particles) -> Particles:
        return Particles(*(np.hstack(pair) for pair in zip(self, other, strict=True)))


class Cells:
    """Merges particles in cells, whose width follows the number of particles wanted."""

    def __init__(self, prior: Floats, dimension: int) -> None:
        # Weighting by the prior makes the mean belief the true posterior given the cell.
        self._weights = prior + 1e-9
        self._dimension = dimension
        # At right angles to each other, and to a common factor, which leaves a belief as it is.
        self._axes = np.linalg.qr(np.ones((len(prior), 1)), mode="complete")[0].T[1:]
        self._width = 1e-3
        self._calls = 0

    def merge(self, particles: Particles, count: int) -> Particles:
        """About `count` particles in place of these."""
        beliefs = np.exp(particles.logs)
        runner_up = np.maximum(beliefs.sum(axis=0) - 1, 1e-16)
        # A hypothesis that is ruled out must stay so, and not merge with one that is only faint.
        places = np.log(beliefs + _FAINT * runner_up) - 100 * (beliefs == 0)
        places = self._axes @ places
        # Cells that stayed put would move a boundary by up to half their width.
        self._calls += 1
        shift = self._calls * np.sqrt(np.arange(len(places)) + 1.7)[:, None] % 1
        excess = np.inf
        while excess > 1.5:
            labels, firsts = _group(places / self._width + shift)
            excess = 2 * len(firsts) / count
            self._width = max(self._width * excess ** (0.8 / self._dimension), 1e-9)
        weights = self._weights @ particles.masses + 1e-300
        beliefs *= weights / beliefs.sum(axis=0)
        # Deviations summed with unrelated signs have, on average, the covariance as their square.
        signs = (np.arange(len(labels)) + self._calls) ** 2 * _multipliers(1)[0] >> 63 | 1
        roots = np.sqrt(weights / np.bincount(labels, weights)[labels])
        pulls = signs / roots - np.bincount(labels, signs * roots)[labels]
        logs = np.log(_pairs(labels, beliefs, pulls))
        return Particles.of(logs, _pairs(labels, particles.masses, pulls))


def _pairs(labels: Ints, rows: Floats, pulls: Floats) -> Floats:
    """Each cell's total in two parts, which differ by its total weighted with `pulls`."""
    totals = _totals(labels, rows)
    spread = _totals(labels, rows * pulls).clip(-_WIDEST_PAIR * totals, _WIDEST_PAIR * totals)
    return np.asarray(np.hstack([totals + spread, totals - spread]) / 2)


def _group(places: Floats) -> tuple[Ints, Ints]:
    """A label for each column, shared by those that round alike, and one column for each label."""
    whole = np.rint(places).astype(np.int64)
    keys = (whole * _multipliers(len(whole))).sum(axis=0)
    order = keys.argsort()
    keys = keys[order]
    new = np.ones(len(keys), bool)
    new[1:] = keys[1:] != keys[:-1]
    labels = np.empty(len(keys), np.intp)
    labels[order] = new.cumsum() - 1
    return labels, order[new]


@functools.cache
def _multipliers(count: int) -> NDArray[np.int64]:
    """Arbitrary odd numbers, which hash a column to 64 bits by overflowing."""
    return frozen(np.random.default_rng(0).integers(2**63, size=(count, 1)) | 1)


def _totals(labels: Ints, rows: Floats) -> Floats:
    return np.array([np.bincount(labels, row) for row in rows], float)
