"""How far above its minimum a geometry is, estimated from the residual forces on its atoms."""

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.elements import get_covalent_radius

# A spring joins each pair of atoms. It weakens with their distance over the sum of their covalent
# radii, and resists a little across its axis too. The three constants are fitted to GFN2-xTB.
_BOND_FORCE_CONSTANT = 0.43  # hartree/bohr²
_DECAY_RATE = 3.65
_TRANSVERSE_RATIO = 0.08
_MIN_DISTANCE_RATIO = 0.75
_MIN_FORCE_CONSTANT = 1e-3  # hartree/bohr²
# The mean square force over the largest, in an optimisation that was stopped early.
_MEAN_SQUARE_FORCE_RATIO = 0.35
_LINEAR_TOLERANCE = 0.05  # Å: a rotation that moves the atoms less than this is about a linear axis


def estimate_relaxation_energy(job: Calculation) -> float:
    """Return the energy in hartree that a Newton step on a model Hessian H would gain: g·H⁻¹g / 2.

    A net force or torque is numerical noise, and is left out. Where only the largest force is
    known, the others are taken to be of a typical size beside it.
    """
    gradient, largest_force = job.gradient, job.largest_force or 0.0
    if len(job.numbers) < 2 or (gradient is None and not largest_force):
        return 0.0
    internal = _build_internal_basis(job.positions)
    hessian = internal.T @ _build_model_hessian(job.numbers, job.positions) @ internal
    if (
        gradient is None
        or gradient.shape != job.positions.shape
        or largest_force > 1.01 * np.linalg.norm(gradient, axis=1).max()  # it is another step's
    ):
        return float(
            _MEAN_SQUARE_FORCE_RATIO * largest_force**2 * np.trace(np.linalg.inv(hessian)) / 2
        )
    internal_gradient = internal.T @ gradient.ravel()
    return float(internal_gradient @ np.linalg.solve(hessian, internal_gradient) / 2)


def build_rigid_motions(positions: Floats) -> Floats:
    """Return the three translations and the three rotations, of shape (6, atoms, 3)."""
    axes = np.eye(3)[:, None]
    centred = positions - positions.mean(axis=0)
    return np.concatenate([axes * np.ones_like(centred), np.cross(axes, centred)])


def _build_internal_basis(positions: Floats) -> Floats:
    """Return orthonormal columns that span every motion but the rigid ones."""
    vectors, singular_values, _ = np.linalg.svd(build_rigid_motions(positions).reshape(6, -1).T)
    return vectors[:, (singular_values > _LINEAR_TOLERANCE).sum() :]


def _build_model_hessian(numbers: tuple[int, ...], positions: Floats) -> Floats:
    radii = np.array([get_covalent_radius(number) for number in numbers])
    vectors = positions[:, None] - positions
    distances = np.linalg.norm(vectors, axis=2)
    distances[distances < 1e-3] = np.inf
    directions = vectors / distances[..., None]
    distance_ratios = np.maximum(
        distances / np.maximum(radii[:, None] + radii, 0.1), _MIN_DISTANCE_RATIO
    )
    axial_projectors = directions[..., None] * directions[..., None, :]
    force_constants = (
        _BOND_FORCE_CONSTANT * np.exp(_DECAY_RATE * (1 - distance_ratios))[..., None, None]
    )
    blocks = -force_constants * (
        axial_projectors + _TRANSVERSE_RATIO * (np.eye(3) - axial_projectors)
    )
    blocks[np.diag_indices(len(numbers))] = _MIN_FORCE_CONSTANT * np.eye(3) - blocks.sum(axis=1)
    return blocks.transpose(0, 2, 1, 3).reshape(positions.size, positions.size)
