"""Damaged, hostile and oversized input, and runs that are cut short."""

import gzip
import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dftcal
from dftcal.chemistry.equations import parse_balanced_terms
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.sample import iter_usable
from dftcal.fragments.subgraphs import enumerate_subgraphs
from dftcal.inputs.molecules import read_molecules
from dftcal.inputs.results import read_results
from dftcal.writers.templates import read_template

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
DFTCAL = sys.executable, "-m", "dftcal"
INVALID_VALUES = [None, -1, 0, 1e308, -1e-308, 10**30, "", "x/[", [], {}, [[]], True]


def iter_real_outputs(shared):
    for path in sorted((shared / "outputs").glob("*/*.gz")):
        yield path.name.removesuffix(".gz"), gzip.decompress(path.read_bytes())


def read_values(path):
    """Return what is taken from a file: for each usable job, all that a result depends on."""
    entries = iter_usable(read_results(path))
    return [(e.smiles, e.level, round(e.job.energy, 6), str(e.job.frequencies)) for e in entries]


def test_a_cut_off_output_gives_the_right_numbers_or_none(shared, tmp_path):
    for name, content in iter_real_outputs(shared):
        (path := tmp_path / name).write_bytes(content)
        expected = read_values(path)
        expected += [
            (*values[:3], "None") for values in expected
        ]  # a finished optimisation, on its own
        for end in reversed(range(200)):
            os.truncate(path, len(content) * end // 200)
            assert all(values in expected for values in read_values(path)), (name, end)


def mutate_lines(content, rng):
    """Drop, repeat or swap some lines, or spoil some bytes."""
    lines = content.split(b"\n")
    for _ in range(rng.choice([1, 5, 50])):
        index, other = rng.randrange(len(lines)), rng.choice(lines)
        corrupted = lines[index].replace(
            rng.choice([b".", b"0", b" "]), rng.choice([b"*", b"E9", b""])
        )
        lines[index : index + 1] = rng.choice([[b""], [lines[index]] * 2, [other], [corrupted]])
    return b"\n".join(lines)


def test_no_damage_to_an_output_gives_a_traceback(shared, tmp_path):
    rng, statuses = random.Random(0), set()
    for name, content in iter_real_outputs(shared):
        for _ in range(int(os.environ.get("FUZZ_ROUNDS", 3))):
            (path := tmp_path / name).write_bytes(mutate_lines(content, rng))
            rows = dftcal.read(path)
            statuses |= {row.status for row in rows}
            assert not any("A bug in dftcal" in row.message for row in rows)
            assert read_molecules(path)
            with suppress(dftcal.DftcalError):
                read_template(path)
    assert statuses == {"ok", "refused"}


def mutate_json(value, rng):
    """Replace one part of some JSON by an odd value, or drop it."""
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = rng.choice(keys)
    if isinstance(value[key], dict | list) and value[key] and rng.random() < 0.85:
        mutate_json(value[key], rng)
    elif rng.random() < 0.2:
        del value[key]
    else:
        value[key] = rng.choice(INVALID_VALUES)


@pytest.mark.parametrize(
    "name", ["model-v1.json.gz", "lasso-v2.json", "neural-v2.json", "linear-v2.json", "job-v1.json"]
)
def test_no_damage_to_a_saved_file_gives_a_traceback(root, tmp_path, name):
    content, rng = (root / "tests/data" / name).read_bytes(), random.Random(0)
    table = pd.DataFrame({"smiles": ["CCO"], "calculated": -235, "zpe": 210, "unit": "kJ/mol"})
    outcomes, path = set(), tmp_path / "file.json"
    for _ in range(20 * int(os.environ.get("FUZZ_ROUNDS", 3))):
        mutate_json(
            saved := json.loads(gzip.decompress(content) if ".gz" in name else content), rng
        )
        path.write_text(json.dumps(saved))
        try:
            (row,) = dftcal.correct(path) if "job" in name else dftcal.correct(table, path)
            assert row.status == "refused" or row.lower <= row.corrected <= row.upper
            outcomes.add(row.status == "refused")
        except dftcal.DftcalError:
            outcomes.add(True)
    assert True in outcomes


def test_no_damage_to_a_qcschema_record_is_called_a_bug(root, tmp_path):
    content, rng = (root / "examples/water.json").read_text(), random.Random(0)
    for _ in range(100 * int(os.environ.get("FUZZ_ROUNDS", 3))):
        mutate_json(record := json.loads(content), rng)
        (path := tmp_path / "water.json").write_text(json.dumps(record))
        assert not any("A bug in dftcal" in row.message for row in dftcal.read(path)), record


@pytest.mark.parametrize("error_type", [TypeError, AttributeError, NameError, AssertionError])
def test_a_bug_in_a_reader_is_not_called_damage(root, run, monkeypatch, error_type):
    def raise_error(_path):
        raise error_type("planted")

    monkeypatch.setattr("dftcal.readers.psi4.read", raise_error)
    inputs = root / "tests/data/outputs/psi4/water.out.gz", root / "examples/water.json"
    result = run("read", *inputs, "--format", "csv")
    assert (result.status, [row["status"] for row in result.rows]) == (1, ["refused", "ok"])
    assert f"A bug in dftcal stopped it from reading the file: {error_type.__name__}" in result.err
    assert "damaged" not in result.out + result.err


@pytest.fixture(scope="module")
def library(root):
    return SpeciesRegistry(read_results(root / "examples"), [])


WORDS = ["CO2", "H2", "O", "CO", "water", "[CH3]", "->", "=", "+", " + ", " ", "2", "1/0", "0", "½"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=12).map("".join))
def test_any_text_is_a_balanced_equation_or_refused(library, equation):
    with suppress(dftcal.DftcalError):
        amounts = parse_balanced_terms(equation, library)
        for element in "CHO":
            assert sum(n * library.composition(key)[element] for key, n, _ in amounts) == 0


@given(
    fuel=st.sampled_from([("CH4", 1, 4, 0), ("methanol", 1, 4, 1), ("formaldehyde", 1, 2, 1)]),
    amount=st.integers(1, 6),
    excess=st.sampled_from([0, 0, 1, Fraction(1, 2)]),
    arrow=st.sampled_from(["->", "="]),
)
def test_an_equation_is_balanced_or_refused(library, fuel, amount, excess, arrow):
    name, carbon, hydrogen, oxygen = fuel
    dioxide, water = amount * carbon, amount * hydrogen // 2
    air = Fraction(2 * dioxide + water - amount * oxygen, 2) + excess
    equation = f"{amount} {name} + {air} O2 {arrow} {dioxide} CO2 + {water} H2O"
    if excess:
        with pytest.raises(dftcal.DftcalError, match="does not balance"):
            parse_balanced_terms(equation, library)
    else:
        amounts = [term.amount for term in parse_balanced_terms(equation, library)]
        assert amounts == [-amount, -air, dioxide, water]


def run_with_limits(*arguments, file_size=-1):
    """Run the command with 1.5 GB of memory and 40 s of processor time."""

    def set_limits():
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size,) * 2)

    threads = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        [*DFTCAL, *map(str, arguments)],
        capture_output=True,
        text=True,
        preexec_fn=set_limits,
        env=threads,
    )
    assert "Traceback" not in result.stderr
    return result


@posix
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path):
    with (tmp_path / "bomb.log.gz").open("wb") as bomb:
        bomb.writelines([gzip.compress(b" Entering Gaussian System\n" * 2**20)] * 100)
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(3 * 2**30)
    (tmp_path / "rows.csv").write_text("smiles,calculated (eV)\n" + "C,1\n" * 5_000_100)
    (tmp_path / "atoms.csv").write_text(f"smiles,calculated (eV)\n{'C' * 400},1\n{'C(' * 9000},1\n")
    for name, cause in {
        "bomb.log.gz": "limit of 2,048 MB",
        "huge.csv": "limit of 2,048 MB",
        "rows.csv": "5,000,000 rows",
        "atoms.csv": "limit is 1,000",
    }.items():
        result = run_with_limits("correct", tmp_path / name, "--model", "rmg-g4")
        assert (result.returncode, cause in result.stdout) == (2, True), result


def test_a_cage_past_the_limit_on_subgraphs_is_refused():
    bonds = np.array([(atom, (atom + step) % 1000) for atom in range(1000) for step in range(1, 7)])
    with pytest.raises(dftcal.DftcalError, match="20,000,000 subgraphs"):
        list(enumerate_subgraphs(1000, bonds, 6))


@posix
def test_a_full_disk_leaves_the_old_file(root, tmp_path):
    (output := tmp_path / "out.csv").write_text("old")
    result = run_with_limits("correct", root / "examples", "-o", output, file_size=500)
    assert (result.returncode, "cannot be written" in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix
def test_a_closed_pipe_ends_quietly(root):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*DFTCAL, "correct", root / "examples"], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    "command",
    [
        "correct FILE --model rmg-g4 -o FILE",
        "correct FILE --model rmg-g4 --report FILE",
        "read FILE -o FILE",
        "reaction C->C FILE -o FILE",
        "export FILE --to cantera -o FILE",
        "compute FILE -o FILE",
        "suggest --pool FILE -o FILE",
        "calibrate FILE -o FILE",
        "fit FILE --report FILE",
        "compare FILE -o FILE",
    ],
)
def test_no_command_overwrites_an_input(run, tmp_path, command):
    (path := tmp_path / "table.csv").write_text("smiles\nC\n")
    result = run(*(path if word == "FILE" else word for word in command.split()))
    assert (result.status, "one of the inputs" in result.err) == (2, True)
    assert path.read_text() == "smiles\nC\n"


def test_a_formula_stays_text_in_a_spreadsheet(run, tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "name,smiles,reference,=1+1,unit\n=1+1,C,-74,-75,kJ\nb,O,-242,-240,kJ\n"
    )
    corrected = run("correct", path, "--calculated", "=1+1", "--model", "rmg-g4", "--format", "csv")
    assert corrected.rows[0]["name"] == "'=1+1"
    assert run("compare", path, "--format", "csv").rows[0]["method"] == "'=1+1"
