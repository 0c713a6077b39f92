"""The ideal gas, rigid rotor and harmonic oscillator.

Energies are in kJ/mol, entropies and heat capacities in kJ/(mol K), and pressures in bar.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError, Reason
from dftcal.core.species import format_hill_formula
from dftcal.core.units import (
    BOLTZMANN,
    DALTON,
    GAS_CONSTANT,
    HARTREE,
    PLANCK,
    STANDARD_TEMPERATURE,
    WAVENUMBER,
)
from dftcal.thermo.electronic import get_electronic_levels
from dftcal.thermo.inertia import compute_principal_frame, count_rotations, get_masses
from dftcal.thermo.levels import Levels, Oscillators
from dftcal.thermo.symmetry import Symmetry, find_symmetry

NO_FREQUENCIES = (
    "The job has no frequencies. Run them on this geometry, and give both files together."
)
RACEMATE = "The entropy is that of the racemate; a pure enantiomer has 5.76 J/(mol K) less."
TEMPERATURES = (10.0, 6000.0)
PRESSURES = (1e-15, 1000.0)


def check_conditions(temperature: float, pressure: float) -> None:
    """Refuse a temperature or pressure that must be in another unit."""
    for name, value, (low, high), unit in (
        ("temperature", temperature, TEMPERATURES, "K"),
        ("pressure", pressure, PRESSURES, "bar"),
    ):
        if not low <= value <= high:
            raise InputError(
                f"The {name} is {value:g}. Give it in {unit}, from {low:g} to {high:g}."
            )


class IdealGas:
    """The thermochemistry of one job's geometry and unscaled frequencies.

    Each method takes one temperature or an array. A computed energy has no spin–orbit splitting,
    so the electronic levels add nothing to the enthalpy at 298.15 K; they give the entropy, the
    heat capacity and the change in enthalpy with temperature. A chiral geometry counts its mirror
    image too, if `racemic`. A saddle point's imaginary mode is left out.
    """

    def __init__(self, job: Calculation, racemic: bool = True) -> None:
        if job.energy is None or job.frequencies is None:
            raise InputError(NO_FREQUENCIES).set_reason(Reason.NO_FREQUENCIES)
        self.job, self.energy, self.racemic = job, job.energy * HARTREE, racemic
        self.vibrations = Oscillators(job.frequencies[job.frequencies > 0] * WAVENUMBER)
        self._rotations = count_rotations(job.numbers, job.positions)
        levels = get_electronic_levels(
            format_hill_formula(job.numbers), job.charge, job.multiplicity
        )
        degeneracies, wavenumbers = np.array(levels, dtype=float).T
        self._electronic = Levels(wavenumbers * WAVENUMBER, degeneracies)
        self.level, self.frequencies = job.level, job.frequencies
        self.zero_point_energy = float(self.vibrations.quanta.sum() / 2)

    @cached_property
    def symmetry(self) -> Symmetry:
        """The symmetry number and optical isomers of the geometry."""
        return find_symmetry(self.job.numbers, self.job.positions)

    def enthalpy(
        self,
        temperature: ArrayLike = STANDARD_TEMPERATURE,
        zpe_scale: float = 1.0,
        frequency_scale: float = 1.0,
    ) -> Any:
        """Return the electronic energy, zero-point energy and heat content."""
        thermal = GAS_CONSTANT * np.asarray(temperature, dtype=float)
        vibrations = Oscillators(frequency_scale * self.vibrations.quanta).compute_thermal_energy(
            temperature
        )
        electronic = self.compute_electronic_energy(temperature) - self.compute_electronic_energy(
            STANDARD_TEMPERATURE
        )
        heat = (5 + self._rotations) / 2 * thermal + vibrations + electronic
        return self.energy + zpe_scale * self.zero_point_energy + heat

    def compute_electronic_energy(self, temperature: ArrayLike) -> Any:
        """Return the mean energy of the electronic levels above the lowest."""
        return self._electronic.compute_thermal_energy(temperature)

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy."""
        temperatures = np.asarray(temperature, dtype=float)
        job = self.job
        per_mass = 2 * np.pi * BOLTZMANN * temperatures * DALTON / PLANCK**2
        volume = BOLTZMANN * temperatures / (pressure * 1e5)
        total = 1.5 * np.log(per_mass * get_masses(job.numbers).sum()) + np.log(volume) + 2.5
        if self._rotations:
            moments = compute_principal_frame(job.numbers, job.positions)[1][3 - self._rotations :]
            total += np.log(4 * np.pi * per_mass[..., None] * moments * 1e-20).sum(axis=-1) / 2
            total += self._rotations / 2 + (self._rotations == 3) * np.log(np.pi) / 2
            total += np.log(self.symmetry.optical_isomers**self.racemic / self.symmetry.number)
        internal = self._electronic.entropy(temperatures) + self.vibrations.entropy(temperatures)
        return GAS_CONSTANT * total + internal

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        internal = (part.heat_capacity(temperature) for part in (self.vibrations, self._electronic))
        return GAS_CONSTANT * (5 + self._rotations) / 2 + sum(internal)
