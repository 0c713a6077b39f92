"""Wilhoit's heat capacity polynomial, as RMG defines it, in kJ/mol and kJ/(mol K)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE


class Wilhoit(NamedTuple):
    """Cp = Cp(0) + [Cp(∞) − Cp(0)] y² [1 + (y − 1) Σ aᵢ yⁱ], where y = T / (T + B).

    Attributes
    ----------
    coefficients, scale_temperature
        The four aᵢ, and B in K.
    enthalpy_constant, entropy_constant
        The constants of integration, which RMG calls H0 and S0.
    """

    low_limit: float
    high_limit: float
    coefficients: Floats
    scale_temperature: float
    enthalpy_constant: float
    entropy_constant: float

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        y = np.divide(temperature, np.add(temperature, self.scale_temperature))
        shape = y**2 * (1 + (y - 1) * polyval(y, self.coefficients))
        return self.low_limit + (self.high_limit - self.low_limit) * shape

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        t = np.asarray(temperature, dtype=float)
        y = t / (t + self.scale_temperature)
        a = self.coefficients
        series = [((3 + i) * a[i] + a[i + 1 :].sum()) / ((i + 2) * (i + 3)) for i in range(4)]
        logarithm = (1 / y - 1) * np.log(t + self.scale_temperature)
        shape = y**2 * polyval(y, series) + (2 + a.sum()) * (y / 2 - 1 + logarithm)
        rise = self.high_limit - self.low_limit
        return self.enthalpy_constant + t * (self.low_limit - rise * shape)

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy at a pressure in bar."""
        t = np.asarray(temperature, dtype=float)
        y = t / (t + self.scale_temperature)
        shape = np.log(y) + y * (1 + y * polyval(y, self.coefficients / np.arange(2, 6)))
        entropy = self.high_limit * np.log(t) - (self.high_limit - self.low_limit) * shape
        return self.entropy_constant + entropy - GAS_CONSTANT * np.log(pressure)
