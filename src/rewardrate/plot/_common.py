"""What the plots share: axes, colours, labels and checks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rewardrate._arrays import as_count
from rewardrate._errors import missing_extra
from rewardrate._live import Replay
from rewardrate._policies.base import CONTINUE
from rewardrate._task import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAMPLING = "0.92"
"""The grey of the region in which a rule samples again."""

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties under which a user's label shows as typed."""


def as_axes(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    try:
        from matplotlib.axes import Axes
    except ImportError:
        raise missing_extra("rewardrate.plot", "matplotlib", "plot") from None
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise ValueError(f"ax is a {type(ax).__name__}; give one matplotlib Axes, or leave it out")
    return ax


def colour(decision: int) -> str:
    """A choice has the same colour in every plot."""
    return "0.5" if decision == CONTINUE else f"C{decision}"


def legend(ax: Axes, **options: Any) -> None:
    """A legend in plain text, with each label once."""
    entries: dict[str, Any] = {}
    for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
        entries.setdefault(label, handle)
    for text in ax.legend(entries.values(), entries, fontsize="small", **options).get_texts():
        text.set(**PLAIN)


def label_time(ax: Axes, task: Task) -> None:
    """Label the horizontal axis as the time before the decision."""
    if task.step_duration == 1:
        ax.set_xlabel("Observations taken")
        ax.locator_params(axis="x", integer=True)
    else:
        ax.set_xlabel("Time spent observing")


def as_names(name: str, names: Iterable[object] | None, count: int) -> list[str]:
    """One label for each choice or hypothesis; their indices by default."""
    given = range(count) if names is None else names
    listed = isinstance(given, Iterable) and not isinstance(given, str)
    labels = [str(label) for label in given] if listed else []
    if len(labels) != count:
        raise ValueError(f"{name} is {names!r}; give a list of {count} names")
    return labels


def as_hypothesis(name: str, value: object, task: Task) -> int:
    """The index of one of the task's hypotheses."""
    if (index := as_count(name, value)) >= len(task.prior):
        raise ValueError(f"{name} names hypothesis {index}; give 0 to {len(task.prior) - 1}")
    return index


def as_replays(paths: Replay | Iterable[Replay]) -> list[Replay]:
    """One replayed trial or several, as a list."""
    replays = list(paths) if isinstance(paths, Iterable) else [paths]
    for path in replays:
        check_result("paths", path, Replay, "replay")
    return replays


def check_result(name: str, value: object, kind: type, source: str) -> None:
    """Refuse anything but the result of the function `source`."""
    if not isinstance(value, kind):
        raise ValueError(
            f"{name} is of type {type(value).__name__}; give the result of rewardrate.{source}"
        )
