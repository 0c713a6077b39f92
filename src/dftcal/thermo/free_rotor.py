"""A torsion so nearly free that the noise in a Hessian has made its frequency imaginary."""

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.errors import StructureError
from dftcal.core.units import BOLTZMANN, DALTON, LIGHT_SPEED, STANDARD_TEMPERATURE
from dftcal.fragments.perception import find_bonds
from dftcal.thermo.inertia import get_masses
from dftcal.thermo.torsions import Skeleton, Torsion, project_out

_MAX_NOISE_WAVENUMBER = 50.0  # 1/cm
_MIN_TORSION_FRACTION = 0.7  # of a mode's kinetic energy


def repair_free_rotor(job: Calculation) -> Calculation:
    """Take a job's only imaginary mode as real, if it is below 50i 1/cm and is a torsion.

    Without the mode's vector, any rotatable bond is enough. An oscillator's entropy has no limit
    as its frequency falls, so the mode is given no more than the free rotor has.
    """
    frequencies = np.empty(0) if job.frequencies is None else job.frequencies
    if (frequencies <= 0).sum() != 1 or (
        magnitude := abs(frequencies.min())
    ) >= _MAX_NOISE_WAVENUMBER:
        return job
    root_masses = np.repeat(np.sqrt(get_masses(job.numbers)), 3)
    if not (torsions := _find_torsions(job)):
        return job
    torsion = max(torsions, key=lambda candidate: candidate.period)
    if job.modes is not None:
        mode = job.modes[frequencies.argmin()].ravel() * root_masses
        residual = project_out(mode, np.array([candidate.motion for candidate in torsions]))
        if residual @ residual > (1 - _MIN_TORSION_FRACTION) * mode @ mode:
            return job
        torsion = max(
            torsions,
            key=lambda candidate: abs(mode @ candidate.motion) / np.linalg.norm(candidate.motion),
        )
    wavenumber = max(magnitude, _compute_free_rotor_wavenumber(torsion))
    job = job.replace_frequencies(np.where(frequencies > 0, frequencies, wavenumber))
    return job.add_note(
        f"A torsion at {magnitude:.0f}i cm-1 is a free rotor, and is taken as real, "
        f"at {wavenumber:.0f} cm-1."
    )


def _find_torsions(job: Calculation) -> list[Torsion]:
    try:
        bonds = find_bonds(job.numbers, job.positions)
    except StructureError:
        return []
    return Skeleton(job.numbers, job.positions, bonds).torsions


def _compute_free_rotor_wavenumber(torsion: Torsion) -> float:
    """Return the wavenumber of the oscillator that has this free rotor's entropy at 298.15 K."""
    moment = torsion.moment * DALTON * 1e-20
    rate = np.sqrt(np.e * BOLTZMANN * STANDARD_TEMPERATURE / (8 * np.pi**3 * moment))
    return float(torsion.period * rate / LIGHT_SPEED)
