"""Learning the variances of a linear model from its restricted marginal likelihood."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg
from threadpoolctl import ThreadpoolController

from dftcal.inference.linear_model import Observations, Posterior, condition
from dftcal.inference.matrices import Floats
from dftcal.inference.outliers import update_variance_factors

Solver = Callable[[Floats, Observations], Posterior]
# NumPy and SciPy each bring a BLAS, and their threads would only wait for each other.
limit_threads = partial(ThreadpoolController().limit, limits=1, user_api="blas")


class LogVariances(NamedTuple):
    """Log variances ``base + design @ parameters``, with a normal prior on each parameter."""

    base: Floats
    design: Floats
    means: Floats
    deviations: Floats

    def compute_variances(self, parameters: Floats | None = None) -> Floats:
        """Return the variances at some parameters, by default their prior means."""
        return np.exp(self.base + self.design @ (self.means if parameters is None else parameters))

    def select_rows(self, rows: np.ndarray) -> "LogVariances":
        """Return some of the variances."""
        return self._replace(base=self.base[rows], design=self.design[rows])

    def concatenate(self, other: "LogVariances") -> "LogVariances":
        """Return these variances and then the `other` ones, each with its own parameters."""
        return LogVariances(
            np.r_[self.base, other.base],
            scipy.linalg.block_diag(self.design, other.design),
            np.r_[self.means, other.means],
            np.r_[self.deviations, other.deviations],
        )


class Hyperparameters(NamedTuple):
    """The most probable parameters, and the variances that follow from them.

    Attributes
    ----------
    prior_variances, typical_variances
        Those of the weights, and of each row's residual before its heavy tails.
    factors
        What the heavy tails multiply each of the `typical_variances` by.
    """

    weight_parameters: Floats
    residual_parameters: Floats
    prior_variances: Floats
    typical_variances: Floats
    factors: Floats

    @property
    def residual_variances(self) -> Floats:
        """The variance that each row's residual adds to the noise."""
        return self.typical_variances * self.factors


def fit_hyperparameters(
    observations: Observations,
    weights: LogVariances,
    residuals: LogVariances,
    solver: Solver,
    round_count: int,
) -> Hyperparameters:
    """Fit the variances of the weights, and of heavy-tailed residuals beside the known noise.

    Each round takes one damped step of Fisher scoring with the average-information matrix (Gilmour,
    Thompson and Cullis, Biometrics 51, 1440, 1995), and one expectation step for the heavy tails.
    Those wait one round, for the variances to find their size.
    """
    split = len(weights.means)
    means = np.r_[weights.means, residuals.means]
    precisions = np.r_[weights.deviations, residuals.deviations] ** -2.0
    parameters, factors = means.copy(), np.ones(len(residuals.base))
    for round_index in range(round_count):
        variances = weights.compute_variances(parameters[:split])
        typical = residuals.compute_variances(parameters[split:])
        with limit_threads():
            posterior = condition(variances, observations.add_noise(typical * factors), solver)
            gradient, information = _differentiate(
                posterior, weights.design, residuals.design, typical * factors
            )
        gradient -= precisions * (parameters - means)
        parameters += np.clip(
            np.linalg.solve(information + np.diag(precisions + 0.5), gradient), -1, 1
        )
        if round_index:
            factors = update_variance_factors(posterior, typical, factors)
    return Hyperparameters(
        parameters[:split],
        parameters[split:],
        weights.compute_variances(parameters[:split]),
        residuals.compute_variances(parameters[split:]),
        factors,
    )


def _differentiate(
    posterior: Posterior, weight_design: Floats, residual_design: Floats, residual_variances: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient of the log likelihood in the parameters, and the average information."""
    variances, dual = posterior.prior_variances, posterior.dual
    projections, quadratic_forms = posterior.project_columns()
    gradient = np.r_[
        weight_design.T @ (variances * (projections**2 - quadratic_forms)),
        residual_design.T @ (residual_variances * (dual**2 - posterior.precision_diagonal)),
    ]
    changes = np.hstack(
        [
            posterior.observations.design @ (weight_design * (variances * projections)[:, None]),
            residual_design * (residual_variances * dual)[:, None],
        ]
    )
    return gradient / 2, changes.T @ posterior.apply_precision(changes) / 2
