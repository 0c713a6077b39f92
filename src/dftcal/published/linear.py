"""The straight line of Pernot, Civalleri, Presti and Savin (J. Phys. Chem. A 119, 5288, 2015)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.model.fitting.molecules import validate_values
from dftcal.published.line import evaluate_line, fit_line


def _to_column(X: Any) -> Floats:
    values = np.asarray(X, dtype=float)
    if values.shape[1:] not in ((), (1,)) or not np.isfinite(values).all():
        raise InputError("Give one column of calculated values, with no NaN or inf.")
    return values.ravel()


class LinearCorrection(RegressorMixin, BaseEstimator):
    """``reference = a + b × calculated``, for any property.

    `X` holds the calculated values, and `y` is reference − calculated. Each row has the weight
    ``1 / (d² + u²)``, where u is its reference's standard uncertainty, and d² is the residual
    variance that those leave unexplained.

    Attributes
    ----------
    line_
        The intercept and slope, with their variances and d².

    Examples
    --------
    >>> LinearCorrection().fit([1, 2, 3, 4], [1, 2, 3, 4]).predict([5]).round(6)
    array([5.])
    """

    def fit(self, X: Any, y: ArrayLike, uncertainty: ArrayLike | None = None) -> Self:
        """Fit to calculated values `X` and errors `y`, each with an optional `uncertainty`."""
        calculated = _to_column(X)
        uncertainties = (
            np.zeros(len(calculated)) if uncertainty is None else np.nan_to_num(uncertainty)
        )
        self.line_ = fit_line(
            calculated, calculated + validate_values(y, len(calculated)), uncertainties
        )
        return self

    def predict(self, X: Any) -> Floats:
        """Return each value's error."""
        check_is_fitted(self)
        calculated = _to_column(X)
        return evaluate_line(self.line_, calculated)[0] - calculated

    def predict_deviation(self, X: Any) -> Floats:
        """Return Pernot's prediction uncertainty, a standard deviation."""
        check_is_fitted(self)
        return evaluate_line(self.line_, _to_column(X))[1]
