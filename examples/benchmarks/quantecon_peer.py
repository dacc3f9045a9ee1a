"""The peer: an even simplex grid handed to quantecon.DiscreteDP, inside a secant search.

It is set up with care: vectorised, sparse, warm-started, by modified policy iteration. It solves
the paper's model with unit rewards and a uniform prior, and gives no bounds.
"""

import numpy as np
from quantecon import simplex_grid
from quantecon.markov import DiscreteDP
from scipy import optimize, sparse, special


def likelihood_table(hypotheses, bins):
    if isinstance(hypotheses, np.ndarray):
        return hypotheses
    if all(law.dist.name == "norm" for law in hypotheses):
        ends = min(law.ppf(1e-7) for law in hypotheses), max(law.isf(1e-7) for law in hypotheses)
        table = np.array([law.pdf(np.linspace(*ends, bins)) for law in hypotheses])
    else:
        levels = special.ndtr(np.linspace(-5, 5, bins // len(hypotheses)))
        edges = np.unique([[*law.ppf(levels), *law.support()] for law in hypotheses])
        table = np.diff([law.cdf(edges) for law in hypotheses])
    return table / table.sum(axis=1, keepdims=True)


def belief_chain(table, resolution):
    """The beliefs, and the transitions on stopping and on sampling at each, then a final state."""
    count, symbols = table.shape
    axes = np.arange(count - 1)
    ranks = special.comb(np.arange(resolution + 3) + axes[:, None], axes[:, None] + 1)
    ranks = ranks.round().astype(int)
    counts = simplex_grid(count, resolution)
    beliefs = counts[np.argsort(ranks[axes, counts.cumsum(1)[:, :-1]].sum(1))] / resolution
    size = len(beliefs)
    joint = (beliefs[:, None] * table.T).reshape(-1, count).cumsum(1)
    chance = joint[:, -1:]
    position = joint[:, :-1] / np.maximum(chance, 1e-300) * resolution
    corner = position.astype(int)
    order = count - 2 - np.argsort((corner - position)[:, ::-1], axis=1, kind="stable")
    fractions = np.take_along_axis(position - corner, order, 1)
    weights = -np.diff(fractions, prepend=1, append=0) * chance
    base = ranks[axes, corner]
    rise = np.take_along_axis(ranks[axes, corner + 1] - base, order, 1)
    columns = np.minimum(np.column_stack([base.sum(1), rise]).cumsum(1), size - 1)
    data = np.append(np.column_stack([np.ones(size), weights.reshape(size, -1)]), 1.0)
    indices = np.append(np.column_stack([np.full(size, size), columns.reshape(size, -1)]), size)
    starts = np.cumsum(np.r_[0, np.tile([1, symbols * count], size), 1])
    return beliefs, sparse.csr_matrix((data, indices, starts), shape=(2 * size + 1, size + 1))


def reward_rate(hypotheses, hazard, non_decision_time, *, resolution, bins):
    """The maximal rate; `resolution` must be a multiple of the number of hypotheses."""
    beliefs, moves = belief_chain(likelihood_table(hypotheses, bins), resolution)
    size, prior = len(beliefs), np.abs(beliefs - 1 / len(hypotheses)).sum(1).argmin()
    registered = (1 - hazard) ** non_decision_time
    delay, best = (1 - registered) / hazard, registered * beliefs.max(1)
    states, actions = np.r_[np.repeat(np.arange(size), 2), size], np.r_[np.tile([0, 1], size), 0]
    guess = 0.85 * registered / delay
    values = np.append(best - guess * delay, 0)

    def gain(cost):
        nonlocal values
        rewards = np.append(np.column_stack([best - cost * delay, np.full(size, -cost)]), 0)
        problem = DiscreteDP(rewards, moves, 1 - hazard, states, actions)
        values = problem.solve("mpi", v_init=values, epsilon=1e-5, max_iter=5000).v
        return values[prior]

    return optimize.newton(gain, guess, x1=0.98 * guess, tol=1e-7 * guess)
