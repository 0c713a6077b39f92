"""True vibrations: from a Hessian, and as a check on what a program printed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dftcal.core.calculation import NON_MOLECULE_FAULTS, Calculation, Floats
from dftcal.core.units import AVOGADRO, BOHR, DALTON, HARTREE, LIGHT_SPEED
from dftcal.thermo.free_rotor import repair_free_rotor
from dftcal.thermo.inertia import compute_principal_frame, count_rotations, get_masses
from dftcal.thermo.relaxation_energy import estimate_relaxation_energy

# The wavenumber of a mode whose mass-weighted force constant is 1 hartree/(bohr² u).
_ATOMIC_WAVENUMBER = np.sqrt(HARTREE * 1e23 / AVOGADRO / DALTON) / BOHR / (2 * np.pi * LIGHT_SPEED)
# Farther than this above its minimum, a geometry's frequencies cannot be trusted either.
MAX_RELAXATION_ENERGY = 3.0  # kJ/mol
_MAX_EXTERNAL_MODE_RATIO = 0.8
PARTIAL_HESSIAN = (
    "There are {} {} where {} are expected, so the Hessian is partial. "
    "Run the frequencies with every atom free."
)


def compute_normal_modes(
    numbers: Sequence[int], positions: Floats, hessian: Floats
) -> tuple[Floats, Floats]:
    """Return the ascending wavenumbers in 1/cm, and their modes as `Calculation` holds them.

    The Hessian is in hartree/bohr², of shape (3 atoms, 3 atoms). Rotations and translations are
    projected out, and imaginary wavenumbers are negative.
    """
    root_masses = np.repeat(np.sqrt(get_masses(numbers)), 3)
    centred, _, axes = compute_principal_frame(numbers, positions)
    rotation_axes = axes.T[3 - count_rotations(numbers, positions) :]
    motions = [np.tile(axis, len(numbers)) for axis in np.eye(3)]
    motions += [np.cross(axis, centred).ravel() for axis in rotation_axes]
    internal = np.linalg.qr((np.array(motions) * root_masses).T, mode="complete")[0][
        :, len(motions) :
    ]
    weighted = (hessian + hessian.T) / 2 / np.outer(root_masses, root_masses)
    values, vectors = np.linalg.eigh(internal.T @ weighted @ internal)
    modes = ((internal @ vectors).T / root_masses).reshape(len(values), len(numbers), 3)
    return np.sign(values) * np.sqrt(np.abs(values)) * _ATOMIC_WAVENUMBER, modes


def drop_external_modes(job: Calculation, modes: Floats) -> Calculation:
    """Set a job's frequencies from all 3N wavenumbers, where no Hessian can be projected.

    The rotations and translations are taken to be the modes nearest zero, real or imaginary, so a
    large imaginary mode stays. The job is refused unless well separated from the vibrations.
    """
    external = 3 + count_rotations(job.numbers, job.positions)
    if len(modes) != 3 * len(job.numbers):
        return job.refuse(PARTIAL_HESSIAN.format(len(modes), "modes", 3 * len(job.numbers)))
    ordered = modes[np.argsort(np.abs(modes))]
    job = replace(job, frequencies=np.sort(ordered[external:]), modes=None)
    if len(job.numbers) > 1 and abs(ordered[external - 1]) > _MAX_EXTERNAL_MODE_RATIO * abs(
        ordered[external]
    ):
        return job.refuse(
            f"A mode at {abs(ordered[external]):.0f} cm-1 cannot be told from the rotations, which "
            f"reach {abs(ordered[external - 1]):.0f}. Give a file with the Hessian, or optimise "
            "more tightly."
        )
    return job


def check_minimum(job: Calculation) -> Calculation:
    """Set a job's kind and relaxation energy, and refuse it unless it is at a minimum."""
    if len(job.numbers) == 1:
        job = replace(job, frequencies=np.empty(0), modes=None)
    elif job.frequencies is not None and job.numbers and job.kind in ("molecule", "saddle point"):
        job = _check_modes(repair_free_rotor(job) if job.kind == "molecule" else job)
    if job.kind != "molecule":
        job = job.refuse(NON_MOLECULE_FAULTS[job.kind])
    if job.fault:
        return job
    job = replace(
        job, relaxation_energy=max(job.relaxation_energy, estimate_relaxation_energy(job))
    )
    if (relaxation := job.relaxation_energy * HARTREE) > MAX_RELAXATION_ENERGY:
        return job.refuse(
            f"The geometry is not optimised at this level: its forces put it about "
            f"{relaxation:.0f} kJ/mol above the minimum. Optimise it at the same level, "
            "without constraints."
        )
    return job


def _check_modes(job: Calculation) -> Calculation:
    """Let the frequencies say whether a job is at a minimum, whatever it searched for."""
    frequencies, rotations = (
        np.asarray(job.frequencies),
        count_rotations(job.numbers, job.positions),
    )
    expected, actual = 3 * len(job.numbers) - 3 - rotations, len(frequencies)
    if imaginary := [f"{abs(value):.0f}i" for value in frequencies if value <= 0]:
        return replace(job, kind="saddle point").refuse(
            f"The geometry is a saddle point, not a minimum (imaginary frequency "
            f"{', '.join(imaginary)} cm-1). Displace it along that mode and optimise it to a "
            "minimum, with tight thresholds and a fine grid. "
            "A transition state is for `dftcal rate`."
        )
    if rotations == 2 and actual == expected - 1:
        return job.refuse(
            "The molecule is linear, but the program took it as bent, so a bending mode is "
            "missing. Run the frequencies again from an exactly linear geometry."
        )
    if actual != expected:
        return job.refuse(PARTIAL_HESSIAN.format(actual, "vibrations", expected))
    return replace(job, kind="molecule")
