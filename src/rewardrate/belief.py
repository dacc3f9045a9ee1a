"""Belief kernels: Bayes' rule, the predictive distribution and the killed process.

With f_j the density of one observation under hypothesis j, Dayanik and Yu's update is

    D(π, x)_j = π_j f_j(x) / Σ_k π_k f_k(x).

Beliefs have shape (..., m) and broadcast against observations. All work is done in log space.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rewardrate._arrays import Bools, Floats, as_distributions, as_flags, as_floats, quiet, row_max
from rewardrate._errors import impossible_data
from rewardrate._observations import Hypotheses, as_observations

__all__ = [
    "killed_update",
    "log_predictive",
    "update_belief",
    "update_from_log_likelihoods",
    "update_log_belief",
]


@quiet
def update_belief(hypotheses: Hypotheses, belief: ArrayLike, observation: ArrayLike) -> Floats:
    """Bayes' rule, D(π, x).

    Parameters
    ----------
    hypotheses : list of scipy distributions, (m, K) table, or ``task.observations``
        In a loop, pass ``task.observations``: it is already checked.
    belief : (..., m) array
    observation : (...) array
        For multivariate normals, the last axis holds the components.

    Returns
    -------
    (..., m) array

    Examples
    --------
    >>> import rewardrate as rr
    >>> rr.update_belief([[0.75, 0.25], [0.25, 0.75]], [0.75, 0.25], [0, 1])
    array([[0.9, 0.1],
           [0.5, 0.5]])
    """
    model = as_observations(hypotheses)
    log_belief = np.log(as_distributions("belief", belief, model.count))
    return _normalise(_log_joint(log_belief, model.log_ratios(observation), "observation"))


@quiet
def update_from_log_likelihoods(belief: ArrayLike, log_likelihoods: ArrayLike) -> Floats:
    """Bayes' rule, given log f_j(x) up to a constant; both arguments have shape (..., m).

    Examples
    --------
    >>> update_from_log_likelihoods([0.5, 0.5], [-1000, -1000 - np.log(3)])
    array([0.75, 0.25])
    """
    log_belief = np.log(as_distributions("belief", belief))
    scores = _as_logs("log_likelihoods", log_likelihoods)
    return _normalise(_log_joint(log_belief, scores, "log_likelihoods"))


@quiet
def update_log_belief(log_belief: ArrayLike, log_likelihoods: ArrayLike) -> Floats:
    """Bayes' rule from logarithms to logarithms, for streams that would underflow a belief.

    Examples
    --------
    >>> update_log_belief([0, -2000], [-1, -2])
    array([    0., -2001.])
    """
    scores = _as_logs("log_likelihoods", log_likelihoods)
    joint = _log_joint(_as_logs("log_belief", log_belief), scores, "log_likelihoods")
    return np.asarray(joint - np.log(np.exp(joint).sum(axis=-1, keepdims=True)))


@quiet
def log_predictive(hypotheses: Hypotheses, belief: ArrayLike, observation: ArrayLike) -> Floats:
    """The log density or mass of the next observation, log Σ_j π_j f_j(x), given that it comes.

    Examples
    --------
    >>> np.exp(log_predictive([[0.75, 0.25], [0.25, 0.75]], [0.9, 0.1], [0, 1]))
    array([0.7, 0.3])
    """
    model = as_observations(hypotheses)
    log_belief = np.log(as_distributions("belief", belief, model.count))
    joint = _add(log_belief, model.log_likelihoods(observation), "observation")
    return np.asarray(special.logsumexp(joint, axis=-1))


@quiet
def killed_update(
    hypotheses: Hypotheses,
    belief: ArrayLike,
    expired: ArrayLike,
    observation: ArrayLike,
    expires_now: ArrayLike,
) -> tuple[Floats, Bools]:
    """One step of the killed process (Π, S), which freezes once the deadline has passed.

    S' = S or `expires_now`, and Π' = S' Π + (1 - S') D(Π, x). With a hazard p, `expires_now` is
    true with chance p.

    Examples
    --------
    >>> killed_update([[0.75, 0.25], [0.25, 0.75]], [0.5, 0.5], False, 0, [False, True])
    (array([[0.75, 0.25],
           [0.5 , 0.5 ]]), array([False,  True]))
    """
    model = as_observations(hypotheses)
    scores = model.log_ratios(observation)
    log_belief = np.log(as_distributions("belief", belief, model.count))
    batch = _add(log_belief, scores, "observation").shape[:-1]
    over = as_flags("expired", expired, batch)
    over = over | as_flags("expires_now", expires_now, np.broadcast_shapes(batch, over.shape))
    scores = np.where(over[..., None], 0.0, scores)
    after = _normalise(_log_joint(log_belief, scores, "observation"))
    return after, np.broadcast_to(over, after.shape[:-1]).copy()


def _as_logs(name: str, value: ArrayLike) -> Floats:
    logs = as_floats(name, value, finite=False)
    if logs.ndim == 0 or (logs == np.inf).any():
        raise ValueError(f"{name} must hold one number below +inf for each hypothesis")
    return logs


def _add(log_belief: Floats, scores: Floats, name: str) -> Floats:
    try:
        if scores.shape[-1] == log_belief.shape[-1]:
            return log_belief + scores
    except ValueError:
        pass
    raise ValueError(
        f"the beliefs have shape {log_belief.shape} but {name} gives log-likelihoods of shape "
        f"{scores.shape}; they must agree on the last axis and broadcast on the others"
    )


def _log_joint(log_belief: Floats, scores: Floats, name: str) -> Floats:
    """log π_j f_j(x), less its largest entry."""
    joint = _add(log_belief, scores, name)
    top = row_max(joint)
    if not np.isfinite(top).all():
        raise impossible_data(name)
    joint -= top[..., None]
    return joint


def _normalise(log_joint: Floats) -> Floats:
    joint = np.exp(log_joint, out=log_joint)
    joint /= (joint @ np.ones(joint.shape[-1]))[..., None]
    return joint
