"""Follow a walk until the trials still running no longer matter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from rewardrate._arrays import Floats
from rewardrate._errors import ConvergenceError, SizeError
from rewardrate._evaluation.choose import start_walk
from rewardrate._observations import Observations
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.region import RegionPolicy
from rewardrate._policies.running_sum import SumPolicy
from rewardrate._policies.threshold import ThresholdPolicy
from rewardrate._rule_checks import ENDLESS, chance_of_continuing, still_sampling
from rewardrate._task import Task

MAX_WORK = 3e9
MAX_ENTRIES = 2**24
"""The most steps times hypotheses times choices."""

_PERIOD = 12
"""Counts of symbols often repeat a pattern every 2, 3, 4 or 6 steps."""
_NO_RETURN = 30.0
"""Under its own model, a belief recovers this much log-odds with chance exp(-30) at most."""
_TAIL_END = 1e-13
_PATIENCE = 1.5e8
"""The work after which a rule that has stalled is examined."""


class Stopping(NamedTuple):
    """When a rule stops and what it chooses, had no deadline come first."""

    stops: Floats
    """(steps, m, choices). The mass that is missing was still running at the end."""
    never: Floats
    """(m,): the chance of never stopping."""
    truncation: float
    """The error from ending where it does."""
    blurred: float
    blur: float
    work: float


class OutOfWork(ConvergenceError):
    """The walk had not ended within the limit on work."""


def follow(
    task: Task,
    policy: Policy,
    source: Observations,
    level: int,
    *,
    tolerance: float = 1.0,
    horizon: int | None = None,
) -> Stopping:
    """To the end, within `tolerance` or the walk's own if that is less; or else to `horizon`."""
    idle_from = _idle_from(task, policy)
    closed, abandoned = _close_open_side(task, policy, source)
    walk = start_walk(task, closed, source, level)
    settled = policy.settles_at
    stops = np.zeros((1, *task.rewards.shape))
    never, truncation = np.zeros(len(task.prior)), 0.0
    step, next_check = 0, 4 if horizon is None else -1
    tail = stops[:0]
    while True:
        if step == len(stops):
            _check_entries(2 * stops.size)
            stops = np.concatenate([stops, np.zeros_like(stops)])
        stops[step] = walk.advance(step)
        if walk.finished or step == horizon:
            break
        if step == idle_from:
            never = walk.running()
            break
        if step == next_check:
            alive = float(task.deadline.survival(np.array(step * task.step_duration)))
            running = walk.running()
            allowed = min(tolerance, max(walk.tolerance, _stragglers(walk.work / 2**level)))
            truncation = alive * running.max()
            if truncation > allowed:
                block, ratios, doubt = _last_block(stops[settled : step + 1], running)
                if (truncation := alive * doubt) <= allowed:
                    tail = _geometric_tail(block, ratios, running)
            if truncation <= allowed:
                break
            if walk.work > _PATIENCE and step > 2 * settled:
                never = _stalled(task, policy, source, stops[: step + 1], running, allowed)
                if never.any():
                    truncation = allowed
                    break
            truncation, next_check = 0.0, step + max(4, step // 10)
        if walk.work > MAX_WORK:
            raise OutOfWork(still_sampling(f"with chance {walk.running().max():.2g}", step))
        step += 1
    stops = np.maximum(np.concatenate([stops[: step + 1], tail]), 0)
    if abandoned is not None:
        never = never + stops[settled:, :, abandoned].sum(axis=0)
        stops[settled:, :, abandoned] = 0
    # What is left would also have taken about as long again, which shows in the mean times.
    mean_steps = np.arange(len(stops)) @ stops.sum(axis=2)
    truncation *= 1 + step / max(mean_steps.max(), 1)
    return Stopping(stops, never, truncation, min(walk.blurred, 1), walk.blur, walk.work)


def _stragglers(work: float) -> float:
    """The running mass that is not worth more work, which the finer resolutions will need."""
    return min(0.1 * (work / MAX_WORK) ** 4, 1e-4)


def _stalled(
    task: Task, policy: Policy, source: Observations, stops: Floats, running: Floats, allowed: float
) -> Floats:
    """The running mass that is plainly never going to stop; zeros while that is in doubt."""
    step = len(stops) - 1
    lately = stops[step // 2 :].sum(axis=(0, 2))
    # With a deadline the result will be used, so the last trial that can stop must have done so.
    stalled = lately < allowed if task.has_deadline else 2 * lately < running
    stalled &= running > allowed
    if stalled.any():
        chances = chance_of_continuing(task, policy, source, step)
        stalled &= chances >= (1 - 1e-6 if task.has_deadline else ENDLESS)
    if task.has_deadline and (running[~stalled] > allowed).any():
        stalled[:] = False
    return np.asarray(running * stalled)


def _last_block(stops: Floats, running: Floats) -> tuple[Floats, Floats, float]:
    """The last steps, their decay, and the error in assuming that they repeat as they decay.

    The error is judged by how well the block before foretold this one.
    """
    length = _PERIOD * (len(stops) // (4 * _PERIOD))
    if not length:
        return stops[:0], np.zeros_like(running), float(running.max())
    block, before = stops[-length:], stops[-2 * length : -length]
    stopped = block.sum(axis=(0, 2))
    ratios = np.nan_to_num(running / (running + stopped)).clip(0, 1)
    misfit = np.abs(block - before * ratios[:, None]).sum(axis=(0, 2)) / np.abs(stopped)
    doubt = np.fmin(misfit / (1 - ratios) ** 2, 1)
    return block, np.where(doubt < 1, ratios, 0), float((running * doubt).max())


def _geometric_tail(block: Floats, ratios: Floats, running: Floats) -> Floats:
    repeats = np.ceil(np.nanmax(np.log(_TAIL_END / running) / np.log(ratios), initial=1))
    _check_entries(repeats * block.size)
    factors = ratios ** np.arange(1, repeats + 1)[:, None]
    return np.asarray((block * factors[:, None, :, None]).reshape(-1, *block.shape[1:]))


def _idle_from(task: Task, policy: Policy) -> int | None:
    """A step after which the rule is known never to stop."""
    step, possible = policy.settles_at, task.prior > 0
    if type(policy) is ThresholdPolicy:
        idle = np.isnan(policy.log_odds[-1]).all()
    elif isinstance(policy, SumPolicy):
        edges, decisions = policy.regions(step)
        widths = np.diff(edges, prepend=-np.inf, append=np.inf)
        idle = not (widths[decisions != CONTINUE] > 0).any()
    elif isinstance(policy, RegionPolicy) and policy.stationary:
        # A plan that beats every answer under every hypothesis beats them at every belief.
        idle = (policy.plans[0] > policy.payoffs.max(axis=1, keepdims=True)).all(axis=0).any()
    else:
        idle = False
    stuck = task.observations.alike()[np.ix_(possible, possible)].all()
    return step if idle or stuck else None


def _close_open_side(task: Task, policy: Policy, source: Observations) -> tuple[Policy, int | None]:
    """Give a rule with one threshold a second, at the point of no return.

    Also returns the choice there, which stands for never stopping.
    """
    if type(policy) is not ThresholdPolicy or source is not task.observations:
        return policy, None
    last = policy.log_odds[-1]
    if np.isnan(last).sum() != 1 or task.rewards.shape[1] < 2 or not task.prior.all():
        return policy, None
    lower, upper = policy.lower.copy(), policy.upper.copy()
    start = special.logit(task.prior[0])
    if np.isnan(last[0]):
        lower[-1] = special.expit(min(last[1], start) - _NO_RETURN)
        return ThresholdPolicy(lower, upper), 1
    upper[-1] = special.expit(max(last[0], start) + _NO_RETURN)
    return ThresholdPolicy(lower, upper), 0


def _check_entries(entries: float) -> None:
    if entries > MAX_ENTRIES:
        raise SizeError(
            f"policy samples for so long that its response times need {entries:.2g} entries "
            f"(steps x hypotheses x choices), past the limit of {MAX_ENTRIES:,}; "
            "use longer steps, or simulate"
        )
