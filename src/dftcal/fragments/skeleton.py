"""Atoms and their connections as an RDKit molecule, for RDKit's canonical ranking."""

from collections.abc import Iterable

from rdkit import Chem


def build_skeleton(numbers: Iterable[int], bonds: Iterable[tuple[int, int]]) -> Chem.RWMol:
    """Return these atoms joined by single bonds, with no hydrogens added and no valence checked."""
    molecule = Chem.RWMol()
    for number in numbers:
        atom = Chem.Atom(number)
        atom.SetNoImplicit(True)
        molecule.AddAtom(atom)
    for first, second in bonds:
        molecule.AddBond(first, second, Chem.BondType.SINGLE)
    molecule.UpdatePropertyCache(strict=False)
    return molecule
