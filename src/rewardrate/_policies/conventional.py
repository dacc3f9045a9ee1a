"""The rules in common use, to compare with the optimum or to fit to behaviour."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, Ints, as_count, as_floats, as_number, frozen, quiet
from rewardrate._display import brief
from rewardrate._observations import Normal
from rewardrate._policies.base import CONTINUE, TIE, Policy, best_choice, scaled_beliefs
from rewardrate._policies.running_sum import SumPolicy
from rewardrate._policies.threshold import as_pairs_by_step, decide_between, pair_rows
from rewardrate._sums import RunningSum
from rewardrate._task import Task, as_payoff_matrix, check_task


@dataclass(frozen=True, eq=False, init=False, repr=False)
class MSPRTPolicy(Policy):
    """The multi-hypothesis SPRT: stop when the top posterior reaches a level, and choose it.

    Parameters
    ----------
    level : float
        A probability.
    rewards : (m, choices) array, optional
        For tasks whose choices are not their hypotheses. The posterior of a choice is then that
        of the hypotheses under which it is the best rewarded.

    Examples
    --------
    >>> import rewardrate as rr
    >>> policy = rr.MSPRTPolicy(0.9)
    >>> policy.decide([0.04, 0.9, 0.06])
    1
    >>> policy.decide([0.1, 0.8, 0.1]) == rr.CONTINUE
    True
    """

    level: float
    rewards: Floats | None

    def __init__(self, level: float, rewards: ArrayLike | None = None) -> None:
        level = as_number("level", level)
        if level > 1:
            raise ValueError(f"level is {level:g}; it is a posterior probability, in [0, 1]")
        vars(self).update(level=level, rewards=_as_rewards(rewards))

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        # The odds against the top choice are summed directly, to stay exact at levels near 1.
        beliefs = scaled_beliefs(log_beliefs)
        if self.rewards is None:
            choices = _most_likely(beliefs)
            beliefs[np.arange(len(choices)), choices] = 0
            against = beliefs @ np.ones(beliefs.shape[1])
        else:
            choices = best_choice(beliefs, self._right)
            chosen = np.arange(len(choices)), choices
            against = (beliefs @ (1 - self._right))[chosen] / (beliefs @ self._right)[chosen]
        return np.where(against * self.level <= (1 - self.level) * (1 + TIE), choices, CONTINUE)

    @cached_property
    def _right(self) -> Floats:
        assert self.rewards is not None
        return best_rewarded(self.rewards)

    @property
    def hypothesis_count(self) -> int | None:
        return None if self.rewards is None else len(self.rewards)

    @property
    def settles_at(self) -> int:
        return 0

    def _rows(self) -> dict[str, str]:
        return {"level": brief(self.level)}


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FixedSamplePolicy(Policy):
    """Take a fixed number of observations, then choose.

    Parameters
    ----------
    samples : int
    rewards : (m,) or (m, choices) array, optional
        The rule makes the choice with the highest expected reward. Without `rewards`, that is the
        most probable hypothesis.

    Examples
    --------
    >>> import rewardrate as rr
    >>> policy = rr.FixedSamplePolicy(10)
    >>> policy.decide([0.01, 0.99], step=9) == rr.CONTINUE
    True
    >>> policy.decide([0.4, 0.6], step=10)
    1
    """

    samples: int
    rewards: Floats | None

    def __init__(self, samples: int, rewards: ArrayLike | None = None) -> None:
        vars(self).update(samples=as_count("samples", samples), rewards=_as_rewards(rewards))

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        if step < self.samples:
            return np.full(len(log_beliefs), CONTINUE)
        beliefs = scaled_beliefs(log_beliefs)
        return _most_likely(beliefs) if self.rewards is None else best_choice(beliefs, self.rewards)

    @property
    def hypothesis_count(self) -> int | None:
        return None if self.rewards is None else len(self.rewards)

    @property
    def settles_at(self) -> int:
        return self.samples

    def _rows(self) -> dict[str, str]:
        return {"samples": str(self.samples)}


@dataclass(frozen=True, eq=False, init=False, repr=False)
class SumThresholdPolicy(SumPolicy):
    """The drift-diffusion rule: sample while the sum of the observations is between two bounds.

    The rule chooses 0 at or above `upper`, and 1 at or below `lower`.

    Parameters
    ----------
    task : Task
        Its hypotheses, any number of them, must be normals of one variance. The rule reads the sum
        off the belief, so it is for tasks with these hypotheses and this prior.
    lower, upper : float or 1-D array
        In the unit of the observations. Arrays give the bounds after 0, 1, 2, ... observations,
        and their last entries hold from then on.

    Examples
    --------
    >>> import rewardrate as rr
    >>> from scipy import stats
    >>> drifts = [0.4, 0.1, -0.1, -0.4]
    >>> task = rr.Task([stats.norm(d, 1) for d in drifts], rewards=[[1, 0], [1, 0], [0, 1], [0, 1]])
    >>> policy = rr.SumThresholdPolicy(task, -3, 3)
    >>> rr.replay(task, policy, [1.5, -0.5, 2.0, 0.3]).samples
    3
    >>> policy.boundaries_at(5)
    array([[-3.,  3.]])
    """

    lower: Floats
    upper: Floats
    statistic: RunningSum
    _tie: float
    """`TIE`, as a distance on the standardised sum."""

    @quiet
    def __init__(self, task: Task, lower: ArrayLike, upper: ArrayLike) -> None:
        check_task(task)
        model = task.observations
        if not isinstance(model, Normal) or np.ptp(model.means[task.prior > 0]) == 0:
            raise ValueError(
                f"the task's hypotheses are {model!r}; bounds on a sum need normals of one "
                "variance, with at least two different means that the prior allows"
            )
        pairs = as_pairs_by_step(lower, upper, "sums of the observations")
        statistic = RunningSum.of(model, task.prior)
        vars(self).update(lower=pairs[:, 0], upper=pairs[:, 1], statistic=statistic)
        vars(self).update(_tie=TIE / float(np.ptp(statistic.drifts)))

    def regions(self, step: int) -> tuple[Floats, Ints]:
        index = min(step, self.settles_at)
        bounds = np.array([self.lower[index], self.upper[index]])
        return self.statistic.from_data(bounds, step), np.array([1, CONTINUE, 0])

    def decide_log(self, log_beliefs: Floats, step: int) -> Ints:
        low, high = self.regions(step)[0].tolist()
        sums = self.statistic.sums(log_beliefs, step)
        return decide_between(sums, low + self._tie, high - self._tie)

    @property
    def settles_at(self) -> int:
        """The step from which the bounds on the sum no longer change."""
        return len(self.lower) - 1

    def _rows(self) -> dict[str, str]:
        return pair_rows(self.lower, self.upper)


def best_rewarded(rewards: Floats) -> Floats:
    """(m, choices): 1 where a choice is right under a hypothesis, and 0 where it is wrong."""
    return np.asarray(rewards == rewards.max(axis=1, keepdims=True), float)


def _most_likely(scaled: Floats) -> Ints:
    return np.asarray((scaled >= 1 - TIE).argmax(axis=1))


def _as_rewards(rewards: ArrayLike | None) -> Floats | None:
    if rewards is None:
        return None
    array = as_floats("rewards", rewards)
    return frozen(as_payoff_matrix("rewards", array, len(array))) if array.ndim else None
