"""The SMILES of PPE1694's geometries: bonds by distance, and orders by an integer program.

dftcal's own perception is not used, since a change to it must not move the folds or the hashes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers, covalent_radii
from numpy.typing import NDArray
from rdkit import Chem
from scipy.optimize import Bounds, LinearConstraint, milp

Bonds = dict[tuple[int, int], float]


class ValenceState(NamedTuple):
    """One possible state of an atom in a Lewis structure."""

    valence: int
    charge: int
    unpaired: int
    cost: float


_STATES: dict[str, list[tuple[int, int, int, float]]] = {
    "H F Li Na K": [(1, 0, 0, 0)],
    "Be Mg Ca": [(2, 0, 0, 0)],
    "B Al Ga": [(3, 0, 0, 0), (1, 0, 0, 3)],
    "C": [(4, 0, 0, 0), (3, 0, 1, 1), (3, -1, 0, 4), (3, 1, 0, 6), (2, 0, 2, 3), (2, 0, 0, 9)],
    "Si Ge": [(4, 0, 0, 0), (3, 0, 1, 1), (2, 0, 0, 2), (2, 0, 2, 3)],
    "N": [(3, 0, 0, 0), (4, 1, 0, 2), (2, -1, 0, 2.5), (2, 0, 1, 1.3), (1, 0, 2, 4)],
    "P As": [(3, 0, 0, 0), (5, 0, 0, 1), (2, 0, 1, 1)],
    "O": [(2, 0, 0, 0), (1, -1, 0, 1.5), (3, 1, 0, 4), (1, 0, 1, 1.5)],
    "S Se": [(2, 0, 0, 0), (4, 0, 0, 1), (6, 0, 0, 1.5), (1, 0, 1, 1), (3, 1, 0, 4), (1, -1, 0, 3)],
    "Cl Br": [(1, 0, 0, 0), (3, 0, 0, 3), (5, 0, 0, 4), (7, 0, 0, 5), (4, 0, 1, 5)],
}
STATES = {
    symbol: [ValenceState._make(state) for state in states]
    for symbols, states in _STATES.items()
    for symbol in symbols.split()
}


def perceive_smiles(
    symbols: Sequence[str], positions: NDArray[np.float64], multiplicity: int
) -> str | None:
    """Return the SMILES of a neutral molecule, or None if it has no Lewis structure."""
    bonds = _find_bonds(symbols, positions)
    if (structure := _solve_lewis_structure(symbols, bonds, multiplicity)) is None:
        return None
    molecule = Chem.RWMol()
    conformer = Chem.Conformer(len(symbols))
    for symbol, state in zip(symbols, structure[1], strict=True):
        atom = Chem.Atom(symbol)
        atom.SetNoImplicit(True)
        atom.SetFormalCharge(state.charge)
        atom.SetNumRadicalElectrons(state.unpaired)
        molecule.AddAtom(atom)
    for pair, order in zip(bonds, structure[0], strict=True):
        molecule.AddBond(*pair, Chem.BondType.values[order])
    conformer.SetPositions(positions)
    molecule.AddConformer(conformer)
    if len(Chem.GetMolFrags(molecule)) > 1 or Chem.SanitizeMol(molecule, catchErrors=True):
        return None
    Chem.AssignStereochemistryFrom3D(molecule)
    for atom in molecule.GetAtoms():  # stereo marks on hypervalent centres are noise
        if atom.GetDegree() > (3 if atom.GetSymbol() == "S" else 4):
            atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    return str(Chem.MolToSmiles(Chem.RemoveHs(molecule)))


def _find_bonds(symbols: Sequence[str], positions: NDArray[np.float64]) -> Bonds:
    """Return each bond with its length, as a fraction of the sum of the covalent radii."""
    radii = covalent_radii[[atomic_numbers[symbol] for symbol in symbols]]
    lengths = np.linalg.norm(positions[:, None] - positions, axis=2) / (radii[:, None] + radii)
    return {
        (i, j): lengths[i, j]
        for i in range(len(symbols))
        for j in range(i)
        if len(symbols) == 2 or lengths[i, j] < (1.3 if symbols[i] == symbols[j] == "N" else 1.2)
    }


def _solve_lewis_structure(
    symbols: Sequence[str], bonds: Bonds, multiplicity: int
) -> tuple[list[int], list[ValenceState]] | None:
    """Return the order of each bond and the state of each atom. Short bonds are raised first."""
    atom_count = len(symbols)
    choices = [(atom, state) for atom, symbol in enumerate(symbols) for state in STATES[symbol]]
    # The constraints: each atom's valence is met; it has one state; the charge; the spin.
    matrix = np.zeros((2 * atom_count + 2, len(bonds) + len(choices)))
    for column, pair in enumerate(bonds):
        matrix[pair, column] = -1
    totals = np.r_[-matrix[:atom_count].sum(axis=1), np.ones(atom_count), 0, multiplicity - 1]
    for column, (atom, state) in enumerate(choices, len(bonds)):
        matrix[[atom, atom_count + atom, -2, -1], column] = (
            state.valence,
            1,
            state.charge,
            state.unpaired,
        )
    costs = [3 * (length - 0.9) for length in bonds.values()] + [state.cost for _, state in choices]
    solution = milp(
        costs,
        constraints=LinearConstraint(matrix, totals, totals),
        integrality=np.ones(len(costs)),
        bounds=Bounds(0, [2] * len(bonds) + [1] * len(choices)),
    ).x
    if solution is None:
        return None
    extra_orders, selection = np.split(solution.round().astype(int), [len(bonds)])
    return (1 + extra_orders).tolist(), [choices[index][1] for index in np.flatnonzero(selection)]
