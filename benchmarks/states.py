"""Coverage for unusual spin states, and for anions in a basis without diffuse functions.

    uv run python -m benchmarks.states

The first run takes about ten minutes of PySCF, and later ones reuse its records.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import dftcal
from dftcal.core.level import Level
from dftcal.core.sample import Sample, iter_usable
from dftcal.engines.plan import plan_stages
from dftcal.inputs.molecules import read_molecules
from dftcal.inputs.running import compute_samples
from scripts.data_directory import require_data_path

KCAL = 4.184
LEVELS = ("GFN2-xTB", "B3LYP/6-31G(d) [6D]", "B3LYP/def2-TZVP [VWN5]")
MAX_HEAVY_ATOM_COUNT = 3
# SMILES, multiplicity, and formation enthalpy at 298.15 K in kJ/mol. All but N2 are from the Active
# Thermochemical Tables, version 1.220 (Ruscic and Bross).
TRIPLET_CO = "[C-]#[O+]", 3, 469.3
TRIPLET_FORMALDEHYDE = "C=O", 3, 192.7
SINGLET_NH = "[NH]", 1, 509.4
SINGLET_O2 = "O=O", 1, 94.4
# The 0-0 energy of the A state, 49,755 1/cm, from the constants in the NIST WebBook.
TRIPLET_N2 = "N#N", 3, 595.2
EXCITED_STATES = (TRIPLET_CO, TRIPLET_N2, TRIPLET_FORMALDEHYDE, SINGLET_NH, SINGLET_O2)


def read_test_sets() -> dict[str, pd.DataFrame]:
    """Return small molecules of each kind, with their true values in kJ/mol."""
    rmg = pd.read_csv(require_data_path("data/rmg/enthalpies.csv"))
    g4 = pd.read_csv(require_data_path("data/g4/rmg_libraries.csv.gz"))
    tables = {
        "anions": rmg[rmg.charge < 0].assign(true=rmg.reference * KCAL),
        "excited states": pd.DataFrame(EXCITED_STATES, columns=["smiles", "multiplicity", "true"]),
        "triplets, against G4": g4[g4.multiplicity > 2].assign(true=g4.g4 * KCAL),
    }
    return {kind: table[["smiles", "multiplicity", "true"]] for kind, table in tables.items()}


def is_cheap(smiles: str, multiplicity: int) -> bool:
    """Return whether a molecule is small, and has only the elements of the DFT corrections."""
    species = dftcal.to_species(smiles, None, multiplicity)
    return len(species.numbers) <= MAX_HEAVY_ATOM_COUNT and species.composition.keys() <= set(
        "CHNO"
    )


def iter_jobs(tables: dict[str, pd.DataFrame]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each level and kind, with the molecules to run."""
    for level in LEVELS:
        for kind, table in tables.items():
            if level != "GFN2-xTB":
                yield level, kind, table[list(map(is_cheap, table.smiles, table.multiplicity))]
            elif kind != "anions":  # its correction was fitted on them
                yield level, kind, table


def compute_errors(table: pd.DataFrame, level: str, records: Path) -> pd.DataFrame:
    """Run and correct the molecules. Return those that get a value, each with its `error`."""
    stages = plan_stages(Level.parse(level), frequencies=level == "GFN2-xTB")
    entries = compute_samples(read_molecules(table), stages, records)
    if not (paths := [entry.path for entry in iter_usable(entries)]):
        return pd.DataFrame()
    references = table.true[[isinstance(entry, Sample) for entry in entries]].to_numpy()
    rows = dftcal.correct(paths).to_frame().astype({"corrected": float, "uncertainty": float})
    return rows.assign(error=references - rows.corrected).dropna(subset="error")


def main() -> None:
    """Print the errors and the coverage of each kind at each level."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=Path("dftcal-jobs"))
    arguments = parser.parse_args()
    tables = read_test_sets()
    print("| Level | Kind | n | Refused | MAE | Largest error | Covered | Median half-width |")
    for level, kind, table in iter_jobs(tables):
        rows = compute_errors(table, level, arguments.records)
        if len(rows):
            errors = rows.error.abs()
            print(
                f"| {level} | {kind} | {len(table)} | {len(table) - len(rows)} | "
                f"{errors.mean():.0f} | {errors.max():.0f} | "
                f"{np.sum(errors <= rows.uncertainty)} | {rows.uncertainty.median():.0f} |"
            )


if __name__ == "__main__":
    main()
