"""Geometries and frequencies of the common gases, for a job that has an energy alone."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.level import Level
from dftcal.core.species import Species
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.fragments.smiles import to_species

GASES_FILE = Path(__file__).with_name("data") / "common_gases.jsonl"


def find_bundled_vibrations(species: Species) -> Calculation | None:
    """Return a PBE job on the lowest conformer of this structure and spin, if one is bundled.

    Its frequencies are harmonic and unscaled. It has no energy, and its own order of atoms.

    Examples
    --------
    >>> find_bundled_vibrations(to_species("O")).frequencies.round(-2)
    array([1600., 3700., 3800.])
    """
    return _load_gases().get(compute_identity(species))


@cache
def _load_gases() -> dict[Identity, Calculation]:
    gases = {}
    for gas in map(json.loads, GASES_FILE.read_text(encoding="utf-8").splitlines()):
        species = to_species(gas["smiles"], multiplicity=gas["multiplicity"])
        gases[compute_identity(species)] = Calculation(
            "PySCF",
            Level.parse(gas["level"]),
            tuple(gas["numbers"]),
            np.array(gas["positions_angstrom"]),
            multiplicity=species.multiplicity,
            frequencies=np.array(gas["frequencies_per_cm"]),
            name=gas["name"],
        )
    return gases
