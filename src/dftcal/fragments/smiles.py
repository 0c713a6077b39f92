"""Species from SMILES and RDKit molecules."""

from dataclasses import replace
from numbers import Real
from typing import TypeAlias

from rdkit import Chem, rdBase

from dftcal.core.elements import HALOGENS, get_valence_electron_count
from dftcal.core.errors import Reason, StructureError
from dftcal.core.species import MAX_ATOMS, Species, check_size
from dftcal.fragments.inchi import convert_inchi_to_smiles
from dftcal.fragments.lewis import find_lewis_structure

MoleculeLike: TypeAlias = str | Chem.Mol | Species

# Default multiplicities of molecules whose SMILES does not determine the spin state.
_GROUND_STATES = {"O2": 3, "S2": 3, "OS": 3, "HN": 3, "CH2": 3, "CH": 2}
THREE_CENTRE_MESSAGE = "Three-centre bonds are out of dftcal's scope, so leave this molecule out."
_HYPERVALENT = HALOGENS - {9} | {36, 54}  # RDKit allows these too few bonds
_OPTIONAL_NUMBER_TYPES = type(None), int, Real
_MAX_SMILES_LENGTH = 20 * MAX_ATOMS
_BRIDGING_HYDROGEN = Chem.MolFromSmarts("*~[#1]~*")
_SANITIZE_FLAGS = Chem.SANITIZE_CLEANUP | Chem.SANITIZE_PROPERTIES | Chem.SANITIZE_KEKULIZE


def to_species(
    molecule: MoleculeLike, charge: int | None = None, multiplicity: int | None = None
) -> Species:
    """Make a species from a SMILES, an InChI or an RDKit molecule.

    Parameters
    ----------
    molecule
        One molecule, in any Kekulé or resonance form.
    charge
        If given, it must be the charge that the structure shows.
    multiplicity
        Needed for carbenes and diradicals. Otherwise it is the lowest possible, except for
        the ground states of O2, S2, SO, NH, CH2 and free atoms.

    Examples
    --------
    >>> to_species("[CH2]C").multiplicity, to_species("O=O").multiplicity
    (2, 3)
    """
    if isinstance(molecule, Species):
        return molecule
    if not isinstance(molecule, str | Chem.Mol):
        raise StructureError(f"{molecule!r:.60} is not a molecule. Give a SMILES or an RDKit one.")
    if not (
        isinstance(charge, _OPTIONAL_NUMBER_TYPES)
        and isinstance(multiplicity, _OPTIONAL_NUMBER_TYPES)
    ):
        raise StructureError("The charge and multiplicity must be whole numbers. Correct them.")
    smiles = molecule.strip() if isinstance(molecule, str) else Chem.MolToSmiles(molecule)
    if smiles.startswith("InChI="):
        smiles = convert_inchi_to_smiles(smiles)
    parsed = _parse_smiles(smiles)
    # Each call into RDKit costs a microsecond, which is most of the time that a large table takes.
    atoms = list(map(parsed.GetAtomWithIdx, range(parsed.GetNumAtoms())))
    numbers = list(map(Chem.Atom.GetAtomicNum, atoms))
    hydrogens = list(map(Chem.Atom.GetTotalNumHs, atoms))
    if 0 in numbers or ("[" in smiles and any(atom.GetIsotope() for atom in atoms)):
        raise StructureError(
            f"'{smiles}' has a wildcard or an isotope label. Give every atom as a plain element."
        )
    drawn_charge = Chem.GetFormalCharge(parsed) if "[" in smiles else 0
    if charge is not None and charge != drawn_charge:
        raise StructureError(
            f"The charge is given as {charge}, but '{smiles}' has charge {drawn_charge}. "
            "Correct one of the two."
        )
    first, second = Chem.GetAdjacencyMatrix(parsed).nonzero()
    pairs = [
        pair for pair in zip(first.tolist(), second.tolist(), strict=True) if pair[0] < pair[1]
    ]
    min_multiplicity = 1 + (sum(numbers) + sum(hydrogens) - drawn_charge) % 2
    species = Species(
        *merge_hydrogens(numbers, hydrogens, pairs),
        drawn_charge,
        min_multiplicity if multiplicity is None else multiplicity,
        smiles=smiles,
    )
    if multiplicity is None and ("[" in smiles or len(species.numbers) == 2):
        return replace(species, multiplicity=_infer_multiplicity(species, parsed))
    return species


def count_atoms(smiles: str) -> int:
    """Return the atom count of a SMILES, hydrogens included, whatever its spin."""
    return _parse_smiles(smiles).GetNumAtoms(onlyExplicit=False)


def to_canonical_smiles(species: Species) -> str:
    """Return one SMILES for all spellings of a drawing; other resonance forms have their own."""
    return Chem.MolToSmiles(parse_and_sanitise(species.smiles))


def to_explicit_molecule(species: Species) -> Chem.Mol:
    """Return an RDKit molecule with every hydrogen, in an order that no spelling changes."""
    return Chem.AddHs(parse_and_sanitise(to_canonical_smiles(species)))


def has_geometry(molecule: Chem.Mol) -> bool:
    """Return whether a molecule has 3D positions for all its atoms, hydrogens included."""
    is_3d = molecule.GetNumConformers() and molecule.GetConformer().Is3D()
    return bool(is_3d) and molecule.GetNumAtoms() == molecule.GetNumAtoms(onlyExplicit=False)


def parse_and_sanitise(smiles: str) -> Chem.Mol:
    """Return the RDKit molecule of a SMILES, with its rings and stereochemistry perceived."""
    molecule = _parse_smiles(smiles)
    flags = Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES
    with rdBase.BlockLogs():
        Chem.SanitizeMol(molecule, flags)
        Chem.SetBondStereoFromDirections(molecule)
        molecule = Chem.RemoveHs(molecule, sanitize=False)
        Chem.SanitizeMol(molecule, flags)
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    return molecule


def _parse_smiles(smiles: str) -> Chem.Mol:
    if len(smiles) > _MAX_SMILES_LENGTH:
        raise StructureError(
            f"The SMILES has {len(smiles):,} characters, and the limit is "
            f"{_MAX_SMILES_LENGTH:,}. Check the table's columns."
        )
    with rdBase.BlockLogs():
        # RDKit would take what follows a space as a name, and skips characters outside ASCII.
        is_ascii_token = smiles.isascii() and len(smiles.split()) == 1
        parsed = Chem.MolFromSmiles(smiles, sanitize=False) if is_ascii_token else None
        if parsed is None:
            error = StructureError(f"'{smiles}' is not a valid SMILES. Correct it.")
            raise error.set_reason(Reason.NOT_SMILES)
        check_size(parsed.GetNumAtoms())
        if "[H" in smiles and parsed.HasSubstructMatch(_BRIDGING_HYDROGEN):
            raise StructureError(f"'{smiles}' has a bridging hydrogen. {THREE_CENTRE_MESSAGE}")
        if Chem.SanitizeMol(parsed, _SANITIZE_FLAGS, catchErrors=True):
            _accept_hypervalent(parsed, smiles)
    if "." in smiles and len(Chem.GetMolFrags(parsed)) > 1:
        raise StructureError(f"'{smiles}' is several molecules. Give each a row of its own.")
    return parsed


def _accept_hypervalent(parsed: Chem.Mol, smiles: str) -> None:
    """Raise for RDKit's chemistry problems, except a hypervalent atom as in ClF3."""
    for problem in Chem.DetectChemistryProblems(parsed, _SANITIZE_FLAGS):
        is_valence_error = problem.GetType() == "AtomValenceException"
        if (
            not is_valence_error
            or parsed.GetAtomWithIdx(problem.GetAtomIdx()).GetAtomicNum() not in _HYPERVALENT
        ):
            raise StructureError(
                f"'{smiles}' is not a valid SMILES ({problem.Message()}). Correct it."
            )
    parsed.UpdatePropertyCache(strict=False)


def _infer_multiplicity(species: Species, parsed: Chem.Mol) -> int:
    if species.charge == 0 and species.formula in _GROUND_STATES:
        return _GROUND_STATES[species.formula]
    if species.atom_count == 1 and (electrons := get_valence_electron_count(species.numbers[0])):
        p_electrons = electrons - species.charge - 2  # Hund's rule
        return 1 + min(p_electrons, 6 - p_electrons) if p_electrons > 0 else species.multiplicity
    Chem.AssignRadicals(parsed)
    sites = [count for atom in parsed.GetAtoms() if (count := atom.GetNumRadicalElectrons())]
    if len(sites) > 1 or sum(find_lewis_structure(species).example.radicals) > 1:
        raise StructureError(
            f"'{species.smiles}' is a carbene or has several radical sites, so its spin state "
            "is open. Give its multiplicity."
        )
    return species.multiplicity


def merge_hydrogens(
    numbers: list[int], hydrogens: list[int], bonds: list[tuple[int, int]]
) -> tuple[tuple[int, ...], tuple[int, ...], tuple[tuple[int, int], ...]]:
    """Turn each hydrogen that is bound to one heavier atom into a count on that atom."""
    if numbers == [1] and hydrogens == [1]:  # H2 written as [HH]
        return (1, 1), (0, 0), ((0, 1),)
    if 1 not in numbers:
        return tuple(numbers), tuple(hydrogens), tuple(bonds)
    counts, merged = list(hydrogens), set()
    ends = [atom for bond in bonds for atom in bond]
    for bond in bonds:
        for atom, other in (bond, bond[::-1]):
            if numbers[atom] == 1 and numbers[other] > 1 and ends.count(atom) == 1:
                counts[other] += 1
                merged.add(atom)
    new_indices = {
        atom: i for i, atom in enumerate(a for a in range(len(numbers)) if a not in merged)
    }
    return (
        tuple(numbers[atom] for atom in new_indices),
        tuple(counts[atom] for atom in new_indices),
        tuple(
            (new_indices[a], new_indices[b])
            for a, b in bonds
            if a in new_indices and b in new_indices
        ),
    )
