"""Time backward induction and test design."""

from functools import partial

import numpy as np
from measure import timed
from scipy import stats

from rewardrate.finite_horizon import design, design_minimax, solve

WRONG = 1 - np.eye(3)
THREE_COINS = [stats.bernoulli(p) for p in (0.3, 0.5, 0.7)]
THREE_NORMALS = [stats.norm(mean) for mean in (-0.2, 0, 0.2)]
COINS = [stats.bernoulli(p) for p in (0.3, 0.5, 0.397112)]
NORMALS = [stats.norm(mean) for mean in (-0.1, 0.1, -0.016)]
POISSONS = [stats.poisson(3), stats.poisson(3.1)]
TABLE = [[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.25, 0.2, 0.55]]
BETWEEN = [0, 0, 1]

CASES = {
    "solve: 3 coins, horizon 500": partial(solve, THREE_COINS, 300 * WRONG, 500),
    "solve: 3 normals, 10 groups of 40": partial(
        solve, THREE_NORMALS, 3000 * WRONG, 400, group_size=40
    ),
    "solve: normal Kiefer-Weiss, horizon 846": partial(
        solve,
        NORMALS,
        [[0, 2 * 621], [2 * 1042, 0], [0, 0]],
        846,
        loss_prior=[0.5, 0.5, 0],
        cost_prior=BETWEEN,
    ),
    "solve: 2 Poissons, horizon 5,000": partial(solve, POISSONS, [[0, 1e4], [1e4, 0]], 5000),
    "solve: 3 x 3 table, horizon 200": partial(solve, TABLE, 1000 * WRONG, 200),
    "design: coins 0.3 and 0.5, horizon 150": partial(
        design, COINS, [0.05, 0.05], 150, cost_prior=BETWEEN
    ),
    "design: normal Kiefer-Weiss, horizon 846": partial(
        design, NORMALS, [0.1, 0.05], 846, cost_prior=BETWEEN
    ),
    "design_minimax: coins, horizon 150": partial(
        design_minimax, stats.bernoulli, [0.3, 0.5], [0.05, 0.05], 150
    ),
}

print(f"{'case':42} {'seconds':>8} {'risk':>11} {'its error':>10} {'largest E[N]':>13}")
for name, compute in CASES.items():
    plan, seconds = timed(compute, patience=1.5)
    print(
        f"{name:42} {seconds:8.3f} {plan.risk:11.5f} {plan.error.risk:10.1g} "
        f"{plan.mean_samples.max():13.4f}"
    )
