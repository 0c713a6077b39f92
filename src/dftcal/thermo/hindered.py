"""The levels of a one-dimensional hindered rotor. Energies are in kJ/mol, and moments in u Å²."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigvals_banded

from dftcal.core.calculation import Floats
from dftcal.core.units import AVOGADRO, DALTON, GAS_CONSTANT, PLANCK

#: A potential as Fourier coefficients c, with V(φ) = c[0] + 2 Re Σ c[k] exp(i k φ).
Potential = NDArray[np.complex128]
#: ħ² / (2 u Å²)
ROTATIONAL_CONSTANT = PLANCK**2 * AVOGADRO / (8 * np.pi**2 * DALTON * 1e-20) / 1000
_MAX_LEVEL_ENERGY = (
    14 * GAS_CONSTANT * 6000
)  # no higher level is populated at any allowed temperature
# Above this many times the barrier, a level is the free rotor's, raised by the mean potential.
_FREE_ROTOR_RATIO = 4
_MAX_QUANTUM_NUMBER = 400


def build_cosine_potential(heights: dict[int, float]) -> Potential:
    """Return the sum of ``V (1 − cos nφ) / 2`` over each n with its height V."""
    potential = np.zeros(max(heights) + 1, dtype=complex)
    for well_count, height in heights.items():
        potential[[0, well_count]] += height / 2, -height / 4
    return potential


def evaluate_potential(potential: Potential, angles: ArrayLike) -> Floats:
    """Return the potential at some angles, in radians."""
    harmonics = np.exp(1j * np.multiply.outer(angles, np.arange(len(potential))))
    return 2 * (harmonics @ potential).real - potential[0].real


def compute_rotor_levels(moment: float, potential: Potential) -> Floats:
    """Return the levels of a full rotation in ascending order, with no regard to symmetry.

    Examples
    --------
    >>> levels = compute_rotor_levels(3.0, build_cosine_potential({3: 0.0}))
    >>> (levels[:5] * 3.0 / ROTATIONAL_CONSTANT).round(6).tolist()
    [0.0, 1.0, 1.0, 4.0, 4.0]
    """
    constant, barrier = ROTATIONAL_CONSTANT / moment, 4 * np.abs(potential[1:]).sum()
    size = min(
        int(np.sqrt(_FREE_ROTOR_RATIO * barrier / constant)) + 3 * len(potential),
        _MAX_QUANTUM_NUMBER,
    )
    terms = potential if potential.imag.any() else potential.real
    bands = np.tile(terms[:, None], 2 * size + 1)
    bands[0] += constant * np.arange(-size, size + 1) ** 2
    free_levels = (
        constant * np.arange(size + 1, np.sqrt(_MAX_LEVEL_ENERGY / constant)) ** 2
        + potential[0].real
    )
    return np.sort(np.r_[eigvals_banded(bands, lower=True), free_levels, free_levels])
