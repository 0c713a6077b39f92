"""Run `dftcal compute`'s pipeline on the reference molecules, and write ``data/energies.csv``.

    uv run python -m scripts.rebuild energies --jobs 2

It takes about two hours of one core, and resumes from ``--records``. Every molecule gets GFN2-xTB.
LDA and PBE cost far more, so they go to all the small molecules of C, H, N and O, to a regular
sample of the larger ones, and to the four atoms. The molecules are those of PPE1694, of RMG's
reference set, and any others that the table already lists.
"""

import argparse
import logging
from pathlib import Path

import pandas as pd

from dftcal import to_species
from dftcal.core.level import Level
from dftcal.core.sample import Refusal, Sample
from dftcal.core.species import Species
from dftcal.core.units import HARTREE
from dftcal.engines.plan import plan_stages
from dftcal.inputs.running import compute_samples
from dftcal.thermo.ideal_gas import IdealGas
from scripts.data_directory import require_tables_directory
from scripts.reference_sets import DFT_LEVELS, ENERGIES, get_species_key

TABLES = ("ppe1694/enthalpies.csv", "rmg/enthalpies.csv")
ATOMS = ("[H]", "[C]", "[N]", "[O]")
MAX_FULL_BASIS_SIZE = 170  # in def2-SVP functions
MAX_SAMPLED_BASIS_SIZE = 260
SAMPLE_STRIDE = 10


def load_species(data_directory: Path) -> list[Species]:
    """Return each species of `TABLES` and `ENERGIES` once, the smallest first, without `ATOMS`."""
    species_by_key = {}
    for path in (*(data_directory / name for name in TABLES), ENERGIES):
        for row in pd.read_csv(path).itertuples():
            if row.smiles not in ATOMS:
                species = to_species(row.smiles, None, row.multiplicity)
                species_by_key.setdefault(get_species_key(species), species)
    return sorted(
        species_by_key.values(),
        key=lambda species: (count_basis_functions(species), get_species_key(species)),
    )


def count_basis_functions(species: Species) -> int:
    """Return the size of def2-SVP for a molecule of C, H, N and O."""
    return 14 * species.atom_count - 9 * species.composition["H"]


def select_dft_species(candidates: list[Species]) -> list[Species]:
    """Return the species that get LDA and PBE."""
    organic = [species for species in candidates if species.composition.keys() <= set("CHNO")]
    sizes = [(species, count_basis_functions(species)) for species in organic]
    larger = [
        species for species, size in sizes if MAX_FULL_BASIS_SIZE < size <= MAX_SAMPLED_BASIS_SIZE
    ]
    return [species for species, size in sizes if size <= MAX_FULL_BASIS_SIZE] + larger[
        ::SAMPLE_STRIDE
    ]


def main() -> None:
    """Run what has no record yet, and write the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=Path("dftcal-jobs"))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    all_species = [*map(to_species, ATOMS), *load_species(require_tables_directory(*TABLES))]
    rows: dict[tuple[str, int], dict] = {}
    for column, level in {"xtb": "GFN2-xTB", **DFT_LEVELS}.items():
        selected = all_species if column == "xtb" else select_dft_species(all_species)
        requests = [Sample(species.smiles, species.smiles, species) for species in selected]
        stages = plan_stages(Level.parse(level))
        entries = compute_samples(requests, stages, arguments.records, jobs=arguments.jobs)
        for species, entry in zip(selected, entries, strict=True):
            if isinstance(entry, Refusal):
                print(f"{level}: {entry}")
                continue
            gas = IdealGas(entry.job)
            row = rows.setdefault(get_species_key(species), {})
            row["zpe"] = round(gas.zero_point_energy / HARTREE, 6)
            row["heat"] = round(
                (gas.enthalpy() - gas.zero_point_energy) / HARTREE - entry.job.energy, 6
            )
            row["entropy"] = round(1000 * gas.entropy(), 2)
            row[column] = round(entry.job.energy, 6)
    table = pd.DataFrame.from_dict(rows, orient="index")
    ENERGIES.parent.mkdir(exist_ok=True)
    table.rename_axis(["smiles", "multiplicity"]).to_csv(ENERGIES)


if __name__ == "__main__":
    main()
