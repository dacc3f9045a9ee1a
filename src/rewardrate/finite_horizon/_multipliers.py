"""The search for Lagrange multipliers, and for the mixture of tests that meets the targets.

Error rates and mean sample sizes are linear in a randomised rule, so

    minimise max_j size_j   subject to   error_i ≤ target_i

is a linear programme whose vertices are the optimal tests for some multipliers. Each such test
bounds the optimum from below, and the best mixture of those found so far bounds it from above
(Dantzig–Wolfe). Broyden's method finds the neighbourhood first, since log error_i falls about
one for one with log λ_i; the prices of the mixture's programme lead from there.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Floats
from rewardrate._errors import ConvergenceError
from rewardrate.finite_horizon._rules import Rule

_MAX_TESTS = 400
# How far one step may move the logarithms of the multipliers.
_FIRST_BOX, _WIDEST_BOX = 0.05, 8.0
# Error rates may exceed their targets by this much, relatively: the rounding of the programme.
ROUNDING = 5e-10


class Candidate(NamedTuple):
    """The optimal test for these multipliers and this prior on the sizes."""

    rule: Rule
    multipliers: Floats
    prior: Floats
    errors: Floats
    sizes: Floats


class Mixture(NamedTuple):
    candidates: list[Candidate]
    weights: Floats

    @property
    def errors(self) -> Floats:
        return np.asarray(self.weights @ [test.errors for test in self.candidates])

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.weights @ [test.sizes for test in self.candidates])


class _Done(Exception):
    """Ends a root search from inside."""


@dataclass
class Search:
    """The tests tried so far. `optimum(multipliers, prior)` gives another."""

    optimum: Callable[[Floats, Floats], Candidate]
    targets: Floats
    fewest: int
    horizon: int
    rtol: float
    tests: list[Candidate] = field(default_factory=list)

    def bound(self, test: Candidate) -> float:
        """A mean sample size below which no test meets the targets."""
        return float(test.prior @ test.sizes + test.multipliers @ (test.errors - self.targets))

    @property
    def centre(self) -> Candidate:
        return max(self.tests, key=self.bound)

    @property
    def least(self) -> float:
        return max(self.bound(self.centre), self.fewest)

    def settled(self, mixture: Mixture | None) -> bool:
        return bool(mixture and mixture.sizes.max() <= (1 + self.rtol) * self.least + 1e-12)

    def single(self) -> Mixture | None:
        """The cheapest deterministic test so far that meets the targets."""
        able = [test for test in self.tests if self._meets(test.errors)]
        return Mixture([min(able, key=lambda t: t.sizes.max())], np.ones(1)) if able else None

    def approach(self, multipliers: Floats, prior: Floats, tolerance: float) -> None:
        """Bring the log error rates within `tolerance` below their targets, if they are smooth."""
        from scipy import optimize

        misses: list[float] = []

        def residual(shift: Floats) -> Floats:
            if not np.abs(shift).max() < 4 * _WIDEST_BOX:
                raise _Done
            errors = self._try(multipliers * np.exp(shift), prior).errors
            excess: Floats = np.log(errors.clip(0) / self.targets).clip(-3, 3) + tolerance / 2
            misses.append(np.abs(excess).max())
            stalled = len(misses) > 3 and min(misses[-2:]) > 0.7 * min(misses[:-2])
            if misses[-1] < tolerance / 2 or stalled:
                raise _Done
            return excess

        options = {"line_search": None, "fatol": 0, "jac_options": {"alpha": 1.0}, "maxiter": 30}
        with contextlib.suppress(_Done):
            optimize.root(residual, np.zeros(len(multipliers)), method="broyden1", options=options)

    def mix(self) -> Mixture | None:
        """Add tests until a mixture is within `rtol` of the bound; None if none is feasible."""
        best, box = self.single(), _FIRST_BOX
        while not self.settled(best) and len(self.tests) < _MAX_TESTS:
            centre = self.centre
            mixture, multipliers, prior = self._programme(centre.multipliers, box)
            if self._meets(mixture.errors):
                best = mixture
                if self.settled(best):
                    break
            test = self._try(multipliers, prior)
            at_edge = np.abs(np.log(multipliers / centre.multipliers)).max() > 0.999 * box
            if self.bound(test) < self.bound(centre) - 1e-12 * self.horizon:
                box = max(box / 2, _FIRST_BOX)
            elif at_edge:
                box = min(2 * box, _WIDEST_BOX)
        return best

    def tighten(self) -> Mixture | None:
        """Raise the multipliers of the errors that are too large until one test meets them all."""
        test, step = self.centre, 1e-3
        while not self._meets(test.errors) and step < _WIDEST_BOX:
            over = test.errors > self.targets
            test, step = self._try(test.multipliers * np.exp(step * over), test.prior), 1.3 * step
        return self.single()

    def _meets(self, errors: Floats) -> bool:
        return bool((errors <= self.targets * (1 + ROUNDING)).all())

    def _try(self, multipliers: Floats, prior: Floats) -> Candidate:
        self.tests.append(test := self.optimum(multipliers, prior))
        if self.bound(test) > self.horizon * (1 + 1e-6):
            raise ValueError(
                f"no test of at most {self.horizon} observations has error rates within "
                f"{self.targets.round(12).tolist()}; raise the horizon, or relax error_rates"
            )
        return test

    def _programme(self, centre: Floats, box: float) -> tuple[Mixture, Floats, Floats]:
        """The best mixture when errors are bought and sold at exp(±box) times `centre`.

        Also the prices of the errors and of the sizes there, which that keeps from running away.
        """
        from scipy import optimize

        excess = np.array([test.errors for test in self.tests]).T / self.targets[:, None] - 1
        sizes = np.array([test.sizes for test in self.tests]).T
        # Tests that are far off would only spoil the scaling.
        size = np.abs(excess).max(axis=0)
        near = np.flatnonzero(size <= 1e6 * max(size.min(), 1))
        excess, sizes = excess[:, near], sizes[:, near]
        (errors, tests), prices, trade = excess.shape, centre * self.targets, np.eye(len(excess))

        # The variables: the weights, the errors bought, the errors sold, and the largest size.
        costs = np.concatenate([np.zeros(tests), prices * np.exp(box), -prices * np.exp(-box), [1]])
        equal = np.zeros((errors + 1, len(costs)))
        equal[:-1, :-1], equal[-1, :tests] = np.hstack([excess, -trade, trade]), 1
        below = np.zeros((len(sizes), len(costs)))
        below[:, :tests], below[:, -1] = sizes, -1
        found = optimize.linprog(
            costs,
            below,
            np.zeros(len(sizes)),
            equal,
            np.append(np.zeros(errors), 1),
            bounds=[(0, None)] * (len(costs) - 1) + [(None, None)],
            method="highs-ds",
            options={"presolve": False, "primal_feasibility_tolerance": 1e-10},
        )
        if not found.success:
            raise ConvergenceError(
                f"the search for multipliers failed ({found.message}); loosen rtol or error_rates"
            )
        weights = found.x[:tests]
        used = np.argsort(-weights)[: np.count_nonzero(weights > 0)]
        mixture = Mixture([self.tests[i] for i in near[used]], weights[used] / weights[used].sum())
        shift = np.log((-found.eqlin.marginals[:-1]).clip(0) / prices).clip(-box, box)
        prior = (-found.ineqlin.marginals).clip(0)
        return mixture, centre * np.exp(shift), prior / prior.sum()
