"""Beliefs that depend on the data through one running sum, and a rule's regions on that sum.

That holds for any two hypotheses, and for any number from a one-parameter exponential family.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Floats, Ints
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.running_sum import SumPolicy
from rewardrate._policies.threshold import ThresholdPolicy

_PROBE_SPACING = 0.25
_MOST_PROBES = 4096
_SECTIONS = np.linspace(0, 1, 33)
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Line:
    """The log-belief is ``log_prior + sum * slopes + step * offsets``, up to a constant.

    One observation moves the sum by about 1.
    """

    log_prior: Floats
    slopes: Floats
    offsets: Floats

    def log_beliefs(self, sums: Floats, step: int) -> Floats:
        """(N, m)."""
        return np.multiply.outer(sums, self.slopes) + (self.log_prior + step * self.offsets)

    def sums(self, log_beliefs: Floats, step: int) -> Floats:
        """The inverse of `log_beliefs`."""
        possible = np.flatnonzero(np.isfinite(self.log_prior))
        low, high = possible[self.slopes[possible].argsort()[[0, -1]]]
        evidence = log_beliefs[:, [low, high]] - (self.log_prior + step * self.offsets)[[low, high]]
        return np.asarray(
            (evidence[:, 1] - evidence[:, 0]) / (self.slopes[high] - self.slopes[low])
        )


class Regions(NamedTuple):
    """Increasing edges on the sum, and the decisions below, between and above them."""

    edges: Floats
    decisions: Ints


class RegionFinder:
    """A rule's regions at each step: read off the rule if it states them, or else searched for."""

    def __init__(self, policy: Policy, line: Line) -> None:
        self.policy, self.line = policy, line
        self.decisions_asked = 0
        self._stated = policy if isinstance(policy, SumPolicy) and _same_sum(policy, line) else None
        # With equal offsets, a sum stands for the same belief at every step.
        self._steady = np.ptp(line.offsets) <= 1e-14 * np.abs(line.offsets).max()
        self._searched: tuple[float, float, Regions] | None = None

    def at(self, step: int, low: float, high: float, jump: float) -> Regions:
        """The regions, resolved from `low` to `high` and in outline up to `jump` beyond."""
        policy, line = self.policy, self.line
        if self._stated:
            return Regions(*self._stated.regions(step))
        if type(policy) is ThresholdPolicy:
            odds = policy.log_odds[min(step, policy.settles_at)]
            odds = np.where(np.isnan(odds), [-np.inf, np.inf], odds)
            start = line.log_prior + step * line.offsets
            edges = (odds - (start[0] - start[1])) / (line.slopes[0] - line.slopes[1])
            order = 1 if line.slopes[0] > line.slopes[1] else -1
            return Regions(edges[::order], np.array([1, CONTINUE, 0])[::order])
        if not (self._steady and step >= policy.settles_at):
            return self._search(step, low, high, jump)
        if self._searched is None or low < self._searched[0] or high > self._searched[1]:
            low, high = 2 * low - high, 2 * high - low
            self._searched = low, high, self._search(step, low, high, jump)
        return self._searched[2]

    def can_settle(self, step: int) -> bool:
        """Whether regions that are the same as at the step before will stay so."""
        return bool(step > self.policy.settles_at and (self._steady or self._stated))

    def _search(self, step: int, low: float, high: float, jump: float) -> Regions:
        count = min(int((high - low) / _PROBE_SPACING) + 2, _MOST_PROBES)
        beyond = jump * _SECTIONS[1:] ** 2
        probes = np.concatenate([low - beyond[::-1], np.linspace(low, high, count), high + beyond])
        points = probes[None]
        decisions = self._decide(points, step)
        lowest = decisions[0, 0]
        for remaining in range(_ROUNDS, -1, -1):
            changes = decisions[:, 1:] != decisions[:, :-1]
            left, right = points[:, :-1][changes], points[:, 1:][changes]
            if not remaining or not 0 < len(left) <= _MOST_PROBES // len(_SECTIONS):
                break
            points = left[:, None] + (right - left)[:, None] * _SECTIONS
            points[:, -1] = right
            decisions = self._decide(points, step)
        return Regions((left + right) / 2, np.append(lowest, decisions[:, 1:][changes]))

    def _decide(self, sums: Floats, step: int) -> Ints:
        self.decisions_asked += sums.size
        log_beliefs = self.line.log_beliefs(sums.ravel(), step)
        return self.policy.decide_log(log_beliefs, step).reshape(sums.shape)


def _same_sum(policy: SumPolicy, line: Line) -> bool:
    same_slopes = np.array_equal(policy.statistic.drifts, line.slopes)
    return same_slopes and np.array_equal(policy.statistic.log_prior, line.log_prior)
