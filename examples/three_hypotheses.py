"""Draw the stopping regions that maximise reward rate among three hypotheses.

Each hypothesis is a three-sided die that favours one face. The regions shrink towards the corners
when trials take longer anyway, and a better paid answer takes more of the triangle.

It needs matplotlib: run pip install ".[plot]" in the checkout.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import rewardrate as rr
from rewardrate import plot

DICE = [[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]]
NAMES = ["A", "B", "C"]
TASKS = {
    "Non-decision time 20": rr.Task(DICE, hazard=0.001, non_decision_time=20),
    "Non-decision time 50": rr.Task(DICE, hazard=0.001, non_decision_time=50),
    "The same, but C pays double": rr.Task(
        DICE, rewards=[1, 1, 2], hazard=0.001, non_decision_time=50
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(), help="folder for the picture")
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)

    rolls = np.random.default_rng(3).choice(3, size=1000, p=DICE[0])
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for ax, (title, task) in zip(figure.subplots(1, len(TASKS)), TASKS.items(), strict=True):
        # The default solve refines only where the prior can lead; a picture needs every belief.
        best = rr.maximize_reward_rate(task, resolution=200)
        trial = rr.replay(task, best.policy, rolls)
        plot.stopping_regions(
            task, best.policy, paths=trial, hypotheses=NAMES, choices=NAMES, ax=ax
        )
        ax.set_title(f"{title}\nmaximal reward rate {best.rate:.5f}", fontsize="medium")
        ax.get_legend().remove()
        choice = NAMES[trial.decision]
        print(f"{title}: rate {best.rate:.6f}; chooses {choice} after {trial.samples} rolls of A")
    ax.plot([], [], ".-", color="0.4", linewidth=1, label="Beliefs in one trial with die A")
    entries = ax.get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=len(entries[0]), frameon=False)
    # Axes of a fixed shape defeat the layout, which would leave the titles on the very edge.
    figure.savefig(path := folder / "three_hypotheses.png", bbox_inches="tight", pad_inches=0.15)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
