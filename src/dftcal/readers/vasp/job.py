"""What OUTCAR and vasprun.xml have in common: from a job's contents to its record."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dftcal.core.calculation import NON_MOLECULE_FAULTS, Calculation, Floats, Kind
from dftcal.core.elements import SYMBOLS
from dftcal.core.files import read_bytes
from dftcal.core.units import AVOGADRO, BOHR, DALTON, ELECTRONVOLT, LIGHT_SPEED
from dftcal.readers import common, periodic
from dftcal.readers.vasp.level import Tags, build_vasp_level
from dftcal.thermo.vibrations import PARTIAL_HESSIAN, compute_normal_modes

PROGRAM = "VASP"
# The mass-weighted force constant, in eV/(Å² u), of a mode of 1 THz.
THZ_SQUARED = (2 * np.pi * 1e12) ** 2 * DALTON * 1e-20 * AVOGADRO / (1000 * ELECTRONVOLT)
# Stands for IVDW where the energy has a dispersion term that the file does not name.
UNNAMED_DISPERSION = "-1"
UNKNOWN_D3_DAMPING = "-3"


@dataclass(frozen=True)
class AtomType:
    """One potential of a job, with the number of atoms that use it and their mass in u."""

    title: str
    count: int
    mass: float
    valence: float

    @property
    def number(self) -> int:
        """The atomic number, from a title such as ``PAW_PBE O_s 07Sep2000``."""
        symbol = re.match(r"\S+ +([A-Z][a-z]?)", self.title)
        return common.parse_atomic_number(symbol[1]) if symbol else 0


@dataclass(frozen=True)
class IonicStep:
    """One geometry and its results in eV and Å. The energy is E(sigma->0), with dispersion."""

    cell: Floats
    positions: Floats
    forces: Floats | None
    energy: float | None


def read_output_text(path: Path) -> str:
    """Return the text of a file that is ASCII but for its comments, and may be very large."""
    return read_bytes(path).replace(b"\r", b"").replace(b"\0", b"").decode("latin-1")


def is_hessian(tags: Tags) -> bool:
    """Say whether the job is a Hessian, whose first geometry is the undisplaced one."""
    return 5 <= tags.get_number("IBRION") <= 8


def is_relaxation(tags: Tags) -> bool:
    """Say whether the job is an optimisation."""
    return 1 <= tags.get_number("IBRION") <= 3 and tags.get_number("NSW") > 0


def classify_tags(tags: Tags) -> Kind:
    """Return what a job with these tags is of."""
    if tags.get_number("IMAGES") > 0:
        return "path"
    if tags.get_number("ICHAIN") > 0 or tags.get_number("IBRION") == 44:
        return "saddle point"
    moves_ions = tags.get_number("NSW") > 0 and tags.get_number("IBRION") != -1
    return "path" if moves_ions and not is_hessian(tags) and not is_relaxation(tags) else "molecule"


def find_tag_fault(tags: Tags) -> str:
    """Say why a job with these tags is no gas-phase ground state; empty if it may be one."""
    if (kind := classify_tags(tags)) != "molecule":
        return NON_MOLECULE_FAULTS[kind]
    return _find_energy_fault(tags)


def _find_energy_fault(tags: Tags) -> str:
    """Return why `tags` give no self-consistent DFT energy in vacuum; empty if they do."""
    if tags.is_enabled("LSOL"):
        return common.SOLVENT
    if (
        tags.get_number("ICHARG") >= 10
        or tags.get_number("IALGO") in (2, 3, 4)
        or re.search(r"GW|G0|ACFDT|RPA|MP2|CHI|BSE|TDHF", tags.get_word("ALGO"))
        or tags.is_enabled("ML_LMLFF")
    ):
        return (
            "The energy is not that of a self-consistent DFT job (see ICHARG, ALGO and ML_LMLFF). "
            "Run an ordinary single point."
        )
    if tags.get_number("PSTRESS"):
        return "The job is under pressure. Run it with PSTRESS = 0."
    return ""


def build_calculation(
    tags: Tags,
    types: list[AtomType],
    step: IonicStep,
    moment: float | None,
    weighted_hessian: Floats | None,
    fault: str,
) -> Calculation:
    """Return the record of a job that ran to its end.

    Parameters
    ----------
    tags, types, step
        The job's settings and potentials, and the geometry that counts.
    moment
        The total magnetic moment, if the file shows it.
    weighted_hessian
        In eV/(Å² u), weighted by the job's own masses, with a row for each free coordinate.
    fault
        What the reader found wrong with the run.
    """
    numbers = tuple(atom_type.number for atom_type in types for _ in range(atom_type.count))
    masses = np.array([atom_type.mass for atom_type in types for _ in range(atom_type.count)])
    electrons = sum(atom_type.count * atom_type.valence for atom_type in types)
    charge = electrons - tags.get_number("NELECT", electrons)
    job = Calculation(
        PROGRAM,
        build_vasp_level(
            tags, [(SYMBOLS[atom_type.number], atom_type.title) for atom_type in types]
        ),
        numbers,
        step.positions.reshape(len(numbers), 3),
        round(charge),
        energy=None if step.energy is None else step.energy * periodic.EV,
        cell=step.cell,
        kind=classify_tags(tags),
        fault=find_tag_fault(tags),
    )
    job = periodic.check_isolation(periodic.attach_forces(job, step.forces), step.cell)
    if job.slab and job.kind == "saddle point":  # a transition state on a surface is exported
        job = replace(job, fault=_find_energy_fault(tags))
    job = job.refuse(fault).add_slab_metadata({"kpts": tags.get("KPOINT_MESH", "")})
    if abs(charge - job.charge) > 1e-3 or any(atom_type.valence % 1 for atom_type in types):
        job = job.refuse(
            "The cell or a potential has a fractional charge. Run the neutral molecule with "
            "ordinary potentials."
        )
    if not np.isfinite(step.energy or 0.0):
        job = replace(job, energy=None).refuse(common.SCF_FAILED)
    if moment is None and (tags.get_number("ISPIN") == 2 or tags.is_enabled("LNONCOLLINEAR")):
        moment = tags.get_number("NUPDOWN", -1)
        if moment < 0:
            job = job.refuse(
                "The file does not show the magnetic moment. Give the OUTCAR, with NWRITE = 2."
            )
    job = periodic.attach_moment(job, moment)
    if job.level is None:
        job = job.refuse(
            "The file does not name its functional. Give the other of OUTCAR and vasprun.xml."
        )
    if tags.is_enabled("LUSE_VDW") and not tags.get_numbers("ZAB_VDW"):
        job = job.add_note(
            "The file does not show Zab_vdW, so the functional's standard value is assumed. "
            "vasprun.xml shows it."
        )
    job = common.check_masses(job, numbers, masses)
    if weighted_hessian is not None and job.slab:
        squares = np.linalg.eigvalsh(weighted_hessian) / THZ_SQUARED
        return job.replace_slab_modes(
            np.sign(squares) * np.sqrt(np.abs(squares)) * 1e12 / LIGHT_SPEED
        )
    if weighted_hessian is None or len(job.numbers) < 2 or 0 in numbers:
        return job
    return _attach_frequencies(job, weighted_hessian, masses)


def _attach_frequencies(job: Calculation, weighted_hessian: Floats, masses: Floats) -> Calculation:
    if len(weighted_hessian) != 3 * len(masses):
        return job.refuse(PARTIAL_HESSIAN.format(len(weighted_hessian), "modes", 3 * len(masses)))
    roots = np.repeat(np.sqrt(masses), 3)
    hessian = weighted_hessian * np.outer(roots, roots) * periodic.EV * BOHR**2
    frequencies, modes = compute_normal_modes(job.numbers, job.positions, hessian)
    return replace(job, frequencies=frequencies, modes=modes)
