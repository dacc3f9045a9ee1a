"""When to stop sampling and what to choose: optimal sequential decisions, with bounds that hold."""

from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._task import Task
from rewardrate.belief import update_belief

__all__ = [
    "CONTINUE",
    "ConvergenceError",
    "Policy",
    "SizeError",
    "Task",
    "ThresholdPolicy",
    "update_belief",
]
