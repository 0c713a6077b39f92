"""Learning how wide the errors of each source are, and how they pool, from held-out errors."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit

from dftcal.core.calculation import Floats
from dftcal.inference.student import DEGREES_OF_FREEDOM, QUANTILE_95
from dftcal.model.detailed_descriptors import DETAILED_DESCRIPTORS
from dftcal.model.pooling import (
    PooledEstimate,
    PoolingSources,
    compute_interval_variances,
    pool_estimates,
)
from dftcal.model.schema import PoolingParameters

_SLOPE_DEVIATION = 0.5  # of the normal prior on each slope but the constant
_CHECKED_KINDS = [
    DETAILED_DESCRIPTORS.index(kind) for kind in ("ion", "open shell", "cage", "large")
]
_MIN_ROW_COUNT = 20
_MAX_GROUP_WEIGHT = 1000  # in rows
# Errors from a single hold-out are slightly too small, so the target is above 95%.
_TARGET_COVERAGE = 0.955
_COVERAGE_PENALTY = 300.0
_SIGMOID_WIDTH = 0.2
_MIN_COVERAGE = 0.93  # of each kind
_COVERAGE_MARGIN = 0.4  # 1.5 standard errors
_INTERCEPT_STEPS = (-0.4, 0.0, 0.4, 0.8, 1.2)
_STEP_PENALTY = 25.0  # in kJ/mol of summed error


class HeldOutErrors(NamedTuple):
    """For rows that were left out: what is pooled, and three values less the corrected one.

    Those are the structure estimate, the label and the value that the intervals are for. The
    intervals are to hold in each of the `groups` that has a name.
    """

    sources: PoolingSources
    disagreements: Floats
    errors: Floats
    target_errors: Floats
    groups: np.ndarray


def fit_slopes(
    errors: Floats, variances: Floats, design: Floats, degrees_of_freedom: float, weights: Floats
) -> Floats:
    """Return the slopes of the factor that best turns variances into squared Student-t scales."""
    precision = np.r_[0, np.full(design.shape[1] - 1, _SLOPE_DEVIATION**-2)]

    def compute_cost(slopes: Floats) -> tuple[float, Floats]:
        log_variances = design @ slopes
        value, derivatives = _compute_student_cost(
            errors**2 / variances * np.exp(-log_variances),
            log_variances,
            degrees_of_freedom,
            weights,
        )
        return value + precision @ slopes**2 / 2, design.T @ derivatives + precision * slopes

    return minimize(compute_cost, np.zeros(len(precision)), jac=True).x


def fit_pooling(initial_pooling: PoolingParameters, held_out: HeldOutErrors) -> PoolingParameters:
    """Return the pooling that serves these rows best, with intervals that hold."""
    sources = held_out.sources
    design = held_out.sources.descriptors
    weights = compute_group_weights(held_out.groups)
    slopes = fit_slopes(
        held_out.errors, sources.calculation, design, initial_pooling.tails, weights
    )
    has_both = np.isfinite(sources.structure + held_out.disagreements)
    calculation_scores = held_out.errors / np.sqrt(sources.calculation * np.exp(design @ slopes))
    structure_scores = (held_out.errors - held_out.disagreements) / np.sqrt(sources.structure)
    clipped = np.clip([calculation_scores[has_both], structure_scores[has_both]], -2.5, 2.5)
    correlation = round(float(np.corrcoef(clipped)[0, 1].clip(-0.6, 0.6)), 4)

    def evaluate_step(step: float) -> tuple[float, PoolingParameters, PooledEstimate, Floats]:
        shifted_slopes = np.r_[slopes[0] + step, slopes[1:]].round(4).tolist()
        pooling = replace(
            initial_pooling, calculation_slopes=shifted_slopes, correlation=correlation
        )
        pooled = pool_estimates(pooling, sources, held_out.disagreements)
        target_errors = held_out.target_errors - pooled.shares * np.nan_to_num(
            held_out.disagreements
        )
        return (
            float(weights @ np.abs(target_errors)) + _STEP_PENALTY * step**2,
            pooling,
            pooled,
            target_errors,
        )

    # A label shares its conformer with the calculation, so against it that looks too good.
    _, pooling, pooled, target_errors = min(
        map(evaluate_step, _INTERCEPT_STEPS), key=lambda trial: trial[0]
    )
    return _fit_interval_slopes(pooling, held_out._replace(target_errors=target_errors), pooled)


def _fit_interval_slopes(
    pooling: PoolingParameters, held_out: HeldOutErrors, pooled: PooledEstimate
) -> PoolingParameters:
    """Fit the scales by their likelihood, with a penalty on each group's coverage error."""
    design = held_out.sources.descriptors
    weights = compute_group_weights(held_out.groups)
    quantile = QUANTILE_95
    squares = held_out.target_errors**2 + 1e-12
    kind_count = len(DETAILED_DESCRIPTORS)
    groups = np.array(
        [held_out.groups == name for name in sorted({*held_out.groups} - {""})], dtype=float
    )
    penalties = _COVERAGE_PENALTY * np.minimum(groups.sum(axis=1), _MAX_GROUP_WEIGHT)
    groups /= groups.sum(axis=1, keepdims=True)
    # With few rows, the slopes stay nearer to their start.
    deviation = _SLOPE_DEVIATION * min(np.sqrt(len(squares) / _MAX_GROUP_WEIGHT / 4), 1)
    precision = np.tile(np.r_[0.1, np.full(kind_count - 1, deviation**-2)], 2)
    initial_slopes = np.r_[pooling.slopes, pooling.floor_slopes]

    def compute_cost(parameters: Floats) -> tuple[float, Floats]:
        log_pooled = np.log(pooled.variances) + design @ parameters[:kind_count]
        log_variances = np.logaddexp(log_pooled, design @ parameters[kind_count:])
        value, derivatives = _compute_student_cost(
            squares * np.exp(-log_variances), log_variances, DEGREES_OF_FREEDOM, weights
        )
        covered = expit((log_variances - np.log(squares / quantile**2)) / _SIGMOID_WIDTH)
        coverage_errors = groups @ covered - _TARGET_COVERAGE
        value += penalties @ coverage_errors**2 + precision @ (parameters - initial_slopes) ** 2 / 2
        derivatives += (
            2 * (penalties * coverage_errors) @ groups * covered * (1 - covered) / _SIGMOID_WIDTH
        )
        pooled_fraction = np.exp(log_pooled - log_variances)
        gradient = np.r_[
            design.T @ (derivatives * pooled_fraction),
            design.T @ (derivatives * (1 - pooled_fraction)),
        ]
        return value, gradient + precision * (parameters - initial_slopes)

    slopes = minimize(compute_cost, initial_slopes, jac=True, method="L-BFGS-B").x.reshape(
        2, kind_count
    )
    for column in _CHECKED_KINDS:  # each of these kinds is widened until it is covered too
        pooling = replace(pooling, slopes=slopes[0].tolist(), floor_slopes=slopes[1].tolist())
        scores = np.sqrt(squares / compute_interval_variances(pooling, held_out.sources, pooled))
        if len(kind_scores := scores[design[:, column] > 0]) >= _MIN_ROW_COUNT:
            coverage = min(_MIN_COVERAGE + _COVERAGE_MARGIN / np.sqrt(len(kind_scores)), 1)
            slopes[:, column] += 2 * np.log(max(np.quantile(kind_scores, coverage) / quantile, 1))
    factors, floors = slopes.round(4).tolist()
    return replace(pooling, slopes=factors, floor_slopes=floors)


def compute_group_weights(groups: np.ndarray) -> Floats:
    """Return weights with which no group counts for more than a thousand rows."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.minimum(_MAX_GROUP_WEIGHT / sizes, 1)[codes]


def _compute_student_cost(
    squares: Floats, log_variances: Floats, degrees_of_freedom: float, weights: Floats
) -> tuple[float, Floats]:
    """Return the negative log likelihood of scaled errors, and its slope in each log variance."""
    ratios = squares / degrees_of_freedom
    derivatives = weights * (1 - (degrees_of_freedom + 1) * ratios / (1 + ratios)) / 2
    return float(
        weights @ (log_variances + (degrees_of_freedom + 1) * np.log1p(ratios))
    ) / 2, derivatives
