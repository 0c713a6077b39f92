"""A summary of held-out errors."""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.model.schema import Score


def compute_score(method: str, errors: Floats, half_widths: Floats | None = None) -> Score:
    """Summarise held-out errors, of which those that are NaN were refused."""
    is_finite = np.isfinite(errors)
    absolute_errors, metrics = np.abs(errors[is_finite]), {}
    if is_finite.any():
        rmse = np.sqrt(np.mean(absolute_errors**2))
        metrics = {"mae": absolute_errors.mean(), "rmse": rmse, "max_error": absolute_errors.max()}
    if is_finite.any() and half_widths is not None and (half_widths[is_finite] < 1e20).all():
        metrics["coverage"] = np.mean(absolute_errors <= half_widths[is_finite])
        metrics["median_half_width"] = np.median(half_widths[is_finite])
    rounded = {name: float(f"{value:.6g}") for name, value in metrics.items()}
    return Score(method=method, rows=len(absolute_errors), refused=int(sum(~is_finite)), **rounded)
