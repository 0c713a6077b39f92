"""An unfitted level of theory, conditioned on the user's jobs. Energies are in kJ/mol.

Each species' true value has a flat prior, and is observed up to three times: by the other evidence,
by its calculation, and by a measurement. A calculation has free element terms too. The errors of
the first two have a part that the species share, and all three have heavy-tailed residuals.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dftcal.core.calculation import Floats
from dftcal.inference.dense import DensePosterior
from dftcal.inference.hyperparameters import Hyperparameters, LogVariances, fit_hyperparameters
from dftcal.inference.linear_model import Observations, Query, condition
from dftcal.inference.matrices import factorize_covariance, is_in_span
from dftcal.inference.outliers import find_outliers

_ROUND_COUNT = 5
# The standard deviation of the prior on the log factor on the level's variances.
_FACTOR_DEVIATION = 1.0
# A job is an outlier if its held-out residual exceeds the margin plus the score times its scale.
_OUTLIER_MARGIN = 15.0
_OUTLIER_SCORE = 5.0


class EvidenceSource(NamedTuple):
    """Values, the covariance of their correlated errors, and the variance of their residuals."""

    values: Floats
    covariance: Floats
    residual_variances: Floats


class ProjectEstimate(NamedTuple):
    """The posterior of each species, without its own measurement.

    Attributes
    ----------
    values, scale_matrix
        The estimates, and the joint scale matrix of their errors.
    energy_shares
        The weight of each species' calculated value in its estimate.
    is_outlier
        Whether the job conflicts with the others. Its value is then not pooled, only corrected.
    """

    values: Floats
    scale_matrix: Floats
    energy_shares: Floats
    is_outlier: np.ndarray


def estimate_project(
    elements: Floats,
    calculated: EvidenceSource,
    evidence: EvidenceSource,
    measured: Floats,
    noise: Floats,
) -> ProjectEstimate:
    """Combine calculated values, other evidence, and measurements with the variances `noise`.

    `measured` is NaN for a species without a measurement.
    """
    size, is_measured = len(measured), np.isfinite(measured)
    identity, elements = np.eye(size), elements[:, elements.any(axis=0)]
    # The rows are the evidence, the measurements and last the jobs.
    first_job = size + is_measured.sum()
    design = np.zeros((first_job + size, 2 * size))
    design[:size, :size] = factorize_covariance(evidence.covariance)
    design[first_job:, size:] = factorize_covariance(calculated.covariance)
    observations = Observations(
        sparse.csr_array(design),
        np.c_[
            np.vstack([identity, identity[is_measured], identity]),
            np.pad(elements, ((first_job, 0), (0, 0))),
        ],
        np.r_[evidence.values, measured[is_measured], calculated.values],
        np.zeros(first_job + size),
    )
    weights = _build_prior(np.ones(2 * size), size)
    variances = np.r_[
        evidence.residual_variances, noise[is_measured], calculated.residual_variances
    ]
    posterior, outliers = _reject_outliers(observations, weights, variances, first_job)

    truths = np.eye(size, size + elements.shape[1])
    query = Query(sparse.csr_array((size, 0)), truths, np.empty(0, dtype=int))
    values, scale_matrix = truths @ posterior.fixed_weights, posterior.compute_covariance(query)
    joint_variances = np.diag(scale_matrix).copy()
    is_outlier = np.isin(first_job + np.arange(size), list(outliers))
    covariance = evidence.covariance + np.diag(posterior.observations.noise_variances[:size])
    shares = np.ones(size)
    precision = posterior.precision[:size, first_job:]
    shares[~is_outlier] = -np.einsum("ij,ji->i", covariance[~is_outlier], precision)

    variances, rows = joint_variances.copy(), np.flatnonzero(is_measured & ~is_outlier)
    residuals, held_out_variances = (
        part[size:first_job][~is_outlier[is_measured]] for part in posterior.leave_one_out()
    )
    values[rows], variances[rows] = measured[rows] - residuals, held_out_variances
    shares[rows] *= held_out_variances / joint_variances[rows]
    for row, (residual, variance) in outliers.items():
        values[row - first_job] += residual
        variances[row - first_job] = max(variance, variances[row - first_job])
    np.fill_diagonal(scale_matrix, variances)
    return ProjectEstimate(values, scale_matrix, shares.clip(0, 1).round(12), is_outlier)


def _build_prior(variances: Floats, first_level_index: int) -> LogVariances:
    """Return a prior with one unknown factor on the `variances` from `first_level_index` on."""
    is_of_level = np.arange(len(variances))[:, None] >= first_level_index
    return LogVariances(
        np.log(variances), is_of_level.astype(float), np.zeros(1), np.full(1, _FACTOR_DEVIATION)
    )


def _reject_outliers(
    observations: Observations, weights: LogVariances, variances: Floats, first_job: int
) -> tuple[DensePosterior, dict[int, tuple[float, float]]]:
    """Return the posterior without the jobs that conflict, and each one's residual and variance."""
    residuals, all_rows = _build_prior(variances, first_job), np.arange(len(variances))

    @cache
    def fit_without(*excluded: int) -> tuple[np.ndarray, Hyperparameters]:
        rows = np.delete(all_rows, list(excluded))
        selected = observations.select_rows(rows), weights, residuals.select_rows(rows)
        return rows, fit_hyperparameters(*selected, DensePosterior, _ROUND_COUNT)

    def condition_without(suspects: list[int]) -> DensePosterior:
        _, learned = fit_without(*suspects)
        normal = observations.add_noise(residuals.compute_variances(learned.residual_parameters))
        return condition(learned.prior_variances, normal, DensePosterior)

    margins = np.where(all_rows >= first_job, _OUTLIER_MARGIN, np.inf)
    outliers = find_outliers(condition_without, margins, _OUTLIER_SCORE)
    rows, learned = fit_without(*outliers)
    remaining = observations.select_rows(rows).add_noise(learned.residual_variances)
    posterior = condition(learned.prior_variances, remaining, DensePosterior)
    for row, (_, variance) in outliers.items():  # again, now without the other outliers
        design, fixed_design, value, _ = observations.select_rows(np.array([row]))
        if is_in_span(fixed_design, posterior.fixed_basis)[0]:
            outliers[row] = (value - posterior.predict(design, fixed_design))[0], variance
    return posterior, outliers
