"""The structure that an InChI names, where it names only one."""

import re

from rdkit import Chem, rdBase

from dftcal.core.errors import StructureError
from dftcal.fragments.skeleton import build_skeleton

_MAX_LENGTH = 20_000


def convert_inchi_to_smiles(inchi: str) -> str:
    """Return the SMILES of an InChI; refuse one that does not specify the tautomer."""
    with rdBase.BlockLogs():
        molecule = None
        if inchi.isascii() and len(inchi) < _MAX_LENGTH:
            # An unusual valence, as in ClF3, is checked when the SMILES is read.
            molecule = Chem.MolFromInchi(inchi) or Chem.MolFromInchi(inchi, False, False)
    if molecule is None:
        raise StructureError(f"'{inchi[:200]}' is not a valid InChI. Correct it.")
    if re.search(r"\(H\d*-?,", inchi) and "/f" not in inchi:
        return _resolve_tautomer(molecule, inchi)
    return Chem.MolToSmiles(molecule)


def _resolve_tautomer(molecule: Chem.Mol, inchi: str) -> str:
    """Assign a standard InChI's mobile hydrogens, if that can be done in only one way."""
    numbers = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
    ranks = Chem.CanonicalRankAtoms(build_skeleton(numbers, bonds), breakTies=False)
    for group in re.findall(r"\(H\d*-?,([\d,]+)\)", inchi):
        # RDKit numbers the atoms as the InChI does. Acids and nitro groups have equivalent ends.
        if len({ranks[int(number) - 1] for number in group.split(",")}) > 1:
            raise StructureError(
                f"'{inchi}' does not say which tautomer is meant. Give its SMILES instead."
            )
    return Chem.MolToSmiles(molecule)
