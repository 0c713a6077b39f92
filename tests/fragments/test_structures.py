import csv
import gzip

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom
from scipy.spatial.transform import Rotation

from dftcal import count_subgraphs, to_species
from dftcal.core.elements import NUMBERS
from dftcal.core.errors import StructureError
from dftcal.fragments.lewis import find_lewis_structure
from dftcal.fragments.perception import perceive_species

C60 = (
    "C12=C3C4=C5C6=C1C7=C8C9=C1C%10=C%11C(=C29)C3=C2C3=C4C4=C5C5=C9C6=C7C6=C7C8=C1C1=C8C%10=C%10"
    "C%11=C2C2=C3C3=C4C4=C5C5=C%11C%12=C(C6=C95)C7=C1C1=C%12C5=C%11C4=C3C3=C5C(=C81)C%10=C23"
)


@pytest.mark.parametrize(
    ("smiles", "pauling_orders"),
    [("c1ccccc1", {1 / 2}), ("c1ccc2ccccc2c1", {1 / 3, 2 / 3}), (C60, {7 / 25, 11 / 25})],
)
def test_average_orders_are_paulings(smiles, pauling_orders):
    orders = set(find_lewis_structure(to_species(smiles)).average.orders)
    assert sorted(order - 1 for order in orders) == pytest.approx(sorted(pauling_orders))


@pytest.mark.parametrize(
    ("smiles", "multiplicity"),
    [
        *((s, 1) for s in ("P", "C[N+](=O)[O-]", "[NH4+]", "[OH-]", "Cl[C]Cl", "[C-]#[O+]")),
        *((s, 1) for s in ("[H][H]", "C/C=C\\C", "C[C@H](N)C(=O)O", "CS(C)=O", "[CH3+]")),
        *((s, 2) for s in ("[H]", "[Cl]", "[CH2]C", "[O]O", "[c]1ccccc1", "[OH2+]")),
        *((s, 3) for s in ("[NH]", "O=O", "[S][S]", "[CH2]")),
    ],
)
def test_perception_in_any_order_and_orientation(smiles, multiplicity):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    numbers = np.array([atom.GetAtomicNum() for atom in molecule.GetAtoms()])
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(numbers))
        positions = Rotation.random(rng=seed).apply(molecule.GetConformer().GetPositions()[order])
        charge = Chem.GetFormalCharge(molecule)
        species = perceive_species(numbers[order].tolist(), positions, charge, multiplicity)
        assert species.smiles == Chem.CanonSmiles(smiles)


@pytest.mark.parametrize("data_set", ["rmg", "ppe1694"])
def test_every_reference_geometry_gives_its_structure(shared, data_set):
    directory = shared / "data" / data_set
    with (directory / "enthalpies.csv").open() as file:
        table = {row["id"]: row for row in csv.DictReader(file)}
    lines = iter(
        gzip.decompress((directory / "geometries.xyz.gz").read_bytes()).decode().splitlines()
    )
    checked_count = 0
    for size in lines:
        title = next(lines)
        atoms = [next(lines).split() for _ in range(int(size))]
        if data_set == "ppe1694" or "g42023" in title:
            row = table[title.split('"')[1]]
            state = int(row["charge"]), int(row["multiplicity"])
            positions = np.array([atom[1:] for atom in atoms], dtype=float)
            species = perceive_species([NUMBERS[atom[0]] for atom in atoms], positions, *state)
            expected = to_species(row["smiles"], *state)
            assert count_subgraphs(species, 2) == count_subgraphs(expected, 2), row["name"]
            checked_count += 1
    assert checked_count == len(table)


@pytest.mark.parametrize(
    ("positions", "cause"), [([0, 0, 4], "2 separate molecules"), ([0, 0, 0.1], "overlap")]
)
def test_bad_geometries(positions, cause):
    with pytest.raises(StructureError, match=cause):
        perceive_species([17, 17], np.array([[0.0, 0, 0], positions]))


@pytest.mark.parametrize(
    ("smiles", "charge", "multiplicity", "cause"),
    [
        ("CC", 1, None, "charge is given as 1"),
        ("CC", None, 2, "cannot have multiplicity 2"),
        ("[CH3]", None, 1, "cannot have multiplicity 1"),
        ("CC", None, 3, "No Lewis structure"),
        ("Cl[C]Cl", None, None, "Give its multiplicity"),
        ("[CH2][CH2]", None, None, "Give its multiplicity"),
        ("CC.O", None, None, "several molecules"),
        ("C(C", None, None, "not a valid SMILES"),
        ("C C", None, None, "not a valid SMILES"),
        ("C(C)(C)(C)(C)C", None, None, "not a valid SMILES"),
        ("[2H]O", None, None, "isotope"),
        ("C" * 400, None, None, "limit is 1,000"),
    ],
)
def test_contradictions_are_refused(smiles, charge, multiplicity, cause):
    with pytest.raises(StructureError, match=cause):
        find_lewis_structure(to_species(smiles, charge, multiplicity))


def test_singlet_carbenes_are_valid():
    assert find_lewis_structure(to_species("[CH2]", multiplicity=1)).example.radicals == [2]


@pytest.mark.parametrize(("smiles", "ground"), [("[C]", 3), ("[N]", 4), ("[Cl]", 2), ("[Mg]", 1)])
def test_atoms_follow_hunds_rule(smiles, ground):
    assert to_species(smiles).multiplicity == ground
