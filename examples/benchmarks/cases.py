"""Tasks whose optimal rates are known from methods that use no simplex grid.

The values come from recursions on symbol counts, running sums and Nyström quadrature. Each is good
to 1e-7 or better, except those of the three exponentials (2e-5) and the three-way race (5e-6).
"""

import numpy as np
from scipy import stats

TIMING = {"hazard": 0.001, "non_decision_time": 200}
COHERENCES = np.array([0, 0.032, 0.064, 0.128, 0.256, 0.512])


def symmetric(count, own):
    """A table in which each hypothesis favours a symbol of its own."""
    other = (1 - own) / (count - 1)
    return np.where(np.eye(count), own, other)


def paper(hypotheses, rate):
    return {"hypotheses": hypotheses, **TIMING}, rate


# name: the arguments of Task, and the optimal rate
CASES = {
    "two coins": paper(np.array([[0.65, 0.35], [0.4, 0.6]]), 0.0038456386142524837),
    "two normals": paper([stats.norm(0.25), stats.norm(-0.25)], 0.003832659399450899),
    "two betas": paper([stats.beta(1, 1), stats.beta(3, 1.2)], 0.004235410614871322),
    "3 x 3 table, symmetric": paper(symmetric(3, 0.5), 0.003835191778623631),
    "3 x 3 table": paper(
        np.array([[0.5, 0.3, 0.2], [0.25, 0.45, 0.3], [0.2, 0.25, 0.55]]), 0.0037955467327288493
    ),
    "three normals": paper([stats.norm(mean) for mean in (-0.5, 0, 0.5)], 0.003721697492544167),
    "4 x 4 table": paper(
        np.array([[45, 20, 20, 15], [15, 50, 15, 20], [20, 15, 40, 25], [22, 18, 12, 48]]) / 100,
        0.003959262150948377,
    ),
    "5 x 5 table, symmetric": paper(symmetric(5, 0.4), 0.0038886111162986688),
    "three exponentials": paper(
        [stats.expon(0, scale) for scale in (0.6, 1, 1.7)], 0.0037524942389827545
    ),
    "three-way race": paper(
        [stats.multivariate_normal(0.4 * mean) for mean in np.eye(3)], 0.003775353149055904
    ),
    "two faint normals": (
        {
            "hypotheses": [stats.norm(0.025), stats.norm(-0.025)],
            "hazard": 1e-5,
            "non_decision_time": 20_000,
        },
        3.8397941959372175e-05,
    ),
    "two normals, peaked deadline": (
        {
            "hypotheses": [stats.norm(0.15), stats.norm(-0.15)],
            "deadline": stats.nbinom(20, 0.25, 1),
            "non_decision_time": 10,
            "intertrial_time": 200,
        },
        0.0033786133371292238,
    ),
    "12 coherences": (
        {
            "hypotheses": [stats.norm(mean) for mean in (*COHERENCES, *-COHERENCES)],
            "rewards": np.eye(2).repeat(6, axis=0),
            "non_decision_time": 30,
            "intertrial_time": 200,
            "error_delay": 75,
        },
        0.0027471019144045036,
    ),
}
