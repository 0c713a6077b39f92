"""The geometry of slabs: whether one lies within another, and what the other atoms form. In Å."""

from collections import Counter
from collections.abc import Set
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dftcal.core.calculation import Floats, Slab
from dftcal.core.elements import SYMBOLS, get_covalent_radius
from dftcal.fragments.perception import BOND_RATIO

_CELL_TOLERANCE = 0.01
_POSITION_TOLERANCE = 0.05
_MIN_VACUUM = 5.0
# Relaxation moves a slab's atoms by less than this; a lattice site is farther from the next.
_MAX_DISPLACEMENT = 1.4
_LAYER_TOLERANCE = 0.6
_HH_BOND_LENGTH = 1.0
_NEIGHBOUR_CUTOFF = 1.18  # times the shortest distance
_FCC_METALS = {"Al", "Ni", "Cu", "Rh", "Pd", "Ag", "Ir", "Pt", "Au", "Pb"}
_FCC_FACETS = {(9, 12): "111", (8, 12): "100", (7, 11, 12): "110", (7, 9, 10, 12): "211"}


class SlabFrame(NamedTuple):
    """A slab's periodic vectors without that across the vacuum, and its positions, unwrapped.

    The `heights` are along the surface normal. They are None without a vacuum, as in a zeolite.
    """

    numbers: NDArray[np.int64]
    positions: Floats
    lattice: Floats
    heights: Floats | None


class SlabMatch(NamedTuple):
    """The largest displacement of a clean slab's atoms in a job, and the job's other atoms."""

    displacement: float
    adsorbate_indices: NDArray[np.int64]


def build_frame(slab: Slab) -> SlabFrame:
    """Find the vacuum, and join a slab that the cell's face cuts through."""
    numbers, positions, lattice = np.array(slab.numbers), slab.positions.copy(), slab.lattice
    if len(lattice) == 3:
        inverse = np.linalg.inv(lattice)
        fractions = np.sort(positions @ inverse % 1, axis=0)
        gaps = np.diff(fractions, axis=0, append=fractions[:1] + 1)
        widths = gaps.max(axis=0) / np.linalg.norm(inverse, axis=0)
        if widths[axis := int(widths.argmax())] >= _MIN_VACUUM:
            gap_index = gaps[:, axis].argmax()
            vacuum_centre = fractions[gap_index, axis] + gaps[gap_index, axis] / 2 - 1
            shifts = np.floor(positions @ inverse[:, axis] - vacuum_centre)
            positions -= np.outer(shifts, lattice[axis])
            lattice = np.delete(lattice, axis, axis=0)
    if len(lattice) != 2:
        return SlabFrame(numbers, positions, lattice, None)
    normal = np.cross(*lattice)
    return SlabFrame(numbers, positions, lattice, positions @ normal / np.linalg.norm(normal))


def have_same_cell(first: SlabFrame, second: SlabFrame) -> bool:
    """Return whether two slabs have one cell, apart from the thickness of the vacuum."""
    return first.lattice.shape == second.lattice.shape and bool(
        np.abs(first.lattice - second.lattice).max() <= _CELL_TOLERANCE
    )


def have_same_geometry(first: SlabFrame, second: SlabFrame) -> bool:
    """Return whether two jobs are at one geometry, as a relaxation and its frequency job are."""
    if not (np.array_equal(first.numbers, second.numbers) and have_same_cell(first, second)):
        return False
    displacements = _wrap(first.positions - second.positions, first.lattice)
    return bool(np.abs(displacements).max() < _POSITION_TOLERANCE)


def match_slab(clean: SlabFrame, job: SlabFrame, mobile_numbers: Set[int]) -> SlabMatch | None:
    """Find a clean slab's atoms in a job, in any order and after any translation.

    Atoms with the `mobile_numbers`, such as hydrogen, may be at any distance. They still count
    towards the displacement, which ranks several slabs.
    """
    from scipy.optimize import linear_sum_assignment

    vectors = job.positions - clean.positions[:, None]
    other_element = clean.numbers[:, None] != job.numbers
    is_fixed = ~np.isin(clean.numbers, list(mobile_numbers))
    anchor = int(clean.numbers.argmax())
    translations = _wrap(vectors[anchor, ~other_element[anchor]], job.lattice)
    translations = translations[np.argsort(np.linalg.norm(translations, axis=1))]
    probes = np.flatnonzero(is_fixed)[:: max(1, len(is_fixed) // 8)]
    best = None
    for translation in (np.zeros(3), *translations):
        # A few atoms reject most translations, at a fraction of the cost of an assignment.
        distances = np.linalg.norm(_wrap(vectors[probes] - translation, job.lattice), axis=2)
        if (np.where(other_element[probes], np.inf, distances).min(axis=1) > 2.0).any():
            continue
        wrapped = _wrap(vectors - translation, job.lattice)
        rows, columns = linear_sum_assignment(np.where(other_element, 1e9, (wrapped**2).sum(2)))
        displacements = wrapped[rows, columns]
        lengths = np.linalg.norm(displacements - np.median(displacements, axis=0), axis=1)
        if lengths[is_fixed].max(initial=0) > _MAX_DISPLACEMENT:
            continue
        if best is None or lengths.max() < best.displacement:
            best = SlabMatch(float(lengths.max()), np.setdiff1d(range(len(job.numbers)), columns))
        if best.displacement < _MAX_DISPLACEMENT / 2:
            break
    return best


def find_outer_elements(frame: SlabFrame, adsorbable: Set[str]) -> set[str]:
    """Return the `adsorbable` elements whose atoms all lie above or below the other elements."""
    symbols = np.array([SYMBOLS[number] for number in frame.numbers])
    is_framework = ~np.isin(symbols, list(adsorbable))
    if not is_framework.any():  # as in graphene
        is_framework = symbols == Counter(symbols.tolist()).most_common(1)[0][0]
    if frame.heights is None:
        return set()
    heights, framework_heights = frame.heights, frame.heights[is_framework]
    is_inside = heights > framework_heights.min() - _LAYER_TOLERANCE / 2
    is_inside &= heights < framework_heights.max() + _LAYER_TOLERANCE / 2
    return set(symbols.tolist()) - set(symbols[is_inside].tolist())


def compute_site_area(frame: SlabFrame) -> float | None:
    """Return the area in Å² for each atom of the top layer, or None without a vacuum."""
    if frame.heights is None:
        return None
    top_count = (frame.heights > frame.heights.max() - _LAYER_TOLERANCE).sum()
    return float(np.linalg.norm(np.cross(*frame.lattice)) / top_count)


def identify_facet(frame: SlabFrame) -> str:
    """Return the low-index facet of one fcc metal from its coordination numbers, or else ''."""
    symbols = {SYMBOLS[number] for number in frame.numbers}
    if frame.heights is None or len(symbols) > 1 or not symbols <= _FCC_METALS:
        return ""
    distances = _compute_image_distances(frame.positions, frame.lattice)
    distances[distances < _POSITION_TOLERANCE] = np.inf
    coordination = (distances < _NEIGHBOUR_CUTOFF * distances.min()).sum(axis=(1, 2))
    return _FCC_FACETS.get(tuple(sorted({12, *coordination.tolist()})), "")


def find_neighbours(frame: SlabFrame, indices: NDArray[np.int64]) -> list[list[int]]:
    """Return the bonded neighbours of the atoms at `indices`, numbered among those atoms."""
    numbers = frame.numbers[indices]
    radii = np.array([get_covalent_radius(int(number)) for number in numbers])
    limits = np.maximum(BOND_RATIO * np.add.outer(radii, radii), _HH_BOND_LENGTH)
    bonded = _compute_image_distances(frame.positions[indices], frame.lattice).min(axis=2) < limits
    np.fill_diagonal(bonded, False)
    return [np.flatnonzero(row).tolist() for row in bonded]


def _wrap(vectors: Floats, lattice: Floats) -> Floats:
    """Return the periodic image of each vector in the cell that is centred on the origin."""
    return vectors - np.round(vectors @ np.linalg.pinv(lattice)) @ lattice


def _compute_image_distances(positions: Floats, lattice: Floats) -> Floats:
    """Return each pair's distances to its neighbouring images, of shape (atoms, atoms, images)."""
    vectors = _wrap(positions - positions[:, None], lattice)
    shifts = np.array(list(product((-1, 0, 1), repeat=len(lattice)))) @ lattice
    return np.stack([np.linalg.norm(vectors + shift, axis=2) for shift in shifts], axis=2)
