"""Deterministic rules on either kind of statistic, and the choice of method that finds them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints
from rewardrate._errors import SizeError
from rewardrate._observations import Discrete, Observations
from rewardrate.finite_horizon._counts import MAX_TRANSITIONS, Graph, induct
from rewardrate.finite_horizon._grid import MARGIN, Regions, Step
from rewardrate.finite_horizon._problem import NEGLIGIBLE, Problem
from rewardrate.finite_horizon._statistic import Scale, Source, Sum, Symbols
from rewardrate.finite_horizon._walk import AMPLE_WORK, MAX_WORK, Induction, Walk

# Nodes within one `Sum.spread` at level 0; each level doubles them.
_COARSEST = 2


@dataclass(frozen=True, eq=False)
class CountRule:
    """A rule on the counts of symbols. It is exact, so levels make no difference to it."""

    statistic: Symbols
    graph: Graph
    exact = True

    def work_at(self, level: int) -> float:
        return 0.0

    @property
    def samples(self) -> Ints:
        return self.graph.samples

    def stopping(self, evidence: Observations | None, level: int) -> Floats:
        """P(stop) [distribution, look, decision], up to the last look that can be reached."""
        return self.graph.stopping(self.statistic.table_under(evidence))

    def actions(self, logs: Floats) -> Iterator[tuple[int, int]]:
        """The sample size and the action, as far as the log-likelihoods of some data go."""
        return enumerate(self.graph.actions(self.statistic.symbols(logs)))

    def regions(self) -> tuple[Scale, list[Regions]]:
        classes = len(self.statistic.source.members)
        if classes > 2:
            raise ValueError(
                "no single number is sufficient for these hypotheses, so the rule has no "
                "boundaries; use apply to find what it does with given data"
            )
        return Scale(self.statistic.source.ratio_name(classes - 1), 1.0, 0.0), self.graph.regions()


@dataclass(frozen=True, eq=False)
class SumRule:
    """A rule on a sum: on a lattice, or found on a grid with the `spacing` of `level`."""

    statistic: Sum
    walk: Walk
    spacing: float | None
    level: int
    steps: list[Step]  # under the hypotheses

    @property
    def exact(self) -> bool:
        return self.spacing is None and isinstance(self.statistic.source.observations, Discrete)

    def work_at(self, level: int) -> float:
        """Roughly the work of a pass at another level, where both windows and steps are finer."""
        return self.walk.work * (3.0 ** (level - self.level) if self.spacing else 1)

    @property
    def samples(self) -> Ints:
        return self.walk.samples

    def stopping(self, evidence: Observations | None, level: int) -> Floats:
        """P(stop) [distribution, look, decision], up to the last look that can be reached."""
        walk, spacing = self.walk, self.spacing
        if spacing is not None and level != self.level:
            factor = 2.0 ** (level - self.level)
            spacing /= factor
            walk = replace(
                walk,
                regions=[Regions([factor * c for c in r.cuts], r.actions) for r in walk.regions],
                lows=[math.floor(factor * low) - MARGIN for low in walk.lows],
                highs=[math.ceil(factor * high) + MARGIN for high in walk.highs],
            )
        if evidence is None and (level == self.level or self.exact):
            return walk.stopping(self.steps)
        return walk.stopping(self.statistic.steps(evidence, level, spacing))

    def actions(self, logs: Floats) -> Iterator[tuple[int, int]]:
        """The sample size and the action, as far as the log-likelihoods of some data go."""
        moves = self.statistic.positions(self.statistic.values(logs), self.spacing)
        sums = np.append(0.0, moves.cumsum())
        for taken, regions in zip(self.samples.tolist(), self.walk.regions, strict=True):
            if taken < len(sums):
                yield taken, regions.action_at(sums[taken])

    def regions(self) -> tuple[Scale, list[Regions]]:
        name, unit, shift = self.statistic.scale
        start, gap = self.statistic.nodes(self.spacing)
        return Scale(name, unit * gap, shift + unit * start), self.walk.regions


Rule = CountRule | SumRule


@dataclass(frozen=True, eq=False)
class Solver:
    """Finds optimal rules for one set of hypotheses: exactly where that fits, else on a grid."""

    source: Source
    may_round: bool
    """Whether a nearly optimal rule, on rounded scores, may stand in for a grid."""
    _steps: dict[tuple[Sum, int, float | None], list[Step]] = field(default_factory=dict)

    @staticmethod
    def of(observations: Observations, matters: Bools, *, may_round: bool = False) -> Solver:
        return Solver(Source.of(observations, matters), may_round)

    @cached_property
    def _sum(self) -> Sum | None:
        return Sum.of(self.source)

    @cached_property
    def _rounded(self) -> Sum | None:
        return self._sum.rounded() if self._sum and self.may_round else None

    @cached_property
    def _symbols(self) -> Symbols | None:
        return Symbols.of(self.source)

    def rule(self, problem: Problem, level: int, *, like: Rule | None = None) -> Rule:
        """The optimal rule, by the first method that fits. A grid's spacing halves with each level.

        Methods that did not fit when the rule `like` was found are not tried again.
        """
        problem = problem.pooled(self.source.members)
        if self._sum is None:
            return self._count_rule(problem, MAX_TRANSITIONS)
        on_grid = isinstance(like, SumRule) and like.spacing is not None
        if not on_grid and not (like and like.statistic is self._rounded):
            with contextlib.suppress(SizeError):
                if self._sum.lattice:
                    return self._sum_rule(self._sum, problem, 0, None)
                return self._count_rule(problem, MAX_TRANSITIONS / (30 if self._rounded else 5))
        if not on_grid and self._rounded:
            with contextlib.suppress(SizeError):
                return self._sum_rule(self._rounded, problem, level, None, AMPLE_WORK / 2)
        group = int(np.diff(problem.samples).min()) if problem.looks else 1
        spacing = self._sum.spread(group) / (_COARSEST << level)
        return self._sum_rule(self._sum, problem, level, spacing)

    def _count_rule(self, problem: Problem, limit: float) -> CountRule:
        if self._symbols is None:
            raise SizeError(
                "no single number is sufficient for these continuous hypotheses, so their states "
                "cannot be listed; use two hypotheses or one exponential family, or bin the "
                "observations and pass the table of the bins' probabilities"
            )
        return CountRule(
            self._symbols, induct(problem, self._symbols.table[self.source.used], limit)
        )

    def _sum_rule(
        self,
        statistic: Sum,
        problem: Problem,
        level: int,
        spacing: float | None,
        limit: float = MAX_WORK,
    ) -> SumRule:
        if (key := (statistic, level, spacing)) not in self._steps:
            self._steps[key] = statistic.steps(None, level, spacing)
        steps = self._steps[key]
        start, gap = statistic.nodes(spacing)
        slopes, offsets = statistic.slopes * gap, statistic.slopes * start + statistic.offsets
        used = [steps[index] for index in self.source.used]
        induction = Induction(problem, slopes, offsets, used, spacing is not None)
        if induction.work > min(limit, AMPLE_WORK):
            # Once the hypothesis is all but certain to be known, later looks change nothing.
            known = statistic.affinity() ** problem.samples[:-1] < NEGLIGIBLE
            problem = problem.ending_by(known & problem.hurried().all(axis=1))
            induction = Induction(problem, slopes, offsets, used, spacing is not None)
        return SumRule(statistic, induction.run(limit), spacing, level, steps)
