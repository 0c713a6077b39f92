import shutil

import pandas as pd
import pytest
from scipy import stats

import dftcal

# ΔfH(298.15 K) in kJ/mol from the Active Thermochemical Tables.
MEASURED = {"water": -241.8, "methane": -74.5, "ammonia": -45.6, "methanol": -200.9}


def correct_molecule(smiles, value, model="rmg-b3lyp-d3bj", **columns):
    table = pd.DataFrame([{"smiles": smiles, "calculated": value, "unit": "kJ/mol", **columns}])
    return dftcal.correct(table, model, explain=True)[0]


def test_examples_hold_the_measured_values(root):
    rows = {row.name: row for row in dftcal.correct(root / "examples")}
    for name, value in MEASURED.items():
        assert rows[name].lower < value < rows[name].upper
    assert {row.status for row in rows.values()} == {"ok"}


def test_units_and_confidence(root):
    (default_row,) = dftcal.correct(root / "examples/water.json")
    (converted_row,) = dftcal.correct(
        root / "examples/water.json", unit="kcal/mol", confidence_level=0.5
    )
    assert converted_row.corrected * 4.184 == pytest.approx(default_row.corrected)
    assert default_row.upper - default_row.corrected == pytest.approx(default_row.uncertainty)
    ratio = stats.t.ppf(0.75, 4) / stats.t.ppf(0.975, 4)
    assert converted_row.uncertainty * 4.184 == pytest.approx(default_row.uncertainty * ratio)


@pytest.mark.parametrize(
    ("smiles", "value"),
    [
        ("Cc1ccccc1[N+](=O)[O-]", 60),
        ("[CH2]C=C", 170),
        ("CC(=O)[O-]", -470),
        ("[H][H]", -8),
        ("[H]", 214),
    ],
)
def test_explanations_sum_to_the_correction(smiles, value):
    row = correct_molecule(smiles, value)
    assert sum(term.contribution for term in row.explanation) == pytest.approx(row.correction)


def test_explanations_count_what_a_chemist_counts():
    numbers = {term.fragment: term.number for term in correct_molecule("CC(C)=O", -200).explanation}
    expected = {"C atom": 3, "C-H": 6, "C=O": 1, "C-C=O": 2, "CH3 group (4-coordinate)": 2}
    assert expected.items() <= numbers.items()


@pytest.mark.parametrize(
    ("model", "new", "familiar", "unseen"),
    [
        ("rmg-b3lyp-d3bj", ("CSBr", -10), ("CSC", -21), "bond Br-S"),
        ("rmg-b3lyp-d3bj", ("C1=CCCCCCCC1", 60), ("C1CCCCC1", -54), "9+-ring"),
        ("rmg-b3lyp-d3bj", ("[Cl-]", -220), ("Cl", -90), "anion's charge on Cl"),
        ("rmg-g4", ("C" * 80, -1640), ("C" * 9, -218), "80 heavy atoms"),
        ("ppe1694-b3lyp", ("[OH-]", -140), ("[OH]", 35), "charge -1"),
    ],
)
def test_new_chemistry_is_flagged_and_wider(model, new, familiar, unseen):
    row, familiar_row = correct_molecule(*new, model), correct_molecule(*familiar, model)
    assert (row.status, familiar_row.status) == ("extrapolated", "ok")
    assert unseen in row.message
    assert row.uncertainty > 1.3 * familiar_row.uncertainty


def test_singlet_carbenes_are_corrected():
    assert correct_molecule("F[C]F", -195, multiplicity=1).status == "ok"


def test_a_free_atom_gets_its_measured_value():
    assert correct_molecule("[O]", 240).corrected == 249.18
    assert "ground state" in correct_molecule("[O]", 440, multiplicity=1).message


def test_one_impossible_structure_does_not_stop_the_batch():
    table = pd.DataFrame({"smiles": "CC", "calculated (kJ/mol)": -84, "multiplicity": [1, 3, 1]})
    assert [row.status for row in dftcal.correct(table, "rmg-g4")] == ["ok", "refused", "ok"]


@pytest.mark.parametrize(
    ("model", "cause"), [("rmg-pbe0", "another level"), ("ppe1694-b3lyp-d3", "tables only")]
)
def test_a_named_model_is_never_applied_to_another_level(root, model, cause):
    (row,) = dftcal.correct(root / "examples/water.json", model)
    assert row.status == "refused"
    assert cause in row.message


def test_a_table_needs_a_model():
    assert "--model" in correct_molecule("CC", -84, None).message


def test_a_directory_with_unrelated_files(root, tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(root / "examples/water.json", tmp_path / "run")
    for name in ("notes.txt", "slurm-1.out", "empty.log", "bad.log.gz"):
        (tmp_path / name).write_bytes(b"\x1f\x8b\x08" * name.endswith(".gz"))
    rows = dftcal.correct([tmp_path, tmp_path / "missing.log"])
    assert [(row.name, row.status) for row in rows] == [
        ("bad", "refused"),
        ("empty", "refused"),
        ("run/water", "ok"),
        ("missing", "refused"),
    ]


def test_true_values_of_unseen_molecules_are_never_implausible(shared):
    table = pd.read_csv(shared / "data/ppe1694/enthalpies.csv")
    rows = dftcal.correct(table, "rmg-g4", calculated="reference")
    assert not [row.name for row in rows if "implausible" in row.message]


def test_a_wrong_unit_invalidates_the_entire_table():
    in_kcal = {"CCO": -56.0, "CCCC": -30.0, "CC": -20.0, "C=CC": 4.9, "N#N": 0.1}
    assert {row.status for row in dftcal.correct(in_kcal, "rmg-g4", input_unit="kJ/mol")} == {
        "refused"
    }
    assert {row.status for row in dftcal.correct(in_kcal, "rmg-g4", input_unit="kcal/mol")} == {
        "ok"
    }
    assert "implausible" in correct_molecule("O", -57.8, "rmg-g4").message


@pytest.mark.parametrize(
    ("smiles", "value", "model"),
    [
        ("[NH4+]", 632, "ppe1694-g4"),
        ("[CH3+]", 1095, "ppe1694-g4"),
        ("OCl(=O)(=O)=O", 0, "rmg-g4"),
        ("FCl(F)F", -163, "rmg-g4"),
    ],
)
def test_new_chemistry_is_not_called_implausible(smiles, value, model):
    assert correct_molecule(smiles, value, model).status in ("extrapolated", "ok")
