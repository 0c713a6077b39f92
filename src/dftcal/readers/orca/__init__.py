"""ORCA 4, 5 and 6 output files.

A file holds one or more jobs (``$new_job``), each of which inherits the settings of those before.
"""

import re
from dataclasses import replace
from pathlib import Path

from dftcal.core.calculation import Calculation
from dftcal.core.files import read_text
from dftcal.core.units import BOHR
from dftcal.readers import common, modes, printout
from dftcal.readers.companions import has_same_frequencies, iter_sibling_files
from dftcal.readers.orca.level import COMPOUND, build_input_level, classify_input, find_input_fault
from dftcal.readers.printout import FLOAT, XYZ, find_last_group, slice_from_last

_BANNER = r"\* O   R   C   A \*"
_ENERGY = "FINAL SINGLE POINT ENERGY"
_COORDINATES = "CARTESIAN COORDINATES (A.U.)"
_ATOM = rf" *\d+ +(?P<label>\S+) +(?P<charge>{FLOAT})\*? +\d+ +(?P<mass>{FLOAT}){XYZ}"
_ECHOED_ATOM = (
    r"\s*(?P<label>[A-Za-z]{1,2})\s+(?P<x>[-+.\deE]+)\s+(?P<y>[-+.\deE]+)\s+(?P<z>[-+.\deE]+)\s*$"
)
_IRC = "Intrinsic Reaction Coordinate Calculation"
_ENERGY_TOLERANCE = 1e-7  # hartree
_SCF_NOISE = 1e-5  # hartree
_ATOM_WITH_MASS = rf" *(?P<label>[A-Za-z]+) +(?P<mass>{FLOAT}){XYZ}"
_NO_COORDINATES = (
    "The file has no geometry: ORCA printed none. Run the job with frequencies, and keep its .hess "
    "file in the same directory."
)
_NO_INPUT = "The output does not repeat its input, which names the level. Give the whole file."
_NOT_OPTIMISED = "optimization did not converge"
_FAILURES = {
    "SCF NOT CONVERGED|SCF has NOT converged|wavefunction IS NOT CONVERGED": common.SCF_FAILED,
    _NOT_OPTIMISED: common.NOT_OPTIMISED,
    "error termination|[Aa]borting the run|ABORTING THE RUN|INPUT ERROR": common.CRASHED.format(""),
}
_FAULTS = {
    "CPCM SOLVATION MODEL|COSMO INITIALIZATION|-> Gsolv": common.SOLVENT,
    _NOT_OPTIMISED: common.NOT_OPTIMISED,
}


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is an ORCA output."""
    return printout.has_banner(head, _BANNER)


def read(path: Path) -> list[Calculation]:
    """Return the result of the file: one record for each molecule in it."""
    runs = printout.split_sections(read_text(path), _BANNER)
    return [job for run in runs for job in _read_run(run, path)]


def extract_echoed_input(text: str) -> str:
    """Return the input that an output repeats."""
    return "\n".join(re.findall(r"\n\| *\d+> ?(.*)", text.partition("****END OF INPUT****")[0]))


def split_jobs(deck: str) -> list[str]:
    """Return the input of each job, without comments."""
    return re.split(r"(?i)\$new_job", re.sub(r"#[^#\n]*#?", " ", deck))


def _read_run(text: str, path: Path) -> list[Calculation]:
    if re.search(r"\n +COMPOUND JOB ", text):  # each step has a level of its own
        return [Calculation("ORCA", fault=COMPOUND)]
    head, _, body = text.partition("****END OF INPUT****")
    decks = split_jobs(extract_echoed_input(head))
    parts = printout.split_sections(body, r"\$ +JOB NUMBER +\d+ \$")
    # The bases of several jobs are all announced together, before the first.
    basis = find_last_group(r"utilizes the basis: *(\S+)", head) if len(decks) == 1 else ""
    jobs = [_read_job(part, decks[: index + 1], basis, path) for index, part in enumerate(parts)]
    if "ORCA TERMINATED NORMALLY" in body:
        return printout.finalize_jobs(jobs, "")
    return printout.finalize_jobs(jobs, printout.describe_failure(text[-20_000:], _FAILURES))


def _read_job(text: str, decks: list[str], basis: str, path: Path) -> Calculation:
    input_state = common.find_last_match(r"(?i)\* *[a-z]+ +(-?\d+) +(\d+)", "\n".join(decks))
    charge = find_last_group(
        r"Total Charge +Charge +\.+ +(-?\d+)", text, input_state[1] if input_state else "0"
    )
    spin = find_last_group(
        r"Multiplicity +Mult +\.+ +(\d+)", text, input_state[2] if input_state else "1"
    )
    job = Calculation(
        "ORCA", charge=int(charge), multiplicity=int(spin), kind=classify_input(decks[-1])
    )
    text, irc, _ = text.partition(_IRC)
    if irc and "\nVIBRATIONAL FREQUENCIES" in text:  # the path starts from a complete job
        job = replace(job, kind="saddle point")
    job = job.refuse(find_input_fault("\n".join(decks)) or printout.find_fault(text, _FAULTS))

    final_text = (
        slice_from_last(text, _COORDINATES) or slice_from_last(text, "OPTIMIZATION CYCLE") or text
    )
    # A Hessian that only started an optimisation comes before the final geometry.
    analysis = slice_from_last(final_text, "\nVIBRATIONAL FREQUENCIES")
    job = _attach_frequencies(job, analysis)  # these tell which .hess file is the job's
    if _COORDINATES in text:
        job = printout.attach_atoms(job, final_text, _ATOM, BOHR)
    elif _ENERGY in text and job.kind in ("molecule", "saddle point"):  # as at an xTB level
        job = job if "OPTIMIZATION CYCLE" in text else _attach_input_geometry(job, decks)
        job = job if job.numbers else _attach_hessian_geometry(job, path)
    job = _attach_frequencies(job, analysis)  # the modes need the atoms
    if job.kind == "scan":
        steps = text.split("RELAXED SURFACE SCAN STEP")[1:]
        job = printout.attach_scan(
            job, (_read_scan_point(s) for s in steps if "HAS CONVERGED" in s)
        )
    job = replace(job, level=build_input_level(decks, basis, text, job.multiplicity, job.numbers))
    if not "".join(decks).strip():  # without the echo of the input, only HF would be left to assume
        job = replace(job, level=None).refuse(_NO_INPUT if _ENERGY in text else "")
    job = printout.attach_spin(
        job, printout.find_values(r"Expectation value of <S\*\*2> +:", final_text)
    )
    job = printout.attach_gradient(
        job, slice_from_last(final_text, "\nThe final MP2 gradient"), rf" *\d+:{XYZ}"
    )
    job = printout.attach_gradient(
        job, slice_from_last(final_text, "\nCARTESIAN GRADIENT"), rf" *\d+ +\S+ *:{XYZ}"
    )

    energies = printout.find_values(_ENERGY, final_text)
    if (
        thermo_energy := printout.find_last_value(r"\nElectronic energy +\.\.\.", analysis)
    ) is not None:
        # After an optimisation, the thermochemistry may take the energy of its last cycle.
        fallback_energies = [thermo_energy] * bool(
            energies and abs(energies[-1] - thermo_energy) < _SCF_NOISE
        )
        energies = [
            energy for energy in energies if abs(energy - thermo_energy) < _ENERGY_TOLERANCE
        ] or fallback_energies
    if (
        "SCF NOT CONVERGED" in final_text
        or "not fully converged" in slice_from_last(final_text, _ENERGY)[:120]
    ):
        job = job.refuse(common.SCF_FAILED)
    if "GEOMETRY OPTIMIZATION CYCLE" in text and "OPTIMIZATION HAS CONVERGED" not in text:
        job = job.refuse(common.NOT_OPTIMISED)
    return replace(job, energy=energies[-1] if energies else None)


def _read_scan_point(step: str) -> Calculation:
    point = Calculation("ORCA", energy=printout.find_last_value(_ENERGY, step))
    return printout.attach_atoms(point, slice_from_last(step, _COORDINATES), _ATOM, BOHR)


def _attach_input_geometry(job: Calculation, decks: list[str]) -> Calculation:
    block = re.search(r"(?is)\* *xyz\s+-?\d+\s+\d+ *\n([^*]*)\*", decks[-1])
    unit = BOHR if re.search(r"(?i)\bbohrs\b", "".join(decks)) else 1.0
    if (
        not block
        or len(printout.parse_table(block[1], _ECHOED_ATOM)) != block[1].strip().count("\n") + 1
    ):
        return job
    return printout.attach_atoms(job, block[1], _ECHOED_ATOM, unit)


def _attach_hessian_geometry(job: Calculation, path: Path) -> Calculation:
    for _, text in iter_sibling_files(path, "*.hess*", lambda head: "$orca_hessian_file" in head):
        rows = printout.parse_table(
            slice_from_last(text, "$vibrational_frequencies"), rf" *\d+ +({FLOAT})"
        )
        if has_same_frequencies(job, common.parse_floats(row[1] for row in rows)):
            return printout.attach_atoms(
                job, slice_from_last(text, "$atoms"), _ATOM_WITH_MASS, BOHR
            )
    return job.refuse(_NO_COORDINATES)


def _attach_frequencies(job: Calculation, analysis: str) -> Calculation:
    rows = printout.parse_table(analysis, rf" *\d+: +({FLOAT}) cm\*\*-1")
    scale = printout.find_last_value("Scaling factor for frequencies =", analysis[:300]) or 1.0
    if scale != 1 and "already applied" not in analysis[:300]:
        job = job.refuse("The frequencies may be scaled. Run the job without SCALFREQ.")
    table = analysis.partition("\nNORMAL MODES")[2].partition("IR SPECTRUM")[0]
    vectors = modes.parse_coordinate_rows(table, r"\d+", job)
    return modes.attach_projected_modes(
        job, common.parse_floats(row[1] for row in rows) / scale, vectors
    )
