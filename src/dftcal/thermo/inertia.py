"""The masses and moments of inertia of a geometry."""

from collections.abc import Sequence

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import get_isotope_mass

# A molecule is linear if no atom is farther than this from its axis.
_LINEAR_TOLERANCE = 0.03  # Å


def get_masses(numbers: Sequence[int]) -> Floats:
    """Return the atoms' masses in u."""
    return np.array([get_isotope_mass(number) for number in numbers])


def compute_principal_frame(
    numbers: Sequence[int], positions: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the centred positions, the ascending moments in u Å², and their axes as columns."""
    weights = get_masses(numbers)
    centred = positions - weights @ positions / weights.sum()
    second_moments = (weights * centred.T) @ centred
    return centred, *np.linalg.eigh(np.trace(second_moments) * np.eye(3) - second_moments)


def count_rotations(numbers: Sequence[int], positions: Floats) -> int:
    """Return 0 for an atom, 2 for a linear molecule and 3 for any other."""
    if len(numbers) == 1:
        return 0
    centred, _, axes = compute_principal_frame(numbers, positions)
    return 2 if np.linalg.norm(centred @ axes[:, 1:], axis=1).max() < _LINEAR_TOLERANCE else 3
