"""Taking the torsions out of a job's harmonic modes, and giving each a potential.

The modes give the Hessian. Its part along the torsions, with all else relaxed, is each torsion's
curvature, and its part across them gives the vibrations that are left. Energies are in kJ/mol.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE, WAVENUMBER
from dftcal.thermo.hindered import (
    ROTATIONAL_CONSTANT,
    Potential,
    build_cosine_potential,
    compute_rotor_levels,
)
from dftcal.thermo.inertia import get_masses
from dftcal.thermo.levels import Levels
from dftcal.thermo.relaxation_energy import build_rigid_motions
from dftcal.thermo.torsions import Skeleton, Torsion, TorsionEnd, project_out

# A mode of this wavenumber has a curvature of 1 kJ/mol for a moment of 1 u Å².
_UNIT_WAVENUMBER = np.sqrt(2 * ROTATIONAL_CONSTANT) / WAVENUMBER
# No other vibration moves the atoms by more than this at room temperature, in the mean, however
# soft its harmonic frequency. A quartic term takes over long before.
_MAX_AMPLITUDE = 0.3  # Å
# A pseudorotation is a rotor with this moment for each u of the molecule's mass. That gives
# cyclopentane the 2.8 cm⁻¹ of Durig and Wertz, J. Chem. Phys. 49, 2118 (1968).
_PUCKER_MOMENT = 6.0 / 70
_MAX_PUCKER_WAVENUMBER = 150.0


class TorsionType(NamedTuple):
    """A kind of torsion, with its default well count, barrier and onefold term (`rise`)."""

    kind: str
    well_count: int
    barrier: float
    rise: float

    @property
    def curvature(self) -> float:
        """The second derivative at the lowest well."""
        return (self.well_count**2 * self.barrier + self.rise) / 2


class Rotor:
    """One internal rotation, over 360°. A ring's pseudorotation has no `torsion`."""

    def __init__(
        self, torsion: Torsion | None, torsion_type: TorsionType, moment: float, curvature: float
    ) -> None:
        self.torsion, self.torsion_type = torsion, torsion_type
        self.moment, self.curvature = moment, curvature
        barrier = max(2 * curvature - torsion_type.rise, 0) / torsion_type.well_count**2
        self.potential: Potential = build_cosine_potential(
            {1: torsion_type.rise, torsion_type.well_count: barrier}
        )
        self.is_scanned = False

    @cached_property
    def levels(self) -> Levels:
        """Its levels, above the lowest."""
        energies = compute_rotor_levels(self.moment, self.potential)
        return Levels(energies - energies[0])


class Motions(NamedTuple):
    """A job's rotors, and the wavenumbers of the real vibrations that are left.

    Attributes
    ----------
    kinetic_coupling, potential_coupling
        The logarithms of the determinants of the torsions' moments and curvatures, each over the
        product of its diagonal.
    """

    rotors: list[Rotor]
    frequencies: Floats
    kinetic_coupling: float = 0.0
    potential_coupling: float = 0.0


def classify_torsion(torsion: Torsion, skeleton: Skeleton) -> TorsionType:
    """Return a torsion's type. Its barrier serves only where a file has no modes."""
    first, second = sorted(torsion.ends, key=lambda end: end.shape)
    shapes, period = (first.shape, second.shape), torsion.period
    has_hydrogen_end = any(
        all(skeleton.numbers[a] == 1 for a in end.substituents) for end in torsion.ends
    )
    if first.inner != second.atom:
        torsion_type = TorsionType("across a straight chain", max(period, 3), 0.1, 0.0)
    elif period == 6:
        torsion_type = TorsionType("sixfold", 6, 0.2, 0.0)
    elif all(skeleton.numbers[end.atom] in (7, 8, 16) for end in torsion.ends) and period < 3:
        torsion_type = TorsionType(
            "between lone pairs", 2, 20.0, 8.0 * ("flat" in shapes or _is_sp2(first))
        )
    elif "pyramid" not in shapes or ("flat" in shapes and period == 2):
        is_acyl = (
            any(_has_oxo(end.substituents, skeleton) for end in torsion.ends)
            and first.shape == "bent"
        )
        is_stiff = "pyramid" not in shapes
        torsion_type = TorsionType(
            "conjugated" if is_stiff else "twofold", 2, 25.0 if is_stiff else 5.0, 8 + 12 * is_acyl
        )
    elif "flat" in shapes:
        torsion_type = TorsionType("beside a double bond", 3, 6.0, 3.0)
    else:
        torsion_type = TorsionType(
            "saturated",
            3,
            5.0 if has_hydrogen_end and "bent" in shapes else 13.0,
            4.0 - 3 * has_hydrogen_end,
        )
    if period > 1:
        return torsion_type._replace(
            well_count=max(torsion_type.well_count // period, 1) * period, rise=0.0
        )
    return torsion_type


def _is_sp2(end: TorsionEnd) -> bool:
    return end.symbol == "N" and end.shape == "bent"


def _has_oxo(arms: tuple[int, ...], skeleton: Skeleton) -> bool:
    return any(skeleton.numbers[a] == 8 and len(skeleton.neighbours[a]) == 1 for a in arms)


def split_internal_motions(job: Calculation, skeleton: Skeleton) -> Motions:
    """Split a job's modes into rotors and vibrations. An imaginary mode is left out."""
    assert job.frequencies is not None
    mass, torsions = get_masses(job.numbers).sum(), skeleton.torsions
    min_wavenumber = (
        _UNIT_WAVENUMBER * np.sqrt(GAS_CONSTANT * STANDARD_TEMPERATURE / mass) / _MAX_AMPLITUDE
    )
    motions = Motions([], np.sort(job.frequencies[job.frequencies > 0]))
    if 0 < len(torsions) < len(motions.frequencies):
        motions = _separate_torsions(job, skeleton, min_wavenumber)
    rotors, frequencies = motions[:2]
    for _ in skeleton.pseudorotating:
        if frequencies[0] < _MAX_PUCKER_WAVENUMBER:
            moment = _PUCKER_MOMENT * mass
            curvature = moment * (frequencies[0] / _UNIT_WAVENUMBER) ** 2
            rotors.append(Rotor(None, TorsionType("pucker", 2, 0.0, 0.0), moment, curvature))
            frequencies = frequencies[1:]
    return motions._replace(frequencies=(frequencies**4 + min_wavenumber**4) ** 0.25)


def _separate_torsions(job: Calculation, skeleton: Skeleton, min_wavenumber: float) -> Motions:
    torsions = skeleton.torsions
    torsion_types = [classify_torsion(torsion, skeleton) for torsion in torsions]
    motions = np.array([torsion.motion for torsion in torsions])
    moments = motions @ motions.T
    if job.modes is None:
        curvatures, wavenumbers = _match_torsions(
            job, moments, np.array([kind.curvature for kind in torsion_types])
        )
    else:
        curvatures, wavenumbers = _project_torsions(job, motions, min_wavenumber)
    diagonals = np.diag(moments).tolist(), np.diag(curvatures).tolist()
    rotors = list(map(Rotor, torsions, torsion_types, *diagonals))
    scanned = {turn.key: turn.potential for turn in job.scanned_torsions}
    for rotor, torsion in zip(rotors, torsions, strict=True):
        if torsion.key in scanned:
            rotor.potential, rotor.is_scanned = scanned[torsion.key], True
    return Motions(
        rotors,
        wavenumbers,
        _compute_coupling(moments),
        _compute_coupling(curvatures + np.eye(len(rotors))),
    )


def _compute_coupling(matrix: Floats) -> float:
    return float(np.linalg.slogdet(matrix)[1] - np.log(np.diag(matrix)).sum())


def _project_torsions(
    job: Calculation, motions: Floats, min_wavenumber: float
) -> tuple[Floats, Floats]:
    """Return the torsions' matrix of curvatures, and the other wavenumbers."""
    assert job.frequencies is not None
    assert job.modes is not None
    root_masses, order = np.repeat(np.sqrt(get_masses(job.numbers)), 3), np.argsort(job.frequencies)
    modes = (job.modes[order].reshape(len(order), -1) * root_masses).T
    # Printed modes have few digits. In this order, the soft ones take up none of the stiff ones.
    rigid = build_rigid_motions(job.positions).reshape(6, -1) * root_masses
    modes = np.linalg.qr(project_out(modes, rigid))[0]
    is_real = job.frequencies[order] > 0
    squares = (job.frequencies[order][is_real] / _UNIT_WAVENUMBER) ** 2
    torsion_basis = (motions @ modes)[:, is_real].T
    complement = np.linalg.qr(torsion_basis, mode="complete")[0][:, len(motions) :]
    eigenvalues, axes = np.linalg.eigh((complement.T * squares) @ complement)
    coupling = (torsion_basis.T * squares) @ complement @ axes
    curvatures = (torsion_basis.T * squares) @ torsion_basis - coupling / np.maximum(
        eigenvalues, (min_wavenumber / _UNIT_WAVENUMBER) ** 2
    ) @ coupling.T
    return curvatures, _UNIT_WAVENUMBER * np.sqrt(np.abs(eigenvalues))


def _match_torsions(
    job: Calculation, moments: Floats, default_curvatures: Floats
) -> tuple[Floats, Floats]:
    """Take for the torsions the frequencies nearest to those that their default barriers give."""
    from scipy.optimize import linear_sum_assignment

    assert job.frequencies is not None
    frequencies = np.sort(job.frequencies[job.frequencies > 0])
    squares, eigenvectors = np.linalg.eigh(
        np.linalg.inv(moments) * np.sqrt(np.outer(default_curvatures, default_curvatures))
    )
    log_ratios = np.log(frequencies / (_UNIT_WAVENUMBER * np.sqrt(squares))[:, None])
    # A torsion is more often far softer than its default, than a soft mode is something else.
    rows, columns = linear_sum_assignment(
        np.where(log_ratios < 0, 0.1, 1) * log_ratios**2 + log_ratios / 2
    )
    curvatures = default_curvatures * np.exp(2 * eigenvectors**2 @ log_ratios[rows, columns])
    return np.diag(curvatures), np.delete(frequencies, columns)
