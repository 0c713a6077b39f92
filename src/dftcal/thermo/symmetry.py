"""The rotational symmetry number and chirality of a geometry."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.thermo.inertia import compute_principal_frame, count_rotations

# How far an atom may be from its image, in Å. The first suits an optimisation without symmetry.
_TOLERANCES = (0.06, 0.02, 0.005, 0.0005)


class Symmetry(NamedTuple):
    """The number of proper rotations, and of mirror-image forms (1 or 2)."""

    number: int
    optical_isomers: int


def find_symmetry(
    numbers: Sequence[int],
    positions: Floats,
    labels: Sequence[int] | None = None,
    tolerances: Sequence[float] = _TOLERANCES,
) -> Symmetry:
    """Count the rotations and reflections that map a geometry onto itself.

    Atoms are alike if they have the same one of the `labels`, which by default are the elements.

    Examples
    --------
    >>> find_symmetry([8, 1, 1], np.array([[0, 0, 0], [0.76, 0.59, 0], [-0.76, 0.59, 0]]))
    Symmetry(number=2, optical_isomers=1)
    """
    centred, _, _ = compute_principal_frame(numbers, positions)
    is_different = np.not_equal.outer(labels or numbers, labels or numbers)
    rotations = count_rotations(numbers, positions)
    if rotations < 3:
        has_inversion = _find_images(-centred, centred, is_different)[1] < tolerances[0]
        return Symmetry(2 if rotations and has_inversion else 1, 1)
    operations = _find_operations(centred, is_different, 2 * tolerances[0])
    for tolerance in tolerances:
        accepted = {operation for operation, error in operations.items() if error < tolerance}
        proper = {images for handedness, images in accepted if handedness > 0}
        # A geometry at the edge of the tolerance can show only part of a group.
        if all(tuple(a[i] for i in b) in proper for a in proper for b in proper):
            return Symmetry(len(proper), 1 if len(accepted) > len(proper) else 2)
    return Symmetry(1, 2)


def _find_operations(
    points: Floats, is_different: np.ndarray, tolerance: float
) -> dict[tuple[int, tuple[int, ...]], float]:
    """Try each image of two anchor atoms; return the residual of each approximate symmetry."""
    radii = np.linalg.norm(points, axis=1)
    first = int(radii.argmax())
    second = int(np.linalg.norm(np.cross(points[first], points), axis=1).argmax())
    candidates = [
        np.flatnonzero(~is_different[a] & (abs(radii - radii[a]) < tolerance))
        for a in (first, second)
    ]
    anchors = np.array([points[first], points[second], np.cross(points[first], points[second])])
    span = np.linalg.norm(anchors[0] - anchors[1])
    operations = {}
    for a in candidates[0]:
        distances = np.linalg.norm(points[candidates[1]] - points[a], axis=1)
        for b in candidates[1][abs(distances - span) < tolerance]:
            for handedness in (1, -1):
                targets = [points[a], points[b], handedness * np.cross(points[a], points[b])]
                moved = points @ _fit_orthogonal_matrix(anchors, np.array(targets), handedness)
                images, error = _find_images(moved, points, is_different)
                if error < 0.5 and len(set(images.tolist())) == len(points):
                    moved = points @ _fit_orthogonal_matrix(points, points[images], handedness)
                    misfit = np.linalg.norm(moved - points[images], axis=1).max()
                    operations[handedness, tuple(images.tolist())] = float(misfit)
    return operations


def _fit_orthogonal_matrix(source: Floats, target: Floats, handedness: int) -> Floats:
    """Return the orthogonal matrix of this determinant that best takes source to target."""
    left, _, right = np.linalg.svd(source.T @ target)
    left[:, -1] *= handedness * np.sign(np.linalg.det(left @ right))
    return left @ right


def _find_images(
    moved: Floats, points: Floats, is_different: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the nearest like atom to each moved one, and the largest of those distances."""
    distances = np.linalg.norm(moved[:, None] - points, axis=2) + 1e3 * is_different
    return distances.argmin(axis=1), float(distances.min(axis=1).max())
