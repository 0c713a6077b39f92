"""The descriptors of a species on which the variance of its error depends."""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import HALOGENS
from dftcal.fragments.counts import DESCRIPTORS, Counts
from dftcal.fragments.details import CAGES
from dftcal.fragments.families import SPIN

DETAILED_DESCRIPTORS = (
    *DESCRIPTORS,
    "halogen share",
    "rare element",
    "ring",
    "cage",
    "paired radicals",
    "tiny",
    "large",
)
_COMMON_ELEMENTS = [1, 6, 7, 8, 9, 16, 17, 35]
_MAX_TINY_SIZE = 3  # heavy atoms
_MAX_MEDIUM_SIZE = 9  # heavy atoms


def compute_detailed_descriptors(counts: Counts) -> Floats:
    """Return the `DETAILED_DESCRIPTORS` of each species, from its detailed counts."""
    elements, sizes = counts.elements, counts.sizes
    return np.column_stack(
        [
            counts.descriptors,
            elements[:, sorted(HALOGENS)].sum(axis=1) / sizes,
            elements.sum(axis=1) > elements[:, _COMMON_ELEMENTS].sum(axis=1),
            counts.sum_matching(lambda fragment: fragment.family == "rings by size") > 0,
            counts.sum_matching(lambda fragment: fragment.family == CAGES) > 0,
            has_paired_radicals(counts),
            sizes <= _MAX_TINY_SIZE,
            sizes > _MAX_MEDIUM_SIZE,
        ]
    )


def has_paired_radicals(counts: Counts) -> np.ndarray:
    """Say of each species whether it has radical electrons whose spins cancel."""
    return (
        counts.sum_matching(
            lambda fragment: (
                fragment.family == SPIN and fragment.name.startswith(("singlet", "spin-"))
            )
        )
        > 0
    )


def is_high_spin(counts: Counts) -> np.ndarray:
    """Say of each species whether it is a triplet or higher."""
    return (
        counts.sum_matching(
            lambda fragment: fragment.family == SPIN and fragment.name.startswith("multiplicity")
        )
        > 0
    )


def can_be_excited(counts: Counts) -> np.ndarray:
    """Say of each species whether it is a diradical, or a triplet or higher but no carbene."""
    is_diradical = (
        counts.sum_matching(
            lambda fragment: fragment.family == SPIN and fragment.name.startswith("spin-")
        )
        > 0
    )
    is_carbene = (
        counts.sum_matching(
            lambda fragment: fragment.family == "valences, 0 bonds" and ".." in fragment.name
        )
        > 0
    )
    return is_diradical | (is_high_spin(counts) & ~is_carbene)
