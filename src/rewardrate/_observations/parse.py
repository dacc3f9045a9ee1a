"""Turn what the user gave as hypotheses into an observation model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rewardrate._arrays import as_distributions, as_floats, entries_of, frozen, quiet
from rewardrate._observations.base import Hypotheses, Observations
from rewardrate._observations.continuous import Continuous, Normal
from rewardrate._observations.discrete import Discrete
from rewardrate._observations.laws import as_law, is_distribution
from rewardrate._observations.multivariate import MultivariateNormal


@quiet
def as_observations(
    hypotheses: Hypotheses, *, name: str = "hypotheses", minimum: int = 2
) -> Observations:
    """Check a table or a list of at least `minimum` scipy distributions."""
    if isinstance(hypotheses, Observations):
        return hypotheses
    if not isinstance(hypotheses, Iterable) or isinstance(hypotheses, str | Mapping):
        raise ValueError(
            f"{name} is a {type(hypotheses).__name__}; give a list of scipy distributions, or a "
            "table with a row of probabilities for each hypothesis"
        )
    entries = list(entries_of(hypotheses))
    if len(entries) < minimum:
        raise ValueError(f"{name} has {len(entries)} entries; give at least {minimum}")
    if not any(is_distribution(entry) for entry in entries):
        return _from_table(name, entries)
    if any(hasattr(entry, "cov_object") for entry in entries):
        return _from_vector_normals(name, entries)
    laws = tuple(as_law(f"{name}[{index}]", entry) for index, entry in enumerate(entries))
    if all(law.discrete for law in laws):
        return Discrete.from_laws(name, laws)
    if any(law.discrete for law in laws):
        raise ValueError(
            f"{name} mixes discrete and continuous distributions, whose likelihoods cannot be "
            "compared; make them all one kind"
        )
    normals = [law.normal for law in laws if law.normal]
    if len(normals) == len(laws) and len({scale for _, scale in normals}) == 1:
        return Normal.from_means([mean for mean, _ in normals], normals[0][1])
    return Continuous(laws)


def _from_table(name: str, rows: list[Any]) -> Discrete:
    table = as_floats(name, rows)
    if table.ndim != 2:
        raise ValueError(
            f"{name} has shape {table.shape}; a table needs a row of probabilities for each "
            "hypothesis, as in [[0.6, 0.4], [0.4, 0.6]]"
        )
    if np.allclose(table.sum(axis=0), 1) and not np.allclose(table.sum(axis=1), 1):
        raise ValueError(
            f"the columns of {name} sum to 1 but its rows do not; rows are hypotheses, "
            "so transpose it"
        )
    return Discrete.from_table(as_distributions(name, table))


def _from_vector_normals(name: str, entries: list[Any]) -> Observations:
    if not all(hasattr(entry, "cov_object") for entry in entries):
        raise ValueError(f"{name} mixes multivariate normals with other kinds; use one kind")
    if len({entry.dim for entry in entries}) > 1:
        raise ValueError(
            f"{name} has multivariate normals of different dimensions; give them all one"
        )
    means = as_floats(name, [entry.mean for entry in entries])
    covariances = as_floats(name, [entry.cov for entry in entries])
    if (covariances == covariances[0]).all():
        covariances = covariances[:1]
    try:
        factors = np.asarray(np.linalg.cholesky(covariances), float)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"{name} has a singular covariance, and so no density; drop the redundant components"
        ) from None
    return MultivariateNormal(frozen(means), frozen(factors))
