"""Rebuild the correction to barriers, in about a minute.

    uv run --extra pyscf python scripts/build_barriers.py

GSCDB's functionals have no added dispersion, so the common variants are made here by adding it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from dftcal.core.calculation import Calculation
from dftcal.core.elements import NUMBERS
from dftcal.core.level import Level
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.functionals import find_functional
from dftcal.kinetics.barrier_terms import compute_geometry_terms
from dftcal.kinetics.barriers import BARRIERS
from dftcal.model.store import save_packed
from scripts.building.barriers import BarrierTable, draw_fourier_features, fit_barriers
from scripts.bundled_levels import GSCDB_NAMES
from scripts.data_directory import require_tables_directory
from scripts.reference_sets import KCAL

BASIS = "def2-QZVPPD"
RDB7_LEVEL = "wB97X-D3/def2-TZVP"
DISPERSION_METHODS = (
    "B3LYP-D3(BJ)",
    "B3LYP-D3",
    "PBE0-D3(BJ)",
    "CAM-B3LYP-D3(BJ)",
    "PW6B95-D3(BJ)",
    "M06-2X-D3",
)
WAVES = draw_fourier_features()


def parse_geometry(atoms: str, charge: int = 0, multiplicity: int = 1) -> Calculation:
    """Return the record of a table's geometry."""
    symbols, *axes = zip(*map(str.split, atoms.split(";")), strict=True)
    numbers = tuple(map(NUMBERS.get, symbols))
    positions = np.array(axes, dtype=float).T
    return Calculation("", None, numbers, positions, charge, multiplicity)


def compute_terms(jobs: list[Calculation]) -> np.ndarray:
    """Return a row of terms for each geometry, without its energy."""
    return np.array([np.concatenate(compute_geometry_terms(job, 0, WAVES)[:-1]) for job in jobs])


def compute_family_sizes() -> list[int]:
    """Return the number of terms in each family."""
    return list(map(len, compute_geometry_terms(parse_geometry("H 0 0 0"), 0, WAVES)))


def read_gscdb(data_directory: Path) -> tuple[pd.DataFrame, sparse.csr_array, list[Calculation]]:
    """Return GSCDB's reactions, the amount of each molecule in each, and those molecules."""
    reactions = pd.read_csv(data_directory / "barriers" / "gscdb_reactions.csv")
    molecules = pd.read_csv(
        data_directory / "barriers" / "gscdb_molecules.csv.gz", index_col="name"
    )
    amounts = sparse.lil_array((len(reactions), len(molecules)))
    for row, fields in enumerate(reactions.terms.str.split(",")):
        for amount, name in zip(fields[::2], fields[1::2], strict=True):
            amounts[row, molecules.index.get_loc(name)] += float(amount)
    jobs = list(map(parse_geometry, molecules.atoms, molecules.charge, molecules.multiplicity))
    return reactions, amounts.tocsr(), jobs


def build_gscdb_table(data_directory: Path) -> tuple[BarrierTable, pd.Series]:
    """Return the rows of GSCDB at each level, and the set of each."""
    reactions, amounts, jobs = read_gscdb(data_directory)
    titles = reactions.columns.drop(["id", "set", "fold", "reference", "terms"])
    raw = {GSCDB_NAMES.get(title, title): reactions[title].to_numpy() * KCAL for title in titles}
    for method in DISPERSION_METHODS:
        dispersion = amounts @ [_compute_dispersion(job, method) for job in jobs]
        raw[method] = raw[Level(method).functional] + dispersion * HARTREE
    raw = {f"{method}/{BASIS}": values for method, values in raw.items()}
    columns = reactions.reference * KCAL, reactions.fold, ~reactions.set.str.startswith("TAE")
    return BarrierTable(
        amounts @ compute_terms(jobs), raw, *(c.to_numpy() for c in columns)
    ), reactions.set


def _compute_dispersion(job: Calculation, method: str) -> float:
    from pyscf import gto
    from pyscf.dispersion.dftd3 import DFTD3Dispersion

    version, name = find_functional(method).disp.split(":")
    atoms = list(zip(job.numbers, job.positions / BOHR, strict=True))
    molecule = gto.M(atom=atoms, unit="bohr", spin=sum(job.numbers) % 2, verbose=0)
    return float(DFTD3Dispersion(molecule, name, version).get_dispersion()["energy"])


def build_rdb7_table(data_directory: Path) -> BarrierTable:
    """Return the rows of RDB7. Both of its values have the same zero-point energy."""
    table = pd.read_csv(data_directory / "barriers" / "rdb7.csv.gz")
    saddles, reactants = (
        compute_terms(list(map(parse_geometry, table[f"{s}_atoms"])))
        for s in ("saddle", "reactant")
    )
    raw = {RDB7_LEVEL: table.calculated.to_numpy() * KCAL}
    reference = table.reference.to_numpy() * KCAL
    return BarrierTable(
        saddles - reactants, raw, reference, table.fold.to_numpy(), np.ones(len(table), bool)
    )


if __name__ == "__main__":
    data_directory = require_tables_directory("barriers")
    barrier_file = fit_barriers(
        build_gscdb_table(data_directory)[0],
        build_rdb7_table(data_directory),
        compute_family_sizes(),
    )
    save_packed(BARRIERS, barrier_file)
