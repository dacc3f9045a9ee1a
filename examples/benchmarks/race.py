"""Race maximize_reward_rate against quantecon.DiscreteDP, and plot error against time.

The table gives our time, the task's construction and the bounds included, at the loosest rtol
from 3e-3 down that has a tenth of the peer's true error. It needs the `bench` extra.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import quantecon_peer
from cases import CASES, TIMING, symmetric
from matplotlib.figure import Figure
from measure import timed

import rewardrate as rr

TOLERANCES = [3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6]
UNEVEN = "5 x 5 table"
# name: the peer's grid resolution and its bins of observations
RACES = {
    "two coins": (20_000, 0),
    "two normals": (2_000, 400),
    "two betas": (2_000, 400),
    "three normals": (240, 32),
    "3 x 3 table, symmetric": (480, 0),
    "3 x 3 table": (480, 0),
    "4 x 4 table": (80, 0),
    "5 x 5 table, symmetric": (35, 0),
    UNEVEN: (35, 0),
}


def uneven_case():
    """No other method has solved this one, so its rate is that of our default solve."""
    table = symmetric(5, 0.4) + np.random.default_rng(1).uniform(-0.04, 0.04, (5, 5))
    arguments = {"hypotheses": table / table.sum(axis=1, keepdims=True), **TIMING}
    return arguments, rr.maximize_reward_rate(rr.Task(**arguments)).rate


def own_rate(arguments, rtol):
    return rr.maximize_reward_rate(rr.Task(**arguments), rtol=rtol).rate


def race(name, ax):
    arguments, truth = uneven_case() if name == UNEVEN else CASES[name]
    (finest, bins), count = RACES[name], len(arguments["hypotheses"])

    def measure(solve):
        rate, seconds = timed(solve, patience=1.5)
        return seconds, abs(rate / truth - 1)

    peer = partial(quantecon_peer.reward_rate, **arguments, bins=bins)
    resolutions = [int(finest * share / count) * count for share in (0.3, 0.45, 0.7, 1)]
    theirs = np.array([measure(partial(peer, resolution=size)) for size in resolutions])
    tolerances = TOLERANCES[: 2 if name == UNEVEN else None]
    ours = np.array([measure(partial(own_rate, arguments, rtol)) for rtol in tolerances])
    (peer_time, peer_error), enough = theirs[-1], ours[ours[:, 1] <= theirs[-1, 1] / 10]
    time, error = enough[0] if len(enough) else (np.nan, np.nan)
    print(
        f"| {name} | {1000 * peer_time:.0f} | {peer_error:.0e} | {1000 * time:.0f} | {error:.0e} "
        f"| {peer_time / time:.1f} |",
        flush=True,
    )
    ax.loglog(*theirs.T, "s-", color="tab:gray", label="quantecon, finer grids")
    ax.loglog(*ours.T, "o", color="tab:blue", label="rewardrate, smaller rtol")
    ax.set_title(name, fontsize="medium")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(), help="the folder for race.png")
    options = parser.parse_args()
    # The peer compiles on its first call, which is not held against it.
    quantecon_peer.reward_rate(symmetric(2, 0.6), 0.01, 10, resolution=10, bins=0)
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes = figure.subplots(3, 3, sharex=True, sharey=True).ravel()
    print("| Task | Peer, ms | Its error | Ours, ms | Our error | Times faster |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name, ax in zip(RACES, axes, strict=True):
        race(name, ax)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("seconds")
    figure.supylabel("relative error of the rate")
    options.output.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.output / "race.png", dpi=90)
