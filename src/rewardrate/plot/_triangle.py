"""Stopping regions on the triangle of beliefs in three hypotheses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rewardrate._arrays import Ints, quiet
from rewardrate._live import Replay
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._rule_checks import check_choices, check_policy
from rewardrate._task import Task
from rewardrate.plot._common import PLAIN, SAMPLING, as_axes, as_names, as_replays, colour, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEIGHT = 3**0.5 / 2
_CORNERS = np.array([[0, 0], [1, 0], [0.5, _HEIGHT]])
_PIXELS = 400


@quiet
def stopping_regions(
    task: Task,
    policy: Policy,
    *,
    step: int = 0,
    paths: Replay | Iterable[Replay] = (),
    hypotheses: Sequence[str] | None = None,
    choices: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the beliefs at which a rule makes each choice: the paper's Γ^(i), for three hypotheses.

    Certainty in hypothesis 0 is at the lower left, in 1 at the lower right, and in 2 at the top.

    Parameters
    ----------
    task : Task
        With three hypotheses, and any number of choices.
    policy : Policy
    step : int
        The number of observations taken, for rules that depend on it.
    paths : result of `rewardrate.replay`, or a list of them, optional
        Trials to draw over the regions.
    hypotheses, choices : lists of str, optional
        Their names.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]], non_decision_time=20)
    >>> ax = stopping_regions(task, rr.maximize_reward_rate(task).policy)
    >>> ax.get_legend_handles_labels()[1]
    ['Choose 0', 'Choose 1', 'Choose 2', 'Keep sampling', 'Prior']
    """
    check_policy(task, policy)
    if len(task.prior) != 3:
        raise ValueError(
            f"task has {len(task.prior)} hypotheses, and the triangle needs three; use "
            "plot.thresholds for two, or plot.boundaries for normals of one variance"
        )
    replays = as_replays(paths)
    if any(path.beliefs.shape[1] != 3 for path in replays):
        raise ValueError("paths holds a trial without three hypotheses; replay it on this task")
    names = as_names("choices", choices, task.rewards.shape[1])
    corners = as_names("hypotheses", hypotheses, 3)
    if hypotheses is None:
        corners = [f"Hypothesis {name}" for name in corners]
    decisions = _decisions(policy, step)
    check_choices(task, decisions)

    ax = as_axes(ax)
    _paint(ax, decisions, names)
    for path in replays:
        points = path.beliefs @ _CORNERS
        ax.plot(*points.T, ".-", color=colour(path.decision), linewidth=1, markersize=5)
    ax.plot(*task.prior @ _CORNERS, "k+", markersize=9, label="Prior")
    for (x, y), name, align in zip(_CORNERS, corners, ["left", "right", "center"], strict=True):
        ax.text(x, y + (0.02 if y else -0.02), name, ha=align, va="bottom" if y else "top", **PLAIN)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.09, _HEIGHT + 0.09))
    ax.set_axis_off()
    legend(ax, loc="upper left", bbox_to_anchor=(0.72, 0.95), frameon=False)
    return ax


def _decisions(policy: Policy, step: int) -> Ints:
    """The decision at each pixel of the box around the triangle, from the bottom row up."""
    centres = (np.arange(_PIXELS) + 0.5) / _PIXELS
    across, up = np.meshgrid(centres, centres)
    beliefs = np.stack([1 - across - up / 2, across - up / 2, up], axis=-1)
    # Pixels that the edges cut are needed too, and take a belief just inside.
    shown = beliefs.min(axis=-1) > -2 / _PIXELS
    inside = beliefs[shown].clip(0.1 / _PIXELS)
    decisions = np.full(shown.shape, CONTINUE)
    decisions[shown] = policy.decide(inside / inside.sum(axis=1, keepdims=True), step)
    return decisions


def _paint(ax: Axes, decisions: Ints, names: list[str]) -> None:
    from matplotlib.colors import to_rgb

    tints = [0.55 + 0.45 * np.array(to_rgb(colour(choice))) for choice in range(len(names))]
    palette = np.array([*tints, to_rgb(SAMPLING)])
    image = ax.imshow(
        palette[decisions.clip(max=len(names))], origin="lower", extent=(0, 1, 0, _HEIGHT)
    )
    image.set_clip_path(ax.fill(*_CORNERS.T, fill=False, color="0.3")[0])
    labels = [*(f"Choose {name}" for name in names), "Keep sampling"]
    for label, tint in zip(labels, palette, strict=True):
        ax.fill([], [], color=tint, label=label)
