"""What must hold before a rule is run on a task, whether by computation, simulation or live."""

from __future__ import annotations

import numpy as np

from rewardrate._arrays import Floats, Ints
from rewardrate._errors import ConvergenceError
from rewardrate._observations import Hypotheses, Observations, as_observations
from rewardrate._observations.base import kind_mismatch
from rewardrate._observations.continuous import Continuous
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._task import Task, check_task

ENDLESS = 0.25
"""A `chance_of_continuing` this high means that the mean length of a trial is infinite."""
_LONG_RUN = 10**10


def check_policy(task: Task, policy: Policy) -> None:
    """Refuse a rule that is not for this task."""
    check_task(task)
    if not isinstance(policy, Policy):
        raise ValueError(
            f"policy is a {type(policy).__name__}; give a rewardrate.Policy, such as "
            "ThresholdPolicy(0.1, 0.9) or the .policy of a solution"
        )
    if policy.hypothesis_count not in (None, len(task.prior)):
        raise ValueError(
            f"policy is for {policy.hypothesis_count} hypotheses but the task has "
            f"{len(task.prior)}; MSPRTPolicy serves any number"
        )


def check_choices(task: Task, decisions: Ints) -> None:
    """Refuse a decision that is none of the task's choices."""
    count = task.rewards.shape[1]
    unknown = (decisions != CONTINUE) & ((decisions < 0) | (decisions >= count))
    if unknown.any():
        raise ValueError(
            f"policy makes choice {decisions[unknown][0]} but the task's rewards have {count} "
            "choices; pass rewards=task.rewards to the rule, or give the task more columns"
        )


def as_evidence(task: Task, evidence: Hypotheses | None) -> Observations:
    """The distributions that generate the data under each hypothesis."""
    model = task.observations
    if evidence is None:
        return model
    source = as_observations(evidence, name="evidence", minimum=1)
    if source.count != model.count:
        raise ValueError(
            f"evidence has {source.count} distributions; give one for each of the task's "
            f"{model.count} hypotheses"
        )
    if _kind(source) != _kind(model):
        raise kind_mismatch(model, source)
    return source


def chance_of_continuing(task: Task, policy: Policy, source: Observations, step: int) -> Floats:
    """(m,): roughly, the least chance that a run of `step` or more observations ends undecided.

    It looks at where long runs end and not at their paths, to tell a stalled rule from a slow one.
    """
    log_ratios, chances = task.observations.atoms(64, source)
    finite = np.isfinite(log_ratios)
    log_ratios = np.where(finite, log_ratios, 0)
    least = np.zeros(len(chances))
    for index, row in enumerate(chances):
        drift, seen = row @ log_ratios, row > 0
        start = np.where(finite[seen].all(axis=0), np.log(task.prior), -np.inf)
        least[index] = np.isfinite(start).any()
        for length in np.geomspace(_LONG_RUN, step, 64).astype(np.int64).tolist():
            if least[index] < ENDLESS:
                break
            ends = start + length * drift + length**0.5 * (log_ratios[seen] - drift)
            decisions = policy.decide_log(ends - ends.max(axis=1, keepdims=True), length)
            least[index] = min(least[index], row[seen] @ (decisions == CONTINUE))
    return least


def never_stops(hypothesis: int, chance: float) -> ConvergenceError:
    """The error for trials that would not end."""
    return ConvergenceError(
        f"policy never stops, with chance {chance:.2g} under hypothesis {hypothesis}; give it "
        "thresholds that the evidence can reach, or give the task a deadline that trials will meet"
    )


def still_sampling(how_many: str, step: int) -> str:
    """The message for trials that outlast the limit on work."""
    return (
        f"policy is still sampling {how_many} after {step:,} observations: it never stops, or the "
        "evidence is too faint to follow; narrow its thresholds, use longer steps, or give the "
        "task a nearer deadline"
    )


def _kind(model: Observations) -> tuple[type, tuple[int, ...]]:
    if isinstance(model, Continuous):
        return Continuous, ()
    return type(model), np.shape(getattr(model, "means", ()))[1:]
