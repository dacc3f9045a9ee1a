"""Hold the Bayes-risk solver against Novikov's backward induction, which shares no code with it.

A trial that stops after n observations registers its choice with probability S_n, and lasts E_n on
average. Under hypothesis j, choice i then costs

    S_n·(error_costs[j, i] + cost·error_delay[j, i]) + (1 − S_n)·deadline_costs[j]
        + cost·(E_n + intertrial_time),

which is a stage-dependent loss and cost. Their least risk at horizon N is Dayanik and Yu's w_N,
which falls to the Bayes risk W. Offering the truth for the price of one more step, at N, gives a
risk that rises to W.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import as_count, as_number, quiet
from rewardrate._costs import as_costs
from rewardrate._display import Record, interval, supported
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._observations import Discrete, Hypotheses, as_observations
from rewardrate._solvers.risk import minimize_bayes_risk
from rewardrate._task import Task, check_task
from rewardrate.finite_horizon._problem import MAX_ENTRIES, MAX_LOOKS, Problem
from rewardrate.finite_horizon._solve import least_risk

_TRANSITIONS = 3_000_000  # among count states, when a table stands in for continuous observations


@dataclass(frozen=True, eq=False, repr=False)
class CrossCheck(Record):
    """Two independent computations of a Bayes risk, side by side.

    Attributes
    ----------
    horizon : int
    truncated_risk : float
        w_N at the prior, by backward induction.
    truncated_bounds : (float, float)
        What backward induction alone says of W, with its numerical error included.
    risk, bounds
        W and its bounds, from `minimize_bayes_risk`. They are checked, and show in `gap_bound`,
        even if they are so wide that it would raise.
    """

    horizon: int
    truncated_risk: float
    truncated_bounds: tuple[float, float]
    risk: float
    bounds: tuple[float, float]

    @property
    def gap(self) -> float:
        """w_N − W. Only numerical error can make it negative."""
        return self.truncated_risk - self.risk

    @property
    def gap_bound(self) -> float:
        """The most that ``abs(gap)`` can be if both are right: the widths of the two bounds.

        The first width is the worth of being told the truth just after the horizon N. With a
        hazard p it is at most (1 − p)^N times the spread of the costs, and usually far less.
        """
        return float(np.ptp(self.truncated_bounds) + np.ptp(self.bounds))

    @property
    def agrees(self) -> bool:
        """Whether the two bounds on W overlap, as they must."""
        lows, highs = zip(self.truncated_bounds, self.bounds, strict=True)
        return max(lows) <= min(highs)

    def _rows(self) -> dict[str, str]:
        return {
            "horizon": str(self.horizon),
            "truncated_bounds": interval(*self.truncated_bounds),
            "risk": supported(self.risk, self.bounds[1] - self.bounds[0]),
            "bounds": interval(*self.bounds),
            "gap": f"{self.gap:.2g}",
            "gap_bound": f"{self.gap_bound:.2g}",
            "agrees": str(self.agrees),
        }


@quiet
def cross_check(
    task: Task,
    cost: float,
    horizon: int,
    *,
    error_costs: ArrayLike | None = None,
    deadline_costs: ArrayLike | None = None,
) -> CrossCheck:
    """Compare `minimize_bayes_risk` with backward induction over at most `horizon` observations.

    Parameters
    ----------
    task : Task
    cost : float
        The cost of each unit of time.
    horizon : int
        The most observations that the truncated rule may take.
    error_costs, deadline_costs : array_like, optional
        As in `minimize_bayes_risk`.

    Returns
    -------
    CrossCheck

    Raises
    ------
    SizeError
        If the states do not fit at this horizon.

    Notes
    -----
    Three or more continuous hypotheses outside one exponential family are reduced to tables,
    which must be coarser for a longer horizon: past about five observations the bounds widen.

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.7, 0.3], [0.3, 0.7]], hazard=0.01, non_decision_time=5)
    >>> check = rr.cross_check(task, cost=0.01, horizon=60)
    >>> check.agrees, check.gap <= check.gap_bound < 1e-5
    (True, True)
    """
    check_task(task)
    horizon = as_count("horizon", horizon)
    risk, bounds = _truncated_risk(task, cost, horizon, error_costs, deadline_costs)
    try:
        best = minimize_bayes_risk(
            task, cost, error_costs=error_costs, deadline_costs=deadline_costs
        )
    except ConvergenceError as error:
        if (best := error.best) is None:
            raise
    return CrossCheck(horizon, risk, bounds, best.risk, best.bounds)


def _truncated_risk(
    task: Task,
    cost: float,
    horizon: int,
    error_costs: ArrayLike | None,
    deadline_costs: ArrayLike | None,
) -> tuple[float, tuple[float, float]]:
    """w_N at the prior, and the bounds on W that backward induction gives."""
    cost = as_number("cost", cost)
    errors, misses = as_costs(task, error_costs, deadline_costs)
    if horizon > (limit := min(MAX_LOOKS, MAX_ENTRIES // errors.size)):
        raise SizeError(f"horizon is {horizon:,} and the limit is {limit:,}; lower it")
    if task.error_delay.any():
        errors = errors + cost * task.error_delay
    registered, added_time = task.schedule(horizon + 1)
    # Once the deadline has surely passed, nothing more changes.
    horizon = min(horizon, int(np.count_nonzero(registered)))
    chance = registered[: horizon + 2, None, None]
    losses = task.prior[:, None] * (chance * errors + (1 - chance) * misses[:, None])
    costs = np.outer(cost * added_time[1 : horizon + 2].clip(0), task.prior)
    truncated = Problem(np.arange(horizon + 1), losses[:-1], costs[:-1], may_skip=True)

    # Told the truth one step later, one answers then or, at best for nothing, waits for a miss.
    told = losses[-1].min(axis=1)
    told = np.minimum(told, task.prior * misses) if task.has_deadline else told
    options = np.concatenate([losses[:-1], losses[:-1, :, :1]], axis=2)
    options[-1, :, -1] = costs[-1] + told
    revealed = replace(truncated, losses=options)

    def risk(hypotheses: Hypotheses, problem: Problem) -> tuple[float, float]:
        value, error = least_risk(as_observations(hypotheses), problem)
        fixed = float(cost * (added_time[0] + task.intertrial_time))
        return value + fixed, error + 1e-12 * (abs(value) + fixed + float(np.abs(losses).max()))

    model = task.observations.sufficient
    try:
        (value, above), (low, below) = risk(model, truncated), risk(model, revealed)
        return value, (low - below, value + above)
    except SizeError:
        if isinstance(model, Discrete):
            raise
    size = _table_size(horizon, 2 if model.brackets else 16 * model.count)
    poorer, richer = model.tables(size)
    if model.count > 2 and model.brackets:  # It has several symbols to a bin.
        richer = model.tables(max(size * size // richer.shape[1], 2)).richer
    (high, above), (low, below) = risk(poorer, truncated), risk(richer, revealed)
    if model.brackets:
        return (high + risk(richer, truncated)[0]) / 2, (low - below, high + above)
    # A quadrature errs on neither side in particular, so coarser ones measure its error.
    coarser = [model.tables(size // part).poorer for part in (2, 4)]
    error = 2 * max(abs(risk(table, truncated)[0] - high) for table in coarser)
    return high, (low - below - error, high + above + error)


def _table_size(horizon: int, smallest: int) -> int:
    """The most symbols whose counts can all be followed to the horizon."""
    for size in np.unique(np.geomspace(smallest, 4096, 100).astype(int))[::-1].tolist():
        if size * math.comb(max(horizon, 1) - 1 + size, size) <= _TRANSITIONS:
            return int(size)
    raise SizeError(
        f"at horizon {horizon} these hypotheses cannot be reduced to a table that is fine enough "
        "and whose counts fit; lower the horizon"
    )
