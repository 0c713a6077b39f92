"""The dispersion of ωB97X-D and B97-D, which PySCF lacks: a damped sum of C6/r⁶ over atom pairs."""

from collections.abc import Callable

import numpy as np
from ase.calculators.vdwcorrection import vdWDB_Grimme06jcc
from scipy.special import expit

from dftcal.core.calculation import Floats
from dftcal.core.errors import EngineError
from dftcal.core.units import BOHR, HARTREE

#: A pair's factor and its slope, from its distance over the sum of its van der Waals radii.
Damping = Callable[[Floats], tuple[Floats, Floats]]
_C6_UNIT = 1e-3 / HARTREE * (10 / BOHR) ** 6  # J nm⁶/mol, in atomic units


def compute_chai_damping(ratio: Floats) -> tuple[Floats, Floats]:
    """Damp as Chai and Head-Gordon, Phys. Chem. Chem. Phys. 10, 6615 (2008)."""
    factor = 1 / (1 + 6 * ratio**-12)
    return factor, 12 * factor * (1 - factor) / ratio


def compute_grimme_damping(ratio: Floats) -> tuple[Floats, Floats]:
    """Damp and scale as Grimme, J. Comput. Chem. 27, 1787 (2006)."""
    factor = expit(20 * (ratio - 1))
    return 1.25 * factor, 25 * factor * (1 - factor)


def compute_pair_dispersion(
    symbols: list[str], positions: Floats, damping: Damping
) -> tuple[float, Floats]:
    """Return the energy and its gradient, all in atomic units."""
    if unknown := set(symbols) - vdWDB_Grimme06jcc.keys():
        raise EngineError(f"There are no D2 dispersion coefficients for {min(unknown)}.")
    atomic_c6, radii = np.transpose([vdWDB_Grimme06jcc[symbol] for symbol in symbols])
    c6 = _C6_UNIT * np.sqrt(np.outer(atomic_c6, atomic_c6)) * (1 - np.eye(len(symbols)))
    radius_sum = np.add.outer(radii, radii) / BOHR
    vectors = positions[:, None] - positions
    distance = np.linalg.norm(vectors, axis=2) + np.eye(len(symbols))
    factor, slope = damping(distance / radius_sum)
    scales = c6 / distance**7 * (6 * factor / distance - slope / radius_sum)
    return float(-(c6 * factor / distance**6).sum() / 2), (scales[..., None] * vectors).sum(axis=1)
