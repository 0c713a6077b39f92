import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem, rdMolTransforms

import dftcal
from dftcal.fragments.counts import count_fragments
from dftcal.fragments.details import CAGES
from dftcal.fragments.stereo import count_cis_pairs


def count_detailed_fragments(smiles):
    counts = count_fragments([dftcal.to_species(smiles)], detailed=True)
    return dict(zip(counts.fragments, counts.matrix.toarray()[0].tolist(), strict=True))


@pytest.mark.parametrize(
    "smiles",
    [
        "C[C@H]1CC[C@H]1O",
        "C[C@@H]1CC[C@H]1O",
        "[C@H]1(C)CC[C@H]1O",
        "O[C@@H]1C[C@@H]1C",
        "C[C@]1([H])C[C@@H]1O",
        "C/C=C/O",
        "C(/C)=C/O",
    ],
)
def test_cis_is_what_a_geometry_shows(smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(molecule, randomSeed=1)
    (path,) = molecule.GetSubstructMatches(Chem.MolFromSmarts("[CH3]-[#6]~[#6]-[OH]"))
    is_cis = abs(rdMolTransforms.GetDihedralDeg(molecule.GetConformer(), *path)) < 70
    assert set(count_cis_pairs(dftcal.to_species(smiles)).values()) == {0.5 if is_cis else -0.5}


@pytest.mark.parametrize(
    "smiles",
    [
        "C1CC[C@H]2CCCC[C@@H]2C1",
        "C/C(F)=C/C1=CC=C[N]1",
        "O[C@H]1C[C@@H]2CC[C@H]1C2",
        "c1ccc2occc2c1",
    ],
)
def test_no_spelling_or_mirror_changes_a_count(smiles):
    spellings = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 8, randomSeed=1)
    mirror = smiles.replace("@@", "!").replace("@", "@@").replace("!", "@")
    for other in (*spellings, mirror):
        assert count_detailed_fragments(other) == count_detailed_fragments(smiles)


@pytest.mark.parametrize(
    ("smiles", "cages"),
    [("C1CCC2CCCCC2C1", 0), ("C1CC12CC2", 0), ("C1CC2CCC1C2", 1), ("C12C3C4C1C5C2C3C45", 12)],
)
def test_a_cage_is_distinguished_from_plain_rings(smiles, cages):
    assert (
        sum(
            n
            for fragment, n in count_detailed_fragments(smiles).items()
            if fragment.family == CAGES
        )
        == cages
    )


@pytest.mark.parametrize(
    ("smiles", "electrons"), [("c1ccccc1", 6), ("c1ccoc1", 6), ("C1=CC=C1", 4)]
)
def test_a_conjugated_ring_has_its_pi_electrons_counted(smiles, electrons):
    assert any(
        fragment.name.endswith(f"with {electrons} π electrons")
        for fragment in count_detailed_fragments(smiles)
    )


def test_the_basic_counts_are_unchanged_by_the_details():
    species = [dftcal.to_species(text) for text in ("C", "C/C=C/C1CC1", "[CH2]c1ccccc1", "[OH-]")]
    plain, detailed = count_fragments(species), count_fragments(species, detailed=True).basic
    assert plain.fragments == detailed.fragments
    assert np.array_equal(plain.matrix.toarray(), detailed.matrix.toarray())
