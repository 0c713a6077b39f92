"""Q-Chem 4, 5 and 6 output files, of one job or of several joined by ``@@@``."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.files import read_text
from dftcal.core.units import BOHR
from dftcal.readers import common, modes, printout
from dftcal.readers.conventions import UNNAMED_FUNCTIONAL
from dftcal.readers.printout import FLOAT, XYZ, find_last_group, find_last_value, slice_from_last
from dftcal.readers.qchem.level import (
    CORRELATED,
    KINDS,
    build_input_level,
    find_input_fault,
    get_method_name,
    parse_rem_variables,
)

_BANNER = "Welcome to Q-Chem"
_NORMAL_END = "Thank you very much for using Q-Chem"
_DFT_PRINTOUT = (
    r"(?:HF-DFT|Kohn-Sham) SCF calculation|\n Exchange: .*(?:\+|Correlation:)|\n Correlation: "
)
_ORIENTATION = "Standard Nuclear Orientation"
_CONVERGED = "OPTIMIZATION CONVERGED"
_ATOM = rf" *\d+ +(?P<label>[A-Za-z@]\S*){XYZ}"
_SUPPORTED_CORRELATED_METHODS = ("mp2", "ccsd", "ccsd(t)")
_FAILURES = {
    "SCF failed to converge|Convergence failure": common.SCF_FAILED,
    "(?i)maximum optimization cycles reached": common.NOT_OPTIMISED,
    "Q-Chem fatal error|inconsistencies...\n.*deprecated": common.CRASHED.format(""),
}


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is a Q-Chem output."""
    return printout.has_banner(head, _BANNER)


def read(path: Path) -> list[Calculation]:
    """Return the result of the file: one record for each molecule in it."""
    text = read_text(path)
    parts: list[str] = []
    for run in printout.split_sections(text, _BANNER):
        # "User input: 2 of 3" starts a job only in the versions that print no banner after it.
        for part in printout.split_sections(run, r"\nUser input:(?=[^$]*\$)"):
            if parts and re.search(r"(?im)^\s*subsystem\s+true", part):
                parts[-1] += part.partition(_NORMAL_END)[2]  # a fragment's job, inside its parent's
            else:
                parts.append(part)
    jobs = [_read_job(part) for part in parts]
    has_pending_jobs = int(
        find_last_group(r"(?:Running Job|User input:) \d+ of (\d+)", text, "0")
    ) > len(parts)
    return printout.finalize_jobs(
        jobs, _find_failure(parts[-1]) or common.CUT_OFF * has_pending_jobs
    )


def _find_failure(text: str) -> str:
    return "" if _NORMAL_END in text else printout.describe_failure(text, _FAILURES)


def _read_job(text: str) -> Calculation:
    head, marker, body = text.partition(_ORIENTATION)
    body = marker + body
    deck = re.sub(
        r"(?s)\$comment.*?\$end|![^\n]*", "", slice_from_last(head, "User input").casefold()
    )
    rem = parse_rem_variables(deck)
    job = Calculation("Q-Chem", kind=printout.find_kind(rem.get("jobtype", ""), KINDS))
    job, method = (
        job.refuse(_find_failure(text) or find_input_fault(deck, rem)),
        get_method_name(rem),
    )

    if rem.get("jobtype", "sp").startswith(("opt", "ts")):
        job, analysis = _read_optimisation(job, body, method)
    else:
        job, analysis = _read_first_geometry(job, body, method), body
    if job.kind == "scan":
        points = body.split("PES scan, value:")[:-1]
        job = printout.attach_scan(
            job, (_read_optimisation(job, point, method)[0] for point in points)
        )
    analysis = slice_from_last(analysis, "VIBRATIONAL ANALYSIS")
    if analysis:
        job = replace(job, frequencies=printout.parse_wavenumbers("\n Frequency:", analysis))
        table = analysis.partition("STANDARD THERMODYNAMIC")[0]
        job = modes.attach_modes(job, modes.parse_atom_rows(table, "[A-Z][a-z]?", job))
    job = common.check_masses(job, job.numbers, printout.find_values("Has Mass", analysis))
    if (
        job.energy is None
        and CORRELATED.search(method)
        and method not in _SUPPORTED_CORRELATED_METHODS
    ):
        job = printout.mark_unsupported(job, method.upper())

    if electrons := re.search(r"There are +(\d+) alpha and +(\d+) beta electrons", body):
        alpha, beta = int(electrons[1]), int(electrons[2])
        # The electrons are counted without those that a core potential replaces.
        charge = find_last_value("Sum of atomic charges =", body)
        derived_charge = sum(job.numbers) - alpha - beta if charge is None else round(charge)
        stated_charge = find_last_group(
            r"\$molecule\s+([-+]?\d+)[\s,]+\d", deck, str(derived_charge)
        )
        job = replace(job, charge=int(stated_charge), multiplicity=abs(alpha - beta) + 1)
    if method == "hf" and re.search(_DFT_PRINTOUT, body):  # as when the input is not echoed
        job, rem = job.refuse(common.NO_FUNCTIONAL), rem | {"method": UNNAMED_FUNCTIONAL}
    return replace(job, level=build_input_level(deck, rem, text, job.multiplicity, job.numbers))


def _attach_geometry(job: Calculation, text: str) -> Calculation:
    return printout.attach_atoms(job, text, _ATOM, BOHR if "(Bohr)" in text[:300] else 1.0)


def _read_optimisation(job: Calculation, body: str, method: str) -> tuple[Calculation, str]:
    """Read the end of an optimisation; also return the text that may hold its frequencies."""
    end = slice_from_last(body, _CONVERGED)
    # Not every version repeats the coordinates of the last cycle.
    final_rows = printout.parse_table(end, _ATOM)
    job = _attach_geometry(job, end if final_rows else slice_from_last(body, _ORIENTATION))
    if not end:
        return job.refuse(common.NOT_OPTIMISED), ""
    job = replace(job, energy=find_last_value("Final energy is", body))
    cycle = slice_from_last(body[: -len(end)], _ORIENTATION)
    job, cycle_positions = _attach_spin(job, cycle), _attach_geometry(job, cycle).positions
    if cycle_positions.shape == job.positions.shape and np.allclose(
        cycle_positions, job.positions, rtol=0, atol=1e-5
    ):
        job = _attach_gradient(job, cycle, method)
    return job, slice_from_last(body, "Optimization Converged in") or end


def _read_first_geometry(job: Calculation, body: str, method: str) -> Calculation:
    """Read the energy and forces that come before any displacement."""
    text = printout.split_sections(body, _ORIENTATION)[0].partition("Starting finite difference")[0]
    job = _attach_geometry(job, text)
    if "Convergence failure" in text:
        job = job.refuse(common.SCF_FAILED)
    if method in _SUPPORTED_CORRELATED_METHODS:
        energy = find_last_value(rf"\n *(?i:(?:RI-?)?{re.escape(method)} +total energy)\s+=", text)
    elif CORRELATED.search(method) or re.search(r"MP[234]|CCMAN|CCSD|\bADC\b", text):
        # A double hybrid, say: its "Total energy" is only the SCF part.
        energy = None
    else:
        # Version 5.1 may print only the SCF energy, which includes the dispersion.
        label = "\n {} +energy (?:in the final basis set )?=".format
        energy = find_last_value(label("Total"), text) or find_last_value(label("SCF"), text)
    job = _attach_gradient(_attach_spin(job, text), text, method)
    force = find_last_value("Max gradient component =", text)
    return replace(job, energy=energy, largest_force=job.largest_force if force is None else force)


def _attach_spin(job: Calculation, text: str) -> Calculation:
    return printout.attach_spin(job, printout.find_values(r"\n *<S\^2> =", text)[:1])


def _attach_gradient(job: Calculation, text: str, method: str) -> Calculation:
    """Read a gradient that is printed in blocks, with a row for each axis."""
    marker = "Full Analytical Gradient" if CORRELATED.search(method) else "Gradient of SCF Energy"
    blocks = re.match(r".*\n([-\d.\s]*)", slice_from_last(text, marker))
    rows = re.findall(r"(?m)^ *([123]) +(-?\d+\..*)", blocks[1] if blocks else "")
    axes = [
        re.findall(FLOAT, " ".join(row for row_axis, row in rows if row_axis == axis))
        for axis in "123"
    ]
    if any(len(axis) != len(job.numbers) for axis in axes):
        return job
    return printout.attach_gradient_values(job, np.array(axes, dtype=float).T)
