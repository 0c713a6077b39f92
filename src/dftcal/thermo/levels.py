"""The thermal functions of oscillators, and of any set of energy levels.

Energies are in kJ/mol, and entropies and heat capacities in kJ/(mol K).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT


class Oscillators(NamedTuple):
    """Harmonic oscillators, each with its quantum of energy."""

    quanta: Floats

    def compute_thermal_energy(self, temperature: ArrayLike) -> Any:
        """Return the mean energy above the zero-point energy."""
        return self._compute_occupations(temperature)[1] @ self.quanta

    def entropy(self, temperature: ArrayLike) -> Any:
        """Return the entropy."""
        x, occupations = self._compute_occupations(temperature)
        return GAS_CONSTANT * (x * occupations - np.log(-np.expm1(-x))).sum(axis=-1)

    def heat_capacity(self, temperature: ArrayLike) -> Any:
        """Return the heat capacity."""
        x, occupations = self._compute_occupations(temperature)
        return GAS_CONSTANT * (x**2 * occupations * (1 + occupations)).sum(axis=-1)

    def _compute_occupations(self, temperature: ArrayLike) -> tuple[Floats, Floats]:
        x = self.quanta / _compute_rt(temperature)[..., None]
        return x, np.exp(-x) / -np.expm1(-x)


class Levels(NamedTuple):
    """Energy levels, of which the lowest is at zero, with their degeneracies."""

    energies: Floats
    degeneracies: Floats | float = 1.0

    def compute_thermal_energy(self, temperature: ArrayLike) -> Any:
        """Return the mean energy."""
        return self._compute_populations(temperature)[0] @ self.energies

    def entropy(self, temperature: ArrayLike) -> Any:
        """Return the entropy."""
        populations, partition_function = self._compute_populations(temperature)
        return GAS_CONSTANT * (
            np.log(partition_function) + populations @ self.energies / _compute_rt(temperature)
        )

    def heat_capacity(self, temperature: ArrayLike) -> Any:
        """Return the heat capacity."""
        populations = self._compute_populations(temperature)[0]
        variance = populations @ self.energies**2 - (populations @ self.energies) ** 2
        return GAS_CONSTANT * variance / _compute_rt(temperature) ** 2

    def _compute_populations(self, temperature: ArrayLike) -> tuple[Floats, Floats]:
        """Return each level's population, and the partition function."""
        weights = self.degeneracies * np.exp(-self.energies / _compute_rt(temperature)[..., None])
        return weights / weights.sum(axis=-1, keepdims=True), weights.sum(axis=-1)


def _compute_rt(temperature: ArrayLike) -> Floats:
    return GAS_CONSTANT * np.asarray(temperature, dtype=float)
