"""What a rule earns and how long it takes, once the deadline is applied to its stopping times."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, as_number, frozen, quiet
from rewardrate._costs import as_costs
from rewardrate._display import Record, brief, supported
from rewardrate._errors import ConvergenceError
from rewardrate._policies.base import Policy
from rewardrate._policies.conventional import best_rewarded
from rewardrate._rule_checks import never_stops
from rewardrate._task import Task

_NEVER = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Record):
    """The performance of a rule on a task. Arrays have a row for each true hypothesis.

    Attributes
    ----------
    choice_probabilities : (m, choices) array
        The chance that each choice is made and registers.
    miss_probabilities : (m,) array
        The chance that the deadline comes first.
    mean_samples : (m,) array
        The observations taken before the rule stops or the deadline falls.
    mean_durations : (m,) array
        The length of a trial, `intertrial_time` and `error_delay` included.
    response_times : (steps,) array
        When a choice registers after 0, 1, 2, ... observations.
    response_probabilities : (m, choices, steps) array
        The joint distribution of the choice and the response time.
    error : float
        An estimate of the numerical error: absolute in the probabilities, cumulative ones too,
        and relative in the means.
    reward_rate_error : float
        An estimate of the absolute error in `reward_rate`.
    """

    task: Task
    policy: Policy
    choice_probabilities: Floats
    miss_probabilities: Floats
    mean_samples: Floats
    mean_durations: Floats
    response_times: Floats
    response_probabilities: Floats
    error: float = 0.0
    reward_rate_error: float = 0.0

    @property
    @quiet
    def mean_reward(self) -> float:
        """The expected reward of a trial."""
        return float(self.task.prior @ (self.choice_probabilities * self.task.rewards).sum(axis=1))

    @property
    @quiet
    def mean_duration(self) -> float:
        """The expected length of a trial."""
        return float(self.task.prior @ self.mean_durations)

    @property
    def reward_rate(self) -> float:
        """The long-run reward for each unit of time."""
        if self.mean_duration == 0:
            raise ValueError(
                "policy answers at once and the task adds no time, so there is no rate; "
                "give the task a non_decision_time or an intertrial_time"
            )
        return self.mean_reward / self.mean_duration

    @property
    @quiet
    def accuracy(self) -> float:
        """The chance that a trial ends in a best rewarded choice."""
        right = self.choice_probabilities * best_rewarded(self.task.rewards)
        return float(self.task.prior @ right.sum(axis=1))

    @property
    @quiet
    def mean_response_times(self) -> Floats:
        """(m, choices), given that the choice registers; NaN for one that never does."""
        totals = self.response_probabilities @ self.response_times
        return np.asarray(totals / self.choice_probabilities)

    @quiet
    def bayes_risk(
        self,
        cost: float,
        *,
        error_costs: ArrayLike | None = None,
        deadline_costs: ArrayLike | None = None,
    ) -> float:
        """The expected cost of a trial, with the arguments of `minimize_bayes_risk`."""
        errors, misses = as_costs(self.task, error_costs, deadline_costs)
        shared = min(errors.shape[1], self.choice_probabilities.shape[1])
        if self.choice_probabilities[:, shared:].any():
            raise ValueError(
                f"error_costs has {shared} choices but policy makes others; add their columns"
            )
        risks = (self.choice_probabilities[:, :shared] * errors[:, :shared]).sum(axis=1)
        risks += self.miss_probabilities * misses + as_number("cost", cost) * self.mean_durations
        return float(self.task.prior @ risks)

    @quiet
    def _rows(self) -> dict[str, str]:
        prior, error = self.task.prior, self.error
        samples = float(prior @ self.mean_samples)
        rows = {"policy": type(self.policy).__name__}
        if self.mean_duration:
            rows["reward_rate"] = supported(self.reward_rate, self.reward_rate_error)
        rows["accuracy"] = supported(self.accuracy, max(error, 1e-6))
        if self.task.has_deadline:
            rows["missed"] = supported(float(prior @ self.miss_probabilities), max(error, 1e-6))
        rows["mean samples"] = supported(samples, max(error, 1e-6) * samples)
        rows["mean_duration"] = supported(self.mean_duration, max(error, 1e-6) * self.mean_duration)
        return rows | {"error": brief(float(f"{error:.1g}"))}


def account(task: Task, policy: Policy, stops: Floats, never: Floats) -> Evaluation:
    """Apply the deadline, the delays and the rewards to (steps, m, choices) stopping chances."""
    steps = np.arange(len(stops), dtype=float) * task.step_duration
    registered, added_time = task.schedule(len(stops) - 1)
    sampled = np.append(0.0, task.deadline.survival(steps[1:]))
    # Summed from the end, so that the chance of reaching a late step keeps its digits.
    unfinished = np.maximum(1 - stops.sum(axis=(0, 2)), 0)
    reaching = stops.sum(axis=2)[::-1].cumsum(axis=0)[::-1] + unfinished
    durations, samples = added_time @ reaching, sampled @ reaching
    if never.max() > _NEVER:
        if not task.has_deadline:
            raise never_stops(int(never.argmax()), never.max())
        more_time, more_samples = _wait_out(task, len(stops) - 1)
        durations, samples = durations + never * more_time, samples + never * more_samples
    shown = max(np.count_nonzero(registered), 1)
    responses = (stops[:shown] * registered[:shown, None, None]).transpose(1, 2, 0).copy()
    chosen = responses.sum(axis=2)
    missed = (1 - registered) @ stops.sum(axis=2) + unfinished * task.has_deadline
    durations += task.intertrial_time + (chosen * task.error_delay).sum(axis=1)
    times = task.non_decision_time + steps[:shown]
    arrays = chosen, missed, samples, durations, times, responses
    for array in arrays:
        frozen(array)
    return Evaluation(task, policy, *arrays)


def _wait_out(task: Task, step: int) -> tuple[float, float]:
    """The time and the observations that a trial adds after `step` by lasting to the deadline."""
    length, deadline = task.step_duration, task.deadline
    start = task.non_decision_time + step * length
    if deadline.memoryless:
        alive, after = deadline.survival(np.array([step + 1, step + 2], float) * length)
        count = np.log(1e-17) / np.log(after / alive) if after else 1
        samples = alive / (1 - after / alive) if alive else 0.0
    else:
        counts = 2 ** np.arange(23)
        over = deadline.survival((step + counts.astype(float)) * length) * counts < 1e-10
        if not over[-1]:
            raise ConvergenceError(
                f"policy may never stop, and the deadline may be over {counts[-1]:,} steps away; "
                "give the rule thresholds that the evidence can reach, or truncate the deadline"
            )
        count = counts[np.flatnonzero(~over).max(initial=0) + 1]
        samples = deadline.survival((step + np.arange(1, count + 1, dtype=float)) * length).sum()
    return float(deadline.time_between(np.array([start, start + count * length]))[0]), samples
