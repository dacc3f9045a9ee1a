"""Finite alphabets: solve on the very beliefs that the prior leads to, layer by layer.

A belief is expanded while its chance, times the doubt that a coarse grid leaves about its value,
exceeds a cutoff. The grid's bounds close the rest, and backward induction carries them back.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints, frozen
from rewardrate._policies.base import Policy
from rewardrate._policies.region import SAME_BELIEF, fingerprints, nearby_plans, simplest
from rewardrate._stopping.grids import GridSolution, SimplexLevel
from rewardrate._stopping.iteration import optimise
from rewardrate._stopping.level import Level, Solution
from rewardrate._stopping.problem import MAX_HORIZON, Problem

_WORK = 16_000_000  # beliefs formed × hypotheses
_LAYER_WORK = 1_500  # what a layer costs however small it is, in the same unit


class _Layer(NamedTuple):
    expanded: Ints
    """The expanded beliefs, as indices into all beliefs."""
    children: Ints
    """(symbols, expanded)."""
    chances: Floats
    """(symbols, expanded), the chance of still registering included."""


@dataclass(frozen=True, eq=False)
class _Graph:
    """The reachable beliefs, numbered layer by layer from the prior."""

    layers: list[_Layer]
    beliefs: Floats
    closed: Ints
    """The beliefs that are not expanded."""
    corners: Ints
    """Around each of those: indices into a grid solution's flattened values."""
    weights: Floats
    fallback: Floats
    """(2, closed): the reward and time of the best nearby plan of the grid."""
    work: float


@dataclass(frozen=True, eq=False)
class ReachableSolution(Solution):
    coarse: GridSolution
    graph: _Graph
    sampling: Bools

    def policy(self, cost: float) -> Policy:
        graph = self.graph
        chosen = [layer.expanded[self.sampling[layer.expanded]] for layer in graph.layers]
        if self.coarse.problem.stationary and chosen:
            chosen = [np.concatenate(chosen)]
        marks = (frozen(np.unique(fingerprints(graph.beliefs[:, part])[0])) for part in chosen)
        return simplest(replace(self.coarse.regions(cost), remembered=tuple(marks)))


@dataclass(frozen=True, eq=False)
class ReachableLevel(Level):
    grid_level: SimplexLevel
    coarse: GridSolution
    cutoff: float
    graph: _Graph
    growth: float
    """The power of 1 / cutoff by which the work has been growing."""

    @classmethod
    def on(
        cls, level: SimplexLevel, coarse: GridSolution, cutoff: float, effort: float
    ) -> ReachableLevel:
        graph = _expand(level.chain.tables.poorer, coarse, cutoff, effort * _WORK * 1.5)
        return cls(level.problem, level, coarse, cutoff, graph, 0.8)

    @property
    def description(self) -> str:
        return (
            f"{self.graph.beliefs.shape[1]:,} reachable beliefs, "
            f"closed by a {self.grid_level.description}"
        )

    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> ReachableSolution:
        problem, graph, closed = self.problem, self.graph, self.graph.closed
        on_grid = self.coarse.values
        if cost != self.coarse.cost:
            slack = (self.coarse.upper - self.coarse.lower) / 100 + accuracy
            on_grid, _ = optimise(problem, self.grid_level.chain, cost, slack, on_grid[0])
        # The rows are the upper bound, and the gain and time of the rule behind the lower one.
        values = np.empty((3, graph.beliefs.shape[1]))
        reward, values[2] = problem.answer(graph.beliefs, cost)
        values[:2] = reward - cost * values[2]
        values[0, closed] = np.minimum(
            (
                _with_ceiling(problem, self.coarse, on_grid, cost).take(graph.corners)
                * graph.weights
            ).sum(0),
            problem.ceiling(graph.beliefs[:, closed], cost),
        )
        gain = graph.fallback[0] - cost * graph.fallback[1]
        better = gain > values[1, closed]
        values[1:, closed[better]] = gain[better], graph.fallback[1, better]
        sampling = np.zeros(values.shape[1], bool)
        for step, layer in reversed(list(enumerate(graph.layers))):
            time = problem.step(step)[1]
            onward = np.einsum("ckn,kn->cn", values.take(layer.children, axis=1), layer.chances)
            onward += np.array([[-cost * time], [-cost * time], [time]])
            stop = values.take(layer.expanded, axis=1)
            better = onward > stop
            sampling[layer.expanded] = better[2] = better[1]
            values[:, layer.expanded] = np.where(better, onward, stop)
        upper, gain, time = values[:, 0].tolist()
        return ReachableSolution(
            cost, upper, gain + cost * time, time, self.coarse, graph, sampling
        )

    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        shrink = (solution.upper - solution.lower) / goal
        room = effort * _WORK / self.graph.work
        factor = min(2 * shrink**1.25, 3e4, room ** (1 / self.growth))
        # The grid gets about a third of the work that the layers are expected to take.
        share = self.graph.work * max(factor, 1) ** self.growth / _WORK / 3
        level = (
            self.grid_level.finer(self.coarse, 10, share if room > 1.5 else effort)
            or self.grid_level
        )
        if room < 1.5 and level is self.grid_level:
            return None
        coarse = level.solve(
            solution.cost, (self.coarse.upper - self.coarse.lower) / 300, self.coarse
        )
        gained = (self.coarse.upper - self.coarse.lower) / max(coarse.upper - coarse.lower, goal)
        refined = self.on(
            level, coarse, self.cutoff / max(factor, 1) / min(gained, 1 + room), effort
        )
        if factor < 2:
            return refined
        growth = math.log(max(refined.graph.work / self.graph.work, 1)) / math.log(factor)
        return replace(refined, growth=float(np.clip(growth, 0.15, 1)))


def _with_ceiling(problem: Problem, coarse: GridSolution, values: Floats, cost: float) -> Floats:
    """The grid's values, with a last row for the step at which it ends."""
    if problem.stationary:
        return values
    return np.vstack([values, problem.ceiling(coarse.grid.nodes, cost)])


def _expand(table: Floats, coarse: GridSolution, cutoff: float, most_work: float) -> _Graph:
    problem, grid, cost = coarse.problem, coarse.grid, coarse.cost
    count, size = grid.nodes.shape
    last = MAX_HORIZON if problem.stationary else len(problem.survival)
    upper = _with_ceiling(problem, coarse, coarse.values, cost)
    masses = problem.prior[:, None]  # each belief times the chance of reaching it
    layers: list[_Layer] = []
    found, closed, corner_parts, weight_parts = [], [], [], []
    first, work = 0, 0.0
    for step in range(last + 1):
        row = 0 if problem.stationary else step
        corners, weights = grid.locate(masses)
        totals = masses.sum(axis=0)
        open_ = np.zeros(len(totals), bool)
        if step < last:
            bound = (upper[row].take(corners) * weights).sum(axis=0)
            survival, time = problem.step(step)
            bound = np.minimum(
                bound, survival * problem.ceiling(masses, cost) - cost * time * totals
            )
            known = np.maximum(
                problem.stop(masses, cost),
                nearby_plans(coarse.own_plans[row], corners, masses).max(0),
            )
            open_ = bound - known > cutoff
            work += _LAYER_WORK + table.size * np.count_nonzero(open_)
            open_ &= work <= most_work and survival > 0
        expanded, rest = np.flatnonzero(open_), np.flatnonzero(~open_)
        found.append(masses / totals)
        closed.append(first + rest)
        corner_parts.append(corners[:, rest] + row * size)
        weight_parts.append(weights[:, rest] / totals[rest])
        if not len(expanded):
            break
        joint = (table * survival)[:, :, None] * masses[:, None, expanded] + 1e-300
        masses, labels = _merge(joint.reshape(count, -1))
        chances = joint.sum(axis=0) / totals[expanded]
        layers.append(
            _Layer(first + expanded, labels.reshape(chances.shape) + first + len(totals), chances)
        )
        first += len(totals)
    beliefs, frontier, corners = np.hstack(found), np.concatenate(closed), np.hstack(corner_parts)
    fallback = _best_nearby(coarse, corners, beliefs[:, frontier])
    return _Graph(layers, beliefs, frontier, corners, np.hstack(weight_parts), fallback, work)


def _merge(masses: Floats) -> tuple[Floats, Ints]:
    """Add up the columns that are the same belief, and say where each went."""
    marks = fingerprints(masses)
    order = marks[0].argsort()
    marks = marks.take(order, axis=1)
    gaps = np.abs(marks[:, 1:] - marks[:, :-1])
    labels = np.zeros(len(order), np.intp)
    labels[order[1:]] = (np.maximum(gaps[0], gaps[1]) > SAME_BELIEF / 10).cumsum()
    return np.array([np.bincount(labels, row) for row in masses]), labels


def _best_nearby(coarse: GridSolution, corners: Ints, points: Floats) -> Floats:
    """(2, n): the reward and time of the best plan among the corners, if any has one."""
    count = len(points)
    plans = coarse.own_plans.transpose(1, 0, 2).reshape(count, -1)
    has_plan = corners[0] < plans.shape[1]
    corners = corners * has_plan
    best = nearby_plans(plans, corners, points).argmax(axis=0)
    steps, nodes = np.divmod(corners[best, np.arange(len(best))], coarse.grid.nodes.shape[1])
    outcome = np.einsum("ncj,jn->cn", coarse.onward[steps, :, :, nodes], points)
    outcome[0, ~has_plan] = -np.inf
    return np.asarray(outcome)
