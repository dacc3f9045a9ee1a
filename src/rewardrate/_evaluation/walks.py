"""The two ways to carry the running trials from one step to the next.

Work is counted in units that take two or three nanoseconds.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from rewardrate._arrays import Floats
from rewardrate._errors import SizeError
from rewardrate._evaluation.lattice import (
    STRIDE,
    Cutter,
    Kernel,
    Masses,
    Stride,
    split_masses,
    trimmed,
)
from rewardrate._evaluation.line import Line, RegionFinder, Regions
from rewardrate._evaluation.particles import Cells, Particles
from rewardrate._policies.base import CONTINUE, Policy
from rewardrate._policies.region import RegionPolicy
from rewardrate._rule_checks import check_choices
from rewardrate._task import Task

MAX_DIMENSION = 5
"""Cells in more dimensions than this are too wide to be of use."""

_NEGLIGIBLE = 1e-18
_TRIM_EVERY = 8
_LARGEST_MATRIX = 2**22
_STEP_WORK = 4000
_DECISION_WORK = 80


class Walk(ABC):
    """The trials in which a rule has not stopped, as if there were no deadline."""

    tolerance = 1e-11
    """The running mass past which it is not worth following."""

    def __init__(self, task: Task, policy: Policy) -> None:
        self.task, self.policy = task, policy
        self.particles = Particles.of(np.log(task.prior)[:, None], np.ones((len(task.prior), 1)))
        self.work = 0.0
        self.blurred = 0.0
        """The chance that a trial was not followed exactly."""
        self.blur = 0.0
        """Proportional to the leading term of the error, if the error has one."""

    @abstractmethod
    def advance(self, step: int) -> Floats:
        """Take observation number `step`, unless that is 0; return the (m, choices) stops."""

    def running(self) -> Floats:
        """The mass left under each hypothesis."""
        return np.asarray(self.particles.masses.sum(axis=1))

    @property
    def finished(self) -> bool:
        return not self.particles.size

    def _observe(self, atoms: Particles) -> None:
        self.particles = self.particles.after(atoms, self.task.prior)
        self.work += _STEP_WORK + 4 * self.particles.logs.size

    def _decision_work(self, step: int) -> float:
        work = 4.0 * len(self.task.prior)
        if isinstance(policy := self.policy, RegionPolicy):
            work += 20 + policy.plans[min(step, len(policy.plans) - 1)].shape[1] / 8
        return work

    def _decide(self, step: int) -> Floats:
        particles = self.particles
        if not particles.size:
            return np.zeros(self.task.rewards.shape)
        decisions = self.policy.decide_log(particles.logs.copy().T, step)
        check_choices(self.task, decisions)
        self.work += _STEP_WORK + self._decision_work(step) * particles.size
        matters = particles.masses.max(axis=0) > _NEGLIGIBLE
        self.particles = particles.where((decisions == CONTINUE) & matters)
        choices = np.arange(self.task.rewards.shape[1])
        return np.asarray(particles.masses @ (decisions[:, None] == choices))


class LineWalk(Walk):
    """Beliefs on a line: exact particles while they are few and heavy, and a lattice for the rest.

    Parameters
    ----------
    spacing, order
        The lattice's, and that of its cuts.
    atoms
        The observations that are followed exactly.
    diffuse
        The moves of the other observations, if there are any.
    capacity
        The most particles to keep.
    """

    def __init__(
        self,
        task: Task,
        policy: Policy,
        line: Line,
        spacing: float,
        order: int,
        atoms: Particles,
        diffuse: Masses | None,
        capacity: int,
    ) -> None:
        super().__init__(task, policy)
        self.blur = spacing**order
        self._line, self._spacing, self._atoms, self._capacity = line, spacing, atoms, capacity
        self._regions = RegionFinder(policy, line)
        self._cutter = Cutter(spacing, order, task.rewards.shape[1])
        self._diffuse = diffuse and Kernel(diffuse)
        self._kernel = None if atoms.size else self._diffuse
        self._lattice: Masses | None = None
        self._stride: Stride | None = None
        self._ahead: list[Floats] = []
        """The stops of the coming steps, which the lattice has already passed."""
        self._checked = b""

    def running(self) -> Floats:
        on_lattice = [self._lattice.values] if self._lattice else []
        return np.asarray(np.hstack([self.particles.masses, *on_lattice, *self._ahead]).sum(axis=1))

    @property
    def finished(self) -> bool:
        return super().finished and self._lattice is None

    def advance(self, step: int) -> Floats:
        if step == 0:
            return self._decide(step)
        if self._stride and self._lattice:
            if not self._ahead:
                self._ahead, self._lattice = self._stride.apply(self._lattice)
                self.work += STRIDE * _STEP_WORK / 10 + self._stride.continuing.size / 10
            return self._ahead.pop(0)
        sources = []
        if self.particles.size > self._capacity or (self.particles.size and self._lattice):
            self._spill(step - 1)
        if self._lattice:
            sources.append((self._whole_kernel(), self._lattice))
        if self._diffuse and self.particles.size:
            sources.append((self._diffuse, self._on_lattice(self.particles, step - 1)))
            self.blurred = 1.0
        stops = self._move_and_cut(sources, step) if sources else np.zeros(self.task.rewards.shape)
        if self.particles.size:
            self._observe(self._atoms)
            self.particles = self.particles.merged()
            stops += self._decide(step)
        return stops

    def _spill(self, step: int) -> None:
        """Move the particles that are too many, or too light to matter, to the lattice."""
        kept = self.particles.heaviest(self._capacity)
        kept &= self.particles.masses.max(axis=0) > 0.01 / self._capacity / self._atoms.size
        if not kept.all():
            spilled = self._on_lattice(self.particles.where(~kept), step)
            self.particles = self.particles.where(kept)
            self.blurred += spilled.values.sum(axis=1).max()
            self._lattice = spilled.plus(self._lattice) if self._lattice else spilled

    def _on_lattice(self, particles: Particles, step: int, start: Floats | float = 0.0) -> Masses:
        sums = self._line.sums(particles.logs.T + start, step)
        return split_masses(sums / self._spacing, particles.masses)

    def _whole_kernel(self) -> Kernel:
        if self._kernel is None:
            moves = self._on_lattice(self._atoms, 1, self._line.log_prior)
            self._kernel = Kernel(moves.plus(self._diffuse.moves) if self._diffuse else moves)
        return self._kernel

    def _move_and_cut(self, sources: list[tuple[Kernel, Masses]], step: int) -> Floats:
        first = min(masses.first for _, masses in sources)
        last = max(masses.last for _, masses in sources)
        spacing, asked = self._spacing, self._regions.decisions_asked
        jump = sources[0][0].reach * spacing
        regions = self._regions.at(step, first * spacing - 6, last * spacing + 6, jump)
        if self._checked != (decisions := regions.decisions.tobytes()):
            self._checked = decisions
            check_choices(self.task, regions.decisions)
        if self._regions.decisions_asked > asked:
            self.work += 6 * _STEP_WORK + _DECISION_WORK * (self._regions.decisions_asked - asked)
        reach = self._cutter.reach(regions, first, last)
        moved, *others = [kernel.apply(masses, reach) for kernel, masses in sources]
        for other in others:
            moved = moved.plus(other)
        self.work += 3 * _STEP_WORK + 3 * len(sources) * moved.values.size
        stops, rest = self._cutter.cut(moved, regions)
        self._lattice = rest
        if rest and not step % _TRIM_EVERY:
            steady = self._cutter.repeated and (rest.first, rest.last) == (first, last)
            if steady and not self.particles.size and self._regions.can_settle(step):
                self._stride = self._lengthened(rest, regions, reach)
            if not self._stride:
                self._lattice = trimmed(rest)
        return stops

    def _lengthened(self, masses: Masses, regions: Regions, reach: float) -> Stride | None:
        """A long stride, once single steps have cost as much as making one would."""
        rows, nodes = masses.values.shape
        if rows * nodes**2 > _LARGEST_MATRIX or rows * nodes**3 / 30 > self.work:
            return None
        units = Masses(masses.first, np.eye(nodes)[:, None].repeat(rows, axis=1))
        stops, rest = self._cutter.cut(self._whole_kernel().apply(units, reach), regions)
        assert rest
        self.work += rows * nodes**3 / 30
        return Stride.of(stops.swapaxes(0, 1), rest.values.swapaxes(0, 1))


class CloudWalk(Walk):
    """Beliefs in several dimensions, as particles.

    Parameters
    ----------
    atoms
        The observations of a finite alphabet, or else their quadrature of about a given size.
    dimension
        That of the set of beliefs at any one step.
    pairs
        The most updates, of one particle by one atom, in a step.
    detail
        How fine a quadrature must be, against that of a step of 1 in log-odds.
    """

    tolerance = 1e-9

    def __init__(
        self,
        task: Task,
        policy: Policy,
        atoms: Particles | Callable[[int], Particles],
        dimension: int,
        pairs: int,
        detail: float = 1.0,
    ) -> None:
        super().__init__(task, policy)
        self._usual_size = max(0.3 * pairs**0.5 * detail, 1.5 * pairs**0.3)
        self._fewest = int(2 * pairs**0.5)
        self._atoms, self._dimension, self._pairs = atoms, dimension, pairs
        self._cells = Cells(task.prior, dimension)

    def advance(self, step: int) -> Floats:
        if step == 0:
            return self._decide(step)
        # The fewer trials are left, the less their detail matters.
        mass = float(self.running().max())
        if isinstance(self._atoms, Particles):
            self._observe(self._atoms)
            self.particles = self.particles.merged()
            stops = self._decide(step)
            share = min(mass / max(self.blurred, 1e-4), 1) ** 0.4
            capacity = self._pairs / self._atoms.size * share
            if self.particles.size > (count := max(int(capacity), self._fewest)):
                kept = self.particles.heaviest(count // 2)
                merged = self._coarsened(self.particles.where(~kept), count // 2)
                self.particles = self.particles.where(kept).joined(merged)
            return stops
        # Sums of one evenly spaced quadrature stay on its coarse grid, so the steps take turns.
        size = self._usual_size * 1.17 ** (step % 5) if step > 1 else self._pairs / 16
        self._observe(self._atoms(int(size)))
        self.blurred = 1.0
        stops = self._decide(step)
        count = max(int(self._pairs / self._usual_size * mass**0.4), self._fewest)
        self.particles = self._coarsened(self.particles, count)
        return stops

    def _coarsened(self, particles: Particles, count: int) -> Particles:
        if particles.size <= count:
            return particles
        mass = float(particles.masses.sum(axis=1).max())
        if self._dimension > MAX_DIMENSION and mass > 1e-6:
            raise SizeError(
                f"the task's beliefs spread in {self._dimension} dimensions, and can be followed "
                f"in at most {MAX_DIMENSION}; use simulate"
            )
        merged = self._cells.merge(particles, count)
        self.work += 10 * _STEP_WORK + 8 * particles.logs.size
        self.blurred = min(self.blurred + mass, 1.0)
        self.tolerance = max(self.tolerance, 1e-5 * self.blurred)
        return merged
