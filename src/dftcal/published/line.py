"""Pernot's regression of the reference on the calculated value (J. Phys. Chem. A 119, 5288)."""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import ModelError
from dftcal.published.schema import LineParameters

MIN_ROW_COUNT = 4
_MAX_ITERATION_COUNT = 50


def fit_line(calculated: Floats, reference: Floats, uncertainty: Floats) -> LineParameters:
    """Iterate weights ``1 / (d² + u²)`` and ``d² = Σr² / (n − 2) − mean u²`` to convergence."""
    if len(calculated) < MIN_ROW_COUNT or not np.ptp(calculated):
        raise ModelError(f"A line takes at least {MIN_ROW_COUNT} rows that differ. Add more.")
    reference_variances = np.square(uncertainty)
    min_variance = 1e-24 * np.mean(reference**2) + 1e-300  # for a perfect fit to exact references
    variances = np.ones(len(reference_variances))
    model_variance = -1.0
    for _ in range(_MAX_ITERATION_COUNT):
        weights = variances.min() / variances
        centre, reference_mean = (
            np.average(values, weights=weights) for values in (calculated, reference)
        )
        offsets = calculated - centre
        slope = weights * offsets @ (reference - reference_mean) / (weights @ offsets**2)
        residual_variance = np.sum((reference - reference_mean - slope * offsets) ** 2) / (
            len(reference_variances) - 2
        )
        previous_variance = model_variance
        model_variance = max(residual_variance - reference_variances.mean(), 0.0)
        variances = model_variance + reference_variances + min_variance
        if abs(model_variance - previous_variance) <= 1e-12 * model_variance:
            break
    return LineParameters(
        intercept=float(reference_mean - slope * centre),
        slope=float(slope),
        centre=float(centre),
        centre_variance=float(1 / np.sum(1 / variances)),
        slope_variance=float(1 / np.sum(offsets**2 / variances)),
        model_variance=float(model_variance),
        reference_deviation=float(np.sqrt(reference_variances.mean())),
    )


def evaluate_line(line: LineParameters, calculated: Floats) -> tuple[Floats, Floats]:
    """Return the corrected values, and the prediction uncertainty of each."""
    offset = calculated - line.centre
    variances = line.model_variance + line.centre_variance + offset**2 * line.slope_variance
    return line.intercept + line.slope * calculated, np.sqrt(variances)
