"""Measured properties of the free atoms."""

from typing import NamedTuple

from dftcal.core.species import Species


class FreeAtom(NamedTuple):
    """A ground-state atom: its multiplicity, and ΔfH(298.15 K) with its uncertainty in kJ/mol."""

    multiplicity: int
    enthalpy: float
    uncertainty: float


# Cox, Wagman and Medvedev, CODATA Key Values for Thermodynamics (1989).
FREE_ATOMS = {
    "H": FreeAtom(2, 217.998, 0.006),
    "Li": FreeAtom(2, 159.3, 1.0),
    "Be": FreeAtom(1, 324.0, 5.0),
    "B": FreeAtom(2, 565.0, 5.0),
    "C": FreeAtom(3, 716.68, 0.45),
    "N": FreeAtom(4, 472.68, 0.40),
    "O": FreeAtom(3, 249.18, 0.10),
    "F": FreeAtom(2, 79.38, 0.30),
    "Na": FreeAtom(2, 107.5, 0.7),
    "Mg": FreeAtom(1, 147.1, 0.8),
    "Al": FreeAtom(2, 330.0, 4.0),
    "Si": FreeAtom(3, 450.0, 8.0),
    "P": FreeAtom(4, 316.5, 1.0),
    "S": FreeAtom(3, 277.17, 0.15),
    "Cl": FreeAtom(2, 121.301, 0.008),
    "K": FreeAtom(2, 89.0, 0.8),
    "Ca": FreeAtom(1, 177.8, 0.8),
    "Ge": FreeAtom(3, 372.0, 3.0),
    "Br": FreeAtom(2, 111.87, 0.12),
    "I": FreeAtom(2, 106.76, 0.04),
}
# The hydrogen atom plus its ionisation energy, 1312.05 kJ/mol, in the ion convention.
PROTON = FreeAtom(1, 1530.05, 0.006)


def is_proton(species: Species) -> bool:
    """Return whether a species is H+, which has no electron and so no error to correct."""
    return species.charge == 1 and species.numbers == (1,) and species.hydrogens == (0,)


def is_free_atom(species: Species) -> bool:
    """Return whether a species is a neutral atom or the proton, and so is never predicted."""
    return (species.atom_count == 1 and not species.charge) or is_proton(species)
