"""The deadline Θ, and what it does to the steps of a trial. Times here are in the task's unit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rewardrate._arrays import Floats, as_number
from rewardrate._errors import SizeError
from rewardrate._observations import Law, as_law
from rewardrate._observations.laws import is_distribution

TIME_TOLERANCE = 1e-9
"""Times closer than this many steps are the same time."""
_MAX_ATOMS = 5_000_000
_MOST_NEGATIVE = 0.01  # the chance of a negative deadline that passes for a harmless tail


class Deadline(ABC):
    """A random time at which the trial ends, whether or not a choice was made."""

    @abstractmethod
    def survival(self, times: Floats) -> Floats:
        """P(Θ > t)."""

    @abstractmethod
    def time_between(self, times: Floats) -> Floats:
        """How long the trial is expected to last between each of `times` and the next."""

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Draws of Θ; infinite if there is no deadline."""

    @property
    def memoryless(self) -> bool:
        """Whether every step is like every other, so that the optimal rule ignores the step."""
        return False


@dataclass(frozen=True)
class GeometricDeadline(Deadline):
    """Falls at the end of each step with chance `hazard`; never, if that is zero."""

    hazard: float
    step: float

    def survival(self, times: Floats) -> Floats:
        return np.asarray(np.exp(self._whole_steps(times) * np.log1p(-self.hazard)))

    def time_between(self, times: Floats) -> Floats:
        if self.hazard == 0:
            return np.diff(times)
        whole, alive = self._whole_steps(times), self.survival(times)
        full_steps = -alive[:-1] * np.expm1(np.diff(whole) * np.log1p(-self.hazard)) / self.hazard
        return np.asarray(self.step * full_steps + np.diff(alive * (times - whole * self.step)))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        if self.hazard == 0:
            return np.full(size, np.inf)
        steps = np.floor(1 - rng.standard_exponential(size) / np.log1p(-self.hazard))
        return np.asarray(self.step * steps)

    @property
    def memoryless(self) -> bool:
        return True

    def _whole_steps(self, times: Floats) -> Floats:
        return np.asarray(np.floor(times / self.step + TIME_TOLERANCE))


@dataclass(frozen=True)
class FixedDeadline(Deadline):
    """Falls at `time`."""

    time: float
    step: float

    def survival(self, times: Floats) -> Floats:
        return (times + TIME_TOLERANCE * self.step < self.time).astype(float)

    def time_between(self, times: Floats) -> Floats:
        return np.diff(np.minimum(times, self.time))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return np.full(size, self.time)


@dataclass(frozen=True)
class RandomDeadline(Deadline):
    """Follows a scipy distribution. A draw below zero ends the trial as it starts."""

    law: Law
    step: float

    def survival(self, times: Floats) -> Floats:
        return self.law.sf(times + TIME_TOLERANCE * self.step * self.law.discrete)

    def time_between(self, times: Floats) -> Floats:
        knots = self._knots(times[0], times[-1])
        knots = np.union1d(times, knots[(knots > times[0]) & (knots < times[-1])])
        nodes, weights = np.polynomial.legendre.leggauss(1 if self.law.discrete else 8)
        halves = np.diff(knots) / 2
        pieces = halves * (self.law.sf(knots[:-1, None] + halves[:, None] * (1 + nodes)) @ weights)
        interval = times.searchsorted(knots[:-1], side="right") - 1
        return np.asarray(np.bincount(interval, pieces, len(times) - 1), float)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return np.maximum(self.law.sample(size, rng), 0)

    @property
    def memoryless(self) -> bool:
        start = self.law.support[0]
        if self.law.family == "geom":
            return start == 1 and self.step == 1
        return self.law.family == "expon" and start == 0

    def _knots(self, first: float, last: float) -> Floats:
        """Times between which the survival function is constant, or smooth on their scale."""
        law = self.law
        if not law.discrete:
            levels = np.append(0.5 ** np.arange(60, 5, -1), np.arange(1, 17) / 32)
            return np.concatenate([law.ppf(levels), law.isf(levels), law.support])
        if (listed := law.listed_atoms()) is not None:
            return listed
        if last - first > _MAX_ATOMS:
            raise SizeError(
                f"deadline is discrete, and a trial spans more than {_MAX_ATOMS:,} of its values; "
                "give a continuous distribution or a hazard instead"
            )
        return np.asarray(np.arange(np.floor(first), last + 1) + law.ppf(0.5) % 1)


class Schedule(NamedTuple):
    """What follows from answering after n = 0, 1, ... samples, had no deadline come first."""

    registered: Floats
    """The chance that the answer registers: P(n Δ + T0 < Θ)."""
    added_time: Floats
    """What sample n adds to E min(n Δ + T0, Θ); entry 0 is the whole of it for n = 0."""


def as_deadline(hazard: Any, deadline: Any, step: float) -> Deadline:
    """Check the two ways to give a deadline."""
    if deadline is None:
        chance = 0.0 if hazard is None else as_number("hazard", hazard)
        if chance >= 1:
            raise ValueError(f"hazard is {chance:g}; it is a chance for each step, in [0, 1)")
        return GeometricDeadline(chance, step)
    if hazard is not None:
        raise ValueError("hazard and deadline both describe the deadline; give only one")
    if isinstance(deadline, Deadline):
        return replace(deadline, step=step)  # type: ignore[type-var]
    if not is_distribution(deadline):
        return FixedDeadline(as_number("deadline", deadline, positive=True), step)
    law = as_law("deadline", deadline)
    if (negative := float(law.cdf(-TIME_TOLERANCE * step))) > _MOST_NEGATIVE:
        raise ValueError(
            f"deadline is negative with chance {negative:.2g}; "
            "truncate it at 0, or choose a family of positive times"
        )
    return RandomDeadline(law, step)
