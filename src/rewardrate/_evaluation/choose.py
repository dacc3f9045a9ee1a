"""Choose the walk that suits a task's observations, at a given level of resolution."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from rewardrate._arrays import Bools, Floats
from rewardrate._errors import SizeError, impossible_data
from rewardrate._evaluation.lattice import Masses, normal_masses, split_masses
from rewardrate._evaluation.line import Line
from rewardrate._evaluation.particles import Cells, Particles
from rewardrate._evaluation.walks import MAX_DIMENSION, CloudWalk, LineWalk, Walk
from rewardrate._observations import Discrete, MultivariateNormal, Normal, Observations
from rewardrate._policies.base import Policy
from rewardrate._sums import RunningSum
from rewardrate._task import Task

_SMOOTH_ORDER = 16
# Higher orders overshoot at a cut, which a spiky kernel can amplify from step to step.
_ROUGH_ORDER = 2
_FAR = 50.0
"""On a line, no observation moves the log-odds of two hypotheses further than this."""
_LONGEST_MOVE, _LONGEST_NORMAL_MOVE = 2000, 200
"""In standard deviations: longer moves would make the lattice mostly empty."""
_MOST_LOGS = 2**23
_SMALL_ALPHABET = 64
_HEAVY = 2e-3
_ATOM_WORK = 100
_FEW_SYMBOLS = 1024


def start_walk(task: Task, policy: Policy, source: Observations, level: int) -> Walk:
    """Each level takes two to five times the work of the one before."""
    model = task.observations
    if source is model and isinstance(model, MultivariateNormal):
        source = model = model.sufficient
    if isinstance(model, Normal) and isinstance(source, Normal) and is_smooth(task, model, source):
        return _normal_walk(task, policy, model, source, level)
    exact = isinstance(model, Discrete)
    atoms = _atoms(task, model, source, 64)
    dimension = _dimension(atoms, task.prior > 0)
    if dimension == 1:
        pairs = _check_pairs(task, 2**14 * 2**level)
        fine = atoms if exact else _atoms(task, model, source, pairs // 4)
        if walk := _line_walk(task, policy, fine, exact, pairs):
            return walk
    pairs = _check_pairs(task, 2**14 * 4**level)
    dimension = max(dimension, 1)
    if exact and (atoms.size <= _SMALL_ALPHABET or dimension > MAX_DIMENSION):
        return CloudWalk(task, policy, atoms, dimension, pairs)
    # Long steps need many atoms to place their ends; short ones, many particles to tell apart.
    detail = _step_length(atoms, _variation(atoms, task.prior > 0)[1])
    if exact:  # Merging symbols loses more than a quadrature of the same size does.
        quadrature, detail = partial(_thinned, atoms, dimension), 1 + detail
    else:
        quadrature = partial(_atoms, task, model, source)
    return CloudWalk(task, policy, cache(quadrature), dimension, pairs, min(detail, 1.5))


def is_smooth(task: Task, model: Observations, source: Observations) -> bool:
    """Whether the walk is on a sum of normals, which level 0 already follows to about 1e-6."""
    if not (isinstance(model, Normal) and isinstance(source, Normal)):
        return False
    longest = np.abs(source.means[:, None] - model.means).max() / source.scale
    return bool(longest < _LONGEST_NORMAL_MOVE and np.ptp(model.means[task.prior > 0]) > 0)


def _check_pairs(task: Task, pairs: int) -> int:
    if pairs * len(task.prior) > _MOST_LOGS:
        raise SizeError(
            f"the task has {len(task.prior)} hypotheses, too many to follow {pairs:,} beliefs "
            f"within the limit of {_MOST_LOGS:,} numbers a step; use simulate"
        )
    return pairs


def _normal_walk(task: Task, policy: Policy, model: Normal, source: Normal, level: int) -> Walk:
    statistic = RunningSum.of(model, task.prior)
    moves, noise = statistic.from_data(source.means, 1), source.scale / model.scale
    line = Line(statistic.log_prior, statistic.drifts, -(statistic.drifts**2) / 2)
    spacing = 0.35 * 0.7**level * noise
    kernel = normal_masses(moves / spacing, noise / spacing)
    none = Particles(np.empty((model.count, 0)), np.empty((model.count, 0)))
    return LineWalk(task, policy, line, spacing, _SMOOTH_ORDER, none, kernel, 1)


def _atoms(task: Task, model: Observations, source: Observations, size: int) -> Particles:
    """One observation's log-likelihoods, blind to the hypotheses that the prior rules out."""
    log_ratios, probabilities = model.atoms(size, source)
    possible = task.prior > 0
    logs = np.ascontiguousarray(log_ratios.T)
    top = logs[possible].max(axis=0)
    if (task.prior @ probabilities)[np.isneginf(top)].any():
        raise impossible_data()
    logs = np.where(possible[:, None] & np.isfinite(top), logs - top, 0.0)
    return Particles(logs, probabilities).merged()


def _thinned(atoms: Particles, dimension: int, size: int) -> Particles:
    """A large alphabet, with similar symbols merged."""
    if atoms.size <= size:
        return atoms
    return Cells(np.ones(len(atoms.logs)), dimension).merge(atoms, size)


def _variation(atoms: Particles, possible: Bools) -> tuple[Floats, Floats]:
    """The mean of the log-likelihood ratios, and each atom's departure from it."""
    logs = atoms.logs[possible]
    logs = np.where(np.isneginf(logs), -_FAR, logs)
    logs = logs - logs[0]
    mean = logs @ atoms.masses.mean(axis=0)
    return mean, logs - mean[:, None]


def _step_length(atoms: Particles, moves: Floats) -> float:
    """The largest root mean square among rows of moves. Rare long ones say little about detail."""
    return float(np.sqrt(moves.clip(-3, 3) ** 2 @ atoms.masses.mean(axis=0)).max())


def _dimension(atoms: Particles, possible: Bools) -> int:
    departures = _variation(atoms, possible)[1] * np.sqrt(atoms.masses.mean(axis=0))
    return int(np.linalg.matrix_rank(departures, rtol=1e-9))


def _line_walk(
    task: Task, policy: Policy, atoms: Particles, exact: bool, pairs: int
) -> Walk | None:
    possible, log_prior = task.prior > 0, np.log(task.prior)
    slopes, offsets = np.zeros_like(log_prior), np.zeros_like(log_prior)
    if possible.sum() == 2:
        if atoms.logs.min() < -_FAR and _tells_far_from_certain(task, policy):
            return None
        atoms = Particles(np.maximum(atoms.logs, -_FAR), atoms.masses).merged()
        moves, slopes[possible] = np.subtract(*atoms.logs[possible]), [0.5, -0.5]
    elif np.isneginf(atoms.logs).any():
        return None
    else:
        offsets[possible], departures = _variation(atoms, possible)
        moves = departures[np.ptp(departures, axis=1).argmax()]
        slopes[possible] = departures @ moves / (moves @ moves)
    scale = _step_length(atoms, moves)
    if possible.sum() > 2 and np.abs(moves).max() > _LONGEST_MOVE * scale:
        return None
    line, spacing = Line(log_prior, slopes * scale, offsets), 1024 / pairs
    heavy = (atoms.masses.max(axis=0) > _HEAVY) | (exact and atoms.size <= _FEW_SYMBOLS)
    diffuse: Masses | None = None
    if not heavy.all():
        diffuse = split_masses(moves[~heavy] / scale / spacing, atoms.masses[:, ~heavy])
    capacity = pairs // max(int(heavy.sum()), 1)
    followed = atoms.where(heavy)
    walk = LineWalk(task, policy, line, spacing, _ROUGH_ORDER, followed, diffuse, capacity)
    walk.work += _ATOM_WORK * atoms.size
    return walk


def _tells_far_from_certain(task: Task, policy: Policy) -> bool:
    """Whether the rule, like a threshold of 1, could notice that long moves were cut short."""
    possible = np.flatnonzero(task.prior)
    log_beliefs = np.tile(np.log(task.prior), (2, 2, 1))
    log_beliefs[:, [0, 1], possible] = [[-0.8 * _FAR], [-np.inf]]
    far, certain = (policy.decide_log(part, policy.settles_at) for part in log_beliefs)
    return bool((far != certain).any())
