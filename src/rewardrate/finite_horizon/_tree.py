"""Novikov's general problem, on the tree of all histories over a finite alphabet.

With f the joint probability of a history x_1..x_n under θ, Theorems 1 and 2 give

    l_n = min_d Σ_θ π1(θ) w_n(θ, d; x) f        k_n = Σ_θ π2(θ) K_θ^n(x) f
    Q_n = Σ_{x_{n+1}} (k_{n+1} + V_{n+1}) − k_n   V_n = min(l_n, Q_n),   V_N = l_N

and a rule is optimal exactly when it stops where l_n < Q_n and goes on where l_n > Q_n.
Each quantity at stage n is an array with one axis for each observation.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import (
    Bools,
    Floats,
    Ints,
    as_count,
    as_distributions,
    as_floats,
    frozen,
    quiet,
)
from rewardrate._errors import SizeError
from rewardrate.finite_horizon._problem import (
    MAX_ENTRIES,
    TIE,
    as_cost_rows,
    as_loss_matrices,
    as_min_samples,
    as_priors,
    best_action,
)

History = tuple[Any, ...]
OfHistory = Callable[[History], Any]

_MAX_HISTORIES = 1_100_000


@dataclass(frozen=True, eq=False)
class TreeSolution:
    """The optimal truncated rule on a tree of histories, with every term of the recursion.

    The tuples hold one array for each stage n = 0..N, with n axes indexed by position in the
    alphabet: ``value[2][0, 1]`` belongs to the history (first symbol, second symbol). As in the
    paper, the terms carry the history's probability as a factor.

    Attributes
    ----------
    risk : float
        The least L_N(ψ).
    choice_probabilities : ndarray
        Indexed [hypothesis, decision], for the rule that stops on ties.
    mean_samples : ndarray
        That rule's expected sample size under each hypothesis.
    stopping_loss, continuation_loss, value, sampling_cost : tuple of ndarray
        l_n (infinite before `min_samples`), Q_n^N (infinite at N), V_n^N and k_n.
    decision : tuple of ndarray
        The Bayes decision; the lowest among equals.
    stop : tuple of ndarray
        Where l_n ≤ Q_n^N: an optimal rule.
    tied : tuple of ndarray
        Where l_n = Q_n^N, so that an optimal rule may stop with any probability.
    """

    risk: float
    choice_probabilities: Floats
    mean_samples: Floats
    alphabet: tuple[Any, ...]
    min_samples: int
    stopping_loss: tuple[Floats, ...] = field(repr=False)
    continuation_loss: tuple[Floats, ...] = field(repr=False)
    value: tuple[Floats, ...] = field(repr=False)
    sampling_cost: tuple[Floats, ...] = field(repr=False)
    decision: tuple[Ints, ...] = field(repr=False)
    stop: tuple[Bools, ...] = field(repr=False)
    tied: tuple[Bools, ...] = field(repr=False)

    @quiet
    def risk_of(self, rule: OfHistory | Sequence[ArrayLike]) -> float:
        """L_N(ψ): the risk of any randomised stopping rule that is followed by Bayes decisions.

        Parameters
        ----------
        rule : callable or sequence of array_like
            The probability of stopping: a function of the history, or one array (or number)
            for each stage 0..N, laid out like `stop`. Whatever it says, sampling goes on before
            `min_samples` and ends at the horizon.
        """
        horizon = len(self.value) - 1
        if not callable(rule) and len(rule) != horizon + 1:
            raise ValueError(
                f"rule has {len(rule)} stages; give one for each of 0 to {horizon}, or a function"
            )
        stopping = [np.zeros(())] * self.min_samples
        for n in range(self.min_samples, horizon):
            shape = self.value[n].shape
            given = [rule(h) for h in _histories(self.alphabet, n)] if callable(rule) else rule[n]
            chance = as_floats("rule", given)
            fits = chance.size == math.prod(shape) or not (chance.ndim or callable(rule))
            if not fits or chance.min() < 0 or chance.max() > 1:
                raise ValueError(
                    f"rule must give one probability in [0, 1] for each history; at stage {n} "
                    "it does not"
                )
            stopping.append(chance.reshape(shape) if chance.ndim else chance)
        ends = list(_ends([*stopping, np.ones(())], len(self.alphabet)))
        return math.fsum(
            np.sum(ends[n] * (self.sampling_cost[n] + self.stopping_loss[n]))
            for n in range(self.min_samples, horizon + 1)
        )


@quiet
def solve_tree(
    alphabet: int | Iterable[Any],
    losses: ArrayLike | OfHistory,
    horizon: int,
    *,
    joint: OfHistory | None = None,
    conditional: OfHistory | None = None,
    loss_prior: ArrayLike | None = None,
    cost_prior: ArrayLike | None = None,
    total_cost: OfHistory = len,
    min_samples: int = 1,
) -> TreeSolution:
    """Solve Novikov's problem for dependent observations, with any losses and costs.

    Every function among the arguments takes a history: a tuple of symbols.

    Parameters
    ----------
    alphabet : int or iterable
        The symbols; a number K stands for 0..K−1.
    losses : array_like or callable
        w_n, as a matrix [hypothesis, decision] or a function that returns one.
    horizon : int
        The most observations that may be taken.
    joint : callable, optional
        The probability of the history under each hypothesis.
    conditional : callable, optional
        The distribution of the next symbol, [hypothesis, symbol]. Give this or `joint`.
    loss_prior, cost_prior : array_like, optional
        π1, uniform by default, and π2, equal to it by default.
    total_cost : callable, optional
        K^n, the cost of the whole history: one number, or one for each hypothesis.
    min_samples : int, optional
        The fewest observations that may be taken.

    Returns
    -------
    TreeSolution

    Raises
    ------
    SizeError
        If the tree has more than 1.1 million histories.

    Examples
    --------
    Does a chain tend to repeat its last symbol, or to change it?

    >>> from rewardrate.finite_horizon import solve_tree
    >>> def next_symbol(history):
    ...     if not history:
    ...         return [[0.5, 0.5], [0.5, 0.5]]
    ...     return [[0.8, 0.2], [0.2, 0.8]] if history[-1] == "a" else [[0.2, 0.8], [0.8, 0.2]]
    >>> tree = solve_tree("ab", [[0, 50], [50, 0]], 4, conditional=next_symbol)
    >>> round(tree.risk, 6)
    8.52
    >>> round(tree.risk_of(lambda history: len(history) == 2), 6)
    12.0
    """
    functions = {"joint": joint, "conditional": conditional, "total_cost": total_cost}
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise ValueError(f"{name} must be a function of the history, a tuple of symbols")
    horizon = as_count("horizon", horizon)
    min_samples = as_min_samples(min_samples, horizon)
    symbols = _as_alphabet(alphabet, horizon)
    shapes = [(len(symbols),) * n for n in range(horizon + 1)]
    stages = _probabilities(symbols, horizon, joint, conditional)
    root = next(stages)
    count = root.shape[1]
    loss_weights, cost_weights = as_priors(loss_prior, cost_prior, count)

    def loss_matrices(histories: Iterable[History]) -> Floats:
        return as_loss_matrices(
            [losses(h) for h in histories] if callable(losses) else [losses], count
        )

    decisions = loss_matrices([symbols[:1] * min_samples]).shape[2]
    entries = len(symbols) ** horizon * count * decisions
    if entries > MAX_ENTRIES:
        raise SizeError(
            f"the last stage of the tree has {entries:,} losses (histories × hypotheses × "
            f"decisions), and the limit is {MAX_ENTRIES:,}; lower the horizon, or for independent "
            "observations use finite_horizon.solve"
        )
    joints = [root, *stages]

    stopping = [np.full(len(f), np.inf) for f in joints]
    sampling = [np.zeros(len(f)) for f in joints]
    decision = [np.zeros(len(f), np.intp) for f in joints]
    so_far = np.zeros((1, 1))
    for n in range(min_samples, horizon + 1):
        matrices = loss_matrices(_histories(symbols, n))
        if matrices.shape[2] != decisions:
            raise ValueError(f"losses changes its number of decisions at stage {n}; keep it fixed")
        expected = ((joints[n] * loss_weights)[:, None] @ matrices)[:, 0]
        stopping[n], decision[n] = expected.min(axis=1), best_action(expected, axis=1)
        spent = as_cost_rows("total_cost", [total_cost(h) for h in _histories(symbols, n)], count)
        if (spent < np.repeat(so_far, len(spent) // len(so_far), axis=0) * (1 - TIE)).any():
            raise ValueError(
                f"total_cost falls at stage {n}; it is the cost of the whole history, not of the "
                "last observation, and cannot decrease"
            )
        sampling[n], so_far = (joints[n] * spent) @ cost_weights, spent

    going_on, value = _recurse(stopping, sampling, len(symbols))
    tied = [
        np.abs(now - later) <= TIE * (np.abs(least) + k)
        for now, later, least, k in zip(stopping, going_on, value, sampling, strict=True)
    ]
    stop = [(now < later) | tie for now, later, tie in zip(stopping, going_on, tied, strict=True)]

    def shaped(arrays: list[Any]) -> tuple[Any, ...]:
        return tuple(frozen(a.reshape(shape)) for a, shape in zip(arrays, shapes, strict=True))

    chosen = np.zeros((horizon + 1, count, decisions))
    for n, ends in enumerate(_ends(shaped(stop), len(symbols))):
        np.add.at(chosen[n].T, decision[n], joints[n] * ends.reshape(-1, 1))
    return TreeSolution(
        float(sampling[0][0] + value[0][0]),
        frozen(chosen.sum(axis=0)),
        frozen(np.arange(horizon + 1) @ chosen.sum(axis=2)),
        symbols,
        min_samples,
        *map(shaped, (stopping, going_on, value, sampling, decision, stop, tied)),
    )


def _recurse(
    stopping: list[Floats], sampling: list[Floats], size: int
) -> tuple[list[Floats], list[Floats]]:
    """Q_n and V_n, from l_n and k_n on an alphabet of this size."""
    going_on = [np.full(len(stage), np.inf) for stage in stopping]
    value = list(stopping)
    for n in reversed(range(len(value) - 1)):
        ahead = (sampling[n + 1] + value[n + 1]).reshape(-1, size).sum(axis=1)
        going_on[n] = ahead - sampling[n]
        value[n] = np.minimum(stopping[n], going_on[n])
    return going_on, value


def _as_alphabet(alphabet: int | Iterable[Any], horizon: int) -> tuple[Any, ...]:
    """The symbols, provided that their tree fits."""
    symbols = tuple(alphabet) if isinstance(alphabet, Iterable) else None
    size = as_count(
        "the size of alphabet", alphabet if symbols is None else len(symbols), minimum=2
    )
    digits = (max(horizon, 1) + 1) * math.log10(size) - math.log10(size - 1)
    if digits > math.log10(_MAX_HISTORIES):
        number = f"{(size ** (horizon + 1) - 1) // (size - 1):,}" if digits < 15 else None
        raise SizeError(
            f"{size} symbols to horizon {horizon} make a tree of {number or f'10^{digits:.0f}'} "
            f"histories, and the limit is {_MAX_HISTORIES:,}; lower the horizon, or for "
            "independent observations use finite_horizon.solve, which needs only their sufficient "
            "statistic"
        )
    return symbols or tuple(range(size))


def _histories(symbols: tuple[Any, ...], length: int) -> Iterator[History]:
    return itertools.product(symbols, repeat=length)


def _probabilities(
    symbols: tuple[Any, ...], horizon: int, joint: OfHistory | None, conditional: OfHistory | None
) -> Iterator[Floats]:
    """The joint probabilities [history, hypothesis], stage by stage."""
    if joint is not None and conditional is None:
        before = np.ones((1, np.size(joint(symbols[:1]))))
    elif conditional is not None and joint is None:
        before = np.ones((1, len(np.atleast_2d(as_floats("conditional", conditional(()))))))
    else:
        raise ValueError("give exactly one of joint and conditional")
    yield before
    size, count = len(symbols), before.shape[1]
    for n in range(1, horizon + 1):
        if joint is not None:
            after = as_floats("joint", [joint(h) for h in _histories(symbols, n)])
            if after.shape[1:] != (count,) or after.min() < 0:
                raise ValueError(
                    f"joint must give {count} probabilities, one for each hypothesis, at every "
                    f"history; at stage {n} it does not"
                )
            if not np.allclose(after.reshape(-1, size, count).sum(axis=1), before, 1e-5, 1e-14):
                raise ValueError(
                    f"joint at stage {n}, summed over the last symbol, differs from stage {n - 1}; "
                    "it must be the probability of the whole history (or pass conditional=)"
                )
        elif conditional is not None:
            tables = as_floats("conditional", [conditional(h) for h in _histories(symbols, n - 1)])
            if tables.shape[1:] != (count, size):
                raise ValueError(
                    f"conditional gives shape {tables.shape[1:]}; it needs a row for each "
                    f"hypothesis and a column for each of the {size} symbols"
                )
            # After an impossible history, the next symbol need not have a distribution.
            tables[before == 0] = 1 / size
            tables = as_distributions(f"conditional, for observation {n},", tables)
            after = (before[:, :, None] * tables).transpose(0, 2, 1).reshape(-1, count)
        yield (before := after)


def _ends(stopping: Sequence[Floats], size: int) -> Iterator[Floats]:
    """The paper's s_n: the chance that a rule, fed each history, ends exactly there."""
    reaching = np.ones(())
    for n, chance in enumerate(stopping):
        yield np.broadcast_to(reaching * chance, (size,) * n)
        reaching = np.asarray(reaching * (1.0 - chance))[..., None]
