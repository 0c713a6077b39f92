"""Our own energies, joined to the reference sets. The scripts and benchmarks share this."""

from pathlib import Path

import numpy as np
import pandas as pd

from dftcal import to_species
from dftcal.core.calculation import Calculation
from dftcal.core.elements import NUMBERS
from dftcal.core.species import Species
from dftcal.core.units import HARTREE, KJ_PER_MOL
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.smiles import to_canonical_smiles
from dftcal.thermo.formation import compute_atomization_offset

ENERGIES = Path(__file__).parents[1] / "data" / "energies.csv"
DFT_LEVELS = {
    "lda": "LDA/def2-SVP [VWN5]//GFN2-xTB",
    "pbe": "PBE/def2-SVP//GFN2-xTB",
}
KCAL = KJ_PER_MOL["kcal/mol"]


def get_species_key(species: Species) -> tuple[str, int]:
    """Return a species' index in our table of energies."""
    return to_canonical_smiles(species), species.multiplicity


def read_energies() -> pd.DataFrame:
    """Return our table of energies."""
    return pd.read_csv(ENERGIES, index_col=["smiles", "multiplicity"])


def compute_atom_offsets(column: str) -> dict[str, float]:
    """Return the atomization route's offsets in hartree, from our atom jobs."""
    offsets, table = {}, read_energies()
    for symbol in "HCNO":
        atom = to_species(f"[{symbol}]")
        energy = table.loc[get_species_key(atom), column]
        job = Calculation(
            "",
            None,
            (NUMBERS[symbol],),
            np.zeros((1, 3)),
            0,
            atom.multiplicity,
            energy,
            np.empty(0),
        )
        offsets[symbol] = compute_atomization_offset(job) / HARTREE
    return offsets


def to_formation_enthalpies(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Turn the total enthalpies of `join_references` into raw formation enthalpies."""
    offsets = compute_atom_offsets(column)
    compositions = [
        to_species(s, None, m).composition
        for s, m in zip(table.smiles, table.multiplicity, strict=True)
    ]
    offset_sums = [
        sum(offsets[symbol] * n for symbol, n in composition.items())
        for composition in compositions
    ]
    return table.assign(calculated=table.calculated - HARTREE * np.array(offset_sums))


def join_references(data_directory: Path, column: str) -> pd.DataFrame:
    """Return the rows of both sets that we have computed, with total enthalpies, in kJ/mol.

    `used` marks one row for each species: RMG's better measured one, where both sets have it.
    """
    energy_table, parts = read_energies(), []
    for name in ("rmg", "ppe1694"):
        table = pd.read_csv(data_directory / name / "enthalpies.csv")
        species = [
            to_species(s, None, m) for s, m in zip(table.smiles, table.multiplicity, strict=True)
        ]
        computed = energy_table.reindex(
            [get_species_key(molecule) for molecule in species]
        ).reset_index(drop=True)
        part = table[["id", "name", "smiles", "multiplicity", "fold"]].assign(
            set=name,
            skeleton=[compute_identity(molecule)[:3] for molecule in species],
            calculated=(computed[column] + computed.zpe + computed.heat) * HARTREE,
            zpe=computed.zpe * HARTREE,
            vibrations=(computed.zpe + computed.heat) * HARTREE,
            reference=table.reference * KCAL,
            reference_uncertainty=table.get("reference_uncertainty", np.nan) * KCAL,
            unit="kJ/mol",
            organic=[
                molecule.composition.keys() <= set("CHNO")
                and (molecule.charge, molecule.multiplicity) == (0, 1)
                for molecule in species
            ],
        )
        parts.append(part.assign(xtb=computed.xtb * HARTREE))
    rmg, ppe = parts
    rmg_energies = rmg.groupby("skeleton").xtb.first().to_dict()
    # RMG's structures have no stereochemistry, so only the energy tells which isomer is meant.
    is_duplicate = [
        abs(rmg_energies.get(skeleton, np.inf) - value) < 0.05
        for skeleton, value in zip(ppe.skeleton, ppe.xtb, strict=True)
    ]
    combined = pd.concat([rmg.assign(used=True), ppe.assign(used=~np.array(is_duplicate))])
    return combined.dropna(subset="calculated").reset_index(drop=True)
