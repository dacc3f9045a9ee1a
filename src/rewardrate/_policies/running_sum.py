"""Boundaries on the running sum: the optimal rule for normal observations of one variance."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints, as_count, row_max
from rewardrate._policies.base import CONTINUE, Policy, best_choice, scaled_beliefs
from rewardrate._sums import RunningSum


@dataclass(frozen=True, eq=False, repr=False)
class RunningSumPolicy(Policy):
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
        """Edges on the standardised sum after `step` observations, and the decisions between."""
        step = min(step, self.settles_at)
        return self.edges[step], self.decisions[step]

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
        return np.asarray(np.column_stack([ends[:-1], ends[1:]])[decisions == CONTINUE])

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        decisions, reachable = self._at_step(log_beliefs, step)
        if reachable.all():
            return decisions
        rest = np.flatnonzero(~reachable)
        steps = self.statistic.steps(log_beliefs[rest]) if self.stationary else None
        if steps is not None:
            whole = np.where(np.abs(steps - steps.round()) < 1e-4, steps.round(), -1).astype(int)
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
        return np.where(samples, CONTINUE, best_choice(beliefs, self.payoffs)), row_max(
            misfit
        ) < 1e-7

    @cached_property
    def _elsewhere(self) -> Policy:
        return self.solve_elsewhere()

    @property
    def hypothesis_count(self) -> int:
        return len(self.payoffs)

    @property
    def settles_at(self) -> int:
        return len(self.edges) - 1

    def _rows(self) -> dict[str, str]:
        count, choices = self.payoffs.shape
        return {
            "rule": f"boundaries on the running sum, {choices} choices among {count} hypotheses",
            "samples": f"at most {self.settles_at}",
        }
