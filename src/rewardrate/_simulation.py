"""Simulated trials. They follow the trial's definition alone, so that they check `evaluate`."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardrate._arrays import Bools, Floats, Ints, as_count, frozen, quiet, row_max
from rewardrate._deadline import TIME_TOLERANCE
from rewardrate._display import Record, brief, supported
from rewardrate._errors import ConvergenceError, SizeError, impossible_data
from rewardrate._observations import Hypotheses, Observations
from rewardrate._parallel import Workers, in_order
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._rule_checks import (
    ENDLESS,
    as_evidence,
    chance_of_continuing,
    check_choices,
    check_policy,
    never_stops,
    still_sampling,
)
from rewardrate._task import Task

MAX_TRIALS = 10**8
_CHUNK_BELIEFS = 2**16
_SMALLEST_CHUNK = 2**10
# After so many log-likelihoods with no choice made, a rule is examined, and then given up on.
_PATIENCE, _IDLE_LIMIT = 10**7, 2 * 10**8
_FAR_DEADLINE = 10**6
"""In steps. A rule that never stops is followed to any deadline nearer than this."""
_STEP_OVERHEAD = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Trials(Record):
    """Simulated trials: one array for each field, with an entry for each trial.

    ``pandas.DataFrame(trials.as_dict())`` makes a data frame of them.

    Attributes
    ----------
    hypothesis : int array
        The true one.
    choice : int array
        The registered choice; `rewardrate.CONTINUE` on a miss.
    missed : bool array
        Whether the deadline came first.
    samples : int array
        The observations taken before the rule stopped or the deadline fell.
    response_time : float array
        When the choice registered; NaN on a miss.
    reward, duration : float arrays
        The duration includes `intertrial_time` and `error_delay`.
    """

    hypothesis: Ints
    choice: Ints
    missed: Bools
    samples: Ints
    response_time: Floats
    reward: Floats
    duration: Floats

    def __len__(self) -> int:
        return len(self.reward)

    def as_dict(self) -> dict[str, NDArray[Any]]:
        """The arrays by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    @quiet
    def reward_rate(self) -> float:
        """The total reward over the total time."""
        return float(self.reward.sum() / self.duration.sum())

    @property
    @quiet
    def standard_error(self) -> float:
        """That of `reward_rate`, by the delta method."""
        residuals = self.reward - self.reward_rate * self.duration
        return float(np.linalg.norm(residuals) / self.duration.sum())

    def _rows(self) -> dict[str, str]:
        error = self.standard_error
        return {
            "trials": f"{len(self):,}",
            "reward_rate": f"{supported(self.reward_rate, error / 10)} ± {error:.2g} (s.e.)",
            "missed": brief(self.missed.mean()),
            "mean samples": brief(self.samples.mean()),
        }


@quiet
def simulate(
    task: Task,
    policy: Policy,
    trials: int,
    *,
    evidence: Hypotheses | None = None,
    rng: Any = None,
    workers: Workers = 1,
    progress: bool = False,
) -> Trials:
    """Run a rule on simulated trials.

    Parameters
    ----------
    task : Task
    policy : Policy
    trials : int
        At most 10**8. The result takes 49 bytes a trial, and the work a few megabytes.
    evidence : list of scipy distributions or (m, K) table, optional
        What really generates the data under each hypothesis. Beliefs still follow the task.
    rng : int or numpy.random.Generator, optional
        Anything that `numpy.random.default_rng` accepts.
    workers, progress
        As in `sweep`. The trials do not depend on them.

    Returns
    -------
    Trials

    Raises
    ------
    ConvergenceError
        If the rule does not stop, and no deadline falls within a million steps.

    Examples
    --------
    >>> import rewardrate as rr
    >>> task = rr.Task([[0.75, 0.25], [0.25, 0.75]], non_decision_time=10)
    >>> trials = rr.simulate(task, rr.ThresholdPolicy(0.1, 0.9), 100_000, rng=1)
    >>> print(f"{trials.reward.mean():.2f} correct after {trials.samples.mean():.1f} samples")
    0.90 correct after 3.2 samples
    """
    check_policy(task, policy)
    source = as_evidence(task, evidence)
    trials = as_count("trials", trials, minimum=1)
    if trials > MAX_TRIALS:
        raise SizeError(
            f"trials is {trials:,}, past the limit of {MAX_TRIALS:,}; simulate in batches and "
            "keep a summary of each, or use evaluate"
        )
    try:
        entropy = np.random.default_rng(rng).integers(2**32, size=4).tolist()
    except (TypeError, ValueError):
        raise ValueError(f"rng is {rng!r}; give a seed of 0 or more, or a Generator") from None
    size = max(_CHUNK_BELIEFS // source.count, _SMALLEST_CHUNK)
    starts = range(0, trials, size)
    seeds = np.random.SeedSequence(entropy).spawn(len(starts))
    jobs = [(min(size, trials - start), seed) for start, seed in zip(starts, seeds, strict=True)]
    chunks = in_order(partial(_simulate_chunk, task, policy, source), jobs, workers, progress)
    columns: dict[str, NDArray[Any]] = {}
    for start, chunk in zip(starts, chunks, strict=True):
        for name, values in chunk.as_dict().items():
            if not start:
                columns[name] = np.empty(trials, values.dtype)
            columns[name][start : start + size] = values
    return Trials(**{name: frozen(values) for name, values in columns.items()})


@quiet
def _simulate_chunk(
    task: Task, policy: Policy, source: Observations, job: tuple[int, np.random.SeedSequence]
) -> Trials:
    size, rng = job[0], np.random.default_rng(job[1])
    hypothesis = rng.choice(source.count, size, p=task.prior)
    deadline = task.deadline.sample(size, rng)
    just_before = deadline - TIME_TOLERANCE * task.step_duration
    last_sample = np.ceil(just_before / task.step_duration) - 1
    choice, samples = _decide(task, policy, source, hypothesis, last_sample, rng)
    check_choices(task, choice)

    response_time = samples * task.step_duration + task.non_decision_time
    missed = (choice == CONTINUE) | (response_time >= just_before)
    outcome = hypothesis, np.where(missed, 0, choice)
    duration = np.where(missed, deadline, response_time + task.error_delay[outcome])
    return Trials(
        hypothesis=hypothesis,
        choice=np.where(missed, CONTINUE, choice),
        missed=missed,
        samples=samples,
        response_time=np.where(missed, np.nan, response_time),
        reward=np.where(missed, 0.0, task.rewards[outcome]),
        duration=duration + task.intertrial_time,
    )


def _decide(
    task: Task,
    policy: Policy,
    source: Observations,
    hypothesis: Ints,
    last_sample: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Ints]:
    """Each trial's last decision, and the number of observations before it."""
    choice, samples = np.empty_like(hypothesis), np.empty_like(hypothesis)
    running = np.arange(len(hypothesis))
    log_beliefs = np.tile(np.log(task.prior), (len(running), 1))
    started = np.bincount(hypothesis)
    step = idle = 0
    while True:
        decisions = policy.decide_log(log_beliefs, step)
        over = (decisions != CONTINUE) | (last_sample <= step)
        if (ended := np.flatnonzero(over)).size:
            choice[running[ended]], samples[running[ended]] = decisions[ended], step
            if len(ended) == len(running):
                return choice, samples
            kept = np.flatnonzero(~over)
            running, hypothesis, last_sample = running[kept], hypothesis[kept], last_sample[kept]
            log_beliefs = log_beliefs.take(kept, axis=0)
        if (decisions[ended] != CONTINUE).any() or step < policy.settles_at:
            idle = 0
        elif (unbounded := last_sample > step + _FAR_DEADLINE).any():
            before, idle = idle, idle + log_beliefs.size + _STEP_OVERHEAD
            if before <= _PATIENCE < idle:
                left = np.bincount(hypothesis[unbounded], minlength=source.count)
                left *= chance_of_continuing(task, policy, source, step + 1) >= ENDLESS
                if left[worst := int(left.argmax())]:
                    raise never_stops(worst, left[worst] / started[worst])
            if idle > _IDLE_LIMIT:
                raise ConvergenceError(still_sampling(f"in {len(running):,} trials", step))
        log_beliefs += task.observations.log_ratios(source.sample(hypothesis, rng))
        top = row_max(log_beliefs)
        if not np.isfinite(top).all():
            raise impossible_data()
        log_beliefs -= top[:, None]
        step += 1
