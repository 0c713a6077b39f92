"""Pooling, against closed forms and simulations, and what a user sees of it."""

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy import integrate, stats

import dftcal
from dftcal.chemistry import correcting
from dftcal.chemistry.estimates import POOLING
from dftcal.fragments.counts import count_fragments
from dftcal.inference.student import QUANTILE_95
from dftcal.model.detailed_descriptors import DETAILED_DESCRIPTORS
from dftcal.model.pooling import PoolingSources, compute_interval_variances, pool_estimates
from dftcal.model.schema import PoolingParameters
from dftcal.model.structure import load_structure_estimate
from scripts.building.rescaling import HeldOutErrors, fit_pooling

ZERO_SLOPES = [0.0] * len(DETAILED_DESCRIPTORS)
UNCORRELATED_POOLING = PoolingParameters(
    calculation_slopes=ZERO_SLOPES,
    tails=4.0,
    correlation=0.0,
    doubt=1e9,
    slopes=ZERO_SLOPES,
    floor_slopes=ZERO_SLOPES,
)


def build_sources(calculation, structure):
    calculation, structure = np.broadcast_arrays(np.atleast_1d(calculation), structure)
    descriptors = np.zeros((len(structure), len(DETAILED_DESCRIPTORS)))
    descriptors[:, 0] = 1
    return PoolingSources(descriptors, calculation**2.0, structure**2.0)


@pytest.mark.parametrize("difference", [1.0, 8.0, 30.0, 150.0])
def test_the_pooled_value_is_the_mean_under_two_student_errors(difference):
    def compute_density(truth):
        return stats.t.pdf(truth, 4, 0, 3) * stats.t.pdf(truth, 3, difference, 5)

    total, first = (
        integrate.quad(
            lambda x, n=n: x**n * compute_density(x), -500, 700, points=[0, difference], epsabs=0
        )[0]
        for n in (0, 1)
    )
    (share,) = pool_estimates(
        UNCORRELATED_POOLING, build_sources(3, 5), np.array([difference])
    ).shares
    assert share == pytest.approx(first / total / difference, abs=0.02)


def test_a_precise_calculation_dominates_a_conflict_and_infinite_variance_has_no_weight():
    shares = pool_estimates(
        UNCORRELATED_POOLING, build_sources(3, [5, 5, np.inf]), np.array([1.0, 200.0, 200.0])
    ).shares
    assert shares[1] < shares[0] / 10
    assert pool_estimates(UNCORRELATED_POOLING, build_sources(3, np.inf), np.array([200.0]))[
        :2
    ] == (
        0,
        pytest.approx(9, rel=1e-3),
    )


def test_a_correlated_estimate_adds_less():
    independent, correlated = (
        pool_estimates(
            replace(UNCORRELATED_POOLING, correlation=value), build_sources(3, 5), np.ones(1)
        )
        for value in (0, 0.5)
    )
    assert correlated.shares < independent.shares / 1.5


def test_what_is_learned_from_simulated_errors_holds_on_others():
    rng = np.random.default_rng(0)
    scales = rng.uniform(2, 6, (2, 4000))
    normal = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 4000).T
    calculation_errors, structure_errors = (
        scales * normal * np.sqrt([[4], [3]] / rng.chisquare([[4], [3]], (2, 4000)))
    )
    observed_errors, differences = (
        calculation_errors + rng.normal(0, 2, 4000),
        calculation_errors - structure_errors,
    )
    first, second = slice(2000), slice(2000, None)
    training_sources = build_sources(
        scales[0, first] / 2, scales[1, first]
    )  # it claims half its true error
    held_out = HeldOutErrors(
        training_sources,
        differences[first],
        calculation_errors[first],
        observed_errors[first],
        np.full(2000, "all"),
    )
    pooling = fit_pooling(UNCORRELATED_POOLING, held_out)
    assert pooling.correlation == pytest.approx(0.35, abs=0.08)
    test_sources = build_sources(scales[0, second] / 2, scales[1, second])
    pooled = pool_estimates(pooling, test_sources, differences[second])
    errors = np.abs(observed_errors[second] - pooled.shares * differences[second])
    widths = QUANTILE_95 * np.sqrt(compute_interval_variances(pooling, test_sources, pooled))
    assert errors.mean() < 0.92 * np.abs(observed_errors[second]).mean()
    assert 0.935 < np.mean(errors <= widths) < 0.97


def predict_from_structure(*smiles):
    counts = count_fragments([dftcal.to_species(text) for text in smiles], detailed=True)
    return load_structure_estimate().predict(counts)


@pytest.mark.parametrize(
    ("higher", "lower", "measured"),
    [  # kJ/mol, from the CRC Handbook
        ("C/C=C\\C", "C/C=C/C", 4.3),
        ("CC/C=C\\CC", "CC/C=C/CC", 6.8),
        ("Cl/C=C/Cl", "Cl/C=C\\Cl", 0.4),
    ],
)
def test_the_estimate_knows_cis_from_trans(higher, lower, measured):
    first, second = predict_from_structure(higher, lower).values
    assert first - second == pytest.approx(measured, abs=4.184)


def test_the_estimate_puts_the_isomer_with_an_axial_methyl_group_higher():
    axial = "C[C@H]1CCCC[C@H]1C", "C[C@@H]1CCC[C@@H](C)C1", "C[C@H]1CC[C@@H](C)CC1"
    equatorial = "C[C@@H]1CCCC[C@H]1C", "C[C@H]1CCC[C@@H](C)C1", "C[C@H]1CC[C@H](C)CC1"
    assert (
        predict_from_structure(*axial).values > predict_from_structure(*equatorial).values + 0.5
    ).all()


def test_the_estimate_is_narrow_where_there_are_many_rows_and_wide_for_a_new_cage():
    typical, cage, metal = (
        predict_from_structure(text) for text in ("CCCCC(C)CO", "C1C23CC12C3", "Cl[Ti](Cl)(Cl)Cl")
    )
    assert typical.variances < 3**2 < 15**2 < cage.variances
    assert np.isnan(metal.values)


def correct_rows(rows, **options):
    table = pd.DataFrame(rows, columns=["smiles", "calculated"])
    return dftcal.correct(table, "ppe1694-b3lyp", input_unit="kJ/mol", **options)


def test_the_explanation_sums_with_its_line_for_the_pooling():
    (row,) = correct_rows([("CC(C)CC(=O)CCO", -380.0)], explain=True)
    terms = {term.fragment: term.contribution for term in row.explanation}
    assert sum(terms.values()) == pytest.approx(row.correction)
    difference = predict_from_structure(row.smiles).values[0] - (row.corrected - terms[POOLING])
    assert terms[POOLING] == pytest.approx((1 - row.energy_share) * difference)
    assert 0 < row.energy_share < 1


def test_a_value_does_not_depend_on_other_molecules_even_with_the_same_fragments():
    rows = [("CCCCCC(C)CCCCCCC", -210.0), ("CCCCCCC(C)CCCCCC", -222.0), ("CCO", -220.0)]
    for together, row in zip(correct_rows(rows), rows, strict=True):
        (alone,) = correct_rows([row])
        assert (together.corrected, together.upper) == pytest.approx((alone.corrected, alone.upper))


@pytest.mark.parametrize("batch", [1, 10_000])
def test_conformers_and_stereoisomers_keep_their_computed_differences(monkeypatch, batch):
    monkeypatch.setattr(correcting, "_BATCH_ATOMS", batch)
    rows = [("CC/C=C/CCO", -165.0), ("CCO", -220.0), ("OCC/C=C/CC", -161.5)]
    rows.append(("CC/C=C\\CCO", -157.0))
    lowest, _, conformer, isomer = correct_rows(rows)
    assert lowest.corrected == pytest.approx(correct_rows(rows[:1])[0].corrected)
    assert conformer.corrected - lowest.corrected == pytest.approx(3.5)
    assert isomer.corrected - lowest.corrected == pytest.approx(8)


def test_an_outlier_does_not_shift_the_other_conformers():
    outlier, inlier = correct_rows([("CC(C)CC(=O)CCO", -600.0), ("CC(C)CC(=O)CCO", -390.0)])
    assert outlier.status == "suspect"
    assert inlier.corrected == pytest.approx(
        correct_rows([("CC(C)CC(=O)CCO", -390.0)])[0].corrected
    )


def test_a_calibration_on_another_scale_is_not_pooled(made_up_table):
    shifted = made_up_table.assign(reference=made_up_table.reference + 60)
    shifted = shifted[shifted.smiles.str.len() > 6]
    model = dftcal.calibrate(shifted.assign(calculated=shifted.calculated + 60))
    (row,) = dftcal.correct({"CCCCCCCCC=O": -265.0}, model, input_unit="kJ/mol")
    assert (row.energy_share, row.status) == (1, "ok")
