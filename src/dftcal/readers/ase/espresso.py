"""The output of Quantum ESPRESSO's pw.x.

ASE gives the geometry and forces. The energy is read here, since ASE takes the first of a hybrid
functional's energies, and so is everything that tells whether the job can be used.
"""

import math
import re
from dataclasses import replace
from io import StringIO
from pathlib import Path

from dftcal.core.calculation import NON_MOLECULE_FAULTS, Calculation
from dftcal.core.elements import SYMBOLS
from dftcal.core.files import read_text
from dftcal.core.level import Level
from dftcal.core.units import BOHR
from dftcal.readers import common, periodic, printout
from dftcal.readers.ase.level import ESPRESSO, build_espresso_level
from dftcal.readers.ase.parsing import catch_parser_errors
from dftcal.readers.common import find_last_match

_BANNER = re.compile(r"(?m)^ +Program PWSCF .*starts")
_FLOAT = r"(-?\d+\.\d+)"
SETTINGS = {
    "DFT-D2": r"Dispersion Correction *=",
    "DFT-D3": r"DFT-D3 Dispersion",
    "XDM": r"Dispersion XDM",
    "TS": r"Dispersion T-S",
    "MBD": r"Dispersion MBD|MBD Correction",
    "spin-orbit": r"with spin-orbit",
}
POTENTIALS = re.compile(r"PseudoPot\. # *\d+ for +(\w+) +read from file:?\s+(\S+)")
_FAULTS = {
    # From version 7.1, every stress table has a 3D-RISM row, which is zero without a solvent.
    r"3D-RISM(?! stress)|3D-RISM stress \(kbar\).*[1-9]": common.SOLVENT,
    r"Environ Module|solvation energy": common.SOLVENT,
    r"Hubbard energy|E field amplitude.*: +-?[0.]*[1-9]|Using Berry phase electric field": (
        "The job has DFT+U or an external field, which is not read from pw.x. Run it without."
    ),
}


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is an output of pw.x."""
    return bool(_BANNER.search(head[:5000]))


def read(path: Path) -> list[Calculation]:
    """Return the last geometry of the last run in the file."""
    text = "     Program PWSCF" + _BANNER.split(read_text(path))[-1]
    if re.search(r"Molecular Dynamics Calculation|Over-damped Langevin", text):
        return [Calculation(ESPRESSO, kind="path", fault=NON_MOLECULE_FAULTS["path"])]
    energy = find_last_match(rf"(?m)^!+ +total energy *= *{_FLOAT} Ry", text)
    trailing_text = text[energy.end() :] if energy else text
    if (fault := _find_failure(text, trailing_text)) or energy is None:
        return [Calculation(ESPRESSO, fault=fault or common.NO_ENERGY)]

    if "positions (alat units)" not in text:
        return [Calculation(ESPRESSO, fault=_describe_missing_positions(text))]

    from ase.io.espresso import read_espresso_out

    # ASE fails on many layouts of the k-points and bands, which are not needed.
    parsed_text = re.sub(r"number of k points=|End of (self-consistent|band structure)", "", text)
    with catch_parser_errors():
        (atoms,) = read_espresso_out(StringIO(parsed_text), slice(-1, None))
    numbers = tuple(atoms.numbers.tolist())
    # The table of species: label, valence, mass, pseudopotential.
    species = re.findall(rf"(?m)^ +(\w+) +{_FLOAT} +{_FLOAT} +\w+ *\( *1\.00\)", text)
    valences = {common.parse_atomic_number(label): float(valence) for label, valence, _ in species}
    # Inputs often have 0 or 1 as a placeholder, since no energy depends on a mass.
    masses = {
        common.parse_atomic_number(s): float(mass) for s, _, mass in species if float(mass) > 1
    }
    charge = sum(valences[number] for number in numbers) - _read_value("number of electrons", text)
    energy_ry = float(energy[1])
    if (
        entropy := re.search(rf"smearing contrib\. \(-TS\) *= *{_FLOAT}", trailing_text)
    ) and re.search(r"(?i)(gaussian|fermi-dirac) smearing", text):
        energy_ry -= float(entropy[1]) / 2  # extrapolated to no smearing
    job = Calculation(
        ESPRESSO,
        _read_level(text, numbers),
        numbers,
        atoms.positions,
        round(charge),
        energy=energy_ry / 2,
        cell=atoms.cell.array,
    )
    job = periodic.attach_forces(job, getattr(atoms.calc, "results", {}).get("forces"))
    job = periodic.check_isolation(job, atoms.cell.array)
    if abs(charge - job.charge) > 1e-3:
        job = job.refuse("The cell has a fractional charge. Run the neutral molecule.")
    job = common.check_masses(job, masses, masses.values())
    if "DFT-D3" in text:
        job = job.add_note("The level does not tell which damping DFT-D3 has. Use one throughout.")
    moment = re.search(r"total magnetization *=(.*)Bohr", trailing_text)
    total_moment = (
        float(sum(common.parse_floats(moment[1].split()) ** 2) ** 0.5) if moment else None
    )
    return [periodic.attach_moment(job, total_moment)]


def _find_failure(text: str, trailing_text: str) -> str:
    if "convergence NOT achieved" in trailing_text:
        return common.SCF_FAILED
    if "Error in routine" in trailing_text:
        return common.CRASHED.format("")
    if "JOB DONE" not in trailing_text or re.search(
        r"Maximum CPU time|stopped by user", trailing_text
    ):
        return common.CUT_OFF
    if re.search(r"BFGS Geometry Optimization|Damped Dynamics|FIRE", text) and not re.search(
        r"bfgs converged in|(Dynamics|FIRE): convergence achieved", text
    ):
        return common.NOT_OPTIMISED
    return printout.find_fault(text, _FAULTS)


def _describe_missing_positions(text: str) -> str:
    """Return the fault of an output without its list of atoms, from the size of its cell."""
    axes = re.findall(rf"a\(\d\) = \( *{_FLOAT} +{_FLOAT} +{_FLOAT}", text)
    scale = _read_value(r"lattice parameter \(alat\)", text) * BOHR
    length = min((scale * math.hypot(*map(float, axis)) for axis in axes), default=math.inf)
    if length >= periodic.MIN_IMAGE_DISTANCE:
        return common.NO_GEOMETRY
    return (
        f"A cell vector is only {length:.2f} Å long, so this is a solid or a slab, and not an "
        "isolated molecule. The file also lacks the atomic positions."
    )


def _read_value(name: str, text: str) -> float:
    return float(re.findall(rf"{name} *= *{_FLOAT}", text)[0])


def _read_level(text: str, numbers: tuple[int, ...]) -> Level:
    # The last name counts: an earlier one may be the pseudopotentials', before input_dft.
    method = re.findall(r"Exchange-correlation *= *([^(\n]*)", text)[-1]
    method = " ".join(method.split())
    method = {"SLA PW PBX PBC": "PBE", "SLA PW PBE PBE": "PBE", "SLA PZ NOGX NOGC": "LDA"}.get(
        method, "LDA" if method == "PZ" else method
    )
    files = POTENTIALS.findall(text)
    elements = {SYMBOLS[number] for number in numbers}
    level = build_espresso_level(
        method,
        _read_value("kinetic-energy cutoff", text),
        _read_value("charge.density cutoff", text),
        {element: file for element, file in files if element in elements},
    )
    settings = [name for name, pattern in SETTINGS.items() if re.search(pattern, text)]
    for name in ("EXX-fraction", "EXX screening parameter"):
        if match := find_last_match(rf"{name}(?: changed)?[ :=]*{_FLOAT}", text):
            settings.append(f"{name}={float(match[1]):g}")
    return replace(level, settings=(*level.settings, *settings))
