"""Redraw Figures 2 to 6 of Dayanik and Yu's paper on reward rate under a stochastic deadline.

The paper does not name its two densities. These figures use unit normals with means +1 and -1, so
they match the paper's in kind, not in their numbers. Its hypotheses 1 and 2 are 0 and 1 here.

It needs matplotlib: run pip install ".[plot]" in the checkout.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import rewardrate as rr
from rewardrate import plot

HYPOTHESES = [stats.norm(1, 1), stats.norm(-1, 1)]
DENSITIES = "Observations: unit normals at +1 and -1 (the paper does not name its densities)"
HAZARDS = [0.1, 0.01]
PRIORS = np.linspace(0, 1, 101)
NON_DECISION_TIMES = np.arange(1, 21)


def search_figure():
    """Figure 2: bisection for the cost at which the Bayes risk equals the best reward."""
    task = rr.Task(HYPOTHESES, hazard=0.1, non_decision_time=5)
    best = rr.maximize_reward_rate(task, method="bisection", resolution=200)
    figure = Figure(figsize=(7, 5), layout="constrained")
    plot.rate_search(best, ax=figure.add_subplot())
    figure.suptitle(f"Figure 2. Bisection finds V = {best.rate:.4f} (p = 0.1, T₀ = 5, π = ½)")
    return figure


def surface_figure(number, surfaces, quantity):
    """Figures 3 to 6: a row for each hazard, with the surface beside its cross-sections."""
    figure = Figure(figsize=(10, 8), layout="constrained")
    for row, surface in zip(figure.subfigures(len(surfaces)), surfaces, strict=True):
        solid = plot.surface(surface, quantity, ax=row.add_subplot(1, 2, 1, projection="3d"))
        solid.set_box_aspect(None, zoom=0.92)
        flat = plot.surface(surface, quantity, ax=row.add_subplot(1, 2, 2))
        flat.set_yscale("log" if quantity == "rate" else "linear")
        row.suptitle(f"p = {surface.task.hazard}")
    subject = "Maximal reward rate" if quantity == "rate" else "Optimal thresholds"
    first, second = surfaces[0].task.rewards.diagonal()
    figure.suptitle(f"Figure {number}. {subject}, with rewards {first:g} and {second:g}")
    return figure


def figures():
    """Each figure, by its number in the paper."""
    drawn = {2: search_figure()}
    for number, rewards in (3, [1, 1]), (5, [1, 2]):
        tasks = [rr.Task(HYPOTHESES, rewards=rewards, hazard=hazard) for hazard in HAZARDS]
        surfaces = [rr.reward_rate_surface(task, PRIORS, NON_DECISION_TIMES) for task in tasks]
        drawn[number] = surface_figure(number, surfaces, "rate")
        drawn[number + 1] = surface_figure(number + 1, surfaces, "thresholds")
    return drawn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(), help="folder for the pictures")
    folder = parser.parse_args().output
    folder.mkdir(parents=True, exist_ok=True)
    print(DENSITIES)
    for number, figure in figures().items():
        figure.supxlabel(DENSITIES, fontsize="small")
        figure.savefig(path := folder / f"figure_{number}.png")
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
