"""Observation models: the only code that knows scipy's distribution objects."""

from rewardrate._observations.base import Atoms, Hypotheses, Observations, Tables
from rewardrate._observations.continuous import Continuous, Normal
from rewardrate._observations.discrete import Discrete
from rewardrate._observations.laws import Law, as_law
from rewardrate._observations.multivariate import MultivariateNormal
from rewardrate._observations.parse import as_observations

__all__ = [
    "Atoms",
    "Continuous",
    "Discrete",
    "Hypotheses",
    "Law",
    "MultivariateNormal",
    "Normal",
    "Observations",
    "Tables",
    "as_law",
    "as_observations",
]
