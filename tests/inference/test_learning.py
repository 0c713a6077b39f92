"""Hyperparameters, heavy tails and intervals, on seeded simulations and against SciPy."""

import numpy as np
import pytest
from scipy import sparse, stats

from dftcal.inference.dense import DensePosterior
from dftcal.inference.hyperparameters import LogVariances, fit_hyperparameters
from dftcal.inference.iterative import IterativeSolver
from dftcal.inference.linear_model import Observations, Query, condition
from dftcal.inference.outliers import find_outliers
from dftcal.inference.student import (
    QUANTILE_95,
    compute_probability,
    compute_quantile,
    compute_truncation_shift,
    draw_errors,
)

FAMILIES = np.repeat(np.eye(2), 100, axis=0)
DEVIATIONS, NOISE_SCALE = FAMILIES @ [3.0, 0.3], 0.5


def simulate_rows(row_count):
    random = np.random.default_rng(0)
    design = sparse.csr_array(random.poisson(0.1, (row_count, len(FAMILIES))).astype(float))
    values = design @ random.normal(0, DEVIATIONS) + 7
    values += NOISE_SCALE * random.standard_t(4, row_count)
    return Observations(design, np.ones((row_count, 1)), values, np.zeros(row_count))


def learn_variances(observations, solver=DensePosterior):
    row_count = len(observations.values)
    weights = LogVariances(np.zeros(len(FAMILIES)), FAMILIES, np.zeros(2), np.full(2, 3.0))
    residuals = LogVariances(np.zeros(row_count), np.ones((row_count, 1)), np.zeros(1), np.ones(1))
    return fit_hyperparameters(observations, weights, residuals, solver, 12)


@pytest.mark.parametrize("is_dense", [True, False])
def test_the_variances_are_recovered_and_the_intervals_hold(is_dense):
    rows = simulate_rows(2600)
    training, test = map(rows.select_rows, np.split(np.arange(2600), [600]))
    solver = DensePosterior if is_dense else IterativeSolver(np.random.default_rng(0), 32, 180)
    learned = learn_variances(training, solver)
    assert np.exp(learned.weight_parameters / 2) == pytest.approx([3.0, 0.3], rel=0.2)
    assert np.exp(learned.residual_parameters / 2) == pytest.approx([NOISE_SCALE], rel=0.2)
    noisy = training.add_noise(learned.residual_variances)
    posterior = condition(learned.prior_variances, noisy, solver)
    variances = posterior.compute_variances(Query(*test[:2], np.arange(len(FAMILIES))))
    scales = np.sqrt(variances + learned.typical_variances[0])
    is_covered = np.abs(test.values - posterior.predict(*test[:2])) < QUANTILE_95 * scales
    assert 0.94 < is_covered.mean() < 0.99


def test_heavy_tails_keep_an_outlier_from_moving_the_weights():
    clean = simulate_rows(400)
    spoiled = clean._replace(values=clean.values + 60 * np.eye(400)[3])
    weights = []
    for rows in (clean, spoiled):
        learned = learn_variances(rows)
        noisy = rows.add_noise(learned.residual_variances)
        weights.append(condition(learned.prior_variances, noisy, DensePosterior).weights)
    assert learned.factors.argmax() == 3
    assert np.abs(weights[1] - weights[0]).max() < 0.3


def test_outliers_are_found_worst_first_and_blame_no_sound_row():
    rows = simulate_rows(300).add_noise(np.full(300, 2 * NOISE_SCALE**2))
    rows.values[[5, 90, 200]] += [40, -900, 150]
    outliers = find_outliers(lambda _: condition(DEVIATIONS**2, rows, DensePosterior), 5.0, 5.0)
    assert list(outliers) == [90, 200, 5]
    assert outliers[5][0] == pytest.approx(40, abs=4)


def test_rows_that_only_check_each_other_are_outliers_together():
    fixed_design, values = np.repeat(np.eye(2), [4, 2], axis=0), np.array([0, 1, -1, 0, 5, 90.0])
    rows = Observations(sparse.csr_array((6, 0)), fixed_design, values, np.arange(1.0, 7))
    outliers = find_outliers(lambda _: condition(np.empty(0), rows, DensePosterior), 5.0, 5.0)
    assert set(outliers) == {4, 5}


@pytest.mark.parametrize("confidence_level", [0.01, 0.68, 0.95, 0.999])
def test_the_closed_forms_match_scipy(confidence_level):
    quantile = stats.t.ppf((1 + confidence_level) / 2, 4)
    assert compute_quantile(confidence_level) == pytest.approx(quantile)
    assert compute_probability(quantile) == pytest.approx(confidence_level)


@pytest.mark.parametrize("lower_bound", [-40.0, 3.0, 10.0, 25.0])
def test_the_truncated_mean_matches_scipy(lower_bound):
    expected = stats.t(4, loc=10, scale=6).expect(lb=lower_bound, conditional=True)
    assert 10 + compute_truncation_shift(10, 6, lower_bound) == pytest.approx(expected)


def test_joint_draws_follow_students_t():
    draws = draw_errors(np.array([[4.0, 3], [3, 4]]), 5000, np.random.default_rng(0))
    assert stats.kstest(draws @ [1, -1], stats.t(4, scale=2**0.5).cdf).pvalue > 0.01
