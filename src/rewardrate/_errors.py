"""The library's own errors, and the messages that several modules share."""

from __future__ import annotations

from typing import Any


class ConvergenceError(RuntimeError):
    """A computation ran out of its allotted work before reaching the accuracy asked of it.

    Attributes
    ----------
    best : object or None
        The best result found, where there is one. Its bounds hold; they are only too wide.
    """

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


class SizeError(ValueError):
    """The input is past a stated size limit, and was refused before memory was taken."""


def impossible_data(name: str = "an observation from evidence") -> ValueError:
    """The error for data that leave the observer with no belief."""
    return ValueError(
        f"{name} is impossible under every hypothesis that the belief allows; "
        "check the data against the hypotheses' supports"
    )


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    """The error for a feature whose optional package is not installed."""
    return ImportError(
        f"{feature} needs {package}, which the extra rewardrate[{extra}] brings; run "
        f'pip install ".[{extra}]" in your checkout'
    )
