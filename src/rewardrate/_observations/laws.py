"""One interface over scipy's scalar distributions, frozen or new."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rewardrate._arrays import Floats
from rewardrate._display import brief
from rewardrate._observations import pickling

LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))


@dataclass(frozen=True, eq=False)
class Law:
    """A scalar distribution. It never draws from the random state that scipy keeps inside."""

    source: Any
    discrete: bool
    support: tuple[float, float]
    normal: tuple[float, float] | None = None
    """The mean and standard deviation, if it is a normal: closed forms then bypass scipy.stats."""
    shift: float = 0.0
    """The `loc` of a frozen distribution other than a normal."""

    @classmethod
    def from_normal(cls, mean: float, deviation: float) -> Law:
        return cls(None, False, (-np.inf, np.inf), (float(mean), float(deviation)))

    @property
    def family(self) -> str | None:
        """scipy's name for a normal or a frozen distribution; None for the other new objects."""
        if self.normal:
            return "norm"
        return None if hasattr(self.source, "icdf") else str(self.source.dist.name)

    def log_density(self, x: ArrayLike) -> Floats:
        """The log of the density or, if discrete, of the mass."""
        if self.normal:
            constant = float(np.log(self.normal[1])) + LOG_ROOT_TWO_PI
            return -0.5 * self._standardise(x) ** 2 - constant
        if self.discrete and self.shift:
            return self._shifted_log_mass(np.asarray(x, float))
        return self._call("logpmf" if self.discrete else "logpdf", x)

    def cdf(self, x: ArrayLike) -> Floats:
        if self.normal:
            return np.asarray(special.ndtr(self._standardise(x)))
        return self._tail("cdf", "sf" if self.family else "ccdf", x)

    def sf(self, x: ArrayLike) -> Floats:
        if self.normal:
            return np.asarray(special.ndtr(-self._standardise(x)))
        return self._tail("sf" if self.family else "ccdf", "cdf", x)

    def ppf(self, level: ArrayLike) -> Floats:
        if self.normal:
            return np.asarray(self.normal[0] + self.normal[1] * special.ndtri(level))
        return self._call("ppf" if self.family else "icdf", level)

    def isf(self, level: ArrayLike) -> Floats:
        if self.normal:
            return np.asarray(self.normal[0] - self.normal[1] * special.ndtri(level))
        return self._call("isf" if self.family else "iccdf", level)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        if self.normal:
            return rng.normal(*self.normal, size)
        if self.family:
            return np.asarray(self.source.rvs(size=size, random_state=rng), float)
        return np.asarray(self.source.sample(size, rng=rng), float)

    def listed_atoms(self) -> Floats | None:
        """The values of an `rv_discrete(values=...)`; other discrete laws step by whole numbers."""
        values = getattr(self.source.dist, "xk", None) if self.family else None
        return None if values is None else np.asarray(values - values[0] + self.support[0], float)

    def measured_from(self, origin: float) -> Law:
        """The law of X - `origin`, for a normal or a frozen distribution."""
        if self.normal:
            return replace(self, normal=(self.normal[0] - origin, self.normal[1]))
        family, given, named = self.source.dist, list(self.source.args), dict(self.source.kwds)
        if len(given) > family.numargs:
            given[family.numargs] = self.shift - origin
        else:
            named["loc"] = self.shift - origin
        return as_law("hypotheses", family(*given, **named))

    def rounding(self, x: Floats) -> Floats:
        """How far from an atom `x` may lie, by the rounding of `shift` alone."""
        return np.asarray(4 * np.spacing(np.abs(x) + abs(self.shift)) * (self.shift % 1 != 0))

    def _shifted_log_mass(self, x: Floats) -> Floats:
        # scipy looks for x - loc among the atoms exactly, and 4.1 - 0.1 is not 4.
        family, unshifted = self.source.dist, x - self.shift
        listed = getattr(family, "xk", None)
        if listed is None:
            atoms = unshifted.round()
        else:
            atoms = listed[((listed[1:] + listed[:-1]) / 2).searchsorted(unshifted)]
        named = {name: value for name, value in self.source.kwds.items() if name != "loc"}
        logs = family.logpmf(atoms, *self.source.args[: family.numargs], **named)
        return np.where(np.abs(unshifted - atoms) <= 2 * self.rounding(x), logs, -np.inf)

    def _standardise(self, x: ArrayLike) -> Floats:
        assert self.normal
        return np.asarray((np.asarray(x, float) - self.normal[0]) / self.normal[1])

    def _tail(self, method: str, complement: str, x: ArrayLike) -> Floats:
        # The new discrete objects interpolate their CDF between integers.
        points = np.asarray(np.floor(x) if self.discrete and not self.family else x)
        chances = self._call(method, points)
        # scipy integrates some tails, and gets NaN within rounding of the support's end.
        if (failed := np.isnan(chances)).any():
            chances[failed] = np.maximum(1 - self._call(complement, points[failed]), 0)
        return chances

    def _call(self, method: str, x: ArrayLike) -> Floats:
        return np.asarray(getattr(self.source, method)(np.asarray(x, float)), float)

    def __reduce__(self) -> tuple[Any, ...]:
        source = None if self.normal else pickling.dumps(self.source)
        return _restore, (source, self.discrete, self.support, self.normal, self.shift)

    def __repr__(self) -> str:
        if self.normal:
            return "norm({:g}, {:g})".format(*self.normal)
        if not self.family:
            return " ".join(str(self.source).split())
        arguments = [brief(value) for value in self.source.args]
        arguments += [f"{name}={brief(value)}" for name, value in self.source.kwds.items()]
        return f"{self.family}({', '.join(arguments)})"


def _restore(source: bytes | None, *fields: Any) -> Law:
    return Law(source and pickle.loads(source), *fields)


def is_distribution(candidate: Any) -> bool:
    """Whether this looks like any of scipy's distributions, usable or not."""
    return hasattr(candidate, "logpdf") or hasattr(candidate, "logpmf")


def as_law(name: str, source: Any) -> Law:
    """Check one scalar scipy distribution."""
    from scipy import stats

    if isinstance(source, stats.rv_histogram) or hasattr(source, "xk"):
        source = source.freeze()  # These are complete as they stand.
    if isinstance(source, type | stats.rv_continuous | stats.rv_discrete):
        raise ValueError(
            f"{name} is a family of distributions, not one of them; "
            "call it with its parameters, as in stats.norm(0, 1)"
        )
    if not (is_distribution(source) and hasattr(source, "support")):
        raise ValueError(
            f"{name} is a {type(source).__name__}; give a scalar scipy distribution, "
            "such as stats.norm(0, 1)"
        )
    is_frozen = not hasattr(source, "icdf")
    if is_frozen and isinstance(source.dist, type(stats.norm)):
        normal = _location_and_scale(*source.args, **source.kwds)
        if all(np.ndim(value) == 0 and np.isfinite(value) for value in normal) and normal[1] > 0:
            return Law.from_normal(*normal)
    low, high = source.support()
    if np.ndim(low) or np.ndim(high):
        raise ValueError(
            f"{name} has array parameters, so it is several distributions; list them one by one"
        )
    if not (low <= high and np.isfinite(source.median())):
        raise ValueError(
            f"{name} has invalid parameters (scipy evaluates it to NaN); "
            "check their ranges, and that any scale is positive"
        )
    if is_frozen:
        discrete = isinstance(source.dist, stats.rv_discrete)
        shift = [*source.args[source.dist.numargs :], source.kwds.get("loc", 0)][0]
        return Law(source, discrete, (float(low), float(high)), shift=float(shift))
    # A shifted or scaled new-style normal is no longer a stats.Normal, but wraps one.
    affine = type(source).__name__ == "ShiftedScaledDistribution"
    if isinstance(source._dist if affine else source, stats.Normal):
        return Law.from_normal(source.mean(), source.standard_deviation())
    # The new objects all have both logpdf and logpmf, and scipy does not export their bases.
    discrete = any(base.__name__ == "DiscreteDistribution" for base in type(source).__mro__)
    return Law(source, discrete, (float(low), float(high)))


def _location_and_scale(loc: Any = 0.0, scale: Any = 1.0) -> tuple[Any, Any]:
    return loc, scale


def sample_laws(laws: tuple[Law, ...], hypothesis: Any, rng: np.random.Generator) -> Floats:
    """One draw from ``laws[j]`` for each entry j of `hypothesis`."""
    draws = np.empty(np.shape(hypothesis))
    for index, law in enumerate(laws):
        chosen = hypothesis == index
        if size := int(np.count_nonzero(chosen)):
            draws[chosen] = law.sample(size, rng)
    return draws
