"""The calibrations in the user's data directory."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from msgspec.structs import replace

import dftcal
from dftcal.model import store, user_models


@pytest.fixture(scope="module")
def jobs(root, tmp_path_factory):
    """The examples, and a made-up phosphine: the bundled correction has no phosphorus."""
    directory = shutil.copytree(root / "examples", tmp_path_factory.mktemp("jobs") / "jobs")
    record = json.loads((directory / "ammonia.json").read_text().replace('"N"', '"P"'))
    molecule = record["molecule"]
    molecule.pop("masses", None)
    molecule["geometry"] = [1.39 * value for value in molecule["geometry"]]
    record["properties"]["return_energy"] = -343.17
    (directory / "phosphine.json").write_text(json.dumps(record))
    return directory


@pytest.fixture(scope="module")
def calibration(jobs):
    references = pd.DataFrame({"smiles": ["P"], "reference": 5.4, "unit": "kJ/mol"})
    return dftcal.calibrate(jobs, references=references).correction


def test_simultaneous_saves_keep_every_result(calibration, monkeypatch):
    barrier, save, waited = threading.Barrier(4), store.save_model_file, set()

    def save_together(*arguments, **options):  # all have chosen the same name by now
        if (thread := threading.get_ident()) not in waited:
            waited.add(thread)
            barrier.wait(30)
        save(*arguments, **options)

    monkeypatch.setattr(store, "save_model_file", save_together)
    records = [replace(calibration.card, level=f"B3LYP/SVP{'_' * n}") for n in range(4)]
    with ThreadPoolExecutor(4) as executor:
        paths = list(executor.map(user_models.save_user_model, records))
    assert [dftcal.load_model(path).card.level for path in paths] == [
        metadata.level for metadata in records
    ]
    assert sorted(paths[0].parent.iterdir()) == sorted(paths)


def test_a_dangling_link_is_named_and_not_written_through(root, run, data_folder, calibration):
    (link := dftcal.save_model(calibration)).unlink()
    link.symlink_to(target := data_folder.parent / "missing.json.gz")
    result = run("correct", root / "examples")
    assert (result.status, result.err.count(f"{link}: it is a broken link")) == (0, 1)
    assert dftcal.save_model(calibration) != link
    assert not target.exists()


def test_a_narrower_bundled_correction_stays_the_default(root, run):
    expected = dftcal.correct(root / "examples")
    assert "rmg-b3lyp-d3bj has narrower intervals" in run("calibrate", root / "examples").err
    assert dftcal.correct(root / "examples") == expected


def test_a_narrower_calibration_becomes_the_default(root):
    metadata = dftcal.load_model("rmg-b3lyp-d3bj").card
    user_models.save_user_model(
        replace(metadata, intervals=replace(metadata.intervals, scale=metadata.intervals.scale / 2))
    )
    assert "your calibration" in dftcal.correct(root / "examples/water.json")[0].message


def test_a_calibration_serves_the_elements_that_the_bundled_one_lacks(jobs, calibration):
    inputs = [jobs / "water.json", jobs / "phosphine.json"]
    expected = dftcal.correct(inputs[0])[0], dftcal.correct(inputs[1], calibration)[0]
    dftcal.save_model(calibration)
    assert [row.corrected for row in dftcal.correct(inputs)] == [row.corrected for row in expected]


def test_a_reaction_takes_one_correction_that_has_every_element(jobs, calibration):
    inputs = [jobs / f"{name}.json" for name in ("phosphine", "water", "hydroxyl", "hydrogen")]
    equation = "phosphine + 2 water -> phosphine + 2 hydroxyl + hydrogen"
    (expected,) = dftcal.reaction(equation, inputs, calibration, prefer_experiment=False)
    dftcal.save_model(calibration)
    (row,) = dftcal.reaction(equation, inputs, prefer_experiment=False)
    assert row.status != "refused"
    assert (row.raw, row.corrected) == (expected.raw, expected.corrected)
