"""Wald's sequential probability ratio test, as thresholds on the belief."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rewardrate._arrays import Floats, Ints, as_count, as_floats, frozen, quiet
from rewardrate._display import brief
from rewardrate._policies.base import CONTINUE, TIE, Policy


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ThresholdPolicy(Policy):
    """With two hypotheses, sample while the belief in hypothesis 0 is between two thresholds.

    The rule chooses 0 at or above `upper`, and 1 at or below `lower`.

    Parameters
    ----------
    lower, upper : float or 1-D array
        Probabilities. Arrays give the thresholds after 0, 1, 2, ... observations, and their last
        entries hold from then on. ``lower=-inf`` or ``upper=inf`` never makes that choice.

    Examples
    --------
    >>> import rewardrate as rr
    >>> policy = rr.ThresholdPolicy(0.1, [0.9, 0.8, 0.7])
    >>> policy.decide([0.75, 0.25]) == rr.CONTINUE
    True
    >>> policy.decide([0.75, 0.25], step=10)
    0
    """

    lower: Floats
    upper: Floats
    log_odds: Floats
    """(steps, 2): the same thresholds in log-odds, NaN where a choice is never made."""

    @quiet
    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        pairs = as_pairs_by_step(lower, upper, "beliefs in hypothesis 0")
        _check_probabilities("lower", pairs[:, 0], never=-np.inf)
        _check_probabilities("upper", pairs[:, 1], never=np.inf)
        vars(self).update(lower=pairs[:, 0], upper=pairs[:, 1])
        vars(self).update(log_odds=frozen(special.logit(pairs)))

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        low, high = self.log_odds[min(step, self.settles_at)]
        return decide_between(log_beliefs[:, 0] - log_beliefs[:, 1], low + TIE, high - TIE)

    @property
    def hypothesis_count(self) -> int:
        return 2

    @property
    def settles_at(self) -> int:
        return len(self.lower) - 1

    def thresholds_at(self, step: int) -> tuple[float, float]:
        index = min(as_count("step", step), self.settles_at)
        return float(self.lower[index]), float(self.upper[index])

    def _rows(self) -> dict[str, str]:
        return pair_rows(self.lower, self.upper)


def as_pairs_by_step(lower: ArrayLike, upper: ArrayLike, meaning: str) -> Floats:
    """(steps, 2): a lower and an upper threshold, each given as a number or by step."""
    low = np.atleast_1d(as_floats("lower", lower, finite=False))
    high = np.atleast_1d(as_floats("upper", upper, finite=False))
    lengths = {low.size, high.size}
    if max(low.ndim, high.ndim) > 1 or 0 in lengths or len(lengths - {1}) > 1:
        raise ValueError(
            f"lower has shape {low.shape} and upper {high.shape}; give numbers, or arrays of "
            "the same length with an entry for each step"
        )
    pairs = frozen(np.column_stack(np.broadcast_arrays(low, high)))
    if (crossed := np.flatnonzero(pairs[:, 0] > pairs[:, 1])).size:
        raise ValueError(
            f"lower exceeds upper, {brief(pairs[crossed[0]])} at step {crossed[0]}; both are "
            f"{meaning}, the smaller first"
        )
    return pairs


def decide_between(evidence: Floats, lower: float, upper: float) -> Ints:
    """Choose 0 at or above `upper`, and 1 at or below `lower`."""
    return np.where(evidence >= upper, 0, np.where(evidence <= lower, 1, CONTINUE))


def pair_rows(lower: Floats, upper: Floats) -> dict[str, str]:
    """How a pair of thresholds prints: as numbers, unless they vary with the step."""
    shown = slice(None) if len(lower) > 1 else 0
    return {"lower": brief(lower[shown]), "upper": brief(upper[shown])}


def _check_probabilities(name: str, thresholds: Floats, never: float) -> None:
    if (outside := ((thresholds < 0) | (thresholds > 1)) & (thresholds != never)).any():
        raise ValueError(
            f"{name} contains {thresholds[outside][0]:g}; thresholds are probabilities in [0, 1] "
            "(scipy.special.expit converts log-odds)"
        )
