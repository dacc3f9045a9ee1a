"""What every rule offers, and the conventions on ties that all of them share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, Ints, as_count, as_distributions, quiet, row_max
from rewardrate._display import Record

CONTINUE = 2**31 - 1
"""The decision to take another observation. It is no valid index, so misuse fails loudly."""

TIE = 1e-10
"""A belief this close to a threshold, in log-odds, is on it, and stops."""


class Policy(Record, ABC):
    """A rule that maps a belief and a step to a choice, or to `CONTINUE`."""

    @quiet
    def decide(self, belief: ArrayLike, step: int = 0) -> Any:
        """Decide at a belief, after `step` observations.

        Parameters
        ----------
        belief : (..., m) array
        step : int

        Returns
        -------
        int or (...) array of int
            The index of the choice, or `rewardrate.CONTINUE`.
        """
        beliefs = as_distributions("belief", belief, self.hypothesis_count)
        log_beliefs = np.log(beliefs, out=beliefs).reshape(-1, beliefs.shape[-1])
        decisions = self.decide_log(log_beliefs, as_count("step", step))
        return decisions.reshape(beliefs.shape[:-1]) if beliefs.ndim > 1 else int(decisions[0])

    @abstractmethod
    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        """`decide` without checks, on (N, m) log-beliefs known up to a constant for each row."""

    @property
    @abstractmethod
    def hypothesis_count(self) -> int | None:
        """The number of hypotheses that the rule is for; None if it serves any."""

    @property
    @abstractmethod
    def settles_at(self) -> int:
        """The step from which the rule no longer changes; 0 if it ignores the step."""

    @property
    def thresholds(self) -> tuple[float, float]:
        """``(lower, upper)`` on the belief in hypothesis 0, if the rule has that form."""
        pair = self.thresholds_at(0)
        if self.settles_at:
            raise ValueError("this rule's thresholds vary with the step; use thresholds_at(step)")
        return pair

    def thresholds_at(self, step: int) -> tuple[float, float]:
        """``(lower, upper)`` after `step` observations, if the rule has that form."""
        raise ValueError(
            f"a {type(self).__name__} has no pair of thresholds, which needs two hypotheses and "
            "two choices; ask decide(belief, step) instead"
        )

    def boundaries_at(self, step: int) -> Floats:
        """Where the rule samples again, on the sum of `step` observations, if it has that form."""
        raise ValueError(
            f"a {type(self).__name__} is stated on the belief, not on the running sum; with two "
            "hypotheses ask thresholds_at(step), and for normals of one variance "
            "plot.boundaries(task, policy) draws any rule on the sum"
        )

    def _rows(self) -> dict[str, str]:
        return {}


def scaled_beliefs(log_beliefs: Floats) -> Floats:
    """Beliefs scaled so that the largest entry of each is 1."""
    return np.exp(log_beliefs - row_max(log_beliefs)[..., None])


def best_choice(beliefs: Floats, payoffs: Floats) -> Ints:
    """The choice with the highest expected payoff; among equals, the lowest index."""
    regrets = beliefs @ (payoffs.max(axis=1, keepdims=True) - payoffs)
    least = -row_max(-regrets)
    return np.asarray((regrets <= (least * (1 + TIE))[..., None]).argmax(axis=-1))
