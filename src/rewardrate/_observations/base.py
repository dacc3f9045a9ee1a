"""What every observation model offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Bools, Floats, Ints


class Tables(NamedTuple):
    """Finite (m, K) probability tables that stand in for a model.

    `poorer` carries no more information than the model, and `richer` no less, so the optimal
    value of any decision problem lies between theirs. A model that has only a quadrature gives
    it as both, and says so with ``brackets = False``.
    """

    poorer: Floats
    richer: Floats


class Atoms(NamedTuple):
    """A quadrature rule for the log-likelihoods of one observation."""

    log_ratios: Floats
    """(K, m): the log-likelihoods at each atom, up to a constant for each atom."""
    probabilities: Floats
    """(rows, K): the chance of each atom under each distribution that generates the data."""


class Observations(ABC):
    """The distributions of one observation under each of m hypotheses, checked and prepared."""

    brackets: ClassVar[bool] = True

    @property
    @abstractmethod
    def count(self) -> int:
        """The number of hypotheses."""

    @abstractmethod
    def log_likelihoods(self, observation: ArrayLike) -> Floats:
        """log f_j(x) along a new last axis, which replaces that of a vector observation."""

    def log_ratios(self, observation: ArrayLike) -> Floats:
        """The log-likelihoods up to a constant for each observation, which can be cheaper."""
        return self.log_likelihoods(observation)

    @abstractmethod
    def sample(self, hypothesis: Ints, rng: np.random.Generator) -> Floats:
        """One observation for each entry of `hypothesis`, an array of indices of any shape."""

    @abstractmethod
    def tables(self, size: int) -> Tables:
        """Tables of about `size` symbols; an `exact` model keeps its own alphabet."""

    @abstractmethod
    def atoms(self, size: int, evidence: Observations | None = None) -> Atoms:
        """About `size` atoms, weighted by `evidence`: a model of the same kind, or this one."""

    @abstractmethod
    def alike(self) -> Bools:
        """(m, m): which pairs of hypotheses no observation can tell apart."""

    @property
    def exact(self) -> bool:
        """Whether `tables` is the model itself, so that bounds from it are proved."""
        return False

    @property
    def sufficient(self) -> Observations:
        """The simplest model whose likelihood ratios have the same distribution."""
        return self


Hypotheses: TypeAlias = Observations | Sequence[Any] | ArrayLike


def equal_rows(rows: Floats) -> Bools:
    """(m, m): which pairs of rows are the same."""
    # np.unique along an axis takes seconds on long rows. Adding zero turns -0.0 into 0.0.
    seen: dict[bytes, int] = {}
    labels = [seen.setdefault(row.tobytes(), len(seen)) for row in rows + 0.0]
    return np.equal.outer(labels, labels)


def kind_mismatch(model: Observations, evidence: Observations) -> ValueError:
    """The error for data that the observer's model cannot score."""
    return ValueError(
        f"evidence is {evidence!r} but the task's hypotheses are {model!r}; "
        "give distributions of the same kind and dimension"
    )
