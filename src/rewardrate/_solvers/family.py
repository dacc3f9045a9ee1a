"""Two hypotheses: one family of solves over the cost gives the rate at every prior and delay.

With a constant hazard the stopping problem does not involve the non-decision time; that only scales
and shifts its gain. Costs are added where cubic interpolation fails to predict a solve.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rewardrate._arrays import Floats
from rewardrate._solvers.driver import WORST_DEFAULT, Settings
from rewardrate._stopping.grid_level import GridSolution
from rewardrate._stopping.lattice_level import MOST_SYMBOLS, LatticeLevel
from rewardrate._stopping.problem import Problem

_MAX_SOLVES = 3_000
_NUDGE = 1e-6  # the relative change in cost over which the thresholds' slopes are measured
_ROUNDING = 1e-13  # of a rate, relative


class Cells(NamedTuple):
    """Each field has a last pair of axes (priors, times)."""

    rate: Floats
    bounds: Floats
    thresholds: Floats
    """NaN, like the rest, where the family could not settle the cell."""


class _Sample(NamedTuple):
    """One solve, read at every prior."""

    level: LatticeLevel
    solution: GridSolution
    upper: Floats
    outcome: Floats
    """(2, priors): the reward and time of sampling first."""
    curve: Floats
    """(2, priors + 2): the gain from sampling first, then the thresholds; and their slopes."""


def solve_family(
    problem: Problem, priors: Floats, registered: Floats, fixed_time: Floats, settings: Settings
) -> Cells:
    """The rates at (P, 2) priors, for trials that differ only in `registered` and `fixed_time`."""
    from scipy.interpolate import CubicHermiteSpline

    points, delay = priors.T.copy(), fixed_time / registered
    rewards, delays = priors @ problem.outcomes
    guess = (rewards[..., None] / (delays[..., None] + delay)).max(axis=1)
    perfect = problem.ceiling(points, 0.0)[:, None] / delay
    # The costs that are solved span every cell's rate, short of the very lowest.
    first, last = max(guess.min(), perfect.min() / 20) * (1 - 1e-9), perfect.max() * (1 + 1e-9)
    lattice_rtol = settings.target * (0.4 if settings.rtol else 1)
    wanted = np.geomspace(first, last, 2 + int(2 * np.log(last / first)))
    samples: dict[float, _Sample] = {}
    surprises: dict[float, Floats] = {}  # the spline's last error, by each interval's lower end
    spline, rows = None, np.arange(len(priors))[:, None]
    while len(wanted) and len(samples) < _MAX_SOLVES:
        for cost in wanted.tolist():
            below = max((known for known in samples if known < cost), default=None)
            cheaper = samples[below] if spline and below else None
            least = cost * float(delay.min())
            samples[cost] = _sample(problem, points, cost, lattice_rtol, least, cheaper)
            surprises[cost] = np.full(len(priors) + 2, np.inf)
            if spline and below:
                misses = np.abs(samples[cost].curve - [spline(cost), spline(cost, 1)])
                surprises[cost] = surprises[below] = misses[0] + misses[1] * (cost - below) / 4
        costs = np.array(sorted(samples))
        ordered = [samples[cost] for cost in costs.tolist()]
        spline = CubicHermiteSpline(costs, *np.stack([sample.curve for sample in ordered], axis=1))
        low, high = _bounds(costs, ordered, guess, delay)
        interval = (costs.searchsorted(low, side="right") - 1).clip(0, len(costs) - 2)
        surprise = np.array([surprises[cost] for cost in costs.tolist()])
        loose = high - low > settings.target * low
        if not settings.rtol:
            # Halving an interval shrinks a cubic's error by more than this.
            loose &= surprise[interval, rows] > 2 * settings.target * low * delay
        # The last two curves are the thresholds, which must be predicted well too.
        loose |= surprise[interval, -2:].max(axis=-1) > max(40 * settings.target, 4e-5)
        split = np.unique(interval[loose & (low >= first)])
        split = split[costs[split + 1] > costs[split] * (1 + settings.target)]
        wanted = np.sqrt(costs[split] * costs[split + 1])
    assert spline
    rate = _break_even(spline, delay, low, high)
    limits = CubicHermiteSpline(costs, *np.stack([each.curve[:, -2:] for each in ordered], axis=1))
    lower, upper = np.moveaxis(limits(rate), -1, 0)
    loose |= low < first
    # No further solves would narrow a quadrature's allowance, so it comes last.
    allowances = np.array([sample.solution.allowance_elsewhere for sample in ordered])
    margin = np.maximum(allowances[interval], allowances[interval + 1]) / delay
    low, high = np.maximum(low - margin, guess * (1 - _ROUNDING)), high + margin
    loose |= high - low > (settings.rtol or WORST_DEFAULT) * low
    unsettled = np.where(loose, np.nan, 0)
    thresholds = np.array([np.minimum(lower, upper), upper])
    return Cells(rate + unsettled, np.array([low, high]) + unsettled, thresholds + unsettled)


def _break_even(spline: Any, delay: Floats, low: Floats, high: Floats) -> Floats:
    """Newton's method on each prior's own cubics, for where the gain just pays for the delay."""
    costs, rows, rate = spline.x, np.arange(len(low))[:, None], low
    for _ in range(3):  # The bounds are already close.
        piece = (costs.searchsorted(rate) - 1).clip(0, len(costs) - 2)
        cubic, square, slope, value = spline.c[:, piece, rows]
        offset = rate - costs[piece]
        gain = ((cubic * offset + square) * offset + slope) * offset + value
        slope = (3 * cubic * offset + 2 * square) * offset + slope
        rate = (rate + (gain - rate * delay) / (delay - slope)).clip(low, high)
    return rate


def _sample(
    problem: Problem,
    points: Floats,
    cost: float,
    rtol: float,
    least: float,
    cheaper: _Sample | None,
) -> _Sample:
    """Solve to within `rtol` of the smallest gain that matters, which is at least `least`."""
    # Dearer time narrows the sampling region, so a slightly cheaper solve's lattice covers it.
    level: LatticeLevel | None = cheaper.level if cheaper else _first_level(problem, cost)
    solution = cheaper.solution if cheaper else None
    goal = rtol * max(least, cheaper.upper.min() if cheaper else 0.0)
    while level:
        used, solution = level, level.solve(cost, goal / 30, solution)
        goal = rtol * max(least, solution.values.min())
        shrink = solution.typical_gap / goal
        level = used.finer(solution, 1.5 * shrink, 1.0) if shrink > 1 else None
    assert solution
    upper, outcome, gain, time = _read(used, solution, points, goal)
    here, near = (np.array(solution.policy(at).thresholds) for at in (cost, cost * (1 + _NUDGE)))
    curve = np.array([[*gain, *here], [*-time, *(near - here) / (cost * _NUDGE)]])
    return _Sample(used, solution, upper, outcome, curve)


def _first_level(problem: Problem, cost: float) -> LatticeLevel:
    """A quadrature's error does not show in the gap at the nodes, so it starts at its finest."""
    level = LatticeLevel.first(problem, cost)
    return level if problem.model.brackets else replace(level, symbols=MOST_SYMBOLS)


def _read(
    level: LatticeLevel, solution: GridSolution, points: Floats, goal: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """An upper bound, a plan's reward and time, and the estimated gain and time of sampling."""
    problem, cost, grid = level.problem, solution.cost, level.grid
    survival, step_time = problem.step(0)
    onward = survival * level.chain.expect(solution.values[0]) - cost * step_time
    gaps = onward - (solution.plans[0] * grid.nodes).sum(axis=0)
    corners, weights = grid.locate(points)
    upper, gap = (np.array([onward, gaps]).take(corners, axis=1) * weights).sum(axis=1)
    plans = np.einsum("tjcn,jn->tcn", solution.onward[0].take(corners, axis=2), points)
    better = (plans[0] - cost * plans[1]).argmax(axis=0)
    best, blend = plans[:, better, np.arange(len(better))], (plans * weights).sum(axis=1)
    # Where the gain is smooth it lies midway between the bounds. Atoms in the likelihood ratio put
    # kinks between the nodes, which both the chord and the blend miss; the better plan follows one.
    kinked = [1, -cost] @ (best - blend) > goal / 4
    reward, time = np.where(kinked, best, blend)
    gain = reward - cost * time
    gain += np.where(kinked, gap, upper - gain) / 2
    return np.maximum(upper, problem.stop(points, cost)), best, gain, time


def _bounds(costs: Floats, samples: list[_Sample], guess: Floats, delay: Floats) -> Floats:
    """The best rate of any rule found, and where the chords of the upper bounds cross zero."""
    reward, time = np.stack([sample.outcome for sample in samples], axis=1)[..., None]
    low = np.maximum((reward / (time + delay)).max(axis=0), guess)
    gains = np.array([sample.upper for sample in samples])[..., None] - costs[:, None, None] * delay
    after = (gains <= 0).argmax(axis=0).clip(1)
    left, right = (np.take_along_axis(gains, end[None], axis=0)[0] for end in (after - 1, after))
    high = costs[after] + right / (left - right) * (costs[after] - costs[after - 1])
    return np.array([low * (1 - _ROUNDING), np.maximum(high, low) * (1 + _ROUNDING)])
