"""The relative error variance of a level, and its similarity to the known levels."""

import numpy as np

from dftcal.core.level_traits import EXACT, BasisSize, LevelTraits, Rung

# The variance of a level's errors, in units of that of a typical functional in a large basis.
_UNKNOWN_METHOD_VARIANCE = 4.0
_LOW_COST_METHOD_VARIANCE = 25.0
_ACCURATE_METHOD_VARIANCE = 0.07
_UNNAMED_LEVEL_VARIANCE = 1.0
_BASIS_VARIANCES = {
    BasisSize.MINIMAL: 15.0,
    BasisSize.UNPOLARIZED: 15.0,
    BasisSize.DOUBLE_ZETA: 2.0,
}
_MIN_WEIGHT = 0.03  # every level has a positive weight, so that no error pattern is excluded


def get_basis_variance(traits: LevelTraits) -> float:
    """Return the part of `compute_relative_variance` that is due to the basis."""
    return _BASIS_VARIANCES.get(traits.basis_size, 0.0)


def compute_relative_variance(traits: LevelTraits) -> float:
    """Return the variance of a level's errors, in units of that of a typical functional."""
    if traits.is_semi_empirical or traits.rung is Rung.HARTREE_FOCK:
        variance = _LOW_COST_METHOD_VARIANCE
    elif traits.family:
        variance = _ACCURATE_METHOD_VARIANCE if traits.family == EXACT else 1.0
    else:
        variance = _UNNAMED_LEVEL_VARIANCE if traits == LevelTraits() else _UNKNOWN_METHOD_VARIANCE
    return variance + get_basis_variance(traits)


def compute_squared_distance(first: LevelTraits, second: LevelTraits) -> float:
    """Return a squared distance between two functionals, on which 1 is a clear difference."""
    distance = ((first.exact_exchange - second.exact_exchange) / 0.2) ** 2
    distance += first.family != second.family
    distance += 1.5 * (first.has_dispersion != second.has_dispersion)
    return distance + 0.5 * (first.has_large_basis != second.has_large_basis)


def compute_similarity(traits: LevelTraits, known: LevelTraits) -> float:
    """Return the weight of a `known` level in the prior of the level with `traits`."""
    if not traits.family or traits.family == known.family == EXACT:
        return 1.0
    if EXACT in (traits.family, known.family):
        return _MIN_WEIGHT**2 if traits.family == EXACT else _MIN_WEIGHT
    factor = 3 if traits.functional == known.functional else 1
    return _MIN_WEIGHT + factor * np.exp(-compute_squared_distance(traits, known))
