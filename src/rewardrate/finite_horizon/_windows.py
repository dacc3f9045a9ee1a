"""The range of a scalar statistic outside which the optimal action is known without solving.

Going on costs at least the floor of `Problem.floors`, so stopping with decision d is optimal
wherever Σ_θ L_θ·(loss[θ, d] − alternative[θ]) ≤ 0 for the floor and for every other decision.
Each log L_θ is linear in the statistic, so that holds on a half-line at each end.
"""

from __future__ import annotations

import numpy as np

from rewardrate._arrays import Bools, Floats
from rewardrate.finite_horizon._problem import NEGLIGIBLE, TIE, Problem


def least_gain(problem: Problem) -> float:
    """The smallest fall in the posterior risk for which an observation is taken."""
    return max(NEGLIGIBLE * float(np.abs(problem.losses).max()), 1e-300)


def undecided(problem: Problem, slopes: Floats, offsets: Floats) -> tuple[Floats, Floats, Bools]:
    """For each look: the two ends of that range, and whether every value is sure to stop.

    After n observations with statistic s, log L_θ = slopes[θ]·s + offsets[θ]·n.
    """
    # Nothing follows the last look, so any floor that stopping beats will do there.
    floors = np.vstack([problem.floors(), problem.losses[-1].max(axis=1)])
    alternatives = np.concatenate([problem.losses, floors[:, :, None]], axis=2)
    drifts = problem.samples[:, None] * offsets
    slack = least_gain(problem)
    above = _upper_edges(alternatives, slopes, drifts, slack)
    below = -_upper_edges(alternatives, -slopes, drifts, slack)
    high = above.max(axis=1)
    return np.minimum(below.min(axis=1), high), high, above[:, -1] <= below[:, -1]


def _upper_edges(alternatives: Floats, slopes: Floats, drifts: Floats, slack: float) -> Floats:
    """[look, alternative]: from where on the decision that is best at +∞ beats the alternative."""
    order = np.argsort(slopes)
    alternatives, slopes, drifts = alternatives[:, order], slopes[order], drifts[:, order]
    best = np.lexsort(alternatives[:, :, :-1].transpose(1, 0, 2))[:, 0]
    own = alternatives[np.arange(len(best)), :, best][:, :, None]
    excess = (own - alternatives - TIE / 2 * np.abs(own)).transpose(1, 0, 2).copy()
    # If waiting pays even when the last hypothesis is known, go out to where it is known.
    excess[:-1, excess[-1] > 0] = slack / NEGLIGIBLE
    excess[-1] = np.minimum(excess[-1], -slack)

    sizes = np.log(np.abs(excess)) + drifts.T[:, :, None]
    against = np.where(excess > 0, sizes + np.log(len(slopes) - 1), -np.inf)
    edges = np.full(excess.shape[1:], np.inf)
    unopposed = np.ones(edges.shape, bool)
    for top in reversed(range(len(slopes))):
        # One term in favour outweighs all those against, if they all grow more slowly.
        unopposed &= excess[top] <= 0
        crossings = (against[:top] - sizes[top]) / (slopes[top] - slopes[:top])[:, None, None]
        edge = crossings.max(axis=0, initial=-np.inf)
        np.fmin(edges, edge, out=edges, where=unopposed)
    return edges
