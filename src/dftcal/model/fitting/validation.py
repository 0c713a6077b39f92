"""Several methods on the same folds."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from dftcal.core.calculation import Floats
from dftcal.core.errors import ModelError
from dftcal.fragments.counts import Counts
from dftcal.inference.matrices import compute_row_basis, is_in_span
from dftcal.model.fitting.folds import collect_out_of_fold
from dftcal.model.fitting.intervals import compute_held_out_half_widths
from dftcal.model.fitting.scores import compute_score
from dftcal.model.schema import Score

_MAX_SERIAL_ROW_COUNT = 600
_MAX_JOB_COUNT = 4


class Learner(NamedTuple):
    """An estimator, and all the rows in the form in which it takes them.

    The references' stated uncertainty is multiplied by `uncertainty_factor` for it.
    """

    estimator: Any
    X: Any
    uncertainty_factor: float = 1.0

    def select_rows(self, mask: np.ndarray) -> Any:
        """Return some of the rows."""
        indices = np.flatnonzero(mask)
        return self.X[indices] if isinstance(self.X, np.ndarray) else self.X.select_rows(indices)

    def fit_clone(self, y: Floats, uncertainty: Floats, mask: np.ndarray | None = None) -> Any:
        """Return a new estimator, fitted on all the rows or on some."""
        mask = np.ones(len(y), dtype=bool) if mask is None else mask
        accepts_uncertainty = has_fit_parameter(self.estimator, "uncertainty")
        extra = [self.uncertainty_factor * uncertainty[mask]] if accepts_uncertainty else []
        return clone(self.estimator).fit(self.select_rows(mask), y[mask], *extra)


class HeldOut(NamedTuple):
    """Each row's result from the fold that left it out.

    Attributes
    ----------
    errors
        Reference less corrected value, of shape (methods, rows). A row whose elements its training
        fold does not determine is NaN, for every method alike.
    half_widths
        Of the first method's 95% intervals.
    methods, all_half_widths
        The methods' names, and the half-widths of each.
    """

    errors: Floats
    half_widths: Floats
    methods: tuple[str, ...]
    all_half_widths: Floats

    def scores(self, rows: np.ndarray | slice = slice(None)) -> list[Score]:
        """Summarise each method over some rows."""
        return list(
            map(compute_score, self.methods, self.errors[:, rows], self.all_half_widths[:, rows])
        )

    def ranked(self) -> "HeldOut":
        """Return the methods in order of their mean absolute error, on the rows that all have."""
        has_predictions = np.isfinite(self.errors).any(axis=1)
        common = np.isfinite(self.errors[has_predictions]).all(axis=0)
        order = np.argsort(np.abs(self.errors[:, common]).sum(axis=1), kind="stable")
        widths, names = self.all_half_widths[order], tuple(self.methods[i] for i in order)
        return HeldOut(np.where(common, self.errors[order], np.nan), widths[0], names, widths)


def choose_job_count(row_count: int) -> int:
    """Return the process count: starting them takes seconds, so a small table runs serially."""
    return min(cpu_count(), _MAX_JOB_COUNT) if row_count > _MAX_SERIAL_ROW_COUNT else 1


def cross_validate(
    learners: Mapping[str, Learner],
    y: Floats,
    uncertainty: Floats,
    test_masks: Iterable[np.ndarray],
    counts: Counts | None = None,
    jobs: int | None = None,
) -> HeldOut:
    """Refit each learner without the rows of each of `test_masks`, and predict those rows.

    The `counts` of molecules give their elements and sizes.
    """
    masks = list(test_masks)
    evaluate_fold = partial(_evaluate_fold, list(learners.values()), y, uncertainty)
    errors, widths = collect_out_of_fold(masks, evaluate_fold, jobs or choose_job_count(len(y)))
    for mask in masks if counts else ():
        assert counts
        errors[
            :, mask & ~is_in_span(counts.elements, compute_row_basis(counts.elements[~mask]))
        ] = np.nan
    sizes = counts.sizes if counts else np.ones(len(y))
    for row, learner in enumerate(learners.values()):
        if not hasattr(learner.estimator, "predict_half_width"):
            depends_on_size = not isinstance(learner.X, np.ndarray)
            widths[row] = compute_held_out_half_widths(errors[row], sizes**depends_on_size, masks)
    return HeldOut(errors, widths[0], tuple(learners), widths)


def _evaluate_fold(
    learners: list[Learner], y: Floats, uncertainty: Floats, mask: np.ndarray
) -> Floats:
    errors, widths = table = np.full((2, len(learners), mask.sum()), np.nan)
    for row, learner in enumerate(learners):
        try:
            estimator, test = learner.fit_clone(y, uncertainty, ~mask), learner.select_rows(mask)
        except ModelError:  # too few rows are left
            continue
        errors[row] = y[mask] - estimator.predict(test)
        if hasattr(estimator, "predict_half_width"):
            widths[row] = estimator.predict_half_width(test)
    return table
