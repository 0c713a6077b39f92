"""A smooth addition to a gas's heat capacity, with the enthalpy and entropy that follow from it.

It is given by five numbers: the entropy at 298.15 K, and the heat capacity at `TEMPERATURES`. It is
a sum of Gaussians in ln T through those, which vanishes at 0 K and is constant above the last.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from dftcal.core.calculation import Floats
from dftcal.core.units import STANDARD_TEMPERATURE
from dftcal.thermo.protocol import Thermo

TEMPERATURES = (300.0, 500.0, 1000.0, 1500.0)
_CENTRES = np.log(np.geomspace(80, 20_000, 15))
_WIDTH = 0.5
_ZERO_EXCESS_TEMPERATURE = 50.0  # K


def _evaluate_gaussians(quantity: str, temperature: ArrayLike) -> Floats:
    """Return each Gaussian, or its integral over T for the enthalpy, or over ln T."""
    z = (np.log(temperature)[..., None] - _CENTRES) / (_WIDTH * np.sqrt(2))
    if quantity == "heat_capacity":
        return np.exp(-(z**2))
    if quantity == "entropy":
        return _WIDTH * np.sqrt(np.pi / 2) * erf(z)
    areas = _WIDTH * np.sqrt(np.pi / 2) * np.exp(_CENTRES + _WIDTH**2 / 2)
    return areas * erf(z - _WIDTH / np.sqrt(2))


def _fit_coefficients() -> Floats:
    """Return the coefficients of the Gaussians that interpolate linearly between `TEMPERATURES`."""
    grid = np.r_[TEMPERATURES, np.geomspace(_ZERO_EXCESS_TEMPERATURE, 8000, 40)]
    knots, weights = (
        np.log([_ZERO_EXCESS_TEMPERATURE, *TEMPERATURES]),
        np.where(np.isin(grid, TEMPERATURES), 1e4, 1),
    )
    lines = np.array([np.interp(np.log(grid), knots, row) for row in np.eye(len(knots))[1:]])
    return np.linalg.lstsq(
        (_evaluate_gaussians("heat_capacity", grid).T * weights).T, (lines * weights).T
    )[0]


_COEFFICIENTS = _fit_coefficients()


def compute_excess_weights(quantity: str, temperature: ArrayLike) -> Floats:
    """Return what each of the five numbers adds to the enthalpy, entropy or heat_capacity."""
    terms = _evaluate_gaussians(quantity, temperature)
    if quantity != "heat_capacity":
        terms = terms - _evaluate_gaussians(quantity, STANDARD_TEMPERATURE)
    return np.insert(terms @ _COEFFICIENTS, 0, quantity == "entropy", axis=-1)


@dataclass(frozen=True)
class ExcessThermo:
    """A gas with five numbers added, in kJ/(mol K). Its enthalpy at 298.15 K stays as it is."""

    base: Thermo
    excess: Floats

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        return self.base.enthalpy(temperature) + self._compute_excess("enthalpy", temperature)

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy."""
        return self.base.entropy(temperature, pressure) + self._compute_excess(
            "entropy", temperature
        )

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return self.base.heat_capacity(temperature) + self._compute_excess(
            "heat_capacity", temperature
        )

    def _compute_excess(self, quantity: str, temperature: ArrayLike) -> Any:
        return compute_excess_weights(quantity, temperature) @ self.excess
