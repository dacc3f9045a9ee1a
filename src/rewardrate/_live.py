"""Run a rule on real observations, one at a time or from a recording."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rewardrate._arrays import Floats, as_floats, entries_of, frozen, quiet
from rewardrate._display import Record, brief
from rewardrate._errors import impossible_data
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._rule_checks import check_policy
from rewardrate._task import Task


@dataclass(frozen=True, eq=False, repr=False)
class TrialState(Record):
    """A trial in progress. Observing gives a new state and leaves this one as it is.

    Attributes
    ----------
    samples : int
        The observations so far.
    decision : int
        The index of the choice, or `rewardrate.CONTINUE`.
    log_belief : (m,) array
        Less its largest entry. It does not underflow, however long the stream.
    """

    task: Task
    policy: Policy
    log_belief: Floats
    samples: int
    decision: int

    @property
    @quiet
    def belief(self) -> Floats:
        """The posterior probability of each hypothesis."""
        weights = np.exp(self.log_belief)
        return np.asarray(weights / weights.sum())

    @property
    def response_time(self) -> float:
        """When a choice made now would register."""
        return self.task.non_decision_time + self.samples * self.task.step_duration

    @property
    @quiet
    def chance_in_time(self) -> float:
        """The chance, as seen from the trial's start, that a choice made now beats the deadline."""
        return float(self.task.deadline.survival(np.array(self.response_time)))

    @quiet
    def observe(self, observation: ArrayLike) -> TrialState:
        """The state after one more observation."""
        scores = self.task.observations.log_ratios(observation)
        if scores.ndim > 1:
            raise ValueError(
                f"observation has shape {np.shape(observation)}; give one observation, "
                "or pass a stream of them to replay"
            )
        return self._advance("observation", scores)

    @quiet
    def observe_log_likelihoods(self, log_likelihoods: ArrayLike) -> TrialState:
        """The state after an observation with these (m,) log-likelihoods, up to a constant."""
        scores = as_floats("log_likelihoods", log_likelihoods, finite=False)
        if scores.shape != self.log_belief.shape or scores.max() == np.inf:
            raise ValueError(
                f"log_likelihoods is {brief(scores)}; give one number below +inf for each of the "
                f"{len(self.log_belief)} hypotheses"
            )
        return self._advance("log_likelihoods", scores)

    def _advance(self, name: str, scores: Floats) -> TrialState:
        if self.decision != CONTINUE:
            raise ValueError(
                f"the rule has already chosen {self.decision}; call start_trial for the next trial"
            )
        joint = self.log_belief + scores
        if not math.isfinite(top := joint.max()):
            raise impossible_data(name)
        return _state(self.task, self.policy, joint - top, self.samples + 1)

    def _rows(self) -> dict[str, str]:
        decision = "continue" if self.decision == CONTINUE else str(self.decision)
        return {"samples": str(self.samples), "belief": brief(self.belief), "decision": decision}


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Record):
    """What a rule did with a recorded stream.

    Attributes
    ----------
    beliefs : (samples + 1, m) array
        The prior, then the belief after each observation that the rule used.
    state : TrialState
        The last state. If the stream ran out first, it can observe more.
    """

    beliefs: Floats
    state: TrialState

    @property
    def decision(self) -> int:
        """The index of the choice; `rewardrate.CONTINUE` if the stream ran out first."""
        return self.state.decision

    @property
    def samples(self) -> int:
        """The number of observations that the rule used."""
        return self.state.samples

    def _rows(self) -> dict[str, str]:
        return self.state._rows()


@quiet
def start_trial(task: Task, policy: Policy) -> TrialState:
    """The state before any observation, for feeding them in one at a time.

    The clock is the caller's: the state knows the deadline's distribution, not whether it fell.

    Parameters
    ----------
    task : Task
    policy : Policy

    Returns
    -------
    TrialState
        With `belief` and `decision`; `observe` and `observe_log_likelihoods` give the next one.

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]])
    >>> state = rr.start_trial(task, rr.ThresholdPolicy(0.1, 0.9)).observe(0)
    >>> state.belief, state.decision == rr.CONTINUE
    (array([0.75, 0.25]), True)
    >>> state.observe(0).decision
    0
    """
    check_policy(task, policy)
    return _state(task, policy, np.log(task.prior / task.prior.max()), 0)


@quiet
def replay(
    task: Task,
    policy: Policy,
    observations: Iterable[ArrayLike] | None = None,
    *,
    log_likelihoods: Iterable[ArrayLike] | None = None,
) -> Replay:
    """Run a rule on a recorded stream, until it chooses or the stream ends.

    Parameters
    ----------
    task : Task
    policy : Policy
    observations : iterable, optional
        Only those that the rule uses are read, so an iterator can serve trial after trial.
    log_likelihoods : iterable of (m,) arrays, optional
        In place of `observations`.

    Returns
    -------
    Replay

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]])
    >>> path = rr.replay(task, rr.ThresholdPolicy(0.1, 0.9), [0, 1, 1, 1, 0])
    >>> path.decision, path.beliefs[:, 0]
    (1, array([0.5 , 0.75, 0.5 , 0.25, 0.1 ]))
    """
    streams = [stream for stream in (observations, log_likelihoods) if stream is not None]
    if len(streams) != 1 or not isinstance(streams[0], Iterable):
        raise ValueError("give one stream: a sequence of observations, or of log_likelihoods")
    observe = TrialState.observe_log_likelihoods if observations is None else TrialState.observe
    state = start_trial(task, policy)
    path = [state.log_belief]
    for item in entries_of(streams[0]) if state.decision == CONTINUE else ():
        state = observe(state, item)
        path.append(state.log_belief)
        if state.decision != CONTINUE:
            break
    weights = np.exp(path)
    return Replay(frozen(weights / weights.sum(axis=1, keepdims=True)), state)


def _state(task: Task, policy: Policy, log_belief: Floats, samples: int) -> TrialState:
    decision = int(policy.decide_log(frozen(log_belief)[None], samples)[0])
    return TrialState(task, policy, log_belief, samples, decision)
