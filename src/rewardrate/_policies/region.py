"""Stopping regions on the simplex, held as the linear functions that bound them.

A plan is a rule that starts by sampling, summed up by what it gains under each hypothesis, so its
worth is linear in the belief. Where each plan leads only to other plans and to answers, sampling
whenever some plan beats the best answer earns at least what the best plan promises.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from rewardrate._arrays import Bools, Floats, Ints, chunks, frozen
from rewardrate._policies.base import CONTINUE, TIE, Policy, best_choice, scaled_beliefs
from rewardrate._policies.threshold import ThresholdPolicy

SAME_BELIEF = 1e-11
"""Beliefs whose fingerprints are this close are the same belief."""
_BLOCK = 2**16  # products formed at a time
_FIRST_PLANS = 24  # tried on a large batch before all the rest
_MOST_UNPRUNED = 512  # plans
_RIVALS = 32  # plans on the edge of a region, against which the others are pruned


@dataclass(frozen=True, eq=False, repr=False)
class RegionPolicy(Policy):
    """Answer inside a convex region for each choice, and sample elsewhere.

    Solvers return this rule; it is not built by hand.
    """

    payoffs: Floats
    """(m, choices)."""
    plans: tuple[Floats, ...]
    """By step, (m, plans). A rule that varies with the step always answers after its last."""
    stationary: bool
    remembered: tuple[Floats, ...] = ()
    """By step, the sorted fingerprints of further beliefs at which sampling is known to pay."""
    exchangeable: bool = False
    """Whether each of those stands for all its relabellings, and was sorted."""

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        beliefs = scaled_beliefs(log_beliefs)
        decisions = best_choice(beliefs, self.payoffs)
        step = 0 if self.stationary else step
        if step >= len(self.plans):
            return decisions
        stop = np.einsum("nj,nj->n", beliefs, self.payoffs.T[decisions])
        # Ties stop: the regret of answering is known to within TIE, and its worth to rounding.
        stop += TIE * (beliefs @ self.payoffs.max(axis=1) - stop) + 1e-15 * np.abs(stop)
        plans = self.plans[step]
        if len(stop) * plans.shape[1] <= _BLOCK:
            samples = _beats(plans, beliefs, stop) | self._remembers(beliefs, step)
        else:  # A few plans settle most beliefs; only the rest need to meet them all.
            samples = _beats(plans[:, :: 1 + plans.shape[1] // _FIRST_PLANS], beliefs, stop)
            samples[~samples] = self._remembers(beliefs[~samples], step)
            samples[~samples] = _beats(plans, beliefs[~samples], stop[~samples])
        decisions[samples] = CONTINUE
        return decisions

    def _remembers(self, beliefs: Floats, step: int) -> Bools:
        if step >= len(self.remembered) or not len(known := self.remembered[step]):
            return np.zeros(len(beliefs), bool)
        marks = fingerprints((np.sort(beliefs) if self.exchangeable else beliefs).T)[0]
        nearest = known.take(known.searchsorted(marks - SAME_BELIEF), mode="clip")
        return np.asarray(np.abs(nearest - marks) <= SAME_BELIEF)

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
    # Arbitrary directions in log space, which sum to zero so that the scale drops out.
    directions = np.sin(np.array([[1.0], [2.0]]) * np.arange(1, len(points) + 1) ** 2)
    directions -= directions.sum(axis=1, keepdims=True) / len(points)
    return np.asarray(directions @ np.log(points + floor * (np.ones(len(points)) @ points)))


def from_plans(payoffs: Floats, plans: Floats, nodes: Floats, stationary: bool) -> Policy:
    """The rule of the (steps, m, N) plans made for `nodes`: thresholds, if it has that form."""
    if payoffs.shape == (2, 2) and (payoffs.diagonal() >= payoffs[:, ::-1].diagonal()).all():
        # Choice 1 is choice 0 with the hypotheses swapped.
        upper = _least_log_odds(payoffs, plans, stationary)
        lower = -_least_log_odds(payoffs[::-1, ::-1], plans[:, ::-1], stationary)
        if not np.isnan([lower, upper]).any():
            return thresholds_from_log_odds(np.minimum(lower, upper), upper)
    kept = tuple(frozen(step[:, _needed(payoffs, step, nodes)]) for step in plans)
    return RegionPolicy(frozen(payoffs), kept, stationary)


def thresholds_from_log_odds(lower: Floats, upper: Floats) -> ThresholdPolicy:
    """Infinite log-odds mean that the choice is never made."""
    return ThresholdPolicy(
        np.where(lower == -np.inf, lower, special.expit(lower)),
        np.where(upper == np.inf, upper, special.expit(upper)),
    )


def _beats(plans: Floats, beliefs: Floats, stop: Floats) -> Bools:
    """Whether any plan gains more than `stop`, at each belief."""
    beaten = np.empty(len(stop), bool)
    for part in chunks(len(stop), max(_BLOCK // plans.shape[1], 16)):
        # A maximum is fastest along whichever axis is long in memory.
        gains = beliefs[part] @ plans if plans.shape[1] > 64 else (plans.T @ beliefs[part].T).T
        beaten[part] = gains.max(axis=1) > stop[part]
    return beaten


def _needed(payoffs: Floats, plans: Floats, nodes: Floats) -> Bools:
    """Drop plans that beat an answer only where a plan on the edge of its region does too."""
    if plans.shape[1] <= _MOST_UNPRUNED:
        return np.ones(plans.shape[1], bool)
    needed = np.zeros(plans.shape[1], bool)
    for answer in payoffs.T:
        leads = plans - answer[:, None]
        on_edge = np.abs((leads * nodes).sum(axis=0)).argsort()[:_RIVALS]
        rest = np.arange(len(needed))
        for rivals in np.split(on_edge, [1, 3, 9]):
            # A plan is redundant if some multiple of a rival's leads is nowhere below its own.
            own, theirs = leads.take(rest, axis=1)[:, None], leads.take(rivals, axis=1)[..., None]
            multiple = (own * np.where(theirs > 0, 1 / theirs, 0)).max(axis=0, initial=0)
            rest = rest[(own > multiple * theirs + 1e-15 * np.abs(own)).any(axis=0).all(axis=0)]
        needed[rest] = needed[on_edge] = True
    return needed


def _least_log_odds(payoffs: Floats, plans: Floats, stationary: bool) -> Floats:
    """By step, the log-odds from which choice 0 is best; NaN if it is best only in the middle."""
    # Choice 0 beats choice 1 from the odds `even`, and a plan where odds * lead >= lag.
    even = (payoffs[1, 1] - payoffs[1, 0]) / max(payoffs[0, 0] - payoffs[0, 1], 1e-300)
    lead, lag = payoffs[0, 0] - plans[:, 0], plans[:, 1] - payoffs[1, 0]
    odds = np.where(lag > 0, lag / np.maximum(lead, 0), 0).max(axis=1, initial=even)
    most = np.where(lead < 0, lag / lead, np.inf).min(axis=1)
    odds = np.where(most == np.inf, odds, np.where(most <= odds, np.inf, np.nan))
    return np.log(odds if stationary else np.append(odds, even))
