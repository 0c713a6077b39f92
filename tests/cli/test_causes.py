import shutil

import pandas as pd

from dftcal.cli.output import format_columns


def test_each_cause_is_printed_once_with_relative_paths(root, run, tmp_path):
    (directory := tmp_path / "jobs").mkdir()
    shutil.copy(root / "examples/water.json", directory / f"{'a_long_name_' * 9}.json")
    for number in range(30):
        (directory / f"crashed{number}.log").write_text("nothing")
    printed = run("correct", directory).out
    assert printed.count("is not an output") == 1
    assert "Refused: 30 rows (crashed0, " in printed
    assert str(tmp_path) not in printed
    table = printed[: printed.index("Refused")]
    assert "-241.8" in table
    assert max(map(len, table.splitlines())) == 100
    rows = run("correct", directory, "--format", "csv").rows
    assert sum(str(directory) in row["message"] for row in rows) == 30


def test_a_second_core_changes_no_result(run, tmp_path, monkeypatch):
    monkeypatch.setattr("dftcal.chemistry.correcting._BATCH_ATOMS", 30)
    smiles = ["C" * n + end for n in range(11, 18) for end in ("", "O", "x")] * 2
    values = [
        -42 - 20.6 * len(text) - 127 * ("O" in text) - i // 21 for i, text in enumerate(smiles)
    ]
    table = pd.DataFrame({"smiles": smiles, "calculated (kJ/mol)": values})
    table.to_csv(path := tmp_path / "table.csv", index=False)
    serial, parallel = (
        run("correct", path, "--model", "rmg-g4", "--jobs", n, "--format", "csv") for n in (1, 2)
    )
    assert serial.rows == parallel.rows
    assert sum(bool(row["corrected"]) for row in parallel.rows) == 28


def test_a_wide_table_wraps_into_blocks():
    text = format_columns(["name", *"abcdefghijkl"], [["row", *(10.0**9 + n for n in range(12))]])
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("row") == 2
    assert all(f"{10**9 + n}.00" in text for n in range(12))
