"""What happens in trials: when responses come, and how beliefs move."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rewardrate._arrays import quiet
from rewardrate._evaluation.result import Evaluation
from rewardrate._live import Replay
from rewardrate._policies.base import CONTINUE
from rewardrate._policies.conventional import best_rewarded
from rewardrate.plot._common import (
    as_axes,
    as_hypothesis,
    as_names,
    as_replays,
    check_result,
    colour,
    label_time,
    legend,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@quiet
def response_times(
    evaluation: Evaluation,
    *,
    hypothesis: int | None = None,
    choices: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the distributions of response time, each with its share of the trials as its area.

    Parameters
    ----------
    evaluation : Evaluation
    hypothesis : int, optional
        Draw each choice under this hypothesis. By default, draw correct and wrong choices, with
        the hypotheses mixed by the prior.
    choices : list of str, optional
        A name for each choice.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]], non_decision_time=10)
    >>> ax = response_times(rr.evaluate(task, rr.ThresholdPolicy(0.1, 0.9)))
    >>> ax.get_legend_handles_labels()[1]
    ['Correct (90.0%)', 'Wrong (10.0%)']
    """
    check_result("evaluation", evaluation, Evaluation, "evaluate")
    task, joint = evaluation.task, evaluation.response_probabilities
    names = as_names("choices", choices, joint.shape[1])
    if hypothesis is None:
        weights, right = task.prior, best_rewarded(task.rewards)
        curves = np.einsum("h,khc,hcn->kn", weights, np.array([right, 1 - right]), joint)
        labels, colours = ["Correct", "Wrong"], ["0.2", "C3"]
    else:
        index = as_hypothesis("hypothesis", hypothesis, task)
        weights, curves = np.arange(len(joint)) == index, joint[index]
        labels = [f"Choose {name}" for name in names]
        colours = [colour(choice) for choice in range(len(names))]
    ax = as_axes(ax)
    step = task.step_duration
    cuts = task.non_decision_time + step * (np.arange(joint.shape[2] + 1) - 0.5)
    for chances, label, shade in zip(curves, labels, colours, strict=True):
        label = f"{label} ({chances.sum():.1%})"
        ax.stairs(chances / step, cuts, color=shade, linewidth=1.5, label=label)
    if task.has_deadline:
        ax.plot([], [], " ", label=f"Missed ({weights @ evaluation.miss_probabilities:.1%})")
    ax.set_xlim(cuts[0] - step, cuts[usual_steps(evaluation) + 1] + step)
    ax.set(xlabel="Response time", ylabel="Probability per unit of time")
    legend(ax)
    return ax


def usual_steps(evaluation: Evaluation) -> int:
    """The number of observations within which all but a thousandth of the responses come."""
    totals = (evaluation.task.prior @ evaluation.response_probabilities.sum(axis=1)).cumsum()
    return int(totals.searchsorted(0.999 * totals[-1]))


@quiet
def belief_paths(
    paths: Replay | Iterable[Replay],
    *,
    choices: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw beliefs against time, with a dot where the rule chose.

    With two hypotheses a trial is one line, the belief in hypothesis 0, in the colour of the choice
    made; it fits on the axes of `thresholds`. With more, a trial has a line for each choice: the
    belief that it is the best rewarded.

    Parameters
    ----------
    paths : result of `rewardrate.replay`, or a list of them
    choices : list of str, optional
        A name for each choice.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]])
    >>> ax = belief_paths(rr.replay(task, rr.ThresholdPolicy(0.1, 0.9), [0, 1, 1, 1]))
    >>> ax.lines[0].get_ydata()
    array([0.5 , 0.75, 0.5 , 0.25, 0.1 ])
    """
    replays = as_replays(paths)
    if len(shapes := {path.state.task.rewards.shape for path in replays}) != 1:
        raise ValueError(
            f"paths holds trials of {len(shapes)} kinds of task; give at least one trial, and the "
            "same numbers of hypotheses and choices in all"
        )
    count, choice_count = shapes.pop()
    names = as_names("choices", choices, choice_count)
    labels = {choice: f"Choose {name}" for choice, name in enumerate(names)}
    labels[CONTINUE] = "Undecided"
    ax = as_axes(ax)
    for path in replays:
        task = path.state.task
        times = task.step_duration * np.arange(len(path.beliefs))
        if count == 2:
            lines = {path.decision: path.beliefs[:, 0]}
        else:
            lines = dict(enumerate((path.beliefs @ best_rewarded(task.rewards)).T))
        for decision, beliefs in lines.items():
            style = "o-" if decision == path.decision != CONTINUE else "-"
            (line,) = ax.plot(times, beliefs, style, markevery=[-1], markersize=5, linewidth=1)
            line.set(color=colour(decision), label=labels[decision])
    ax.set_ylim(0, 1)
    ax.set_ylabel("Belief in hypothesis 0" if count == 2 else "Belief that the choice is correct")
    label_time(ax, task)
    legend(ax)
    return ax
