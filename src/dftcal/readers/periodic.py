"""Telling an isolated molecule from whatever else a periodic code computes."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from dftcal.core.calculation import Calculation, Floats, Slab
from dftcal.core.elements import SYMBOLS, get_covalent_radius
from dftcal.core.errors import StructureError
from dftcal.core.species import MAX_ATOMS
from dftcal.core.units import BOHR, ELECTRONVOLT, HARTREE
from dftcal.fragments.perception import BOND_RATIO, find_bonds

EV = ELECTRONVOLT / HARTREE  # hartree
# Distances from any atom to any atom of a periodic image. At the advised one, the dipoles of
# water's images shift its energy by about 1 kJ/mol.
MIN_IMAGE_DISTANCE = 5.0  # Å
ADVISED_IMAGE_DISTANCE = 6.0  # Å
_OVERLAP_RATIO = 0.75  # of the sum of covalent radii
MOMENT_TOLERANCE = 0.05  # Bohr magnetons from an integer

EXTENDED = (
    "Bonds run through the cell, so this is a slab, an adsorbate, a chain or a solid. "
    "Corrections are for isolated molecules: run the molecule alone in a large box, or give "
    "the job to `dftcal export`."
)
_TRIPLETS = {
    (8, 8): "O2",
    (16, 16): "S2",
    (8, 16): "SO",
    (1, 7): "NH",
    (1, 15): "PH",
    (7, 9): "NF",
    (7, 17): "NCl",
    (1, 1, 6): "CH2",
}
_CLOSED_SHELL_ATOMS = frozenset({2, 4, 10, 12, 18, 20, 30, 36, 38, 46, 48, 54, 56, 70, 80, 86, 88})


def attach_forces(job: Calculation, forces: Floats | None) -> Calculation:
    """Set the gradient and the largest force from forces in eV/Å."""
    if forces is None:
        return job
    gradient = -np.asarray(forces, dtype=float) * EV * BOHR
    return replace(job, gradient=gradient, largest_force=float(np.abs(gradient).max()))


def check_isolation(job: Calculation, lattice: Floats) -> Calculation:
    """Unwrap a molecule across its cell's faces, and refuse it unless it is isolated.

    Parameters
    ----------
    job
        The record, with positions as the program wrote them.
    lattice
        The periodic cell vectors in Å, as rows; none if nothing is periodic.
    """
    if not len(lattice) or not job.numbers:
        return job
    if 0 in job.numbers or not np.isfinite(job.positions).all():
        return job.refuse("The geometry has an unknown element or a bad number. Check the job.")
    if np.linalg.matrix_rank(lattice, tol=0.1) < len(lattice):
        return job.refuse("The job is periodic but has no cell. Store the cell, or unset pbc.")
    if len(job.numbers) > MAX_ATOMS:
        return _drop_geometry(job).refuse(
            f"The cell holds more than {MAX_ATOMS:,} atoms. Run one smaller molecule in a box."
        )
    slab, lattice = Slab(job.numbers, job.positions, np.asarray(lattice)), _reduce_lattice(lattice)
    radii = np.array([get_covalent_radius(number) for number in job.numbers])
    job = replace(job, positions=_unwrap_positions(job.positions, radii, lattice))
    image_distance = np.inf
    for position, radius in zip(job.positions, radii, strict=True):
        vectors, is_shifted = _compute_images(job.positions - position, lattice)
        distances = np.where(is_shifted, np.linalg.norm(vectors, axis=2), np.inf).min(axis=1)
        if (distances < BOND_RATIO * (radii + radius)).any():
            return replace(_drop_geometry(job), slab=slab)
        image_distance = min(image_distance, distances.min())
    try:
        find_bonds(job.numbers, job.positions)
    except StructureError as error:
        return job.refuse(str(error))
    if job.charge:
        return job.refuse(
            f"The cell has a charge of {job.charge:+d}, so its energy depends on the box. "
            "Run ions with a code that is not periodic."
        )
    if image_distance < MIN_IMAGE_DISTANCE:
        return job.refuse(
            f"The box is too small: the molecule is {image_distance:.2f} Å from its periodic "
            f"image, and {MIN_IMAGE_DISTANCE:g} Å are needed. Run it in a larger box."
        )
    if image_distance < ADVISED_IMAGE_DISTANCE:
        return job.add_note(
            f"The box is small: the molecule is {image_distance:.2f} Å from its periodic image. "
            f"Below {ADVISED_IMAGE_DISTANCE:g} Å, a polar molecule's energy can shift by more "
            "than 1 kJ/mol."
        )
    return job


def check_open_axes(job: Calculation, periodic_axes: NDArray[np.bool_]) -> Calculation:
    """Refuse a job without ``pbc`` whose atoms would bond through its cell in two directions."""
    if job.cell is None or periodic_axes.any() or not 1 < len(job.numbers) <= MAX_ATOMS:
        return job
    lattice = job.cell[job.cell.any(axis=1)]
    is_finite = np.isfinite(lattice).all() and np.isfinite(job.positions).all()
    if not is_finite or np.linalg.matrix_rank(lattice, tol=0.1) < max(len(lattice), 2):
        return job
    lattice, numbers = _reduce_lattice(lattice), np.array(job.numbers)
    radii = np.array([get_covalent_radius(number) for number in job.numbers])
    translations = []
    for index, position in enumerate(job.positions):
        vectors, is_shifted = _compute_images(job.positions - position, lattice)
        distance_ratios = np.linalg.norm(vectors, axis=2) / (radii + radii[index])[:, None]
        if (
            distance_ratios[is_shifted] < _OVERLAP_RATIO
        ).any():  # the cell is a bounding box or a placeholder
            return job
        is_bonded = (
            is_shifted
            & (distance_ratios < BOND_RATIO)
            & ((numbers > 1) & (numbers[index] > 1))[:, None]
        )
        translations += list((vectors - (job.positions - position)[:, None])[is_bonded])
    if len(translations) < 2 or np.linalg.matrix_rank(np.array(translations), tol=0.1) < 2:
        return job
    return _drop_geometry(job).refuse(
        "The atoms would bond through the cell, so this looks like a slab or a solid with pbc "
        "unset. Set pbc if the job was periodic, or else remove the cell."
    )


def attach_moment(job: Calculation, moment: float | None) -> Calculation:
    """Set the multiplicity from the total magnetic moment, which is None without spin.

    A job that cannot be in a proper spin state is refused, with the lowest multiplicity that its
    electrons allow.
    """
    if job.slab:
        return job
    parity = (sum(job.numbers) - job.charge) % 2
    job = replace(job, multiplicity=1 + parity)
    magnitude = abs(moment or 0.0)
    unpaired = round(magnitude)
    if abs(magnitude - unpaired) > MOMENT_TOLERANCE:
        return job.refuse(
            f"The magnetic moment is fractional ({magnitude:.2f}), so the job is in no one spin "
            "state. Run it with less smearing, or with the moment fixed (NUPDOWN in VASP)."
        )
    open_shell = "A radical" if parity else _name_open_shell_species(job)
    # Singlet methylene is a species of its own, which a job with spin may be meant to find.
    if open_shell and not unpaired and (moment is None or open_shell != "CH2"):
        cause = "was run without spin" if moment is None else "ended with no magnetic moment"
        return job.refuse(
            f"{open_shell} has unpaired electrons, but the job {cause}. Run it spin-polarised "
            "(ISPIN = 2 in VASP), starting from the right moment."
        )
    if unpaired % 2 != parity:
        return job.refuse(
            f"A magnetic moment of {unpaired} is impossible with an {'odd' if parity else 'even'} "
            "number of electrons. Run the job with the right moment."
        )
    return replace(job, multiplicity=unpaired + 1)


def _name_open_shell_species(job: Calculation) -> str:
    """Name a neutral species with an even number of electrons whose ground state is no singlet."""
    if job.charge:
        return ""
    if len(job.numbers) == 1 and job.numbers[0] not in _CLOSED_SHELL_ATOMS:
        return f"The {SYMBOLS[job.numbers[0]]} atom"
    return _TRIPLETS.get(tuple(sorted(job.numbers)), "")


def _drop_geometry(job: Calculation) -> Calculation:
    """Drop atoms that are no molecule, so that they are not given a structure."""
    return replace(job, numbers=(), positions=np.empty((0, 3)), gradient=None)


def _reduce_lattice(lattice: Floats) -> Floats:
    """Shorten skewed cell vectors, so that the nearest images are in neighbouring cells."""
    lattice, has_changed = lattice.astype(float), True
    while has_changed:
        has_changed = False
        for a, b in permutations(range(len(lattice)), 2):
            overlap = lattice[a] @ lattice[b] / (lattice[b] @ lattice[b])
            if abs(overlap) > 0.501:
                lattice[a] -= np.round(overlap) * lattice[b]
                has_changed = True
    return lattice


def _compute_images(vectors: Floats, lattice: Floats) -> tuple[Floats, Floats]:
    """Return the short images of each vector, (vectors, images, 3), and which of them moved."""
    neighbours = np.array(list(product((0, -1, 1), repeat=len(lattice))))
    shifts = neighbours - np.round(vectors @ np.linalg.pinv(lattice))[:, None]
    return vectors[:, None] + shifts @ lattice, shifts.any(axis=2)


def _unwrap_positions(positions: Floats, radii: Floats, lattice: Floats) -> Floats:
    """Grow the molecule from its first atom, adding the nearest image of another each time."""
    unwrapped, atom = positions.astype(float), 0
    is_pending, min_ratios = np.ones(len(radii), dtype=bool), np.full(len(radii), np.inf)
    for _ in range(len(radii) - 1):
        is_pending[atom] = False
        vectors = _compute_images(positions - unwrapped[atom], lattice)[0]
        lengths = np.linalg.norm(vectors, axis=2) / (radii + radii[atom])[:, None]
        closer = np.flatnonzero(is_pending & (lengths.min(axis=1) < min_ratios))
        min_ratios[closer] = lengths[closer].min(axis=1)
        unwrapped[closer] = unwrapped[atom] + vectors[closer, lengths[closer].argmin(axis=1)]
        atom = int(np.where(is_pending, min_ratios, np.inf).argmin())
    return unwrapped
