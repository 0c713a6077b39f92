"""Inject errors into a valid thermo library, and count how many `dftcal audit` finds.

    uv run python -m benchmarks.audit RMG-database/input/thermo/libraries/DFT_QCI_thermo.py

Each of five trials moves 25 enthalpies by 15 kJ/mol and 25 entropies by 15 J/(mol K), up or down.
The GFN2-xTB jobs take a few minutes, and are cached in ``--records``.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import dftcal
from dftcal.core.species import Species
from dftcal.mechanisms.reading import read_mechanism
from dftcal.mechanisms.structures import assign_structures
from dftcal.thermo.nasa import fit_polynomials
from scripts.origins.split import drop_test_molecules

INJECTED_COUNT = 25
TRIAL_COUNT = 5
ATMOSPHERE = 1.01325


def read_valid_species(path: Path) -> pd.DataFrame:
    """Return a library's species that are outside the test split, with their polynomials."""
    entries = read_mechanism(path, None).entries
    rows = [
        (species.smiles, species.multiplicity, dict(species.composition), entry.thermo)
        for entry, (species, *_) in zip(entries, assign_structures(entries, {}), strict=True)
        if entry.thermo and isinstance(species, Species)
    ]
    table = pd.DataFrame(rows, columns=["smiles", "multiplicity", "atoms", "thermo"])
    table = drop_test_molecules(table, 0).reset_index(drop=True)
    fits = [fit_polynomials(thermo, ATMOSPHERE).functions for thermo in table.thermo]
    return table.assign(name=[f"S{index}" for index in table.index], thermo=fits)


def write_mechanism(table: pd.DataFrame, shifts: np.ndarray, path: Path) -> None:
    """Write Cantera's YAML, with these shifts in H and S."""
    species = []
    for row, shift in zip(table.itertuples(), shifts, strict=True):
        shifted = row.thermo.shift_values(*shift)
        limits = list(map(float, shifted.limits))
        data = shifted.terms.tolist()
        thermo = {"model": "NASA7", "temperature-ranges": limits, "data": data}
        species.append({"name": row.name, "composition": row.atoms, "thermo": thermo})
    phase = {"name": "gas", "thermo": "ideal-gas", "species": list(table.name)}
    path.write_text(yaml.safe_dump({"phases": [phase], "species": species}))


def main() -> None:
    """Measure and print."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--records", type=Path, default=Path("dftcal-jobs"))
    parser.add_argument("--jobs", type=int)
    arguments, parts = parser.parse_args(), []
    table = read_valid_species(arguments.library)
    rng = np.random.default_rng(0)
    structures = table[["name", "smiles", "multiplicity"]]
    options = vars(arguments)
    del options["library"]
    for _ in range(TRIAL_COUNT):
        shifts = np.zeros((len(table), 2))
        kinds = np.full(len(table), "nothing", dtype=object)
        injected_rows = rng.choice(len(table), (2, INJECTED_COUNT), replace=False)
        for column, (rows, size) in enumerate(zip(injected_rows, (15, 15e-3), strict=True)):
            shifts[rows, column], kinds[rows] = (
                rng.choice([-size, size], INJECTED_COUNT),
                "HS"[column],
            )
        with tempfile.TemporaryDirectory() as directory:
            write_mechanism(table, shifts, path := Path(directory) / "injected.yaml")
            result = dftcal.audit(path, structures, progress=False, **options)
            replaced = table.name.isin(
                result.update(Path(directory) / "new.yaml").replaced
            ).to_numpy()
        rows = result.to_frame().set_index("name").loc[table.name]
        parts.append(rows.assign(injected=kinds, replaced=replaced))
    result = pd.concat(parts).assign(flagged=lambda rows: rows.status == "suspect")
    result["measured"] = result.source.str.startswith(("experiment", "an element"))
    print(f"{len(table)} species")
    for keys in (["injected"], ["injected", "measured"]):
        print(result.groupby(keys)[["flagged", "replaced"]].mean().round(3))


if __name__ == "__main__":
    main()
