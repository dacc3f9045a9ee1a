"""What every discretisation offers to the solvers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rewardrate._policies.base import Policy
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._stopping.problem import Problem

MAX_LEVELS = 30
"""No ladder is climbed further than this."""


@dataclass(frozen=True, eq=False)
class Solution(ABC):
    """Bounds on G_0(prior) at one cost: ``reward - cost * time ≤ G ≤ upper``."""

    cost: float
    upper: float
    reward: float
    """What a rule that can be followed earns, at least."""
    time: float
    """What the same rule takes, at most."""

    @property
    def lower(self) -> float:
        return self.reward - self.cost * self.time

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @property
    def estimate(self) -> float:
        """The best guess at G. The two bounds usually err by about as much."""
        return (self.lower + self.upper) / 2

    @property
    def rule_gap(self) -> float:
        """The typical gap between the bounds away from the prior, where the rule must be sharp."""
        return 0.0

    @abstractmethod
    def policy(self, cost: float) -> Policy:
        """A rule that gains at least ``reward - cost * time``, at this cost."""


@dataclass(frozen=True, eq=False)
class Level(ABC):
    """One discretisation, on a ladder of ever finer ones."""

    problem: Problem

    @property
    @abstractmethod
    def description(self) -> str:
        """The discretisation, in words."""

    @property
    def certified(self) -> bool:
        """Whether its bounds are proved, up to rounding."""
        return self.problem.model.exact

    @abstractmethod
    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> Solution:
        """Solve, starting from `previous`. Iterations may widen the bounds by `accuracy`."""

    @abstractmethod
    def load(self, solution: Solution) -> float:
        """The work that this level took, as a share of what a default solve may spend."""

    @abstractmethod
    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        """A level whose bounds come nearer to being `goal` apart, if the work allows one.

        `effort` is the most `load` that it may have.
        """


def hold_unbent(policy: Policy, problem: Problem) -> Policy:
    """Keep thresholds as they are from the last step that a horizon of our own leaves unbent."""
    if problem.unbent is None or not isinstance(policy, ThresholdPolicy):
        return policy
    return ThresholdPolicy(policy.lower[: problem.unbent], policy.upper[: problem.unbent])
