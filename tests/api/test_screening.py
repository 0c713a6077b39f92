"""Values that conflict with other evidence, and states that a correction has not learned."""

import numpy as np
import pandas as pd
import pytest

import dftcal

# ΔfH(298.15 K) in kJ/mol, rounded, from the Active Thermochemical Tables.
MEASURED = {"C": -74.5, "CC": -84.0, "CCC": -105.0, "C=C": 52.4, "CO": -201.0, "CCO": -235.0}
MEASURED |= {"CC=O": -165.5, "c1ccccc1": 83.1, "COC": -184.0, "C=O": -109.2}


def correct_values(values, model="ppe1694-g4", **options):
    return dftcal.correct(values, model, input_unit="kJ/mol", **options)


def test_a_value_far_from_its_measurement_is_suspect(run, tmp_path):
    rows = dftcal.correct(
        MEASURED | {"CCO": -210.0}, "ppe1694-g4", input_unit="kJ/mol", explain=True
    )
    assert [row.smiles for row in rows if row.status != "ok"] == ["CCO"]
    (row,) = [row for row in rows if row.status == "suspect"]
    assert row.corrected == pytest.approx(-210, abs=3)
    unpooled = row.corrected - next(t for t in row.explanation if "pooling" in t[0]).contribution
    assert f"is {unpooled:.1f}" in row.message
    assert f"{row.experiment:.1f}" in row.message
    (tmp_path / "t.csv").write_text("smiles,calculated (kJ/mol)\nCCO,-210\n")
    assert run("correct", tmp_path / "t.csv", "--model", "ppe1694-g4").status == 1


def test_a_few_outliers_affect_only_their_rows():
    rows = correct_values(MEASURED | {"CCO": -210.0, "CC": -44.0, "C=C": 25.0})
    assert [row.status for row in rows].count("suspect") == 3
    assert [row.status for row in rows].count("ok") == len(MEASURED) - 3


def test_a_table_by_another_route_is_refused_entirely_in_every_command():
    shifted = {s: value + 10.0 * len(dftcal.to_species(s).numbers) for s, value in MEASURED.items()}
    shifted |= {"CCCCCCCCC(C)CO": -380.0}
    rows = correct_values(shifted)
    assert {(row.status, row.corrected) for row in rows} == {("refused", None)}
    assert "another route" in rows[-1].message
    (row,) = dftcal.reaction("CCO -> COC", shifted, "ppe1694-g4", input_unit="kJ/mol")
    assert (row.status, "another route" in row.message) == ("refused", True)


def test_the_verdict_on_a_table_reaches_every_batch():
    shifted = [(s, v + 10.0 * len(dftcal.to_species(s).numbers)) for s, v in MEASURED.items()]
    table = pd.DataFrame([("C" * 12, -290.0)] * 3000 + shifted, columns=["smiles", "calculated"])
    assert {row.status for row in correct_values(table)} == {"refused"}


def test_one_wrong_table_leaves_the_other():
    wrong = {smiles: value / 4.184 for smiles, value in MEASURED.items()}
    assert [row.status for row in correct_values([wrong, MEASURED])] == ["refused"] * 10 + [
        "ok"
    ] * 10


@pytest.mark.needs("cases/tables/wrong_route.csv")
def test_the_public_table_on_another_route(shared):
    rows = dftcal.correct(shared / "cases/tables/wrong_route.csv", "rmg-pbe0")
    assert {row.status for row in rows} == {"refused"}


@pytest.mark.parametrize(
    ("data", "column", "model"),
    [("rmg", "b3lyp2023/def2tzvp", "rmg-b3lyp-d3bj"), ("ppe1694", "PBE", "ppe1694-pbe")],
)
def test_right_tables_are_seldom_suspect(shared, data, column, model):
    table = pd.read_csv(shared / "data" / data / "enthalpies.csv").dropna(subset=column)
    statuses = [row.status for row in dftcal.correct(table, model, calculated=column)]
    assert "refused" not in statuses
    assert statuses.count("suspect") < 0.01 * len(table)


@pytest.mark.needs("cases/tables/right_but_refused.csv")
def test_a_right_value_for_an_odd_molecule_is_given(shared):
    rows = dftcal.correct(shared / "cases/tables/right_but_refused.csv", "ppe1694-g4")
    for row, expected in zip(rows, (429, 276), strict=True):
        assert row.lower < expected < row.upper


@pytest.mark.needs("cases/tables/acetic_acid_anti.xyz")
def test_a_higher_conformer_is_named(shared):
    pytest.importorskip("tblite")
    (row,) = dftcal.compute(shared / "cases/tables/acetic_acid_anti.xyz", records=None)
    assert (row.status, "conformer" in row.message) == ("suspect", True)


@pytest.mark.needs("cases/tables/excited_states.csv")
def test_excited_states_are_within_their_intervals(shared):
    pytest.importorskip("tblite")
    table = pd.read_csv(shared / "cases/tables/excited_states.csv")
    rows = dftcal.compute(table, records=None)
    assert [row.multiplicity for row in rows] == table.multiplicity.tolist()
    for row, expected in zip(rows, table.true_kJ_mol, strict=True):
        assert (row.status, row.lower < expected < row.upper) == ("extrapolated", True)


def test_anions_without_diffuse_functions():
    pytest.importorskip("pyscf")
    (row,) = dftcal.compute("[OH-]", "B3LYP/6-31G(d) [6D]", records=None)
    assert row.lower < -139.05 < row.upper  # ATcT
    assert "diffuse" in row.message


def test_a_fitted_anion_holds_its_measurement(shared):
    table = pd.read_csv(shared / "data/rmg/enthalpies.csv").query("smiles in ['[OH-]', '[NH2-]']")
    rows = dftcal.correct(table, "rmg-b3lyp-d3bj", calculated="b3lyp2023/def2tzvp", unit="kcal/mol")
    assert all(
        r.lower < expected < r.upper for r, expected in zip(rows, table.reference, strict=True)
    )


@pytest.mark.needs("cases/tables/gpaw_nox.xyz")
def test_a_doublet_is_new_to_a_calibration_that_has_only_a_triplet(root, shared):
    model = dftcal.calibrate(root / "data/gpaw/calibration.xyz")
    for row in dftcal.correct(shared / "cases/tables/gpaw_nox.xyz", model):
        assert row.status == ("extrapolated" if row.multiplicity == 2 else "ok")
        assert row.lower < row.experiment < row.upper


@pytest.mark.parametrize("temperature", [298.15, 1000])
def test_elements_in_their_reference_states_are_zero(root, temperature):
    files = [root / f"examples/{name}.json" for name in ("hydrogen", "oxygen")]
    for row in dftcal.correct(files, temperature=temperature, explain=True):
        assert (row.corrected, row.uncertainty, row.gibbs, row.gibbs_uncertainty) == (0, 0, 0, 0)
        assert sum(term.contribution for term in row.explanation) == pytest.approx(-row.raw)
    assert row.entropy == pytest.approx({298.15: 205.15, 1000: 243.58}[temperature], abs=0.02)


def test_only_the_reference_state_is_zero():
    table = pd.DataFrame(
        [("N#N", 1, 2.0), ("[Ar]", 1, 0.3), ("O=O", 1, 110.0), ("BrBr", 1, 20.0)],
        columns=["smiles", "multiplicity", "calculated"],
    )
    assert [row.corrected == 0 for row in correct_values(table)] == [True, True, False, False]
    values = {"N#N": 2.0, "[H][H]": -1.0, "N": -43.0}
    (row,) = dftcal.reaction(
        "1/2 N2 + 3/2 H2 -> NH3", values, "ppe1694-g4", input_unit="kJ/mol", prefer_experiment=False
    )
    alone = correct_values({"N": -43.0})[0]
    assert (row.corrected, row.uncertainty) == pytest.approx((alone.corrected, alone.uncertainty))


def test_an_enantiomer_has_less_entropy_than_its_racemate():
    pytest.importorskip("tblite")
    enantiomer, racemate = dftcal.compute(["F[C@H](Cl)Br", "FC(Cl)Br"], records=None)
    assert racemate.entropy - enantiomer.entropy == pytest.approx(8.31446 * np.log(2), abs=0.02)
    assert ("racemate" in enantiomer.message, "racemate" in racemate.message) == (False, True)


def test_a_residual_force_widens_the_interval_by_its_energy(root):
    from dataclasses import replace

    from dftcal.api.corrected_values import build_corrected_rows
    from dftcal.chemistry.formation import Conditions
    from dftcal.inputs.results import read_results

    (entry,) = read_results(root / "examples/water.json")
    jobs = [replace(entry.job, relaxation_energy=hartree) for hartree in (0.0, 0.001)]
    converged, unconverged = build_corrected_rows(
        [entry.replace(job=job) for job in jobs], [], Conditions(), "hartree"
    )
    assert unconverged.uncertainty - converged.uncertainty == pytest.approx(0.001)


@pytest.mark.needs("cases/tables/cages_and_carbenes.csv")
def test_every_cage_and_carbene_is_within_its_interval(shared):
    pytest.importorskip("tblite")
    table = pd.read_csv(shared / "cases/tables/cages_and_carbenes.csv")
    for row, expected in zip(dftcal.compute(table, records=None), table.true_kJ_mol, strict=True):
        assert row.lower < expected < row.upper, row.name


def test_ranking_the_levels_allows_for_an_unusual_state():
    ground_state, excited = (
        next(row for row in dftcal.rank_levels(table) if row.method == "rmg-g4")
        for table in (pd.DataFrame({"smiles": ["C=O"], "mult": [n]}) for n in (1, 3))
    )
    assert (ground_state.status, excited.status) == ("ok", "extrapolated")
    assert excited.uncertainty > 30 > ground_state.uncertainty


def test_stereoisomers_hold_their_own_measurements():
    values = {"C/C=C/C": -11.0, "C/C=C\\C": -4.0}
    (row,) = dftcal.reaction("C/C=C/C -> C/C=C\\C", values, "ppe1694-g4", input_unit="kJ/mol")
    assert row.corrected == pytest.approx(7)
    assert row.lower < 3.85 < row.upper  # ATcT
