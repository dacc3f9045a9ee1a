"""Scalar observations with densities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rewardrate._arrays import Bools, Floats, Ints, as_floats, frozen
from rewardrate._observations import binning
from rewardrate._observations.base import Atoms, Observations, Tables, equal_rows, kind_mismatch
from rewardrate._observations.laws import Law, sample_laws


@dataclass(frozen=True, eq=False, repr=False)
class Continuous(Observations):
    """Densities of any families and supports."""

    laws: tuple[Law, ...]

    @property
    def count(self) -> int:
        return len(self.laws)

    def log_likelihoods(self, observation: ArrayLike) -> Floats:
        x = as_floats("observation", observation)
        scores = self._score(x)
        if not np.isfinite(scores).all():
            # Densities may be infinite at an end of the support, where draws do land after
            # rounding. Their ratios are those just inside.
            unusable = ~np.isfinite(scores.max(axis=-1))
            inside = np.atleast_1d(x[unusable])
            for law in self.laws:
                for end, inner in zip(law.support, binning.inner_ends(law), strict=True):
                    inside[np.abs(inside - end) < abs(inner - end)] = inner
            scores[unusable] = self._score(inside)
        return scores

    def _score(self, x: Floats) -> Floats:
        return np.stack([law.log_density(x) for law in self.laws], axis=-1)

    def sample(self, hypothesis: Ints, rng: np.random.Generator) -> Floats:
        return sample_laws(self.laws, hypothesis, rng)

    def tables(self, size: int) -> Tables:
        return binning.bracket(self.laws, self.log_ratios, size)

    def atoms(self, size: int, evidence: Observations | None = None) -> Atoms:
        source = evidence or self
        if not isinstance(source, Continuous):
            raise kind_mismatch(self, source)
        # Two Gauss-Legendre points a bin, scaled to the bin's exact mass.
        edges = binning.bin_edges(self.laws, self.log_ratios, max(size // 2, 2), source.laws)
        points = edges[:-1, None] + np.diff(edges)[:, None] * (0.5 + np.array([-1, 1]) / 12**0.5)
        shares = np.nan_to_num(special.softmax(source.log_likelihoods(points), axis=1), nan=0.5)
        masses = binning.bin_masses(source.laws, edges)
        probabilities = (shares.transpose(2, 0, 1) * masses[..., None]).reshape(source.count, -1)
        scores = self.log_ratios(points.ravel())
        # The slivers around the ends of supports have points outside them, and next to no mass.
        sliver = np.isneginf(scores).all(axis=1) & (probabilities.max(axis=0) < 1e-12)
        keep = probabilities.any(axis=0) & ~sliver
        probabilities = probabilities[:, keep]
        return Atoms(scores[keep], probabilities / probabilities.sum(axis=1, keepdims=True))

    def alike(self) -> Bools:
        levels = special.ndtr(np.linspace(-6, 6, 25))
        return equal_rows(np.array([law.ppf(levels) for law in self.laws]))

    @property
    def sufficient(self) -> Observations:
        # Far from zero, floating point is too coarse for the finest bins.
        origin = min((law.shift for law in self.laws if not law.normal), key=abs, default=0.0)
        if not origin or any(
            np.abs(law.ppf([0.25, 0.75]) / origin - 1).max() > 0.01 for law in self.laws
        ):
            return self
        return Continuous(tuple(law.measured_from(origin) for law in self.laws))

    def __repr__(self) -> str:
        return str(list(self.laws))


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Continuous):
    """Normals of one variance, for which the running sum is sufficient."""

    means: Floats
    scale: float

    @classmethod
    def from_means(cls, means: ArrayLike, scale: float) -> Normal:
        centres = frozen(np.array(means, float))
        return cls(tuple(Law.from_normal(mean, scale) for mean in centres), centres, scale)

    def log_ratios(self, observation: ArrayLike) -> Floats:
        x = as_floats("observation", observation)
        # Measured from one of the means, so that a large common location cancels exactly.
        drifts = (self.means - self.means[0]) / self.scale
        return np.asarray(((x[..., None] - self.means[0]) / self.scale - drifts / 2) * drifts)

    def sample(self, hypothesis: Ints, rng: np.random.Generator) -> Floats:
        return self.means[hypothesis] + self.scale * rng.standard_normal(np.shape(hypothesis))

    def alike(self) -> Bools:
        return equal_rows(self.means[:, None])

    @property
    def sufficient(self) -> Normal:
        return Normal.from_means((self.means - self.means[0]) / self.scale, 1.0)
