"""Student's t with four degrees of freedom, which every error follows, and its intervals."""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from dftcal.inference.matrices import Floats, factorize_covariance

DEGREES_OF_FREEDOM = 4.0
#: The variance of an error, over its squared scale.
VARIANCE_RATIO = DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM - 2)


def compute_quantile(confidence_level: float) -> float:
    """Return the half-width of a central interval, in scales.

    Four degrees of freedom have a closed form (Shaw, J. Comput. Finance 9, 37, 2006).
    """
    if not 0 < confidence_level < 1:
        raise ValueError(f"confidence_level is {confidence_level:g}, and must be between 0 and 1.")
    root = math.sqrt(1 - confidence_level**2)
    return 2 * math.sqrt(math.cos(math.acos(root) / 3) / root - 1)


QUANTILE_95 = compute_quantile(0.95)


def compute_probability(score: Floats | float) -> Floats:
    """Return the probability of an error below `score` scales: `compute_quantile`'s inverse."""
    ratio = score / np.sqrt(DEGREES_OF_FREEDOM + score**2)
    return ratio * (3 - ratio**2) / 2


def compute_truncation_shift(mean: float, scale: float, lower_bound: float) -> float:
    """Return how far the mean of a distribution rises when it is truncated at `lower_bound`."""
    score = (lower_bound - mean) / scale
    density = 0.375 * (1 + score**2 / DEGREES_OF_FREEDOM) ** -2.5
    survival = (1 - compute_probability(score)) / 2
    factor = (DEGREES_OF_FREEDOM + score**2) / (DEGREES_OF_FREEDOM - 1)
    return float(scale * factor * density / survival)


def compute_half_width(
    squared_scale: ArrayLike, normal_variance: ArrayLike, confidence_level: float
) -> Floats:
    """Return the half-width of the interval of a Student-t error plus a normal one."""
    student = compute_quantile(confidence_level) ** 2 * np.maximum(squared_scale, 0)
    normal = NormalDist().inv_cdf((1 + confidence_level) / 2) ** 2 * np.maximum(normal_variance, 0)
    return np.sqrt(student + normal)


def draw_errors(scale_matrix: Floats, size: int, random: np.random.Generator) -> Floats:
    """Return joint errors of shape (size, variables)."""
    draws = random.normal(size=(size, len(scale_matrix))) @ factorize_covariance(scale_matrix).T
    return draws / np.sqrt(random.chisquare(DEGREES_OF_FREEDOM, (size, 1)) / DEGREES_OF_FREEDOM)


def fit_conformal_scale(scores: Iterable[float], floor: float) -> float:
    """Return the scale whose 95% interval covers 95% of absolute errors like these `scores`.

    With too few for that quantile, it covers them all, and is no less than `floor`.
    """
    scores = sorted(map(float, scores))
    rank = math.ceil((len(scores) + 1) * 0.95)
    score = scores[rank - 1] if rank <= len(scores) else max([*scores, floor * QUANTILE_95])
    return max(score / QUANTILE_95, 1e-12)
