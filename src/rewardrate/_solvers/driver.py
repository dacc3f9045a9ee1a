"""Climb the ladder of discretisations until the bounds are tight. All failure is decided here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from rewardrate._arrays import as_count, as_number
from rewardrate._display import interval
from rewardrate._errors import ConvergenceError
from rewardrate._stopping.ladder import first_level
from rewardrate._stopping.level import MAX_LEVELS, Level, Solution
from rewardrate._stopping.problem import TRY_MSPRT, Problem
from rewardrate._stopping.simplex_level import SimplexLevel

DEFAULT_RTOL = 1e-6
WORST_DEFAULT = 1e-2
ROUNDING = 5e-14
"""What the bounds allow for floating point, relative to the payoffs."""
_FINEST_RTOL = 1e-12
_BUDGET = 1.6  # the loads of all levels, of which none exceeds 1
_LAST_EFFORT = 2.5  # the load of one more level, after a near miss
_NEAR_MISS = 5  # times the width required

_Result = TypeVar("_Result")


class Answer(NamedTuple):
    """What is known of the risk or the rate after one level, without that level's matrices."""

    discretisation: str
    certified: bool
    solution: Solution
    low: float
    high: float
    estimate: float
    floor: float
    """Below this size, tolerances are absolute."""
    unit: float
    """The change in the stopping problem's gain that moves the answer by 1."""

    @property
    def width(self) -> float:
        """Of the bounds, relative to the smallest size that they allow."""
        return (self.high - self.low) / max(self.low, -self.high, self.floor)


@dataclass(frozen=True)
class Settings:
    """The numerical settings of a solve, checked."""

    rtol: float | None
    resolution: int | None

    @classmethod
    def of(cls, rtol: Any, resolution: Any) -> Settings:
        if rtol is not None and resolution is not None:
            raise ValueError("rtol and resolution both set the accuracy; give only one")
        if rtol is not None and not 0 < (rtol := as_number("rtol", rtol)) < 1:
            raise ValueError(f"rtol is {rtol:g}; give a relative width between 0 and 1")
        return cls(
            rtol, None if resolution is None else as_count("resolution", resolution, minimum=1)
        )

    @property
    def hopeless(self) -> bool:
        """Whether rounding alone is wider than `rtol`, so that extra work would be wasted."""
        return self.rtol is not None and self.rtol < _FINEST_RTOL

    @property
    def target(self) -> float:
        return DEFAULT_RTOL if self.hopeless or self.rtol is None else self.rtol

    def first_level(self, problem: Problem, cost: float, size: float) -> Level:
        """`size` is about that of the answer, in units of the stopping problem's gain."""
        if self.resolution:
            return SimplexLevel.plain(problem, self.resolution)
        return first_level(problem, cost, self.target * size)


def iteration_accuracy(problem: Problem, cost: float, goal: float) -> float:
    """How much a level's iterations may add to bounds on the gain that should end `goal` apart."""
    return min(goal / 15, 1e-4 * problem.scale(cost))


def describe_bounds(bounds: tuple[float, float], certified: bool) -> str:
    return f"{interval(*bounds)}, {'proved' if certified else 'estimated'}"


def climb(
    level: Level,
    settings: Settings,
    settle: Callable[[Level, Answer | None], Answer],
    finish: Callable[[Answer], _Result],
) -> _Result:
    """`settle` gives the answer on one level, from the last one; `finish` makes it a result."""
    target, budget, spent = settings.target, _BUDGET, 0.0
    required = settings.rtol or WORST_DEFAULT
    best = answer = settle(level, None)
    if settings.resolution:
        return finish(answer)
    for _ in range(MAX_LEVELS):
        goal = 0.9 * target * max(abs(answer.estimate), answer.floor) * answer.unit
        # A rate of exactly 0 is earned by waiting, which no finer level can sharpen.
        if answer.width <= target and (answer.solution.rule_gap <= 4 * goal or not answer.high):
            break
        spent += level.load(answer.solution)
        effort = min(budget - spent, 1)
        finer = level.refine(answer.solution, goal, effort) if effort > 0 else None
        if not finer and required < best.width < _NEAR_MISS * required and budget:
            # So near a miss deserves one larger try.
            finer = level.refine(answer.solution, goal * required / target, _LAST_EFFORT)
            budget = 0
        if not finer:
            break
        level = finer
        answer = settle(level, answer)
        if answer.width <= max(best.width, target):
            best = answer
    if best.width > required:
        raise ConvergenceError(_why_too_wide(best, settings), finish(best))
    return finish(best)


def _why_too_wide(best: Answer, settings: Settings) -> str:
    asked = f"{WORST_DEFAULT:g} is the most allowed"
    if settings.rtol:
        asked = f"rtol is {settings.rtol:g}"
    if settings.hopeless:
        return (
            f"{asked}, but floating point cannot go past {_FINEST_RTOL:g}. Pass a larger rtol; "
            f"this error's .best holds bounds that are {best.width:.1e} wide"
        )
    advice = "Pass a larger rtol, or use fewer hypotheses, symbols or steps"
    if best.width >= 1:  # No rtol allows this.
        advice = f"Use fewer hypotheses, symbols or steps, or {TRY_MSPRT}"
    return (
        f"the bounds are {best.width:.1e} wide at the limit of work ({best.discretisation}), "
        f"and {asked}. {advice}; this error's .best holds the result so far"
    )
