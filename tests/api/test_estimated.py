"""Levels that nobody has fitted. The examples are real jobs, here renamed to another level."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import dftcal
from dftcal.chemistry import level_estimation
from dftcal.core.level import Level
from dftcal.core.level_traits import EXACT, classify_level
from dftcal.model.level_similarity import compute_relative_variance
from dftcal.model.project import EvidenceSource, estimate_project


@pytest.fixture(scope="module")
def renamed(root, tmp_path_factory):
    directory = tmp_path_factory.mktemp("renamed")
    for path in (root / "examples").glob("*.json"):
        record = json.loads(path.read_text())
        record["model"]["basis"] = "cc-pvtz"
        (directory / path.name).write_text(json.dumps(record))
    return directory


def test_every_job_gets_a_value_that_holds_its_measurement(renamed, run):
    result = run("correct", renamed, "--format", "csv")
    assert result.status == 0
    for row in result.rows:
        assert row["status"] == ("ok" if row["name"] in ("hydrogen", "oxygen") else "estimated")
        assert float(row["lower"]) <= float(row["experiment"]) <= float(row["upper"]), row["name"]


def test_a_single_job_is_uninformative_and_its_row_says_so(renamed, edited_example):
    def reduce_energy(record):
        record["model"]["basis"] = "cc-pvtz"
        record["properties"]["return_energy"] -= 0.01

    (row,), (other,) = map(
        dftcal.correct, (renamed / "methanol.json", edited_example("methanol", reduce_energy))
    )
    assert (row.status, row.energy_share) == ("estimated", 0)
    assert "your energy says nothing" in row.message
    assert row.corrected == pytest.approx(other.corrected)
    pooled_row = next(
        candidate for candidate in dftcal.correct(renamed) if candidate.name == "methanol"
    )
    assert pooled_row.energy_share > 0.05
    assert pooled_row.uncertainty < row.uncertainty


def test_its_own_measurement_never_enters_a_value(renamed, monkeypatch):
    before, measured = dftcal.correct(renamed), level_estimation.find_measured_enthalpy

    def get_enthalpy_except_methanol(species):
        return None if species.formula == "CH4O" else measured(species)

    monkeypatch.setattr(level_estimation, "find_measured_enthalpy", get_enthalpy_except_methanol)
    for first, second in zip(before, dftcal.correct(renamed), strict=True):
        if first.name == "methanol":  # it enters only through the heavy tails
            assert first.corrected == pytest.approx(second.corrected, abs=0.1)


def test_a_model_for_another_level_is_still_refused(renamed):
    (row,) = dftcal.correct(renamed / "water.json", "rmg-b3lyp-d3bj")
    assert (row.status, "never applied to another level" in row.message) == ("refused", True)


def test_a_reaction_and_an_export_need_no_correction(renamed):
    (row,) = dftcal.reaction("CO + 2 H2 -> CH3OH", renamed, prefer_experiment=False)
    assert (row.status, row.lower < -90.2 < row.upper) == ("estimated", True)  # ATcT
    assert row.raw == pytest.approx(dftcal.reaction(row.reaction, "examples")[0].raw, abs=1.5)
    assert sum(term.contribution for term in row.remaining) == pytest.approx(row.correction)
    exported = dftcal.export(renamed, "cantera")
    assert (len(exported.names), exported.refused) == (12, [])


def test_conditioning_is_that_of_a_normal_model():
    """Against the closed form, with a wide prior instead of the flat one."""
    rng = np.random.default_rng(0)
    elements, factors = rng.integers(1, 5, (6, 2)).astype(float), rng.normal(size=(2, 6, 6))
    level_matrix, structure_matrix = factors[0] @ factors[0].T, factors[1] @ factors[1].T
    residuals, noise_variances = rng.normal(size=6) * 3, np.full(6, 1e-6)
    estimate = estimate_project(
        elements,
        EvidenceSource(residuals + elements @ [500, -9000], level_matrix, noise_variances),
        EvidenceSource(np.zeros(6), structure_matrix, noise_variances),
        np.full(6, np.nan),
        np.full(6, np.inf),
    )

    def compute_max_deviation(factor):  # it chooses the factor on the level's variance itself
        gain = structure_matrix @ np.linalg.inv(
            structure_matrix + factor * level_matrix + 1e5 * elements @ elements.T
        )
        exact = np.r_[
            gain @ residuals,
            np.diag(gain).clip(0, 1),
            np.diag(structure_matrix - gain @ structure_matrix),
        ]
        return np.abs(
            exact - np.r_[estimate.values, estimate.energy_shares, np.diag(estimate.scale_matrix)]
        ).max()

    assert minimize_scalar(compute_max_deviation, bounds=(0.2, 10), method="bounded").fun < 1e-3


@pytest.mark.parametrize(
    ("text", "family", "dispersion", "is_low_accuracy"),
    [
        ("CCSD(T)-F12b/cc-pVTZ-F12//B2PLYP-D3(BJ)/def2-TZVP", EXACT, True, False),
        ("G4(MP2)", EXACT, True, False),
        ("wB97X-D/def2-TZVP", "b97", True, False),
        ("CAM-B3LYP/6-31+G(d,p)", "lyp", False, True),
        ("M06-2X/6-311++G(3df,2p)", "minnesota", True, False),
        ("RPBE/PAW 400 eV", "pbe", False, False),
        ("HF/def2-TZVP", "", False, True),
    ],
)
def test_the_kind_of_a_level(text, family, dispersion, is_low_accuracy):
    traits = classify_level(Level.parse(text))
    assert (traits.family, traits.has_dispersion) == (family, dispersion)
    assert (compute_relative_variance(traits) > 1) == is_low_accuracy


@pytest.mark.needs("cases/tables/vasp_38_gases.csv")
def test_bad_energies_are_detected_and_affect_no_others(shared):
    table = shared / "cases/tables/vasp_38_gases.csv"
    rows = dftcal.correct(table, quantity="electronic-energy", level="PBE-D3/PAW 450 eV")
    # The amine's energy is 4.8 eV above that of its isomer trimethylamine.
    wrong = {"propane-2-thiol", "formamide", "propan-2-amine"}
    assert {row.name for row in rows if row.status != "estimated"} == wrong
    for row in rows:
        if row.experiment is not None and row.name not in wrong:
            assert abs(row.corrected - row.experiment) < row.uncertainty, row.name


@pytest.mark.needs("cases/tables/vasp_38_gases.csv")
def test_a_table_of_totals_gets_gibbs_energies_and_is_refused_in_a_wrong_unit(shared):
    table = pd.read_csv(shared / "cases/tables/vasp_38_gases.csv").iloc[:14]
    (row,) = dftcal.reaction("ethanol -> DME", table, quantity="electronic-energy")
    assert row.gibbs_lower < 55.3 < row.gibbs_upper  # CRC Handbook
    assert len(dftcal.export(table, "cantera", quantity="electronic-energy").names) == 14
    table = table.set_axis(["name", "smiles", "calculated (hartree)"], axis=1)
    rows = dftcal.correct(table, quantity="electronic-energy")
    assert {row.status for row in rows} == {"refused"}


@pytest.mark.needs("cases/arkane")
def test_coupled_cluster_on_dft_geometries_with_restricted_open_shells(shared):
    directory = shared / "cases/arkane/rate"
    (row,) = dftcal.reaction("CH4 + NH2 -> CH3 + NH3", directory, prefer_experiment=False)
    assert row.level.startswith("CCSD(T)-F12")
    assert (row.status, row.lower < -10.6 < row.upper) == ("estimated", True)  # ATcT
    assert abs(row.corrected - row.raw) < 1


def test_a_measured_species_needs_no_job(root):
    jobs = [root / "examples" / name for name in ("methane.json", "methyl.json", "methanol.json")]
    bond, shift, unknown = dftcal.reaction(
        ["CH4 -> CH3 + H", "CH3OH -> CO + 2 H2", "2 CH3OH -> C2H6O + H2O"], jobs
    )
    assert (bond.corrected, bond.raw) == (pytest.approx(439.0, abs=0.3), None)  # ATcT
    assert shift.gibbs_lower < 25.1 < shift.gibbs_upper  # CRC Handbook
    assert "No input has" in unknown.message


def test_a_stated_level_is_checked_against_the_rows_and_the_model():
    table = pd.DataFrame({"smiles": ["CCO"], "calculated": [-235.0], "unit": "kJ/mol"})
    assert "--level" in dftcal.correct(table)[0].message
    assert dftcal.correct(table, level="G4")[0].status == "estimated"
    assert dftcal.correct(table, "rmg-g4", level="CBS-QB3")[0].status == "refused"
    assert dftcal.correct(table.assign(level="PBE/def2-SVP"), level="G4")[0].status == "refused"
