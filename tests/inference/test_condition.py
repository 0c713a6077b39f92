"""Conditioning, against scikit-learn's Gaussian process and against closed forms."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from dftcal.inference.dense import DensePosterior
from dftcal.inference.iterative import IterativeSolver
from dftcal.inference.linear_model import Observations, Query, condition

ROW_COUNT, COLUMN_COUNT, WIDE_PRIOR = 80, 120, 1e6


@pytest.fixture(scope="module")
def problem():
    random = np.random.default_rng(0)
    design = random.poisson(0.2, (ROW_COUNT + 20, COLUMN_COUNT)).astype(float)
    fixed_design = random.integers(1, 6, (ROW_COUNT + 20, 3)).astype(float)
    variances, noise = random.uniform(0.2, 3, COLUMN_COUNT), random.uniform(0.1, 1, ROW_COUNT)
    values = design @ random.normal(0, variances**0.5) + fixed_design @ [5, -2, 1]
    values = values[:ROW_COUNT] + random.normal(0, noise**0.5)
    design = sparse.csr_array(design)
    observations = Observations(design[:ROW_COUNT], fixed_design[:ROW_COUNT], values, noise)
    query = Query(design[ROW_COUNT:], fixed_design[ROW_COUNT:], np.arange(COLUMN_COUNT))
    return variances, observations, query


def predict_with_scikit_learn(variances, observations, query):
    """A linear kernel, with a wide prior in place of the flat one."""

    def build_features(rows):
        return np.c_[rows.design.toarray() * variances**0.5, rows.fixed_design * WIDE_PRIOR**0.5]

    process = GaussianProcessRegressor(
        DotProduct(1e-9), alpha=observations.noise_variances, optimizer=None
    )
    process.fit(build_features(observations), observations.values)
    return process.predict(build_features(query), return_cov=True)


def test_the_dense_solver_matches_scikit_learn(problem):
    variances, observations, query = problem
    means, covariance = predict_with_scikit_learn(*problem)
    posterior = condition(variances, observations, DensePosterior)
    assert posterior.predict(*query[:2]) == pytest.approx(means, abs=1e-4)
    assert posterior.compute_covariance(query) == pytest.approx(covariance, abs=1e-3)
    assert posterior.compute_variances(query) == pytest.approx(np.diag(covariance), rel=1e-4)


@pytest.mark.parametrize("exact_column_count", [10, 1000])
@pytest.mark.parametrize("is_sparse", [True, False])
def test_the_iterative_solver_matches_scikit_learn(problem, exact_column_count, is_sparse):
    variances, observations, query = problem
    means, covariance = predict_with_scikit_learn(*problem)
    if not is_sparse:
        observations = observations._replace(design=observations.design.toarray())
    solver = IterativeSolver(np.random.default_rng(0), 2000, exact_column_count, 1e-5)
    posterior = condition(variances, observations, solver)
    assert posterior.predict(*query[:2]) == pytest.approx(means, abs=2e-3)
    assert posterior.compute_variances(query) == pytest.approx(np.diag(covariance), rel=0.12)
    expected, _ = condition(variances, problem[1], DensePosterior).leave_one_out()
    assert posterior.leave_one_out()[0] == pytest.approx(expected, rel=0.12, abs=0.01)


def test_leaving_out_matches_a_fit_without_the_rows(problem):
    variances, observations, _ = problem
    groups = np.r_[0, 0, 0, np.arange(3, ROW_COUNT)]
    residuals, left_out = condition(variances, observations, DensePosterior).leave_one_out(groups)
    for rows in ([0, 1, 2], [7]):
        test = observations.select_rows(np.array(rows))
        training = observations.select_rows(np.delete(np.arange(ROW_COUNT), rows))
        means, covariance = predict_with_scikit_learn(variances, training, test)
        assert residuals[rows] == pytest.approx(test.values - means, abs=1e-3)
        assert left_out[rows] == pytest.approx(np.diag(covariance), rel=1e-3)


def test_a_row_that_alone_determines_a_fixed_weight_is_not_predicted(problem):
    variances, observations, _ = problem
    fixed_design = np.c_[observations.fixed_design, np.eye(ROW_COUNT)[4]]
    observations = observations._replace(fixed_design=fixed_design)
    residuals, _ = condition(variances, observations, DensePosterior).leave_one_out()
    assert np.flatnonzero(np.isnan(residuals)).tolist() == [4]


def test_huge_fixed_weights_cost_no_digits(problem):
    variances, observations, _ = problem
    values = observations.values + observations.fixed_design @ [1e6, -3e5, 2e6]
    first, second = (
        condition(variances, rows, DensePosterior).weights
        for rows in (observations, observations._replace(values=values))
    )
    assert second == pytest.approx(first, abs=1e-7)


def test_sums_share_the_residuals_of_their_items():
    """A measured A and a precise B - A give B, however little the features say."""
    stoichiometry, no_features = sparse.csr_array([[1.0, 0], [-1, 1]]), sparse.csr_array((2, 0))
    observations = Observations.from_sums(
        stoichiometry, no_features, np.empty((2, 0)), np.array([10.0, 3.0]), np.array([0.04, 0.01])
    )
    posterior = condition(np.full(2, 1e6), observations, DensePosterior)
    assert posterior.weights == pytest.approx([10, 13], abs=1e-4)
    query = Query(sparse.csr_array([[0.0, 1]]), np.empty((1, 0)), np.arange(2))
    assert posterior.compute_variances(query) == pytest.approx([0.05], rel=1e-3)


def test_shapes_that_differ_are_refused(problem):
    variances, observations, _ = problem
    with pytest.raises(ValueError, match="differ in their shapes"):
        condition(variances[1:], observations, DensePosterior)
