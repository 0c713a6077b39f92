"""The gases that are an element's reference state, whose formation values are zero."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.species import Species
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.fragments.spin import find_ground_multiplicity
from dftcal.thermo.formation import find_stable_phase
from dftcal.thermo.nasa import Piecewise
from dftcal.thermo.protocol import Thermo


def find_reference_phase(
    species: Species, temperature: float = STANDARD_TEMPERATURE
) -> dict[str, Any] | None:
    """Return the tabulated phase that a species is, if that is its element's reference state.

    Examples
    --------
    >>> from dftcal import to_species
    >>> [bool(find_reference_phase(to_species("BrBr"), kelvin)) for kelvin in (298.15, 500)]
    [False, True]
    """
    if len(species.numbers) > 2 or species.charge or len(atoms := species.composition) > 1:
        return None
    ((symbol, count),) = atoms.items()
    phase = find_stable_phase(symbol, temperature)
    is_ground_state = species.multiplicity == find_ground_multiplicity(species)
    return phase if phase and phase["gas"] and phase["atoms"] == count and is_ground_state else None


class ReferenceGas:
    """A tabulated gas. Outside the table's range, it changes as the computed one does."""

    def __init__(self, phase: dict[str, Any], computed: Thermo) -> None:
        lows, highs, terms = zip(*phase["ranges"], strict=True)
        self._table = Piecewise((lows[0], *highs), np.array(terms))
        self._computed = computed

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return H(T) − H(298.15 K)."""
        return self._extend_table("enthalpy", temperature) - self._table.enthalpy()

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy."""
        return self._extend_table("entropy", temperature) - GAS_CONSTANT * np.log(pressure)

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return self._extend_table("heat_capacity", temperature)

    def _extend_table(self, function: str, temperature: ArrayLike) -> Any:
        clipped = np.clip(temperature, self._table.limits[0], self._table.limits[-1])
        tabulated, computed = getattr(self._table, function), getattr(self._computed, function)
        return tabulated(clipped) + (computed(temperature) - computed(clipped))
