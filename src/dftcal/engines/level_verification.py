"""Verifying that PySCF runs the same level as another program, or else finding what differs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dftcal.core.calculation import Calculation
from dftcal.core.errors import DftcalError, InputError
from dftcal.core.level import Level
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.jobs import get_system
from dftcal.engines.plan import plan_stages
from dftcal.readers.conventions import get_cartesian_settings

# Grids and density fitting differ by less than this for each heavy atom, in kJ/mol. Another form
# of the functional or of the basis differs by several times as much.
TOLERANCE = 0.4
_NUMERICAL_ERROR_FACTOR = 5  # tolerances that a coarse grid or fitted exchange can explain


def verify_level(job: Calculation, origin: str) -> float:
    """Return PySCF's energy minus the job's, in kJ/mol, or raise with what differs."""
    assert job.level
    level = job.level
    tolerance = TOLERANCE * max(sum(number > 1 for number in job.numbers), 1)
    if abs(residual := compute_energy_residual(job, level)) <= tolerance:
        return residual
    cause = _explain_residual(job, level, residual, tolerance)
    raise InputError(
        f"{origin}: PySCF misses the job's energy by {abs(residual):.2f} kJ/mol, where "
        f"{tolerance:.2f} is allowed, so it does not run the same level. {cause} Use "
        "`dftcal suggest --like` and your own program."
    )


def compute_energy_residual(job: Calculation, level: Level) -> float:
    """Return PySCF's energy at `level`, minus the job's, in kJ/mol."""
    engine = plan_stages(replace(level, geometry=None), frequencies=False)[-1].engine
    energy = engine.create_coarse_surface(get_system(job)).compute_energy(job.positions / BOHR)
    return (energy - (job.energy or 0)) * HARTREE


def _explain_residual(job: Calculation, level: Level, residual: float, tolerance: float) -> str:
    for description, variant in _iter_level_variants(level):
        with suppress(DftcalError):
            if variant != level and abs(compute_energy_residual(job, variant)) <= tolerance:
                return f"It agrees with {description}, so the job seems to be at {variant}."
    prefix = "Neither the dispersion, the form of the d functions nor that of B3LYP explains it."
    if abs(residual) < _NUMERICAL_ERROR_FACTOR * tolerance:
        return f"{prefix} A residual this small is from a coarse grid or fitted exchange (RIJCOSX)."
    if job.multiplicity > 1:
        lower = "PySCF" if residual < 0 else "The job"
        return f"{prefix} {lower} may have found a lower state: give a closed-shell job instead."
    return (
        f"{prefix} Check for another version of the basis, a core potential or a changed setting."
    )


def _iter_level_variants(level: Level) -> Iterator[tuple[str, Level]]:
    """Yield the levels that programs confuse with this one."""
    settings, shells = set(level.settings), set(get_cartesian_settings(level.basis))
    form = "spherical" if shells <= settings else "Cartesian"
    yield f"{form} functions", replace(level, settings=tuple(settings ^ shells))
    if level.functional == "B3LYP":
        program = "Gaussian" if "VWN5" in settings else "ORCA"
        yield f"{program}'s form of B3LYP", replace(level, settings=tuple(settings ^ {"VWN5"}))
    for name in ("", "D3", "D3(BJ)", "D4"):
        method = f"{level.functional}-{name}".strip("-")
        yield f"{name or 'no'} dispersion", replace(level, method=method)
