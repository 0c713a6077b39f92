"""RMG's adjacency lists, to and from species."""

import re

from rdkit import Chem, rdBase

from dftcal.core.elements import NUMBERS, get_valence_electron_count
from dftcal.core.errors import StructureError
from dftcal.core.species import Species, check_size
from dftcal.fragments.smiles import to_explicit_molecule, to_species

_BOND_ORDERS = {"S": 1.0, "D": 2.0, "T": 3.0, "B": 1.5}
_BOND_TYPES = {1.0: Chem.BondType.SINGLE, 2.0: Chem.BondType.DOUBLE, 3.0: Chem.BondType.TRIPLE}
# An atom of the old style has only its radical electrons, and may leave its hydrogens out.
_ATOM_LINE = re.compile(
    r"(?P<id>\d{1,5})\.?\s+(?:\*\d*\s+)?(?P<symbol>[A-Za-z]+)\s+"
    r"(?:u(?P<unpaired>\d)(?:\s+p(?P<pairs>\d))?(?:\s+c(?P<charge>[-+]?\d))?|(?P<old>\d)(?P<spin>[STDQV]?))"
    r"(?P<bonds>(?:\s*\{\s*\d{1,5}\s*,\s*[SDTB]\s*\})*)"
)


def from_adjacency(text: str) -> Species:
    r"""Return the species of an adjacency list.

    Examples
    --------
    >>> from_adjacency("multiplicity 2\n1 O u1 p2 c0 {2,S}\n2 H u0 p0 c0 {1,S}").smiles
    '[OH]'
    """
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    multiplicities = [
        int(m[1]) for line in lines if (m := re.fullmatch(r"multiplicity\s+(\d{1,2})", line))
    ]
    lines = [line for line in lines if line[0].isdigit() and " " in line.replace("\t", " ")]
    check_size(len(lines))
    atoms = {}
    for line in lines:
        if not (match := _ATOM_LINE.fullmatch(line)) or match["symbol"] not in NUMBERS:
            raise StructureError(f"'{line[:60]}' is no atom of a gas's adjacency list. Correct it.")
        atoms[match["id"]] = match
    bonds = {
        (atom_id, neighbour_id): _BOND_ORDERS[order]
        for atom_id, atom in atoms.items()
        for neighbour_id, order in re.findall(r"(\d+)\s*,\s*(\w)", atom["bonds"])
    }
    if not atoms or any(a == b or bonds.get((b, a)) != order for (a, b), order in bonds.items()):
        raise StructureError("The adjacency list is empty, or a bond is not at both of its atoms.")
    molecule = _build_molecule(atoms, bonds)
    unpaired = 0
    for atom in atoms.values():
        unpaired += 0 if atom["spin"] == "S" else int(atom["unpaired"] or atom["old"])
    return to_species(molecule, multiplicity=multiplicities[0] if multiplicities else unpaired + 1)


def _build_molecule(
    atoms: dict[str, re.Match[str]], bonds: dict[tuple[str, str], float]
) -> Chem.Mol:
    molecule = Chem.RWMol()
    index = {atom_id: i for i, atom_id in enumerate(atoms)}
    for match in atoms.values():
        atom = Chem.Atom(NUMBERS[match["symbol"]])
        atom.SetFormalCharge(int(match["charge"] or 0))
        atom.SetNumRadicalElectrons(int(match["unpaired"] or match["old"]))
        atom.SetNoImplicit(match["old"] is None)
        molecule.AddAtom(atom)
    for (a, b), order in bonds.items():
        if index[a] < index[b]:
            molecule.AddBond(index[a], index[b], _BOND_TYPES.get(order, Chem.BondType.AROMATIC))
            for atom_id in (a, b) if order == _BOND_ORDERS["B"] else ():
                molecule.GetAtomWithIdx(index[atom_id]).SetIsAromatic(True)
    with rdBase.BlockLogs():
        molecule.UpdatePropertyCache(strict=False)
        completed = Chem.RemoveHs(Chem.AddHs(molecule), updateExplicitCount=True, sanitize=False)
        Chem.SanitizeMol(completed, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES, catchErrors=True)
    return completed


def to_adjacency(species: Species) -> str:
    """Return a species' adjacency list, with the unpaired electrons that its spin needs.

    Examples
    --------
    >>> print(to_adjacency(to_species("O=O")), end="")
    multiplicity 3
    1 O u1 p2 c0 {2,S}
    2 O u1 p2 c0 {1,S}
    """
    molecule = to_explicit_molecule(species)
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    atoms = list(molecule.GetAtoms())
    orders = Chem.GetAdjacencyMatrix(molecule, useBO=True).round().astype(int)

    def count_nonbonding_electrons(atom: Chem.Atom) -> int:
        valence_count = get_valence_electron_count(atom.GetAtomicNum()) or 0
        return valence_count - atom.GetFormalCharge() - int(orders[atom.GetIdx()].sum())

    unpaired = [a.GetNumRadicalElectrons() or count_nonbonding_electrons(a) % 2 for a in atoms]
    for index in range(len(atoms)):  # as in a singlet carbene
        while unpaired[index] > 1 and sum(unpaired) >= species.multiplicity:
            unpaired[index] -= 2
    for a, b in zip(*(orders > 1).nonzero(), strict=True):  # as in O2
        if a < b and sum(unpaired) + 1 < species.multiplicity:
            orders[[a, b], [b, a]] -= 1
            unpaired[a], unpaired[b] = unpaired[a] + 1, unpaired[b] + 1
    if sum(unpaired) + 1 < species.multiplicity:
        raise StructureError(f"{species.label} cannot be drawn as an adjacency list.")
    lines = [f"multiplicity {species.multiplicity}"] * any(unpaired)
    for index, atom in enumerate(atoms):
        charge, neighbours = atom.GetFormalCharge(), orders[index].nonzero()[0]
        lone_pairs = (count_nonbonding_electrons(atom) - unpaired[index]) // 2
        state = f"u{unpaired[index]} p{lone_pairs} c{charge:{'+' * bool(charge)}}"
        bonds = "".join(f" {{{i + 1},{'SDT'[orders[index, i] - 1]}}}" for i in neighbours)
        lines.append(f"{index + 1} {atom.GetSymbol()} {state}{bonds}")
    return "\n".join(lines) + "\n"
