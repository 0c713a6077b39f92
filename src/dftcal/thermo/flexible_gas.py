"""An ideal gas whose torsions are hindered rotors. Units are those of `dftcal.thermo.ideal_gas`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE, WAVENUMBER
from dftcal.fragments.perception import find_bonds
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.levels import Levels, Oscillators
from dftcal.thermo.rotors import split_internal_motions
from dftcal.thermo.torsions import Skeleton


class FlexibleGas:
    """A harmonic gas with its torsions replaced, and its very soft modes bounded.

    Its zero-point energy stays the harmonic one. A saddle point needs its `bonds` given.
    """

    def __init__(self, harmonic: IdealGas, bonds: Sequence[tuple[int, int]] | None = None) -> None:
        self.harmonic, job = harmonic, harmonic.job
        bonds = find_bonds(job.numbers, job.positions) if bonds is None else bonds
        self.skeleton = Skeleton(job.numbers, job.positions, bonds)
        self.motions = split_internal_motions(job, self.skeleton)
        self.vibrations = Oscillators(self.motions.frequencies * WAVENUMBER)
        self._parts: list[Oscillators | Levels] = [self.vibrations]
        self._parts += [rotor.levels for rotor in self.motions.rotors]
        rigid = harmonic.symmetry
        rigid_factor = rigid.optical_isomers**harmonic.racemic / rigid.number
        self.symmetry, flexible_factor = rigid, rigid_factor
        if self.motions.rotors:
            self.symmetry = self.skeleton.compute_symmetry(harmonic.racemic)
            flexible_factor = self.symmetry.optical_isomers / self.symmetry.number
        self._entropy_offset = GAS_CONSTANT * (
            np.log(flexible_factor / rigid_factor) + self.motions.kinetic_coupling / 2
        )

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the electronic energy, zero-point energy and heat content."""
        return self.harmonic.enthalpy(temperature) + self._compute_difference(
            "compute_thermal_energy", temperature
        )

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy."""
        change = self._compute_difference("entropy", temperature) + self._entropy_offset
        return self.harmonic.entropy(temperature, pressure) + change

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return self.harmonic.heat_capacity(temperature) + self._compute_difference(
            "heat_capacity", temperature
        )

    def _compute_difference(self, function: str, temperature: ArrayLike) -> Any:
        anharmonic = sum(getattr(part, function)(temperature) for part in self._parts)
        return anharmonic - getattr(self.harmonic.vibrations, function)(temperature)
