"""The exact solver, which factorizes the covariance of the observations when first asked to."""

from functools import cached_property
from typing import Any

import numpy as np

from dftcal.inference.linear_model import Posterior, Query
from dftcal.inference.matrices import (
    Floats,
    compute_kernel,
    compute_quadratic_forms,
    compute_row_basis,
    invert_cholesky,
    invert_positive_definite,
    multiply_rows,
    solve_least_squares,
)

# From this many rows in a query, it is quicker to whiten every column of the design once.
_MIN_BULK_ROWS = 1000


class DensePosterior(Posterior):
    """A posterior in the dual form. Its time grows with the cube of the number of observations."""

    @cached_property
    def fixed_basis(self) -> Floats:
        """The combinations of fixed weights that the observations determine."""
        return compute_row_basis(self.observations.fixed_design)

    @property
    def precision(self) -> Floats:
        """The matrix P."""
        return self._projections[0]

    @cached_property
    def precision_diagonal(self) -> Floats:  # type: ignore[override]
        """The diagonal of P."""
        return np.diag(self.precision)

    @cached_property
    def dual(self) -> Floats:  # type: ignore[override]
        """P times the values."""
        return self.precision @ self._centred_values[0]

    @cached_property
    def weights(self) -> Floats:  # type: ignore[override]
        """The posterior mean of the weights."""
        return ((self.observations.design.T @ self.dual).T * self.prior_variances).T

    @cached_property
    def fixed_weights(self) -> Floats:  # type: ignore[override]
        """The posterior mean of the fixed weights."""
        values, least_squares = self._centred_values
        return least_squares + self.fixed_basis @ (self._projections[1] @ values)

    def get_precision_block(self, rows: np.ndarray) -> Floats:
        """Return the block of P at some rows."""
        return self.precision[np.ix_(rows, rows)]

    def project_columns(self) -> tuple[Floats, Floats]:
        """Return ``x @ dual`` and ``x @ P @ x`` for each column x of the design."""
        columns = self.observations.design.T.tocsr()
        return columns @ self.dual, compute_quadratic_forms(columns, self.precision)

    def apply_precision(self, matrix: Floats) -> Floats:
        """Return ``P @ matrix``."""
        return self.precision @ matrix

    def compute_variances(self, query: Query) -> Floats:
        """Return the variance of each predicted value, without noise."""
        removed, added = self._compute_updates(query)
        variances = query.design.power(2) @ self._select_variances(query)
        variances += (added**2).sum(axis=0) - np.einsum("ij,ij->j", removed, removed)
        return np.maximum(variances, 0)

    def compute_covariance(self, query: Query) -> Floats:
        """Return the covariance of the predicted values, without noise."""
        removed, added = self._compute_updates(query)
        prior = compute_kernel(query.design, self._select_variances(query))
        return prior - removed.T @ removed + added.T @ added

    def _select_variances(self, query: Query) -> Floats:
        return np.append(self.prior_variances, 0.0)[query.columns]

    def _compute_kernel(self) -> Floats:
        kernel = compute_kernel(self.observations.design, self.prior_variances)
        kernel[np.diag_indices_from(kernel)] += self.observations.noise_variances
        return kernel

    @cached_property
    def _centred_values(self) -> tuple[Floats, Floats]:
        """The values less a least-squares fit, since huge fixed weights would cost digits."""
        _, fixed_design, values, _ = self.observations
        least_squares = solve_least_squares(fixed_design, values)
        return values - fixed_design @ least_squares, least_squares

    @cached_property
    def _projections(self) -> tuple[Floats, Floats]:
        """P, and the map from the values to the fixed weights in their basis."""
        inverse = invert_positive_definite(self._compute_kernel())
        fixed = self.observations.fixed_design @ self.fixed_basis
        weighted = inverse @ fixed
        to_fixed_weights: Any = np.linalg.solve(fixed.T @ weighted, weighted.T)
        return np.subtract(inverse, weighted @ to_fixed_weights, order="C"), to_fixed_weights

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, Floats]:
        """The whitening of the observations, the whitened fixed design, and that one's own."""
        whitening = invert_cholesky(self._compute_kernel())
        fixed = whitening @ (self.observations.fixed_design @ self.fixed_basis)
        return whitening, fixed, invert_cholesky(fixed.T @ fixed)

    @cached_property
    def _whitened_columns(self) -> Floats:
        columns = (self.observations.design * self.prior_variances).T.tocsr()
        return columns @ self._factors[0].T.copy()

    def _compute_updates(self, query: Query) -> tuple[Floats, Floats]:
        """Return factors of what the data remove from the prior, and what the fixed weights add."""
        whitening, fixed, fixed_whitening = self._factors
        design, columns = query.design[:, query.columns >= 0], query.columns[query.columns >= 0]
        if design.shape[0] > _MIN_BULK_ROWS:
            removed = multiply_rows(design, self._whitened_columns, columns).T
        else:
            observed = self.observations.design[:, columns]
            removed = whitening @ compute_kernel(observed, self.prior_variances[columns], design)
        unexplained = (query.fixed_design @ self.fixed_basis).T - fixed.T @ removed
        return removed, fixed_whitening @ unexplained
