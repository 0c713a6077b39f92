"""Measured formation enthalpies, looked up by structure."""

import csv
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dftcal.core.elements import SYMBOLS
from dftcal.core.species import Species
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.fragments.smiles import to_species

MEASURED_FILE = Path(__file__).with_name("data") / "measured.csv"
_MAX_ACCURATE_UNCERTAINTY = 4.0  # kJ/mol, which is chemical accuracy


class Measurement(NamedTuple):
    """ΔfH(298.15 K) and its 95% uncertainty in kJ/mol, and where they are from."""

    enthalpy: float
    uncertainty: float
    source: str

    @property
    def is_accurate(self) -> bool:
        """Whether the value is accurate enough to replace a corrected one."""
        return math.isfinite(self.enthalpy) and self.uncertainty <= _MAX_ACCURATE_UNCERTAINTY


class MeasuredSpecies(NamedTuple):
    """A species of the table. `is_screened` says that G4, and ccCA if known, confirm its value."""

    name: str
    species: Species
    measurement: Measurement
    is_screened: bool


def find_measured_enthalpy(species: Species) -> Measurement | None:
    """Return the measurement for this structure, charge and spin, if there is one.

    Examples
    --------
    >>> round(find_measured_enthalpy(to_species("O")).enthalpy, 1)
    -241.8
    """
    entry = find_measured(species)
    return entry.measurement if entry else None


def find_measured(species: Species) -> MeasuredSpecies | None:
    """Return the table's entry for this structure, charge and spin, if there is one."""
    if (
        len(species.numbers) > _get_max_skeleton_size()
        or (groups := format_group_key(species)) not in _load_rows()
    ):
        return None
    table, key = _load_isomers(groups), compute_identity(species)
    # The table names a stereoisomer unless the only choice is between mirror images.
    return table.get(key) or table.get(key._replace(stereo=""))


def iter_measured() -> Iterator[MeasuredSpecies]:
    """Yield the whole table."""
    for groups in _load_rows():
        yield from _load_isomers(groups).values()


@cache
def get_measured_elements() -> set[str]:
    """Return the elements that the table's molecules have."""
    groups = (
        group for key in _load_rows() if " " in key or key[-1] != "0" for group in key.split()
    )
    return {"H", *(SYMBOLS[int(group.partition("h")[0])] for group in groups)}


def format_group_key(species: Species) -> str:
    """Return a cheap lookup key: each skeleton atom's number and hydrogens."""
    return " ".join(sorted(map("{}h{}".format, species.numbers, species.hydrogens)))


@cache
def _load_rows() -> dict[str, list[dict[str, str]]]:
    rows: dict[str, list[dict[str, str]]] = {}
    with MEASURED_FILE.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            rows.setdefault(row["groups"], []).append(row)
    return rows


@cache
def _get_max_skeleton_size() -> int:
    return max(len(groups.split()) for groups in _load_rows())


@cache
def _load_isomers(groups: str) -> dict[Identity, MeasuredSpecies]:
    table = {}
    for row in _load_rows()[groups]:
        species = to_species(row["smiles"], multiplicity=int(row["multiplicity"]))
        value = Measurement(
            float(row["enthalpy_kj_mol"]), float(row["uncertainty_kj_mol"]), row["source"]
        )
        table[compute_identity(species)] = MeasuredSpecies(
            row["name"], species, value, row["screened"] == "True"
        )
    return table
