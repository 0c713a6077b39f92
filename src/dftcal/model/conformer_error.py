"""The error of a computed energy difference between two conformers, in kJ/mol.

No correction is applied to such a difference, since fragments do not tell conformers apart. Its
error is mostly missing dispersion and basis-set superposition. `benchmarks/conformers.py` fits the
parameters, and measures their coverage.
"""

from typing import NamedTuple

from dftcal.core.level import Level
from dftcal.core.level_traits import classify_level
from dftcal.model.level_similarity import compute_relative_variance

# A relative variance. Minimal bases, Hartree–Fock and semi-empirical methods exceed it.
_MAX_DFT_VARIANCE = 10.0


class ConformerError(NamedTuple):
    """Student-t errors, with ``scale² = size_scale² × heavy atoms + (relative_scale × ΔE)²``."""

    size_scale: float
    relative_scale: float


# No class has a smaller `size_scale` than the best one, whatever its own fit gives.
CONFORMER_ERRORS = {
    "dispersion, large basis": ConformerError(0.33, 0.15),
    "dispersion, small basis": ConformerError(0.33, 0.35),
    "no dispersion": ConformerError(0.33, 0.32),
    "low cost": ConformerError(0.83, 0.53),
}


def get_error_class(level: Level | None) -> str:
    """Return a level's key in `CONFORMER_ERRORS`. An unnamed level counts as low cost."""
    traits = classify_level(level)
    if level is None or compute_relative_variance(traits) > _MAX_DFT_VARIANCE:
        return "low cost"
    if not traits.has_dispersion:
        return "no dispersion"
    return f"dispersion, {'large' if traits.has_large_basis else 'small'} basis"


def compute_difference_variance(
    level: Level | None, heavy_atom_count: int, energy_difference: float
) -> float:
    """Return the squared scale of the error of a computed `energy_difference`. It is never zero."""
    size_scale, relative_scale = CONFORMER_ERRORS[get_error_class(level)]
    return size_scale**2 * heavy_atom_count + (relative_scale * energy_difference) ** 2
