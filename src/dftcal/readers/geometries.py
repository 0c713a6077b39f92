"""Molecules in XYZ, MOL and SDF files, and in ASE atoms, with no result."""

import re
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem, rdBase

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS, get_isotope_mass
from dftcal.core.errors import InputError
from dftcal.core.files import read_text
from dftcal.readers.tables.columns import parse_state_labels

_ATOMIC_NUMBER = re.compile(r"(?m)^[ \t]*([1-7]?\d)(?=([ \t]+[-+\d.eE]+){3}[ \t]*$)")
_HEAVY_HYDROGEN = re.compile(r"(?m)^[ \t]*[DT]([ \t]+[-+\d.eE]+){3}")
_ISOTOPES = "The atoms have masses set for isotopes, which are not supported. Leave the masses out."


class Geometry(NamedTuple):
    """Atomic numbers and positions in Å, with the state if its source gives it."""

    numbers: tuple[int, ...]
    positions: Floats
    charge: int | None = None
    multiplicity: int | None = None
    name: str = ""


def is_geometry_file(path: Path) -> bool:
    """Say whether `read_geometries` takes a file with this name."""
    return _get_suffix(path) in (".xyz", ".extxyz", ".mol", ".sdf")


def read_geometries(path: Path) -> list[Geometry | Chem.Mol | None]:
    """Return each frame of an XYZ file, or each molecule of an SDF; None for an invalid one."""
    text = read_text(path)
    if _get_suffix(path) in (".mol", ".sdf"):
        supplier = Chem.SDMolSupplier()
        with rdBase.BlockLogs():
            supplier.SetData(text, removeHs=False)
            return list(supplier) or [None]
    from ase.io.extxyz import read_xyz

    if _HEAVY_HYDROGEN.search(text):
        raise InputError("The file has the isotopes D or T, which are not supported. Write H.")
    # ASE stops at the first blank line, and would leave the frames after it unread.
    text = re.sub(r"\n\s*\n(?= *\d+ *\n)", "\n", text.lstrip())
    text = _ATOMIC_NUMBER.sub(lambda match: SYMBOLS[int(match[1])], text)
    try:
        frames = list(read_xyz(StringIO(text), slice(None), properties_parser=_parse_comment))
    except Exception as error:  # ASE raises errors of every kind
        raise InputError("The XYZ file is cut off or damaged. Check its count of atoms.") from error
    return [extract_geometry(atoms) for atoms in frames] or [None]


def extract_geometry(atoms: Any) -> Geometry:
    """Return the geometry of ASE atoms. In their ``info``, ``spin`` is 2S + 1."""
    if has_set_isotopes(atoms):
        raise InputError(_ISOTOPES)
    charge, multiplicity, *_ = parse_state_labels(atoms.info)
    if charge is None and atoms.has("initial_charges"):
        charge = round(atoms.get_initial_charges().sum())
    if multiplicity is None and (moments := atoms.get_initial_magnetic_moments()).any():
        multiplicity = 1 + round(float(np.linalg.norm(moments.sum(axis=0))))
    numbers, name = tuple(atoms.numbers.tolist()), str(atoms.info.get("name", ""))
    return Geometry(numbers, atoms.positions.copy(), charge, multiplicity, name)


def has_set_isotopes(atoms: Any, max_atomic_number: int = 118) -> bool:
    """Say whether an ASE atom has neither its average mass nor its most abundant isotope's.

    A mass of 0 is unset.
    """
    from ase.data import atomic_masses

    return atoms.has("masses") and any(
        min(abs(mass - atomic_masses[number]), abs(mass - get_isotope_mass(number))) > 0.3
        for number, mass in zip(atoms.numbers.tolist(), atoms.get_masses(), strict=True)
        if 0 < number <= max_atomic_number and mass
    )


def _parse_comment(line: str) -> dict[str, Any]:
    """Read ``key=value`` pairs, or a bare charge and multiplicity; any other text is a title."""
    from ase.io.extxyz import key_val_str_to_dict

    if state_match := re.fullmatch(r"([-+]?\d)[\s,]+([1-9])", line.strip()):
        return {"charge": state_match[1], "multiplicity": state_match[2]}
    if re.search(r"Properties *=", line):
        return key_val_str_to_dict(line)
    pairs = re.findall(r"(?i)\b([a-z_]+)\s*[=:\s]\s*([-+]?\d[\d.]*)", line)
    return dict(pairs + re.findall(r"\b(name)=\"?([^\s\"]+)", line))


def _get_suffix(path: Path) -> str:
    return Path(path.name.casefold().removesuffix(".gz")).suffix
