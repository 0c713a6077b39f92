"""Finding tables, numbers and faults in the text that a program printed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dftcal.core.calculation import Calculation, Floats, Kind, Scan
from dftcal.readers import common

FLOAT = r"-?\d+\.\d+(?:[DE][-+]\d+)?"
XYZ = rf" +(?P<x>{FLOAT}) +(?P<y>{FLOAT}) +(?P<z>{FLOAT})"
_MAX_HEADING_LINE_COUNT = 10
_DISTANCE_TOLERANCE = 1e-3  # Å
_TAIL_LENGTH = 1500  # characters
_CRASH = re.compile(
    r"(?<=\]: )Error(?: \(\w+\)|[^\n]{0,90})|(?i:segmentation fault|out of memory|core dumped)"
    r"|SIG(?:SEGV|ABRT|BUS|FPE)|forrtl: severe|MPI_ABORT|exit codes: \d+|\b[A-Z]\w+Error(?=:)"
)


def has_banner(head: str, pattern: str) -> bool:
    """Say whether a line holds this pattern and nothing else, so that a mention does not count."""
    match = re.search(pattern, head)  # far quicker than the search for a whole line
    return bool(match and re.search(rf"^[ \t]*{pattern}[ \t\r]*$", head, re.MULTILINE))


def split_sections(text: str, pattern: str) -> list[str]:
    """Split a text before each match of `pattern` except the first."""
    starts = [0, *[match.start() for match in re.finditer(pattern, text)][1:], len(text)]
    return [text[start:end] for start, end in pairwise(starts)]


def slice_from_last(text: str, marker: str) -> str:
    """Return the text from the last occurrence of `marker` on; nothing if there is none."""
    start = text.rfind(marker)
    return text[start:] if start >= 0 else ""


def find_last_group(pattern: str, text: str, default: str = "") -> str:
    """Return the first group of a pattern's last match."""
    match = common.find_last_match(pattern, text)
    return match[1] if match else default


def find_values(label: str, text: str) -> list[float]:
    """Return every number that follows a pattern."""
    return [common.parse_float(word) for word in re.findall(rf"{label} *({FLOAT})", text)]


def find_last_value(label: str, text: str) -> float | None:
    """Return the last number that follows a pattern."""
    return next(reversed(find_values(label, text)), None)


def parse_table(text: str, row: str) -> list[re.Match[str]]:
    """Return the rows of the table whose heading starts the text."""
    rows: list[re.Match[str]] = []
    pattern = re.compile(row)
    for index, line in enumerate(re.finditer(r"(?m)^.*\n", text)):
        if match := pattern.match(line[0]):
            rows.append(match)
        elif rows or index > _MAX_HEADING_LINE_COUNT:
            break
    return rows


def parse_vectors(rows: list[re.Match[str]]) -> Floats:
    """Return the `XYZ` columns of a table."""
    return np.array([[common.parse_float(row[axis]) for axis in "xyz"] for row in rows]).reshape(
        -1, 3
    )


def attach_atoms(job: Calculation, text: str, row: str, unit: float = 1.0) -> Calculation:
    """Set the geometry from the table whose heading starts the text.

    Parameters
    ----------
    row
        A pattern with the groups ``label`` and `XYZ`, and perhaps ``charge`` and ``mass``.
    unit
        The table's unit of length in Å.
    """
    rows = parse_table(text, row)
    atoms = [match.groupdict() for match in rows]
    numbers = tuple(
        common.parse_atomic_number(atom["label"]) if float(atom.get("charge", 1)) else 0
        for atom in atoms
    )
    if 0 in numbers:
        return job.refuse(common.GHOSTS)
    job = replace(job, numbers=numbers, positions=parse_vectors(rows) * unit)
    masses = [common.parse_float(atom["mass"]) for atom in atoms if atom.get("mass")]
    return common.check_masses(job, numbers, masses)


def attach_scan(job: Calculation, points: Iterable[Calculation]) -> Calculation:
    """Give a scan those of its optimised points that have an energy and a complete geometry."""
    complete_points = [
        point for point in points if point.energy is not None and point.numbers == job.numbers
    ]
    if not (complete_points and job.numbers):
        return job
    energies, geometries = (
        np.array([p.energy for p in complete_points]),
        np.array([p.positions for p in complete_points]),
    )
    return replace(job, scan=Scan(energies, geometries))


def attach_gradient(job: Calculation, text: str, row: str) -> Calculation:
    """Set the gradient from the table in hartree/bohr whose heading starts the text."""
    return attach_gradient_values(job, parse_vectors(parse_table(text, row)))


def attach_gradient_values(job: Calculation, gradient: Floats) -> Calculation:
    """Set the gradient, in hartree/bohr and in the frame of the positions, if there is one."""
    if not gradient.size:
        return job
    full_gradient = gradient if len(gradient) == len(job.numbers) else None
    return replace(job, gradient=full_gradient, largest_force=float(np.abs(gradient).max()))


def attach_gradient_norm(job: Calculation, norm: float | None) -> Calculation:
    """Set the largest force to the root mean square, which is all that a norm guarantees."""
    if norm is None or not job.numbers:
        return job
    return replace(job, largest_force=norm / (3 * len(job.numbers)) ** 0.5)


def attach_spin(job: Calculation, spin_values: list[float]) -> Calculation:
    """Set ⟨S²⟩ to the last of the printed values, which rounding can make negative."""
    return replace(job, spin_squared=max(spin_values[-1], 0.0)) if spin_values else job


def mark_unsupported(job: Calculation, method: str) -> Calculation:
    """Drop an energy that is not the method's own; frequencies can still serve a single point."""
    job, cause = replace(job, energy=None), common.UNSUPPORTED.format(method, job.program)
    return job.refuse(cause) if job.frequencies is None else job.add_note(cause)


def parse_wavenumbers(label: str, text: str) -> Floats:
    """Return the numbers on all lines with a label; one that ends in ``i`` becomes negative."""
    words = re.findall(rf"({FLOAT})(i?)", " ".join(re.findall(rf"{label}(.*)", text)))
    return np.array([-float(word) if imaginary else float(word) for word, imaginary in words])


def find_fault(text: str, faults: Mapping[str, str], default: str = "") -> str:
    """Return the fault of the first pattern that the text holds."""
    return next((fault for pattern, fault in faults.items() if re.search(pattern, text)), default)


def describe_failure(text: str, faults: Mapping[str, str]) -> str:
    """Return why a run did not reach its end: one of these faults, another crash, or truncation."""
    crash = _CRASH.search(text[-_TAIL_LENGTH:])
    default_fault = common.CRASHED.format(f" ({crash[0].strip()})") if crash else common.CUT_OFF
    return find_fault(text, faults, default_fault)


def find_kind(text: str, kinds: Mapping[Kind, str]) -> Kind:
    """Return the first kind whose pattern the text holds."""
    return next((kind for kind, pattern in kinds.items() if re.search(pattern, text)), "molecule")


def _propagate_saddle_points(jobs: list[Calculation]) -> list[Calculation]:
    """Carry a saddle-point search on to the jobs at its geometry, unless they show a minimum."""
    classified_jobs: list[Calculation] = []
    for job in jobs:
        follows_saddle_point = (
            classified_jobs
            and classified_jobs[-1].kind == "saddle point"
            and _has_same_geometry(job, classified_jobs[-1])
        )
        kind = "saddle point" if follows_saddle_point and job.kind == "molecule" else job.kind
        if kind == "saddle point" and job.frequencies is not None and (job.frequencies > 0).all():
            kind = "molecule"
        classified_jobs.append(replace(job, kind=kind))
    return classified_jobs


def _has_same_geometry(first: Calculation, second: Calculation) -> bool:
    if first.numbers != second.numbers:
        return False
    a, b = (np.linalg.norm(j.positions[:, None] - j.positions, axis=2) for j in (first, second))
    return np.allclose(a, b, rtol=0, atol=_DISTANCE_TOLERANCE)


def finalize_jobs(jobs: list[Calculation], fault: str) -> list[Calculation]:
    """Choose among a file's jobs, of which the last has this fault if the run ended badly."""
    if fault:
        jobs = [*jobs[:-1], replace(jobs[-1], fault=fault)]
    return common.choose_jobs(_propagate_saddle_points(jobs), is_unfinished=bool(fault))
