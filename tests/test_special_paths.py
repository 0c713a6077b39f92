"""Links, pipes, consoles and arguments of the wrong type."""

import os
import shutil
import subprocess
import sys
import threading

import pytest

import dftcal

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


def test_linked_directories_are_read_once_and_loops_end(root, tmp_path):
    (tmp_path / "store").mkdir()
    (project := tmp_path / "project").mkdir()
    shutil.copy(root / "examples/water.json", tmp_path / "store")
    for name, target in {"a": "../store", "b": "../store", "up": "..", "here": "."}.items():
        (project / name).symlink_to(target)
    assert [(row.name, row.status) for row in dftcal.correct(project)] == [("a/water", "ok")]


def test_what_cannot_be_read_gets_a_row(root, tmp_path, monkeypatch, run):
    (tmp_path / "locked").mkdir()
    (tmp_path / "gone").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to("loop")
    shutil.copy(root / "examples/water.json", tmp_path)
    listing = type(tmp_path).iterdir

    def list_directory(path):  # permissions do not stop root
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listing(path)

    monkeypatch.setattr(type(tmp_path), "iterdir", list_directory)
    result = run("correct", tmp_path, "--format", "csv")
    assert result.status == 1
    assert [row["name"] for row in result.rows if row["status"] == "refused"] == [
        "gone",
        "locked",
        "loop",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "correct LOOP",
        "correct WATER -o LOOP",
        "correct WATER --model LOOP",
        "correct WATER --report LOOP",
        "read LOOP",
        "reaction LOOP WATER",
        "export WATER --to cantera --names LOOP",
        "compute LOOP",
        "suggest --like LOOP -o OUT",
        "calibrate LOOP -o OUT",
        "fit LOOP",
        "compare LOOP",
    ],
)
def test_a_link_to_itself(run, root, tmp_path, command):
    (tmp_path / "loop").symlink_to("loop")
    paths = {"LOOP": tmp_path / "loop", "OUT": tmp_path / "out"}
    paths["WATER"] = root / "examples/water.json"
    assert run(*(paths.get(word, word) for word in command.split())).status == 2


def create_pipe(path, content):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=(content,), daemon=True).start()
    return path


def test_a_pipe_gives_what_the_file_gives(root, tmp_path, made_up_table):
    water = root / "examples/water.json"
    assert dftcal.correct(create_pipe(tmp_path / "water", water.read_bytes())) == dftcal.correct(
        water
    )
    jobs = root / "data/gpaw/test.xyz"
    through = dftcal.read(create_pipe(tmp_path / "jobs", jobs.read_bytes()))
    assert [row.energy for row in through] == [row.energy for row in dftcal.read(jobs)]
    table = create_pipe(tmp_path / "table", made_up_table.to_csv().encode())
    assert len(dftcal.fit(table, method="elements").rows) == len(made_up_table)
    steps = create_pipe(tmp_path / "steps", b"2 H2 + O2 -> 2 H2O\n")
    assert dftcal.reaction(str(steps), root / "examples")[0].status == "ok"


def test_standard_input_and_output_as_paths(tmp_path):
    pytest.importorskip("tblite")
    command = "compute /dev/stdin --format csv -o /dev/stdout"
    result = subprocess.run(
        [sys.executable, "-m", "dftcal", *command.split()],
        input="O water\n",
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert result.stdout.splitlines()[1].startswith("water,O,GFN2-xTB")


@pytest.mark.parametrize("command", [[], ["correct"], ["reaction"]])
def test_help_on_a_windows_console(command):
    result = subprocess.run(
        [sys.executable, "-m", "dftcal", *command, "--help"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (result.returncode, result.stderr) == (0, b"")


CALLS = {
    "correct": {"inputs": {"C": -74.0}, "model": "rmg-g4", "input_unit": "kJ/mol"},
    "read": {"inputs": "examples/water.json"},
    "reaction": {"equations": "H2O -> H2O", "inputs": "examples/water.json"},
    "export": {"inputs": "examples/water.json", "to": "cantera"},
    "compute": {"molecules": "O", "records": None},
    "suggest": {"elements": "C,H", "n": 6},
    "calibrate": {"inputs": "examples/water.json"},
    "fit": {"table": "examples/water.json"},
    "compare": {"tables": "examples/water.json"},
    "rank_levels": {"targets": "[Fe]"},
    "models": {},
    "load_model": {"model": "rmg-g4"},
    "save_model": {"correction": "rmg-g4", "path": os.devnull},
    "report": {"result": None, "path": os.devnull},
    "to_species": {"molecule": "C"},
    "count_subgraphs": {"molecule": "C"},
    "subgraph_table": {"molecules": ["C"]},
}


@pytest.mark.parametrize("name", CALLS)
def test_an_argument_of_the_wrong_type_is_our_own_error(root, monkeypatch, name):
    from inspect import signature

    monkeypatch.chdir(root)
    function = getattr(dftcal, name)
    for parameter in signature(function).parameters:
        if parameter == "scheduler":  # any object may be a Dask client
            continue
        for value in (object(), [object()], 1j):
            try:
                result = function(**CALLS[name] | {parameter: value})
            except dftcal.DftcalError:
                continue
            assert {row.status for row in result} == {"refused"}, (parameter, value)
