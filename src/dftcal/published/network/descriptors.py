"""The descriptors of Hu et al. that follow from a molecule alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.errors import StructureError
from dftcal.core.species import Species
from dftcal.published.kekule import count_double_bonds
from dftcal.thermo.ideal_gas import IdealGas

PAPER_DESCRIPTORS = ("atoms", "zpe", "double_bonds")


def compute_descriptor(
    name: str, species: Sequence[Species], records: Path | None = None, jobs: int = 1
) -> Floats:
    """Return one of the `PAPER_DESCRIPTORS` descriptors, or NaN where it cannot be computed.

    The zero-point energy is GFN2-xTB's, in kJ/mol.
    """
    if name != "zpe":
        return np.array(
            [
                molecule.atom_count if name == "atoms" else _count_double_bonds_or_nan(molecule)
                for molecule in species
            ]
        )
    from dftcal.engines.plan import MAX_ATOMS, plan_stages
    from dftcal.engines.runs import run_stages
    from dftcal.engines.workers import open_executor

    indices = [index for index, molecule in enumerate(species) if molecule.atom_count <= MAX_ATOMS]
    with open_executor(jobs) as executor:
        starts = [(species[index].smiles, species[index]) for index in indices]
        runs = run_stages(starts, plan_stages(None), records=records, executor=executor)
    values = np.full(len(species), np.nan)
    for index, run in zip(indices, runs, strict=True):
        if isinstance(run.state, Calculation) and not run.failed:
            values[index] = IdealGas(run.state).zero_point_energy
    return values


def _count_double_bonds_or_nan(species: Species) -> float:
    try:
        return count_double_bonds(species)
    except StructureError:
        return np.nan
