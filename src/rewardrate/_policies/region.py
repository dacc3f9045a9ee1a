"""Stopping regions on the simplex, held as the linear functions that bound them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from rewardrate._arrays import Bools, Floats, Ints
from rewardrate._policies.base import CONTINUE, TIE, Policy, best_choice, scaled_beliefs
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate.simplex import Grid

_BLOCK = 2**16  # products formed at a time
SAME_BELIEF = 1e-11
"""Beliefs whose fingerprints are this close are the same belief."""


@dataclass(frozen=True, eq=False, repr=False)
class RegionPolicy(Policy):
    """Sample wherever some known plan beats the best answer; each choice's region is convex.

    Doing so earns at least what the best of the plans promises. Solvers return this rule; it is
    not built by hand.
    """

    payoffs: Floats
    """(m, choices)."""
    plans: Floats
    """(steps, m, N). A rule that varies with the step always answers after its last."""
    stationary: bool
    grid: Grid | None = None
    """The plans belong to its nodes, and nearby ones settle most beliefs."""
    labels: Ints | None = None
    """(steps, N): the choice at each node where stopping is known to be best, else `CONTINUE`."""
    remembered: tuple[Floats, ...] = ()
    """By step, the sorted fingerprints of further beliefs at which sampling is known to pay."""

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        beliefs = scaled_beliefs(log_beliefs)
        decisions = best_choice(beliefs, self.payoffs)
        step = 0 if self.stationary else step
        if step < len(self.plans):
            for first in range(0, len(beliefs), _BLOCK // 4):
                part = slice(first, first + _BLOCK // 4)
                decisions[part][self._samples(beliefs[part].T.copy(), step)] = CONTINUE
        return decisions

    def _samples(self, points: Floats, step: int) -> Bools:
        stop = (self.payoffs.T @ points).max(axis=0)
        stop += TIE * (self.payoffs.max(axis=1) @ points - stop) + 1e-15 * np.abs(stop)
        plans = self.plans[step]
        samples = np.zeros(len(stop), bool)
        unsure = np.arange(len(stop))
        if self.grid and self.labels is not None and len(stop) * plans.shape[1] > _BLOCK:
            corners, _ = self.grid.locate(points)
            samples = nearby_plans(plans, corners, points).max(axis=0) > stop
            labels = self.labels[step].take(corners)
            inside_region = (labels == labels[0]).all(axis=0) & (labels[0] != CONTINUE)
            unsure = np.flatnonzero(~samples & ~inside_region)
        stride = max(_BLOCK // plans.shape[1], 4)
        for first in range(0, len(unsure), stride):
            part = unsure[first : first + stride]
            samples[part] = (points[:, part].T @ plans).max(axis=1) > stop[part]
        if step < len(self.remembered) and len(known := self.remembered[step]):
            unsure = unsure[~samples[unsure]]
            marks = fingerprints(points[:, unsure])[0]
            nearest = known.take(known.searchsorted(marks - SAME_BELIEF), mode="clip")
            samples[unsure] = np.abs(nearest - marks) <= SAME_BELIEF
        return samples

    @property
    def hypothesis_count(self) -> int:
        return len(self.payoffs)

    @property
    def settles_at(self) -> int:
        return 0 if self.stationary else len(self.plans)

    def _rows(self) -> dict[str, str]:
        count, choices = self.payoffs.shape
        varies = "the same at every step" if self.stationary else f"for {len(self.plans)} steps"
        return {"rule": f"regions of {choices} choices among {count} hypotheses, {varies}"}


def fingerprints(points: Floats, floor: float = 1e-30) -> Floats:
    """(2, n): two numbers that identify the belief in each column, whatever its scale."""
    directions = np.sin(np.outer([1.0, 2.0], np.arange(1, len(points) + 1)) ** 2)
    directions -= directions.mean(axis=1, keepdims=True)
    return np.asarray(directions @ np.log(points + floor * points.sum(axis=0)))


def nearby_plans(plans: Floats, corners: Ints, points: Floats) -> Floats:
    """(corners, n): what the (m, N) plans of the nodes around each belief gain there."""
    return np.asarray(np.einsum("jcn,jn->cn", plans.take(corners, axis=1), points))


def simplest(regions: RegionPolicy) -> Policy:
    """The same rule as a pair of thresholds, if it has that form."""
    payoffs, plans, stationary = regions.payoffs, regions.plans, regions.stationary
    if payoffs.shape != (2, 2):
        return regions
    # Choice 1 is choice 0 with the hypotheses swapped.
    upper = _least_log_odds(payoffs, plans, stationary)
    lower = -_least_log_odds(payoffs[::-1, ::-1], plans[:, ::-1], stationary)
    if (
        np.isnan([lower, upper]).any()
        or payoffs[0, 0] < payoffs[0, 1]
        or payoffs[1, 1] < payoffs[1, 0]
    ):
        return regions
    return thresholds_from_log_odds(np.minimum(lower, upper), upper)


def thresholds_from_log_odds(lower: Floats, upper: Floats) -> ThresholdPolicy:
    """Infinite log-odds mean that the choice is never made."""
    return ThresholdPolicy(
        np.where(lower == -np.inf, lower, special.expit(lower)),
        np.where(upper == np.inf, upper, special.expit(upper)),
    )


def _least_log_odds(payoffs: Floats, plans: Floats, stationary: bool) -> Floats:
    """By step, the log-odds from which choice 0 is best; NaN if it is best only in the middle."""
    tiny = 1e-300
    even = max(payoffs[1, 1] - payoffs[1, 0], 0) / max(payoffs[0, 0] - payoffs[0, 1], tiny)
    lead, lag = payoffs[0, 0] - plans[:, 0], plans[:, 1] - payoffs[1, 0]
    odds = np.where(lag > 0, lag / np.maximum(lead, 0), 0).max(axis=1, initial=even)
    most = np.where(lead < 0, lag / lead, np.inf).min(axis=1)
    odds = np.where(most == np.inf, odds, np.where(most <= odds, np.inf, np.nan))
    return np.log(odds if stationary else np.append(odds, even))
