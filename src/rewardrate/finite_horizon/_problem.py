"""What stopping and sampling cost at each look at the data, checked and weighted by the priors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Bools, Floats, Ints, as_count, as_floats, as_prior
from rewardrate._errors import SizeError

Staged = ArrayLike | Callable[[int], ArrayLike]

# Values this close, relatively, are tied: stopping wins, and then the lowest decision.
TIE = 1e-13
# A probability, or a share of the largest loss, that cannot change any digit of a result.
NEGLIGIBLE = 1e-30
MAX_LOOKS = 200_000
MAX_ENTRIES = 20_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Novikov's problem with the priors multiplied in. Look 0 comes before any observation.

    Attributes
    ----------
    samples : (looks + 1,) observations taken by each look.
    losses : (looks + 1, m, decisions) π1(θ)·w_n(θ, d).
    costs : (looks, m) π2(θ) times the cost of going on to the next look.
    may_skip : whether a decision is allowed at look 0.
    """

    samples: Ints
    losses: Floats
    costs: Floats
    may_skip: bool

    @property
    def looks(self) -> int:
        return len(self.costs)

    @property
    def first_look(self) -> int:
        """The first at which the test may end."""
        return 0 if self.may_skip else 1

    @property
    def spent(self) -> Floats:
        """The weighted cost K of everything observed by each look, (looks + 1, m)."""
        return np.cumsum(np.vstack([np.zeros(self.losses.shape[1]), self.costs]), axis=0)

    @property
    def matters(self) -> Bools:
        """Which hypotheses carry any loss or cost."""
        return np.logical_or(self.losses.any(axis=(0, 2)), self.costs.any(axis=0))

    @property
    def charged(self) -> Bools:
        """Under which hypotheses every observation has a cost that is not lost in rounding."""
        return np.asarray((self.costs > 1e-9 * self.costs.max(axis=0, initial=0)).all(axis=0))

    def floors(self) -> Floats:
        """What going on from each look costs if the truth is revealed, (looks, m).

        No rule that goes on does better, so wherever stopping beats this it is optimal.
        """
        spent = self.spent
        totals = (spent + self.losses.min(axis=2))[:0:-1]
        floors: Floats = np.minimum.accumulate(totals, axis=0)[::-1] - spent[:-1]
        return floors

    def hurried(self) -> Bools:
        """(looks, m): whether one who knew the hypothesis would decide at once."""
        least = self.losses[:-1].min(axis=2)
        return np.asarray(least - TIE * np.abs(least) <= self.floors())

    def revealed_at(self, look: int) -> Problem:
        """The problem cut at `look`, where the truth is told: a lower bound on longer ones."""
        losses = self.losses[: look + 1].copy()
        losses[look] = np.minimum(losses[look].min(axis=1), self.floors()[look])[:, None]
        return replace(self.truncated(look), losses=losses)

    def truncated(self, looks: int) -> Problem:
        end = looks + 1
        return Problem(self.samples[:end], self.losses[:end], self.costs[:looks], self.may_skip)

    def ending_by(self, stops: Bools) -> Problem:
        """The problem cut at the first look where `stops` says that every history stops."""
        found = np.flatnonzero(stops[self.first_look :])
        return self.truncated(self.first_look + int(found[0])) if found.size else self

    def pooled(self, members: Floats) -> Problem:
        """The problem over classes of hypotheses; `members[class, hypothesis]` is 0 or 1."""
        return replace(self, losses=members @ self.losses, costs=self.costs @ members.T)

    def risk(self, stopping: Floats) -> float:
        """The risk of a rule, from its probabilities [hypothesis, look, decision]."""
        totals = (self.losses + self.spent[:, :, None])[: stopping.shape[1]]
        return float(np.einsum("mnd,nmd->", stopping, totals))


def best_action(values: Floats, axis: int) -> Ints:
    """The first index along `axis` whose value ties with the least."""
    least = values.min(axis=axis, keepdims=True)
    best: Ints = np.argmax(values <= least + TIE * np.abs(least), axis=axis)
    return best


def as_priors(
    loss_prior: ArrayLike | None, cost_prior: ArrayLike | None, count: int
) -> tuple[Floats, Floats]:
    """π1 and π2. The first is uniform by default, and the second equal to the first."""
    first = np.full(count, 1 / count)
    if loss_prior is not None:
        first = as_prior("loss_prior", loss_prior, count)
    return first, first if cost_prior is None else as_prior("cost_prior", cost_prior, count)


def as_loss_matrices(value: Any, count: int) -> Floats:
    """A stack of loss matrices, one for each stage or history."""
    losses = as_floats("losses", value)
    if losses.ndim != 3 or losses.shape[1] != count or losses.shape[2] == 0:
        raise ValueError(
            f"losses gives matrices of shape {losses.shape[1:]}; each needs a row for each of the "
            f"{count} hypotheses and a column for each decision"
        )
    return losses


def as_cost_rows(name: str, value: Any, count: int) -> Floats:
    """A stack of costs, one for each stage or history, as an array (stages, 1 or m)."""
    costs = as_floats(name, value)
    if costs.ndim != 1 and costs.shape[1:] not in {(1,), (count,)}:
        raise ValueError(
            f"{name} gives values of shape {costs.shape[1:]}; give one number, or one for each of "
            f"the {count} hypotheses (for costs that vary by stage, pass a function)"
        )
    if (costs < 0).any():
        raise ValueError(f"{name} contains {costs.min():g}; costs cannot be negative")
    return costs[:, None] if costs.ndim == 1 else costs


def as_min_samples(min_samples: int, horizon: int) -> int:
    least = as_count("min_samples", min_samples)
    if least > horizon:
        raise ValueError(
            f"min_samples is {least} but horizon is {horizon}; raise the horizon or lower "
            "min_samples"
        )
    return least


def as_samples(horizon: int, group_size: ArrayLike, min_samples: int) -> Ints:
    """The number of observations at look 0 and at each later look that may end the test."""
    horizon = as_count("horizon", horizon)
    least = as_min_samples(min_samples, horizon)
    given = as_floats("group_size", group_size)
    if given.ndim > 1 or (given < 1).any() or (given % 1).any():
        raise ValueError("group_size must be a whole number above 0, or a list of such numbers")
    looks = given.size if given.ndim else -(-horizon // int(given))
    if looks > MAX_LOOKS or horizon > 1000 * MAX_LOOKS:
        raise SizeError(
            f"horizon {horizon:,} makes {looks:,} looks at the data, and the limit is "
            f"{MAX_LOOKS:,} looks and {1000 * MAX_LOOKS:,} observations; lower it, raise "
            "group_size, or use solve_unbounded"
        )
    if given.ndim and given.sum() != horizon:
        raise ValueError(
            f"group_size adds up to {given.sum():.0f} but horizon is {horizon}; the horizon counts "
            "observations, so the two must be equal"
        )
    samples = np.minimum(np.cumsum(np.broadcast_to(given, looks)), horizon).astype(np.intp)
    return np.concatenate([[0], samples[samples >= least]])


def as_problem(
    count: int,
    losses: Staged,
    horizon: int,
    *,
    loss_prior: ArrayLike | None = None,
    cost_prior: ArrayLike | None = None,
    cost: Staged = 1.0,
    min_samples: int = 1,
    group_size: ArrayLike = 1,
) -> Problem:
    """Check the arguments of `solve`, and tabulate them by look."""
    samples = as_samples(horizon, group_size, min_samples)
    loss_weights, cost_weights = as_priors(loss_prior, cost_prior, count)
    may_skip = min_samples == 0

    # A function of the stage is never asked about a stage at which the test cannot end.
    ends = samples.tolist()
    ends[0] = ends[0 if may_skip else 1]
    matrices = as_loss_matrices([losses(ends[0]) if callable(losses) else losses], count)
    rows = ends[-1] if callable(cost) else 0
    if max(len(ends) * matrices.size, rows * count) > MAX_ENTRIES or rows > 10 * MAX_LOOKS:
        raise SizeError(
            f"losses and cost at every stage up to horizon {ends[-1]:,} exceed the limit of "
            f"{MAX_ENTRIES:,} numbers; lower the horizon, or use fewer hypotheses or decisions"
        )
    if callable(losses):
        matrices = as_loss_matrices([losses(n) for n in ends], count)
    weighted = np.broadcast_to(matrices * loss_weights[:, None], (len(ends), *matrices.shape[1:]))

    if callable(cost):
        each = as_cost_rows("cost", [cost(n + 1) for n in range(rows)], count)
        costs = np.add.reduceat(each, samples[:-1], axis=0) if rows else each
    else:
        costs = as_cost_rows("cost", [cost], count) * np.diff(samples)[:, None]
    return Problem(samples, weighted, costs * cost_weights, may_skip)
