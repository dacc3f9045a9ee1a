"""Find the sufficient statistic of independent observations from their likelihood ratios.

If every log-likelihood ratio is an affine function of one of them, the statistic is a sum. That
holds for any two distributions and for any one-parameter exponential family, so no family is
recognised by name. Otherwise the statistic is the vector of counts.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rewardrate._arrays import Bools, Floats, Ints
from rewardrate._observations import Atoms, Continuous, Discrete, Observations
from rewardrate.finite_horizon._counts import merge
from rewardrate.finite_horizon._grid import Step

# A likelihood ratio beyond exp(150) settles the matter.
_CERTAIN = 150.0
# A looser fit would cost optimality to second order only: rules are evaluated on the true laws.
_FIT = 1e-6
_ATOMS = 2000
_FEW_SYMBOLS = 64
# The chance from which one value of T is a lump, and the nodes in a `Sum.spread` to round it to.
_LUMP, _ROUNDED_NODES = 0.01, 64


class Scale(NamedTuple):
    """The statistic as users know it: `unit`·node + `shift`·observations."""

    name: str
    unit: float
    shift: float


@dataclass(frozen=True, eq=False)
class Source:
    """The hypotheses, and the classes of identical ones among those that carry weight."""

    observations: Observations
    members: Floats  # [class, hypothesis]
    _own: dict[int, Atoms] = field(default_factory=dict)

    @staticmethod
    def of(observations: Observations, matters: Bools) -> Source:
        alike = observations.alike() & (matters | ~matters.any())
        leaders = np.unique(alike[alike.diagonal()].argmax(axis=1))
        return Source(observations, alike[leaders].astype(float))

    @property
    def used(self) -> Ints:
        """One hypothesis from each class."""
        return np.asarray(self.members.argmax(axis=1))

    def atoms(self, evidence: Observations | None, level: int) -> Atoms:
        """Log-likelihoods [atom, class], and the atoms' chances under each row of `evidence`."""
        if evidence is None and level in self._own:
            return self._own[level]
        logs, chances = self.observations.atoms(_ATOMS << min(level, 7), evidence)
        if chances[:, np.isneginf(logs).all(axis=1)].sum() > 1e-12:
            raise ValueError(
                "evidence can give observations that are impossible under every hypothesis, so "
                "the rule is undefined; keep it within their supports"
            )
        atoms = Atoms(logs[:, self.used], chances)
        return atoms if evidence is not None else self._own.setdefault(level, atoms)

    def ratio_name(self, top: int) -> str:
        return f"log-likelihood ratio of hypothesis {self.used[top]} to {self.used[0]}"


@dataclass(frozen=True, eq=False)
class Symbols:
    """Observations with finitely many likelihood ratios, each of which is one symbol."""

    source: Source
    keys: Floats  # [symbol, class]
    table: Floats  # [hypothesis, symbol]

    @staticmethod
    def of(source: Source) -> Symbols | None:
        logs, chances = source.atoms(None, 0)
        distinct, index = merge(logs.T, -_CERTAIN)
        if distinct.shape[1] > _FEW_SYMBOLS and not isinstance(source.observations, Discrete):
            return None
        return Symbols(
            source, _keys(distinct.T), np.array([np.bincount(index, p) for p in chances])
        )

    def symbols(self, logs: Floats) -> Ints:
        from scipy.spatial import KDTree

        return np.asarray(KDTree(self.keys).query(_keys(logs))[1])

    def table_under(self, evidence: Observations | None) -> Floats:
        if evidence is None:
            return self.table
        logs, chances = self.source.atoms(evidence, 0)
        symbols = self.symbols(logs)
        return np.array([np.bincount(symbols, row, len(self.keys)) for row in chances])


def _keys(logs: Floats) -> Floats:
    return np.asarray(np.fmax(logs - logs.max(axis=1, keepdims=True), -_CERTAIN))


@dataclass(frozen=True, eq=False)
class Sum:
    """Observations whose log L_θ/L_0 is slopes[θ]·T + offsets[θ], where T = log L_top/L_0."""

    source: Source
    top: int
    slopes: Floats
    offsets: Floats
    scale: Scale  # for T as the node
    lattice: tuple[float, float] | None  # the first value of T and the gap, if it has such

    @staticmethod
    def of(source: Source) -> Sum | None:
        logs, chances = source.atoms(None, 0)
        possible = ~np.isneginf(logs).all(axis=1)
        ratios, weights = (logs - logs[:, :1])[possible], chances[source.used].sum(axis=0)[possible]
        finite = np.isfinite(ratios).all()
        if logs.shape[1] == 2:
            top, fit = 1, (np.array([0.0, 1.0]), np.zeros(2))
        elif logs.shape[1] > 2 and finite:
            top = int(np.ptp(ratios, axis=0).argmax())
            if not (found := _affine(ratios[:, top], ratios, weights)):
                return None
            fit = found
        else:
            return None
        on_lattice = finite and isinstance(source.observations, Discrete)
        return Sum(
            source, top, *fit, _scale(source, top), _lattice(ratios[:, top]) if on_lattice else None
        )

    def rounded(self) -> Sum | None:
        """The sum of T rounded to a fine lattice; None if no finite value of T is a likely one.

        No grid tells on which side of a boundary a lump next to it falls. A rule on rounded
        values has no such doubt, and loses only to second order in the gap.
        """
        logs, chances = self.source.atoms(None, 0)
        finite = np.isfinite(self._settled(self.values(logs)))
        weights = chances[self.source.used].mean(axis=0) * finite
        if np.bincount(merge(logs.T)[1], weights).max() < _LUMP:
            return None
        gap = self.spread(1) / _ROUNDED_NODES
        values, weights = self.values(logs)[finite] / gap, weights[finite]
        # Of some shifts of the lattice, take the one that leaves the sum with the least drift.
        shifts = np.arange(_ROUNDED_NODES) / _ROUNDED_NODES
        drifts = [weights @ ((values - shift + 0.5) % 1 - 0.5) for shift in shifts]
        start = float(gap * shifts[np.abs(drifts).argmin()])
        name = f"{self.scale.name}, with each term rounded"
        return replace(self, lattice=(start, gap), scale=self.scale._replace(name=name))

    def values(self, logs: Floats) -> Floats:
        """T for each observation; −∞ for those that only a weightless hypothesis allows."""
        return np.fmax(logs[:, self.top] - logs[:, 0], -np.inf)

    def spread(self, group: int) -> float:
        """The distance in T over which densities and beliefs change, looking every `group`."""
        logs, chances = self.source.atoms(None, 0)
        values, chances = self._settled(self.values(logs)), chances[self.source.used]
        finite = np.isfinite(values)
        values, escapes, chances = values[finite], chances @ ~finite, chances[:, finite]
        means = chances @ values / np.maximum(chances.sum(axis=1), 1e-300)
        deviations = np.sqrt((chances * (values - means[:, None]) ** 2).sum(axis=1))
        # A hypothesis under which T hardly varies must not force a fine grid on the others.
        deviations = np.maximum(deviations, escapes)
        deviation = max(deviations.min(), deviations.max() / 8)
        return float(min(deviation * group**0.5, 3 / np.diff(np.sort(self.slopes)).max()))

    def steps(self, evidence: Observations | None, level: int, spacing: float | None) -> list[Step]:
        """The law of one move under each distribution: on the lattice, or at this spacing."""
        logs, chances = self.source.atoms(evidence, level)
        values = self.values(logs)
        positions = self.positions(values if spacing is None else self._settled(values), spacing)
        return [Step.from_atoms(positions, row, smooth=spacing is not None) for row in chances]

    def nodes(self, spacing: float | None) -> tuple[float, float]:
        """T at node 0 and the gap between nodes, signed so that the users' statistic rises."""
        start, gap = (self.lattice or (0.0, 1.0)) if spacing is None else (0.0, spacing)
        return start, float(np.copysign(gap, self.scale.unit))

    def positions(self, values: Floats, spacing: float | None) -> Floats:
        start, gap = self.nodes(spacing)
        return np.rint((values - start) / gap) if spacing is None else (values - start) / gap

    def affinity(self) -> float:
        """The largest Bhattacharyya coefficient between two classes."""
        return float(affinities(self.source.atoms(None, 0).probabilities[self.source.used]).max())

    def _settled(self, values: Floats) -> Floats:
        return np.where(
            (np.abs(values) > _CERTAIN) & (len(self.slopes) == 2), values * np.inf, values
        )


def affinities(chances: Floats) -> Floats:
    """Each row's largest Bhattacharyya coefficient with another row."""
    roots = np.sqrt(chances)
    return np.asarray((roots @ roots.T - np.eye(len(roots))).max(axis=1))


def _affine(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
    """The slopes and intercepts of the columns of `y`, if they are straight lines in `x`."""
    weights = weights / weights.sum()
    centre, means = weights @ x, weights @ y
    x, y = x - centre, y - means
    slopes = (weights * x) @ y / ((weights * x) @ x)
    size = np.abs(y) + np.sqrt(weights @ y**2) + 1e-9 * (1 + np.abs(means))
    if not (np.abs(y - x[:, None] * slopes) <= _FIT * size).all():
        return None
    return slopes, means - slopes * centre


def _lattice(values: Floats) -> tuple[float, float] | None:
    """The least of `values` and their common gap, unless they are too sparse on that lattice."""
    values = np.sort(values)
    gaps, extent = np.diff(values), values[-1] - values[0]
    if not extent > 0:
        return None
    for parts in range(1, 13):
        nodes = np.rint(gaps / gaps[gaps > 1e-9 * extent].min() * parts).cumsum()
        if nodes[-1] > 64 + 4 * len(values):
            break
        if np.abs((values[1:] - values[0]) / extent * nodes[-1] - nodes).max() < _FIT * 10:
            return float(values[0]), float(extent / nodes[-1])
    return None


def _scale(source: Source, top: int) -> Scale:
    """The sum of the observations where that determines T, and otherwise T itself."""
    model, used = source.observations, source.used
    points = None
    if isinstance(model, Discrete):
        points = model.symbols[model.table[used].any(axis=0)]
    elif isinstance(model, Continuous):
        levels = np.array([1e-9, 1e-3, 0.1, 0.3, 0.5, 0.7, 0.9, 1 - 1e-3, 1 - 1e-9])
        points = np.concatenate([model.laws[index].ppf(levels) for index in used])
    if points is not None:
        logs = model.log_ratios(points)
        fit = _affine(points, logs[:, used[top], None] - logs[:, used[:1]], np.ones(len(points)))
        if fit and fit[0][0] != 0:
            slope, intercept = float(fit[0][0]), float(fit[1][0])
            return Scale("sum of the observations", 1 / slope, -intercept / slope)
    return Scale(source.ratio_name(top), 1.0, 0.0)
