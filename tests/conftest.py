import csv
import gzip
import io
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from dftcal.cli import main
from scripts import data_directory as reference_data

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def require_data(name=""):
    """Skip a test whose data is missing. In CI that is a failure, so that it cannot go unseen."""
    if reason := reference_data.describe_missing_data(name):
        if os.environ.get("CI", "").casefold() in ("true", "1"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(name): reads data that cannot be fetched")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        require_data(*mark.args)


@pytest.fixture(autouse=True)
def data_folder(tmp_path_factory, monkeypatch):
    """Keep each test from the calibrations of its user, and of other tests."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DFTCAL_HOME", str(directory))
    return directory / "models"


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The directory of reference data and real outputs that scripts/fetch_data.py gets."""
    require_data()
    return reference_data.get_data_directory()


@pytest.fixture
def edited_output(shared, tmp_path):
    """Copy a real output to a scratch file, with some text replaced."""

    def write_output(name, *replacements):
        (source,) = (shared / "outputs").glob(f"{name}*")
        text = gzip.decompress(source.read_bytes()).decode()
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / source.name.removesuffix(".gz")
        path.write_text(text, encoding="utf-8")
        return path

    return write_output


@pytest.fixture
def edited_example(tmp_path):
    """Copy an example job to a scratch file, after a function has changed its record."""

    def write_example(name, change, to=None):
        record = json.loads((ROOT / "examples" / f"{name}.json").read_text())
        change(record)
        path = tmp_path / f"{to or name}.json"
        path.write_text(json.dumps(record))
        return path

    return write_example


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        rows = list(csv.DictReader(io.StringIO(out))) if "csv" in arguments else None
        return SimpleNamespace(status=stop.value.code, out=out, err=err, rows=rows)

    return run_command


@pytest.fixture(scope="session")
def made_up_table():
    """Molecules whose errors are made up: 2 kJ/mol per carbon, -5 per oxygen and 3 per C=O."""
    import numpy as np
    import pandas as pd

    ends = {"": (0, 0, -40), "O": (1, 0, -190), "C=O": (1, 1, -140), "C(C)=O": (1, 1, -195)}
    ends |= {"OC": (1, 0, -175), "C(=O)O": (2, 1, -400), "C(C)C": (0, 0, -110)}
    rows = []
    noise = np.random.default_rng(0)
    for length in range(1, 8):
        for end, (oxygens, carbonyls, group) in ends.items():
            smiles = "C" * length + end
            reference = group - 21.0 * length
            error = 2 * smiles.count("C") - 5 * oxygens + 3 * carbonyls + noise.normal(0, 0.1)
            rows.append((smiles, reference - error, reference, "kJ/mol"))
    return pd.DataFrame(rows, columns=["smiles", "calculated", "reference", "unit"])
