import math
import shutil

import numpy as np
import pandas as pd
import pytest

import dftcal

SHIFT = "CO2 + H2 -> CO + H2O"
VALUES = {"CCO": -234.0, "COC": -184.0, "C=C": 52.0, "O": -240.0, "CC": -83.0, "CO": -200.0}
VALUES |= {"C": -74.0, "[H][H]": -1.0, "CCC": -104.0, "[NH4+]": 631.0, "N": -43.0, "[OH3+]": 599.0}


@pytest.fixture(scope="module")
def examples(root):
    return root / "examples"


def correct_table_reaction(equation, **options):
    return dftcal.reaction(equation, VALUES, "rmg-g4", input_unit="kJ/mol", **options)


def test_a_reaction_is_the_difference_of_its_species(examples):
    species = {row.name: row for row in dftcal.correct(examples, temperature=900)}
    signs = {"carbon_dioxide": -1, "hydrogen": -1, "carbon_monoxide": 1, "water": 1}
    (row,) = dftcal.reaction(SHIFT, examples, temperature=900, prefer_experiment=False)
    for column in ("raw", "corrected", "gibbs_raw", "gibbs"):
        expected = sum(sign * getattr(species[name], column) for name, sign in signs.items())
        assert getattr(row, column) == pytest.approx(expected)
    assert row.k == pytest.approx(math.exp(-row.gibbs / 8.314462618e-3 / 900))
    assert row.k_lower < 0.43 < row.k_upper  # JANAF
    assert sum(term.contribution for term in row.remaining) == pytest.approx(row.correction)


@pytest.mark.parametrize(
    "equation",
    [
        "carbon_dioxide + hydrogen <=> carbon_monoxide + WATER",
        "O=C=O + [H][H] → [C-]#[O+] + O",
        "CO2+H2=CO+H2O",
        "CO₂ + 1.0 H₂ = 1/2 CO + 0.5 CO + OH2",
    ],
)
def test_ways_to_write_one_equation(examples, equation):
    expected, row = dftcal.reaction([SHIFT, equation], examples)
    assert (row.corrected, row.uncertainty) == pytest.approx(
        (expected.corrected, expected.uncertainty)
    )


def test_co_is_a_formula_among_formulas_and_a_smiles_among_smiles(examples):
    smiles, mistyped, atom = dftcal.reaction(
        ["C=O + [H][H] -> CO", "CO + H2O -> CO2 + 3 H2", "H2 + O -> H2O"], examples
    )
    assert smiles.species[-1].startswith("methanol")
    assert "does not balance" in mistyped.message
    assert atom.species[1].startswith("O ([O], multiplicity 3)")


@pytest.mark.parametrize(
    ("formula", "smiles"),
    [
        ("CH3CH2OH", "CCO"),
        ("C2H5OH", "CCO"),
        ("HOCH2CH3", "CCO"),
        ("CH3OCH3", "COC"),
        ("(CH3)2O", "COC"),
    ],
)
def test_a_structural_formula_picks_its_isomer(formula, smiles):
    (row,) = correct_table_reaction(f"C2H4 + H2O -> {formula}")
    assert row.raw == pytest.approx(VALUES[smiles] - 52 + 240)
    others = {key: value for key, value in VALUES.items() if key != smiles}
    (row,) = dftcal.reaction(f"C2H4 + H2O -> {formula}", others, "rmg-g4", input_unit="kJ/mol")
    assert row.status == "refused"


@pytest.mark.parametrize(
    ("equation", "cause"),
    [
        ("C2H4 + H2O -> C2H6O", "ambiguous"),
        ("C2H4 -> C2H6", "the products have +2 H"),
        ("NH4+ + H2O -> NH3 + H2O + 1/2 H2", "-1 charge"),
        ("C2H2 + H2 -> C2H4", "'C2H2' is ambiguous"),
        ("C3H4 + H2 -> C3H6", "No input has the name, formula or SMILES 'C3H4'"),
        ("C2H4 + H2", "neither an equation nor a file"),
        ("-> C2H4", "neither an equation nor a file"),
        ("1/0 H2 -> H2", "No input"),
        (" + ".join(["H2"] * 30) + " -> 30 H2", "too many terms"),
    ],
)
def test_refusals(equation, cause):
    (row,) = correct_table_reaction(equation)
    assert (row.status, row.corrected) == ("refused", None)
    assert cause in row.message


def test_ions():
    (row,) = correct_table_reaction("NH3+H3O+ -> NH4+ + H2O")
    assert row.raw == pytest.approx(631 - 240 + 43 - 599)
    assert row.gibbs is None


def test_a_cycle_gives_zero():
    rows = correct_table_reaction(
        ["C=C + H2O -> CCO", "CCO -> COC", "COC -> C=C + H2O", "CCO -> CCO"]
    )
    assert sum(row.corrected for row in rows) == pytest.approx(0, abs=1e-9)
    assert (rows[-1].corrected, rows[-1].uncertainty) == (0, 0)
    assert not rows.stoichiometry.sum(axis=0).any()


def test_shared_fragments_cancel_in_value_and_in_variance():
    (row,) = dftcal.reaction(
        "CCCCCCCCC + CCCCCCCC -> CCCCCCCCCC + CCCCCCC",
        {"C" * n: -43.0 - 20.6 * n for n in range(7, 11)},
        "ppe1694-g4",
        input_unit="kJ/mol",
        prefer_experiment=False,
    )
    assert {"C-C", "C-H", "C-C-C"} <= set(row.cancelled)
    (pooling,) = row.remaining
    assert ("pooling" in pooling.fragment, abs(row.correction) < 1) == (True, True)
    assert row.correction == pytest.approx(pooling.contribution, abs=1e-9)


def test_the_verdict_on_the_raw_value(examples):
    assert dftcal.reaction("2 H2 + O2 -> 2 H2O", examples)[0].raw_trusted == "no"
    assert dftcal.reaction("H2O -> H2O", examples)[0].raw_trusted == "yes"


@pytest.mark.parametrize("prefer_experiment", [False, True])
def test_samples_follow_the_intervals_and_covariance(examples, prefer_experiment):
    rows = dftcal.reaction(SHIFT, examples, temperature=700, prefer_experiment=prefer_experiment)
    (row,) = rows
    for quantity, low, high in (
        ("enthalpy", row.lower, row.upper),
        ("gibbs", row.gibbs_lower, row.gibbs_upper),
    ):
        samples = rows.species.sample(200_000, quantity)
        changes = samples @ rows.stoichiometry[0]
        assert np.mean((low < changes) & (changes < high)) == pytest.approx(0.95, abs=0.004)
        covariance = rows.species.covariance(quantity)
        assert np.cov(samples.T) == pytest.approx(covariance, abs=0.1 * covariance.max())


def test_experiment_is_taken_by_default_and_marked(examples):
    (row,) = dftcal.reaction(SHIFT, examples)
    assert row.corrected == pytest.approx(41.15, abs=0.05)  # JANAF
    assert row.uncertainty < 0.15
    assert row.k == pytest.approx(math.exp(-28.62 / 2.47896), rel=0.1)  # JANAF
    assert all("experiment" in text or "reference state" in text for text in row.species)


def test_the_lowest_conformer_is_used(examples, tmp_path, edited_example):
    def raise_energy(record):
        record["properties"]["return_energy"] += 0.002

    edited_example("methanol", raise_energy, to="a_high")
    for name in ("methanol", "hydrogen", "formaldehyde"):
        shutil.copy(examples / f"{name}.json", tmp_path)
    (row,) = dftcal.reaction("CH2O + H2 -> CH3OH", tmp_path)
    assert row.corrected == pytest.approx(
        dftcal.reaction("CH2O + H2 -> CH3OH", examples)[0].corrected
    )
    assert "lowest conformer of 2" in row.message


def test_stereoisomers_are_not_conformers():
    values = {"C/C=C/C": -11.0, "C/C=C\\C": -7.0}
    good, ambiguous = dftcal.reaction(
        ["C/C=C\\C -> C/C=C/C", "CC=CC -> C/C=C/C"], values, "rmg-g4", input_unit="kJ/mol"
    )
    assert good.corrected == pytest.approx(-4)
    assert "ambiguous" in ambiguous.message


def test_mixed_levels_are_refused(root, examples):
    inputs = [
        examples / f"{name}.json" for name in ("hydrogen", "carbon_dioxide", "carbon_monoxide")
    ]
    (row,) = dftcal.reaction(SHIFT, [*inputs, root / "tests/data/recipes/pbe0/water.json"])
    assert "levels are mixed" in row.message


def test_a_refused_species_gives_its_cause():
    table = pd.DataFrame(
        {"smiles": ["C=C", "[H][H]", "CC"], "calculated (kJ/mol)": [52, 0, "failed"]}
    )
    assert (
        "'failed' is not a number"
        in dftcal.reaction("C2H4 + H2 -> C2H6", table, "rmg-g4")[0].message
    )


def test_a_file_of_equations(run, examples, tmp_path):
    (tmp_path / "steps.txt").write_text(f"# steps\n\n{SHIFT}  # shift\nH2 -> O2\n")
    result = run("reaction", tmp_path / "steps.txt", examples, "--format", "csv")
    assert (result.status, [row["status"] for row in result.rows]) == (1, ["ok", "refused"])
    assert "steps.txt, line 4" in result.rows[1]["message"]
    assert "does not cancel" in run("reaction", tmp_path / "steps.txt", examples).out


def test_where_selects_the_rows(run, tmp_path):
    rows = [(smiles, VALUES[smiles], "mine") for smiles in ("C=C", "[H][H]", "CC")]
    table = pd.DataFrame([*rows, ("CC", -86.0, "other")], columns=["smiles", "calculated", "run"])
    table.to_csv(tmp_path / "values.csv", index=False)
    options = "--model", "rmg-g4", "--input-unit", "kJ/mol", "--format", "csv"
    equation = "C2H4 + H2 -> C2H6"
    result = run("reaction", equation, tmp_path / "values.csv", "--where", "run=mine", *options)
    assert float(result.rows[0]["raw"]) == -83 - 52 + 1


def test_a_refused_methanol_does_not_hide_carbon_monoxide():
    table = pd.DataFrame({"smiles": ["C=O", "CO"], "calculated (kJ/mol)": [-109.0, "failed"]})
    decomposition, hydrogenation = dftcal.reaction(
        ["CH2O -> CO + H2", "CH2O + H2 -> CH3OH"], table, "rmg-g4"
    )
    assert decomposition.corrected == pytest.approx(-110.5 + 109.2, abs=0.3)  # ATcT
    assert "'failed' is not a number" in hydrogenation.message
