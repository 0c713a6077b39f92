import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dftcal
from dftcal.inference.student import compute_probability
from dftcal.published.comparison.statistics import compute_error_statistics


def build_long_table(errors):
    """Return synthetic values with these errors, by property and method."""
    rows = [
        (f"s{system}", name, method, 10 + system - error, 10 + system)
        for (name, method), values in errors.items()
        for system, error in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["system", "property", "method", "calculated", "reference"])


@pytest.fixture
def reversed_table():
    """X is good for more systems in each property, but never in both."""
    return build_long_table(
        {
            ("a", "X"): [0] * 10 + [2] * 10,
            ("b", "X"): [2] * 10 + [0] * 10,
            ("a", "Y"): [0] * 8 + [2] * 12,
            ("b", "Y"): [0] * 8 + [2] * 12,
            ("a", "Z"): [2] * 20,
            ("b", "Z"): [0] * 20,
        }
    )


def test_the_best_for_each_is_the_worst_for_both(reversed_table):
    result = dftcal.compare(reversed_table, {"A": 1, "b": 1}, given="a")
    actual = [
        [row[key] for key in ("method", "p_a", "p_b", "p_all", "p_given")] for row in result.rows
    ]
    assert actual == [["Y", 0.4, 0.4, 0.4, 1.0], ["X", 0.5, 0.5, 0, 0], ["Z", 0, 1, 0, None]]
    assert result.verdict[0].startswith("Choose Y")
    assert "clearly ahead" in result.verdict[1]  # 8 to 0 has p = 0.008
    assert any("reverses: X beats Y" in line for line in result.verdict)
    assert any("Z never got a right" in line for line in result.verdict)
    # Brown, Cai and DasGupta's closed form for 8 of 20.
    assert (result.rows[0]["p_all_lower"], result.rows[0]["p_all_upper"]) == pytest.approx(
        (0.2183, 0.6140), abs=1e-4
    )


def test_wide_tables_give_the_same_as_a_long_one(reversed_table, tmp_path, run):
    reversed_table.to_csv(tmp_path / "long.csv", index=False)
    for name, rows in reversed_table.groupby("property"):
        wide = rows.pivot(index=["system", "reference"], columns="method", values="calculated")
        wide.assign(fold=1, note="x").to_csv(tmp_path / f"{name}.csv", sep=";")
    options = (
        "--tolerance",
        "a=1",
        "--tolerance",
        "b=10%",
        "--where",
        "method=x",
        "--where",
        "METHOD=Y",
    )
    first = run("compare", tmp_path / "long.csv", *options, "--format", "csv")
    second = run("compare", tmp_path / "a.csv", tmp_path / "b.csv", *options, "--format", "csv")
    assert first.rows == second.rows
    assert list(first.rows[0])[:4] == ["method", "p_a", "p_b", "p_all"]
    assert [row["p_b"] for row in first.rows] == ["0.9", "0.5"]  # 10% is 2 from the 11th on
    assert (first.status, "Choose Y" in first.err) == (0, True)


def test_all_are_judged_on_the_same_systems(reversed_table, tmp_path, run):
    table = reversed_table.query("not (method == 'Z' and property == 'b')").astype(str)
    table.loc[0, "calculated"], table.loc[21, "calculated"] = "", "1.2.3"
    table.to_csv(tmp_path / "t.csv", index=False)
    result = run("compare", tmp_path / "t.csv", "--tolerance", "a=1", "--tolerance", "b=1")
    assert result.status == 1
    assert "On 18 systems" in result.out
    for expected in ("no b: Z", "missing a with X: s0", "missing b with X: s1"):
        assert expected in result.out
    assert "row 23: '1.2.3' is not a number" in result.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "one --tolerance"),
        ({"tolerances": {"c": 1}}, "no property 'c'"),
        ({"tolerances": {"a": "-1"}}, "not a tolerance"),
        ({"tolerances": {"a": "3pm"}}, "gives no unit"),
        ({"tolerances": {"a": "3pm"}, "input_unit": "eV"}, "cannot be turned into"),
        ({"tolerances": {"a": 1}, "given": "a"}, "no property to ask"),
        ({"tolerances": {"a": 1}, "where": {"method": "W"}}, "No row has method=w"),
        ({"tolerances": {"a": 1}, "in_sample": True}, "--corrected"),
    ],
)
def test_bad_options(reversed_table, options, cause):
    with pytest.raises(dftcal.DftcalError, match=cause):
        dftcal.compare(reversed_table, **options)


def test_two_values_for_one_system_are_refused(reversed_table):
    table = pd.concat([reversed_table, reversed_table[:1].assign(calculated=3)])
    with pytest.raises(dftcal.DftcalError, match="row 1 and row 121 give different"):
        dftcal.compare(table, {"a": 1})


def test_brackets_in_a_header_are_a_unit_only_if_they_can_be():
    table = pd.DataFrame({"Ref (eV)": [1, 2], "CCSD(T)": [1, 2], "G4 (meV)": [1100, 2100]})
    assert [(r["method"], round(r["mue"], 9)) for r in dftcal.compare(table).rows] == [
        ("CCSD(T)", 0),
        ("G4", 0.1),
    ]


def test_an_index_names_the_systems_and_a_column_of_errors_is_no_method():
    values = {"expt": [1.0, 2, 3], "PBE": [1.1, 2.2, 3.1], "expt err": [0.1] * 3, "sigma": [1] * 3}
    first = pd.DataFrame(values, index=["Si", "Ge", "C"])
    second = first.assign(PBE=[1.0, 2, 9])[::-1]
    result = dftcal.compare({"a": first, "b": second}, tolerances={"a": 0.15, "b": 0.15})
    assert "Choose PBE" in result.verdict[0]
    assert "1 of 3 systems" in result.verdict[0]  # only Si
    assert len(result.verdict) == 1


def test_a_row_of_means_is_no_system():
    table = pd.DataFrame({"": ["Si", "Ge", "MAE"], "expt": [1.2, 0.7, 0], "PBE": [0.6, 0.0, 0.65]})
    result = dftcal.compare(table)
    assert (result.data.systems, "summary" in result.notes[0]) == (["Ge", "Si"], True)


def test_the_bootstrap_is_that_of_a_plain_loop():
    errors = np.random.default_rng(1).standard_t(3, (40, 3)).round(1)
    statistics = compute_error_statistics(errors, resamples=50)
    rng = np.random.default_rng(0)
    samples = []
    for magnitudes in np.abs(errors[rng.integers(40, size=(50, 40))]):
        differences = magnitudes[:, 0] - magnitudes[:, 1]
        gini = np.abs(magnitudes[:, :1] - magnitudes[:, 0]).sum() / (
            2 * 40 * 40 * magnitudes[:, 0].mean()
        )
        q95 = stats.mstats.hdquantiles(magnitudes[:, 0], [0.95])[0]
        samples.append(
            [
                q95,
                gini,
                np.mean(differences < 0),
                differences[differences > 0].mean(),
                *stats.rankdata(magnitudes.mean(0)),
            ]
        )
    actual = [statistics.scalars[name].uncertainty[0] for name in ("q95", "gini")]
    actual += [statistics.sip.uncertainty[0, 1], statistics.loss.uncertainty[0, 1]]
    assert actual == pytest.approx(np.std(samples, axis=0, ddof=1)[:4])
    assert statistics.ranking @ [1, 2, 3] == pytest.approx(np.mean(samples, axis=0)[4:], abs=0.02)


def test_the_probability_of_a_small_error_is_student_s():
    ratios = np.array([0.1, 1, 2.776, 30])
    assert compute_probability(ratios) == pytest.approx(2 * stats.t.cdf(ratios, 4) - 1)


def test_levels_are_ranked_only_within_their_references(run):
    result = run("compare", "--for", "CCO", "C=C + [H][H] -> CC", "C[SiH3]", "--format", "csv")
    rows = pd.DataFrame(result.rows).set_index("method")
    assert "same references" in result.err
    assert (rows.status["rmg-g4"], "never seen Si" in rows.message["rmg-g4"]) == ("refused", True)
    ranked = rows[rows["rank"] != ""].astype({"rank": int, "p_all": float, "p_mean": float})
    assert ranked.groupby("references")["rank"].min().tolist() == [1, 1, 1]
    assert (ranked.p_all <= ranked.p_mean).all()
    assert ranked["rank"]["ppe1694-g4"] < ranked["rank"]["ppe1694-pm6"]
    with pytest.raises(dftcal.DftcalError, match="does not balance"):
        dftcal.rank_levels("C=C -> CC")
