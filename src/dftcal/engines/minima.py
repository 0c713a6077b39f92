"""Finding a true minimum of an energy surface. All is in atomic units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import NoResultError
from dftcal.core.units import BOHR
from dftcal.engines.base import Surface
from dftcal.thermo.vibrations import compute_normal_modes

_MIN_CURVATURE = 2e-3  # hartree/bohr²: the lower bound on Hessian eigenvalues
_MAX_CURVATURE = 100.0  # UFF's curvature at a straight angle, as in IF3, has no bound
_MIN_UPDATE_CURVATURE = 1e-7  # hartree/bohr²
_MIN_STEP, _MAX_STEP = 1e-5, 0.4  # bohr, for any one atom
_MODE_DISPLACEMENT = 0.3  # bohr, for the atom that moves most in an imaginary mode
_MAX_RESTART_COUNT = 4
_MAX_NEWTON_STEP_COUNT = 30
_MAX_REJECTION_COUNT = 2
_DAMPING_CURVATURE = 0.02  # hartree/bohr²: a few times the curvature of a torsion
# A free rotor's frequency is lost in the noise of a Hessian. An imaginary one below this is taken
# as real if moving along it lowers the energy by less than the tolerance.
_WAVENUMBER_NOISE = 50.0  # 1/cm
_ENERGY_TOLERANCE = 1e-5  # hartree


class Point(NamedTuple):
    """A geometry with its energy and its largest force component."""

    energy: float
    positions: Floats
    force: float


def minimise_bfgs(surface: Surface, start: Floats, hessian: Floats, tolerance: float) -> Point:
    """Take BFGS steps from an approximate `hessian`, until no force is above `tolerance`.

    SciPy's own minimisers put no bound on a step, and so can dissociate a molecule.
    """
    curvatures, eigenvectors = np.linalg.eigh(hessian)
    inverse = (
        eigenvectors / np.clip(np.abs(curvatures), _MIN_CURVATURE, _MAX_CURVATURE)
    ) @ eigenvectors.T
    positions = start
    energy, gradient = surface.evaluate(start)
    trust_radius = _MAX_STEP
    for _ in range(100 + 3 * start.size):
        if np.abs(gradient).max() < tolerance or trust_radius < _MIN_STEP:
            break
        step = -(inverse @ gradient.ravel()).reshape(-1, 3)
        length = np.linalg.norm(step, axis=1).max()
        step *= min(1, trust_radius / length)
        new_energy, new_gradient = surface.evaluate(positions + step)
        inverse = _update_inverse_hessian(inverse, step.ravel(), (new_gradient - gradient).ravel())
        if new_energy > energy + surface.noise:
            trust_radius = min(trust_radius, length) / 2
        else:
            positions, energy, gradient = positions + step, new_energy, new_gradient
            trust_radius = min(2 * trust_radius, _MAX_STEP)
    return Point(energy, positions, float(np.abs(gradient).max()))


def estimate_minimum(surface: Surface, start: Floats, hessian: Floats, tolerance: float) -> Point:
    """Return the minimum that a Newton step predicts, once the decrease is below `tolerance`.

    The last step is not checked, so a good start takes one gradient. Soft directions are damped,
    since there the noise of a gradient would predict a spurious decrease.
    """
    curvatures, eigenvectors = np.linalg.eigh(hessian)
    damped = np.abs(curvatures) / (curvatures**2 + _DAMPING_CURVATURE**2)
    inverse = (eigenvectors * np.maximum(damped, 1 / _MAX_CURVATURE)) @ eigenvectors.T
    positions = start
    energy, gradient = surface.evaluate(positions)
    rejection_count = 0
    for _ in range(_MAX_NEWTON_STEP_COUNT):
        step = -(inverse @ gradient.ravel()).reshape(-1, 3)
        if (decrease := -float(np.vdot(step, gradient)) / 2) < tolerance:
            return Point(energy - decrease, positions + step, 0.0)
        step *= min(1, _MAX_STEP / np.linalg.norm(step, axis=1).max()) / 2**rejection_count
        new_energy, new_gradient = surface.evaluate(positions + step)
        inverse = _update_inverse_hessian(inverse, step.ravel(), (new_gradient - gradient).ravel())
        if new_energy < energy:
            positions, energy, gradient = positions + step, new_energy, new_gradient
        elif (rejection_count := rejection_count + 1) > _MAX_REJECTION_COUNT:
            return Point(energy, positions, 0.0)  # the remaining gradient is noise
    raise NoResultError("The optimisation did not converge. Give another geometry.")


def find_true_minimum(
    surface: Surface, numbers: Sequence[int], start: Floats, hessian: Floats
) -> tuple[Point, Floats, Floats]:
    """Return a minimum, its wavenumbers and its modes, restarting from any saddle point.

    An imaginary wavenumber that remains is within the noise.
    """
    point = minimise_bfgs(surface, start, hessian, surface.tolerance)
    for _ in range(_MAX_RESTART_COUNT + 1):
        hessian = surface.compute_hessian(point.positions)
        frequencies, modes = compute_normal_modes(numbers, point.positions * BOHR, hessian)
        is_converged = point.force < 3 * surface.tolerance
        if is_converged and frequencies[0] > 0:
            return point, frequencies, modes
        displacement = modes[frequencies <= 0].sum(axis=0)
        displacement *= _MODE_DISPLACEMENT / max(np.linalg.norm(displacement, axis=1).max(), 1e-9)
        restarted = minimise_bfgs(
            surface, point.positions + displacement, hessian, surface.tolerance / 3
        )
        if (
            is_converged
            and frequencies[0] > -_WAVENUMBER_NOISE
            and restarted.energy > point.energy - _ENERGY_TOLERANCE
        ):
            return point, frequencies, modes
        point = restarted
    raise NoResultError(
        "The optimisation found no minimum: it ends at a saddle point, or does not converge. "
        "Try another --seed, or give a geometry."
    )


def _update_inverse_hessian(inverse: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """Return the BFGS update of `inverse` for `step` and its `gradient_change`."""
    curvature = step @ gradient_change
    if curvature < _MIN_UPDATE_CURVATURE * (step @ step):  # flat or concave: lengthen the step
        return inverse + np.outer(step, step) / (step @ np.linalg.solve(inverse, step))
    projector = np.eye(len(step)) - np.outer(step, gradient_change) / curvature
    return projector @ inverse @ projector.T + np.outer(step, step) / curvature
