"""`dftcal compare` against the numbers that its papers print."""

import numpy as np
import pandas as pd
import pytest

import dftcal
from dftcal.published.comparison.statistics import compute_error_statistics

TOLERANCES = {"lattice_constant": "3pm", "bulk_modulus": 3}
COLUMNS = {"p_LC": "p_lattice_constant", "p_BM": "p_bulk_modulus"}
COLUMNS |= {"p_LC_and_BM": "p_all", "p_BM_given_LC": "p_given"}
# Here the paper counts two errors that are equal as a loss, of the size of a rounding error.
TIED = {("BOR2019", "PBE_SOL", "ML"), ("NAR2019", "wB97X-D", "ML")}
WHERE = {"subset": "calibration", "method": ["LDA", "PBEsol", "HISS"]}


@pytest.fixture(scope="module")
def crystals(shared):
    return pd.read_csv(shared / "data/crystals/pernot2015.csv")


def read_published_table(shared, number):
    table = pd.read_csv(shared / "data/crystals/civalleri2016_published.csv")
    return table[table.table == number].set_index("method")[list(COLUMNS)].rename(columns=COLUMNS)


def compute_probabilities(table, **options):
    result = dftcal.compare(table, TOLERANCES, given="lattice_constant", where=WHERE, **options)
    return result, result.to_frame().set_index("method").loc[WHERE["method"]]


@pytest.mark.needs("data/crystals/civalleri2016_published.csv")
def test_the_ties_explain_every_difference_from_table_1(shared, crystals):
    result, actual = compute_probabilities(crystals)
    assert actual.ties.sum() == 4
    assert (actual.loc["PBEsol", list(COLUMNS.values())[:3]] * 28).round().tolist() == [19, 10, 7]
    # The paper compares in binary floating point, where a tie may fall on either side.
    data, (limits, good, ties) = result.data, result.successes
    paper_successes = np.where(ties, np.abs(data.calculated - data.reference) <= limits, good)
    counts = np.array([*paper_successes.sum(axis=1), paper_successes.all(axis=0).sum(axis=0)])
    probabilities = pd.DataFrame(np.c_[counts.T / 28, counts[2] / counts[0]], data.methods)
    assert probabilities.loc[WHERE["method"]].to_numpy() == pytest.approx(
        read_published_table(shared, 1).to_numpy(), abs=0.005
    )
    assert any("reverses: HISS beats LDA" in line for line in result.verdict)


@pytest.mark.needs("data/crystals/civalleri2016_published.csv")
def test_table_2_is_in_sample(shared, crystals):
    expected = read_published_table(shared, 2)
    actual = compute_probabilities(crystals, corrected=True, in_sample=True)[1]
    assert actual[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=0.005)
    assert compute_probabilities(crystals, corrected=True)[1].p_all[1:].round(2).tolist() == [
        0.43,
        0.43,
    ]


def test_the_rank_correlations(crystals):
    actual = compute_probabilities(crystals)[1].rho_lattice_constant_bulk_modulus
    assert actual.tolist() == pytest.approx([-0.51, -0.24, -0.65], abs=0.005)


def test_no_unit_or_order_changes_a_result(crystals):
    factor = np.where(crystals.unit == "angstrom", 100, 10)
    values = ["calculated", "reference", "reference_uncertainty"]
    converted = crystals.assign(
        unit=crystals.unit.map({"angstrom": "pm", "GPa": "kbar", "eV": "eV"})
    )
    converted[values] = converted[values].mul(factor, axis=0)
    tolerances = {"lattice_constant": "0.03 Å", "bulk_modulus": "3GPa"}
    first, second = (
        dftcal.compare(table, tolerances).to_frame().set_index("method").sort_index()
        for table in (crystals, converted[::-1])
    )
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("name", ["PER2018", "BOR2019", "NAR2019"])
@pytest.mark.needs("data/error_sets/pernot2020_published.csv")
def test_pernot_and_savin_s_statistics(shared, name):
    directory = shared / "data/error_sets"
    result = dftcal.compare(directory / f"{name}_Data.csv")
    actual = result.to_frame().set_index("method")
    names = {"MG": "mean_gain", "ML": "mean_loss"}
    for row in (
        pd.read_csv(directory / "pernot2020_published.csv").query("dataset == @name").itertuples()
    ):
        column, last_digit = names.get(row.statistic, row.statistic.casefold()), 10.0**-row.decimals
        assert actual.index[0] == row.best_mue_method
        value = actual.loc[row.method, column]
        if (name, row.method, row.statistic) in TIED:
            pair = map(result.data.methods.index, (row.best_mue_method, row.method))
            noisy = compute_error_statistics(
                (result.data.reference - result.data.calculated)[0], None, 2
            )
            value = noisy.loss.value[tuple(pair)]
        assert value == pytest.approx(row.value, abs=0.501 * last_digit), row
        uncertainty = actual.loc[row.method, f"{column}_uncertainty"]
        if column == "msip":  # the paper gives the mean of the SIPs' uncertainties, not its own
            sip_uncertainties = result.statistics.sip.uncertainty[
                result.data.methods.index(row.method)
            ]
            uncertainty = sip_uncertainties.sum() / (len(sip_uncertainties) - 1)
        assert uncertainty == pytest.approx(
            row.uncertainty, abs=0.5 * last_digit + 0.15 * uncertainty
        ), row


@pytest.mark.parametrize("name", ["PER2018", "BOR2019", "NAR2019"])
def test_pernot_and_savin_s_statistics_of_2021(shared, name):
    directory = shared / "data/error_sets"
    actual = dftcal.compare(directory / f"{name}_Data.csv").to_frame().set_index("method")
    expected = pd.read_csv(directory / "pernot2021_published.csv").query("Dataset == @name")
    statistics = actual.loc[expected.Methods, ["mue", "mse", "rmsd", "q95", "gini"]]
    assert statistics.to_numpy() == pytest.approx(expected.iloc[:, 2:].to_numpy(), rel=6e-6)


def test_pernot_s_own_intervals_cover_what_he_found(crystals):
    covered = {"lattice_constant": [], "band_gap": []}
    for (name, _), rows in crystals.query("property in @covered").groupby(["property", "method"]):
        calibration, validation = (
            rows.query("subset == 'calibration'"),
            rows.query("subset == 'validation'"),
        )
        errors = calibration.reference - calibration.calculated
        line = dftcal.LinearCorrection().fit(
            calibration.calculated, errors, calibration.reference_uncertainty
        )
        residuals = (
            validation.reference - validation.calculated - line.predict(validation.calculated)
        )
        covered[name] += list(residuals.abs() < 2 * line.predict_deviation(validation.calculated))
    assert [round(np.mean(values), 2) for values in covered.values()] == [0.76, 0.96]
