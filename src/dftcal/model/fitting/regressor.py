"""The default estimator."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dftcal.core.arguments import check_confidence
from dftcal.core.calculation import Floats
from dftcal.core.errors import ModelError
from dftcal.fragments.counts import Counts
from dftcal.inference.dense import DensePosterior
from dftcal.inference.iterative import IterativeSolver
from dftcal.inference.linear_model import condition
from dftcal.inference.matrices import compute_row_basis
from dftcal.inference.student import DEGREES_OF_FREEDOM, compute_quantile, fit_conformal_scale
from dftcal.model.fitting.molecules import (
    Molecules,
    assign_groups,
    to_counts,
    validate_values,
)
from dftcal.model.fitting.process import WeightFit, fit_process
from dftcal.model.fitting.training import MAX_FIT_ROWS
from dftcal.model.fragment_model import DenseModel
from dftcal.model.predictor import Predictor
from dftcal.model.schema import IntervalParameters
from dftcal.model.store import load_variance_defaults

MIN_SPARE_ROW_COUNT = 3
# A row that is left out has still helped to fit the variances, so its error looks too small. The
# squared scale grows by a share that decays with the rows, as on subsets of RMG's set and PPE1694.
_OPTIMISM = 0.6
_OPTIMISM_DECAY_ROWS = 700.0


class FragmentRegressor(RegressorMixin, BaseEstimator):
    """Bayesian regression of a method's error on fragment counts, with calibrated intervals.

    The model is ``y = elements · offsets + counts · weights + residual``, with all variances
    learned from the training set. `docs/method.md` describes it. Values are in kJ/mol.

    Parameters
    ----------
    seed
        Of the iterative solver, which only a set of over 2,000 rows needs.

    Attributes
    ----------
    predictor_
        The fitted weights, covariance and interval scale.
    anchors_
        The rows that give the variances: all of them, or a sample of 2,000.

    Examples
    --------
    >>> alkanes = ["C" * n for n in range(1, 9)]
    >>> errors = [1.0 + 2.0 * n for n in range(1, 9)]
    >>> FragmentRegressor().fit(alkanes, errors).predict(["C" * 10]).round(3)
    array([21.])
    """

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: Molecules, y: ArrayLike, uncertainty: ArrayLike | None = None) -> Self:
        """Fit to molecules `X` and errors `y`, each with an optional 95% `uncertainty`."""
        counts = to_counts(X)
        y = validate_values(y, len(counts.elements))
        min_count = compute_row_basis(counts.elements).shape[1] + MIN_SPARE_ROW_COUNT
        if not min_count <= len(y) <= MAX_FIT_ROWS:
            advice = "Add molecules" if len(y) < min_count else "Use a sample"
            raise ModelError(
                f"A fit to these elements takes {min_count} to {MAX_FIT_ROWS:,} usable rows, and "
                f"there are {len(y):,}. {advice}."
            )
        stated_variances = np.zeros(len(y))
        if uncertainty is not None:
            stated_variances = (
                validate_values(np.nan_to_num(np.asarray(uncertainty, float)), len(y)) / 1.96
            ) ** 2
        solver = IterativeSolver(np.random.default_rng(self.seed))
        model, fit = fit_process(counts, y, stated_variances, solver)
        self.anchors_ = fit.order[: len(model.training.elements)]
        scale = _fit_interval_scale(model, fit, counts, solver)
        median_variance = float(np.median(model.compute_variances(model.training)))
        intervals = IntervalParameters(
            scale=scale,
            degrees_of_freedom=DEGREES_OF_FREEDOM,
            unseen_variance=median_variance * scale**2,
        )
        self.predictor_ = Predictor(model, intervals, load_variance_defaults())
        return self

    def predict(self, X: Molecules) -> Floats:
        """Return each molecule's error; NaN if its element terms are undetermined."""
        check_is_fitted(self)
        return self.predictor_.predict(to_counts(X)).values

    def predict_half_width(self, X: Molecules, confidence_level: float = 0.95) -> Floats:
        """Return the half-width of the interval around each prediction."""
        check_is_fitted(self)
        check_confidence(confidence_level)
        scales = self.predictor_.predict(to_counts(X)).scales
        return scales * compute_quantile(confidence_level)


def _fit_interval_scale(
    model: DenseModel, fit: WeightFit, counts: Counts, solver: IterativeSolver
) -> float:
    """Return the factor on the model's scales at which left-out rows are covered 95% of the time.

    The subsample's rows are left out in closed form. Rows beyond it are predicted better than
    those, so some are held out, and their scores replace as many of the others.
    """
    prior_variances, observations = fit.posterior.prior_variances, fit.posterior.observations
    size, row_count = len(model.training.elements), len(fit.order)
    subsample = fit.posterior
    if size < row_count:
        subsample = condition(
            prior_variances, observations.select_rows(np.arange(size)), DensePosterior
        )
    errors, variances = subsample.leave_one_out(assign_groups(model.training))
    scores = np.abs(errors) / np.sqrt(variances + model.compute_residual_variances(model.training))
    if held_out_count := min((row_count - size) // 4, size):
        training, test = np.split(np.arange(row_count), [-held_out_count])
        posterior = condition(prior_variances, observations.select_rows(training), solver)
        design, fixed_design, values, _ = observations.select_rows(test)
        scales = np.sqrt(model.compute_variances(counts.select_rows(fit.order[test])))
        scores[:held_out_count] = np.abs(values - posterior.predict(design, fixed_design)) / scales
    scale = fit_conformal_scale(scores[np.isfinite(scores)], floor=1.0)
    optimism = _OPTIMISM * math.exp(-((size / _OPTIMISM_DECAY_ROWS) ** 2))
    return max(scale * math.sqrt(1 + optimism), 1e-3)
