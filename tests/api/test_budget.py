import json
import math

import pandas as pd
import pytest

import dftcal


@pytest.mark.parametrize("options", [{}, {"temperature": 1200}, {"unit": "eV"}])
def test_the_components_add_up_to_the_interval(root, options):
    for row in dftcal.correct(root / "examples", explain=True, **options):
        variance = sum(component.variance for component in row.uncertainty_budget)
        assert 1.96 * variance**0.5 == pytest.approx(row.uncertainty, rel=0.003), row.name


@pytest.mark.parametrize(
    ("smiles", "multiplicity", "value", "options", "name"),
    [
        ("C=O", 3, 190.0, {"model": "rmg-g4"}, "unusual spin state"),
        ("[OH-]", 1, -30.0, {"model": "pbe-svp"}, "anion without diffuse functions"),
        ("[Cl]", 2, 120.0, {"model": "rmg-g4"}, "measured value"),
        ("CCO", 1, -230.0, {"level": "TPSSh/def2-TZVP"}, "unfitted level"),
    ],
)
def test_a_large_component_names_the_cause(smiles, multiplicity, value, options, name):
    table = pd.DataFrame({"smiles": [smiles], "mult": multiplicity, "calculated": value})
    (row,) = dftcal.correct(table, input_unit="kJ/mol", explain=True, **options)
    assert name in [component.name for component in row.uncertainty_budget[:2]]


def test_the_command_shows_the_budget_in_every_format(root, run, tmp_path):
    job, report = root / "examples" / "methanol.json", tmp_path / "report.html"
    (record,) = json.loads(run("correct", job, "--explain", "--format", "json").out)
    first = record["uncertainty_budget"][0]
    assert first["variance"] > 0
    (row,) = run("correct", job, "--explain", "--format", "csv").rows
    assert row["uncertainty_budget"].startswith(f"{first['name']} = ")
    assert first["advice"] in run("correct", job, "--explain", "--report", report).out
    assert first["name"] in report.read_text(encoding="utf-8")
    assert "uncertainty_budget" not in run("correct", job, "--format", "csv").rows[0]


def test_the_components_of_a_rate_add_up_to_its_interval(root, run):
    arguments = "CH4 + OH -> CH3 + H2O", [root / "examples", root / "data" / "saddle_points"]
    rows = dftcal.rate(*arguments, temperature=[300, 2000], explain=True)
    for row in rows:
        variances = {component.name: component.variance for component in row.uncertainty_budget}
        half_width = math.log(row.k_upper / row.k)
        assert 1.96 * sum(variances.values()) ** 0.5 == pytest.approx(half_width)
        # The 95% quantile of Student's t with four degrees of freedom is 2.776.
        theory_half_width = 1.96 * variances["recrossing and anharmonicity"] ** 0.5
        assert theory_half_width == pytest.approx(2.776 * 0.15, rel=1e-3)
    assert rows[0].uncertainty_budget[0].name == "barrier height"
    assert "barrier height" in run("rate", arguments[0], *arguments[1], "--explain").out
    assert "barrier height" not in run("rate", arguments[0], *arguments[1]).out


@pytest.mark.parametrize("options", [{}, {"temperature": 1200, "prefer_experiment": False}])
def test_the_components_of_a_reaction_add_up_to_its_intervals(root, options):
    (row,) = dftcal.reaction(
        "CH4 + H2O -> CH3OH + H2", root / "examples", unit="eV", explain=True, **options
    )
    for budget, half_width in (
        (row.uncertainty_budget, row.uncertainty),
        (row.gibbs_uncertainty_budget, row.gibbs_uncertainty),
    ):
        variance = sum(component.variance for component in budget)
        assert 1.96 * variance**0.5 == pytest.approx(half_width, rel=0.003)
    names = {component.name for component in row.uncertainty_budget}
    predicted = {"predicted formation enthalpies", "heat content"}
    assert names == (predicted if options else {"measured value"})


def test_a_reaction_without_frequencies_has_no_budget_for_its_gibbs_energy(run, tmp_path):
    table = tmp_path / "values.csv"
    table.write_text("smiles,calculated (kJ/mol)\nC=CC,20\nCCC,-104\n", encoding="utf-8")
    text = run("reaction", "C=CC + H2 -> CCC", table, "--model", "rmg-g4", "--explain").out
    assert "The interval of ΔrH" in text
    assert "The interval of ΔrG" not in text
