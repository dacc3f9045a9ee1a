"""The stopping solver on any chain: policy iteration, or backward induction under a deadline.

Arrays have a first axis of steps, of length one if the problem is stationary.
"""

from __future__ import annotations

import numpy as np

from rewardrate._arrays import Bools, Floats
from rewardrate._stopping.chain import Chain
from rewardrate._stopping.krylov import gmres
from rewardrate._stopping.problem import Problem

_MAX_ROUNDS = 60
_NOISE = 4e-15  # of one step of a chain, relative to the payoffs


def optimise(
    problem: Problem, chain: Chain, cost: float, accuracy: float, guess: Floats
) -> tuple[Floats, Bools]:
    """Upper bounds on G at the nodes, and where the rule that attains them samples."""
    stop = problem.stop(chain.grid.nodes, cost)
    if not problem.stationary:
        upper = np.empty((len(problem.survival), len(stop)))
        values = problem.ceiling(chain.grid.nodes, cost)
        for step in reversed(range(len(upper))):
            survival, time = problem.step(step)
            values = np.maximum(
                survival * chain.expect(values) - cost * time, stop, out=upper[step]
            )
        return upper, upper > stop

    survival, time = problem.step(0)
    scale, longest, tolerance = _limits(problem, cost, accuracy)
    # Undercharging each step by the tolerance makes any solution within it a true upper bound.
    charge = cost * time - tolerance
    values = guess
    for _ in range(_MAX_ROUNDS):
        improved = np.maximum(survival * chain.expect(values) - charge, stop)
        sampling = improved > stop
        error = float(np.abs(improved - values).max())
        if error <= tolerance:
            break
        values = np.where(sampling, values, stop)
        residual = sampling * (survival * chain.expect(values) - charge - values)
        # The damping, which fades with the error, tames rules that would sample for ever.
        damping = min(error / scale, 1 / longest)
        aim = max(tolerance, 1e-4 * error)
        values = values + _correction(chain, survival, sampling, residual, aim, damping)
    return (improved + max(error - tolerance, 0) * longest)[None], sampling[None]


def appraise(
    problem: Problem, chain: Chain, cost: float, accuracy: float, sampling: Bools, guess: Floats
) -> Floats:
    """(steps, 2, m, N): the reward and the time, under each hypothesis, of sampling at each node.

    The observer samples once, and then follows the chain until it leaves `sampling`.
    """
    choice = (problem.payoffs(cost).T @ chain.grid.nodes).argmax(axis=0)
    answers = problem.outcomes.take(choice, axis=2)
    if not problem.stationary:
        onward = np.empty((len(sampling), *answers.shape))
        values = answers
        for step in reversed(range(len(onward))):
            survival, time = problem.step(step)
            np.multiply(chain.follow(values), survival, out=onward[step])
            onward[step, 1] += time
            values = np.where(sampling[step], onward[step], answers)
        return onward

    survival, time = problem.step(0)
    scale, longest, tolerance = _limits(problem, cost, accuracy)
    units = np.array([1, scale / longest / time])[:, None, None]  # time in terms of reward
    values = np.where(sampling[0], guess, answers)
    for _ in range(_MAX_ROUNDS):
        onward = survival * chain.follow(values)
        onward[1] += time
        residual = (onward - values) * units * sampling[0]
        error = float(np.abs(residual).max())
        if error <= tolerance:
            break
        values = values + _correction(chain, survival, sampling[0], residual, tolerance, 0) / units
    # Each step that is taken may repeat the error.
    doubt = error * longest / scale
    onward[1] = np.abs(onward[1]) / max(1 - doubt, 1e-30)
    onward[0] -= error * onward[1] / time
    return onward[None]


def _limits(problem: Problem, cost: float, accuracy: float) -> tuple[float, float, float]:
    """The size of the payoffs, the most steps that pay, and the error that each may have."""
    scale = problem.scale(cost)
    survival, time = problem.step(0)
    longest = max(1 / max(1 - survival, cost * time / (2 * scale)), 1.0)
    return scale, longest, max(accuracy / longest, _NOISE * scale)


def _correction(
    chain: Chain, survival: float, sampling: Bools, residual: Floats, aim: float, damping: float
) -> Floats:
    """The change to the values, where the rule samples, that removes `residual`."""
    move = chain.expect if residual.ndim == 1 else chain.follow
    discount = survival / (1 + damping)
    discounts = discount * sampling
    return gmres(
        lambda change: change - discounts * move(change),
        lambda change: chain.precondition(change, discount) * sampling,
        residual / (1 + damping),
        aim,
    )
