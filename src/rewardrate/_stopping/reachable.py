"""Finite alphabets: backward induction on the very beliefs that the prior leads to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rewardrate._arrays import Bools, Floats, chunks, frozen
from rewardrate._policies.base import Policy
from rewardrate._policies.region import RegionPolicy
from rewardrate._stopping.beliefs import BeliefGraph, explore, onward_bound, with_last_step
from rewardrate._stopping.grid_level import GridSolution
from rewardrate._stopping.iteration import optimise
from rewardrate._stopping.level import Level, Solution
from rewardrate._stopping.simplex_level import SimplexLevel

_WORK = 24_000_000  # of `explore`, in a default solve's largest level
_TAIL = 0.45
"""If a share e of the trials reach a closed belief, e ** -_TAIL - 1 goes as cutoff ** -_TAIL."""


@dataclass(frozen=True, eq=False)
class ReachableSolution(Solution):
    coarse: GridSolution
    sampled: list[Floats]
    """By step, the fingerprints of the beliefs at which the rule samples."""
    exchangeable: bool

    def policy(self, cost: float) -> Policy:
        remembered = tuple(frozen(np.unique(marks)) for marks in self.sampled)
        regions = self.coarse.policy(cost)
        assert isinstance(regions, RegionPolicy)
        return replace(regions, remembered=remembered, exchangeable=self.exchangeable)


@dataclass(frozen=True, eq=False)
class ReachableLevel(Level):
    grid_level: SimplexLevel
    coarse: GridSolution
    cutoff: float
    effort: float

    @cached_property
    def graph(self) -> BeliefGraph:
        """Explored on first use, by when the level before has let go of its own."""
        most_work = min(1.1 * self.effort, 1.2) * _WORK
        return explore(self.grid_level.chain.tables.poorer, self.coarse, self.cutoff, most_work)

    @property
    def description(self) -> str:
        return (
            f"{self.graph.beliefs.shape[1]:,} reachable beliefs, "
            f"closed by a {self.grid_level.description}"
        )

    def solve(self, cost: float, accuracy: float, previous: Solution | None) -> ReachableSolution:
        graph, values = self.graph, self._closed_values(cost)
        sampling = self._sweep(values, cost)
        if self.problem.stationary:
            sampled = [graph.marks[sampling]]
        else:
            sampled = [graph.marks[each.expanded[sampling[each.expanded]]] for each in graph.layers]
        upper, gain, time = values[:, 0].tolist()
        return ReachableSolution(
            cost, upper, gain + cost * time, time, self.coarse, sampled, graph.exchangeable
        )

    def _closed_values(self, cost: float) -> Floats:
        """(3, beliefs): an upper bound where closed, and the gain and time of a real rule."""
        problem, graph, coarse = self.problem, self.graph, self.coarse
        on_grid = coarse.values
        if cost != coarse.cost:
            on_grid, _ = optimise(
                problem, self.grid_level.chain, cost, self.grid_level.slack, on_grid[0]
            )
        upper = with_last_step(coarse, on_grid, cost)
        values = np.zeros((3, graph.beliefs.shape[1]))
        for part in chunks(values.shape[1]):
            values[:2, part] = problem.stop(graph.beliefs[:, part], cost)
            if problem.delays.any():
                values[2, part] = problem.answer(graph.beliefs[:, part], cost)[1]
        for part in chunks(len(graph.closed)):
            closed, corners = graph.closed[part], graph.corners[:, part]
            steps = 0 if problem.stationary else corners[0] // on_grid.shape[1]
            beliefs, around = graph.beliefs.take(closed, axis=1), upper.take(corners)
            bound = onward_bound(problem, cost, beliefs, steps, around, graph.weights[:, part])
            stop = values[0].take(closed)
            values[0, closed] = np.maximum(bound, stop)
            reward, time = graph.fallback[:, part]
            gain = reward - cost * time
            better = (gain > stop).nonzero()[0]
            values[1:, closed[better]] = gain[better], time[better]
        return values

    def _sweep(self, values: Floats, cost: float) -> Bools:
        """Carry the bounds from the last layer back to the prior, in place; say where to sample."""
        sampling = np.zeros(values.shape[1], bool)
        for step, layer in reversed(list(enumerate(self.graph.layers))):
            time = self.problem.step(step)[1]
            onward = np.einsum("ckn,kn->cn", values.take(layer.children, axis=1), layer.chances)
            onward[:2] -= cost * time
            onward[2] += time
            known = values.take(layer.expanded, axis=1)
            better = onward[1] > known[1]
            sampling[layer.expanded] = better
            onward[1:] = np.where(better, onward[1:], known[1:])
            np.maximum(onward[0], onward[1], out=onward[0])
            values[:, layer.expanded] = onward
        return sampling

    def load(self, solution: Solution) -> float:
        return self.graph.work / _WORK + self.grid_level.load(self.coarse)

    def refine(self, solution: Solution, goal: float, effort: float) -> Level | None:
        """Share the effort between a finer grid and a lower cutoff."""
        level, coarse = self.grid_level, self.coarse
        grid_load, layer_load = level.load(coarse), self.graph.work / _WORK
        gap, goal = solution.gap, 0.9 * goal
        # The gap is the grid's, times the share of the trials that reach a closed belief.
        escaping = float(np.clip(gap / _gap(coarse), 1e-12, 0.9))
        growth = float(np.clip(0.8 * self.graph.growth, 0.1, 0.9))
        if escaping > 0.6 and len(self.graph.layers) < 8:  # So many symbols defeat the layers.
            return level.finer(coarse, _gap(coarse) / goal, effort)
        # The gap falls as a power of each load, so the cheapest loads are in the powers' ratio.
        grid_power = 2 / (len(self.problem.prior) - 1)
        layer_power = (1 - (escaping * min(goal / gap, 1) ** 0.4) ** _TAIL) / growth
        powers = grid_power + layer_power
        rebalanced = (grid_load * layer_power / grid_power) ** grid_power
        wanted = (gap / goal * rebalanced * layer_load**layer_power) ** (1 / powers)
        share = min(wanted, effort * layer_power / powers) * grid_power / layer_power
        if _gap(coarse) ** 2 > 20 * goal * self.problem.scale(solution.cost):
            share = max(share, 0.03)  # for a good rule at the beliefs that are not reached

        def helps(load: float) -> bool:
            """Whether giving the grid this much, and the layers the rest, would gain anything."""
            rest = max(effort - load, 0) / layer_load
            return bool((load / grid_load) ** grid_power * rest**layer_power > 1.2)

        while (
            share > 2 * level.load(coarse)
            and helps(share)
            and (finer := level.finer(coarse, 1e6, share))
        ):
            level, coarse = finer, finer.solve(solution.cost, 0.0, coarse)
        if not helps(level.load(coarse)):
            return None
        room = (effort - level.load(coarse)) / layer_load
        needed = _cutoff_fall(escaping, min(goal / _gap(coarse), escaping / 1.5))
        affordable = max(room, 1e-3) ** (1 / growth)
        cutoff = self.cutoff / min(needed, affordable, 1e5)
        return ReachableLevel(self.problem, level, coarse, cutoff, effort)


def _cutoff_fall(escaping: float, allowed: float) -> float:
    """By what factor the cutoff must fall for the share that escapes to come down to `allowed`."""
    return float(((allowed**-_TAIL - 1) / (escaping**-_TAIL - 1)) ** (1 / _TAIL))


def _gap(coarse: GridSolution) -> float:
    return max(coarse.typical_gap, 1e-15 * coarse.problem.scale(coarse.cost))
