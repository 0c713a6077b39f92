"""Fitting a fragment model: the priors on its variances, and the record of what is learned."""

from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.fragments.families import TRAITS
from dftcal.inference.dense import DensePosterior
from dftcal.inference.hyperparameters import (
    Hyperparameters,
    LogVariances,
    Solver,
    fit_hyperparameters,
)
from dftcal.inference.linear_model import Observations, Posterior, condition
from dftcal.inference.matrices import solve_least_squares
from dftcal.inference.outliers import update_variance_factors
from dftcal.model.fitting import subsampling
from dftcal.model.fragment_model import DenseModel
from dftcal.model.schema import GaussianProcessParameters, Weights

_ROUND_COUNT = 6
_REWEIGHTING_ROUND_COUNT = 2
# Normal priors on the log variances, relative to the variance that element terms leave.
_FAMILY_MEAN = -3.5
_FAMILY_DEVIATION = 2.0
_TRAIT_DEVIATION = 1.0
_RESIDUAL_MEAN = -2.0
_RESIDUAL_DEVIATION = 2.0
_RESIDUAL_SLOPES = (0.7, 1.0, 0.0, 0.0, 0.0)  # larger molecules and ions are expected to be noisier
_MIN_VARIANCE = 1e-4  # (kJ/mol)²


class WeightFit(NamedTuple):
    """Hyperparameters and the posterior under them, for the rows in this `order`."""

    hyperparameters: Hyperparameters
    posterior: Posterior
    order: np.ndarray

    def leave_one_out(self, groups: np.ndarray) -> tuple[Floats, Floats]:
        """Return `Posterior.leave_one_out`, in the rows' original order."""
        rows = np.argsort(self.order)
        residuals, variances = self.posterior.leave_one_out(groups[self.order])
        return residuals[rows], variances[rows]

    def get_solution(self) -> dict[str, list[float]]:
        """Return `extract_solution`, in the rows' original order."""
        return extract_solution(self.posterior, np.argsort(self.order))


def extract_solution(
    posterior: Posterior, rows: np.ndarray | slice = slice(None)
) -> dict[str, list[float]]:
    """Return a posterior's solution for some `rows`, as `GaussianProcessParameters` saves it."""
    offsets = posterior.fixed_weights[posterior.observations.fixed_design.any(axis=0)]
    return {
        "element_weights": offsets.tolist(),
        "noise_variances": posterior.observations.noise_variances[rows].tolist(),
        "dual_weights": posterior.dual[rows].tolist(),
    }


def fit_weights(
    counts: Counts,
    y: Floats,
    stated_variances: Floats,
    weights: LogVariances,
    residuals: LogVariances,
    solver: Solver = DensePosterior,
) -> WeightFit:
    """Learn the variances from a subsample, and then the heavy tails and weights from every row.

    `solver` is for the rows beyond the subsample, if there are any.
    """
    order = subsampling.order_rows(counts, y)
    rows = order[: subsampling.MAX_SUBSAMPLE_ROWS]
    observations = Observations(counts.matrix, counts.elements, y, stated_variances)
    learned = fit_hyperparameters(
        observations.select_rows(rows),
        weights,
        residuals.select_rows(rows),
        DensePosterior,
        _ROUND_COUNT,
    )
    observations = observations.select_rows(order)
    if len(rows) == len(y):
        solver = DensePosterior
    else:
        typical_variances = residuals.compute_variances(learned.residual_parameters)[order]
        factors = np.r_[learned.factors, np.ones(len(y) - len(rows))]
        for _ in range(_REWEIGHTING_ROUND_COUNT):  # the subsample's rows keep their exact factors
            noisy = observations.add_noise(typical_variances * factors)
            posterior = condition(learned.prior_variances, noisy, solver)
            factors[len(rows) :] = update_variance_factors(posterior, typical_variances, factors)[
                len(rows) :
            ]
        learned = learned._replace(typical_variances=typical_variances, factors=factors)
    observations = observations.add_noise(learned.residual_variances)
    return WeightFit(learned, condition(learned.prior_variances, observations, solver), order)


def fit_process(
    counts: Counts, y: Floats, stated_variances: Floats, solver: Solver = DensePosterior
) -> tuple[DenseModel, WeightFit]:
    """Fit a model to `y` without a calibration prior. The model stores only the subsample.

    Parameters
    ----------
    counts, y
        The species and their values in kJ/mol.
    stated_variances
        The known variance of each value, which is added to its residual's.
    """
    log_variance = estimate_log_variance(counts, y)
    families, weights = build_family_prior(counts, log_variance + _FAMILY_MEAN, _FAMILY_DEVIATION)
    slopes = np.pad(_RESIDUAL_SLOPES, (0, counts.descriptors.shape[1] - len(_RESIDUAL_SLOPES) - 1))
    residuals = LogVariances(
        np.zeros(len(y)),
        counts.descriptors,
        np.r_[log_variance + _RESIDUAL_MEAN, slopes],
        np.r_[_RESIDUAL_DEVIATION, np.ones(len(slopes))],
    )
    noise = stated_variances + 1e-6 * np.exp(log_variance)
    fit = fit_weights(counts, y, noise, weights, residuals, solver)
    solution, all_weights = fit.get_solution(), None
    rows = fit.order[: subsampling.MAX_SUBSAMPLE_ROWS]
    if len(rows) < len(y):
        all_weights = Weights(fragments=counts.fragments, values=fit.posterior.weights.tolist())
        solution["noise_variances"] = [solution["noise_variances"][row] for row in rows]
        solution["dual_weights"] = [0.0] * len(rows)
        counts = counts.select_rows(rows)
    parameters = fit.hyperparameters.weight_parameters.tolist()
    process = GaussianProcessParameters(
        family_log_variances=dict(zip(families, parameters, strict=False)),
        other_log_variance=log_variance + _FAMILY_MEAN,
        trait_slopes=parameters[len(families) :],
        noise_slopes=fit.hyperparameters.residual_parameters.tolist(),
        all_weights=all_weights,
        **solution,
    )
    return DenseModel(counts, process), fit


def estimate_log_variance(counts: Counts, y: Floats) -> float:
    """Return the log variance of the residuals of `y` from least-squares element terms."""
    residuals = y - counts.elements @ solve_least_squares(counts.elements, y)
    return float(np.log(max(float(np.mean(residuals**2)), _MIN_VARIANCE)))


def build_family_prior(
    counts: Counts, log_variance: float, deviation: float
) -> tuple[list[str], LogVariances]:
    """Return the families, and a prior in which each gives its species this `log_variance`."""
    families, codes = np.unique(
        [fragment.family for fragment in counts.fragments], return_inverse=True
    )
    membership = np.eye(len(families))[codes]
    norms = counts.matrix.power(2) @ membership
    mean_norms = norms.sum(axis=0) / (norms > 0).sum(axis=0)
    return families.tolist(), LogVariances(
        np.zeros(len(codes)),
        np.hstack([membership, [fragment.traits for fragment in counts.fragments]]),
        np.r_[log_variance - np.log(mean_norms), np.zeros(len(TRAITS))],
        np.array([deviation] * len(families) + [_TRAIT_DEVIATION] * len(TRAITS)),
    )
