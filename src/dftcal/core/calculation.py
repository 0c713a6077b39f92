"""What one quantum chemistry job says about one molecule."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dftcal.core.errors import InputError
from dftcal.core.level import Level

Floats = NDArray[np.float64]
Kind = Literal["molecule", "saddle point", "scan", "path"]
# Why a job of each other kind gives no thermochemistry of a molecule.
NON_MOLECULE_FAULTS: dict[Kind, str] = {
    "saddle point": "The job is a search for a saddle point (such as opt=ts or the dimer "
    "method), not for a minimum. Optimise the molecule to a minimum and give that job.",
    "scan": "The job is a scan over many geometries, not one molecule. Optimise its lowest point "
    "without constraints, in a job of its own.",
    "path": "The job follows a path (an IRC, a NEB or molecular dynamics), and is not at a "
    "minimum. Optimise the molecule in a job of its own.",
}


class Scan(NamedTuple):
    """The finished points of a relaxed scan: energies in hartree, and geometries in Å."""

    energies: Floats
    geometries: Floats


class Slab(NamedTuple):
    """The atoms of a job whose bonds run through its cell, in Å, and any wavenumbers in 1/cm.

    The `metadata` are the file's keys in lower case, such as ``facet`` or ``kpts``, as text.
    """

    numbers: tuple[int, ...]
    positions: Floats
    lattice: Floats
    frequencies: Floats | None = None
    metadata: Mapping[str, str] = {}


class ScannedTorsion(NamedTuple):
    """A scanned torsion: its `dftcal.thermo.torsions.Torsion.key`, and its potential in kJ/mol."""

    key: tuple[int, ...]
    potential: NDArray[np.complex128]


@dataclass(frozen=True, eq=False)
class Calculation:
    """A job's result, the same for every program.

    A job that cannot be used still has a record, with whatever could be read and its `fault`.

    Attributes
    ----------
    program
        The program that wrote the file.
    partial_level
        What a user, or keys such as ``xc`` and ``pw``, state where the file has no complete level.
    numbers, positions
        Atomic numbers, and coordinates in Å of shape (atoms, 3).
    energy
        The total electronic energy in hartree, at the geometry of the frequencies.
    frequencies
        Unscaled vibrational wavenumbers in 1/cm, without rotations and translations. An
        imaginary one is negative. None if the job has none.
    modes
        How each vibration moves each atom, of shape (vibrations, atoms, 3), in the order of the
        frequencies and the frame of the positions. Each is a Cartesian displacement d with
        Σ m |d|² = 1, for the masses in u of the most abundant isotopes. Modes that a program
        printed are only as exact as its digits. None if the file does not show them.
    all_modes
        All 3N wavenumbers, for a file that gives them without the geometry that tells which are
        vibrations.
    cell
        The cell vectors in Å, as the rows of a 3 × 3 array, also where the job is refused as a
        slab. None if the job has no cell.
    largest_force
        The largest Cartesian force component in hartree/bohr, if the file shows it.
    gradient
        The full gradient in hartree/bohr, of shape (atoms, 3), if the file shows it. It is
        in the frame of the positions.
    relaxation_energy
        How far above the minimum the forces show the energy to be, in hartree.
    spin_squared
        ⟨S²⟩ of an unrestricted wavefunction, before any annihilation.
    kind
        What the job is of. A ``molecule`` is a minimum or a single point; a ``path`` is a reaction
        path or a trajectory.
    scan, scanned_torsions
        A scan's own points, and for a stationary point the torsions that other jobs scanned.
    slab
        The atoms of a surface or a solid, which has no `numbers`, since it is no molecule.
    labels
        The keys of a database row, as text.
    has_isotopes
        Whether an atom has the mass of a rarer isotope, for which the job is refused.
    name
        The molecule's name in a file that can hold many.
    fault
        Why the job must be refused, and what to do; empty if nothing is wrong.
    notes
        What a user should know about how the job was read.
    """

    program: str
    level: Level | None = None
    numbers: tuple[int, ...] = ()
    positions: Floats = field(default_factory=lambda: np.empty((0, 3)))
    charge: int = 0
    multiplicity: int = 1
    energy: float | None = None
    frequencies: Floats | None = None
    modes: Floats | None = None
    all_modes: Floats | None = None
    cell: Floats | None = None
    largest_force: float | None = None
    gradient: Floats | None = None
    relaxation_energy: float = 0.0
    spin_squared: float | None = None
    kind: Kind = "molecule"
    scan: Scan | None = None
    scanned_torsions: tuple[ScannedTorsion, ...] = ()
    slab: Slab | None = None
    labels: Mapping[str, str] | None = None
    has_isotopes: bool = False
    name: str = ""
    fault: str = ""
    notes: tuple[str, ...] = ()
    partial_level: Level | None = None

    def refuse(self, fault: str) -> "Calculation":
        """Return the record with this fault, unless it has one already."""
        return self if self.fault else replace(self, fault=fault)

    def replace_frequencies(self, frequencies: Floats) -> "Calculation":
        """Return the record with a new wavenumber for each of its modes, in ascending order."""
        order = np.argsort(frequencies, kind="stable")
        modes = None if self.modes is None else self.modes[order]
        return replace(self, frequencies=frequencies[order], modes=modes)

    @property
    def state(self) -> object:
        """What the jobs of one molecule and its isomers share: atoms, charge and multiplicity."""
        return tuple(sorted(self.numbers)), self.charge, self.multiplicity

    def replace_slab_modes(self, frequencies: Floats) -> "Calculation":
        """Return the record of a slab with these wavenumbers."""
        return replace(self, slab=self.slab and self.slab._replace(frequencies=frequencies))

    def add_slab_metadata(self, metadata: Mapping[str, str]) -> "Calculation":
        """Return the record of a slab with these keys added, and any other record unchanged."""
        if self.slab is None:
            return self
        return replace(self, slab=self.slab._replace(metadata={**self.slab.metadata, **metadata}))

    def apply_stated_level(self, stated: Level | None) -> "Calculation":
        """Return the record with what a user's `stated` level adds to the file's own.

        Raises
        ------
        InputError
            If `stated` contradicts the `partial_level`.
        """
        if stated and self.partial_level:
            if (level := stated.merge_partial(self.partial_level)) is None:
                raise InputError(
                    f"The row's keys say {self.partial_level}, not {stated}. Select rows with "
                    "--where, or leave out --level."
                )
            return replace(self, level=level)
        if self.level or not stated:
            return self
        return replace(self, level=stated, partial_level=stated)

    def add_note(self, note: str) -> "Calculation":
        """Return the record with one more note."""
        return replace(self, notes=(*self.notes, note))
