"""Electronic states and cages whose error a correction cannot have learned.

One determinant cannot describe two paired electrons in two orbitals, and tight binding has no
exchange to tell any two spin states apart. A diatomic has several low states of one spin, and a job
may find any of them. An anion is too high without diffuse functions, and a sulfoxide or the like
without tight d functions. Most of those errors have their scales in `VarianceDefaults`.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import ModelError
from dftcal.core.level import Level
from dftcal.core.level_traits import BasisSize, classify_level
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts
from dftcal.fragments.lewis import find_lewis_structure
from dftcal.fragments.rings import find_rings
from dftcal.fragments.spin import find_ground_multiplicity
from dftcal.model.budget import Component
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.detailed_descriptors import has_paired_radicals
from dftcal.model.schema import VarianceDefaults

_SPIN_NAMES = {1: "singlet", 2: "doublet", 3: "triplet", 4: "quartet", 5: "quintet"}
_MIN_ANION_COUNT = 10
_MIN_HYPERVALENCE_ROW_COUNT = 100
# For each oxygen on a hypervalent atom, in kJ/mol. In the bundled calibrations, S2O is 50 to 80 too
# high with one set of d functions, and about 20 with two.
_D_SET_SCALES = {0: 0.0, 1: 30.0, 2: 10.0}
_STANDARD_VALENCES = {15: 3, 16: 2, 17: 1}


class StateVariance(NamedTuple):
    """A squared scale that a species' state adds, and the `cause` if that is an extrapolation."""

    component: Component
    variance: float
    cause: str


def find_state_variances(
    species: Species,
    correction: SpeciesCorrection,
    level: Level | None,
    has_unseen_feature: bool,
    has_paired_radicals: bool,
) -> list[StateVariance]:
    """Return what a species' spin, charge and rings add to its error, at its calculation's level.

    `has_unseen_feature` is true if it has a bond or charge site that the training set lacks.
    """
    variances: list[StateVariance] = []

    def add_scale(component: Component, scale: float, cause: str) -> None:
        variances.append(StateVariance(component, scale**2, cause))

    scales, training = correction.card.allowances, correction.card.training
    spin = _SPIN_NAMES.get(species.multiplicity, f"state of multiplicity {species.multiplicity}")
    is_semi_empirical = classify_level(level).is_semi_empirical
    if scale := _compute_spin_scale(species, has_paired_radicals, scales):
        scale = scales.rough_spin if is_semi_empirical or not level else scale
        add_scale(Component.SPIN_STATE, scale, f"such a {spin}")
    elif is_semi_empirical and has_paired_radicals:
        cause = "enough singlet carbenes for a semi-empirical method"
        add_scale(Component.SPIN_STATE, scales.rough_carbene, cause)
    elif species.multiplicity not in training.multiplicities:
        add_scale(Component.SPIN_STATE, scales.new_multiplicity, f"any {spin}")
    if is_semi_empirical and _is_small_cage(species):
        cause = "enough small cages for a semi-empirical method"
        add_scale(Component.CAGE, scales.rough_cage, cause)
    if species.charge < 0 and (scale := _get_anion_scale(level, scales)):
        size = len(species.numbers)  # a charge that is spread out needs them less
        if has_unseen_feature or species.charge < -1 or correction.anions < _MIN_ANION_COUNT:
            cause = "enough such anions to make up for a basis without diffuse functions"
            add_scale(Component.DIFFUSE_FUNCTIONS, scale * species.charge**2 / size**0.5, cause)
        else:
            add_scale(Component.DIFFUSE_FUNCTIONS, scales.anions_left * scale / size, "")
    is_small_set = training.species < _MIN_HYPERVALENCE_ROW_COUNT
    if is_small_set and level and (scale := _compute_hypervalence_scale(species, level)):
        cause = "enough hypervalent atoms to make up for this basis"
        add_scale(Component.TIGHT_FUNCTIONS, scale, cause)
    return variances


def sum_state_variances(
    species: Sequence[Species],
    counts: Counts,
    correction: SpeciesCorrection,
    level: Level | None,
    unseen: Sequence[Sequence[str]],
) -> Floats:
    """Return the sum of each species' `find_state_variances`."""
    rows = zip(species, unseen, has_paired_radicals(counts), strict=True)
    states = (
        find_state_variances(molecule, correction, level, bool(names), is_paired)
        for molecule, names, is_paired in rows
    )
    return np.array([sum(state.variance for state in parts) for parts in states])


def _is_small_cage(species: Species) -> bool:
    """Say whether two rings of three or four atoms share a bond."""
    if len(species.bonds) <= len(species.numbers):
        return False
    small_rings = [set(ring) for ring in find_rings(species) if len(ring) < 5]
    return any(len(first & second) > 1 for first, second in combinations(small_rings, 2))


def _compute_spin_scale(species: Species, is_paired: bool, scales: VarianceDefaults) -> float:
    """Return the scale for a state that may be excited, or for a singlet diradical or nitrene."""
    ground = find_ground_multiplicity(species)
    if species.multiplicity > 2:
        scale = scales.high_spin_diatomic if species.atom_count == 2 else scales.high_spin
        return scale * (species.multiplicity != ground)
    if species.multiplicity == 1 and ground == 3:
        return scales.open_singlet * (6 not in species.numbers)
    if not is_paired:
        return 0.0
    radicals = find_lewis_structure(species).example.radicals
    pairs = zip(species.numbers, radicals, strict=True)
    carbene_electron_count = sum(
        2 for number, count in pairs if count > 1 and number in (6, 14, 32)
    )
    return scales.open_singlet * (sum(radicals) - carbene_electron_count > species.multiplicity)


def _compute_hypervalence_scale(species: Species, level: Level) -> float:
    """Return the scale for oxides and fluorides of P, S and Cl, which need tight d functions."""
    if _STANDARD_VALENCES.keys().isdisjoint(species.numbers):
        return 0.0
    neighbours, count = species.neighbours(), 0.0
    for atom, number in enumerate(species.numbers):
        bond_count = len(neighbours[atom]) + species.hydrogens[atom]
        ends = (other for other in neighbours[atom] if len(neighbours[other]) == 1)
        oxygen_count = sum(species.numbers[end] == 8 and not species.hydrogens[end] for end in ends)
        if number in _STANDARD_VALENCES and bond_count + oxygen_count > _STANDARD_VALENCES[number]:
            count += max(oxygen_count, (bond_count + oxygen_count - _STANDARD_VALENCES[number]) / 2)
    return count * _D_SET_SCALES[classify_level(level).d_set_count]


def _get_anion_scale(level: Level | None, scales: VarianceDefaults) -> float:
    traits = classify_level(level)
    if level and traits.basis_size is BasisSize.MINIMAL:
        raise ModelError(
            f"The basis {level.basis} is too small for an anion, which comes out hundreds of "
            "kJ/mol too high. Use one with diffuse functions."
        )
    index = {BasisSize.TRIPLE_ZETA: 1, BasisSize.QUADRUPLE_ZETA: 2}.get(traits.basis_size, 0)
    return 0.0 if traits.has_diffuse_functions else scales.anions[index]
