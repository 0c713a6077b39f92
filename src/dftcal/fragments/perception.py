"""The structure of a molecule from its geometry, charge and multiplicity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rdkit import Chem, rdBase

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS, get_covalent_radius
from dftcal.core.errors import StructureError
from dftcal.core.species import Species, check_size
from dftcal.fragments.lewis import can_bind
from dftcal.fragments.preferred_form import find_preferred_form
from dftcal.fragments.skeleton import build_skeleton
from dftcal.fragments.smiles import THREE_CENTRE_MESSAGE, merge_hydrogens

# Distances over the sum of covalent radii. A long bond counts only if the molecule would be
# disconnected without it, as at F–O in FOO or at N–N in the dimer of NO.
_OVERLAP_RATIO = 0.5
BOND_RATIO = 1.25
_LONG_BOND_RATIO = 1.45
_LONG_NN_BOND_RATIO = 1.6
_HH_BOND_RATIO = 1.8  # hydrogen's radius is too small for H2 itself
_BRIDGE_RATIO = 1.45  # to each end of a three-centre bond, as in FHF⁻ and H3⁺
_BRIDGED_HYDRIDES = {4, 5, 13, 31}
_TETRAHEDRAL = (Chem.ChiralType.CHI_TETRAHEDRAL_CW, Chem.ChiralType.CHI_TETRAHEDRAL_CCW)


def perceive_species(
    numbers: Sequence[int], positions: Floats, charge: int = 0, multiplicity: int = 1
) -> Species:
    """Find the bonds of one molecule, and name it by a SMILES with its stereochemistry.

    Parameters
    ----------
    numbers, positions
        Atomic numbers, and coordinates in Å.
    charge, multiplicity
        Those of the calculation.

    Examples
    --------
    >>> perceive_species([8, 1], np.array([[0, 0, 0], [0, 0, 0.97]]), multiplicity=2).smiles
    '[OH]'
    """
    bonds = find_bonds(numbers, positions)
    molecule = build_skeleton(numbers, bonds)
    conformer = Chem.Conformer(len(numbers))
    conformer.SetPositions(np.asarray(positions, dtype=float))
    molecule.AddConformer(conformer)

    # In canonical order, the resonance form that the SMILES shows does not depend on the file's.
    ranks = Chem.CanonicalRankAtoms(molecule, includeChirality=False)
    order = sorted(range(len(numbers)), key=lambda atom: (numbers[atom] == 1, ranks[atom]))
    molecule = Chem.RWMol(Chem.RenumberAtoms(molecule, order))
    new_indices = np.argsort(order).tolist()
    pairs = sorted(
        (min(new_indices[a], new_indices[b]), max(new_indices[a], new_indices[b])) for a, b in bonds
    )
    skeleton = merge_hydrogens([numbers[atom] for atom in order], [0] * len(order), pairs)
    species = Species(*skeleton, charge, multiplicity)
    try:
        return replace(species, smiles=_write_smiles(molecule, species))
    except StructureError:
        _refuse_three_centres(numbers, _compute_distance_ratios(numbers, positions))
        raise


def find_bonds(numbers: Sequence[int], positions: Floats) -> list[tuple[int, int]]:
    """Return the bonded pairs of one molecule, shortest first; refuse several molecules."""
    check_size(len(numbers))
    if not np.isfinite(positions).all() or not all(1 <= number <= 118 for number in numbers):
        raise StructureError("The geometry has a ghost atom or a bad coordinate. Check the job.")
    ratios = _compute_distance_ratios(numbers, positions)
    first, second = np.triu_indices(len(numbers), 1)
    pair_ratios = ratios[first, second]
    if (pair_ratios < _OVERLAP_RATIO).any():
        raise StructureError("Two atoms overlap. Check the geometry and its unit.")
    candidates = np.flatnonzero(pair_ratios < _HH_BOND_RATIO)
    bonds = []
    degree = [0] * len(numbers)
    component = np.arange(len(numbers))
    for pair in candidates[np.argsort(pair_ratios[candidates], kind="stable")]:
        a, b = int(first[pair]), int(second[pair])
        limit = _HH_BOND_RATIO if numbers[a] == numbers[b] == 1 else BOND_RATIO
        if component[a] != component[b] and 1 not in (numbers[a], numbers[b]):
            limit = _LONG_NN_BOND_RATIO if numbers[a] == numbers[b] == 7 else _LONG_BOND_RATIO
        if pair_ratios[pair] < limit and all(can_bind(numbers[i], degree[i] + 1) for i in (a, b)):
            bonds.append((a, b))
            degree[a] += 1
            degree[b] += 1
            component[component == component[b]] = component[a]
    # Separated charges can give a borane a Lewis structure, but not a true one.
    if sum(number in _BRIDGED_HYDRIDES for number in numbers) > 1:
        is_hydride = np.isin(numbers, [1, *_BRIDGED_HYDRIDES])
        _refuse_three_centres(
            numbers, np.where(np.outer(is_hydride, is_hydride), ratios, np.inf), [1]
        )
    if (component_count := len(set(component.tolist()))) > 1:
        _refuse_three_centres(numbers, ratios)
        raise StructureError(
            f"The geometry is {component_count} separate molecules, or a bond is breaking. "
            "Run each molecule on its own."
        )
    return bonds


def _compute_distance_ratios(numbers: Sequence[int], positions: Floats) -> Floats:
    """Return each distance over the sum of the covalent radii; the diagonal is infinite."""
    radii = np.array([get_covalent_radius(number) for number in numbers])
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances / np.add.outer(radii, radii)


def _refuse_three_centres(
    numbers: Sequence[int], ratios: Floats, central_elements: Sequence[int] = (1, 5, 6)
) -> None:
    """Raise for a bridging hydrogen, or else a boron or carbon with over four neighbours."""
    for atom in sorted(range(len(numbers)), key=numbers.__getitem__):
        is_hydrogen = numbers[atom] == 1
        neighbours = np.flatnonzero(
            ratios[atom] < (_BRIDGE_RATIO if is_hydrogen else BOND_RATIO)
        ).tolist()
        if numbers[atom] in central_elements and len(neighbours) > (1 if is_hydrogen else 4):
            centre, *others, last = (f"{SYMBOLS[numbers[a]]}{a + 1}" for a in (atom, *neighbours))
            raise StructureError(
                f"{'The bridging hydrogen' if is_hydrogen else 'The atom'} {centre} is bound to "
                f"{', '.join(others)} and {last}. {THREE_CENTRE_MESSAGE}"
            )


def _write_smiles(molecule: Chem.RWMol, species: Species) -> str:
    """Return the SMILES of the preferred form; `molecule` starts with the skeleton atoms."""
    if (species.formula, species.charge) == ("O2", 0):
        return "O=O"  # as it is usually written, triplet though it is
    form = find_preferred_form(species)
    for pair, order in zip(species.bonds, form.orders, strict=True):
        molecule.GetBondBetweenAtoms(*pair).SetBondType(Chem.BondType.values[int(order)])
    for index, (charge, radicals) in enumerate(zip(form.charges, form.radicals, strict=True)):
        molecule.GetAtomWithIdx(index).SetFormalCharge(int(charge))
        molecule.GetAtomWithIdx(index).SetNumRadicalElectrons(int(radicals))
    with rdBase.BlockLogs():
        molecule.UpdatePropertyCache(strict=False)
        Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES, catchErrors=True)
        Chem.AssignStereochemistryFrom3D(molecule)
        for atom in molecule.GetAtoms():
            if atom.GetChiralTag() not in _TETRAHEDRAL:  # RDKit marks even SF6
                atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
        smiles = Chem.MolToSmiles(Chem.RemoveHs(molecule, sanitize=False))
        # Reading it back drops the marks on atoms that are no stereocentres.
        parsed = Chem.MolFromSmiles(smiles)
        return Chem.MolToSmiles(parsed) if parsed else smiles
