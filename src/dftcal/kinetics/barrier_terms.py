"""The barrier correction's features of a geometry, whether a minimum or a saddle point.

Each pair of atoms has the bond order exp((r1 + r2 − d) / 0.33 Å), for covalent radii r and a
distance d. Every term is a smooth sum over atoms or pairs, so no bond has to be declared, and a
barrier's terms are those of its saddle point less those of its reactants.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.elements import get_covalent_radius

_DECAY_LENGTH = 0.33  # Å
_HYDROGEN_RADIUS = 0.33  # Å
# The classes of elements: H, C, N, O, F, those like sulfur, the heavier halogens, and all others.
_CLASSES = {1: 0, 6: 1, 7: 2, 8: 3, 9: 4, 5: 5, 14: 5, 15: 5, 16: 5, 17: 6, 35: 6}
_VALENCES = np.array([1, 4, 3, 2, 1, 3, 1, 2])
KNOWN_ELEMENTS = _CLASSES.keys() - {35}
# The centers of soft bins: of the logarithm of a bond order, finely and coarsely, and of their sum.
_FINE_BIN_CENTERS = [
    -9,
    -7,
    -5.5,
    -4.2,
    -3.2,
    -2.4,
    -1.8,
    -1.3,
    -0.9,
    -0.55,
    -0.25,
    0,
    0.2,
    0.4,
    0.6,
    0.9,
    1.2,
]
_COARSE_BIN_CENTERS = [-4.5, -3, -1.8, -0.9, -0.25, 0.15, 0.5, 1.0]
_VALENCE_BIN_CENTERS = np.arange(0, 5.6, 0.4).tolist()
ENVIRONMENT_SIZE = 4 * (len(_COARSE_BIN_CENTERS) - 1) + 4
FOURIER_FEATURE_COUNT = 256
#: Each family's fraction of the prior variance.
PRIOR_VARIANCE_FRACTIONS = {
    "pairs by element": 1.0,
    "pairs": 1.0,
    "valences": 0.5,
    "two bonds of an atom": 0.5,
    "pairs by free valence": 0.3,
    "surroundings": 1.0,
    "spin": 0.3,
    "charge": 0.3,
    "rings": 0.3,
    "energy": 0.3,
}


class RandomFourierFeatures(NamedTuple):
    """Random cosines of an atom's environment, which approximate a Gaussian kernel on it.

    See Rahimi and Recht, NIPS 20, 1177 (2007).
    """

    slopes: Floats
    phases: Floats


def compute_geometry_terms(
    job: Calculation, energy: float, fourier_features: RandomFourierFeatures
) -> list[Floats]:
    """Return the terms of each family, for a job with this `energy` in kJ/mol."""
    classes = np.array([_CLASSES.get(number, len(_VALENCES) - 1) for number in job.numbers])
    radii = np.array([get_covalent_radius(n) if n > 1 else _HYDROGEN_RADIUS for n in job.numbers])
    distances = np.linalg.norm(job.positions[:, None] - job.positions, axis=2)
    np.fill_diagonal(distances, 1e3)
    log_orders = (radii[:, None] + radii - distances) / _DECAY_LENGTH
    atom_count = len(classes)
    element, group = np.eye(len(_VALENCES))[classes], np.eye(4)[np.minimum(classes, 3)]

    orders = np.exp(np.minimum(log_orders, 1.3)) * np.clip((log_orders + 2.6) / 1.2, 0, 1)
    bonded = expit(4 * (log_orders + 1.2))
    valence, neighbours = orders.sum(axis=1), bonded.sum(axis=1)
    two_step_paths = bonded @ bonded
    free_valence = np.clip(_VALENCES[classes] - valence, -1, 2)
    partial_bonds = np.exp(-(((log_orders + 1.1) / 0.7) ** 2)) * (
        1 - 0.7 * np.minimum(two_step_paths, 1)
    )
    partial_valence = partial_bonds.sum(axis=1)
    coarse = _compute_soft_bins(log_orders, _COARSE_BIN_CENTERS)[..., 1:]

    pairs = np.einsum(
        "ia,ijk,jb->abk",
        element,
        _compute_soft_bins(log_orders, _FINE_BIN_CENTERS)[..., 1:],
        element,
        optimize=True,
    )
    by_group = np.einsum("ijk,jb->ibk", coarse, group)
    bond_bins = np.c_[by_group[:, 1:].sum(axis=1), by_group[:, 0]]
    bond_pairs = np.einsum("ia,ij,ik->jka", group, bond_bins, bond_bins)
    free_valence_bins = _compute_soft_bins(free_valence, [-0.6, 0, 0.5, 1, 1.6])
    free_valence_pairs = np.einsum(
        "ia,ijk,jb->abk", free_valence_bins, coarse, free_valence_bins, optimize=True
    )
    environment = np.c_[
        0.45 * by_group.reshape(atom_count, -1),
        0.7 * valence,
        0.7 * neighbours,
        orders @ free_valence,
        bonded @ neighbours / 4,
    ]
    active = np.c_[
        _compute_soft_bins(partial_valence, [0, 0.3, 0.7, 1.2, 2])[:, 1:], free_valence_bins[:, 2:]
    ]
    signs = np.array([job.charge > 0, job.charge < 0], dtype=float)
    four_cycles = (
        (two_step_paths**2).sum() - 2 * (np.diag(two_step_paths) ** 2).sum() + (bonded**4).sum()
    )
    rings = [
        np.trace(two_step_paths @ bonded) / 6,
        four_cycles / 8,
        (partial_bonds * two_step_paths).sum() / 2,
        (partial_bonds * (two_step_paths @ bonded)).sum() / 6,
        partial_valence @ partial_valence,
    ]
    families = [
        pairs[np.triu_indices(len(pairs))],
        pairs.sum(axis=(0, 1)),
        element.T @ _compute_soft_bins(valence, _VALENCE_BIN_CENTERS),
        bond_pairs[np.triu_indices(len(bond_pairs))],
        free_valence_pairs[np.triu_indices(len(free_valence_pairs))],
        group.T @ np.cos(environment @ fourier_features.slopes + fourier_features.phases),
        (job.multiplicity - 1) * np.r_[1, (group.T @ active).ravel()],
        np.r_[
            np.outer(signs, np.r_[1, group.T @ partial_valence]).ravel(),
            3 * abs(job.charge) / atom_count**0.5,
        ],
        rings,
        [energy],
    ]
    return [np.ravel(family) for family in families]


def _compute_soft_bins(values: Floats, centers: list[float]) -> Floats:
    """Split each value linearly between the two nearest `centers`."""
    positions = np.interp(values, centers, range(len(centers)))
    return np.maximum(1 - np.abs(positions[..., None] - np.arange(len(centers))), 0)
