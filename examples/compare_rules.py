"""How much reward rate each conventional rule loses against the optimum, once tuned."""

import numpy as np
from scipy import stats

import rewardrate as rr

NORMALS = [stats.norm(0.25), stats.norm(-0.25)]
DRIFTS = np.array([0.03, 0.1, 0.4, -0.03, -0.1, -0.4])

# Each task comes with the rule of two constant thresholds that suits it, if one does.
TASKS = {
    "two normals": (rr.Task(NORMALS, hazard=0.001, non_decision_time=200), rr.ThresholdPolicy),
    "unequal rewards": (
        rr.Task(NORMALS, rewards=[1, 2], hazard=0.001, non_decision_time=200),
        rr.ThresholdPolicy,
    ),
    "fixed deadline": (
        rr.Task(NORMALS, deadline=30, non_decision_time=5, intertrial_time=200),
        rr.ThresholdPolicy,
    ),
    "mixed difficulty": (
        rr.Task(
            [stats.norm(drift) for drift in DRIFTS],
            rewards=np.column_stack([DRIFTS > 0, DRIFTS < 0]),
            deadline=200,
            intertrial_time=200,
        ),
        rr.SumThresholdPolicy,
    ),
    "three hypotheses": (
        rr.Task(
            [[0.5, 0.3, 0.2], [0.25, 0.45, 0.3], [0.2, 0.25, 0.55]],
            rewards=[1, 2, 3],
            hazard=0.01,
            non_decision_time=60,
        ),
        None,
    ),
}


def loss(task, kind, optimum):
    if kind is None:
        return "-"
    return f"{max(1 - rr.tune_policy(task, kind).reward_rate / optimum, 0):.2%}"


def main():
    row = "{:18}{:>14}{:>16}{:>9}{:>14}".format
    print("The share of the optimal reward rate that each tuned rule loses\n")
    print(row("task", "optimal rate", "two thresholds", "MSPRT", "fixed sample"))
    for name, (task, thresholds) in TASKS.items():
        optimum = rr.maximize_reward_rate(task).rate
        kinds = thresholds, rr.MSPRTPolicy, rr.FixedSamplePolicy
        print(row(name, f"{optimum:.4g}", *(loss(task, kind, optimum) for kind in kinds)))


if __name__ == "__main__":
    main()
