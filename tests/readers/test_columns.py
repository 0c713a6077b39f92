"""Columns that state a row's charge, spin or level, under the names that people give them."""

import pandas as pd
import pytest

import dftcal
from dftcal.inputs.molecules import read_molecules


def correct_row(model="rmg-g4", smiles="[CH2]", value=428.0, **columns):
    table = pd.DataFrame([{"smiles": smiles, "calculated (kJ/mol)": value, **columns}])
    return dftcal.correct(table, model)[0]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *((name, 1) for name in ("mult", "Mult.", "Spin Multiplicity", "spin_mult", "2S+1")),
        ("multiplicity (2S + 1)", "1.0"),
        ("unpaired electrons", 0),
        ("uhf", 0),
        ("magmom", 0.001),
        ("spin", 0),
        ("spin", "Singlet"),
        ("state", "singlet"),
        ("multiplicity", "singlet"),
    ],
)
def test_ways_to_state_a_singlet(header, cell):
    row = correct_row(**{header: cell})
    assert (row.status, row.multiplicity) == ("ok", 1)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"spin": 1}, "could be S, 2S or 2S + 1"),
        ({"mult": 1, "multiplicity": 3}, "different values"),
        ({"mult": 1.5}, "whole number"),
        ({"Net Charge": "1+"}, "charge is given as 1"),
        ({"chg": "−1"}, "charge is given as -1"),
    ],
)
def test_what_is_ambiguous_or_contradicted_is_refused(columns, cause):
    row = correct_row(**columns)
    assert (row.status, cause in row.message) == ("refused", True)


@pytest.mark.parametrize(
    ("columns", "served"),
    [
        ({"method": "B3LYP"}, True),
        ({"Functional": "b3lyp", "Basis Set": "def2-QZVP", "method": "DFT"}, True),
        ({"level of theory": "B3LYP/def2-QZVP"}, True),
        ({"state": "gas", "method": "DFT"}, True),
        ({"method": "PBE"}, False),
        ({"xc": "B3LYP", "dispersion": "D3"}, False),
        ({"method": "B3LYP", "basis": "6-31G*"}, False),
        ({"basis": "6-31G*"}, False),
        ({"Level of Theory": "G4"}, False),
    ],
)
def test_a_stated_level_must_be_the_correction_s(columns, served):
    row = correct_row("ppe1694-b3lyp", "CCCCO", -240.0, **columns)
    assert (row.corrected is not None) == served


def test_a_method_column_picks_among_corrections():
    table = pd.DataFrame({"smiles": "CCO", "method": ["G4", "G4MP2"], "calculated (kJ/mol)": -233})
    rows = dftcal.correct(table, ["ppe1694-g4-mp2", "ppe1694-g4"])
    alone = [
        correct_row(model, "CCO", -233).corrected for model in ("ppe1694-g4", "ppe1694-g4-mp2")
    ]
    assert [row.corrected for row in rows] == alone


def test_fit_refuses_mixed_methods_and_takes_a_fuller_level(made_up_table):
    with pytest.raises(dftcal.DftcalError, match="mixed"):
        dftcal.fit(made_up_table.assign(method=["PBE", *["B3LYP"] * 48]), method="elements")
    table = made_up_table.assign(functional="PBE")
    fitted = dftcal.fit(table, method="elements", level="PBE/def2-SVP")
    assert fitted.correction.card.level == "PBE/def2-SVP"


def test_a_property_s_table_checks_the_charge_too(made_up_table):
    table = made_up_table.assign(charge=[1, *[0] * 48])
    assert [row.smiles for row in dftcal.fit(table, method="linear").skipped] == ["C"]


def test_compare_does_not_take_a_spin_for_a_method(made_up_table):
    table = made_up_table.rename(columns={"calculated": "A"}).assign(B=0.0, mult=1)
    assert {row["method"] for row in dftcal.compare(table).rows} == {"A", "B"}


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        ("CO [C-]#[O+]\nNO [N]=O\n", ["CO", "NO"]),
        ("[C-]#[O+] CO\n", ["CO"]),
        ("ethanol CCO\n", ["C2H6O"]),
        ("CO A\nCCO B\n", ["CH4O", "C2H6O"]),
        ("CO O=C=O\n", [None]),
    ],
)
def test_a_list_with_its_names_first(tmp_path, text, formulas):
    (path := tmp_path / "list.txt").write_text(text)
    assert [
        sample.sample.species and sample.sample.species.formula for sample in read_molecules(path)
    ] == formulas


@pytest.mark.parametrize("label", ["mult=1", "Spin_Multiplicity=1", "unpaired=0", "spin=0"])
def test_the_keys_of_a_geometry_state_its_spin(tmp_path, label):
    (path := tmp_path / "o2.xyz").write_text(f"2\n{label}\nO 0 0 0\nO 0 0 1.21\n")
    assert read_molecules(path)[0].species.multiplicity == 1
    comment = f'Properties=species:S:1:pos:R:3 energy=-4090.0 level="B3LYP/6-31G(d)" {label}'
    path.write_text(f"2\n{comment}\nO 0 0 0\nO 0 0 1.21\n")
    (row,) = dftcal.read(path)
    assert (row.status, row.multiplicity) == ("ok", 1)


def test_the_fields_of_an_sdf_record_state_its_spin(tmp_path):
    from rdkit import Chem

    block = Chem.MolToMolBlock(Chem.MolFromSmiles("O=O"))
    (path := tmp_path / "o2.sdf").write_text(f"{block}> <Multiplicity>\n1\n\n$$$$\n")
    assert read_molecules(path)[0].species.multiplicity == 1
    assert "but the file has 1" in read_molecules(path, multiplicity=3)[0].fault
