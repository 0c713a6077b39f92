"""Adsorbates, uncorrected, on the energy scale of the corrected gases. All is in kJ/mol."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.sample import Refusal
from dftcal.core.units import ELECTRONVOLT, STANDARD_TEMPERATURE, WAVENUMBER
from dftcal.surfaces.adsorbates import MIN_REACTION_MODE, Adsorbate
from dftcal.surfaces.gas_scale import GasScale
from dftcal.surfaces.labels import format_formula, parse_composition
from dftcal.surfaces.naming import assign_names, select_lowest
from dftcal.thermo.atoms import FREE_ATOMS
from dftcal.thermo.levels import Oscillators

# In 1/cm.
_MIN_REPLACED_MODE = 50.0  # for a small imaginary mode, which is taken as real
_MAX_MODE = 5000.0
# The least that the highest mode of a light atom, of a bond, and of a bond to hydrogen can be.
# The same modes in meV, THz or eV are below these.
_MIN_ATOM_MODE = 150.0
_MIN_BOND_MODE = 300.0
_MIN_HYDRIDE_MODE = 500.0
# In eV: about the formation enthalpy per atom of the most stable hydrides, carbides and so on.
_MAX_STABILITY = {"H": 2.0, "C": 2.5, "N": 4.0}
_DEFAULT_MAX_STABILITY = 6.5
_STABILITY_MARGIN = 3.0
_VACANCY_ENERGY = 9.0  # what one heavy atom can gain by filling a vacancy, as in graphene
_MAX_ATOMIZED_FRACTION = 0.75
_ATOMIZED_MARGIN = 1.5
_DEFAULT_ATOM_ENTHALPY = 9.0


class HarmonicAdsorbate(NamedTuple):
    """Vibrations on a surface, above an energy on the scale of formation enthalpies."""

    energy: float
    vibrations: Oscillators

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy, less the clean slab's."""
        return (
            self.energy
            + self.vibrations.quanta.sum() / 2
            + self.vibrations.compute_thermal_energy(temperature)
        )

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy, which no pressure changes."""
        return self.vibrations.entropy(temperature)

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity."""
        return self.vibrations.heat_capacity(temperature)


class SurfaceSpecies(NamedTuple):
    """An adsorbate with only its real modes, its exported name and site, and its energies.

    The `formation_energy` is relative to the clean slab and the reference gases.
    """

    adsorbate: Adsorbate
    name: str
    site: str
    formation_energy: float
    thermo: HarmonicAdsorbate | None

    @property
    def description(self) -> str:
        """The user's own name and binding site, where `name` does not show them."""
        label = self.adsorbate.label * (self.adsorbate.label != self.name)
        return " at ".join(filter(None, (label, self.adsorbate.binding_site)))


def build_surface_species(
    entries: Iterable[Adsorbate | Refusal], scale: GasScale, needs_formulas: bool, notes: list[str]
) -> tuple[list[SurfaceSpecies], list[Refusal]]:
    """Check each adsorbate, name it, and put it on the gases' scale."""
    adsorbates, refusals = [], []
    for entry in entries:
        if isinstance(entry, Refusal):
            refusals.append(entry)
            continue
        try:
            _check_energy(entry, scale)
            adsorbates.append(_select_modes(entry, notes))
        except InputError as error:
            refusals.append(entry.refuse(str(error)))
    adsorbates, duplicates = select_lowest(adsorbates)
    species = []
    for adsorbate, (name, site) in zip(
        adsorbates, assign_names(adsorbates, needs_formulas), strict=True
    ):
        composition, modes = adsorbate.composition, adsorbate.frequencies
        energy = adsorbate.energy + scale.sum_offsets(composition, scale.to_formation)
        thermo = (
            None if modes is None else HarmonicAdsorbate(energy, Oscillators(modes * WAVENUMBER))
        )
        relative = adsorbate.energy - scale.sum_offsets(composition, scale.reference_energies)
        species.append(SurfaceSpecies(adsorbate, name, site, relative, thermo))
    return species, [*refusals, *duplicates]


def compute_energy_bounds(composition: Counter[str]) -> tuple[float, float]:
    """Return the range in eV of any adsorbate's energy, from the elements and the clean slab.

    Examples
    --------
    >>> [round(bound, 1) for bound in compute_energy_bounds(Counter("CO"))]
    [-12.0, 9.0]
    """
    atoms = list(composition.elements())
    depth = _STABILITY_MARGIN + sum(_MAX_STABILITY.get(s, _DEFAULT_MAX_STABILITY) for s in atoms)
    atomized = sum(
        FREE_ATOMS[s].enthalpy / ELECTRONVOLT if s in FREE_ATOMS else _DEFAULT_ATOM_ENTHALPY
        for s in atoms
    )
    return (
        -max(depth, _VACANCY_ENERGY * (set(atoms) != {"H"})),
        _MAX_ATOMIZED_FRACTION * atomized + _ATOMIZED_MARGIN,
    )


def _check_energy(adsorbate: Adsorbate, scale: GasScale) -> None:
    """Refuse an adsorbate whose level, energy or formula cannot be right."""
    composition, formula = adsorbate.composition, format_formula(adsorbate.composition)
    if adsorbate.level:
        scale.check_level(adsorbate.level, is_partial=True)
    energy = adsorbate.energy + scale.sum_offsets(composition, scale.to_formation)
    lower, upper = compute_energy_bounds(composition)
    if not lower <= energy / ELECTRONVOLT <= upper:
        relative = adsorbate.energy - scale.sum_offsets(composition, scale.reference_energies)
        raise InputError(
            f"The adsorption energy of {formula}, {relative / ELECTRONVOLT:.2f} eV from the "
            "reference gases, is implausible. Check its formula, its clean slab and the unit, and "
            "that it is a total energy with the gases' potentials."
        )
    if adsorbate.formula and parse_composition(adsorbate.formula) != composition:
        raise InputError(f"Its name spells {adsorbate.formula}, but its formula is {formula}.")


def _select_modes(adsorbate: Adsorbate, notes: list[str]) -> Adsorbate:
    """Return an adsorbate with only its own real modes, marked if it is a saddle point."""
    if adsorbate.frequencies is None:
        return adsorbate
    modes, origin = np.sort(adsorbate.frequencies), adsorbate.origin
    mode_count = 3 * adsorbate.composition.total()
    _check_mode_range(modes, adsorbate.composition)
    if (modes < -MIN_REACTION_MODE).sum() > 1:
        raise InputError("It has several imaginary modes. Optimise it further.")
    is_saddle = bool(adsorbate.is_saddle or modes[0] < -MIN_REACTION_MODE)
    if is_saddle and modes[0] >= 0 and len(modes) >= mode_count:
        notes.append(f"{origin}: It is named as a saddle point, so its lowest mode is dropped.")
    if is_saddle and (modes[0] < 0 or len(modes) >= mode_count):
        modes = modes[1:]
    expected = mode_count - is_saddle
    if len(modes) > expected:
        notes.append(f"{origin}: The slab vibrates too, so only the highest modes are taken.")
        modes = modes[-expected:]
    elif len(modes) < expected:
        notes.append(f"{origin}: It has {len(modes)} of its {expected} real modes.")
    if (modes <= 0).any():
        notes.append(f"{origin}: A small imaginary mode is taken as real.")
    modes = np.where(modes > 0, modes, np.maximum(-modes, _MIN_REPLACED_MODE))
    return adsorbate._replace(frequencies=modes, is_saddle=is_saddle)


def _check_mode_range(modes: Floats, composition: Counter[str]) -> None:
    """Refuse frequencies that cannot be in 1/cm."""
    highest, minimum = np.abs(modes).max(), 0.0
    if len(modes) >= 3 * composition.total() - 1 and composition.keys() <= {"H", "C", "N", "O"}:
        minimum = _MIN_BOND_MODE if len(composition) > 1 or composition["H"] else _MIN_ATOM_MODE
        minimum = _MIN_HYDRIDE_MODE if len(composition) > 1 and composition["H"] else minimum
    if not minimum <= highest <= _MAX_MODE:
        raise InputError(
            f"Its highest frequency, {highest:g} cm-1, is implausible for "
            f"{format_formula(composition)}. Give the frequencies in cm-1, or their unit in the "
            "table's header."
        )
