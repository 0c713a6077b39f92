"""The interface of every engine. Positions here are in bohr, and energies in hartree."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.level import Level


@dataclass(frozen=True)
class System:
    """The nuclei and electrons of a molecule."""

    numbers: tuple[int, ...]
    charge: int
    multiplicity: int


class Surface(ABC):
    """The energy of one system, as a function of positions of shape (atoms, 3)."""

    #: The largest force, in hartree/bohr, that counts as zero.
    tolerance = 1e-4
    #: The largest rise in energy that may be only numerical.
    noise = 1e-7
    #: The step of a finite difference, in bohr.
    step = 0.005

    @abstractmethod
    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        """Return the energy and its gradient."""

    def compute_energy(self, positions: Floats) -> float:
        """Return the energy alone."""
        return self.evaluate(positions)[0]

    def compute_hessian(self, positions: Floats) -> Floats:
        """Return the second derivatives, by central differences of the gradient."""
        rows = []
        for step in self.step * np.eye(positions.size).reshape(-1, *positions.shape):
            rows.append(self.evaluate(positions + step)[1] - self.evaluate(positions - step)[1])
        matrix = np.reshape(rows, (positions.size, positions.size)) / (2 * self.step)
        return (matrix + matrix.T) / 2


class Engine(ABC):
    """A program at one level of theory. It is sent to workers, so it must pickle."""

    program: str
    level: Level
    #: Whether `key` is specific enough for a saved job to be reused in a later run.
    resumable = True

    @abstractmethod
    def create_surface(self, system: System) -> Surface:
        """Return the energy surface of a molecule."""

    def create_coarse_surface(self, system: System) -> Surface:
        """Return a surface with good energies, and gradients too noisy for a Hessian."""
        return self.create_surface(system)

    def limit_threads(self) -> AbstractContextManager[object]:
        """Return a context manager that sets the thread count for a job."""
        return nullcontext()

    def get_level(self, system: System) -> Level:
        """Return the level of one molecule's job, with the potentials of its elements."""
        return self.level

    @property
    def key(self) -> str:
        """The cache key of this engine's saved jobs."""
        return str(self.level).casefold()
