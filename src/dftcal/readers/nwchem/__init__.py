"""NWChem 6 and 7 output files, from the Gaussian-basis modules.

A file is a series of tasks. Geometry and settings last from one task to the next.
"""

import re
from dataclasses import replace
from pathlib import Path

from dftcal.core.calculation import Calculation, Kind
from dftcal.core.files import read_text
from dftcal.core.units import BOHR
from dftcal.readers import common, modes, printout
from dftcal.readers.nwchem.level import build_task_level
from dftcal.readers.printout import FLOAT, XYZ, find_last_group, find_last_value, slice_from_last

_BANNER = r"Northwest Computational Chemistry Package \(NWChem\) \S+"
_TASK = "NWChem Input Module"
_OPTIMISATION = "NWChem Geometry Optimization"
_ATOM = rf" *\d+ +(?P<label>\S+) +(?P<charge>{FLOAT}){XYZ}"
_ATOM_WITH_MASS = rf" +(?P<label>[A-Za-z]\S*) +\d+{XYZ} +(?P<mass>{FLOAT})"
# Each method prints the energies of those below it too.
_ENERGIES = {
    "CCSD(T)": r"Total CCSD\(T\) energy:",
    "CCSD": "Total CCSD energy:",
    "DFT+MP2": r"Total DFT\+MP2 energy *=?",
    "MP2": "Total MP2 energy:?",
    "DFT": "Total DFT energy =",
    "HF": "Total SCF energy =",
}
_OTHER_METHODS = r"NWChem (Extensible Many|TDDFT|Direct MCSCF|MCSCF|RI-MP2|QM/MM|ONIOM)"
_KINDS: dict[Kind, str] = {
    "path": "NWChem (?:QMD|Minimum Energy Pathway)|Gonzalez & Schlegel IRC|@(?:neb|zts) ",
    "saddle point": r"\n +Transition [Ss]tate [Ss]earch",
}
_FAILURES = {
    "Failed to converge in maximum number of steps": common.NOT_OPTIMISED,
    "Calculation failed to converge": common.SCF_FAILED,
    "For more information see the NWChem manual": common.CRASHED.format(""),
}
_FAULTS = {
    "COSMO (?:energy|solvation)|-cosmo-": common.SOLVENT,
    "Calculation failed to converge": common.SCF_FAILED,
    "NWChem (?:QM/MM|ONIOM)": common.LAYERED,
    "NWChem TDDFT": common.EXCITED,
}
_CONSTRAINTS = re.compile(r"(?m)^\s*(?:fix atom|spring bond)|actlist|\bconstants?\s*$")


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is an NWChem output."""
    return printout.has_banner(head, _BANNER)


def read(path: Path) -> list[Calculation]:
    """Return the result of the file: one record for each molecule in it."""
    text = read_text(path)
    head, *tasks = text.split(_TASK)
    echo = head.partition("echo of input deck")[2].partition("Northwest Computational")[0]
    inputs = re.split(r"(?m)^\s*task\b.*", re.sub("#.*", "", echo.casefold()).replace(";", "\n"))
    is_finished = "Total times  cpu" in text[text.rfind(_TASK) :]
    jobs, geometry, basis, shells = [], "", "", ""
    for index, task in enumerate(tasks):
        is_optimisation = _OPTIMISATION in task
        # Finite differences go on to print displaced geometries.
        undisplaced = (
            task if is_optimisation else re.split(r"Total \S+ energy", task, maxsplit=1)[0]
        )
        geometry = slice_from_last(undisplaced, "Output coordinates in") or geometry
        basis = slice_from_last(task, 'Summary of "ao basis"') or basis
        shells = slice_from_last(task, 'Basis "ao basis"') or shells
        method = next((name for name, label in _ENERGIES.items() if re.search(label, task)), "")
        unsupported_method = find_last_group(_OTHER_METHODS, task).replace("Extensible Many", "TCE")
        if method or unsupported_method or (not is_finished and index == len(tasks) - 1):
            deck = "\n".join(inputs[: index + 1])
            job = _read_task(task, geometry, deck)
            # Without the dftmp2 keyword, a double hybrid silently stops after its SCF part.
            if method == "DFT" and "mp2" in find_last_group(r"\bxc (.*)", deck):
                unsupported_method = "A double hybrid without 'dftmp2'"
            if unsupported_method:
                job = printout.mark_unsupported(job, unsupported_method)
            elif method:
                job = _attach_energy(job, task, geometry, method)
            jobs.append(
                replace(job, level=build_task_level(job, method, task, basis, shells, deck))
            )
    fault = (
        "" if is_finished else printout.describe_failure(slice_from_last(text, _TASK), _FAILURES)
    )
    return printout.finalize_jobs(jobs or [Calculation("NWChem")], fault)


def _read_task(task: str, geometry: str, deck: str) -> Calculation:
    job = Calculation("NWChem", kind=printout.find_kind(task, _KINDS))
    job = job.refuse(printout.find_fault(task, _FAULTS))
    if _CONSTRAINTS.search(deck):
        job = job.refuse(common.FROZEN)
    if mass_section := slice_from_last(task, "- Atom information -"):
        job = printout.attach_atoms(job, mass_section, _ATOM_WITH_MASS, BOHR)
        table = mass_section.partition("(Projected Frequencies")[2].partition("Normal Eigenvalue")[
            0
        ]
        wavenumbers = printout.parse_wavenumbers(r"P\.Frequency", mass_section)
        job = modes.attach_projected_modes(
            job, wavenumbers, modes.parse_coordinate_rows(table, r"\d+", job)
        )
    elif scale := printout.find_values("scale by", geometry[:100]):
        job = printout.attach_atoms(job, geometry, _ATOM, scale[0] * BOHR)

    spins = printout.find_values(r"\n +(?:<S2>|S\^2) =", task)
    job = printout.attach_spin(job, spins if _OPTIMISATION in task else spins[:1])
    if _OPTIMISATION in task:
        gradient = slice_from_last(task, "ENERGY GRADIENTS")
        if "Optimization converged" not in task:
            job = job.refuse(common.NOT_OPTIMISED)
    else:
        gradient = "" if mass_section else task.partition("ENERGY GRADIENTS")[2]
    job = printout.attach_gradient(job, gradient, rf" *\d+ +\S+(?: +{FLOAT}){{3}}{XYZ}")

    charge = find_last_group(r"\n +(?:Charge +:|charge +=) +(-?[\d.]+)", task)
    spin = find_last_group(r"Spin multiplicity: +-?(\d+)", task)
    if not spin and (shells := find_last_group(r"open shells += +(\d+)", task)):
        spin = str(int(shells) + 1)
    if not spin and (
        pair := re.search(r"alpha electrons += +(\d+)\s+beta +electrons += +(\d+)", task)
    ):
        spin = str(abs(int(pair[1]) - int(pair[2])) + 1)
    if not (charge and spin) and not deck.strip() and job.kind != "path":
        job = job.refuse("The file does not show the charge and spin. Run it with 'echo'.")
    net_charge = float(charge or find_last_group(r"\n\s*charge +([-+]?[\d.]+)", deck, "0"))
    if net_charge % 1:
        job = job.refuse("The charge is fractional. Run the job with a whole number.")
    spin = spin or find_last_group(r"\bmult +-?(\d+)", deck, "1")
    return replace(job, charge=int(net_charge), multiplicity=int(spin))


def _attach_energy(job: Calculation, task: str, geometry: str, method: str) -> Calculation:
    energies = printout.find_values(_ENERGIES[method], task)
    if _OPTIMISATION in task:
        final_energy = find_last_value(r"\n@ +\d+", task) or 0.0
        energies = [energy for energy in reversed(energies) if abs(energy - final_energy) < 1e-8]
    else:
        # The nuclear repulsion shows that the first energy is that of the geometry printed last,
        # and not of one chosen by name or of a displacement in a restarted Hessian.
        expected = printout.find_values(r"Effective nuclear repulsion energy \(a\.u\.\)", geometry)
        actual = printout.find_values("Nuclear repulsion energy =", task)
        if expected and actual and abs(expected[0] - actual[0]) > 1e-6 and "ECP" not in task:
            energies = []
    return replace(job, energy=energies[0]) if energies else job
