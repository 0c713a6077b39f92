"""Which neighbours are cis and which trans, across double bonds and on rings.

Each pair counts a half if it is cis and minus a half if it is trans. So a SMILES that leaves the
choice open lies midway between its isomers, and mirror images count the same.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product

from rdkit import Chem

from dftcal.core.species import Species
from dftcal.fragments.smiles import parse_and_sanitise

_MAX_RING_SIZE = 7  # a larger one has no two distinct faces
_SP3 = Chem.HybridizationType.SP3
_CHIRALITY_SIGNS = {Chem.ChiralType.CHI_TETRAHEDRAL_CCW: 1, Chem.ChiralType.CHI_TETRAHEDRAL_CW: -1}
_CIS_SIGNS = {
    Chem.BondStereo.STEREOZ: 1,
    Chem.BondStereo.STEREOCIS: 1,
    Chem.BondStereo.STEREOE: -1,
    Chem.BondStereo.STEREOTRANS: -1,
}
_SignedPairs = Iterator[tuple[list[str], int]]


def count_cis_pairs(species: Species) -> dict[tuple[int, str], float]:
    """Count the pairs of a species under three names each, numbered from coarse to exact.

    Examples
    --------
    >>> from dftcal import to_species
    >>> count_cis_pairs(to_species("C/C=C/C"))[0, "cis pair on a double bond"]
    -0.5
    """
    counts: dict[tuple[int, str], float] = defaultdict(float)
    has_double_bond_stereo = "/" in species.smiles or "\\" in species.smiles
    centres = species.smiles.count("@")
    if has_double_bond_stereo or centres > 1:
        molecule = parse_and_sanitise(species.smiles)
        for names, sign in (*_iter_double_bond_pairs(molecule), *_iter_ring_pairs(molecule)):
            for key in enumerate(names):
                counts[key] += sign / 2
    return counts


def _format_atom_type(atom: Chem.Atom) -> str:
    return f"[{atom.GetSymbol()}H{atom.GetTotalNumHs()}X{atom.GetTotalDegree()}]"


def _iter_double_bond_pairs(molecule: Chem.Mol) -> _SignedPairs:
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        if not (sign := _CIS_SIGNS.get(bond.GetStereo())):
            continue
        ends = bond.GetBeginAtom(), bond.GetEndAtom()
        stereo_atoms = set(bond.GetStereoAtoms())
        if bond.IsInRing():
            size = min(molecule.GetRingInfo().MinBondRingSize(bond.GetIdx()), 12)
            coarse_name = f"cis pair on a double bond in a ring of {size}"
        else:
            coarse_name = "cis pair on a double bond"
        choices = [
            [
                (atom, neighbour)
                for neighbour in atom.GetNeighbors()
                if neighbour.GetIdx() != other.GetIdx()
            ]
            for atom, other in (ends, ends[::-1])
        ]
        for pair in product(*choices):
            flip_count = sum(neighbour.GetIdx() not in stereo_atoms for _, neighbour in pair)
            names = [coarse_name]
            for label in (Chem.Atom.GetSymbol, _format_atom_type):
                first, second = sorted(
                    (label(neighbour), atom.GetSymbol()) for atom, neighbour in pair
                )
                names.append(f"cis {first[0]}-{first[1]}={second[1]}-{second[0]}")
            yield names, sign * (-1) ** flip_count


def _iter_ring_pairs(molecule: Chem.Mol) -> _SignedPairs:
    for ring in molecule.GetRingInfo().AtomRings():
        if len(ring) > _MAX_RING_SIZE:
            continue
        is_saturated = all(molecule.GetAtomWithIdx(i).GetHybridization() == _SP3 for i in ring)
        ring_name = f"a{' saturated' * is_saturated} {len(ring)}-ring"
        faces = [
            (position, *substituent)
            for position in range(len(ring))
            for substituent in _find_substituent_faces(molecule, ring, position)
        ]
        for (a, first, face), (b, second, other_face) in combinations(faces, 2):
            if a == b:
                continue
            locants = f"1,{1 + min(b - a, len(ring) - b + a)}-cis"
            fused = sum(
                molecule.GetBondBetweenAtoms(ring[position], atom.GetIdx()).IsInRing()
                for position, atom in ((a, first), (b, second))
            )
            pair = " and ".join(sorted(map(Chem.Atom.GetSymbol, (first, second))))
            exact = " and ".join(sorted(map(_format_atom_type, (first, second))))
            names = [f"{locants} pair on {ring_name}, {fused} of them in rings"]
            names += [f"{locants} {pair} on {ring_name}", f"{locants} {exact} on {ring_name}"]
            yield names, face * other_face


def _find_substituent_faces(
    molecule: Chem.Mol, ring: tuple[int, ...], position: int
) -> list[tuple[Chem.Atom, int]]:
    """Return the substituents of the stereocentre at `position`, each with its ring face."""
    atom = molecule.GetAtomWithIdx(ring[position])
    if not (chirality := _CHIRALITY_SIGNS.get(atom.GetChiralTag())):
        return []
    # The tag is for the neighbours in the order of their bonds, with a hydrogen last.
    order = [bond.GetOtherAtomIdx(ring[position]) for bond in atom.GetBonds()]
    order += [-1] * (4 - len(order))
    ring_neighbours = [ring[position - 1], ring[(position + 1) % len(ring)]]
    substituents = [index for index in order if index not in ring_neighbours]
    permutation = [order.index(index) for index in ring_neighbours + substituents]
    first_face = chirality * (-1) ** sum(a > b for a, b in combinations(permutation, 2))
    return [
        (molecule.GetAtomWithIdx(index), face)
        for index, face in zip(substituents, (first_face, -first_face), strict=True)
        if index >= 0
    ]
