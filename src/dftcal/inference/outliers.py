"""Heavy tails: a row that disagrees with the rest counts less, and a gross outlier is left out.

A row's residual follows Student's t. That is a normal residual whose variance is multiplied by a
random factor, which expectation-maximisation estimates.
"""

from collections.abc import Callable

import numpy as np

from dftcal.inference.dense import DensePosterior
from dftcal.inference.linear_model import Posterior, invert_diagonal
from dftcal.inference.matrices import Floats
from dftcal.inference.student import DEGREES_OF_FREEDOM


def compute_variance_factors(squared_scores: Floats) -> Floats:
    """Return the factor on each residual's variance, from its expected square in squared scales."""
    return (DEGREES_OF_FREEDOM + squared_scores) / (DEGREES_OF_FREEDOM + 1)


def update_variance_factors(posterior: Posterior, typical: Floats, factors: Floats) -> Floats:
    """Take one expectation step, for noise that included ``typical * factors``."""
    variances = typical * factors
    squares = (variances * posterior.dual) ** 2 + variances
    squares -= variances**2 * posterior.precision_diagonal
    return compute_variance_factors(squares / typical)


def find_outliers(
    condition_without: Callable[[list[int]], DensePosterior],
    margins: Floats | float,
    max_score: float,
) -> dict[int, tuple[float, float]]:
    """Return each gross outlier's residual from the other rows, and the variance of that, by row.

    A row is one if it misses by more than its margin plus `max_score` standard deviations. An
    outlier inflates the variances that would expose it, so they are learned again without suspects.

    Parameters
    ----------
    condition_without
        Learns the variances without some rows, and conditions on all the rows with normal noise.
    """
    suspects = _remove_worst_rows(condition_without([]), margins, max_score / 2)
    if not suspects:
        return {}
    return _remove_worst_rows(condition_without(list(suspects)), margins, max_score)


def _remove_worst_rows(
    posterior: DensePosterior, margins: Floats | float, max_score: float
) -> dict[int, tuple[float, float]]:
    """Take rows out worst first, so that none hides another or puts the blame on a sound row.

    Rows that only check each other go together, since any of them may be the wrong one.
    """
    precision, dual = posterior.precision.copy(), posterior.dual.copy()
    noise = posterior.observations.noise_variances
    outliers: dict[int, tuple[float, float]] = {}
    while True:
        residuals, variances = invert_diagonal(dual, np.diag(precision), noise)
        deviations = np.sqrt(variances)
        scores = np.nan_to_num(np.abs(residuals) / deviations)
        is_worst = scores > 0.999 * scores[np.abs(residuals) > margins].max(initial=0)
        rows = np.flatnonzero(is_worst & (np.abs(residuals) > margins + max_score * deviations))
        if not len(rows):
            return outliers
        outliers |= {row: (residuals[row], variances[row]) for row in rows.tolist()}
        for row in rows:
            column = precision[row].copy()
            if column[row] * noise[row] > 1e-8:
                dual -= column * dual[row] / column[row]
                precision -= np.outer(column, column / column[row])
