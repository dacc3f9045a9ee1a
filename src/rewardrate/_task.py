"""The world in which decisions are made."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, as_floats, as_number, as_prior, frozen, quiet
from rewardrate._deadline import Deadline, FixedDeadline, RandomDeadline, Schedule, as_deadline
from rewardrate._display import Record, brief
from rewardrate._observations import Hypotheses, Observations, as_observations

_LEAST_CHANCE = 1e-280  # below which tolerances on a rate underflow


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Task(Record):
    """Identify one of m hypotheses from a stream of observations, trial after trial.

    A trial in which τ observations are taken lasts min(τ Δ + T0, Θ), plus `intertrial_time`, plus
    `error_delay` after a wrong choice. The choice registers only if τ Δ + T0 < Θ; a miss earns 0.

    Parameters
    ----------
    hypotheses : list of scipy distributions, or (m, K) table
        The distribution of one observation under each hypothesis: all discrete, all continuous,
        or all multivariate normal. A table's symbols are its column indices.
    prior : (m,) array, optional
        The chance of each hypothesis. Uniform by default.
    rewards : float, (m,) array or (m, choices) array
        ``rewards[hypothesis, choice]``. A number or a vector rewards the correct choice only.
    hazard : float, optional
        The chance, in [0, 1), that the deadline falls at the end of any one step.
    non_decision_time : float
        T0, the time from deciding until the choice registers.
    deadline : float or scipy distribution, optional
        The deadline Θ, in place of `hazard`. With neither, there is none.
    intertrial_time : float
        Time added to every trial.
    error_delay : float or (m, choices) array
        Time added after a registered choice. A number applies to every choice that is not the
        best rewarded one under the true hypothesis; a matrix applies as it stands.
    step_duration : float
        Δ, the time that one observation takes. It sets the unit of all times and rates.

    Attributes
    ----------
    observations
        The hypotheses, checked and prepared; accepted wherever `hypotheses` is.
    rewards, error_delay : (m, choices) arrays

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.6, 0.4], [0.4, 0.6]], rewards=[1, 2], hazard=0.01, non_decision_time=10)
    >>> task.rewards
    array([[1., 0.],
           [0., 2.]])
    >>> task.replace(prior=[0.9, 0.1]).prior
    array([0.9, 0.1])
    """

    observations: Observations
    prior: Floats
    rewards: Floats
    hazard: float | None
    non_decision_time: float
    deadline: Deadline
    intertrial_time: float
    error_delay: Floats
    step_duration: float
    _given: dict[str, Any] = field(repr=False)
    """The arguments in the shapes that they came in, so that `replace` can change m."""

    @quiet
    def __init__(
        self,
        hypotheses: Hypotheses,
        *,
        prior: ArrayLike | None = None,
        rewards: ArrayLike = 1.0,
        hazard: float | None = None,
        non_decision_time: float = 0.0,
        deadline: Any = None,
        intertrial_time: float = 0.0,
        error_delay: ArrayLike = 0.0,
        step_duration: float = 1.0,
    ) -> None:
        observations = as_observations(hypotheses)
        count = observations.count
        step = as_number("step_duration", step_duration, positive=True)
        arrays = {
            "prior": None if prior is None else as_prior("prior", prior, count),
            "rewards": as_floats("rewards", rewards),
            "error_delay": as_floats("error_delay", error_delay),
        }
        matrix = as_payoff_matrix("rewards", rewards, count)
        checked_deadline = as_deadline(hazard, deadline, step)
        times = {
            "hazard": None if hazard is None else float(hazard),
            "non_decision_time": as_number("non_decision_time", non_decision_time),
            "intertrial_time": as_number("intertrial_time", intertrial_time),
            "step_duration": step,
        }
        belief = np.full(count, 1 / count) if arrays["prior"] is None else arrays["prior"]
        vars(self).update(
            times,
            observations=observations,
            prior=frozen(belief),
            rewards=frozen(matrix),
            deadline=checked_deadline,
            error_delay=frozen(_delay_matrix(error_delay, matrix)),
            _given=arrays | times | {"deadline": None if deadline is None else checked_deadline},
        )
        if not self.deadline.survival(np.array(self.non_decision_time)) > _LEAST_CHANCE:
            raise ValueError(
                f"non_decision_time is {self.non_decision_time:g}, by when the deadline has surely "
                "passed, so no choice can register; shorten it, or relax the deadline "
                "(both are in the unit of step_duration)"
            )

    def replace(self, **changes: Any) -> Task:
        """A task with some arguments changed. A new `hazard` or `deadline` replaces either."""
        arguments = {"hypotheses": self.observations, **self._given}
        if "hazard" in changes or "deadline" in changes:
            arguments.update(hazard=None, deadline=None)
        return Task(**arguments | changes)

    @property
    def has_deadline(self) -> bool:
        """Whether a trial can end without a choice."""
        return bool(self.hazard) or self._given["deadline"] is not None

    @quiet
    def schedule(self, samples: int) -> Schedule:
        """The chance of registering and the time taken, for 0 to `samples` observations."""
        times = self.non_decision_time + self.step_duration * np.arange(samples + 1)
        added_time = self.deadline.time_between(np.append(0.0, times))
        return Schedule(self.deadline.survival(times), added_time)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in (self.prior, self.rewards, self.error_delay):
            frozen(array)  # numpy's copies are writeable again.

    def _rows(self) -> dict[str, str]:
        rows = {"hypotheses": repr(self.observations), "prior": brief(self.prior)}
        rows["rewards"] = brief(self._given["rewards"])
        if isinstance(self.deadline, FixedDeadline):
            rows["deadline"] = brief(self.deadline.time)
        elif isinstance(self.deadline, RandomDeadline):
            rows["deadline"] = repr(self.deadline.law)
        for name in ("hazard", "non_decision_time", "intertrial_time", "error_delay"):
            if np.any(self._given[name]):
                rows[name] = brief(self._given[name])
        if self.step_duration != 1:
            rows["step_duration"] = brief(self.step_duration)
        return rows


def check_task(task: object) -> None:
    if not isinstance(task, Task):
        raise ValueError(f"task is a {type(task).__name__}; build one with rewardrate.Task(...)")


def as_payoff_matrix(name: str, value: ArrayLike, count: int) -> Floats:
    """``[hypothesis, choice]``; a number or a vector fills the diagonal."""
    array = as_floats(name, value)
    if array.shape in ((), (count,)):
        return np.diag(np.broadcast_to(array, count))
    if array.ndim != 2 or len(array) != count or not array.size:
        raise ValueError(
            f"{name} has shape {array.shape}; give a number, a vector of {count}, or a matrix "
            f"with a row for each of the {count} hypotheses and a column for each choice"
        )
    return array


def _delay_matrix(error_delay: ArrayLike, rewards: Floats) -> Floats:
    delay = as_floats("error_delay", error_delay)
    if delay.shape not in ((), rewards.shape):
        raise ValueError(
            f"error_delay has shape {delay.shape}; give a number, or a matrix of shape "
            f"{rewards.shape} like rewards"
        )
    if delay.min() < 0:
        raise ValueError(f"error_delay contains {delay.min():g}; times must be at least 0")
    return delay if delay.ndim else delay * (rewards < rewards.max(axis=1, keepdims=True))
