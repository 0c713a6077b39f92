"""Detecting values that are in another unit than stated."""

from collections.abc import Callable

from dftcal.core.units import KJ_PER_MOL

_UNIT_FACTORS = sorted({a / b for a in KJ_PER_MOL.values() for b in KJ_PER_MOL.values()} - {1.0})


def find_unit_factor(
    compute_misfit: Callable[[float], float], min_improvement: float
) -> float | None:
    """Return the ratio of two energy units that lowers the misfit `min_improvement` times.

    `compute_misfit` returns the distance from the evidence of the values times a factor.

    Examples
    --------
    >>> find_unit_factor(lambda factor: abs(-57.8 * factor + 241.8), 3)
    4.184
    """
    best = min(_UNIT_FACTORS, key=compute_misfit)
    return best if min_improvement * compute_misfit(best) < compute_misfit(1) else None
