"""When two structures are the same species."""

from typing import NamedTuple

from rdkit import Chem, rdBase

from dftcal.core.species import Species
from dftcal.fragments.skeleton import build_skeleton


class Identity(NamedTuple):
    """What all conformers and resonance forms of a species share. Mirror images are one species.

    Attributes
    ----------
    skeleton
        A canonical text for the atoms, their hydrogens and their connections.
    stereo
        The InChI layers for double bonds and stereocentres; empty if none is specified.
    """

    skeleton: str
    charge: int
    multiplicity: int
    stereo: str


def compute_identity(species: Species) -> Identity:
    """Return the identity of a species.

    Examples
    --------
    >>> from dftcal import to_species
    >>> compute_identity(to_species("[CH2]C=O")) == compute_identity(to_species("C=C[O]"))
    True
    >>> compute_identity(to_species("CC=O")) == compute_identity(to_species("C=CO"))
    False
    """
    skeleton = build_skeleton(species.numbers, species.bonds)
    for atom, hydrogens in zip(skeleton.GetAtoms(), species.hydrogens, strict=True):
        atom.SetIsotope(1 + hydrogens)  # a label that RDKit always ranks by and writes
    stereo = ""
    if any(mark in species.smiles for mark in "@/\\"):
        with rdBase.BlockLogs():
            molecule = Chem.MolFromSmiles(species.smiles)
            layers = Chem.MolToInchi(molecule).split("/")[2:] if molecule else []
        stereo = "/".join(layer for layer in layers if layer.startswith(("b", "t")))
    return Identity(Chem.MolToSmiles(skeleton), species.charge, species.multiplicity, stereo)


def has_stereoisomers(species: Species) -> bool:
    """Return whether the skeleton has forms other than mirror images."""
    molecule = Chem.MolFromSmiles(species.smiles)
    stereo_elements = Chem.FindPotentialStereo(molecule) if molecule else []
    return len(stereo_elements) > 1 or any(
        element.type == Chem.StereoType.Bond_Double for element in stereo_elements
    )
