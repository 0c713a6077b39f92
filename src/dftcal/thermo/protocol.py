"""What the thermochemistry of any species offers, and how it is put on another scale."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.units import STANDARD_TEMPERATURE


class Thermo(Protocol):
    """Functions of one temperature in K, or of an array of them, in kJ/mol and kJ/(mol K).

    A harmonic gas has them, as may one with rotors, a saddle point or an adsorbate.
    """

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy, on the object's own energy scale."""

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy at a pressure in bar."""

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""


def compute_gibbs_energy(thermo: Thermo, temperature: Any) -> Any:
    """Return H − TS at 1 bar."""
    return thermo.enthalpy(temperature) - temperature * thermo.entropy(temperature)


@dataclass(frozen=True)
class DifferenceThermo:
    """The functions of `base`, plus those of `added`, less those of `subtracted`."""

    base: Thermo
    added: Thermo
    subtracted: Thermo

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        return self._combine("enthalpy", temperature)

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy."""
        return self._combine("entropy", temperature, pressure)

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return self._combine("heat_capacity", temperature)

    def _combine(self, function: str, *arguments: ArrayLike) -> Any:
        parts = self.base, self.added, self.subtracted
        base, added, subtracted = (getattr(part, function)(*arguments) for part in parts)
        return base + (added - subtracted)


@dataclass(frozen=True)
class AnchoredThermo:
    """Thermochemistry whose enthalpy at 298.15 K is given.

    Without a `base`, only that enthalpy is known, and the other functions are NaN.
    """

    base: Thermo | None
    standard_enthalpy: float

    def compute_heat_content(self, temperature: ArrayLike) -> Any:
        """Return H(T) − H(298.15 K)."""
        if self.base:
            return self.base.enthalpy(temperature) - self.base.enthalpy()
        return np.where(np.equal(temperature, STANDARD_TEMPERATURE), 0.0, np.nan)

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        return self.compute_heat_content(temperature) + self.standard_enthalpy

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy."""
        return self.base.entropy(temperature, pressure) if self.base else np.nan

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return self.base.heat_capacity(temperature) if self.base else np.nan
