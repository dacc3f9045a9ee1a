"""The optimal test for independent observations, at a given horizon and in the limit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import as_count, as_number, quiet
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._observations import Hypotheses, Observations, as_observations
from rewardrate.finite_horizon._plan import (
    AIM,
    DEFAULT_LEVELS,
    Plan,
    as_plan,
    estimated_error,
    refine,
)
from rewardrate.finite_horizon._problem import MAX_LOOKS, Problem, Staged, as_problem
from rewardrate.finite_horizon._rules import Rule, Solver
from rewardrate.finite_horizon._walk import AMPLE_WORK

_FIRST_LOOKS = 8


@quiet
def solve(
    hypotheses: Hypotheses,
    losses: Staged,
    horizon: int,
    *,
    loss_prior: ArrayLike | None = None,
    cost_prior: ArrayLike | None = None,
    cost: Staged = 1.0,
    min_samples: int = 1,
    group_size: ArrayLike = 1,
    rtol: float | None = None,
) -> Plan:
    """The test of least risk among those that take at most `horizon` independent observations.

    The risk is the expected loss under `loss_prior` plus the expected cost under `cost_prior`.

    Parameters
    ----------
    hypotheses : list of scipy distributions, or (m, K) table
        The distribution of one observation under each hypothesis.
    losses : array_like or callable
        ``losses[hypothesis, decision]``, or a function that gives that matrix for a decision
        taken after n observations.
    horizon : int
        The most observations that may be taken.
    loss_prior, cost_prior : array_like, optional
        Novikov's π1, uniform by default, and π2, equal to it by default.
    cost : array_like or callable, optional
        The cost of one observation: a number, or one for each hypothesis, or a function that
        gives either for observation n = 1, 2, ...
    min_samples : int, optional
        The fewest observations that may be taken; 0 allows a decision with none.
    group_size : int or list of int, optional
        The number of observations between looks at the data, or the size of each group in turn.
    rtol : float, optional
        For results that need a grid, the error allowed in the risk and the mean sample sizes
        (relative) and in the choice probabilities (absolute). By default the aim is 1e-6 within
        a fixed amount of work, and 1e-2 must be reached.

    Returns
    -------
    Plan
        Its rule stops on ties, and takes the lowest of equally good decisions.

    Raises
    ------
    SizeError
        If the states do not fit.
    ConvergenceError
        If a grid cannot reach the tolerance.

    Examples
    --------
    >>> from rewardrate import finite_horizon
    >>> plan = finite_horizon.solve([[0.7, 0.3], [0.3, 0.7]], [[0, 100], [100, 0]], horizon=20)
    >>> plan.mean_samples.round(3)
    array([8.574, 8.574])
    >>> plan.apply([1, 0, 1, 1, 1, 1, 0])
    Outcome(decision=1, samples=6)
    """
    observations = as_observations(hypotheses)
    problem = as_problem(
        observations.count,
        losses,
        horizon,
        loss_prior=loss_prior,
        cost_prior=cost_prior,
        cost=cost,
        min_samples=min_samples,
        group_size=group_size,
    )
    return _optimum(Solver.of(observations, problem.matters), problem, rtol)


@quiet
def solve_unbounded(
    hypotheses: Hypotheses,
    losses: Staged,
    *,
    loss_prior: ArrayLike | None = None,
    cost_prior: ArrayLike | None = None,
    cost: Staged = 1.0,
    min_samples: int = 1,
    group_size: int = 1,
    rtol: float = 1e-6,
    max_horizon: int = 20_000,
) -> Plan:
    """The limit of `solve` as the horizon grows (Novikov's Theorems 3 and 4).

    The horizon doubles until the risk is within `rtol` of what could be had if the truth were
    revealed at the horizon, which no longer test can beat. So a risk that pauses for a while
    before falling again is not taken to have settled.

    Parameters
    ----------
    hypotheses, losses, loss_prior, cost_prior, cost, min_samples, group_size
        As in `solve`. Functions of the stage are read to one look past `max_horizon`; waiting
        beyond that is assumed not to pay once the truth is known.
    rtol : float, optional
        The relative excess of the risk over its limit that is allowed.
    max_horizon : int, optional
        The longest horizon to try.

    Returns
    -------
    Plan
        A truncated test. Its ``error.risk`` includes the distance to the limit.

    Raises
    ------
    ConvergenceError
        If the risk has not settled by `max_horizon`, or by the longest horizon that fits.

    Examples
    --------
    >>> from rewardrate import finite_horizon
    >>> plan = finite_horizon.solve_unbounded([[0.7, 0.3], [0.3, 0.7]], [[0, 100], [100, 0]])
    >>> round(plan.risk, 4), plan.horizon
    (12.6108, 128)
    """
    observations = as_observations(hypotheses)
    rtol = as_number("rtol", rtol, positive=True)
    group = as_count("group_size", group_size, minimum=1)
    fewest = -(-as_count("min_samples", min_samples) // group) * group
    longest = as_count("max_horizon", max_horizon, minimum=max(fewest, group))
    longest = min(longest // group, MAX_LOOKS - 1) * group
    # One look more than is ever solved, so that every horizon has something beyond it.
    whole = as_problem(
        observations.count,
        losses,
        longest + group,
        loss_prior=loss_prior,
        cost_prior=cost_prior,
        cost=cost,
        min_samples=min_samples,
        group_size=group,
    )
    if not (callable(losses) or whole.costs.any()):
        raise ValueError(
            "cost is 0 under cost_prior, so more observations never hurt and no test is best; "
            "give a cost above 0, or use solve with a horizon"
        )
    solver, looks, gap = Solver.of(observations, whole.matters), 0, np.inf
    remedy = "raise max_horizon, or loosen rtol"
    while True:
        trial = min(max(2 * looks, _FIRST_LOOKS), whole.looks - 1)
        try:
            high = _coarse_risk(solver, whole.truncated(trial))
            gap = max(high - _coarse_risk(solver, whole.revealed_at(trial)), 0.0)
        except SizeError:
            if not looks:
                raise
            remedy = "a longer horizon does not fit, so loosen rtol"
            break
        looks, settled = trial, gap <= rtol * abs(high)
        if settled or looks == whole.looks - 1:
            break
    plan = _optimum(solver, whole.truncated(looks), None)
    plan = replace(plan, error=plan.error._replace(risk=plan.error.risk + gap))
    if not settled:
        raise ConvergenceError(
            f"at horizon {plan.horizon:,} the risk, {plan.risk:.6g}, may still fall by {gap:.2g}; "
            + remedy,
            plan,
        )
    return plan


def least_risk(observations: Observations, problem: Problem) -> tuple[float, float]:
    """The least risk and its numerical error. It settles on coarser grids than a whole `Plan`."""
    solver, rule, risks = Solver.of(observations, problem.matters), None, []
    for level in range(DEFAULT_LEVELS):
        rule = solver.rule(problem, level, like=rule)
        risks.append(problem.risk(rule.stopping(None, level)))
        if rule.exact:
            return risks[-1], 0.0
        if level >= 3:
            error = 2 * float(estimated_error(risks))
            if error <= AIM / 10 * abs(risks[-1]) or rule.work_at(level + 1) > AMPLE_WORK / 4:
                break
    return risks[-1], error


def _coarse_risk(solver: Solver, problem: Problem) -> float:
    """The least risk; a coarse grid will do, since only differences are needed."""
    return problem.risk(solver.rule(problem, 1).stopping(None, 1))


def _optimum(solver: Solver, problem: Problem, rtol: float | None) -> Plan:
    rule = None

    def compute(level: int) -> tuple[Plan, list[Rule]]:
        nonlocal rule
        rule = solver.rule(problem, level, like=rule)
        return as_plan(problem, [rule], np.ones(1), level), [rule]

    try:
        return refine(compute, rtol, problem.charged)
    except ConvergenceError as error:
        if rtol is not None or error.best is None or solver.may_round:
            raise
        on_grid = error.best
    # A boundary may lie on a lump of the statistic, where no grid settles anything but the risk.
    plan = _optimum(replace(solver, may_round=True), problem, None)
    excess = abs(plan.risk - on_grid.risk) + on_grid.error.risk
    return replace(plan, error=plan.error._replace(risk=plan.error.risk + excess))
