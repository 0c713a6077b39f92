import json
import subprocess
import sys
import time

import ase.build
import ase.io
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import rdDistGeom

import dftcal
from dftcal.core import optional
from dftcal.engines import jobs
from dftcal.thermo.measured import find_measured_enthalpy

pytest.importorskip("tblite")


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def searches(monkeypatch):
    """The SMILES of every search that really runs."""
    searched_smiles, original_search = [], jobs.search_conformers

    def record_search(engine, species, seed):
        searched_smiles.append(species.smiles)
        return original_search(engine, species, seed)

    monkeypatch.setattr(jobs, "search_conformers", record_search)
    return searched_smiles


def test_the_command_gives_the_columns_of_correct(run):
    computed = run("compute", "CCO", "c1ccccc1O", "--format", "csv")
    assert computed.status == 0
    # ATcT for ethanol, and the NIST WebBook for phenol.
    for row, measured in zip(computed.rows, (-235.0, -96.4), strict=True):
        assert float(row["lower"]) < measured < float(row["upper"])
        assert float(row["uncertainty"]) < 25
    assert run("correct", "dftcal-jobs", "--format", "csv").rows == computed.rows


def test_the_committed_energies_are_this_pipeline_s(root):
    table = pd.read_csv(root / "data/energies.csv")
    sample = table[table.smiles.str.len() < 10].sample(12, random_state=0)
    dftcal.compute(sample[["smiles", "multiplicity"]])
    energies = {row.name: row.energy for row in dftcal.read("dftcal-jobs")}
    assert energies == pytest.approx(dict(zip(sample.smiles, sample.xtb, strict=True)), abs=2e-5)


def test_bad_molecules_do_not_stop_the_rest():
    molecules = ["C(", "[NH3+]C([O-])=O", "O", "C" * 70, "[U]", "[CH]C", "missing.smi", "[H]"]
    rows = dftcal.compute(molecules)
    assert [row.name for row in rows] == molecules
    causes = ["valid SMILES", "On optimisation", "", "takes 200", "", "multiplicity", "a file", ""]
    assert all(cause in row.message for cause, row in zip(causes, rows, strict=True))
    assert [row.name for row in rows if row.status != "refused"] == ["O", "[H]"]
    assert rows[-1].corrected == pytest.approx(217.998)


def test_no_job_runs_twice(searches):
    first = dftcal.compute(["CCO", "OCC", "[NH3+]C([O-])=O"])
    assert searches == ["CCO", "[NH3+]C([O-])=O"]
    second = dftcal.compute(["CCO", "OCC", "[NH3+]C([O-])=O", "N"])
    assert searches[2:] == ["N"]
    assert second.to_records()[:3] == [pytest.approx(record) for record in first.to_records()]
    dftcal.compute("N", seed=1)
    dftcal.compute("[CH2]", multiplicity=1)
    dftcal.compute("[CH2]", multiplicity=3)
    assert searches[3:] == ["N", "[CH2]", "[CH2]"]


def test_a_damaged_record_is_refused_by_correct_and_redone_by_compute(tmp_path, searches):
    (first,) = dftcal.compute("O")
    (path,) = tmp_path.rglob("*.json")
    path.write_bytes(path.read_bytes()[:-40])
    assert "damaged" in dftcal.correct(path)[0].message
    assert dftcal.compute("O") == [first]
    assert len(searches) == 2


def test_a_killed_run_resumes(tmp_path, searches):
    molecules = ["C" * n + end for n in range(1, 5) for end in ("O", "N", "F")]
    with subprocess.Popen([sys.executable, "-m", "dftcal", "compute", *molecules]) as process:
        while len(list(tmp_path.rglob("*.json"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    finished_names = {json.loads(path.read_text())["name"] for path in tmp_path.rglob("*.json")}
    assert 3 <= len(finished_names) < len(molecules)
    assert {row.status for row in dftcal.compute(molecules)} == {"ok"}
    assert set(searches) == set(molecules) - finished_names


def test_the_released_record_format_opens(root):
    (row,) = dftcal.read(root / "tests/data/job-v1.json")
    assert (row.name, row.smiles, row.level, row.status) == ("water", "O", "GFN2-xTB", "ok")
    assert row.energy == pytest.approx(-5.070544, abs=1e-6)  # as the xtb program prints it


@pytest.mark.parametrize(
    "text",
    [
        "O water\nN ammonia\n",
        "# my list\r\n\r\nO\twater\r\nN,ammonia",
        "Title\n\nName;SMILES\nwater;O\n;\nammonia;N\n",
        'smiles,name,charge\nO,water,0\nN,"ammonia",\n',
    ],
)
def test_lists_as_people_write_them(tmp_path, text):
    (tmp_path / "list.txt").write_text(text, encoding="utf-8-sig", newline="")
    rows = dftcal.compute("list.txt")
    assert [(row.name, row.smiles) for row in rows] == [("water", "O"), ("ammonia", "N")]


def test_a_name_that_is_both_a_directory_and_a_smiles_is_refused(tmp_path):
    (tmp_path / "CO").mkdir()
    (row,) = dftcal.compute("CO")
    assert "Write ./CO or '[CH3][OH]'" in row.message


def test_geometries_reach_the_same_minimum(root, tmp_path):
    atoms = ase.build.molecule("CH3OH")
    ase.io.write("plain.xyz", atoms, format="xyz", comment="methanol, from a paper")
    ase.io.write("extended.xyz", atoms)
    molecule = Chem.AddHs(Chem.MolFromSmiles("CO"))
    Chem.MolToMolFile(Chem.RemoveHs(molecule), "flat.mol")
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    Chem.MolToMolFile(molecule, "solid.sdf")
    files = ["plain.xyz", "extended.xyz", "flat.mol", "solid.sdf", root / "examples/methanol.json"]
    searched, *others = dftcal.compute(["OC", atoms, molecule, *files])
    assert [row.corrected for row in others] == pytest.approx([searched.corrected] * 7, abs=0.05)


def test_a_geometry_keeps_its_conformer():
    anti, lowest = dftcal.compute([ase.build.molecule("CH3CH2OH"), "CCO"])
    assert anti.smiles == lowest.smiles
    assert anti.raw > lowest.raw + 1  # GFN2-xTB favours gauche ethanol


@pytest.mark.parametrize(
    ("comment", "options", "outcome"),
    [
        ("", {}, "radical or an ion"),
        ("", {"charge": 0}, "[OH]"),
        ("-1 1", {}, "[OH-]"),
        ("hydroxide Charge = -1", {}, "[OH-]"),
        ("charge=-1", {"charge": 0}, "the file has -1"),
    ],
)
def test_the_charge_of_a_geometry_is_not_guessed(tmp_path, comment, options, outcome):
    (tmp_path / "a.xyz").write_text(f"2\n{comment}\nO 0 0 0\nH 0 0 0.97\n")
    (row,) = dftcal.compute("a.xyz", **options)
    assert outcome == row.smiles or outcome in row.message


def test_oxygen_is_a_triplet_from_any_source():
    atoms = ase.Atoms("O2", [[0, 0, 0], [0, 0, 1.2]])
    dftcal.compute([atoms, "O=O"])
    assert [row.multiplicity for row in dftcal.read("dftcal-jobs")] == [3, 3]


def test_unspecified_stereochemistry_is_assigned_and_reported():
    (row,) = dftcal.compute("CC=CC")
    assert row.smiles == "C/C=C/C"
    assert "left open" in row.message
    assert row.lower < find_measured_enthalpy(dftcal.to_species(row.smiles)).enthalpy < row.upper


def test_an_ase_calculator_is_an_engine():
    from tblite.ase import TBLite

    molecules = ["CO", "[CH3]", "[NH4+]"]
    calculator = TBLite(method="GFN2-xTB", verbosity=0, accuracy=0.1)
    through_ase = dftcal.compute(molecules, calculator=calculator)
    for row, expected in zip(through_ase, dftcal.compute(molecules), strict=True):
        assert (row.level, row.smiles) == (expected.level, expected.smiles)
        assert row.corrected == pytest.approx(expected.corrected, abs=0.1)
    (row,) = dftcal.compute("[NH4+]", calculator=TBLite(method="GFN2-xTB", charge=0))
    assert "needs 1" in row.message


def test_a_calculator_with_no_known_level_is_saved_but_never_trusted_later(searches):
    from ase.calculators.emt import EMT

    nitrogen, chlorine = dftcal.compute(["N#N", "ClCl"], calculator=EMT())
    assert (nitrogen.level, nitrogen.corrected) == ("emt", 0)
    assert "NotImplementedError" in chlorine.message
    assert [(row.smiles, row.status) for row in dftcal.read("dftcal-jobs")] == [("N#N", "ok")]
    dftcal.compute("N#N", calculator=EMT())
    assert searches == ["N#N", "ClCl", "N#N"]


@pytest.mark.parametrize(
    ("absent", "options", "extra"),
    [
        ("tblite", [], "xtb"),
        ("pyscf", ["--level", "pbe/def2-svp//gfn2-xtb"], "pyscf"),
        ("distributed", ["--scheduler", "tcp://127.0.0.1:1"], "dask"),
    ],
)
def test_a_missing_extra_is_named(run, monkeypatch, absent, options, extra):
    monkeypatch.setattr(optional, "find_spec", lambda name: None if name == absent else name)
    result = run("compute", "C", *options)
    assert result.status == 2
    assert f'pip install ".[{extra}]"' in result.err


def test_atomic_numbers_are_read_and_missing_values_and_ambiguous_spins_are_refused(tmp_path):
    (tmp_path / "water.xyz").write_text("3\n\n8 0 0 0\n1 0.96 0 0\n1 -0.24 0.93 0\n")
    (tmp_path / "carbene.xyz").write_text("3\n\nC 0 0 0\nH 1.1 0 0\nH -0.24 1.07 0\n")
    inputs = [tmp_path / "water.xyz", None, float("nan"), tmp_path / "carbene.xyz"]
    rows = dftcal.compute(inputs, records=None)
    assert [row.status for row in rows] == ["ok", "refused", "refused", "refused"]
    assert (rows[0].smiles, "singlet or a triplet" in rows[3].message) == ("O", True)
