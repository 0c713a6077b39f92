import math
import shutil

import numpy as np
import pandas as pd
import pytest

import dftcal

# Invented values: two conformers of butane, and what it is made from.
ROWS = [
    ("anti", "CCCC", -126.0),
    ("gauche", "CCCC", -123.2),
    ("gauche_mirror", "CCCC", -123.2),
    ("ethane", "CC", -83.0),
    ("ethene", "C=C", 52.0),
]
TABLE = pd.DataFrame(ROWS, columns=["name", "smiles", "calculated (kJ/mol)"])


@pytest.mark.parametrize("prefer_experiment", [True, False])
@pytest.mark.parametrize("options", [{"model": "rmg-g4"}, {"level": "TPSSh/def2-TZVP"}])
def test_named_conformers_keep_their_computed_difference(options, prefer_experiment):
    equations = ["anti -> gauche", "gauche -> ethane + ethene", "ethane + ethene -> anti"]
    rows = dftcal.reaction(equations, TABLE, prefer_experiment=prefer_experiment, **options)
    assert (rows[0].raw, rows[0].corrected) == pytest.approx((2.8, 2.8))
    assert rows[0].lower < 0.598 * 4.184 < rows[0].upper  # ACONF's coupled-cluster gap
    assert 0.5 < rows[0].uncertainty < 5
    assert sum(row.corrected for row in rows) == pytest.approx(0, abs=1e-9)
    assert rows[1].uncertainty > rows[2].uncertainty


def test_samples_of_conformers_share_their_error():
    rows = dftcal.reaction("anti -> gauche", TABLE, "rmg-g4", prefer_experiment=False)
    differences = rows.species.sample(20_000, seed=0) @ rows.stoichiometry[0]
    assert np.quantile(differences, [0.025, 0.975]) == pytest.approx(
        [rows[0].lower, rows[0].upper], abs=0.3
    )


def test_a_formula_means_the_lowest_conformer():
    by_formula, by_name = dftcal.reaction(
        ["C4H10 -> ethane + ethene", "anti -> ethane + ethene"], TABLE, "rmg-g4"
    )
    assert by_formula.corrected == by_name.corrected


def test_equal_energies_do_not_give_a_zero_interval():
    (row,) = dftcal.reaction("gauche -> gauche_mirror", TABLE, "rmg-g4")
    assert row.corrected == 0
    assert row.uncertainty > 0.5


def test_one_input_on_both_sides_is_refused():
    (row,) = dftcal.reaction("anti -> CCCC", TABLE, "rmg-g4")
    assert row.status == "refused"
    assert "Both sides are the same: anti" in row.message


@pytest.mark.parametrize(("name", "smiles_or_formula"), [("methanol", "CH3OH"), ("hydrogen", "H2")])
def test_two_jobs_of_a_rigid_molecule(root, tmp_path, edited_example, name, smiles_or_formula):
    def raise_energy(record):
        record["properties"]["return_energy"] += 0.001

    edited_example(name, raise_energy, to="higher")
    for other in ("methanol", "hydrogen", "formaldehyde"):
        shutil.copy(root / "examples" / f"{other}.json", tmp_path)
    equation = "CH2O + H2 -> CH3OH"
    equations = [
        f"{name} -> higher",
        equation,
        equation.replace(f" {smiles_or_formula}", " higher"),
    ]
    compared, by_formula, by_name = dftcal.reaction(equations, tmp_path, temperature=600)
    assert (compared.corrected, compared.gibbs) == pytest.approx((2.6255, 2.6255), abs=1e-3)
    assert compared.k == pytest.approx(math.exp(-2625.5 / 8.31446 / 600), rel=1e-3)
    assert min(compared.uncertainty, compared.gibbs_uncertainty) > 0.5
    assert by_name.corrected == by_formula.corrected


@pytest.mark.needs("cases/species")
@pytest.mark.parametrize("prefer_experiment", [True, False])
def test_folding_hexane(shared, prefer_experiment):
    pytest.importorskip("tblite")
    (row,) = dftcal.reaction(
        "hexane_extended -> hexane_folded",
        sorted((shared / "cases" / "species").glob("hexane_*.xyz")),
        prefer_experiment=prefer_experiment,
        unit="kcal/mol",
    )
    assert row.raw == pytest.approx(3.1, abs=0.15)
    assert row.lower < 1.25 < row.upper  # ACONF's coupled-cluster gap
    assert row.raw_trusted != "yes"
