"""The text summary of a fit, for the terminal and the HTML report."""

from typing import TYPE_CHECKING

import numpy as np

from dftcal.core.units import get_conversion_factor
from dftcal.published.schema import PropertyFile

if TYPE_CHECKING:
    from dftcal.api.fit_result import FitResult
    from dftcal.published.lasso.study import LassoStudy
    from dftcal.published.network.study import NetworkStudy


def describe_fit(result: "FitResult", unit: str) -> list[str]:
    """Return the summary lines that are specific to the fitted method."""
    from dftcal.published.lasso.study import LassoStudy

    metadata, study = result.correction.card, result.study
    factor = get_conversion_factor(metadata.unit, unit)
    if isinstance(study, LassoStudy):
        return _describe_lasso(study, factor, unit)
    if study:
        return _describe_network(study, factor, unit)
    if isinstance(metadata, PropertyFile) and metadata.line:
        line = metadata.line
        return [
            f"reference = {line.intercept * factor:.4g} + {line.slope:.5g} × calculated, with a "
            f"scatter of {line.model_variance**0.5 * factor:.3g} {unit} beyond the references' own."
        ]
    weights = getattr(metadata, "weights", None)
    return [] if weights is None else [f"The correction has {len(weights)} terms."]


def _describe_lasso(study: "LassoStudy", factor: float, unit: str) -> list[str]:
    mae, within = np.median(study.mae, axis=0) * factor, np.median(study.within, axis=0)
    return [
        f"Fitted without a tenth of the molecules, the LASSO keeps {len(study.chosen)} of "
        f"{len(study.weights)} subgraphs. On that tenth its MAE is {study.test_mae() * factor:.2f} "
        f"{unit}, with R² = {study.r_squared:.3f}; with atoms and bonds only, "
        f"{study.test_mae(bonds_only=True) * factor:.2f}.",
        f"In {len(study.mae):,} resamples split 60/40, the median MAE is {mae[0]:.2f} in training "
        f"and {mae[1]:.2f} in validation, and P(|error| < {study.threshold * factor:.3g} {unit}) "
        f"is {within[0]:.2f} and {within[1]:.2f}.",
    ]


def _describe_network(study: "NetworkStudy", factor: float, unit: str) -> list[str]:
    rms = {name: value * factor for name, value in study.rms().items()}
    ranking = ", ".join(f"{name} ({fraction:.0%})" for name, fraction in study.ranking())
    return [
        f"The network is {len(study.inputs)}-{len(study.network.output_weights)}-1. Split 5:1, its "
        f"RMS error is {rms['training']:.3g} {unit} in training and {rms['test']:.3g} on the test "
        f"rows, from {rms['raw']:.3g} raw.",
        f"The inputs by their weights: {ranking}.",
    ]
