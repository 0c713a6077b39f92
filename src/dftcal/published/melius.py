"""The terms of a Melius correction (Anantharaman and Melius, J. Phys. Chem. A 109, 1734, 2005).

They are those of Arkane: one for each atom, one for the length of each bond, one for the neighbours
of each bond, and one for the spin that is lost on forming the molecule.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from rdkit import Chem

from dftcal.core.calculation import Floats
from dftcal.core.elements import get_covalent_radius
from dftcal.core.errors import EngineError
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, create_sized_fragment, tabulate_rows
from dftcal.fragments.families import Fragment
from dftcal.fragments.smiles import to_explicit_molecule, to_species

LENGTH_PREFIX = "exp(−3R) of "
_DECAY_RATE = 3.0  # 1/Å


def compute_melius_terms(molecules: Sequence[Species | Chem.Mol]) -> Counts:
    """Return the terms; bond lengths come from an RDKit conformer, or else a force field."""
    return tabulate_rows(
        [
            _compute_species_terms(molecule)
            if isinstance(molecule, Species)
            else _compute_terms(
                molecule,
                molecule.GetConformer().GetPositions(),
                to_species(Chem.RemoveHs(molecule)),
            )
            for molecule in molecules
        ]
    )


@lru_cache(maxsize=20_000)
def _compute_species_terms(species: Species) -> dict[Fragment, float]:
    from dftcal.engines.conformers import generate_conformer

    molecule = to_explicit_molecule(species)
    try:
        return _compute_terms(molecule, generate_conformer(molecule), species)
    except EngineError:
        return _compute_terms(molecule, None, species)


def _compute_terms(
    molecule: Chem.Mol, positions: Floats | None, species: Species
) -> dict[Fragment, float]:
    terms: dict[tuple[int, str], float] = defaultdict(float)
    terms[1, "spin"] = (species.multiplicity - 1) / 2
    for atom in molecule.GetAtoms():
        symbol = atom.GetSymbol()
        other_bond_count = atom.GetDegree() - 1
        terms[0, symbol] += 1
        terms[1, "spin"] -= _get_atom_spin(symbol)
        for neighbour in atom.GetNeighbors():
            terms[2, f"neighbour {symbol}"] += other_bond_count
            terms[2, f"neighbour {neighbour.GetSymbol()}"] += other_bond_count
    for bond in molecule.GetBonds():
        bond_atoms = bond.GetBeginAtom(), bond.GetEndAtom()
        if positions is None:
            length = sum(get_covalent_radius(atom.GetAtomicNum()) for atom in bond_atoms)
        else:
            length = float(
                np.linalg.norm(np.subtract(*positions[[a.GetIdx() for a in bond_atoms]]))
            )
        pair = "-".join(sorted(atom.GetSymbol() for atom in bond_atoms))
        terms[1, LENGTH_PREFIX + pair] += float(np.exp(-_DECAY_RATE * length))
    return {create_sized_fragment(*key): amount for key, amount in terms.items()}


@cache
def _get_atom_spin(symbol: str) -> float:
    return (to_species(f"[{symbol}]", multiplicity=None).multiplicity - 1) / 2
