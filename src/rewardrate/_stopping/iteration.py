"""The stopping solver on any chain: policy iteration, or backward induction under a deadline.

Arrays have a first axis of steps, of length one if the problem is stationary.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Bools, Floats
from rewardrate._stopping.chain import Chain
from rewardrate._stopping.krylov import gmres
from rewardrate._stopping.problem import Problem
from rewardrate.simplex import LogOddsGrid

_MAX_ROUNDS = 60
_NOISE = 4e-15  # of one step of a chain, relative to the payoffs


class _Limits(NamedTuple):
    scale: float
    """The size of the payoffs."""
    longest: float
    """The most steps that can pay."""
    tolerance: float
    """The error that each of them may have."""


def optimise(
    problem: Problem, chain: Chain, cost: float, accuracy: float, guess: Floats
) -> tuple[Floats, Bools]:
    """Upper bounds on G at the nodes, and where the rule that attains them samples."""
    stop = problem.stop(chain.grid.nodes, cost)
    if problem.stationary:
        return _iterate_policies(problem, chain, cost, accuracy, stop, guess)
    upper = np.empty((len(problem.survival), len(stop)))
    values = problem.ceiling(chain.grid.nodes, cost)
    for step in reversed(range(len(upper))):
        survival, time = problem.step(step)
        values = np.maximum(survival * chain.expect(values) - cost * time, stop, out=upper[step])
    return upper, upper > stop


def _iterate_policies(
    problem: Problem, chain: Chain, cost: float, accuracy: float, stop: Floats, guess: Floats
) -> tuple[Floats, Bools]:
    survival, time = problem.step(0)
    scale, longest, tolerance = _limits(problem, cost, accuracy)
    # Undercharging each step by the tolerance makes any solution within it a true upper bound.
    charge = cost * time - tolerance
    values, sampling, reach = guess, np.zeros(len(stop), bool), 0
    for turn in range(_MAX_ROUNDS):
        improved = np.maximum(survival * chain.expect(values) - charge, stop)
        tried, sampling = sampling, improved > stop
        error = float(np.abs(improved - values).max())
        if error <= tolerance:
            break
        if turn > 1 and isinstance(chain.grid, LogOddsGrid):
            # A region grows by one observation's reach a round, which may be tiny; try further.
            reach = min(2 * reach + 1, len(stop)) if (tried <= sampling).all() else reach // 4
            sampling = sampling | _near(sampling & ~tried, reach)
        start = np.where(sampling, values, stop)
        residual = sampling * (survival * chain.expect(start) - charge - start)
        # The damping, which fades with the error, tames rules that would sample for ever.
        damping = 1 + min(error / scale, 1 / longest)
        aim = max(tolerance, 1e-4 * error)
        start += _correction(chain, None, survival / damping, sampling, residual / damping, aim)
        overreached = (sampling & (improved <= stop)).any() and (start < stop - aim).any()
        values = np.maximum(start, values) if overreached else start
    return (improved + max(error - tolerance, 0) * longest)[None], (improved > stop)[None]


def _near(marked: Bools, reach: int) -> Bools:
    """The inner nodes of a lattice that are within `reach` of a marked one."""
    totals = np.pad(marked, (reach + 1, reach)).cumsum()
    near = totals[2 * reach + 1 :] > totals[: len(marked)]
    near[[0, -1]] = False
    return near


def appraise(
    problem: Problem, chain: Chain, cost: float, accuracy: float, sampling: Bools, guess: Floats
) -> Floats:
    """(steps, 2, m, N): the reward and the time, under each hypothesis, of sampling at each node.

    The observer samples once, and then follows the chain until it leaves `sampling`.
    """
    choice = (problem.payoffs(cost).T @ chain.grid.nodes).argmax(axis=0)
    answers = problem.outcomes.take(choice, axis=2)
    onward = np.empty((len(sampling), *answers.shape))
    for hypothesis in range(len(problem.prior)):
        values = answer = answers[:, hypothesis]
        if problem.stationary:
            start = np.where(sampling[0], guess[:, hypothesis], answer)
            limits = _limits(problem, cost, accuracy)
            onward[0, :, hypothesis] = _evaluate(
                problem, chain, hypothesis, sampling[0], start, limits
            )
            continue
        for step in reversed(range(len(onward))):
            survival, time = problem.step(step)
            values = survival * chain.follow(values, hypothesis)
            values[1] += time
            onward[step, :, hypothesis] = values
            values = np.where(sampling[step], values, answer)
    return onward


def _evaluate(
    problem: Problem,
    chain: Chain,
    hypothesis: int,
    sampling: Bools,
    values: Floats,
    limits: _Limits,
) -> Floats:
    """(2, N): no more than the reward, and no less than the time, of a stationary rule."""
    survival, time = problem.step(0)
    scale, longest, tolerance = limits
    units = np.array([[1], [scale / longest / time]])  # time in terms of reward
    for _ in range(_MAX_ROUNDS):
        onward = survival * chain.follow(values, hypothesis)
        onward[1] += time
        residual = (onward - values) * units * sampling
        error = float(np.abs(residual).max())
        if error <= tolerance:
            break
        change = _correction(chain, hypothesis, survival, sampling, residual, tolerance)
        values = values + change / units
    # Each step that is taken may repeat the error.
    onward[1] = np.abs(onward[1]) / max(1 - error * longest / scale, 1e-30)
    onward[0] -= error * onward[1] / time
    return onward


def _limits(problem: Problem, cost: float, accuracy: float) -> _Limits:
    scale = problem.scale(cost)
    survival, time = problem.step(0)
    longest = max(1 / max(1 - survival, cost * time / (2 * scale)), 1.0)
    # Rules rarely take a tenth of those steps.
    tolerance = max(min(10 * accuracy, scale / 20) / longest, _NOISE * scale)
    return _Limits(scale, longest, tolerance)


def _correction(
    chain: Chain,
    hypothesis: int | None,
    survival: float,
    sampling: Bools,
    residual: Floats,
    aim: float,
) -> Floats:
    """The change to the values, where the rule samples, that removes `residual`."""
    move = chain.expect if hypothesis is None else partial(chain.follow, hypothesis=hypothesis)
    discounts, inverse = survival * sampling, chain.inverse(survival, hypothesis)
    return gmres(
        lambda change: change - discounts * move(change),
        lambda change: inverse(change) * sampling,
        residual,
        aim,
    )
