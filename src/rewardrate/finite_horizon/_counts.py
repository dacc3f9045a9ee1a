"""Backward induction, and the forward pass, on the counts of a finite table's symbols.

Counts with equal likelihood ratios are one state, and a state at which stopping beats the floor
of `Problem.floors` has no successors, so that far fewer states arise than there are counts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardrate._arrays import Floats, Ints
from rewardrate._errors import SizeError
from rewardrate.finite_horizon._grid import Regions
from rewardrate.finite_horizon._problem import MAX_ENTRIES, TIE, Problem, best_action

MAX_TRANSITIONS = 30_000_000
# Log-likelihood ratios this close are equal, and those below the floor are −∞.
_SAME, _FLOOR = 1e-11, -1000.0
# The cost of a layer, however small, counted in transitions.
_LAYER = 300


class Layer(NamedTuple):
    """The states after some number of observations."""

    actions: NDArray[np.int32]
    going: Ints  # the states that go on, in increasing order
    children: NDArray[np.int32]  # [state that goes on, symbol]
    log_ratios: Floats  # log L_1/L_0 of each state, kept for up to two hypotheses


class _Terms(NamedTuple):
    """What the backward pass needs to know of a layer."""

    look: int | None
    stop: Floats  # the loss from stopping, at each state
    beliefs: Floats  # [hypothesis, state that may go on]


@dataclass(frozen=True, eq=False)
class Graph:
    """A rule on the states. The action after the last decision is to go on."""

    samples: Ints
    decisions: int
    layers: list[Layer]

    def stopping(self, table: Floats) -> Floats:
        """P(stop) [row of `table`, look, decision], up to the last look that can be reached."""
        ended, mass, scale = [], np.ones((len(table), 1)), 1.0
        for layer, following in zip(self.layers, [*self.layers[1:], None], strict=True):
            by_action = [np.bincount(layer.actions, row, self.decisions + 1) for row in mass]
            ended.append(scale * np.array(by_action)[:, :-1])
            mass = mass[:, layer.going]
            top = mass.max(initial=0)
            if following is None or top == 0:
                break
            # Rescaling tells a look that is merely very unlikely from one that is impossible.
            scale *= top
            children, size = layer.children.ravel().astype(np.intp), len(following.actions)
            flows = (np.outer(row / top, law).ravel() for row, law in zip(mass, table, strict=True))
            mass = np.array([np.bincount(children, flow, size) for flow in flows])
        return np.array(ended)[self.samples[self.samples < len(ended)]].transpose(1, 0, 2)

    def actions(self, symbols: Ints) -> Iterator[int]:
        """The action after none, one, two, ... of `symbols`, until the rule stops."""
        state = 0
        for taken, layer in enumerate(self.layers):
            yield int(layer.actions[state])
            if taken == len(symbols) or layer.actions[state] < self.decisions:
                return
            state = layer.children[np.searchsorted(layer.going, state), symbols[taken]]

    def regions(self) -> list[Regions]:
        """For two hypotheses, the rule at each look; cuts lie midway between states."""
        regions = []
        for taken in self.samples[self.samples < len(self.layers)]:
            layer = self.layers[taken]
            order = np.argsort(layer.log_ratios)[: np.count_nonzero(~np.isnan(layer.log_ratios))]
            ratios = np.clip(layer.log_ratios[order], _FLOOR, -_FLOOR)
            actions = layer.actions[order]
            changes = np.flatnonzero(actions[1:] != actions[:-1])
            cuts = (ratios[changes] + ratios[changes + 1]) / 2
            regions.append(Regions(cuts.tolist(), [*actions[changes].tolist(), int(actions[-1])]))
        return regions


def merge(logs: Floats, floor: float = _FLOOR) -> tuple[Floats, NDArray[np.int32]]:
    """The distinct likelihood ratios among logs [hypothesis, item], and each item's index there."""
    logs = logs - np.maximum(logs.max(axis=0), -1e300)
    keys = np.maximum(logs, floor)
    # Weights with no rational relation keep unequal items from sorting between equal ones.
    order = np.argsort(np.exp(np.arange(len(keys)) / len(keys)) @ keys)
    fresh = np.zeros(len(order), bool)
    fresh[0] = True
    for key in keys:
        fresh[1:] |= np.abs(np.diff(key[order])) > _SAME
    index = np.empty(len(order), np.int32)
    index[order] = np.cumsum(fresh, dtype=np.int32) - 1
    return logs[:, order[fresh]], index


def induct(problem: Problem, table: Floats, limit: float) -> Graph:
    """The optimal rule when each observation follows a row of `table`."""
    floors, decisions = problem.floors(), problem.losses.shape[2]
    beats_floor = problem.losses[:-1] <= (floors + TIE * np.abs(floors))[:, :, None]
    problem = problem.ending_by(np.any(beats_floor.all(axis=1), axis=1))
    layers, terms = _expand(problem, floors, table, limit)
    ahead = np.empty(0)
    for taken in reversed(range(len(layers))):
        (look, value, beliefs), (chosen, going, children, log_ratios) = terms.pop(), layers[taken]
        if len(going):
            later = np.einsum("ms,ms->s", beliefs, table @ ahead[children].T)
            if look is not None:
                later += problem.costs[look] @ beliefs
            better = later + TIE * np.abs(later) < value[going]
            value[going[better]], chosen[going[better]] = later[better], decisions
            layers[taken] = Layer(chosen, going[better], children[better], log_ratios)
        ahead = value
    return Graph(problem.samples, decisions, layers)


def _expand(
    problem: Problem, floors: Floats, table: Floats, limit: float
) -> tuple[list[Layer], list[_Terms]]:
    """Every state that can be reached without passing one at which stopping is sure to be best."""
    horizon, decisions = int(problem.samples[-1]), problem.losses.shape[2]
    look_after = {taken: look for look, taken in enumerate(problem.samples.tolist())}
    log_table, logs = np.log(table), np.zeros((len(table), 1))

    layers, terms, spent = [], [], 0
    for taken in range(horizon + 1):
        beliefs = np.exp(logs)
        beliefs /= np.maximum(beliefs.sum(axis=0), 1)
        look, size = look_after.get(taken), logs.shape[1]
        if look is None or look < problem.first_look:
            actions, stop, going = np.zeros(size, np.intp), np.full(size, np.inf), np.arange(size)
        else:
            values = problem.losses[look].T @ beliefs
            actions, stop = best_action(values, axis=0), values.min(axis=0)
            floor = floors[look] @ beliefs if taken < horizon else np.inf
            going = np.flatnonzero(stop - TIE * np.abs(stop) > floor)
        log_ratios = logs[-1] - logs[0] if len(table) <= 2 else np.empty(0)

        # Each state keeps its beliefs, which with many hypotheses outweigh its transitions.
        transitions, load = len(going) * table.shape[1], len(going) * max(table.shape)
        spent += load + _LAYER
        # Layers seldom shrink, so a hopeless case shows long before the limit is spent.
        expected = spent + load * min(horizon - taken - 1, 10 * taken) / 2
        if expected > limit or transitions * max(len(table), decisions) > MAX_ENTRIES:
            raise SizeError(
                f"a table of {table.shape[1]} symbols has {size:,} count states after {taken} "
                f"observations, so horizon {horizon:,} is past the limit of {limit:,.0f} "
                "transitions; lower the horizon, or pool symbols"
            )
        children: NDArray[np.int32] = np.empty(0, np.int32)
        if transitions:
            logs, children = merge(
                (logs[:, going, None] + log_table[:, None]).reshape(len(logs), -1)
            )
        children = children.reshape(-1, table.shape[1])
        layers.append(Layer(actions.astype(np.int32), going, children, log_ratios))
        terms.append(_Terms(look, stop, beliefs[:, going]))
        if not transitions:
            break
    return layers, terms
