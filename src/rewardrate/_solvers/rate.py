"""The maximal reward rate V: the cost of time at which the best rule just breaks even.

The gain of a trial, U(c) = max E[reward - c time], is convex and falls with c, and V is its root
(Dayanik and Yu, Propositions 8 and 9). Any rule's own rate is a lower bound on V. A chord between
upper bounds on U crosses zero at an upper bound on V.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rewardrate._arrays import quiet
from rewardrate._display import Record, supported
from rewardrate._policies.base import Policy
from rewardrate._policies.region import from_plans
from rewardrate._solvers.driver import (
    ROUNDING,
    Answer,
    Settings,
    climb,
    describe_bounds,
    iteration_accuracy,
)
from rewardrate._stopping.level import Level, Solution
from rewardrate._stopping.problem import Problem
from rewardrate._task import Task, check_task

_MAX_STEPS = {"newton": 20, "bisection": 1100}  # halvings enough to span floating point
_FLOOR = 1e-4  # of the rate of perfect knowledge; below it, tolerances are absolute


class SearchStep(NamedTuple):
    """One cost that the search tried."""

    cost: float
    gain: float
    """Σ r_j π_j - W at that cost, on the discretisation of the moment; zero at V."""
    bounds: tuple[float, float]
    """On V, from all steps so far."""


@dataclass(frozen=True, eq=False, repr=False)
class RewardRate(Record):
    """The maximal reward rate, and the rule that earns it.

    Attributes
    ----------
    rate : float
        V, in reward per unit of time.
    bounds : (float, float)
        They contain the true V. From the prior, `policy` earns at least the lower one.
    policy : Policy
    certified : bool
        Whether the bounds are proved, up to rounding, or include a conservative estimate.
    expected_reward, expected_time : float
        Of one trial under the best rule; they break even at the cost V (Corollary 10).
    bracket : (float, float)
        l0 and u0: the rate of guessing at once, and of perfect knowledge in the shortest trial.
    history : tuple of (cost, gain, bounds) records
        Every cost that the search tried.
    discretisation : str
    task : Task
    """

    rate: float
    bounds: tuple[float, float]
    policy: Policy
    certified: bool
    expected_reward: float
    expected_time: float
    bracket: tuple[float, float]
    history: tuple[SearchStep, ...]
    discretisation: str
    task: Task

    def _rows(self) -> dict[str, str]:
        low, high = self.bounds
        return {
            "rate": supported(self.rate, high - low),
            "bounds": describe_bounds(self.bounds, self.certified),
            "a trial": f"earns {self.expected_reward:.3g} in {self.expected_time:.3g}",
            **self.policy._rows(),
            "discretisation": self.discretisation,
        }


@quiet
def maximize_reward_rate(
    task: Task,
    *,
    rtol: float | None = None,
    resolution: int | None = None,
    method: Literal["newton", "bisection"] = "newton",
) -> RewardRate:
    """The most reward that any rule earns per unit of time: Dayanik and Yu's V.

    Parameters
    ----------
    task : Task
    rtol : float, optional
        The relative width of the bounds, which is then met. By default the solver aims at 1e-6
        within a fixed amount of work, and accepts no more than 1e-2. For rates below 1e-4 of
        what perfect knowledge would earn, the width is relative to that.
    resolution : int, optional
        In place of `rtol`: use the plain simplex grid with this many intervals on an edge.
    method : "newton" or "bisection"
        How to search for the cost that breaks even. With `resolution`, bisection is the paper's
        Figure 1 as written.

    Returns
    -------
    RewardRate

    Raises
    ------
    ConvergenceError
        If the bounds stay too wide. Its ``best`` is the result with the tightest ones.

    Examples
    --------
    >>> import rewardrate as rr
    >>> from scipy import stats
    >>> hypotheses = [stats.norm(0.25, 1), stats.norm(-0.25, 1)]
    >>> best = rr.maximize_reward_rate(rr.Task(hypotheses, hazard=0.001, non_decision_time=200))
    >>> f"{best.rate:.7f}", [round(level, 4) for level in best.policy.thresholds]
    ('0.0038327', [0.0616, 0.9384])
    """
    check_task(task)
    if not isinstance(method, str) or method not in _MAX_STEPS:
        raise ValueError(f"method is {method!r}; choose 'newton' or 'bisection'")
    settings = Settings.of(rtol, resolution)
    search = _Search(task, settings, method)
    level = settings.first_level(search.problem, search.start, search.size)
    return climb(level, settings, search.settle, search.finish)


class _Tangent(NamedTuple):
    """One solve, carried along its rule's tangent to where a trial's gain would be zero."""

    cost: float
    time: float
    """Of a whole trial; the tangent's slope."""
    root: float
    """From the upper bound on the gain: Newton's step."""
    estimate: float
    earned: float
    """From the lower bound: the rate of the rule that was found."""

    @classmethod
    def of(cls, problem: Problem, cost: float, solution: Solution) -> _Tangent:
        time = problem.trial_time(solution.time)
        rounding = ROUNDING * problem.scale(cost)
        fixed, unit = cost * problem.fixed_time / problem.registered, time / problem.registered
        gains = solution.upper + rounding, solution.estimate, solution.lower - rounding
        return cls(cost, time, *(cost + (gain - fixed) / unit for gain in gains))


class _Search:
    """The root search. It lives for one call, and carries what it has learnt up the ladder.

    `low` and `high` are the bounds on V so far, and `shortest` the least mean length of a trial.
    """

    def __init__(self, task: Task, settings: Settings, method: str) -> None:
        self.task, self.settings, self.method = task, settings, method
        self.problem = problem = Problem.of(task, task.rewards)
        rewards, delays = problem.registered * task.prior @ problem.outcomes
        first_step = problem.registered * problem.step(0)[1]
        self.shortest = problem.fixed_time + min(float(delays.min()), first_step)
        if self.shortest <= 0:
            raise ValueError(
                "a trial can take no time at all, so rates have no limit; give the task a "
                "non_decision_time or an intertrial_time above 0"
            )
        guess = float((rewards / (problem.fixed_time + delays)).max())
        perfect = problem.registered * float(problem.ceiling(task.prior[:, None], 0.0)[0])
        if perfect <= 0 and guess < 0 and not problem.can_wait:
            raise ValueError(
                "every answer loses and there is no deadline, so a slower rule is always better "
                "and none is best; raise the rewards, or give the task a deadline"
            )
        knowing = float(task.prior @ task.rewards.max(axis=1).clip(0))
        self.bracket = max(guess, 0.0), knowing / self.shortest
        self.low, self.high = max(guess, 0.0), max(perfect / self.shortest, guess)
        usual = (perfect or problem.registered * problem.scale(0.0)) / (self.shortest + first_step)
        self.floor = _FLOOR * usual
        self.start = max(0.4 * self.low + 0.6 * self.high, 0.0 if problem.can_wait else self.floor)
        self.size = max(self.start, self.floor) * self.shortest / problem.registered
        self.gains = [(0.0, perfect)]  # costs, and upper bounds on the gain at each
        self.history: list[SearchStep] = []

    def settle(self, level: Level, last: Answer | None) -> Answer:
        """Find this level's root, as closely as its own error makes worthwhile."""
        problem = self.problem
        if not level.certified:  # Estimates from coarser levels are not to be leant on.
            del self.gains[1:]
            self.high = max(self.gains[0][1] / self.shortest, self.bracket[0])
        if last:
            left, right, solution, unit = last.low, last.high, last.solution, last.unit
            cost = max(last.estimate, 0.0 if problem.can_wait else self.floor / 1e3)
        else:
            (left, right), solution, unit = self.bracket, None, self.shortest / problem.registered
            cost = self.start
        if self.method == "bisection":
            cost = (left + right) / 2 or cost
        for _ in range(_MAX_STEPS[self.method]):
            wanted = self.settings.target * max(min(cost, self.high), self.floor)
            solution = level.solve(cost, iteration_accuracy(problem, cost, wanted * unit), solution)
            tangent = _Tangent.of(problem, cost, solution)
            self._record(tangent)
            unit = tangent.time / problem.registered
            low = max(tangent.earned, 0.0) if problem.can_wait else tangent.earned
            if self._settled(tangent, low, wanted):
                break
            if tangent.root > cost:
                left = max(left, cost)
            else:
                right = min(right, cost)
            cost = self._next_cost(tangent, left, right, wanted)
        assert solution
        high = max(self.high, low)
        estimate = min(max(tangent.estimate, low), high)
        return Answer(
            level.description, level.certified, solution, low, high, estimate, self.floor, unit
        )

    def _settled(self, tangent: _Tangent, low: float, wanted: float) -> bool:
        """Whether another step would be lost in the level's own error, or in the width `wanted`."""
        cost, root = tangent.cost, tangent.root
        step, spread = abs(max(root, 0.0) - cost), root - tangent.earned
        if self.settings.resolution:
            return step <= max(spread / 100, wanted / 10)
        if self.high - low <= self.settings.target * max(low, self.floor):
            # The bounds will do; the cost need only be near enough for the rule to be sharp.
            return bool(step <= 10 * wanted**0.75 * max(cost, self.floor) ** 0.25)
        near = step <= max(wanted / 100, spread / (1 if spread > wanted else 100))
        proved = self.high - root <= max(wanted / 100, spread / 4)
        return near and (proved or step <= 1e-15 * cost)

    def _next_cost(self, tangent: _Tangent, left: float, right: float, wanted: float) -> float:
        # Newton's steps close in from below; ending just above the root proves it is there.
        newton = max(tangent.root + wanted / 200, self.low)
        inside = min(left, self.low) <= newton <= max(right, self.high)
        # At a cost of zero a rule may never stop, so that is approached by degrees.
        cheaper = tangent.cost / 8
        if self.method == "bisection" or not inside:
            return (left + right) / 2 or cheaper
        return newton if newton > wanted or self.problem.can_wait else cheaper

    def _record(self, tangent: _Tangent) -> None:
        """Tighten the bounds on V: by the rule's own rate, and by chords that cross zero."""
        cost = tangent.cost
        upper = (tangent.root - cost) * tangent.time
        self.gains.append((cost, upper))
        self.low = max(self.low, tangent.earned)
        self.high = min(self.high, cost + max(upper, 0) / self.shortest)
        for other, gain in self.gains:
            if (gain > 0) != (upper > 0) and (other < cost) == (gain > 0):
                self.high = min(self.high, cost + upper * (other - cost) / (upper - gain))
        estimate = (tangent.estimate - cost) * tangent.time
        self.history.append(SearchStep(cost, estimate, (self.low, max(self.high, self.low))))

    def finish(self, answer: Answer) -> RewardRate:
        problem, solution = self.problem, answer.solution
        reward = problem.registered * solution.reward
        time = problem.trial_time(solution.time)
        if answer.low > 0 or not problem.can_wait:
            # Were time free, the rule would never stop.
            policy = solution.policy(answer.low if answer.low > 0 else solution.cost)
        else:  # Never answering earns nothing, and nothing better is known.
            endless = np.full((1, len(problem.prior), 1), 2 * problem.scale(0.0))
            policy = from_plans(problem.rewards, endless, problem.prior[:, None], True)
            reward = 0.0
            time = problem.trial_time(problem.time_left)
        return RewardRate(
            float(answer.estimate),
            (float(answer.low), float(answer.high)),
            policy,
            answer.certified,
            float(reward),
            float(time),
            self.bracket,
            tuple(self.history),
            answer.discretisation,
            self.task,
        )
