"""Tunnelling through an unsymmetrical Eckart barrier. Energies are in kJ/mol."""

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT, WAVENUMBER

_GRID_POINT_COUNT = 2000
_UPPER_LIMIT_RT = 40  # of the integral, in units of RT above the barrier


def compute_eckart_factor(
    forward: float, reverse: float, wavenumber: float, temperature: ArrayLike
) -> Floats:
    """Return the factor on a classical rate, which is the same in both directions.

    The transmission is that of Johnston and Heicklen, J. Phys. Chem. 66, 532 (1962).

    Parameters
    ----------
    forward, reverse
        The positive heights of the barrier from its two sides.
    wavenumber
        The size of the imaginary frequency, in 1/cm.
    """
    quantum = wavenumber * WAVENUMBER
    lower_barrier = min(forward, reverse)
    thermal_energy = GAS_CONSTANT * np.asarray(temperature, dtype=float)[..., None]
    # Energies are from the top. The grid is densest at the threshold, where a root is singular.
    steps = np.linspace(0, 1, _GRID_POINT_COUNT)[1:]
    below = np.broadcast_to(
        lower_barrier * (steps**2 - 1), (*thermal_energy.shape[:-1], len(steps))
    )
    energies = np.concatenate([below, _UPPER_LIMIT_RT * thermal_energy * steps**2], axis=-1)
    factor = 4 * np.pi / quantum / (forward**-0.5 + reverse**-0.5)
    a, b = (factor * np.sqrt(energies + height) for height in (forward, reverse))
    d = 2 * np.pi * np.sqrt(complex(4 * forward * reverse / quantum**2 - 0.25))
    # Each cosh is divided by exp(max_exponent), so that none overflows.
    max_exponent = np.maximum(a + b, d.real)
    numerator = (
        np.exp(a + b - max_exponent - energies / thermal_energy)
        * np.expm1(-2 * a)
        * np.expm1(-2 * b)
    )
    denominator = sum(np.exp(sign * x - max_exponent) for x in (a + b, d) for sign in (1, -1))
    return np.trapezoid(numerator / np.real(denominator), energies / thermal_energy, axis=-1)
