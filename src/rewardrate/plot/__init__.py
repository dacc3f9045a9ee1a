"""Pictures of solutions, rules and trials.

Each function draws on the matplotlib axes given as `ax`, or on new ones, and returns them.
matplotlib is imported on first use; ``pip install ".[plot]"`` in a checkout installs it.
"""

from rewardrate.plot._over_time import boundaries, thresholds
from rewardrate.plot._surface import surface
from rewardrate.plot._trials import belief_paths, response_times
from rewardrate.plot._triangle import stopping_regions
from rewardrate.plot._values import bayes_risk, rate_search

__all__ = [
    "bayes_risk",
    "belief_paths",
    "boundaries",
    "rate_search",
    "response_times",
    "stopping_regions",
    "surface",
    "thresholds",
]
