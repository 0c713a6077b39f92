import json
import re
import shlex

import ase.io
import numpy as np
import pandas as pd
import pytest
from ase.calculators.singlepoint import SinglePointCalculator

import dftcal
from dftcal.api import calibration_jobs
from dftcal.core.level import Level
from dftcal.engines.base import System
from dftcal.engines.kohn_sham import KohnSham
from dftcal.engines.starts import find_stored_geometry

EV = 96.485332


@pytest.fixture(scope="module")
def gpaw(root):
    return root / "data/gpaw"


@pytest.fixture(scope="module")
def result(gpaw):
    return dftcal.calibrate(gpaw / "calibration.xyz")


@pytest.fixture(scope="module")
def table(gpaw):
    """The real GPAW energies, as a table."""
    rows = dftcal.read(gpaw / "calibration.xyz").to_frame()
    return rows[["name", "smiles", "multiplicity"]].assign(calculated=rows.energy, unit="hartree")


def calibrate_table(table, **options):
    return dftcal.calibrate(table, quantity="electronic-energy", **options)


def compute_corrected_values(model, table):
    return dftcal.correct(table, model).to_frame().corrected.to_numpy()


def test_plane_wave_energies_reach_experiment(result, gpaw):
    pytest.importorskip("tblite")
    assert {row.status for row in result.rows} == {"ok"}
    assert result.correction.card.level == "RPBE/PAW 400 eV [GPAW]"
    rows = dftcal.correct(gpaw / "test.xyz", result.correction).to_frame()
    errors = (rows.corrected - rows.experiment).abs()
    assert errors.mean() < min(7, (rows.raw - rows.experiment).abs().mean() / 2)
    assert (errors < rows.uncertainty).sum() >= 17
    assert rows.gibbs.notna().all()
    assert rows.message.str.contains("GFN2-xTB|PBE/def2").all()


def test_it_serves_reactions_and_exports(result, gpaw):
    cantera, _ = pytest.importorskip("cantera"), pytest.importorskip("tblite")
    gases = [a for a in ase.io.read(gpaw / "calibration.xyz", ":") if len(a) <= 3]
    (row,) = dftcal.reaction("CO2 + H2 -> CO + H2O", gases, result.correction)
    assert row.lower < 41.15 < row.upper  # ATcT
    assert row.gibbs_lower < 28.6 < row.gibbs_upper  # JANAF
    exported = dftcal.export(gases, "cantera", result.correction)
    water = cantera.Solution(yaml=exported.text).species("water").thermo
    assert water.s(298.15) / 1000 == pytest.approx(188.7, abs=2)
    assert "from PBE/def2-TZVP" in exported.text
    references = ["H2", "H2O", "CO", "N2"]
    catmap = dftcal.export(gases, "catmap", result.correction, references=references)
    assert all(
        gas.frequencies and "PBE/def2-TZVP frequencies" in gas.source for gas in catmap.energies
    )


def test_a_saved_calibration_is_self_contained_and_explainable(table, tmp_path):
    model = calibrate_table(table)
    dftcal.save_model(model, tmp_path / "mine.json")
    assert json.loads((tmp_path / "mine.json").read_text())["prior"]["patterns"]
    assert compute_corrected_values(tmp_path / "mine.json", table) == pytest.approx(
        compute_corrected_values(model, table)
    )
    for row in dftcal.correct(table, model, explain=True):
        assert sum(term.contribution for term in row.explanation) == pytest.approx(row.correction)


def test_no_energy_zero_or_order_changes_a_value(table):
    zeros = {"H": 0.5, "C": -38.0, "N": 54.0, "O": -75.0}
    states = zip(table.smiles, table.multiplicity, strict=True)
    atoms = [dftcal.to_species(s, None, m).composition for s, m in states]
    shifted = table.assign(
        calculated=table.calculated + [sum(zeros[s] * n for s, n in a.items()) for a in atoms]
    )
    first = compute_corrected_values(calibrate_table(table).correction, table)
    assert compute_corrected_values(
        calibrate_table(shifted[::-1]).correction, shifted
    ) == pytest.approx(first, abs=1e-4)


@pytest.mark.parametrize("energy_error", [60, -400, 50_000])
def test_a_job_that_disagrees_is_named_and_left_out(table, energy_error):
    row = table.smiles.eq("CCCCCC").idxmax()
    corrupted = table.copy()
    corrupted.loc[row, "calculated"] += energy_error / 2625.5
    calibration = calibrate_table(corrupted)
    (refused,) = [candidate for candidate in calibration.rows if candidate.status == "refused"]
    assert (refused.name, "disagrees" in refused.message) == (table.name[row], True)
    clean_correction = calibrate_table(table.drop(index=row)).correction
    assert compute_corrected_values(calibration.correction, table) == pytest.approx(
        compute_corrected_values(clean_correction, table)
    )


def test_a_good_copy_replaces_an_outlier(table):
    corrupted = table.tail(1).assign(calculated=lambda rows: rows.calculated - 0.1)
    calibration = calibrate_table(pd.concat([table, corrupted]))
    assert [row.status for row in calibration.rows] == ["ok"] * 20 + ["refused"]


def test_a_gas_that_disagrees_is_named_and_no_other_is_refused(table):
    calibration = calibrate_table(
        table.assign(calculated=table.calculated + 0.04 * (table.smiles == "O"))
    )
    assert [row.smiles for row in calibration.rows if "disagrees" in row.message][:1] == ["O"]
    assert {row.smiles for row in calibration.rows if row.status != "ok"} <= {"O"}


def test_wrong_units_and_references_are_refused(table):
    with pytest.raises(dftcal.DftcalError, match="Check the units"):
        calibrate_table(table.assign(calculated=table.calculated * 627.5, unit="kJ/mol"))
    for smiles, cause in [(["O", "O=C=O"], "Check the units"), (["O", "O"], "different ref")]:
        references = pd.DataFrame({"smiles": smiles, "reference (kJ/mol)": [-57.8, -94.05]})
        with pytest.raises(dftcal.DftcalError, match=cause):
            calibrate_table(table, references=references)


def test_references_are_looked_up_unless_given(table):
    extra = pd.DataFrame({"smiles": ["[H]", "NCC(N)C=C", "O"], "calculated": [-0.04, -3.0, 5.0]})
    rows = pd.concat([table, extra.assign(unit="hartree")], ignore_index=True)
    references = pd.DataFrame({"smiles": ["N"], "reference (kcal/mol)": [-11.0]})
    result_rows = calibrate_table(rows, references=references).rows
    by_smiles = {row.smiles: row for row in result_rows[:20]}
    assert (by_smiles["O"].reference, by_smiles["O"].source) == (-241.822, "ATcT 1.112")
    assert (by_smiles["N"].reference, by_smiles["N"].source) == (pytest.approx(-46.024), "given")
    assert [row.status for row in result_rows[20:]] == ["unused", "refused", "unused"]
    assert "no measured value" in result_rows[21].message


def test_an_element_with_few_molecules_is_named(table, tmp_path, run):
    subset = table[~table.smiles.str.contains("[Nn]") | table.smiles.isin(["N", "N#N"])]
    subset.to_csv(tmp_path / "few.csv", index=False)
    result = run("calibrate", tmp_path / "few.csv", "--quantity", "electronic-energy")
    assert (result.status, "N needs 2 more molecules" in result.err) == (0, True)


def test_what_cannot_be_calibrated(table, gpaw, root):
    for inputs, options, cause in [
        ([gpaw / "calibration.xyz", root / "examples/methyl.json"], {}, "mixed.*methyl.json"),
        (table[:3], {"quantity": "electronic-energy"}, "at least"),
        (table, {}, "--quantity"),
        (table.assign(unit="eV"), {"quantity": "electronic-energy"}, "Check the units"),
        (gpaw / "calibration.xyz", {"quantity": "total-enthalpy"}, "no frequencies"),
    ]:
        with pytest.raises(dftcal.DftcalError, match=cause):
            dftcal.calibrate(inputs, **options)


def test_jobs_with_frequencies_agree_with_the_correction_fitted_on_hundreds(root):
    jobs = sorted(set((root / "examples").glob("*.json")) - {root / "examples/methanol.json"})
    model = dftcal.calibrate(jobs).correction
    assert model.recipe.job_quantity == "total-enthalpy"
    (calibrated,), (bundled,) = (
        dftcal.correct(root / "examples/methanol.json", m) for m in (model, None)
    )
    assert calibrated.lower < bundled.corrected < calibrated.upper < calibrated.lower + 40


def test_formation_enthalpies_of_a_published_level(shared):
    rows = pd.read_csv(shared / "data/ppe1694/enthalpies.csv").query("multiplicity == 1")
    is_training = rows.smiles.isin([row.smiles for row in dftcal.suggest(pool=rows)])
    model = dftcal.calibrate(rows[is_training], calculated="TPSS").correction
    test_rows = rows[~is_training & rows.smiles.str.fullmatch(r"[cCnNoO\d()=#]+")][::5]
    predictions = dftcal.correct(test_rows, model, calculated="TPSS", unit="kcal/mol").to_frame()
    assert np.abs(predictions.corrected - test_rows.reference.to_numpy()).mean() < 2


def test_an_unknown_level_gives_commands_that_work(edited_example, run, tmp_path, monkeypatch):
    pytest.importorskip("pyscf")
    monkeypatch.chdir(tmp_path)
    dftcal.compute("O", "pbe/6-31g", progress=False)
    (job,) = tmp_path.glob("dftcal-jobs/pbe*/*.json")
    (row,) = dftcal.correct(job)
    suggest_command, _, _, calibrate_command = map(
        shlex.split, re.findall("`dftcal (.*?)`", row.message)
    )
    size_options = "--elements", "H,N,O", "-n", 6, "--max-heavy-atoms", 2
    assert run(*suggest_command, *size_options).status == 0
    calibrated = run(*calibrate_command, *size_options)
    assert "PySCF reproduces the energy" in calibrated.err
    (water,) = run("correct", job, "--format", "csv").rows
    assert float(water["lower"]) < -241.8 < float(water["upper"])
    assert water["status"] == "ok"
    assert "your calibration my-pbe-6-31g" in water["message"]


def attach_energy(atoms, level):
    surface = KohnSham(Level.parse(level)).create_surface(
        System(tuple(atoms.numbers.tolist()), 0, 1)
    )
    energy = surface.compute_energy(atoms.positions / ase.units.Bohr) * ase.units.Hartree
    atoms.calc, atoms.info["level"] = SinglePointCalculator(atoms, energy=energy), level
    return atoms


@pytest.mark.parametrize(
    ("actual_level", "stated_level", "cause"),
    [
        ("B3LYP-D3(BJ)/6-31G", "B3LYP/6-31G", r"agrees with D3\(BJ\) dispersion"),
        ("B3LYP/6-31G [VWN5]", "B3LYP/6-31G", "agrees with ORCA's form of B3LYP"),
        ("PBE/6-31G(d) [6D]", "PBE/6-31G(d)", "agrees with Cartesian functions"),
        ("PBE/6-31G", "PBE/3-21G", "another version of the basis"),
    ],
)
def test_a_failed_proof_says_what_differs(actual_level, stated_level, cause, monkeypatch, tmp_path):
    pytest.importorskip("pyscf.dispersion")
    monkeypatch.setattr(calibration_jobs, "compute_samples", None)
    water = ase.Atoms("OH2", [(0, 0, 0), (0.76, 0.59, 0), (-0.76, 0.59, 0)])
    attach_energy(water, actual_level).info["level"] = stated_level
    water.write(tmp_path / "water.extxyz")
    with pytest.raises(dftcal.DftcalError, match=f"misses the job's energy by.*{cause}"):
        dftcal.calibrate(like=tmp_path / "water.extxyz")


def test_the_proof_is_on_the_smallest_molecule_with_a_heavy_atom(root, monkeypatch):
    proved = []
    monkeypatch.setattr(
        calibration_jobs, "verify_level", lambda job, _: proved.append(job.numbers) or 0.0
    )
    monkeypatch.setattr(calibration_jobs, "relax_molecules", lambda molecules, *_, **__: molecules)
    files = [root / "examples" / f"{name}.json" for name in ("methanol", "hydrogen", "water")]
    molecules = calibration_jobs.run_calibration_jobs(files, None, None, None, None)
    assert sorted(proved[0]) == [1, 1, 8]
    assert any(molecule.species.multiplicity == 2 for molecule in molecules)
    assert all(find_stored_geometry(molecule.species) for molecule in molecules)


def test_a_calibration_is_saved_listed_and_used(root, run, data_folder):
    jobs, others = (root / "data" / "gpaw" / f"{name}.xyz" for name in ("calibration", "test"))
    assert {row.status for row in dftcal.correct(others)} == {"estimated"}
    for _ in range(2):
        assert "Later commands use it" in run("calibrate", jobs).err
    assert len(list(data_folder.iterdir())) == 2  # the older one is not lost
    newest = dftcal.models()[0]
    assert newest.name.endswith("-2")
    assert newest.name in run("models").out
    rows = dftcal.correct(others)
    assert [r.corrected for r in rows] == [r.corrected for r in dftcal.correct(others, newest.file)]
    assert all(newest.name in row.message for row in rows)
    command_result = run("reaction", "CO2 + H2 -> CO + H2O", jobs, "--no-prefer-experiment")
    assert newest.name in command_result.out
    assert dftcal.load_model(newest.name).name == newest.name


def test_a_corrupt_user_calibration_is_named_and_skipped(root, run, data_folder):
    data_folder.mkdir()
    (data_folder / "my-level.json.gz").write_text("{")
    command_result = run("correct", root / "examples" / "water.json")
    assert command_result.status == 0
    assert "my-level.json.gz" in command_result.err


@pytest.mark.parametrize(
    ("name", "model", "measured"),
    [
        ("gaussian/ethane_link1", "b3lyp-6-31gd", -84.0),
        ("orca/water_b3lyp", "b3lyp-tzvp-orca", -241.8),
    ],
)
def test_the_bundled_calibrations_serve_the_real_outputs(shared, name, model, measured):
    (path,) = (shared / "outputs").glob(f"{name}*")
    (row,) = dftcal.correct(path)
    assert row == dftcal.correct(path, model)[0]
    assert row.lower < measured < row.upper < row.lower + 25


def test_a_small_basis_is_not_trusted_for_sulfur_dioxide():
    pytest.importorskip("pyscf")
    gas = ase.Atoms("OSO", [(1.2613, 0.742, 0), (0, 0, 0), (-1.2613, 0.742, 0)])
    (row,) = dftcal.correct(attach_energy(gas, "B3LYP/6-31G(d) [6D]"))
    assert row.status == "extrapolated"
    assert row.lower < -296.8 < row.upper


def test_single_points_calibrate_with_the_frequencies_of_another_level(root):
    from dftcal.inputs.results import read_results

    jobs = [entry.job for entry in read_results(root / "examples") if entry.job.multiplicity == 1]
    points = []
    for job in jobs:
        atoms = ase.Atoms(job.numbers, job.positions, info={"level": "made-up/basis"})
        atoms.info |= {"charge": job.charge, "multiplicity": 1}
        atoms.calc = SinglePointCalculator(
            atoms, energy=job.energy * ase.units.Hartree + len(atoms)
        )
        points.append(atoms)
    files = [
        path
        for path in (root / "examples").iterdir()
        if path.stem not in ("hydroxyl", "methyl", "oxygen")
    ]
    result = dftcal.calibrate([*files, *points])
    assert result.correction.card.level == "made-up/basis//B3LYP-D3(BJ)/def2-TZVP"
    assert [row.status for row in result.rows] == ["unused"] * len(files) + ["ok"] * len(points)
