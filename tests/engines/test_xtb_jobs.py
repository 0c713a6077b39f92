import itertools

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdMolTransforms

import dftcal
from dftcal import to_species
from dftcal.core.calculation import Calculation
from dftcal.core.errors import NoResultError
from dftcal.engines import jobs
from dftcal.engines.conformers import find_low_conformers
from dftcal.engines.xtb import Xtb
from dftcal.fragments.perception import perceive_species
from dftcal.fragments.smiles import to_explicit_molecule
from dftcal.readers.outputs import find_reader, read_output
from dftcal.thermo.symmetry import find_symmetry

pytest.importorskip("tblite")


def search_minimum(smiles, multiplicity=None, seed=0):
    with Xtb().limit_threads():
        return jobs.search_conformers(Xtb(), to_species(smiles, None, multiplicity), seed)


def test_energy_and_frequencies_are_those_of_the_xtb_program(shared):
    path = next((shared / "outputs").glob("xtb/water_gfn2_ohess*"))
    (expected,) = read_output(path, find_reader(path))
    actual = search_minimum("O")
    assert actual.energy == pytest.approx(expected.energy, abs=2e-6)
    assert actual.frequencies == pytest.approx(expected.frequencies, abs=8)


@pytest.mark.parametrize(
    ("smiles", "symmetry", "modes"),
    [
        ("O=C=O", 2, 4),
        ("c1ccccc1", 12, 30),
        ("[CH3]", 6, 6),
        ("[NH4+]", 12, 9),
        ("FS(F)(F)(F)(F)F", 24, 15),
        ("FP(F)(F)(F)F", 6, 12),
        ("[O][Br+][O-]", 2, 3),
        ("C1CCCCC1", 6, 48),
    ],
)
def test_the_minimum_has_the_textbook_shape(smiles, symmetry, modes):
    job = search_minimum(smiles)
    assert find_symmetry(job.numbers, job.positions).number == symmetry
    assert len(job.frequencies) == modes
    assert job.frequencies.min() > 30


def test_a_long_chain_comes_out_extended():
    molecule = to_explicit_molecule(to_species("C" * 10))
    conformer = Chem.Conformer(molecule.GetNumAtoms())
    conformer.SetPositions(find_low_conformers(molecule, 0)[0])
    molecule.AddConformer(conformer)
    torsions = molecule.GetSubstructMatches(Chem.MolFromSmarts("CCCC"))
    angles = [rdMolTransforms.GetDihedralDeg(molecule.GetConformer(), *t) for t in torsions]
    assert np.abs(angles) == pytest.approx([180] * 7, abs=2)


def test_glycol_finds_its_hydrogen_bond():
    job = search_minimum("OCCO")
    first, second = job.positions[np.equal(job.numbers, 8)]
    assert np.linalg.norm(first - second) < 3.0  # 3.6 Å if the oxygens are anti


@pytest.mark.parametrize("smiles", ["C/C=C\\C", "C/C=C/C", "C[C@H]1C[C@H]1C", "C[C@H]1C[C@@H]1C"])
def test_stereochemistry_is_preserved(smiles):
    job = search_minimum(smiles)
    assert perceive_species(job.numbers, job.positions).smiles == Chem.CanonSmiles(smiles)


def test_no_spelling_changes_the_result():
    spellings = ["OCC=C", "C=CCO", "[H]OCC=C", "C(O)C=C"]
    assert len({search_minimum(smiles).energy for smiles in spellings}) == 1


def test_a_saddle_point_is_left():
    angles = np.radians([0, 120, 240])
    planar = np.vstack([[0, 0, 0], np.c_[np.cos(angles), np.sin(angles), np.zeros(3)]])
    job = jobs.optimise_geometry(Xtb(), Calculation("", None, (7, 1, 1, 1), planar))
    assert job.energy == pytest.approx(search_minimum("N").energy, abs=1e-6)
    assert job.frequencies.min() > 900


def test_a_molecule_that_turns_into_another_is_refused():
    with pytest.raises(NoResultError, match=r"turns into CCO|turns into .*O=|falls apart"):
        search_minimum("[NH3+]C([O-])=O")


def test_an_interrupted_embedding_is_not_used(monkeypatch):
    embed, calls = rdDistGeom.EmbedMultipleConfs, itertools.count()
    monkeypatch.setattr(
        rdDistGeom,
        "EmbedMultipleConfs",
        lambda *arguments: embed(*arguments) if next(calls) else [],
    )
    with pytest.raises(KeyboardInterrupt):
        dftcal.compute(["CCO"], records=None)
