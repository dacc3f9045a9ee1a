"""Vector observations from multivariate normals."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rewardrate._arrays import Bools, Floats, Ints, as_floats
from rewardrate._observations.base import Atoms, Observations, Tables, equal_rows, kind_mismatch
from rewardrate._observations.continuous import Normal
from rewardrate._observations.laws import LOG_ROOT_TWO_PI


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateNormal(Observations):
    """Normal vectors, with one covariance or one for each hypothesis."""

    brackets = False

    means: Floats
    """(m, d)."""
    factors: Floats
    """Cholesky factors of the covariances: (1, d, d) if they are all the same, else (m, d, d)."""

    @property
    def count(self) -> int:
        return len(self.means)

    @cached_property
    def _whiteners(self) -> Floats:
        return np.asarray(np.linalg.inv(self.factors).transpose(0, 2, 1), float)

    @cached_property
    def _drifts(self) -> Floats:
        """The means, measured from the first in units of its noise."""
        return np.asarray((self.means - self.means[0]) @ self._whiteners[0])

    @cached_property
    def _linear_score(self) -> tuple[Floats, Floats]:
        return self._whiteners[0] @ self._drifts.T, -0.5 * (self._drifts**2).sum(axis=1)

    def _vectors(self, observation: ArrayLike) -> Floats:
        x = as_floats("observation", observation)
        if x.shape[-1:] != self.means.shape[1:]:
            raise ValueError(
                f"observation has shape {x.shape}; its last axis must hold the "
                f"{self.means.shape[1]} components of one vector"
            )
        return x

    def log_likelihoods(self, observation: ArrayLike) -> Floats:
        x = self._vectors(observation)
        scores = np.empty((*x.shape[:-1], self.count))
        for index, mean in enumerate(self.means):
            whitener = self._whiteners[index % len(self.factors)]
            constant = np.log(whitener.diagonal()).sum() - len(mean) * LOG_ROOT_TWO_PI
            scores[..., index] = constant - 0.5 * (((x - mean) @ whitener) ** 2).sum(axis=-1)
        return scores

    def log_ratios(self, observation: ArrayLike) -> Floats:
        if len(self.factors) > 1:
            return self.log_likelihoods(observation)
        slopes, offsets = self._linear_score
        return np.asarray((self._vectors(observation) - self.means[0]) @ slopes + offsets)

    def sample(self, hypothesis: Ints, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((*np.shape(hypothesis), self.means.shape[1]))
        if len(self.factors) == 1:
            return np.asarray(self.means[hypothesis] + noise @ self.factors[0].T)
        for index, factor in enumerate(self.factors):
            noise[hypothesis == index] = noise[hypothesis == index] @ factor.T
        return self.means[hypothesis] + noise

    @property
    def sufficient(self) -> Observations:
        if len(self.factors) > 1:
            return self
        left, spread, _ = np.linalg.svd(self._drifts, full_matrices=False)
        rank = max(int((spread > 1e-12 * spread[0]).sum()), 1)
        # Equal means must stay exactly equal, so that they are still seen to be alike.
        means = (left * spread)[self.alike().argmax(axis=1), :rank]
        if rank == 1:
            return Normal.from_means(means[:, 0], 1.0)
        return MultivariateNormal(means, np.eye(rank)[None])

    def tables(self, size: int) -> Tables:
        table = self._quadrature(size)[1]
        return Tables(table, table)

    def atoms(self, size: int, evidence: Observations | None = None) -> Atoms:
        if evidence is None or evidence is self:
            reduced = self.sufficient
            if not isinstance(reduced, MultivariateNormal):
                return reduced.atoms(size)
            points, probabilities = reduced._quadrature(size)
            return Atoms(reduced.log_ratios(points), probabilities)
        dimension = self.means.shape[1]
        if not isinstance(evidence, MultivariateNormal) or evidence.means.shape[1] != dimension:
            raise kind_mismatch(self, evidence)
        points, probabilities = evidence._quadrature(size)
        return Atoms(self.log_ratios(points), probabilities)

    def _quadrature(self, size: int) -> tuple[Floats, Floats]:
        """Points (K, d) and their chances (m, K), by importance weights on a standard rule."""
        proposal = self
        centre = self.means.mean(axis=0, keepdims=True)
        offset = np.linalg.norm((self.means - centre) @ self._whiteners[0], axis=1).max()
        if len(self.factors) == 1 and offset < 1:
            proposal = MultivariateNormal(centre, self.factors)
        nodes, weights = _standard_rule(self.means.shape[1], max(size // proposal.count, 8))
        points = proposal.means[:, None] + nodes @ proposal.factors.transpose(0, 2, 1)
        points = points.reshape(-1, nodes.shape[1])
        mixture = special.logsumexp(proposal.log_likelihoods(points), axis=1)
        table = np.exp(self.log_likelihoods(points).T - mixture) * np.tile(weights, proposal.count)
        return points, table / table.sum(axis=1, keepdims=True)

    def alike(self) -> Bools:
        factors = np.broadcast_to(self.factors, (self.count, *self.factors.shape[1:]))
        return equal_rows(np.hstack([self.means, factors.reshape(self.count, -1)]))

    def __repr__(self) -> str:
        return "{} multivariate normals in {} dimensions".format(*self.means.shape)


def _standard_rule(dimension: int, size: int) -> tuple[Floats, Floats]:
    """About `size` nodes and weights for a standard normal vector, exact in two moments."""
    if dimension <= 3 and size >= 4**dimension:
        # The trapezoid rule on a ball. Its errors fall as exp(-2 (pi / spacing)**2) and
        # exp(-radius**2 / 2), so a finer lattice deserves a wider ball.
        reach = (size * math.gamma(dimension / 2 + 1)) ** (1 / dimension) / math.sqrt(math.pi)
        spacing = min(math.sqrt(5 / reach), 7.5 / reach)
        axis = np.arange(-int(reach), int(reach) + 1)
        lattice = np.stack(np.meshgrid(*[axis] * dimension), axis=-1).reshape(-1, dimension)
        lattice = lattice[(lattice**2).sum(axis=1) <= reach**2]
        # An arbitrary rotation keeps the lattice's rows from lining up with a stopping boundary.
        turn = np.linalg.qr(np.sin(np.arange(dimension**2) ** 2 + 1.0).reshape(dimension, -1))[0]
        nodes = spacing * lattice @ turn
        weights = special.softmax(-0.5 * (nodes**2).sum(axis=1))
    else:
        from scipy.stats import qmc

        power = max(size, 4 * dimension).bit_length() - 2
        half = special.ndtri(qmc.Sobol(dimension, rng=0).random_base2(power) + 2.0**-31)
        nodes = np.vstack([half, -half])
        weights = np.full(len(nodes), 1 / len(nodes))
    return nodes @ np.linalg.inv(np.linalg.cholesky(nodes.T * weights @ nodes)).T, weights
