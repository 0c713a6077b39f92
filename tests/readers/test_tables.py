from dataclasses import astuple

import pandas as pd
import pytest
from rdkit import Chem

import dftcal

CLEAN = "name,smiles,calculated,unit\néthanol,CCO,-234.5,kJ/mol\nethane,CC,-83.25,kJ/mol\n"


def correct_table(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return dftcal.correct(path, "rmg-g4", **options)


def round_values(rows):
    """Return rows without the last digits, which depend on the size of a batch."""
    return [[round(v, 10) if isinstance(v, float) else v for v in astuple(row)] for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", "  "),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace("-", "−"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "My results, March\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("smiles,calculated,unit", " SMILES , Calculated,UNIT").replace("kJ", "KJ"),
        CLEAN.replace("calculated,unit", "Calculated [kJ mol-1]").replace(",kJ/mol", ""),
        CLEAN.replace("calculated,unit", "calculated_kj_mol").replace(",kJ/mol", ""),
        CLEAN.replace("-234.5", '"-234,5"').replace("-83.25", '"-83,25"'),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    expected = correct_table(tmp_path, CLEAN)
    assert [row.raw for row in expected] == [-234.5, -83.25]
    assert correct_table(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,CCC,failed,kJ/mol", "'failed' is not a number"),
        ("x,CCC,n/a,kJ/mol", "no calculated value"),
        ("x,CCC,inf,kJ/mol", "not a number"),
        ("x,CCC,-104,7,kJ/mol", "5 cells under 4 headers"),
        ("x,CCC,-104.7,", "no unit"),
        ("x,CCC,-104.7,furlong", "not an energy unit"),
        ("x,CCC,-104.7,kcal/mol", "implausible"),
        ("x,CCC,-119.0,hartree", "implausible"),
        ("x,,-104.7,kJ/mol", "no SMILES"),
        ("x,C1CC,-104.7,kJ/mol", "not a valid SMILES"),
        ("x,C[SiH3],-29.1,kJ/mol", "never seen Si"),
    ],
)
def test_a_bad_row_is_refused_alone(tmp_path, row, cause):
    *good, bad = correct_table(tmp_path, CLEAN + row)
    assert round_values(good) == round_values(correct_table(tmp_path, CLEAN))
    assert (bad.status, bad.corrected) == ("refused", None)
    assert "table.csv, row 4" in bad.message
    assert cause in bad.message


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("smiles,calculated\nCC,-84\n", {}, "no unit"),
        ("smiles,calculated (eV)\nCC,-0.87\n", {"input_unit": "kJ/mol"}, "both eV and kJ/mol"),
        ("smiles,energy (eV)\nCC,-0.87\n", {}, "no column 'calculated'"),
        ("smiles,calculated (eV),Calculated (eV)\nCC,1,2\n", {}, "2 columns"),
        ("smiles,calculated (eV)\n", {}, "no rows"),
        ('smiles,calculated (eV)\nCC,"-1,234"\n', {}, "thousands separator"),
        ("smiles,calculated (eV),level\nCC,-0.87,PBE/def2-SVP\n", {}, "another level"),
        ("smiles,calculated (eV),charge\nCC,-0.87,0.5\n", {}, "whole number"),
        ("", {}, "nor a table"),
        (b"\x00\xff\xfe\x81" * 50, {}, "nor a table"),
    ],
)
def test_unusable_tables(tmp_path, content, options, cause):
    (row,) = correct_table(tmp_path, content, **options)
    assert row.status == "refused"
    assert cause in row.message


def test_python_objects_and_units_agree_with_the_file(tmp_path):
    expected = correct_table(tmp_path, CLEAN)[1].corrected
    frame = pd.DataFrame({"SMILES": [Chem.MolFromSmiles("CC")], "dH (kcal/mol)": [-83.25 / 4.184]})
    (from_frame,) = dftcal.correct(frame, "rmg-g4", calculated="dH")
    (from_mapping,) = dftcal.correct({"CC": -83.25 / 96.485332}, "rmg-g4", input_unit="eV")
    assert [from_frame.corrected, from_mapping.corrected] == pytest.approx([expected] * 2)


def test_workbooks(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("results")
    rows = [["My results"], [], [None, "Name", "SMILES", "Calculated (kJ/mol)", "Charge"]]
    rows += [[None, "éthanol", "CCO", -234.5, 0], [], [None, "ethane", "CC", "−83,25", 0.0]]
    for row in [*rows, [None, 7, "CCC", "failed"]]:
        sheet.append(row)
    book.save(tmp_path / "table.xlsx")
    *good, bad = dftcal.correct(tmp_path / "table.xlsx", "rmg-g4")
    assert round_values(good) == round_values(correct_table(tmp_path, CLEAN))
    assert (bad.name, "row 7" in bad.message) == ("7", True)

    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "table.xlsx").read_bytes()[:900])
    assert "workbook cannot be read" in dftcal.correct(tmp_path / "cut.xlsx", "rmg-g4")[0].message


@pytest.mark.parametrize(
    ("smiles", "value", "status"),
    [
        ("CCO", -234, "ok"),
        ("CC(=O)O", -432, "ok"),
        ("[CH3]", 146, "ok"),
        ("CC(N)=O", -238, "refused"),
    ],
)
def test_inchi_names_the_molecule_unless_the_tautomer_is_open(tmp_path, smiles, value, status):
    inchi = Chem.MolToInchi(Chem.MolFromSmiles(smiles))
    (row,) = correct_table(tmp_path, f'InChI,calculated (kJ/mol)\n"{inchi}",{value}\n')
    assert row.status == status
    assert row.smiles == smiles or "tautomer" in row.message
