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
        low, high = _as_thresholds("lower", lower, -np.inf), _as_thresholds("upper", upper, np.inf)
        if len(low) != len(high) and min(len(low), len(high)) > 1:
            raise ValueError(
                f"lower has {len(low)} steps and upper has {len(high)}; give them the same length"
            )
        pairs = frozen(np.column_stack(np.broadcast_arrays(low, high)))
        if (crossed := np.flatnonzero(pairs[:, 0] > pairs[:, 1])).size:
            raise ValueError(
                f"lower exceeds upper, {brief(pairs[crossed[0]])} at step {crossed[0]}; both are "
                "beliefs in hypothesis 0, the smaller first"
            )
        vars(self).update(lower=pairs[:, 0], upper=pairs[:, 1])
        vars(self).update(log_odds=frozen(special.logit(pairs)))

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        low, high = self.log_odds[min(step, self.settles_at)]
        log_odds = log_beliefs[:, 0] - log_beliefs[:, 1]
        return np.where(log_odds >= high - TIE, 0, np.where(log_odds <= low + TIE, 1, CONTINUE))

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
        shown = slice(None) if self.settles_at else 0
        return {"lower": brief(self.lower[shown]), "upper": brief(self.upper[shown])}


def _as_thresholds(name: str, value: ArrayLike, never: float) -> Floats:
    thresholds = np.atleast_1d(as_floats(name, value, finite=False))
    if thresholds.ndim > 1 or not thresholds.size:
        raise ValueError(
            f"{name} has shape {thresholds.shape}; give a number, or one for each step"
        )
    if (outside := ((thresholds < 0) | (thresholds > 1)) & (thresholds != never)).any():
        raise ValueError(
            f"{name} contains {thresholds[outside][0]:g}; thresholds are probabilities in [0, 1] "
            "(scipy.special.expit converts log-odds)"
        )
    return thresholds
