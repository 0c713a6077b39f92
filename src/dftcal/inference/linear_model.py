"""The linear-Gaussian model, and the one function that conditions it on observations.

    values = design @ weights + fixed_design @ fixed_weights + noise

The weights and the noise are independent and normal with a mean of zero. The fixed weights have a
flat prior. Below, P is the inverse covariance of the values, with the fixed weights projected out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from dftcal.inference.matrices import Floats

_Posterior = TypeVar("_Posterior", bound="Posterior")


class Observations(NamedTuple):
    """Observed values with their rows of the model. `values` may have a column for each output."""

    design: sparse.csr_array
    fixed_design: Floats
    values: Floats
    noise_variances: Floats

    @classmethod
    def from_sums(
        cls,
        stoichiometry: sparse.csr_array,
        design: sparse.csr_array,
        fixed_design: Floats,
        values: Floats,
        noise_variances: Floats,
    ) -> "Observations":
        """Return observations of signed sums of some items, each with a row of the two designs.

        `stoichiometry` has a row for each value and a column for each item. The result has one more
        weight for each item, after the others. That is its residual, which all its sums share.
        """
        summed = sparse.hstack([stoichiometry @ design, stoichiometry], format="csr")
        return cls(summed, stoichiometry @ fixed_design, values, noise_variances)

    def select_rows(self, rows: np.ndarray) -> "Observations":
        """Return some of the observations, by their indices."""
        return Observations(*(part[rows] for part in self))

    def add_noise(self, variances: Floats) -> "Observations":
        """Return the observations with more noise."""
        return self._replace(noise_variances=self.noise_variances + variances)


class Query(NamedTuple):
    """Rows at which to predict.

    Column j of `design` multiplies the weight ``columns[j]``, or is ignored if that is negative.
    """

    design: sparse.csr_array
    fixed_design: Floats
    columns: np.ndarray


class WeightDistribution(ABC):
    """What is known of the weights: enough to give the uncertainty of a prediction."""

    @abstractmethod
    def compute_variances(self, query: Query) -> Floats:
        """Return the variance of each predicted value, without noise."""

    @abstractmethod
    def compute_covariance(self, query: Query) -> Floats:
        """Return the covariance of the predicted values, without noise."""


class Posterior(WeightDistribution):
    """The model, conditioned on `observations` under the weights' `prior_variances`.

    Attributes
    ----------
    weights, fixed_weights
        The posterior means.
    dual, precision_diagonal
        ``P @ values``, and the diagonal of P.
    """

    weights: Floats
    fixed_weights: Floats
    dual: Floats
    precision_diagonal: Floats

    def __init__(self, prior_variances: Floats, observations: Observations) -> None:
        self.prior_variances = prior_variances
        self.observations = observations

    def predict(self, design: sparse.csr_array, fixed_design: Floats) -> Floats:
        """Return the posterior mean at some rows."""
        return design @ self.weights + fixed_design @ self.fixed_weights

    def leave_one_out(self, groups: np.ndarray | None = None) -> tuple[Floats, Floats]:
        """Return each value less its prediction from the others, and that prediction's variance.

        This is in closed form, under the variances as they are (Rasmussen and Williams, Gaussian
        Processes for Machine Learning, 5.4.2). Rows with one number in `groups` are left out
        together. A row that alone determines a fixed weight gets NaN.
        """
        noise = self.observations.noise_variances
        residuals, variances = invert_diagonal(self.dual, self.precision_diagonal, noise)
        if groups is not None:
            order = np.argsort(groups, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
                if len(rows) > 1:
                    eigenvalues, axes = np.linalg.eigh(self.get_precision_block(rows))
                    rotated = invert_diagonal(
                        self.dual[rows] @ axes, eigenvalues, noise[rows].min()
                    )
                    residuals[rows], variances[rows] = axes @ rotated[0], axes**2 @ rotated[1]
        return residuals, np.maximum(variances - noise, 0)

    @abstractmethod
    def get_precision_block(self, rows: np.ndarray) -> Floats:
        """Return the block of P at some rows."""

    @abstractmethod
    def project_columns(self) -> tuple[Floats, Floats]:
        """Return ``x @ dual`` and ``x @ P @ x`` for each column x of the design."""

    @abstractmethod
    def apply_precision(self, matrix: Floats) -> Floats:
        """Return ``P @ matrix``, or the same with an upper bound on P."""


def invert_diagonal(dual: Floats, precisions: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return leave-one-out residuals and their variances; NaN where no other row checks one."""
    precisions = np.where(precisions * noise > 1e-8, precisions, np.nan)
    return dual / precisions, 1 / precisions


def condition(
    prior_variances: Floats,
    observations: Observations,
    solver: Callable[[Floats, Observations], _Posterior],
) -> _Posterior:
    """Condition the model on observations.

    Parameters
    ----------
    prior_variances
        Of the weights.
    solver
        `DensePosterior` is exact, for up to a few thousand rows. An `IterativeSolver` takes any
        number, and gives variances by Monte Carlo.

    Examples
    --------
    >>> from dftcal.inference.dense import DensePosterior
    >>> design, values = sparse.csr_array([[1.0]]), np.array([6.0])
    >>> observations = Observations(design, np.empty((1, 0)), values, np.ones(1))
    >>> condition(np.array([2.0]), observations, DensePosterior).weights.round(9)
    array([4.])
    """
    row_count, column_count = observations.design.shape
    if len(prior_variances) != column_count or {*map(len, observations[1:])} != {row_count}:
        raise ValueError("The prior variances and the observations differ in their shapes.")
    return solver(prior_variances, observations)
