"""GPAW's text output. ASE reads the older layout; the tabular one is read here."""

import re
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.files import read_text
from dftcal.readers import common
from dftcal.readers.ase.atoms import from_atoms
from dftcal.readers.ase.parsing import catch_parser_errors

PROGRAM = "GPAW"
_BANNER = re.compile(r"(?m)^  ___ ___ ___ _ _ _ *\r?$|^ \| _ \|_\)\|_\|\|  \|")
_FLOAT = r"-?\d+\.\d+"


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is GPAW's text output."""
    return bool(_BANNER.search(head[:300]))


def read(path: Path) -> list[Calculation]:
    """Return the last geometry of the last run in the file."""
    text = _BANNER.split(read_text(path))[-1]
    table_start = text.rfind("\nAtoms  #")
    step = text[max(table_start, text.rfind("\nPositions:"), 0) :]
    # A drawing of the cell may follow the parameters without a blank line.
    inputs = set(re.findall(r"\nInput parameters:\n((?:  (?=.*\w)[^|\n]*\n)*)", text))
    if fault := _find_fault(step, len(inputs)):
        return [Calculation(PROGRAM, fault=fault)]

    from ase.calculators.singlepoint import SinglePointCalculator

    atoms, results, name = (
        _parse_tabular_step(step) if table_start >= 0 else _parse_plain_step(text)
    )
    if moment := common.find_last_match(r"Total magnetic moment: *(.*)", step):
        results["magmom"] = float(
            np.linalg.norm(common.parse_floats(re.findall(_FLOAT, moment[1])))
        )
    atoms.calc = SinglePointCalculator(atoms, **results)
    atoms.calc.name = "gpaw"
    pairs = re.findall(r"(?m)^  (\w+)[:=] *(.*(?:\n   .*)*)", "".join(inputs))
    atoms.calc.parameters.update({key: value.rstrip(", ") for key, value in pairs})
    if name != "gpaw":
        atoms.calc.parameters["dispersion"] = name
    job = replace(from_atoms(atoms), program=PROGRAM)
    return [job.refuse(common.SOLVENT) if re.search(r"Solvation|Cavity", text) else job]


def _find_fault(step: str, input_count: int) -> str:
    footer_match = re.search(r"\n(Memory usage|Max RSS): ", step)
    convergence_match = re.search(r"Converged (after|in) \d+", step)
    if "Did not converge" in step or (footer_match and "iter:" in step and not convergence_match):
        return common.SCF_FAILED
    if not footer_match:
        return common.CUT_OFF
    # The closing lines are written even when the script dies.
    if not convergence_match or "Extrapolated:" not in step:
        return common.CRASHED.format(" or was stopped")
    if input_count > 1:
        return "The parameters change within the file. Write each job to a file of its own."
    return ""


def _parse_plain_step(text: str) -> tuple[Any, dict[str, Any], str]:
    from ase.io.gpaw_out import read_gpaw_out

    with catch_parser_errors():
        atoms = read_gpaw_out(StringIO(text), -1)
        results, name = atoms.calc.results, atoms.calc.name
    return atoms, {key: value for key, value in results.items() if key != "magmoms"}, name


def _parse_tabular_step(step: str) -> tuple[Any, dict[str, Any], str]:
    from ase import Atoms

    def parse_rows(title: str) -> list[list[str]]:
        table = common.find_last_match(rf"\n{title}  #.*\n\|.*\n\|-.*\n((?:\|.*\n)+)", step)
        lines = table[1].splitlines() if table else []
        return [[cell.strip() for cell in line.split("|")[1:]] for line in lines]

    sites, cell, forces = parse_rows("Atoms"), parse_rows("Unit cell"), parse_rows("Forces")
    atoms = Atoms(
        [row[1] for row in sites],
        np.array([row[2:5] for row in sites], dtype=float),
        cell=np.array([row[1:4] for row in cell], dtype=float),
        pbc=[row[0] == "yes" for row in cell],
    )
    results: dict[str, Any] = {"energy": float(re.findall(r"Extrapolated: *(\S+)", step)[-1])}
    if forces:
        results["forces"] = np.array([row[:3] for row in forces], dtype=float)
    return atoms, results, "gpaw"
