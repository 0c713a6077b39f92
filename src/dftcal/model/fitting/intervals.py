"""Intervals for a method that has none of its own, from its out-of-sample errors."""

from collections.abc import Sequence

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.inference.student import QUANTILE_95, fit_conformal_scale
from dftcal.model.schema import PowerLawScale

_POWERS = np.linspace(0, 1.5, 7)


def fit_power_law_scale(errors: Floats, sizes: np.ndarray) -> PowerLawScale:
    """Return the scale that covers 95% of the errors, growing with size as they do."""
    is_finite = np.isfinite(errors)
    errors, sizes = np.abs(errors[is_finite]), sizes[is_finite]
    if not len(errors):
        return PowerLawScale(scale=1e30, power=0.0)
    # The likelihood of each power, for exponentially distributed errors.
    costs = [
        np.log(np.mean(errors / sizes**p) + 1e-300) + p * np.log(sizes).mean() for p in _POWERS
    ]
    power = float(_POWERS[np.argmin(np.round(costs, 9))])
    scores = errors / sizes**power
    floor = float(np.sqrt(np.mean(scores**2)))
    return PowerLawScale(scale=fit_conformal_scale(scores.tolist(), floor), power=power)


def compute_held_out_half_widths(
    errors: Floats, sizes: np.ndarray, masks: Sequence[np.ndarray]
) -> Floats:
    """Return each row's 95% half-width, from the errors of the other folds."""
    scales = np.full(len(errors), np.nan)
    for mask in masks:
        scales[mask] = fit_power_law_scale(errors[~mask], sizes[~mask]).compute_scales(sizes[mask])
    return scales * QUANTILE_95
