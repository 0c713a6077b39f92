"""From a relaxed scan to the potential of the torsion that it turns."""

from typing import NamedTuple

import numpy as np
from rdkit import Chem

from dftcal.core.calculation import Calculation, Floats, ScannedTorsion
from dftcal.core.errors import InputError
from dftcal.core.units import HARTREE
from dftcal.thermo.hindered import Potential, evaluate_potential
from dftcal.thermo.torsions import Skeleton, Torsion

_MIN_POINT_COUNT = 5
_MAX_HARMONIC = 6
_MIN_ROTATION = np.radians(40)
_MAX_ANGLE_STEP = np.radians(46)
_BROKEN_BOND_RATIO = 1.35  # times its length at the stationary point
# In kJ/mol. A jump matters less at high energy, where the population is small.
_ABSOLUTE_TOLERANCE = 1.5
_RELATIVE_TOLERANCE = 0.2
_MIN_CONFORMER_DROP = 0.5


class ScanFit(NamedTuple):
    """A torsion's potential, its name, and how far its lowest point is below the job, in kJ/mol."""

    torsion: ScannedTorsion
    name: str
    drop: float


def match_atom_order(skeleton: Skeleton, other: Skeleton) -> list[int] | None:
    """Return which of another geometry's atoms each atom is, or None if it is another molecule."""
    if list(skeleton.numbers) == list(other.numbers) and skeleton.has_bonds_of(other):
        return list(range(len(other.numbers)))
    ranks = [list(Chem.CanonicalRankAtoms(geometry.molecule)) for geometry in (skeleton, other)]
    is_same = Chem.MolToSmiles(skeleton.molecule) == Chem.MolToSmiles(other.molecule)
    return np.argsort(ranks[1])[ranks[0]].tolist() if is_same else None


def fit_scan(skeleton: Skeleton, scan_job: Calculation, order: list[int]) -> ScanFit:
    """Fit the torsion that a scan turns, or raise an `InputError` that says what is wrong."""
    if scan_job.scan is None or len(scan_job.scan.energies) < _MIN_POINT_COUNT:
        raise InputError(f"It has fewer than {_MIN_POINT_COUNT} optimised points.")
    geometries = scan_job.scan.geometries[:, order]
    energies = (scan_job.scan.energies - scan_job.scan.energies.min()) * HARTREE
    tracks = [(torsion, torsion.compute_angle(geometries)) for torsion in skeleton.torsions]
    tracks = [track for track in tracks if np.ptp(track[1]) > _MIN_ROTATION]
    if not tracks:
        raise InputError("It turns no single bond outside a ring.")
    # Another torsion may follow the scanned one, but not in such even steps.
    torsion, angles = min(tracks, key=lambda t: np.std(np.diff(t[1])) / np.ptp(t[1]))
    first, second = np.transpose(skeleton.bonds)
    lengths = np.linalg.norm(geometries[:, first] - geometries[:, second], axis=2)
    if (lengths > _BROKEN_BOND_RATIO * lengths[0]).any():
        raise InputError(f"A bond breaks as {torsion.name} turns.")
    potential = _fit_fourier_series(torsion, angles, energies)
    start = angles[0] if order != sorted(order) else torsion.compute_angle(skeleton.positions)[0]
    profile = evaluate_potential(potential, start + np.radians(np.arange(-180, 180)))
    potential[0] -= profile.min()
    drop = profile[165:196].min() - profile.min()  # the job's own well, at the scan's level
    return ScanFit(
        ScannedTorsion(torsion.key, potential), torsion.name, drop * (drop > _MIN_CONFORMER_DROP)
    )


def _fit_fourier_series(torsion: Torsion, angles: Floats, energies: Floats) -> Potential:
    period = torsion.period
    folded = np.sort(angles % (2 * np.pi / period))
    max_step = np.diff(folded, append=folded[0] + 2 * np.pi / period).max()
    if max_step > _MAX_ANGLE_STEP:
        raise InputError(
            f"It leaves out {np.degrees(max_step):.0f}° of the turn about {torsion.name}."
        )
    count = int(np.clip(np.pi / period / max_step - 0.01, 1, max(_MAX_HARMONIC // period, 3)))
    harmonics = period * np.arange(1, count + 1)
    design = np.c_[
        np.ones(len(angles)),
        np.cos(np.outer(angles, harmonics)),
        np.sin(np.outer(angles, harmonics)),
    ]
    tolerances = _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * energies
    coefficients = np.linalg.lstsq(design / tolerances[:, None], energies / tolerances)[0]
    residuals = np.abs(design @ coefficients - energies)
    if (residuals > tolerances).any():
        index = (residuals / tolerances).argmax()
        raise InputError(
            f"Its energy is {residuals[index]:.1f} kJ/mol off a smooth, periodic curve at point "
            f"{index + 1}, as when another part of the molecule flips while {torsion.name} turns."
        )
    potential = np.zeros(harmonics[-1] + 1, dtype=complex)
    potential[0], potential[harmonics] = (
        coefficients[0],
        (coefficients[1 : count + 1] - 1j * coefficients[count + 1 :]) / 2,
    )
    return potential
