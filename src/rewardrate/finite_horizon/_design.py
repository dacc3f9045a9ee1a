"""Tests from error rates: the Bayes, modified Kiefer–Weiss and Kiefer–Weiss designs."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, Ints, as_count, as_floats, as_number, frozen, quiet
from rewardrate._display import brief
from rewardrate._errors import ConvergenceError
from rewardrate._observations import Hypotheses, Observations, as_observations
from rewardrate.finite_horizon._multipliers import ROUNDING, Candidate, Mixture, Search
from rewardrate.finite_horizon._plan import Plan, as_plan, estimated_error, refine
from rewardrate.finite_horizon._problem import Problem, as_priors, as_samples
from rewardrate.finite_horizon._rules import Rule, Solver
from rewardrate.finite_horizon._statistic import affinities
from rewardrate.finite_horizon._walk import AMPLE_WORK

# Between neighbouring hypotheses, the mean sample size is computed at this many Chebyshev
# points, and interpolated to this many evenly spaced ones.
_NODES, _POINTS = 15, 257
_FIRST_LEVEL, _ATTEMPTS = 1, 8


@dataclass(frozen=True, eq=False, repr=False)
class Design(Plan):
    """A test that meets given error rates, with every field of `Plan`.

    Its `risk` is the mean sample size under `cost_prior` plus ``multipliers @ error_rates``.

    Attributes
    ----------
    error_rates : ndarray
        The chance of a wrong decision under each hypothesis that has a target.
    multipliers : ndarray
        The price of each error rate, in observations.
    least_samples : float
        No test with this horizon and these looks meets the targets with a smaller mean sample
        size under `cost_prior` (for a minimax design, a smaller largest one). Where the rule
        rounds its scores, which `boundaries` says, this holds to about one part in 10,000.
    least_favourable : float or None
        For a minimax design, the parameter under which the test takes longest.
    """

    error_rates: Floats
    multipliers: Floats
    least_samples: float
    least_favourable: float | None = None

    def _rows(self) -> dict[str, str]:
        rows = {"error_rates": brief(self.error_rates), "multipliers": brief(self.multipliers)}
        if self.least_favourable is not None:
            rows["least_favourable"] = f"{self.least_favourable:.4g}"
        return rows | super()._rows()


@quiet
def design(
    hypotheses: Hypotheses,
    error_rates: ArrayLike,
    horizon: int,
    *,
    cost_prior: ArrayLike | None = None,
    min_samples: int = 1,
    group_size: ArrayLike = 1,
    randomize: bool = True,
    rtol: float = 1e-5,
) -> Design:
    """The test with the least mean sample size among those that meet given error rates.

    Parameters
    ----------
    hypotheses : list of scipy distributions, or (m, K) table
        The distribution of one observation under each hypothesis.
    error_rates : array_like
        The largest allowed chance of a wrong decision under each of the first hypotheses, which
        are the decisions. Any further hypotheses only carry cost.
    horizon : int
        The most observations that may be taken.
    cost_prior : array_like, optional
        The weight of each hypothesis in the mean sample size; uniform by default. All of it on
        an in-between hypothesis gives the modified Kiefer–Weiss problem.
    min_samples, group_size
        As in `solve`.
    randomize : bool, optional
        With discrete data only a randomised test uses up the error rates. False gives the best
        deterministic test that the search meets, which may miss `rtol`.
    rtol : float, optional
        How far, relatively, the mean sample size may exceed `least_samples`. On a grid, the
        margin kept for its numerical error adds to this.

    Returns
    -------
    Design
        Its error rates are within their targets; on a grid, with their numerical error added.

    Raises
    ------
    ValueError
        If no test with this horizon meets the targets.
    ConvergenceError
        If the search does not reach `rtol`.

    Examples
    --------
    >>> from rewardrate import finite_horizon
    >>> coins = [[0.7, 0.3], [0.5, 0.5], [0.6, 0.4]]
    >>> test = finite_horizon.design(coins, [0.05, 0.05], horizon=150, cost_prior=[0, 0, 1])
    >>> test.error_rates.round(9), test.mean_samples.round(1)
    (array([0.05, 0.05]), array([34. , 32.1, 44.9]))
    """
    observations = as_observations(hypotheses)
    targets = _as_targets(error_rates, observations.count)
    samples = _as_samples(horizon, group_size, min_samples)
    weights = as_priors(None, cost_prior, observations.count)[1]
    lagrangian = partial(_lagrangian, samples, min_samples == 0)
    solver = Solver.of(observations, lagrangian(targets, weights).matters, may_round=True)
    rule = None

    def optimum(level: int, multipliers: Floats, prior: Floats) -> Candidate:
        nonlocal rule
        rule = solver.rule(lagrangian(multipliers, weights), level, like=rule)
        stopping = rule.stopping(None, level)
        size = weights @ stopping.sum(axis=2) @ samples[: stopping.shape[1]]
        errors = _errors(stopping.sum(axis=1))
        return Candidate(rule, multipliers, prior, errors, np.array([size]))

    def measure(mixture: Mixture, multipliers: Floats) -> tuple[Problem, Observations | None]:
        return lagrangian(multipliers, weights), None

    start = _first_multipliers(observations, targets, samples[-1])
    limits = min_samples, int(samples[-1])
    return _meet(optimum, measure, targets, start, np.ones(1), limits, randomize, rtol)[0]


@quiet
def design_minimax(
    family: Callable[[float], Any],
    parameters: ArrayLike,
    error_rates: ArrayLike,
    horizon: int,
    *,
    min_samples: int = 1,
    group_size: ArrayLike = 1,
    randomize: bool = True,
    rtol: float = 1e-4,
) -> Design:
    """The Kiefer–Weiss test: of those that meet the error rates, the quickest at its slowest.

    The mean sample size is maximised over the parameters between the outermost hypotheses.

    Parameters
    ----------
    family : callable
        Gives the distribution of one observation for a parameter, as ``scipy.stats.poisson``
        does, or a row of probabilities.
    parameters : array_like
        The parameter of each hypothesis.
    error_rates : array_like
        The largest allowed chance of a wrong decision under each hypothesis.
    horizon, min_samples, group_size, randomize, rtol
        As in `design`.

    Returns
    -------
    Design
        Its arrays have a row for each hypothesis, and a last one for `least_favourable`.

    Examples
    --------
    >>> from rewardrate import finite_horizon
    >>> test = finite_horizon.design_minimax(lambda p: [1 - p, p], [0.3, 0.5], [0.05, 0.05], 150)
    >>> round(test.least_favourable, 2), test.mean_samples.round(1)
    (0.39, array([34. , 32.2, 45. ]))
    """
    from scipy.interpolate import BarycentricInterpolator

    if not callable(family):
        raise ValueError("family must be a function from a parameter to a distribution")
    given = as_floats("parameters", parameters)
    if given.ndim != 1 or len(np.unique(given)) != len(given) or np.size(error_rates) != len(given):
        raise ValueError("parameters must be a list of different numbers, one for each error rate")
    count = len(given)
    targets = _as_targets(error_rates, count)
    samples = _as_samples(horizon, group_size, min_samples)
    lagrangian = partial(_lagrangian, samples, min_samples == 0)
    fixed = [family(parameter) for parameter in given.tolist()]

    def hypotheses_and(others: Floats) -> Observations:
        return as_observations([*fixed, *map(family, others.tolist())], name="family")

    gaps = list(itertools.pairwise(np.sort(given)))
    chebyshev, even = np.sin(np.linspace(0, np.pi / 2, _NODES)) ** 2, np.linspace(0, 1, _POINTS)
    nodes, points = (
        np.concatenate([low + (high - low) * part for low, high in gaps])
        for part in (chebyshev, even)
    )
    interpolation = BarycentricInterpolator(chebyshev, np.eye(_NODES), rng=0)(even)
    evidence = hypotheses_and(nodes)

    def optimum(level: int, multipliers: Floats, prior: Floats) -> Candidate:
        problem = lagrangian(multipliers, np.append(np.zeros(count), prior[prior > 0]))
        rule = Solver.of(hypotheses_and(points[prior > 0]), problem.matters).rule(problem, level)
        stopping = rule.stopping(evidence, level)
        sizes = stopping[count:].sum(axis=2) @ samples[: stopping.shape[1]]
        curve = (sizes.reshape(-1, _NODES) @ interpolation.T).ravel()
        return Candidate(rule, multipliers, prior, _errors(stopping.sum(axis=1)), curve)

    def measure(mixture: Mixture, multipliers: Floats) -> tuple[Problem, Observations | None]:
        worst = points[[mixture.sizes.argmax()]]
        return lagrangian(multipliers, np.eye(count + 1)[count]), hypotheses_and(worst)

    start = _first_multipliers(evidence, targets, samples[-1])
    middles = (np.arange(len(points)) % _POINTS == _POINTS // 2) / len(gaps)
    limits = min_samples, int(samples[-1])
    test, mixture = _meet(optimum, measure, targets, start, middles, limits, randomize, rtol)
    return replace(test, least_favourable=float(points[mixture.sizes.argmax()]))


def _as_targets(error_rates: ArrayLike, count: int) -> Floats:
    targets = as_floats("error_rates", error_rates)
    if targets.ndim != 1 or not 2 <= len(targets) <= count:
        raise ValueError(
            f"error_rates has shape {targets.shape}; give one rate for each decision: at least "
            f"two, and at most the {count} hypotheses"
        )
    if targets.min() < 1e-12 or targets.max() >= 1:
        raise ValueError(
            f"error_rates is {targets.tolist()}; each must be at least 1e-12 and below 1"
        )
    return targets


def _as_samples(horizon: int, group_size: ArrayLike, min_samples: int) -> Ints:
    return as_samples(as_count("horizon", horizon, minimum=1), group_size, min_samples)


def _lagrangian(samples: Ints, may_skip: bool, multipliers: Floats, weights: Floats) -> Problem:
    """The mean sample size under `weights`, plus `multipliers` times the error rates."""
    losses = np.zeros((len(weights), len(multipliers)))
    losses[: len(multipliers)] = multipliers[:, None] * (1 - np.eye(len(multipliers)))
    staged = np.broadcast_to(losses, (len(samples), *losses.shape))
    return Problem(samples, staged, np.outer(np.diff(samples), weights), may_skip)


def _errors(choices: Floats) -> Floats:
    """The chances of the wrong decisions, added up so that small ones keep their digits."""
    decisions = choices.shape[1]
    return np.asarray((choices[:decisions] * (1 - np.eye(decisions))).sum(axis=1))


def _first_multipliers(observations: Observations, targets: Floats, horizon: int) -> Floats:
    """λ·α is the slope of the sample size in log α: about a third of the Bhattacharyya length."""
    affinity = affinities(observations.atoms(200).probabilities[: len(targets)])
    return np.asarray(np.clip(0.3 / np.abs(np.log(affinity)), 0.1, horizon) / targets)


def _meet(
    optimum: Callable[[int, Floats, Floats], Candidate],
    measure: Callable[[Mixture, Floats], tuple[Problem, Observations | None]],
    targets: Floats,
    multipliers: Floats,
    prior: Floats,
    limits: tuple[int, int],
    randomize: bool,
    rtol: float,
) -> tuple[Design, Mixture]:
    """Search, check the result on finer grids, and aim again if it is over or needlessly under."""
    rtol, (fewest, horizon) = as_number("rtol", rtol, positive=True), limits
    aims, level, test = targets, _FIRST_LEVEL, None
    for _ in range(_ATTEMPTS):
        search = Search(partial(optimum, level), aims, fewest, horizon, rtol)
        search.approach(multipliers, prior, rtol / 2)
        mixture = search.mix()
        settled = search.settled(mixture)
        if mixture and not randomize:
            mixture = search.tighten()
        if mixture is None:
            raise ConvergenceError(
                f"found no test that meets error_rates, which are at the edge of what "
                f"{horizon} observations allow; raise the horizon, or allow randomize"
            )
        multipliers, prior = search.centre.multipliers, search.centre.prior
        least = max(search.least - float(multipliers @ (targets - aims)), fewest)
        plan, errors = _measured(mixture, *measure(mixture, multipliers))
        test = Design(
            **vars(plan),
            error_rates=frozen(errors[-1]),
            multipliers=frozen(multipliers.copy()),
            least_samples=float(least),
        )
        if not settled:
            raise ConvergenceError(
                f"after {len(search.tests)} tests the mean sample size is between {least:.7g} and "
                f"{mixture.sizes.max():.7g}; loosen rtol",
                test,
            )
        margins = estimated_error(errors) if len(errors) > 1 else np.zeros(len(targets))
        # What the error of each grid is worth, in observations.
        worth = np.abs(np.array(errors) - errors[-1]) @ multipliers
        rule, searched = mixture.candidates[0].rule, level
        while (
            level + 1 < len(errors)
            and worth[level] > rtol * least
            and rule.work_at(level + 1) < AMPLE_WORK / 4
        ):
            level += 1
        if level > searched:
            aims = targets - margins
        elif (errors[-1] + margins <= targets * (1 + 2 * ROUNDING)).all():
            return test, mixture
        else:
            # An error that cannot occur gives 0 / 0, and keeps its aim.
            aims = np.fmin(aims, mixture.errors * targets / (errors[-1] + 2 * margins))
        aims = np.maximum(aims, targets / 2)
    raise ConvergenceError(
        "the grid is too coarse to be sure of error_rates; relax them or lower the horizon", test
    )


def _measured(
    mixture: Mixture, problem: Problem, evidence: Observations | None
) -> tuple[Plan, list[Floats]]:
    """The mixture's characteristics, and its error rates on the grid of each level."""
    rules, errors = [test.rule for test in mixture.candidates], []

    def compute(level: int) -> tuple[Plan, list[Rule]]:
        plan = as_plan(problem, rules, mixture.weights, level, evidence)
        errors.append(_errors(plan.choice_probabilities))
        return plan, rules

    return refine(compute, None, problem.charged), errors
