"""Cut the real line into bins, and bracket scalar densities between two finite tables.

Reporting only the bin loses information. Splitting each bin's mass between the likelihood vectors
at its two ends adds some, provably so for two hypotheses whose ratio is monotone in the bin. With
more hypotheses the vector follows an arc, and points beyond its bulge enclose it. Both
errors are of second order in the bin's width.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from rewardrate._arrays import Floats, Ints
from rewardrate._observations.base import Tables
from rewardrate._observations.laws import Law

Scorer = Callable[[Floats], Floats]

_LEVELS = special.ndtr(np.linspace(-7.5, 0, 41))  # of the quantiles that are the first edges
_PILOT_BINS = 400  # in a first round, which only finds where the information lies
_SLIGHT = 1e-9  # Smaller masses and changes may be rounding.


def inner_ends(law: Law) -> tuple[float, float]:
    """The ends of the support, moved just far enough inside to survive shifting and scaling."""
    low, high = law.support
    extent = max([abs(end) for end in law.support if np.isfinite(end)], default=0.0)
    return (
        low + max(4 * float(np.spacing(abs(low))), 1e-300) if np.isfinite(low) else low,
        high - max(4 * float(np.spacing(extent)), 1e-300) if np.isfinite(high) else high,
    )


def bin_masses(laws: tuple[Law, ...], edges: Floats) -> Floats:
    """(m, bins); the outer bins take the tails. CDF differences survive infinite densities."""
    masses = np.empty((len(laws), len(edges) - 1))
    inner = edges[1:-1]
    for row, law in zip(masses, laws, strict=True):
        # Each tail keeps its relative accuracy only when measured from its own end.
        middle = inner.searchsorted(law.ppf(0.5))
        below = np.append(0.0, law.cdf(inner[:middle]))
        above = np.append(law.sf(inner[middle:]), 0.0)
        row[:] = np.concatenate([np.diff(below), [1 - below[-1] - above[0]], -np.diff(above)])
    return np.maximum(masses, 0)


def bin_edges(laws: tuple[Law, ...], score: Scorer, size: int, sources: tuple[Law, ...]) -> Floats:
    """About `size` bins that share equally the information lost, when `sources` give the data."""
    everyone = laws if sources is laws else laws + sources
    ends = np.array([law.support for law in everyone]).ravel()
    inner = np.array([inner_ends(law) for law in everyone]).ravel()
    quantiles = [part for law in everyone for part in (law.ppf(_LEVELS), law.isf(_LEVELS[:-1]))]
    edges = _finite_sorted(np.concatenate([*quantiles, inner]))
    # A sliver of a bin around each end of a support keeps the jump there out of its neighbours.
    jumps = _finite_sorted(np.concatenate([inner, 2 * ends - inner]))
    fixed = np.union1d(edges[[0, -1]], jumps[(jumps > edges[0]) & (jumps < edges[-1])])
    edges = np.union1d(edges, fixed)
    rounds = [_PILOT_BINS] + [size // 8] * (size > 16 * _PILOT_BINS)
    for bins in [*rounds, size]:
        masses = bin_masses(laws, edges)
        left, middle, right = (np.sqrt(part) for part in _directions(masses, score(edges)))
        spread = np.linalg.norm(left - middle, axis=0) + np.linalg.norm(right - middle, axis=0)
        weight = (masses if sources is laws else bin_masses(sources, edges)).sum(axis=0)
        # n equal pieces of a bin lose weight * (spread / n)**2, so n goes as the cube root.
        share = np.append(0.0, np.cbrt(weight * (spread**2 + 1e-30)).cumsum())
        placed = np.interp(np.linspace(0, share[-1], bins + 1), share, edges)
        pilot, edges = edges, np.union1d(edges, placed)
    turns = _turns(middle, weight)[: size // 2]
    return np.unique(np.concatenate([placed, fixed, (pilot[turns] + pilot[turns + 1]) / 2]))


def _turns(directions: Floats, weight: Floats) -> Ints:
    """The bins at which a likelihood ratio doubles back, the heaviest first.

    They become edges, since the ends of a bin say nothing of a peak between them.
    """
    turning = np.zeros(len(weight), bool)
    occurs = np.minimum(weight[1:], weight[:-1]) > _SLIGHT
    for rises in np.diff(directions):
        moving = np.flatnonzero(occurs & (np.abs(rises) > _SLIGHT))
        turning[moving[1:]] |= rises[moving[1:]] * rises[moving[:-1]] < 0
    turns = np.flatnonzero(turning)
    return turns[np.argsort(-weight[turns])]


def bracket(laws: tuple[Law, ...], score: Scorer, size: int) -> Tables:
    """The table of bins, and the table of their ends."""
    edges = bin_edges(laws, score, size, laws)
    masses, scores = bin_masses(laws, edges), score(edges)
    ends = np.array([law.support for law in laws]).reshape(-1, 1)
    # An infinite density can hold real mass nearer to its end than floating point resolves.
    hidden = ((edges[:-1] <= ends) & (ends <= edges[1:])).any(axis=0) & (masses.max(axis=0) > 1e-12)
    poorer, richer = _split(masses * ~hidden, scores)
    if not hidden.any():
        return Tables(poorer, richer)
    rims = scores[:-1][hidden], scores[1:][hidden]
    return Tables(
        np.hstack([poorer, masses[:, hidden]]),
        np.hstack([richer, _extrapolate(masses[:, hidden], np.array(rims))]),
    )


def _extrapolate(masses: Floats, rims: Floats) -> Floats:
    """Split bins between the likelihood vector at their rim and the farthest that may lie within.

    `rims` holds the (2, bins, m) scores at both ends; the one more like the bin's mean is inside.
    """
    directions = np.nan_to_num(special.softmax(rims, axis=2)).transpose(0, 2, 1)
    shares = np.where(directions > 0, masses / directions, np.inf).min(axis=1)
    shares[np.isinf(shares)] = 0
    at_rim = np.where(shares[0] > shares[1], shares[0] * directions[0], shares[1] * directions[1])
    parts = np.hstack([at_rim, np.maximum(masses - at_rim, 0)])
    return parts[:, parts.any(axis=0)]


def bracket_symbols(table: Floats, log_table: Floats, size: int) -> Tables:
    """The same for a long alphabet, along which the (K, m) `log_table` changes gradually."""
    roots = np.sqrt(special.softmax(log_table.T.copy(), axis=0))
    changes = (np.diff(roots) ** 2).sum(axis=0)
    share = np.cbrt(table[:, :-1].sum(axis=0) * (changes + 1e-30)).cumsum()
    starts = np.union1d(0, share.searchsorted(np.linspace(0, share[-1], size)) + 1)
    return _split(np.add.reduceat(table, starts, axis=1), log_table[np.append(starts, -1)])


def _split(masses: Floats, edge_scores: Floats) -> Tables:
    """The bins as they are, and with each one's mass moved out to the points around it."""
    left, middle, right = _directions(masses, edge_scores)
    chord = right - left
    along = ((middle - left) * chord).sum(axis=0) / np.maximum((chord**2).sum(axis=0), 1e-300)
    along = along.clip(0, 1)
    if len(masses) == 2:
        to_right = along * (middle + (1 - along) * chord)
        parts = np.array([middle - to_right, to_right])
    else:
        parts = _around_arc(left, middle, right, along)
    to_left, to_right, *between = np.maximum(parts * masses.sum(axis=0), 0)
    at_edges = np.pad(to_left, [(0, 0), (0, 1)]) + np.pad(to_right, [(0, 0), (1, 0)])
    richer = np.hstack([at_edges, *between])
    return Tables(masses[:, masses.any(axis=0)], richer[:, richer.any(axis=0)])


def _around_arc(left: Floats, middle: Floats, right: Floats, along: Floats) -> Floats:
    """(5, m, bins): an arc's mean, as parts at its two ends and at points that enclose its bulge.

    A parabola's mean is a third each of its ends and of the apex where their tangents meet. Less
    weight puts the apex further out, which is safer, so the flatter an arc the less it gets.
    """
    bulge = np.abs(middle - left - along * (right - left)) / (left + right + 1e-300)
    half_apex = np.minimum(np.minimum(along, 1 - along) / 3, np.sqrt(bulge.max(axis=0) / 2))
    ends = np.array([(1 - along - half_apex) * left, (along - half_apex) * right])
    # Where the apex would leave the simplex, part of an end moves onto the face beside it instead.
    taken = np.minimum(ends, middle - np.minimum(ends[::-1], middle / 2))
    kept = ends * np.where(taken < ends, taken / ends, 1).min(axis=1, keepdims=True)
    return np.array([*kept, *(taken - kept), middle - taken.sum(axis=0)])


def _directions(masses: Floats, edge_scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Each bin's likelihood vector at its left end, on average and at its right end."""
    middle = masses / np.maximum(masses.sum(axis=0), 1e-300)
    at_edges = special.softmax(edge_scores.T, axis=0)  # NaN outside every support
    left, right = (
        np.where(np.isnan(end), middle, end) for end in (at_edges[:, :-1], at_edges[:, 1:])
    )
    return left, middle, right


def _finite_sorted(points: Floats) -> Floats:
    return np.unique(points[np.isfinite(points)])
