"""Geometries of the calibration molecules, each about one step from any level's minimum."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.level import Level
from dftcal.core.species import Species

STARTS_FILE = Path(__file__).with_name("starts.jsonl")
STARTS_LEVEL = Level("B3LYP", "6-31G(d,p)")


def find_stored_geometry(species: Species) -> Calculation | None:
    """Return the lowest conformer of a molecule, without an energy, if it is packaged."""
    if (row := _load_geometries().get((species.smiles, species.multiplicity))) is None:
        return None
    numbers, positions = tuple(row["numbers"]), np.array(row["positions_angstrom"])
    return Calculation("", STARTS_LEVEL, numbers, positions, species.charge, species.multiplicity)


@cache
def _load_geometries() -> dict[tuple[str, int], dict[str, list[int]]]:
    rows = map(json.loads, STARTS_FILE.read_text(encoding="utf-8").splitlines())
    return {(row["smiles"], row["multiplicity"]): row for row in rows}
