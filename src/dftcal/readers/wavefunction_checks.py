"""Signs that a job which ran to its end has a broken wavefunction."""

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.level_traits import Rung, classify_level

# The highest stretch of a hydrogen, in 1/cm, by the element that it is bound to. Each is above what
# HF/STO-3G gives, the stiffest level in use: 5,480 for H2, 4,470 for HF and 4,390 for water.
_HYDROGEN_STRETCHES = {1: 5700, 9: 4700, 8: 4600, 7: 4400}
_OTHER_HYDROGEN_STRETCH = 4200
_HEAVY_ATOM_STRETCH = 3100
# How far ⟨S²⟩ may exceed S(S + 1). Coupled cluster removes most of the contamination of its
# reference, and perturbation theory almost none. A singlet whose two spins are fully separated
# has an excess of 1.
_MAX_SPIN_CONTAMINATION = {Rung.COUPLED_CLUSTER: 0.9, Rung.COMPOSITE: 0.9, Rung.DOUBLE_HYBRID: 0.25}
_MAX_SPIN_CONTAMINATION |= {Rung.PERTURBATION: 0.1, Rung.HARTREE_FOCK: 0.1}
_DEFAULT_MAX_SPIN_CONTAMINATION = 0.35


def check_frequencies(job: Calculation) -> Calculation:
    """Refuse frequencies that are too high for the atoms: each hydrogen allows one high mode."""
    if job.frequencies is None or len(job.numbers) < 2:
        return job
    hydrogens = job.positions[np.equal(job.numbers, 1)]
    neighbour_indices = np.linalg.norm(hydrogens[:, None] - job.positions, axis=2).argsort(axis=1)[
        :, 1
    ]
    limits = [
        _HYDROGEN_STRETCHES.get(job.numbers[i], _OTHER_HYDROGEN_STRETCH) for i in neighbour_indices
    ]
    limits = sorted(limits, reverse=True) + [_HEAVY_ATOM_STRETCH] * len(job.frequencies)
    modes = np.sort(job.frequencies)[::-1]
    if not (modes > limits[: len(modes)]).any():
        return job
    count = np.flatnonzero(modes > limits[: len(modes)])[-1] + 1
    wavenumber_text = ", ".join(f"{mode:.0f}" for mode in modes[:count])
    return job.refuse(
        f"The highest frequencies ({wavenumber_text} cm-1) are impossible for these atoms, so the "
        "wavefunction is unstable or the Hessian is noise. Run them with another method or, if "
        "they are numerical, with a tighter SCF and a step near 0.01 Å."
    )


def check_spin(job: Calculation) -> Calculation:
    """Refuse a wavefunction with more spin contamination than its method tolerates."""
    expected = (job.multiplicity**2 - 1) / 4
    method = job.level.method if job.level else ""
    limit = _MAX_SPIN_CONTAMINATION.get(
        classify_level(job.level).rung, _DEFAULT_MAX_SPIN_CONTAMINATION
    )
    if job.spin_squared is None or abs(job.spin_squared - expected) <= limit:
        return job
    advice = (
        "a restricted wavefunction; a true diradical needs a multireference method"
        if job.multiplicity == 1
        else "a restricted open-shell wavefunction, or a functional with less exact exchange"
    )
    return job.refuse(
        f"The wavefunction is spin-contaminated: <S^2> is {job.spin_squared:.2f} where "
        f"{expected:g} is right, and {method or 'the method'} tolerates a deviation of "
        f"{limit:g}. Run it with {advice}."
    )
