"""Where a rule stops, against time, when one number sums up the evidence.

The edges are found by asking the rule for its decisions, so any rule can be drawn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from rewardrate._arrays import Floats, Ints, as_number, quiet
from rewardrate._evaluation.refine import evaluate
from rewardrate._observations import Normal
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._rule_checks import check_choices, check_policy
from rewardrate._sums import RunningSum
from rewardrate._task import Task
from rewardrate.plot._common import SAMPLING, as_axes, as_names, colour, label_time, legend
from rewardrate.plot._trials import usual_steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 400  # drawn; more would be finer than the picture
_FEWEST_STEPS = 10
_SCAN = np.linspace(-1, 1, 256)
_ZOOM = np.linspace(0, 1, 129)

_Regions = tuple[Floats, Ints]
"""Increasing edges, and the decisions below, between and above them."""


@quiet
def thresholds(
    task: Task,
    policy: Policy,
    *,
    until: float | None = None,
    choices: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a rule's thresholds on the belief in hypothesis 0, against time.

    Parameters
    ----------
    task : Task
        With two hypotheses. For more, see `boundaries` and `stopping_regions`.
    policy : Policy
    until : float, optional
        The last time to show, in the unit of ``task.step_duration`` and without the non-decision
        time. By default, enough for nearly all trials, and for the deadline if that is near.
    choices : list of str, optional
        A name for each choice.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.6, 0.4], [0.4, 0.6]], deadline=60, non_decision_time=30)
    >>> ax = thresholds(task, rr.maximize_reward_rate(task).policy, choices=["left", "right"])
    >>> ax.get_legend_handles_labels()[1]
    ['Choose left', 'Choose right', 'Keep sampling']
    """
    check_policy(task, policy)
    if len(task.prior) != 2:
        raise ValueError(
            f"task has {len(task.prior)} hypotheses, and thresholds on a belief need two; use "
            "plot.boundaries for normals of one variance, or plot.stopping_regions for three"
        )
    names = as_names("choices", choices, task.rewards.shape[1])

    def regions_at(step: int) -> _Regions:
        edges, decisions = _find_regions(
            lambda log_odds: policy.decide_log(np.outer(log_odds, [0.5, -0.5]), step), 40 * _SCAN
        )
        return special.expit(edges), decisions

    ax = _draw(task, _steps(task, policy, until), regions_at, names, (0, 1), ax)
    ax.set_ylabel("Belief in hypothesis 0")
    return ax


@quiet
def boundaries(
    task: Task,
    policy: Policy,
    *,
    until: float | None = None,
    choices: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a rule's boundaries on the sum of the observations, against time.

    Parameters
    ----------
    task : Task
        Its hypotheses, any number of them, must be normals of one variance.
    policy : Policy
    until, choices, ax
        As in `thresholds`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> from scipy import stats
    >>> task = rr.Task(
    ...     [stats.norm(drift) for drift in (0.4, 0.1, -0.1, -0.4)],
    ...     rewards=[[1, 0], [1, 0], [0, 1], [0, 1]],
    ...     non_decision_time=100,
    ... )
    >>> boundaries(task, rr.maximize_reward_rate(task).policy, until=50).get_ylabel()
    'Sum of the observations'
    """
    check_policy(task, policy)
    if not isinstance(task.observations, Normal):
        raise ValueError(
            f"task has the hypotheses {task.observations!r}, and boundaries on a sum need normals "
            "of one variance; use plot.thresholds for two, or plot.stopping_regions for three"
        )
    names = as_names("choices", choices, task.rewards.shape[1])
    statistic = RunningSum.of(task.observations, task.prior)

    def regions_at(step: int) -> _Regions:
        # Boundaries may lie one deviation out, or thousands.
        edges, decisions = _find_regions(
            lambda sums: policy.decide_log(statistic.log_beliefs(sums, step), step),
            np.sinh(12 * _SCAN),
        )
        return statistic.to_data(edges, step), decisions

    ax = _draw(task, _steps(task, policy, until), regions_at, names, None, ax)
    ax.set_ylabel("Sum of the observations")
    return ax


def _steps(task: Task, policy: Policy, until: float | None) -> Ints:
    """The steps to draw."""
    if until is None:
        last = max(usual_steps(evaluate(task, policy, rtol=1e-2)), _FEWEST_STEPS)
        registered = task.schedule(10 * last).registered
        hopeless = registered < 0.01 * registered[0]
        if hopeless.any() and not task.deadline.memoryless:
            last = int(hopeless.argmax()) - 1
    else:
        last = round(as_number("until", until, positive=True) / task.step_duration)
    return np.linspace(0, last, min(last + 1, _MOST_STEPS)).round().astype(np.intp)


def _find_regions(decide: Callable[[Floats], Ints], points: Floats) -> _Regions:
    """Scan a line for changes of decision, then zoom in on each of them, twice."""
    for _ in range(2):
        changes = np.flatnonzero(np.diff(decide(points)))
        inside = points[changes, None] + np.outer(np.diff(points)[changes], _ZOOM)
        points = np.concatenate([points[:1], inside.ravel(), points[-1:]])
    decisions = decide(points)
    changes = np.flatnonzero(np.diff(decisions))
    return (points[changes] + points[changes + 1]) / 2, decisions[np.append(0, changes + 1)]


def _draw(
    task: Task,
    steps: Ints,
    regions_at: Callable[[int], _Regions],
    names: list[str],
    limits: tuple[float, float] | None,
    ax: Axes | None,
) -> Axes:
    """Outline the region of each choice, and shade those in which the rule samples."""
    ax = as_axes(ax)
    regions = [regions_at(step) for step in steps.tolist()]
    check_choices(task, np.concatenate([decisions for _, decisions in regions]))
    if limits is not None:
        view = limits
    else:
        edges = np.concatenate([[0.0], *(edges for edges, _ in regions)])
        margin = 0.25 * np.ptp(edges) or 1.0
        view = edges.min() - margin, edges.max() + margin
        # The shading runs far past the view, for callers who widen it.
        limits = view[0] - 100 * margin, view[1] + 100 * margin
    cuts = np.concatenate([[steps[0] - 0.5], (steps[:-1] + steps[1:]) / 2, [steps[-1] + 0.5]])
    times = cuts * task.step_duration
    for (decision, _), ends in sorted(_bands(regions).items()):
        low, high = ends.clip(*limits)
        sampling = decision == CONTINUE
        ax.stairs(
            high,
            times,
            baseline=low,
            fill=True,
            color=SAMPLING if sampling else colour(decision),
            alpha=1 if sampling else 0.3,
            linewidth=0,
            zorder=0,
            label="Keep sampling" if sampling else f"Choose {names[decision]}",
        )
        for end in () if sampling else ends:
            if np.isfinite(end).any():
                edge = np.where(np.isfinite(end), end, np.nan)
                ax.stairs(edge, times, baseline=None, color=colour(decision), linewidth=1.5)
    ax.set(xlim=(0, times[-1]), ylim=view)
    label_time(ax, task)
    legend(ax, loc="center left")
    return ax


def _bands(regions: list[_Regions]) -> dict[tuple[int, int], Floats]:
    """The (2, steps) ends of each decision's first range, second range, ...; NaN without one."""
    bands: dict[tuple[int, int], Floats] = defaultdict(lambda: np.full((2, len(regions)), np.nan))
    for column, (edges, decisions) in enumerate(regions):
        ends, listed = np.concatenate([[-np.inf], edges, [np.inf]]), decisions.tolist()
        for index, decision in enumerate(listed):
            bands[decision, listed[:index].count(decision)][:, column] = ends[index : index + 2]
    return bands
