"""Rules that are boundaries on the running sum, for normal observations of one variance."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints, as_count, row_max
from rewardrate._policies.base import CONTINUE, Policy, best_choice, scaled_beliefs
from rewardrate._sums import RunningSum

_SAME_STEP = 1e-4  # how near to a whole number the step that a belief implies must be
_REACHABLE = 1e-7  # how near a belief must be to one that some sum gives


class SumPolicy(Policy):
    """Any rule that decides by where the sum of the observations lies."""

    statistic: RunningSum

    @abstractmethod
    def regions(self, step: int) -> tuple[Floats, Ints]:
        """The edges on the standardised sum, and the decisions below, between and above them."""

    def boundaries_at(self, step: int) -> Floats:
        """The ranges of the sum of `step` observations in which the rule samples again.

        Returns
        -------
        (ranges, 2) array
            The lower and upper end of each range. With two choices there is one range, or none
            once the boundaries have met.

        Examples
        --------
        >>> import rewardrate as rr
        >>> from scipy import stats
        >>> task = rr.Task(
        ...     [stats.norm(drift) for drift in (0.4, 0.1, -0.1, -0.4)],
        ...     rewards=[[1, 0], [1, 0], [0, 1], [0, 1]],
        ...     non_decision_time=100,
        ... )
        >>> rr.maximize_reward_rate(task).policy.boundaries_at(10).round(1)
        array([[-3.4,  3.4]])
        """
        step = as_count("step", step)
        edges, decisions = self.regions(step)
        ends = self.statistic.to_data(np.concatenate([[-np.inf], edges, [np.inf]]), step)
        lower, upper = ends[:-1], ends[1:]
        return np.asarray(
            np.column_stack([lower, upper])[(decisions == CONTINUE) & (lower < upper)]
        )

    def thresholds_at(self, step: int) -> tuple[float, float]:
        raise ValueError(
            "this rule is stated on the running sum, so it has no pair of thresholds on the "
            "belief; ask boundaries_at(step) instead"
        )

    @property
    def hypothesis_count(self) -> int:
        return len(self.statistic.drifts)


@dataclass(frozen=True, eq=False, repr=False)
class RunningSumPolicy(SumPolicy):
    """Sample while the sum of the observations lies between boundaries that move with the step.

    Solvers return this rule; it is not built by hand. The boundaries cover every belief that the
    task's prior can lead to. Other beliefs get a coarser rule, which is solved when first needed.
    """

    statistic: RunningSum
    payoffs: Floats
    edges: tuple[Floats, ...]
    decisions: tuple[Ints, ...]
    stationary: bool
    """Whether the step matters only through the belief."""
    solve_elsewhere: Callable[[], Policy]

    def regions(self, step: int) -> tuple[Floats, Ints]:
        step = min(step, self.settles_at)
        return self.edges[step], self.decisions[step]

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        decisions, reachable = self._at_step(log_beliefs, step)
        if reachable.all():
            return decisions
        # A stationary rule also knows the beliefs that occur at other steps than this one.
        rest = np.flatnonzero(~reachable)
        steps = self.statistic.steps(log_beliefs[rest]) if self.stationary else None
        if steps is not None:
            nearest = steps.round()
            whole = np.where(np.abs(steps - nearest) < _SAME_STEP, nearest, -1).astype(int)
            for own in np.unique(whole[(whole >= 0) & (whole < len(self.edges))]).tolist():
                rows = rest[whole == own]
                decisions[rows], reachable[rows] = self._at_step(log_beliefs[rows], own)
        if not reachable.all():
            decisions[~reachable] = self._elsewhere.decide_log(log_beliefs[~reachable], step)
        return decisions

    def _at_step(self, log_beliefs: Floats, step: int) -> tuple[Ints, Bools]:
        """The decisions, and which of the beliefs some sum of `step` observations gives."""
        sums = self.statistic.sums(log_beliefs, step)
        beliefs = scaled_beliefs(log_beliefs)
        misfit = np.abs(beliefs - scaled_beliefs(self.statistic.log_beliefs(sums, step)))
        edges, decisions = self.regions(step)
        samples = decisions.take(edges.searchsorted(sums)) == CONTINUE
        reachable = row_max(misfit) < _REACHABLE
        return np.where(samples, CONTINUE, best_choice(beliefs, self.payoffs)), reachable

    @cached_property
    def _elsewhere(self) -> Policy:
        return self.solve_elsewhere()

    @property
    def settles_at(self) -> int:
        return len(self.edges) - 1

    def _rows(self) -> dict[str, str]:
        count, choices = self.payoffs.shape
        return {
            "rule": f"boundaries on the running sum, {choices} choices among {count} hypotheses",
            "samples": f"at most {self.settles_at}",
        }
