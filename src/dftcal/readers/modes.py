"""The normal modes that a program printed, brought to one shape and one normalisation.

Modes are optional: a table that is missing or incomplete leaves a job without them, and no fault.
"""

import re
from dataclasses import replace

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.thermo.inertia import get_masses

_ZERO_MODE_THRESHOLD = 0.5  # 1/cm


def parse_atom_rows(text: str, label: str, job: Calculation) -> Floats | None:
    """Read blocks with a row for each atom, in which each mode has three columns."""
    atom_count = len(job.numbers)
    table = _join_blocks(text, label, atom_count)
    if table is None or table.shape[1] % 3:
        return None
    return table.reshape(atom_count, -1, 3).swapaxes(0, 1)


def parse_coordinate_rows(text: str, label: str, job: Calculation) -> Floats | None:
    """Read blocks with a row for each coordinate, in which each mode has one column."""
    table = _join_blocks(text, label, job.positions.size)
    return None if table is None else table.T.reshape(-1, *job.positions.shape)


def _join_blocks(text: str, label: str, row_count: int) -> Floats | None:
    """Join blocks of rows, each of which is a label that fits a pattern and then numbers."""
    if not row_count:
        return None
    rows = re.findall(rf"\n *{label} +(-?\d?\.\d.*)", text)
    try:
        blocks = (
            " ".join(rows[start : start + row_count]).split()
            for start in range(0, len(rows), row_count)
        )
        return np.hstack([np.array(block, dtype=float).reshape(row_count, -1) for block in blocks])
    except ValueError:
        return None


def attach_modes(job: Calculation, vectors: Floats | None) -> Calculation:
    """Set the modes from Cartesian displacements of any length, one for each of the frequencies."""
    if vectors is None or job.frequencies is None or len(vectors) != len(job.frequencies):
        return job
    if not (np.abs(vectors) < 10).all() or not set(job.numbers) <= set(range(1, 119)):
        return job
    norms = np.sqrt((vectors**2).sum(axis=2) @ get_masses(job.numbers))
    return replace(job, modes=vectors / norms[:, None, None]) if norms.all() else job


def attach_projected_modes(
    job: Calculation, wavenumbers: Floats, vectors: Floats | None = None
) -> Calculation:
    """Set the frequencies and modes from lists in which rotations and translations are zero."""
    if not len(wavenumbers):
        return job
    order = np.argsort(wavenumbers, kind="stable")
    vibration_indices = order[np.abs(wavenumbers[order]) > _ZERO_MODE_THRESHOLD]
    job = replace(job, frequencies=wavenumbers[vibration_indices])
    return (
        job
        if vectors is None or len(vectors) != len(wavenumbers)
        else attach_modes(job, vectors[vibration_indices])
    )
