import ase.io
import pandas as pd
import pytest

import dftcal
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.perception import perceive_species

ESSENTIAL_FORMULAS = {"H2", "H2O", "CO", "CO2", "O2", "N2", "H3N"}


def to_species_list(rows):
    return [dftcal.to_species(row.smiles, None, row.multiplicity) for row in rows]


@pytest.fixture(scope="module")
def suggestions():
    return dftcal.suggest("C,H,N,O")


def test_twenty_small_measured_molecules_with_the_gases_of_catalysis(suggestions):
    molecules = to_species_list(suggestions)
    assert len(set(map(compute_identity, molecules))) == 20
    assert {molecule.formula for molecule in molecules} >= ESSENTIAL_FORMULAS
    assert all(
        molecule.composition.keys() <= set("CHNO") and len(molecule.numbers) <= 7
        for molecule in molecules
    )
    assert all(row.reference_uncertainty < 5 for row in suggestions)
    errors = [row.expected_error for row in suggestions]
    assert errors[0] is None
    assert errors[6:] == sorted(errors[6:], reverse=True)
    assert 3 < errors[-1] < 9


def test_only_the_elements_asked_for(run):
    rows = run("suggest", "--elements", "c; h", "-n", 6, "--format", "csv").rows
    assert list(rows[0])[:2] == ["name", "smiles"]
    assert {s for row in rows for s in dftcal.to_species(row["smiles"]).composition} == {"C", "H"}


def test_targets_bring_their_elements_and_radicals():
    molecules = to_species_list(
        dftcal.suggest(target=["[CH2]C", "C[CH]C", "CC[O]", "[CH2]CF", "CCF"], n=14)
    )
    assert sum(molecule.multiplicity == 2 for molecule in molecules) >= 2
    assert sum("F" in molecule.composition for molecule in molecules) >= 2
    assert not any("N" in molecule.composition for molecule in molecules)


def test_what_to_add_continues_the_list(suggestions, tmp_path, run):
    frame = suggestions.to_frame()[["smiles", "multiplicity"]]
    frame[:6].to_csv(tmp_path / "a.csv", index=False)
    frame[6:12].to_csv(tmp_path / "b.csv", index=False)
    have = tmp_path / "a.csv", tmp_path / "b.csv"
    rows = run("suggest", "--have", *have, "-n", 8, "--format", "csv").rows
    assert [row["smiles"] for row in rows] == [row.smiles for row in suggestions[12:]]


def test_a_pool_is_the_only_source():
    pool = pd.DataFrame({"smiles": ["CC", "CCCCCCCCCC", "O", "CCO", "C(", "CCS", "OCC", "C=CC=O"]})
    rows = dftcal.suggest("CHO", 20, pool=pool)
    assert {row.smiles for row in rows} == {"CC", "CCCCCCCCCC", "O", "CCO", "C=CC=O"}
    assert (rows[0].smiles, rows[-1].smiles) == ("O", "CCCCCCCCCC")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--elements", "C,Xx"], "not an element"),
        (["--elements", "CO"], "one element or two"),
        (["--elements", "C,H,Pt"], "no measured molecule left to suggest for Pt"),
        (["-n", 0], "at least one"),
        (["--like", "INCAR"], "Name their directory"),
    ],
)
def test_bad_options(run, arguments, cause):
    result = run("suggest", *arguments)
    assert (result.status, cause in result.err) == (2, True)


def test_geometries_are_the_molecules_and_are_never_overwritten(tmp_path):
    rows = dftcal.suggest("C,H,O", 7, max_heavy_atoms=3, folder=tmp_path)
    for row, molecule in zip(rows, to_species_list(rows), strict=True):
        atoms = ase.io.read(row.file)
        state = atoms.info["charge"], atoms.info["multiplicity"]
        assert compute_identity(
            perceive_species(atoms.numbers.tolist(), atoms.positions, *state)
        ) == compute_identity(molecule)
        assert atoms.get_initial_magnetic_moments().sum() == pytest.approx(
            molecule.multiplicity - 1
        )
    (tmp_path / "water.xyz").write_text("mine")
    dftcal.suggest("H,O", 3, folder=tmp_path)
    assert (tmp_path / "water.xyz").read_text() == "mine"


def test_a_name_cannot_leave_the_directory_or_add_input(tmp_path):
    pool = pd.DataFrame({"smiles": ["O", "OO"], "name": ["../../x\n--Link1--", "../../X --link1"]})
    dftcal.suggest("H,O", 2, pool=pool, folder=tmp_path / "jobs")
    assert sorted(path.name for path in tmp_path.rglob("*.xyz")) == ["H2O2_2.xyz", "x_link1.xyz"]
