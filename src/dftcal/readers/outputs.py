"""Telling a program's output from its content, and reading it."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from dftcal.core.calculation import NON_MOLECULE_FAULTS, Calculation
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.files import read_head
from dftcal.readers import common
from dftcal.readers.parse_errors import report_parse_errors
from dftcal.readers.unsupported_programs import identify_unsupported_program
from dftcal.readers.wavefunction_checks import check_frequencies, check_spin
from dftcal.thermo.vibrations import check_minimum

# In the order tried: a program's output may quote another's name, as ORCA's does xtb's.
_READERS = (
    "saved_job",
    "qcschema",
    "gaussian",
    "orca",
    "qchem",
    "psi4",
    "nwchem",
    "molpro",
    "xtb",
    "vasp.outcar",
    "vasp.vasprun",
    "ase.vibrations",
    "ase.files",
)
_MAX_MAGNITUDE = 1e6
PROGRAMS = "Gaussian, ORCA, Q-Chem, VASP, Psi4, NWChem, Molpro, xtb, QCSchema or ASE"


def find_reader(path: Path) -> ModuleType | None:
    """Return the module that reads this file, or None if it is no output that we know.

    Raises
    ------
    InputError
        If the file is an output of a program that is not read.
    """
    head = read_head(path)
    readers = (import_module(f"dftcal.readers.{name}") for name in _READERS)  # only as needed
    matching_reader = next((reader for reader in readers if reader.is_recognised(head)), None)
    if matching_reader is None and (program := identify_unsupported_program(head)):
        raise InputError(
            f"The file is an output of {program}, which is not supported. Put the energy in a "
            "table with a 'smiles' column, or store it with ASE as extended XYZ."
        )
    return matching_reader


def read_output(path: Path, reader: ModuleType) -> list[Calculation]:
    """Return the records of a file; one that cannot be used has its `fault` set."""
    with report_parse_errors(), np.errstate(all="raise", under="ignore"):
        jobs = reader.read(path)
    return [_validate_ranges(job) for job in jobs]


def read_atoms(atoms: Any) -> Calculation:
    """Return the record of ASE atoms that carry a finished calculation."""
    from dftcal.readers.ase.atoms import from_atoms

    return _validate_ranges(from_atoms(atoms))


def _validate_ranges(job: Calculation) -> Calculation:
    """Return an empty, refused record if a value or an atomic number is out of range."""
    parts = job.positions, job.frequencies, job.all_modes, job.energy, job.largest_force
    extra_parts = job.gradient, *(job.scan or ())
    values = np.concatenate([np.ravel(p) for p in (*parts, *extra_parts) if p is not None])
    if (np.abs(values) < _MAX_MAGNITUDE).all() and all(0 <= z < len(SYMBOLS) for z in job.numbers):
        return job
    return Calculation(job.program, job.level, kind=job.kind, fault=job.fault).refuse(
        "The output has an impossible element, coordinate, energy or frequency. Run the job again."
    )


def check_job(job: Calculation) -> Calculation:
    """Refuse a record without a geometry, an energy, a minimum or a valid wavefunction."""
    if job.slab:
        if job.kind == "path" or job.energy is None:
            job = job.refuse(
                common.NO_ENERGY if job.energy is None else NON_MOLECULE_FAULTS["path"]
            )
        return job
    job = check_spin(check_frequencies(check_minimum(job)))
    job = job if job.numbers else job.refuse(common.NO_GEOMETRY)
    return job.refuse(" ".join([*job.notes, common.NO_ENERGY])) if job.energy is None else job
