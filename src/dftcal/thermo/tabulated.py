"""Thermochemistry from heat capacities at a few temperatures, in kJ/mol and kJ/(mol K)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE


class TabulatedThermo(NamedTuple):
    """The heat capacity is linear between the temperatures, and constant beyond them."""

    temperatures: Floats
    capacities: Floats
    standard_enthalpy: float
    standard_entropy: float

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return np.interp(np.asarray(temperature), self.temperatures, self.capacities)

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        grid = np.linspace(STANDARD_TEMPERATURE, np.asarray(temperature, dtype=float), 400)
        return self.standard_enthalpy + np.trapezoid(self.heat_capacity(grid), grid, axis=0)

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy at a pressure in bar."""
        grid = np.linspace(STANDARD_TEMPERATURE, np.asarray(temperature, dtype=float), 400)
        integral = np.trapezoid(self.heat_capacity(grid) / grid, grid, axis=0)
        return self.standard_entropy + integral - GAS_CONSTANT * np.log(pressure)
