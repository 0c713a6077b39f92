"""Inputs for Quantum ESPRESSO's pw.x, with the level of another job."""

import re
from io import StringIO
from typing import Any

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.elements import SYMBOLS, get_isotope_mass
from dftcal.core.errors import InputError
from dftcal.readers.ase.espresso import POTENTIALS, SETTINGS
from dftcal.readers.common import find_last_match, parse_atomic_number
from dftcal.writers.templates.base import Template, format_coordinates

_VACUUM_WIDTH = 12.0  # Å between a molecule and its image
# The keys of &system that are part of a level.
_LEVEL_KEY = re.compile(
    r"ecut(wfc|rho|fock)|input_dft|vdw_corr|dftd3_\w+|london\w*|xdm\w*|ts_vdw\w*|exx_fraction|"
    r"screening_parameter|exxdiv_treatment|x_gamma_extrapolation|ecutvcut"
)
_OUTPUT_PATTERNS = {
    "ecutwfc": r"kinetic-energy cutoff *= *(\d+\.\d+)",
    "ecutrho": r"charge.density cutoff *= *(\d+\.\d+)",
    "exx_fraction": r"EXX-fraction[ :=]*(\d+\.\d+)",
    "screening_parameter": r"EXX screening parameter(?: changed)?[ :=]*(\d+\.\d+)",
}
_DISPERSIONS = {"DFT-D2": "dft-d", "DFT-D3": "dft-d3", "XDM": "xdm", "TS": "ts", "MBD": "mbd"}


def is_input(text: str) -> bool:
    """Return whether a text is an input of pw.x."""
    return bool(re.search(r"(?im)^\s*&system\b", text) and re.search("(?i)ATOMIC_SPECIES", text))


class EspressoTemplate(Template):
    """A relaxation at the Γ point, in a box, with the molecule's own spin."""

    is_periodic = True

    def __init__(self, text: str) -> None:
        self.system: dict[str, Any] = {}
        self.pseudo_directory = ""
        self.potentials: dict[str, str] = {}
        (self._parse_input if is_input(text) else self._parse_output)(text)
        if "ecutwfc" not in self.system:
            raise InputError("The job has no ecutwfc. Give a complete input or output of pw.x.")
        settings = [
            self.pseudo_directory,
            *self.potentials.values(),
            *map(str, self.system.values()),
        ]
        if any(re.search(r"['\n]", setting) for setting in settings):
            raise InputError("A setting of the job has a quote or a line break. Remove it.")

    def _parse_input(self, text: str) -> None:
        from ase.io.espresso import read_fortran_namelist

        try:
            namelists, lines = read_fortran_namelist(StringIO(text))
            system = namelists["system"]
            start = [line.split()[0].upper() for line in lines].index("ATOMIC_SPECIES")
            rows = [line.split() for line in lines[start + 1 : start + 1 + int(system["ntyp"])]]
            self.potentials = {SYMBOLS[parse_atomic_number(row[0])]: row[2] for row in rows}
        except (LookupError, ValueError) as error:
            raise InputError("The input of pw.x is truncated or damaged. Check it.") from error
        self.system = {
            key.lower(): value for key, value in system.items() if _LEVEL_KEY.fullmatch(key.lower())
        }
        self.pseudo_directory = str(namelists.get("control", {}).get("pseudo_dir", ""))

    def _parse_output(self, text: str) -> None:
        self.system = {
            k: float(m[1])
            for k, pattern in _OUTPUT_PATTERNS.items()
            if (m := find_last_match(pattern, text))
        }
        if "enforced from input" in text and (
            method := find_last_match(r"Exchange-correlation *= *([^(\n]*)", text)
        ):
            self.system["input_dft"] = " ".join(method[1].split())
        if dispersions := [
            word for name, word in _DISPERSIONS.items() if re.search(SETTINGS[name], text)
        ]:
            self.system["vdw_corr"] = dispersions[0]
        for label, path in POTENTIALS.findall(text):
            self.pseudo_directory, _, self.potentials[SYMBOLS[parse_atomic_number(label)]] = (
                path.rpartition("/")
            )

    def render_files(self, name: str, molecule: Calculation) -> dict[str, str]:
        """Return one input file."""
        atomic_numbers = sorted(set(molecule.numbers))
        unpaired = molecule.multiplicity - 1
        system = {
            "ibrav": 0,
            "nat": len(molecule.numbers),
            "ntyp": len(atomic_numbers),
            **self.system,
        }
        system |= {"nspin": 2, "tot_magnetization": unpaired} if unpaired else {}
        if unpaired:  # a degenerate level may be half full
            system |= {"occupations": "smearing", "degauss": 0.001}
        control = {"calculation": "relax", "prefix": name} | (
            {"pseudo_dir": self.pseudo_directory} if self.pseudo_directory else {}
        )
        namelists = {
            "CONTROL": control,
            "SYSTEM": system,
            "ELECTRONS": {"conv_thr": 1e-8},
            "IONS": {},
        }
        text = (
            "".join(_format_namelist(title, values) for title, values in namelists.items())
            + "ATOMIC_SPECIES\n"
        )
        for number, symbol in ((number, SYMBOLS[number]) for number in atomic_numbers):
            potential = self.potentials.get(symbol, f"{symbol}.UPF")
            text += f"{symbol} {get_isotope_mass(number):.4f} {potential}\n"
        # Unequal sides break the symmetry, so degenerate orbitals are not occupied equally.
        cell = np.diag(np.ptp(molecule.positions, axis=0) + _VACUUM_WIDTH + [0, 0.1, 0.2])
        text += "CELL_PARAMETERS angstrom\n" + "".join(
            "{:.4f} {:.4f} {:.4f}\n".format(*r) for r in cell
        )
        text += f"ATOMIC_POSITIONS angstrom\n{format_coordinates(molecule)}K_POINTS gamma\n"
        return {f"{name}.pwi": text}

    def list_notes(self, elements: set[str]) -> list[str]:
        """Report which potentials are missing, and what an output does not show."""
        notes = [
            f"Your job has no pseudopotential for {symbol}. Put one of the same set in the place "
            f"of {symbol}.UPF."
            for symbol in sorted(elements - self.potentials.keys())
        ]
        if self.system.get("vdw_corr") == "dft-d3" and "dftd3_version" not in self.system:
            notes.append("DFT-D3 has its default damping. Add dftd3_version if you use another.")
        return notes


def _format_namelist(title: str, values: Any) -> str:
    def format_value(value: object) -> str:
        if isinstance(value, bool):
            return f".{value}.".lower()
        return f"'{value}'" if isinstance(value, str) else str(value)

    return (
        f"&{title}\n" + "".join(f"  {k} = {format_value(v)}\n" for k, v in values.items()) + "/\n"
    )
