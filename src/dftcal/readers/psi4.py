"""Psi4 output files, from version 1.0 on; finite differences from 1.3 on.

A file is a series of steps, each an SCF and whatever was built on it. Optimisations and finite
differences print every step in full, so the one that counts has to be picked out.
"""

import re
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from dftcal.core.calculation import Calculation, Kind
from dftcal.core.files import read_text
from dftcal.core.level import RESTRICTED_OPEN
from dftcal.core.units import BOHR
from dftcal.readers import bases, common, conventions, modes, printout
from dftcal.readers.printout import FLOAT, XYZ, find_last_group, find_last_value, slice_from_last

_BANNER = "Psi4: An Open-Source Ab Initio Electronic Structure Package"
_MODULE = "*** tstart()"
_ANALYSIS = "==> Harmonic Vibrational Analysis <=="
_FINITE_DIFFERENCES = "Using finite-differences of"
_STATE = re.compile(r"Geometry \(in (\w+)\), charge = (-?\d+), multiplicity = (\d+)")
_ATOM = rf" +(?P<label>[A-Za-z]\S*){XYZ}(?: +(?P<mass>{FLOAT}))?"
_CORRELATED_ENERGIES = {
    "CCSD(T)": r"\* (?:DF-)?CCSD\(T\) total energy *[=:]",
    "CCSD": r"\* (?:DF-)?CCSD total energy *[=:]",
    "MP2": r"(?:\n\t Total Energy +=|\n\s(?:DF-)?MP2 Total Energy \(a\.u\.\) *:)",
}
_FAILURES = {
    "Could not converge SCF": common.SCF_FAILED,
    "Could not converge geometry": common.NOT_OPTIMISED,
    "Psi4 encountered an error": common.CRASHED.format(""),
}
_STEP_FAULTS = {
    r"(?:PCM Polarization|Solvation|PE) Energy = +-?(?!0\.0+\s)\d": common.SOLVENT,
    "did not converge, but proceeding": common.SCF_FAILED,
}
_CONSTRAINTS = re.compile(r"\b(frozen|fixed|ranged|ext_force)_(distance|bend|dihedral|cartesian)")
_CHANGES_ENERGY = re.compile(
    r"\b(dft_(?:alpha|omega|grac_shift|dispersion_param|functional|vv10_[bc]|vv10_post)\w*|perturb_h"
    r"|relativistic|mom_start|external_potentials?|extern|frac_occ|mp2_[os]s_scale|nat_orbs|efp)"
    r"\b[\s=:'\"]*([^\n,})]*)"
)
_KINDS: dict[Kind, str] = {
    "path": r"opt_type[\s=:'\"]+irc",
    "scan": rf"(?ms)^for .*{_CONSTRAINTS.pattern}",
    "saddle point": r"opt_type[\s=:'\"]+ts",
}
# Apart, each starts with plain text, which is searched for far faster than a choice is.
_COMBINED_ENERGIES = [
    rf"{kind}.{{0,30}}(?:Results|energies)" for kind in ("CBS", "Composite", "N-Body", "ManyBody")
]


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is a Psi4 output."""
    return printout.has_banner(head, _BANNER)


def read(path: Path) -> list[Calculation]:
    """Return the result of the file: one record for each molecule in it."""
    text = read_text(path)
    head, *parts = text.split(_MODULE)
    modules = [_MODULE + part for part in parts]
    deck = re.sub("#.*", "", head.partition("==> Input File <==")[2].casefold())
    steps: list[str] = []
    for module in modules:
        if not steps or re.search(r"(?:HF|KS) Reference\n", module[:10_000]):
            steps.append(module)
        else:
            steps[-1] += module

    jobs, start = [], 0
    for end, step in enumerate(steps, 1):
        if _ANALYSIS in step or end == len(steps):
            jobs += _read_series(steps[start:end], steps[start - 1] if start else head, deck)
            start = end
    is_combined = "SAPT" in text or any(re.search(pattern, text) for pattern in _COMBINED_ENERGIES)
    if is_combined or (re.search(r"Psi4 (0\.|1\.[012]\D)", head) and _FINITE_DIFFERENCES in text):
        # No step holds a combined energy, and old versions take displacements in another order.
        description = (
            "A combined energy" if is_combined else "A finite difference from before version 1.3"
        )
        jobs = [printout.mark_unsupported(job, description) for job in jobs]
    if (kind := printout.find_kind(deck, _KINDS)) != "molecule":
        jobs = [replace(job, kind=kind) for job in jobs]
    if kind != "scan" and _CONSTRAINTS.search(deck):
        jobs = [job.refuse(common.FROZEN) for job in jobs]

    tail = modules[-1] if modules else head
    is_finished = re.search("(?:Psi|PSI)4 exiting successfully", tail)
    fault = (
        printout.find_fault(tail, _FAILURES)
        if is_finished
        else printout.describe_failure(tail, _FAILURES)
    )
    return printout.finalize_jobs(jobs or [Calculation("Psi4")], fault)


def _read_series(steps: list[str], preceding_text: str, deck: str) -> list[Calculation]:
    """Read the steps up to a vibrational analysis, or up to the end of the file."""
    analysis = slice_from_last(steps[-1], _ANALYSIS)
    # A calculation is announced at the end of the step before its first.
    announcements = [slice_from_last(preceding_text, _ANALYSIS) or preceding_text, *steps[:-1]]
    for index in reversed(range(len(steps))):
        if "hessian() will perform analytic" in announcements[index]:
            break
        if _FINITE_DIFFERENCES in announcements[index]:
            steps = steps[: index + 1]  # the reference geometry comes first
            break
    jobs = [_read_step(step, deck) for step in steps]
    runs = [list(run) for _, run in groupby(jobs, lambda j: (j.numbers, j.charge))]
    jobs = [run[-1] for run in runs]
    if not analysis and re.search(r"(?m)^for ", deck) and not re.search(r"\bopt\w*\(", deck):
        jobs = [
            replace(job, kind="scan") if len({j.positions.tobytes() for j in run}) > 2 else job
            for job, run in zip(jobs, runs, strict=True)
        ]
    if analysis:
        job = replace(
            jobs[-1], frequencies=printout.parse_wavenumbers(r"Freq \[cm\^-1\]", analysis)
        )
        table = analysis.partition("==> Thermochemistry")[0]
        jobs[-1] = modes.attach_modes(job, modes.parse_atom_rows(table, r"\d+ +[A-Z]\w*", job))
    jobs = [
        printout.mark_unsupported(job, job.level.method)
        if job.level and job.energy is None and job.level.method not in _CORRELATED_ENERGIES
        else job
        for job in jobs
    ]
    thermo_energies = printout.find_values(r"Electronic energy at well bottom[^-\n]*", analysis)
    if (
        jobs[-1].energy is not None
        and thermo_energies
        and abs(jobs[-1].energy - thermo_energies[0]) > 1e-7
    ):
        jobs[-1] = replace(jobs[-1], energy=None)
    return jobs


def _read_step(step: str, deck: str) -> Calculation:
    job = Calculation("Psi4")
    state = _STATE.search(step)
    if state is None:
        return job
    job = replace(job, charge=int(state[2]), multiplicity=int(state[3]))
    job = printout.attach_atoms(
        job, step[state.start() :], _ATOM, BOHR if state[1] == "Bohr" else 1
    )
    job = printout.attach_gradient(job, slice_from_last(step, "-Total Gradient:"), rf" +\d+{XYZ}")
    job = printout.attach_spin(job, printout.find_values(r"@S\^2 Observed:", step))
    job = job.refuse(printout.find_fault(step, _STEP_FAULTS))
    if re.search("Optimizer: Did not converge|Optimization (has )?failed", step):
        job = job.refuse(common.NOT_OPTIMISED)

    method, energy, is_correlated = _read_method(step, deck)
    if method == conventions.UNNAMED_FUNCTIONAL:
        job = job.refuse(common.NO_FUNCTIONAL)
    basis, settings = _read_basis(job, step, deck)
    if method.casefold().startswith("wb97x-d") and re.search(r"\n +0\.1577 +HF", step):
        settings.append(conventions.ADDED_DISPERSION)  # the exchange is that of plain wB97X
    settings += [
        f"{key} {value}".strip()
        for key, value in _CHANGES_ENERGY.findall(deck)
        if value.strip() not in ("false", "no", "off")
    ]
    if re.search(r"(?i)Spherical Harmonics(\?:| +=) false", step.partition("Auxiliary Basis")[0]):
        settings += conventions.get_cartesian_settings(basis)
    if job.multiplicity > 1 and re.search("(RO|CU)HF Reference", step):
        settings.append(RESTRICTED_OPEN)
    if is_correlated:
        settings += _read_core_settings(job, step, deck)
    level = conventions.name_level("Psi4", method, "", basis, settings)
    return replace(job, level=level, energy=energy)


def _read_basis(job: Calculation, step: str, deck: str) -> tuple[str, list[str]]:
    name_match = re.search(r"Basis Set: (?:file \S*/)?(\S+?)(?:\.gbs)?\s|\n +Name += (\S+)", step)
    name = (name_match[1] or name_match[2]) if name_match else ""
    title = "" if name.casefold().startswith("anonymous") else re.escape(name.casefold())
    blocks = re.findall(rf"\bbasis *{title} *\{{([^}}]*)\}}", deck)
    if title and not blocks and "basis_helper" not in deck and "inputblock" not in step:
        return name.replace("_", ","), []
    if len(set(blocks)) != 1:
        return bases.name_unidentified_basis(step)
    custom_definitions = dict(re.findall(r"\[ *(\S+) *\][^*]*\*{4}([^[]*)", blocks[0]))
    assignments: dict[str, str] = {}
    for label, basis in re.findall(r"(?m)^\s*assign +(?:(\S+) +)?(\S+) *$", blocks[0]):
        if label and not label.isalpha():  # one atom, and not its element
            return bases.name_unidentified_basis(step)
        if basis in custom_definitions:
            defined = dict(bases.parse_basis_definitions(custom_definitions[basis]))
            assignments |= {label: defined.get(label, "")} if label else defined
        else:
            assignments[label or bases.ANY_ELEMENT] = basis
    if len(custom_definitions) == 1 and not assignments:
        assignments = dict(bases.parse_basis_definitions(*custom_definitions.values()))
    return bases.name_basis(job.numbers, assignments.items(), step)


def _read_method(step: str, deck: str) -> tuple[str, float | None, bool]:
    """Return a step's method, its total energy, and whether it correlates orbitals."""
    scf = find_last_value(r"(?:HF|KS) Final Energy:", step)
    functional = find_last_group(r"=> Composite Functional: (\S+)", step).removesuffix("2B")
    functional = functional or find_last_group(r"=> (\S+) Composite Functional", step)  # before 1.2
    dispersion_name = find_last_group(r"=> (\S+): Empirical Dispersion", step)
    is_suffix = dispersion_name.startswith("-")  # before 1.2, as in "-D3"
    if (
        not functional
        and (is_suffix or not dispersion_name)
        and re.search(r"KS (?:Reference|Final)", step)
    ):
        return conventions.UNNAMED_FUNCTIONAL, scf, False
    if dispersion_name and not re.search(r"(?i)[-+]d|3c", functional):
        functional = (functional or "HF") + dispersion_name if is_suffix else dispersion_name
    if functional and re.search(r"(?:MP2 |C_|C_SCS_)Hybrid += +TRUE", step):
        return functional, find_last_value("@Final double-hybrid DFT total energy =", step), True
    post_scf_text = step.partition(" Final Energy:")[2].partition(_BANNER)[0]
    if not re.search(
        r"(?i:(?<!exchange-)correlation energy)|MP2(?! Hybrid)|CCSD|CI |MCSCF", post_scf_text
    ):
        return functional or "HF", scf, False
    for name, label in _CORRELATED_ENERGIES.items():
        is_requested = re.search(rf"""['"]{re.escape(name.casefold())}['"/]""", deck)
        if (
            is_requested
            and not functional
            and (energy := find_last_value(label, post_scf_text)) is not None
        ):
            return name, energy, True
    call_pattern = r"""\b(?:energy|gradient|opt\w*|freq\w*|hessian)\( *['"]([^'"/]+)"""
    return find_last_group(call_pattern, deck, "unknown").upper(), None, True


def _read_core_settings(job: Calculation, step: str, deck: str) -> list[str]:
    is_requested = bool(re.search(r"""freeze_core[\s=:'"]+(true|on|yes|1)\b""", deck))
    if frozen_count := find_last_group(r"\n\s+(?:PAIRS|ALPHA) +(\d+)", step):
        return conventions.get_core_settings(job.numbers, int(frozen_count), is_requested)
    if "frozen_docc" in deck:
        return [conventions.CHOSEN_CORE]
    return [] if is_requested else [conventions.ALL_ELECTRON]
