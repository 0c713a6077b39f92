"""Measured entropies and heat capacities, looked up by structure."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.smiles import to_species
from dftcal.thermo.measured import format_group_key

THERMAL_FILE = Path(__file__).with_name("data") / "measured_thermal.csv"
# The tables state no uncertainties. Two of them agree to about this fraction of S, and of Cp.
_RELATIVE_UNCERTAINTIES = np.array([0.008, 0.025, 0.025, 0.025, 0.025])


def find_measured_thermal(species: Species) -> tuple[Floats, Floats]:
    """Return the five numbers of `dftcal.thermo.excess` and their 95% half-widths; NaN if unknown.

    Examples
    --------
    >>> round(float(find_measured_thermal(to_species("O"))[0][0]) * 1000, 1)
    188.8
    """
    values = np.full(len(_RELATIVE_UNCERTAINTIES), np.nan)
    for _, smiles, multiplicity, *numbers in _load_rows().get(format_group_key(species), ()):
        other, key = (
            compute_identity(to_species(smiles, None, int(multiplicity))),
            compute_identity(species),
        )
        if other in (key, key._replace(stereo="")):
            values = np.array([number or "nan" for number in numbers], dtype=float) / 1e3
    return values, _RELATIVE_UNCERTAINTIES * values


@cache
def _load_rows() -> dict[str, list[list[str]]]:
    rows: dict[str, list[list[str]]] = {}
    with THERMAL_FILE.open(encoding="utf-8", newline="") as file:
        for row in csv.reader(file):
            rows.setdefault(row[0], []).append(row)
    return rows
