"""What the readers of program outputs share."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.elements import NUMBERS, get_isotope_mass
from dftcal.core.errors import StructureError
from dftcal.fragments.perception import perceive_species
from dftcal.thermo.vibrations import check_minimum

_ENERGY_TOLERANCE = 1e-5  # hartree

CUT_OFF = "The file is cut off: the job is still running or was killed. Run it to its end."
CRASHED = "The job crashed{}. Fix the error at the end of the file and run it again."
SCF_FAILED = "The SCF did not converge. Run it again with more cycles or another algorithm."
NOT_OPTIMISED = "The optimisation did not converge. Restart it from its last geometry."
NO_FUNCTIONAL = (
    "The job is DFT, but the output does not name its functional. Run it at the default print "
    "level."
)
SOLVENT = "The job has a solvent model, and corrections are for the gas phase. Run it without."
ISOTOPES = "The job uses isotopes other than the most abundant. Run it with the default masses."
FROZEN = "The job has frozen atoms or constraints. Run it with every atom free."
GHOSTS = "The job has ghost atoms or point charges. Run the molecule alone."
LAYERED = "The job is a QM/MM or ONIOM calculation. Run the whole molecule at one level."
EXCITED = "The job is of excited states. Run the ground state in its own job."
NO_ENERGY = (
    "The file has no electronic energy that dftcal can read. Run a single point at this geometry "
    "with normal printing, and give it too."
)
UNSUPPORTED = (
    "{} is not supported in {} outputs, so there is no electronic energy. Run the job with a plain "
    "functional, HF, MP2 or CCSD(T), or give its result in a table."
)
NO_GEOMETRY = "The file has no geometry. Run the job so that it prints the coordinates."


def find_last_match(pattern: str, text: str, flags: int = 0) -> re.Match[str] | None:
    """Return the last match of a pattern."""
    match = None
    for match in re.finditer(pattern, text, flags):  # noqa: B007
        pass
    return match


def parse_float(text: str) -> float:
    """Read a number, with a Fortran exponent if it has one."""
    return float(text.upper().replace("D", "E"))


def parse_floats(words: Iterable[str]) -> Floats:
    """Read many numbers."""
    return np.array([float(word) for word in words])


def parse_atomic_number(label: str) -> int:
    """Read an element from a label such as ``CL`` or ``H12``; 0 if there is none."""
    return NUMBERS.get(re.sub(r"[\d_].*", "", label).capitalize(), 0)


def flag_isotopes(job: Calculation, has_isotopes: object) -> Calculation:
    """Mark and refuse a job if isotopes were found in it."""
    return replace(job, has_isotopes=True).refuse(ISOTOPES) if has_isotopes else job


def check_masses(job: Calculation, numbers: Iterable[int], masses: Iterable[float]) -> Calculation:
    """Refuse a job in which a light atom has neither its main isotope's nor its average mass."""
    pairs = zip(numbers, masses, strict=False)
    return flag_isotopes(
        job, any(0 < z <= 18 and abs(m - get_isotope_mass(z)) > 0.6 for z, m in pairs)
    )


def choose_jobs(jobs: list[Calculation], is_unfinished: bool = False) -> list[Calculation]:
    """Select one of a file's jobs for each molecule: the last with frequencies, else the last.

    Earlier minima of another energy, such as other conformers or levels, are selected too. If
    `is_unfinished`, the file's last job is the one selected for its molecule.
    """
    if len(jobs) == 1:
        return jobs
    molecules: dict[object, list[Calculation]] = {}
    for job in jobs:
        molecules.setdefault((_identify_structure(job), job.charge, job.multiplicity), []).append(
            job
        )
    selected_jobs = []
    for group in molecules.values():
        job = next((job for job in reversed(group) if job.frequencies is not None), group[-1])
        if is_unfinished and group[-1] is jobs[-1]:
            job = jobs[-1]
        elif job is not group[-1]:
            job = job.add_note(
                "The energy is the frequency job's; later jobs in the file are unused."
            )
        group_selection = [job]
        for candidate in reversed(group):
            if _is_minimum(candidate) and not any(
                _has_same_energy(candidate, selected_job) for selected_job in group_selection
            ):
                group_selection.insert(0, candidate)
        selected_jobs += group_selection
    return selected_jobs


def _is_minimum(job: Calculation) -> bool:
    return job.frequencies is not None and len(job.numbers) > 1 and not check_minimum(job).fault


def _has_same_energy(first: Calculation, second: Calculation) -> bool:
    return first.energy is None or abs(first.energy - (second.energy or 0)) < _ENERGY_TOLERANCE


def _identify_structure(job: Calculation) -> object:
    if not job.numbers:
        return ()
    try:
        return perceive_species(job.numbers, job.positions, job.charge, job.multiplicity).smiles
    except StructureError:
        return job.numbers
