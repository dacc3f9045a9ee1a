"""The results: a test, where it stops, and what it does under any distribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Bools, Floats, Ints, as_count, as_number, frozen, quiet
from rewardrate._display import Record, brief
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._observations import Hypotheses, Observations, as_observations
from rewardrate.finite_horizon._problem import Problem
from rewardrate.finite_horizon._rules import Rule
from rewardrate.finite_horizon._walk import AMPLE_WORK

# By default: the relative error to aim at, and the most to accept.
AIM, _WORST = 1e-6, 1e-2
# The most grids to try, by default and for an explicit rtol.
DEFAULT_LEVELS, _MAX_LEVELS = 8, 12


class NumericalError(NamedTuple):
    """Estimates of the largest absolute error in each field; zero for exact results."""

    risk: float = 0.0
    choice_probabilities: float = 0.0
    mean_samples: float = 0.0


class Outcome(NamedTuple):
    """What a test makes of some data."""

    decision: int | None
    """The index of the decision, or None if the test needs more observations."""
    samples: int
    """How many of the observations it used."""


@dataclass(frozen=True, eq=False)
class Boundaries:
    """Where a rule on one statistic changes its action, at each look.

    Attributes
    ----------
    statistic : str
        What the boundaries apply to. For discrete data they lie midway between its values.
    samples : ndarray
        The number of observations at each look.
    lower, upper : ndarray
        The rule stops below `lower` and above `upper`. They are equal where it only chooses
        between two decisions, infinite where sampling has no end on that side, and NaN where
        one decision is taken whatever the data.
    cuts, actions : tuple
        The whole rule, which with three decisions or more may also stop in between:
        ``actions[look][i]`` applies from ``cuts[look][i - 1]`` to ``cuts[look][i]``. An action
        is the index of a decision, or None to go on.
    """

    statistic: str
    samples: Ints
    lower: Floats
    upper: Floats
    cuts: tuple[tuple[float, ...], ...] = field(repr=False)
    actions: tuple[tuple[int | None, ...], ...] = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Record):
    """What a test does under each of some distributions. `Plan` describes these fields."""

    choice_probabilities: Floats
    mean_samples: Floats
    sample_sizes: Ints
    sample_size_probabilities: Floats
    max_samples: int
    error: NumericalError

    def _rows(self) -> dict[str, str]:
        return {
            "choice_probabilities": _shown(
                self.choice_probabilities, self.error.choice_probabilities
            ),
            "mean_samples": _shown(self.mean_samples, self.error.mean_samples),
            "max_samples": str(self.max_samples),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Performance):
    """A sequential test, and what it does when the data follow each of its hypotheses.

    Attributes
    ----------
    choice_probabilities : ndarray
        Indexed [distribution, decision].
    mean_samples : ndarray
        The expected number of observations under each distribution.
    sample_sizes, sample_size_probabilities : ndarray
        The distribution of that number: its values, and their chances [distribution, value].
    max_samples : int
        The most observations that the test can take.
    error : (risk, choice_probabilities, mean_samples) record
        Estimates of the largest numerical error in each; zero for exact results.
    risk : float
        The expected loss under `loss_prior` plus the expected cost under `cost_prior`.
    horizon : int
        The most observations that it was allowed.
    weights : ndarray
        A randomised test draws one of several deterministic rules before it sees any data. These
        are their probabilities, largest first; a deterministic test has ``[1.0]``.
    """

    risk: float
    horizon: int
    weights: Floats
    _rules: tuple[Rule, ...]

    def _rows(self) -> dict[str, str]:
        drawn = {"weights": brief(self.weights)} if len(self.weights) > 1 else {}
        return {"risk": _shown(self.risk, self.error.risk), **super()._rows(), **drawn}

    @property
    def boundaries(self) -> Boundaries:
        """The stopping boundaries by stage; for a randomised test, of its likeliest rule."""
        return self.boundaries_of(0)

    @quiet
    def boundaries_of(self, rule: int) -> Boundaries:
        """The stopping boundaries of the rule that is drawn with probability ``weights[rule]``."""
        if (rule := as_count("rule", rule)) >= len(self._rules):
            raise ValueError(
                f"rule is {rule}; give an index into weights, below {len(self._rules)}"
            )
        (name, unit, shift), regions = self._rules[rule].regions()
        onward = self.choice_probabilities.shape[1]
        samples = self.sample_sizes[: len(regions)]
        cuts, actions, ends = [], [], []
        for taken, (nodes, chosen) in zip(samples.tolist(), regions, strict=False):
            cuts.append(tuple(unit * node + shift * taken for node in nodes))
            actions.append(tuple(None if action == onward else action for action in chosen))
            low, high = (cuts[-1][0], cuts[-1][-1]) if nodes else (np.nan, np.nan)
            ends.append(
                (-np.inf if chosen[0] == onward else low, np.inf if chosen[-1] == onward else high)
            )
        lower, upper = frozen(np.array(ends).T)
        return Boundaries(name, samples, lower, upper, tuple(cuts), tuple(actions))

    @quiet
    def evaluate(self, evidence: Hypotheses, *, rtol: float | None = None) -> Performance:
        """What the test does when the data follow other distributions than its hypotheses.

        Parameters
        ----------
        evidence : list of scipy distributions, or table
            One or more distributions, of the same kind as the hypotheses.
        rtol : float, optional
            As in `solve`.
        """
        model = as_observations(evidence, name="evidence", minimum=1)
        return refine(lambda level: (self._under(model, level), self._rules), rtol)

    def _under(self, evidence: Observations, level: int) -> Performance:
        stopping = _mixed([rule.stopping(evidence, level) for rule in self._rules], self.weights)
        return _summarise(stopping, max((rule.samples for rule in self._rules), key=len))

    @quiet
    def apply(self, data: ArrayLike, *, rng: np.random.Generator | int | None = None) -> Outcome:
        """Run the test on one sequence of observations.

        Parameters
        ----------
        data : array_like
            The observations so far, in order. Any after the test stops are ignored.
        rng : int or numpy.random.Generator, optional
            A randomised test needs it to draw its rule. Fix a seed before the experiment, and
            pass the same one each time that the data have grown.
        """
        if rng is None and len(self._rules) > 1:
            raise ValueError(
                "this test is randomised, so it needs rng; pass the same seed at every look, or "
                "design the test with randomize=False"
            )
        rule = self._rules[np.random.default_rng(rng).choice(len(self._rules), p=self.weights)]
        source = rule.statistic.source
        logs = np.empty((0, source.observations.count))
        if np.size(data):
            logs = source.observations.log_ratios(data)
        if logs.ndim != 2:
            raise ValueError(f"data has shape {np.shape(data)}; give one sequence of observations")
        onward = self.choice_probabilities.shape[1]
        ends = (Outcome(a, taken) for taken, a in rule.actions(logs[:, source.used]) if a != onward)
        outcome = next(ends, Outcome(None, len(logs)))
        if np.isneginf(logs[: outcome.samples].sum(axis=0)).all():
            raise ValueError(
                "data are impossible under every hypothesis; check them against the supports"
            )
        return outcome


@quiet
def _shown(value: ArrayLike, error: float) -> str:
    """Numbers on one line, rounded to the digits that their error supports."""
    if not error:
        return brief(value)
    rounded = np.round(np.asarray(value), min(-int(np.floor(np.log10(error))), 300))
    return f"{brief(rounded)} (numerical error {error:.1g})"


def _mixed(stoppings: Sequence[Floats], weights: Floats) -> Floats:
    """The stopping probabilities of a random choice among rules."""
    total = np.zeros(max(part.shape for part in stoppings))
    for part, weight in zip(stoppings, weights, strict=True):
        total[:, : part.shape[1]] += weight * part
    return total


def _summarise(stopping: Floats, samples: Ints) -> Performance:
    """The characteristics that follow from P(stop) [distribution, look, decision]."""
    sizes, by_size = samples[: stopping.shape[1]].copy(), stopping.sum(axis=2)
    # Interpolation can leave a chance of zero slightly negative.
    return Performance(
        frozen(stopping.sum(axis=1).clip(0, 1)),
        frozen(by_size @ sizes),
        frozen(sizes),
        frozen(by_size.clip(0, 1)),
        int(sizes[-1]),
        NumericalError(),
    )


def as_plan(
    problem: Problem,
    rules: Sequence[Rule],
    weights: Floats,
    level: int,
    evidence: Observations | None = None,
) -> Plan:
    """A random choice among `rules`, with its characteristics on the grid of `level`."""
    stopping = _mixed([rule.stopping(evidence, level) for rule in rules], weights)
    return Plan(
        **vars(_summarise(stopping, problem.samples)),
        risk=problem.risk(stopping),
        horizon=int(problem.samples[-1]),
        weights=frozen(weights),
        _rules=tuple(rules),
    )


_Result = TypeVar("_Result", bound=Performance)


def refine(
    compute: Callable[[int], tuple[_Result, Sequence[Rule]]],
    rtol: float | None,
    charged: Bools | slice = slice(None),
) -> _Result:
    """Compute on finer and finer grids until the result settles, and state its error.

    Of the mean sample sizes only the `charged` ones must settle: where sampling is free, rules
    that differ in them are equally good.
    """
    aim = AIM if rtol is None else as_number("rtol", rtol, positive=True)
    results: list[_Result] = []
    best, reached = None, np.inf
    for level in range(DEFAULT_LEVELS if rtol is None else _MAX_LEVELS):
        try:
            result, rules = compute(level)
        except SizeError:
            if best is None:
                raise
            break
        if all(rule.exact for rule in rules):
            return result
        results.append(result)
        if level < 2:
            continue
        risks = [getattr(result, "risk", 0.0) for result in results]
        risk = float(estimated_error(risks))
        choices = estimated_error([result.choice_probabilities for result in results]).max()
        means = estimated_error([result.mean_samples for result in results])
        best = replace(result, error=NumericalError(risk, float(choices), float(means.max())))
        relative = (means / np.maximum(result.mean_samples, 1))[charged]
        reached = max(risk / max(abs(risks[-1]), 1e-300), choices, relative.max(initial=0))
        work = sum(rule.work_at(level + 1) for rule in rules)
        passable = rtol is None and reached <= _WORST
        if reached <= aim or work > AMPLE_WORK * (1 if passable else 4):
            break
    if best is None or not reached <= (_WORST if rtol is None else aim):
        raise ConvergenceError(
            f"the finest grid that fits leaves a relative error of {reached:.1g}; pass an rtol "
            "above that, lower the horizon, or look less often with group_size",
            best,
        )
    return best


def estimated_error(values: Sequence[ArrayLike]) -> Floats:
    """The error of the last of some results on grids that halve: at least twice the last change.

    Earlier changes guard against agreement by chance. They are discounted at the slowest rate at
    which the changes have fallen, and so not at all if the statistic is lumpy and they jump about.
    """
    changes = np.abs(np.diff(np.array(values[-4:]), axis=0))
    largest = changes.reshape(len(changes), -1).max(axis=1) + 1e-300
    rate = np.clip((largest[1:] / largest[:-1]).max(), 1 / 16, 1) if len(changes) == 3 else 1 / 2
    return np.asarray(2 * np.max([c * rate**age for age, c in enumerate(changes[::-1])], axis=0))
