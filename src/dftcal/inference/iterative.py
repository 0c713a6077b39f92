"""The solver for more observations than a dense matrix can hold.

Simulated values are drawn from the prior and solved for beside the real ones, by conjugate
gradients. What the solution misses of their known weights is a draw from the posterior (Papandreou
and Yuille, NIPS 23, 1858, 2010). Averages over those draws stand in for variances and traces.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dftcal.inference.linear_model import Observations, Posterior, Query, WeightDistribution
from dftcal.inference.matrices import Floats, compute_gram, invert_cholesky, solve_least_squares

# A wide prior about its least-squares value stands in for a fixed weight's flat one. Its variance
# is a multiple of what that fit leaves, up to a limit, since a wider one would cost digits.
_FIXED_VARIANCE_RATIO, _MAX_FIXED_VARIANCE = 1e3, 1e5
_MAX_STEPS = 300


class WeightDraws(WeightDistribution):
    """Draws from the posterior, less its mean, with a row for each weight and each fixed weight."""

    def __init__(self, draws: np.ndarray, fixed_draws: np.ndarray) -> None:
        self.draws = draws
        self.fixed_draws = fixed_draws

    def compute_factor(self, query: Query) -> Floats:
        """Return an F for which ``F @ F.T`` is the covariance of the predicted values."""
        draws = self.draws[query.columns].astype(float) * (query.columns >= 0)[:, None]
        factor = query.design @ draws + query.fixed_design @ self.fixed_draws
        return factor / np.sqrt(factor.shape[1])

    def compute_variances(self, query: Query) -> Floats:
        """Return the variance of each predicted value, without noise."""
        factor = self.compute_factor(query)
        return np.einsum("ij,ij->i", factor, factor)

    def compute_covariance(self, query: Query) -> Floats:
        """Return the covariance of the predicted values, without noise."""
        factor = self.compute_factor(query)
        return factor @ factor.T


@dataclass(frozen=True)
class IterativeSolver:
    """The settings of an `IterativePosterior`.

    Attributes
    ----------
    exact_column_count
        So many columns, those that the data determine best, are solved for in the preconditioner.
    tolerance
        Of the residual, in root mean square and in units of each row's standard deviation.
    """

    random: np.random.Generator
    draw_count: int = 8
    exact_column_count: int = 2500
    tolerance: float = 0.02

    def __call__(self, prior_variances: Floats, observations: Observations) -> "IterativePosterior":
        """Solve for some observations. Their design may be a dense array too."""
        return IterativePosterior(prior_variances, observations, self)


class IterativePosterior(WeightDraws, Posterior):
    """A posterior whose mean is exact to a tolerance, and whose variances are from draws."""

    def __init__(
        self, prior_variances: Floats, observations: Observations, solver: IterativeSolver
    ) -> None:
        Posterior.__init__(self, prior_variances, observations)
        design, fixed_design, values, noise = observations
        least_squares = solve_least_squares(fixed_design, values)
        values = values - fixed_design @ least_squares
        present = np.flatnonzero(fixed_design.any(axis=0))
        spread = np.mean(values**2) + noise.min()
        fixed_variance = min(_FIXED_VARIANCE_RATIO * spread, _MAX_FIXED_VARIANCE)
        deviations = np.sqrt(np.r_[prior_variances, np.full(len(present), fixed_variance)])
        is_sparse = sparse.issparse(design)
        blocks = [design, fixed_design[:, present]]
        scaled = (sparse.hstack(blocks, "csc") if is_sparse else np.hstack(blocks)) * deviations
        scaled = scaled.tocsc() if is_sparse else scaled

        order = np.argsort(-((scaled**2).T @ (1 / noise)), kind="stable")
        exact, inexact = map(np.sort, np.split(order, [solver.exact_column_count]))
        self._exact, self._inexact = (
            scaled[:, columns].tocsr() if is_sparse else scaled[:, columns]
            for columns in (exact, inexact)
        )
        self._noise = noise[:, None]
        gram = compute_gram(self._exact / self._noise**0.5)
        self._whitening = invert_cholesky(gram + np.eye(len(exact)))

        true_weights, true_noise = (
            solver.random.choice([-1.0, 1.0], (size, solver.draw_count))
            for size in reversed(scaled.shape)
        )
        simulated = scaled @ true_weights + true_noise * self._noise**0.5
        duals, residuals = self._solve(np.column_stack([values, simulated]), solver.tolerance)
        fitted = scaled.T @ duals
        fitted[exact] += self._solve_exact(residuals)  # a tiny error in a dual is large in these
        real = np.s_[:, 0] if values.ndim == 1 else np.s_[:, : values.shape[1]]
        simulations = np.s_[:, -solver.draw_count :]
        missed = true_weights - fitted[simulations]

        size = len(prior_variances)
        self.dual = duals[real]
        self.weights, fixed_changes = np.split((fitted * deviations[:, None])[real], [size])
        self.fixed_weights = least_squares
        self.fixed_weights[present] += fixed_changes
        self.draws, fixed_draws = np.split(missed * deviations[:, None], [size])
        self.fixed_draws = np.zeros((fixed_design.shape[1], solver.draw_count))
        self.fixed_draws[present] = fixed_draws
        projections = (fitted / deviations[:, None])[:size]
        self._projections = projections[real], np.mean(projections[simulations] ** 2, axis=1)
        # These estimate a row's leverage and one less that; together they do so at both extremes.
        leverage = np.mean((scaled @ missed) ** 2, axis=1) / noise
        complement = np.mean(duals[simulations] ** 2, axis=1) * noise
        self.precision_diagonal = complement / (complement + leverage) / noise

    def get_precision_block(self, rows: np.ndarray) -> Floats:
        """Refuse, since draws give only the diagonal of P."""
        raise ValueError(
            "The iterative solver leaves out single rows only. Merge each group first."
        )

    def project_columns(self) -> tuple[Floats, Floats]:
        """Return ``x @ dual`` and an estimate of ``x @ P @ x`` for each column x of the design."""
        return self._projections

    def apply_precision(self, matrix: Floats) -> Floats:
        """Apply the preconditioner: the inverse covariance of the noise and the exact columns."""
        return (matrix - self._exact @ self._solve_exact(matrix)) / self._noise

    def _solve_exact(self, values: Floats) -> Floats:
        return self._whitening.T @ (self._whitening @ (self._exact.T @ (values / self._noise)))

    def _solve(self, values: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Return the duals of each column of `values`, and their residuals.

        SciPy's conjugate gradients take one column at a time, which is several times slower.
        """
        duals, residuals = np.zeros_like(values), values.copy()
        direction = self.apply_precision(residuals)
        exact_product = values.copy()  # the preconditioner's own covariance times `direction`
        norms = (residuals * direction).sum(axis=0) + 1e-300
        for _ in range(_MAX_STEPS):
            product = exact_product + self._inexact @ (self._inexact.T @ direction)
            step = norms / ((direction * product).sum(axis=0) + 1e-300)
            duals += step * direction
            residuals -= step * product
            preconditioned = self.apply_precision(residuals)
            previous_norms, norms = norms, (residuals * preconditioned).sum(axis=0) + 1e-300
            if norms.max() < tolerance**2 * len(values):
                break
            direction = preconditioned + norms / previous_norms * direction
            exact_product = residuals + norms / previous_norms * exact_product
        return duals, residuals
