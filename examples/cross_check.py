"""Watch Novikov's backward induction converge on the Bayes risk that the main solver finds.

The two share no numerical code. As the horizon N grows, the truncated risk w_N falls to the Bayes
risk W, and the gap between them stays within its bound.
"""

from scipy import stats

import rewardrate as rr

TASKS = {
    "Two normals, a constant hazard": rr.Task(
        [stats.norm(0.25, 1), stats.norm(-0.25, 1)], hazard=0.01, non_decision_time=10
    ),
    "Three symbols, three hypotheses, a deadline at 50": rr.Task(
        [[0.5, 0.3, 0.2], [0.2, 0.5, 0.3], [0.3, 0.2, 0.5]], deadline=50, error_delay=20
    ),
}

for title, task in TASKS.items():
    print(f"{title}\n{'N':>5} {'w_N':>11} {'W':>11} {'gap':>9} {'bound':>9}  agrees")
    for horizon in (1, 4, 16, 64, 256):
        check = rr.cross_check(task, cost=0.005, horizon=horizon)
        print(
            f"{horizon:5} {check.truncated_risk:11.8f} {check.risk:11.8f} "
            f"{check.gap:9.1e} {check.gap_bound:9.1e}  {check.agrees}"
        )
    print()
