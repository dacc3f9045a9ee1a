"""The one stopping problem behind every task.

Given that an answer after n observations would still register, and with time costing c, the gain is

    G_n(z) = max( max_i z·(R - c D)_i ,  -c τ_n Σz + s_n Σ_x G_{n+1}(z f(x)) ),

where z is an unnormalised belief, R the rewards, D the delays after each choice, τ_n the time that
one more observation adds, and s_n the chance that the answer after it registers too. G is convex
in z and in c. A whole trial gains ``registered * G_0(prior) - c * fixed_time``.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints
from rewardrate._observations import Normal, Observations
from rewardrate._task import Task

MAX_HORIZON = 50_000
"""The most steps that are solved one by one. What lies beyond them goes into the bounds."""
TRY_MSPRT = (
    "settle for an MSPRTPolicy: tune_policy(task, MSPRTPolicy) seeks its best level, and where "
    "that is too large as well, simulate can compare levels"
)
"""The advice for a task that is too large to solve."""
_NEAR = 6_000  # steps within which a deadline is solved right up to, to show the whole rule
_FIRST_SEARCH = 512  # steps; most horizons are found among these, which are cheap to look at
_PASSED = 1e-11  # the chance of registering at which the deadline counts as past
_NEARLY_PASSED = 1e-4  # the same, if the evidence has also settled the question


@dataclass(frozen=True, eq=False)
class Problem:
    """A task, reduced to what the recursion needs."""

    observations: Observations
    prior: Floats
    rewards: Floats
    delays: Floats
    registered: float
    """The chance that an answer given at once registers."""
    fixed_time: float
    """The mean length of a trial that is answered at once, before any delay."""
    survival: Floats
    """s_n; one entry if `stationary`."""
    step_time: Floats
    """τ_n; one entry if `stationary`."""
    stationary: bool
    can_wait: bool
    """Whether there is a deadline, so that never answering is an option."""
    unbent: int | None
    """If the horizon falls well before the deadline, the steps whose rule it does not affect."""

    @classmethod
    def of(cls, task: Task, rewards: Floats) -> Problem:
        stationary = task.deadline.memoryless
        # Error costs may have other choices than the task, if it has no delays.
        delays = task.error_delay if task.error_delay.any() else np.zeros_like(rewards)
        safe = (rewards >= 0) & (delays == 0)
        horizon, unbent = (1, None) if stationary else _horizon(task, safe)
        registered, added_time = task.schedule(horizon)
        survival = registered[1:] / registered[:-1]
        if stationary and task.has_deadline:  # The faintest hazard must still end a wait.
            survival = np.minimum(survival, np.nextafter(1, 0))
        return cls(
            task.observations,
            task.prior,
            rewards,
            delays,
            float(registered[0]),
            float(added_time[0] + task.intertrial_time),
            survival,
            added_time[1:] / registered[:-1],
            stationary,
            task.has_deadline,
            unbent,
        )

    @cached_property
    def model(self) -> Observations:
        """The observations, at their simplest."""
        return self.observations.sufficient

    @cached_property
    def outcomes(self) -> Floats:
        """(2, m, choices): the reward and the time that follow each answer."""
        return np.array([self.rewards, self.delays])

    @cached_property
    def overlaps(self) -> Floats:
        return _overlaps(self.model)

    @property
    def has_thresholds(self) -> bool:
        """Whether there are two hypotheses, and certainty of each calls for its own answer."""
        if self.rewards.shape != (2, 2):
            return False
        right, wrong = self.rewards.diagonal(), self.rewards[:, ::-1].diagonal()
        return bool(((right > wrong) & (right >= 0) & (self.delays.diagonal() == 0)).all())

    @property
    def time_left(self) -> float:
        """The time that never answering adds."""
        if self.stationary:
            return float(self.step_time[0] / (1 - self.survival[0]))
        return float(self.step_time @ np.append(1, self.survival[:-1].cumprod()))

    def trial_time(self, time: float) -> float:
        """The mean length of a whole trial, under a rule that takes `time` in this problem."""
        return self.fixed_time + self.registered * time

    def certainty_may_wait(self, cost: float) -> bool:
        """Whether some hypothesis has only losing answers, and a deadline to wait for instead."""
        return bool(self.can_wait and self.payoffs(cost).max(axis=1).min() < 0)

    def payoffs(self, cost: float) -> Floats:
        return self.rewards - cost * self.delays

    def scale(self, cost: float) -> float:
        """The size of the payoffs."""
        return float(np.abs(self.payoffs(cost)).max()) or 1.0

    def step(self, index: int) -> tuple[float, float]:
        """s_n and τ_n."""
        row = self.row(index)
        return float(self.survival[row]), float(self.step_time[row])

    def row(self, step: int) -> int:
        """Where arrays that run over the steps keep this one."""
        return 0 if self.stationary else step

    def step_cost(self, cost: float) -> float:
        """About what the first observations cost, in time and in the risk of a miss."""
        survival, time = self.survival[:32].max(), self.step_time[0]
        return float(cost * time + (1 - survival) * self.scale(cost))

    def stop(self, points: Floats, cost: float) -> Floats:
        """The gain from answering now, at the columns of `points`."""
        return np.asarray((self.payoffs(cost).T @ points).max(axis=0))

    def answer(self, points: Floats, cost: float) -> Floats:
        """(2, n): the reward and the time from answering now."""
        choice = (self.payoffs(cost).T @ points).argmax(axis=0)
        return np.asarray((self.outcomes.take(choice, axis=2) * points).sum(axis=1))

    def ceiling(self, points: Floats, cost: float) -> Floats:
        """The gain from learning, at no cost, all that observations could ever tell."""
        payoffs, floor = self.payoffs(cost), 0.0 if self.can_wait else -np.inf
        best = np.maximum(payoffs.max(axis=1), floor)
        shared = np.zeros(points.shape[1:])
        for group in self._twins:
            shared += np.maximum((payoffs[group].T @ points[group]).max(axis=0), floor)
            best[group] = 0
        return np.asarray(best @ points + shared)

    def onward_ceiling(self, beliefs: Floats, cost: float, steps: int | Ints) -> Floats:
        """No rule that samples at these steps gains more. Past the horizon, sampling is free."""
        survival, time = self._padded_schedule[:, steps]
        return np.asarray(survival * self.ceiling(beliefs, cost) - cost * time)

    @cached_property
    def _padded_schedule(self) -> Floats:
        return np.array([np.append(self.survival, 1), np.append(self.step_time, 0)])

    @cached_property
    def _twins(self) -> list[Ints]:
        """The groups of hypotheses that no observation can tell apart."""
        alike = self.model.alike()
        leaders = np.flatnonzero(
            (alike.argmax(axis=1) == np.arange(len(alike))) & (alike.sum(1) > 1)
        )
        return [np.flatnonzero(alike[leader]) for leader in leaders]


def _overlaps(model: Observations) -> Floats:
    """(m, m): Bhattacharyya's coefficients, by which an observation shrinks the chance of error."""
    if isinstance(model, Normal):
        return np.exp(-((np.subtract.outer(model.means, model.means) / model.scale) ** 2) / 8)
    roots = np.sqrt(model.tables(64).poorer)
    return np.asarray(np.minimum(roots @ roots.T, 1))


def _horizon(task: Task, safe: Bools) -> tuple[int, int | None]:
    """The steps to solve: until the deadline has passed, or both it and all doubt nearly have.

    `safe` marks the answers that never lose. Without one, even certainty may wait for the deadline.
    The second result is `Problem.unbent`.
    """
    model = task.observations.sufficient
    alike = model.alike()
    waits = (alike @ ~safe).all(axis=1).any()
    overlap = 1.0 if waits else _overlaps(model)[~alike].max(initial=0.0)
    near, doubt = _near_and_doubt(model)
    for limit in (_FIRST_SEARCH, _NEAR, MAX_HORIZON):
        steps = np.arange(limit + 1)
        alive = task.deadline.survival(task.non_decision_time + task.step_duration * steps)
        alive = alive / alive[0]
        settled = alive * overlap**steps < doubt
        over = (alive < _PASSED) | (settled & (alive < _NEARLY_PASSED))
        # Solve to the deadline if it is near, or if stopping short would not halve the work.
        if over[: near + 1].any() or (over.any() and not settled[: over.argmax() // 2].any()):
            return int(over.argmax()), None
        if limit >= near and settled[: MAX_HORIZON // 2].any():
            reached = max(int(settled.argmax()), 8)
            # A horizon bends thresholds well before it falls, so they get as many steps again.
            return (2 * reached, reached) if model.count == 2 else (reached, None)
    return MAX_HORIZON, None


def _near_and_doubt(model: Observations) -> tuple[int, float]:
    """The steps that are cheap to solve even if no trial reaches them, and a negligible doubt."""
    if model.count == 2:
        return _NEAR, 1e-12
    if isinstance(model, Normal):  # The sums to follow fan out with the means.
        return int(np.clip(_NEAR / max(8 * np.ptp(model.means), 1), 32, _NEAR)), 1e-12
    return _NEAR // 10, 1e-10 if model.exact else 1e-6
