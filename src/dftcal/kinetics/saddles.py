"""The saddle points among a user's inputs, and which molecules each one joins."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from rdkit import Chem

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError
from dftcal.core.sample import Sample
from dftcal.core.species import Species, format_hill_formula
from dftcal.core.units import HARTREE
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.skeleton import build_skeleton
from dftcal.fragments.smiles import merge_hydrogens
from dftcal.inputs.pairing import compute_geometry_difference
from dftcal.readers.wavefunction_checks import check_frequencies, check_spin
from dftcal.thermo.inertia import count_rotations
from dftcal.thermo.saddle import Bonds, iter_bond_changes

_ENERGY_TOLERANCE = 0.2  # kJ/mol
_GEOMETRY_TOLERANCE = 0.05  # Å
_MIN_IMAGINARY_WAVENUMBER = 60.0  # 1/cm: no bond forms or breaks along a softer mode
#: The sorted `Identity.skeleton` of each molecule on one side.
Side = tuple[str, ...]


class Saddle:
    """A job that ended at a saddle point."""

    def __init__(self, sample: Sample) -> None:
        assert sample.job
        self.sample, self.job = sample, sample.job

    def check(self) -> None:
        """Refuse a job that cannot give a rate."""
        job, modes = check_spin(check_frequencies(self.job)), self.job.frequencies
        if modes is None or job.modes is None:
            missing_data = "frequencies" if modes is None else "displacements of its modes"
            raise InputError(
                f"The file has no {missing_data}. Give a frequency job that prints them."
            )
        if (imaginary := -modes[modes <= 0]).size != 1:
            sizes = ", ".join(f"{size:.0f}i" for size in imaginary)
            raise InputError(
                f"It has {imaginary.size} imaginary modes ({sizes} cm-1), and a transition state "
                "has one. Displace it along the others, and optimise it again."
            )
        if len(modes) != 3 * len(job.numbers) - 3 - count_rotations(job.numbers, job.positions):
            job = job.refuse("A mode is missing. Run the frequencies with every atom free.")
        if imaginary[0] < _MIN_IMAGINARY_WAVENUMBER:
            job = job.refuse(
                f"Its imaginary mode is only {imaginary[0]:.0f}i cm-1, so it is a twist."
            )
        if job.energy is None or job.level is None:
            job = job.refuse("The file has no energy, or does not say its level of theory.")
        if job.fault:
            raise InputError(job.fault)

    @cached_property
    def candidate_sides(self) -> dict[tuple[Side, Side], list[tuple[int, int]]]:
        """Each pair of sides that its mode may join, the likeliest first, with all their bonds."""
        bonds_by_sides: dict[tuple[Side, Side], list[tuple[int, int]]] = {}
        side_cache: dict[Bonds, Side] = {}
        for pair in iter_bond_changes(self.job):
            for bonds in pair:
                if bonds not in side_cache:
                    side_cache[bonds] = tuple(
                        sorted(compute_identity(s).skeleton for s in self._iter_fragments(bonds))
                    )
            union = pair[0] | pair[1]
            if len(Chem.GetMolFrags(build_skeleton(self.job.numbers, union))) == 1:
                bonds_by_sides.setdefault((side_cache[pair[0]], side_cache[pair[1]]), sorted(union))
        return bonds_by_sides

    def find_bonds_between(self, first: Side, second: Side) -> list[tuple[int, int]] | None:
        """Return its bonds on the way between two sides, or None if it does not join them."""
        return self.candidate_sides.get((first, second)) or self.candidate_sides.get(
            (second, first)
        )

    def describe(self) -> str:
        """Describe in formulas what its mode seems to do."""
        for pair in iter_bond_changes(self.job):
            before, after = (
                " + ".join(sorted(s.formula for s in self._iter_fragments(b))) for b in pair
            )
            changed = sorted(pair[0] ^ pair[1])
            atoms = (
                "-".join(f"{format_hill_formula([self.job.numbers[a]])}{a + 1}" for a in b)
                for b in changed
            )
            return f"seems to join {before} and {after}, by the bonds {', '.join(atoms)}"
        return "changes no bond"

    def is_copy_of(self, other: "Saddle") -> bool:
        """Return whether another job is this saddle point again, or its mirror image."""
        energy_difference = abs((self.job.energy or 0) - (other.job.energy or 0)) * HARTREE
        return (
            energy_difference < _ENERGY_TOLERANCE
            and compute_geometry_difference(self.job, other.job) < _GEOMETRY_TOLERANCE
        )

    def _iter_fragments(self, bonds: Bonds) -> Iterator[Species]:
        for atoms in Chem.GetMolFrags(build_skeleton(self.job.numbers, bonds)):
            numbers = [self.job.numbers[a] for a in atoms]
            local_indices = {a: i for i, a in enumerate(atoms)}
            fragment_bonds = [
                (local_indices[a], local_indices[b]) for a, b in sorted(bonds) if a in local_indices
            ]
            yield Species(
                *merge_hydrogens(numbers, [0] * len(atoms), fragment_bonds), 0, 1 + sum(numbers) % 2
            )


def can_couple(job: Calculation, side: Sequence[Species]) -> bool:
    """Return whether some molecules together can have a job's charge and spin."""
    unpaired = np.array([species.multiplicity - 1 for species in side])
    min_unpaired = 2 * unpaired.max() - unpaired.sum()
    return (
        sum(species.charge for species in side) == job.charge
        and min_unpaired < job.multiplicity <= unpaired.sum() + 1
    )
