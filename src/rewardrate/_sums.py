"""The running sum, which is all that matters about normal observations of one variance.

In standard units, where an observation is (x - origin) / scale and hypothesis j has drift a_j,
the belief after n observations with sum s is proportional to π_j exp(a_j s - n a_j² / 2).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Bools, Floats, frozen
from rewardrate._observations import Normal


@dataclass(frozen=True, eq=False)
class RunningSum:
    """The map between beliefs and (step, standardised running sum), from one prior."""

    log_prior: Floats
    drifts: Floats
    origin: float
    scale: float

    @classmethod
    def of(cls, model: Normal, prior: Floats) -> RunningSum:
        origin = float(model.means.min() + np.ptp(model.means) / 2)
        drifts = (model.means - origin) / model.scale
        return cls(frozen(np.log(prior)), frozen(drifts), origin, model.scale)

    def log_beliefs(self, sums: Floats, step: ArrayLike) -> Floats:
        """(N, m) unnormalised log-beliefs; `step` is a number or an (N,) array."""
        decay = np.multiply.outer(step, self.drifts**2 / 2)
        return np.asarray(np.multiply.outer(sums, self.drifts) + (self.log_prior - decay))

    def sums(self, log_beliefs: Floats, step: ArrayLike) -> Floats:
        """The sums that give these beliefs at `step`, by least squares if none does exactly."""
        weights = self._fits[0]
        offset = np.multiply(step, (self.drifts**2 / 2)[self._possible] @ weights)
        return np.asarray(self._evidence(log_beliefs) @ weights + offset)

    def steps(self, log_beliefs: Floats) -> Floats | None:
        """The steps at which these beliefs occur; None unless three drifts differ."""
        weights = self._fits[1]
        return None if weights is None else self._evidence(log_beliefs) @ weights

    def to_data(self, sums: ArrayLike, step: ArrayLike) -> Floats:
        """Standardised sums as sums of the observations themselves."""
        return np.asarray(np.multiply(sums, self.scale) + np.multiply(step, self.origin))

    def from_data(self, sums: ArrayLike, step: ArrayLike) -> Floats:
        """The inverse of `to_data`."""
        return np.asarray((sums - np.multiply(step, self.origin)) / self.scale)

    def _evidence(self, log_beliefs: Floats) -> Floats:
        evidence = log_beliefs - self.log_prior
        return evidence if self._possible.all() else evidence[:, self._possible]

    @cached_property
    def _possible(self) -> Bools:
        return np.isfinite(self.log_prior)

    @cached_property
    def _fits(self) -> tuple[Floats, Floats | None]:
        """Weights that read the sum and the step off the evidence, a parabola in the drift."""
        drifts = self.drifts[self._possible]
        unit = max(np.abs(drifts).max(), 1e-150)
        powers = np.vander(drifts / unit, 3, increasing=True)
        for_sum = np.linalg.pinv(powers[:, :2])[1] / unit
        if len(np.unique(drifts)) < 3:
            return for_sum, None
        return for_sum, -2 * np.linalg.pinv(powers)[2] / unit**2
