import numpy as np
import pytest
from rdkit import Chem

import dftcal
from dftcal.core.errors import StructureError
from dftcal.engines.conformers import generate_conformer
from dftcal.fragments.perception import perceive_species
from dftcal.fragments.smiles import to_explicit_molecule, to_species


@pytest.mark.parametrize(
    "smiles",
    [
        *("C[C](C)c1ccccc1", "C[C+](C)c1ccccc1", "[CH2-]c1ccccc1", "[CH2]c1cccc2ccccc12"),
        *("[O]c1ccccc1", "[NH]c1ccccc1", "[CH2]c1ccco1", "[CH]1C=Cc2ccccc12", "[CH2-]c1ccncc1"),
        *("[CH2+]c1ccc(N)cc1", "[O-]c1ccc(cc1)[N+](=O)[O-]", "[O]c1ccc([O-])cc1"),
        *("O=c1[nH]cccc1[N+](=O)[O-]", "[CH2]C1=CC(=O)C=CC1=O", "N#[N+]c1ccccc1"),
        *("[CH2]C=O", "C[CH]C(C)=O", "[CH2]C#C", "[CH2]C#N", "[CH]=C=O", "[N]=C=O", "C=N[O]"),
        *("O=CN=[N+]=[N-]", "CC(=O)C=[N+]=[N-]", "CN=[N+]=[N-]", "N#[N+][O-]", "C=C[O-]"),
    ],
)
def test_a_geometry_is_named_as_a_chemist_draws_it(smiles):
    species = to_species(smiles)
    molecule = to_explicit_molecule(species)
    numbers = np.array([atom.GetAtomicNum() for atom in molecule.GetAtoms()])
    order = np.random.default_rng(0).permutation(len(numbers))
    positions = generate_conformer(molecule)[order]
    perceived = perceive_species(
        numbers[order].tolist(), positions, species.charge, species.multiplicity
    )
    assert perceived.smiles == Chem.CanonSmiles(smiles)


def test_diborane_is_out_of_scope(shared):
    (row,) = dftcal.read(shared / "cases/outputs/diborane.out.gz")
    assert row.status == "refused"
    assert "bridging hydrogen H7" in row.message


BIPYRAMID = [[0, 0, 1.2], [0, 0, -1.2], [1.1, 0, 0], [-0.55, 0.95, 0], [-0.55, -0.95, 0]]
DIALANE = [[1.3, 0, 0], [-1.3, 0, 0], [0, 1.15, 0], [0, -1.15, 0]]
DIALANE += [[x, 0, z] for x in (2, -2) for z in (1.4, -1.4)]


@pytest.mark.parametrize(
    ("numbers", "positions", "charge", "middle"),
    [
        ([9, 1, 9], [[0, 0, -1.14], [0, 0, 0], [0, 0, 1.14]], -1, "H2"),
        ([1, 1, 1], [[0, 0, 0], [0.87, 0, 0], [0.435, 0.753, 0]], 1, "H1"),
        ([6, 1, 1, 1, 1, 1], [[0, 0, 0], *BIPYRAMID], 1, "C1"),
        ([13, 13, 1, 1, 1, 1, 1, 1], DIALANE, 0, "H3"),
    ],
)
def test_a_three_centre_bond_is_named(numbers, positions, charge, middle):
    with pytest.raises(StructureError, match=f"{middle} is bound .* Three-centre"):
        perceive_species(numbers, np.array(positions, float), charge)


@pytest.mark.parametrize("text", ["[BH2]1[H][BH2][H]1", "InChI=1S/B2H6/c1-3-2-4-1/h1-2H2"])
def test_a_drawn_bridge_is_named(text):
    with pytest.raises(StructureError, match="bridging hydrogen"):
        to_species(text)
