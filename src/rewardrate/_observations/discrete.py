"""Probability tables, and scipy's discrete distributions tabulated."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Bools, Floats, Ints, as_floats, frozen
from rewardrate._errors import SizeError
from rewardrate._observations import binning
from rewardrate._observations.base import Atoms, Observations, Tables, equal_rows, kind_mismatch
from rewardrate._observations.laws import Law, sample_laws

_MAX_SYMBOLS = 2**20
"""The widest run of whole numbers that is tabulated for one distribution."""
_MOST_UNBINNED = 4_096  # symbols; the solvers' work grows with them
_NEGLIGIBLE = 1e-18  # mass, which may go unlisted
_LARGEST_TAIL = 1e-3  # mass, which may be lumped together when a tail is too long to list


@dataclass(frozen=True, eq=False, repr=False)
class Discrete(Observations):
    """Observations on a countable alphabet."""

    table: Floats
    """(m, K): the chance of each symbol."""
    log_table: Floats
    """(K, m): its logarithm, exact even where the chance underflows."""
    symbols: Floats
    """(K,), increasing: 0 to K - 1 for a table."""
    tail: Floats
    """(m,): the mass beyond `symbols`. It is zero unless a tail is too heavy to list."""
    laws: tuple[Law, ...] = ()

    @classmethod
    def from_table(cls, table: Floats) -> Discrete:
        symbols = np.arange(table.shape[1], dtype=float)
        log_table = np.log(table.T.copy())
        return cls(frozen(table), frozen(log_table), frozen(symbols), frozen(np.zeros(len(table))))

    @classmethod
    def from_laws(cls, name: str, laws: tuple[Law, ...]) -> Discrete:
        listings = [_list_symbols(f"{name}[{index}]", law) for index, law in enumerate(laws)]
        symbols = np.unique(np.concatenate([symbols for symbols, _ in listings]))
        # Laws with different shifts may round the same value differently.
        slack = np.max([law.rounding(symbols[1:]) for law in laws], axis=0)
        symbols = symbols[np.append(True, np.diff(symbols) > slack)]
        log_table = np.column_stack([law.log_density(symbols) for law in laws])
        table = np.exp(log_table.T, order="C")
        total = table.sum(axis=1)
        tail = np.where([complete for _, complete in listings], 0.0, np.maximum(1 - total, 0))
        table *= ((1 - tail) / total)[:, None]
        return cls(frozen(table), frozen(log_table), frozen(symbols), frozen(tail), laws)

    @property
    def count(self) -> int:
        return len(self.table)

    @property
    def exact(self) -> bool:
        return not (self._binned or self.tail.any())

    @property
    def _binned(self) -> bool:
        """Whether neighbouring symbols are both too many to keep apart and much alike."""
        if len(self.symbols) <= _MOST_UNBINNED or not self.laws:
            return False
        return all(law.listed_atoms() is None for law in self.laws)

    def log_likelihoods(self, observation: ArrayLike) -> Floats:
        x = as_floats("observation", observation)
        index = np.minimum(self.symbols.searchsorted(x), len(self.symbols) - 1)
        scores = self.log_table.take(index, axis=0)
        unlisted = self.symbols[index] != x
        if unlisted.any():
            if not self.laws:
                raise ValueError(
                    f"observation {x[unlisted].flat[0]:g} is not a symbol of the table; "
                    f"give a column index from 0 to {len(self.symbols) - 1}"
                )
            scores[unlisted] = np.stack([law.log_density(x[unlisted]) for law in self.laws], -1)
        return scores

    def sample(self, hypothesis: Ints, rng: np.random.Generator) -> Floats:
        if self.tail.any():
            return sample_laws(self.laws, hypothesis, rng)
        # Row j's CDF is laid out over [j, j + 1], so that one search serves every hypothesis.
        cumulative = self.table.cumsum(axis=1)
        ladder = cumulative / cumulative[:, -1:] + np.arange(self.count)[:, None]
        spot = hypothesis + rng.uniform(0, 1 - self.count * 2.0**-52, np.shape(hypothesis))
        index = ladder.ravel().searchsorted(spot, side="right") % len(self.symbols)
        return np.asarray(self.symbols[index])

    def tables(self, size: int) -> Tables:
        if self._binned:
            poorer, richer = binning.bracket_symbols(self.table, self.log_table, size)
        else:
            poorer = richer = self.table[:, self.table.any(axis=0)]
        if not self.tail.any():
            return Tables(poorer, richer)
        # The unlisted symbols tell no less than their union, and no more than the truth.
        return Tables(np.column_stack([poorer, self.tail]), np.hstack([richer, np.diag(self.tail)]))

    def atoms(self, size: int, evidence: Observations | None = None) -> Atoms:
        source = evidence or self
        if not isinstance(source, Discrete):
            raise kind_mismatch(self, source)
        occurs = source.table.any(axis=0)
        probabilities = source.table[:, occurs]
        probabilities[:, -1] += source.tail
        return Atoms(self.log_likelihoods(source.symbols[occurs]), probabilities)

    def alike(self) -> Bools:
        return equal_rows(self.table)

    def __repr__(self) -> str:
        if self.laws:
            return str(list(self.laws))
        if self.table.size <= 16:
            return str(self.table.round(6).tolist())
        return "a table of {} hypotheses by {} symbols".format(*self.table.shape)


def _list_symbols(name: str, law: Law) -> tuple[Floats, bool]:
    """The values worth listing, and whether they hold all the mass up to rounding."""
    listed = law.listed_atoms()
    if listed is not None:
        return listed, True
    centre, reach = float(law.ppf(0.5)), 64
    while True:
        first, last = max(centre - reach, law.support[0]), min(centre + reach, law.support[1])
        whole = round(first - law.shift) + np.arange(round(last - first) + 1)
        symbols = np.asarray(whole + law.shift, float)
        mass = np.exp(law.log_density(symbols))
        cut_ends = mass[[0, -1]][[first > law.support[0], last < law.support[1]]]
        if (cut_ends * reach < _NEGLIGIBLE).all() and mass.sum() > 1 - 1e-6:
            worth = np.flatnonzero(mass > _NEGLIGIBLE / reach)
            return symbols[worth[0] : worth[-1] + 1], True
        if 2 * reach >= _MAX_SYMBOLS:
            break
        reach *= 2
    if mass.sum() < 1 - _LARGEST_TAIL:
        raise SizeError(
            f"{name} leaves {1 - mass.sum():.2g} of its mass outside the {_MAX_SYMBOLS:,} values "
            "around its median; use a continuous distribution, or bin it into a table"
        )
    return symbols, False
