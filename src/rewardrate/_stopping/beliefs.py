"""The beliefs that a prior leads to on a finite alphabet, layer by layer.

Equal beliefs are merged, and so are relabellings of one belief where the task treats all hypotheses
alike. A belief is expanded while its chance, times what a coarse grid may get wrong there in one
step, exceeds a cutoff; the grid's bounds close the rest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardrate._arrays import Floats, Ints, chunks
from rewardrate._policies.region import SAME_BELIEF, fingerprints
from rewardrate._stopping.grid_level import GridSolution, nearby_plans
from rewardrate._stopping.problem import MAX_HORIZON, Problem

_LAYER_WORK = 5_000  # what a layer costs however small it is; a posterior costs 1
_ENTRY_WORK = 1.3  # for each hypothesis in each belief that is placed on the grid


class Layer(NamedTuple):
    expanded: Ints
    """The expanded beliefs, as indices into all beliefs."""
    children: NDArray[np.int32]
    """(symbols, expanded)."""
    chances: Floats
    """(symbols, expanded), the chance of still registering included."""


@dataclass(frozen=True, eq=False)
class BeliefGraph:
    """The reachable beliefs, numbered layer by layer from the prior."""

    layers: list[Layer]
    beliefs: Floats
    marks: Floats
    """Their first fingerprints."""
    closed: Ints
    """The beliefs that are not expanded."""
    corners: NDArray[np.int32]
    """Around each of those: indices into the grid's values, flattened over steps."""
    weights: Floats
    fallback: Floats
    """(2, closed): the reward and time of the best nearby plan of the grid."""
    exchangeable: bool
    """Whether the hypotheses' labels do not matter, so that each belief is kept sorted."""
    work: float
    growth: float
    """The power of 1 / cutoff by which the expanded beliefs multiply."""


def explore(table: Floats, coarse: GridSolution, cutoff: float, most_work: float) -> BeliefGraph:
    """Expand from the prior; `cutoff` is a chance, for beliefs where the grid says to sample."""
    problem, grid, cost = coarse.problem, coarse.grid, coarse.cost
    last = MAX_HORIZON if problem.stationary else len(problem.survival)
    step_error = max(coarse.gap, coarse.typical_gap) / 10
    upper = with_last_step(coarse, coarse.values, cost)
    exchangeable = _exchangeable(table, problem)
    table = table + 1e-100  # Every symbol must lead somewhere.
    expansion_work = table.size if exchangeable else table.shape[1]
    # Where a symbol rules a hypothesis out, these only merge equal beliefs one layer late.
    moves = fingerprints(table, floor=0)[:, :, None]
    beliefs, chance = problem.prior[:, None], np.ones(1)
    layers: list[Layer] = []
    found, all_marks, closed, corner_parts, weight_parts = [], [], [], [], []
    first, work, weighty = 0, 0.0, 1
    for step in range(last + 1):
        row = problem.row(step)
        beliefs = np.sort(beliefs, axis=0) if exchangeable else beliefs
        corners, weights = grid.locate(beliefs)
        bound = onward_bound(problem, cost, beliefs, row, upper[row].take(corners), weights)
        doubt = np.minimum(bound - problem.stop(beliefs, cost), step_error)
        wanted = chance * doubt > cutoff * step_error
        # Counting what a fourfold cutoff would have expanded shows how the beliefs multiply.
        weighty += int(np.count_nonzero(chance * doubt > 4 * cutoff * step_error))
        count = int(np.count_nonzero(wanted))
        work += _LAYER_WORK + _ENTRY_WORK * beliefs.size + expansion_work * count
        wanted &= step < last and work + _ENTRY_WORK * table.size * count / 4 <= most_work
        expanded, rest = wanted.nonzero()[0], (~wanted).nonzero()[0]
        marks = fingerprints(beliefs)
        found.append(beliefs)
        all_marks.append(marks[0])
        closed.append(rest + first)
        corner_parts.append(corners.take(rest, axis=1).astype(np.int32) + row * upper.shape[1])
        weight_parts.append(weights.take(rest, axis=1))
        if not len(expanded):
            break
        parents = beliefs.take(expanded, axis=1)
        chances = (problem.step(step)[0] * table.T) @ parents
        if exchangeable:
            after = _sorted_fingerprints(table, parents)
        else:
            after = (marks.take(expanded, axis=1)[:, None] + moves).reshape(2, -1)
        labels, examples = _merge(after)
        children = (labels + first + len(chance)).astype(np.int32).reshape(chances.shape)
        layers.append(Layer(expanded + first, children, chances))
        first += len(chance)
        chance = np.asarray(np.bincount(labels, (chances * chance[expanded]).ravel()), float)
        symbol, parent = np.divmod(examples, len(expanded))
        beliefs = parents.take(parent, axis=1) * table.take(symbol, axis=1)
        beliefs /= beliefs.sum(axis=0)
    beliefs, marks, frontier, corners, weights = map(
        _joined, (found, all_marks, closed, corner_parts, weight_parts)
    )
    fallback = _best_nearby(coarse, corners, beliefs, frontier)
    growth = math.log((1 + len(marks) - len(frontier)) / weighty, 4)
    closure = frontier, corners, weights, fallback
    return BeliefGraph(layers, beliefs, marks, *closure, exchangeable, work, growth)


def onward_bound(
    problem: Problem,
    cost: float,
    beliefs: Floats,
    rows: int | Ints,
    at_corners: Floats,
    weights: Floats,
) -> Floats:
    """No rule that samples at these beliefs gains more, by a grid's bounds or by the ceiling."""
    on_grid = np.einsum("cn,cn->n", at_corners, weights)
    return np.asarray(np.minimum(on_grid, problem.onward_ceiling(beliefs, cost, rows)))


def with_last_step(coarse: GridSolution, values: Floats, cost: float) -> Floats:
    """A grid's upper bounds, with a row for the step at which backward induction started."""
    if coarse.problem.stationary:
        return values
    return np.vstack([values, coarse.problem.ceiling(coarse.grid.nodes, cost)])


def _joined(parts: list[Any]) -> Any:
    """Concatenate, and let the parts go at once."""
    whole = np.concatenate(parts, axis=-1)
    parts.clear()
    return whole


def _sorted_fingerprints(table: Floats, parents: Floats) -> Floats:
    """Of the posterior after each symbol, whatever the order of its entries."""
    posteriors = (table[..., None] * parents[:, None]).reshape(len(table), -1)
    posteriors.sort(axis=0)
    return fingerprints(posteriors)


def _merge(marks: Floats) -> tuple[Ints, Ints]:
    """A label for each pair of fingerprints, the same for equal pairs, and an example of each."""
    order = marks[0].argsort()
    gaps = np.abs(np.diff(marks.take(order, axis=1)))
    new = np.concatenate([[True], np.maximum(gaps[0], gaps[1]) > SAME_BELIEF / 10])
    labels = np.empty(len(order), np.intp)
    labels[order] = new.cumsum() - 1
    return labels, order[new]


def _exchangeable(table: Floats, problem: Problem) -> bool:
    """Whether relabelling the hypotheses only relabels the symbols and the choices."""

    def columns(matrix: Floats) -> Floats:
        rounded = matrix.round(14)
        return np.asarray(rounded[..., np.lexsort(rounded.reshape(-1, matrix.shape[-1]))])

    order = np.arange(len(table))
    # A rotation and a swap together make every permutation.
    generators = np.roll(order, 1), np.r_[1, 0, order[2:]]
    outcomes = problem.outcomes / (
        np.abs(problem.outcomes).max(axis=(1, 2), keepdims=True) + 1e-300
    )
    return all(
        np.array_equal(columns(matrix), columns(matrix[..., relabelled, :]))
        for matrix in (table, outcomes)
        for relabelled in generators
    )


def _best_nearby(coarse: GridSolution, corners: Ints, beliefs: Floats, closed: Ints) -> Floats:
    """(2, n): the reward and time of the best plan among the corners, if any has one."""
    plans = np.hstack(list(coarse.plans))
    has_plan = corners[0] < plans.shape[1]
    outcome = np.empty((2, len(has_plan)))
    for part in chunks(len(has_plan)):
        around = corners[:, part] * has_plan[part]
        points = beliefs.take(closed[part], axis=1)
        best = nearby_plans(plans, around, points).argmax(axis=0)
        steps, nodes = np.divmod(around[best, np.arange(len(best))], coarse.grid.nodes.shape[1])
        outcome[:, part] = np.einsum("ncj,jn->cn", coarse.onward[steps, :, :, nodes], points)
    outcome[0, ~has_plan] = -np.inf
    return outcome
