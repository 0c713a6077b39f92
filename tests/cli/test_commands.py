import json
import subprocess
import sys

import pytest

COLUMNS = "name smiles level raw correction corrected uncertainty lower upper unit status message"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("name,smiles,calculated (kJ/mol)\n=1+1,CC,-84\nbad,C(,1\n")
    return path


def test_the_first_command(run, root):
    result = run("correct", root / "examples")
    assert result.status == 0
    assert "kJ/mol, with 95% intervals" in result.out
    assert any(line.split()[:2] == ["water", "O"] for line in result.out.splitlines())


def test_csv_has_the_documented_columns_and_keeps_text_as_text(run, table):
    result = run("correct", table, "--model", "rmg-g4", "--format", "csv")
    assert result.status == 1
    assert list(result.rows[0])[:12] == COLUMNS.split()
    assert [row["name"] for row in result.rows] == ["'=1+1", "bad"]
    assert "row 3" in result.err


def test_json_with_an_explanation(run, table, tmp_path):
    assert (
        run("correct", table, "--model", "rmg-g4", "--explain", "-o", tmp_path / "o.json").out == ""
    )
    good, bad = json.loads((tmp_path / "o.json").read_text())
    assert sum(t["contribution"] for t in good["explanation"]) == pytest.approx(good["correction"])
    assert bad["corrected"] is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--model"),
        (["--model", "nothing"], "dftcal models"),
        (["--model", "rmg-g4", "--unit", "furlong"], "not an energy unit"),
        (["--model", "rmg-g4", "--confidence", "95"], "such as 0.95"),
        (["--model", "rmg-g4", "-o", "no/such/directory.csv"], "cannot be written"),
    ],
)
def test_nothing_done_exits_with_2(run, table, options, cause):
    result = run("correct", table, *options)
    assert result.status == 2
    assert cause in result.err


def test_an_input_is_never_overwritten(run, table):
    before = table.read_text()
    assert run("correct", table, "--model", "rmg-g4", "-o", table).status == 2
    assert run("fit", table, "-o", table).status == 2
    assert table.read_text() == before


def test_fit_then_correct(run, made_up_table, tmp_path):
    made_up_table.rename(columns={"calculated": "mine"}).to_csv(tmp_path / "t.csv", index=False)
    fitted = run("fit", tmp_path / "t.csv", "--calculated", "mine", "-o", tmp_path / "m.json")
    assert fitted.status == 0
    assert all(word in fitted.out for word in ("fragments", "Petersson", "element offsets"))
    options = "--calculated", "mine", "--model", tmp_path / "m.json", "--format", "csv"
    corrected_values = [
        float(row["corrected"]) for row in run("correct", tmp_path / "t.csv", *options).rows
    ]
    assert corrected_values == pytest.approx(list(made_up_table.reference), abs=0.4)


def test_models(run):
    assert "rmg-wb97x-d " in run("models").out
    assert len(run("models", "--format", "csv").rows) == 88


def test_correcting_loads_no_heavy_library(root):
    program = (
        f"import sys, dftcal; dftcal.correct({str(root / 'examples')!r});"
        "print([name for name in ('sklearn', 'pandas', 'ase') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_what_read_writes_can_be_fitted_but_not_mistaken(run, root, tmp_path):
    import pandas as pd

    examples, jobs, model = root / "examples", tmp_path / "jobs.csv", tmp_path / "mine.json"
    run("read", examples, "-o", jobs)
    wrong = run("correct", jobs, "--calculated", "enthalpy", "--model", "rmg-b3lyp-d3bj")
    assert (wrong.status, "Give the output files" in wrong.err) == (2, True)

    bundled = [float(row["corrected"]) for row in run("correct", examples, "--format", "csv").rows]
    table = pd.read_csv(jobs)
    table.assign(reference=bundled).to_csv(jobs, index=False)
    assert "reference (kJ/mol)" in run("fit", jobs, "--calculated", "energy").err
    table.assign(**{"reference (kJ/mol)": bundled}).to_csv(jobs, index=False)
    assert run("fit", jobs, "--calculated", "energy", "-o", model).status == 0
    rows = run("correct", examples, "--model", model, "--format", "csv").rows
    assert all(
        float(r["lower"]) <= v <= float(r["upper"]) for r, v in zip(rows, bundled, strict=True)
    )
