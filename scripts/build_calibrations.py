"""Rebuild the bundled corrections that are calibrated in PySCF, on other programs' behalf.

    uv run python scripts/build_calibrations.py

It takes a minute, from the energies in ``data/calibration_energies.csv``. With ``--run`` it first
adds those that are missing, as `dftcal calibrate --like JOB --run` computes them, in about three
minutes for a level. `benchmarks/public_outputs.py` checks the levels on other programs' outputs.
"""

import argparse
import logging
from hashlib import sha256
from pathlib import Path

import pandas as pd
from msgspec.structs import replace

import dftcal
from dftcal.api.calibration_jobs import relax_molecules
from dftcal.api.suggest import select_within_budget
from dftcal.core.files import encode_record, write_atomically
from dftcal.core.level import Level
from dftcal.core.sample import list_refusals
from dftcal.core.units import BOHR
from dftcal.engines.jobs import get_system
from dftcal.engines.kohn_sham import KohnSham
from dftcal.model.store import BUNDLED_DIRECTORY, save_shared_structures

ENERGIES = Path(__file__).parents[1] / "data" / "calibration_energies.csv"
ELEMENTS = {"H", "C", "N", "O", "F", "S", "Cl"}
# The levels of one line share their SCFs. Another dispersion moves so small a molecule by less
# than 0.05 kJ/mol, so it is added at the first level's minimum.
LEVELS = (
    {"b3lyp-6-31gd": "B3LYP/6-31G(d) [6D]", "b3lyp-d3bj-6-31gd": "B3LYP-D3(BJ)/6-31G(d) [6D]"},
    {"b3lyp-6-31gdp": "B3LYP/6-31G(d,p) [6D]"},
    {"b3lyp-6-31+gdp": "B3LYP/6-31+G(d,p) [6D]"},
    {
        "b3lyp-svp": "B3LYP/def2-SVP",
        "b3lyp-d3-svp": "B3LYP-D3/def2-SVP",
        "b3lyp-d3bj-svp": "B3LYP-D3(BJ)/def2-SVP",
    },
    {
        "b3lyp-svp-orca": "B3LYP/def2-SVP [VWN5]",
        "b3lyp-d3bj-svp-orca": "B3LYP-D3(BJ)/def2-SVP [VWN5]",
    },
    {"m06-2x-svp": "M06-2X/def2-SVP"},
    {"wb97x-d-svp": "wB97X-D/def2-SVP"},
    {"b3lyp-cbsb7": "B3LYP/CBSB7", "b3lyp-6-311g2ddp": "B3LYP/6-311G(2d,d,p)"},
    {
        "b3lyp-tzvp-orca": "B3LYP/def2-TZVP [VWN5]",
        "b3lyp-d3bj-tzvp-orca": "B3LYP-D3(BJ)/def2-TZVP [VWN5]",
    },
    {"b3lyp-6-311+gdp": "B3LYP/6-311+G(d,p)"},
    {"b3lyp-6-311++gdp": "B3LYP/6-311++G(d,p)"},
    {"pbe0-d3bj-svp": "PBE0-D3(BJ)/def2-SVP", "pbe0-svp": "PBE0/def2-SVP"},
    {"m06-2x-6-31+gdp": "M06-2X/6-31+G(d,p) [6D]"},
    {"m06-2x-6-311++gdp": "M06-2X/6-311++G(d,p)"},
    {"wb97x-d-6-311++gdp": "wB97X-D/6-311++G(d,p)"},
    {"m06-2x-cc-pvtz": "M06-2X/cc-pVTZ"},
    {"b3lyp-cc-pvtz": "B3LYP/cc-pVTZ"},
)


def compute_energies(levels: dict[str, str], records: Path, jobs: int) -> pd.DataFrame:
    """Return the electronic energies at the levels of one line, in hartree."""
    engines = {name: KohnSham(Level.parse(text)) for name, text in levels.items()}
    first_engine, rows = next(iter(engines.values())), []
    samples = relax_molecules(
        select_within_budget(ELEMENTS, None, None), first_engine.level, records, jobs=jobs
    )
    if failures := list_refusals(samples):
        raise SystemExit(f"{first_engine.level}: {failures[0]}")
    for sample in samples:
        geometry = get_system(sample.job), sample.job.positions / BOHR
        scf_energy = sample.job.energy - first_engine.compute_dispersion(*geometry)
        rows += [
            (
                name,
                sample.smiles,
                sample.job.multiplicity,
                round(scf_energy + engine.compute_dispersion(*geometry), 7),
            )
            for name, engine in engines.items()
        ]
    table = pd.DataFrame(rows, columns=["correction", "smiles", "multiplicity", "energy"])
    return table.sort_values("correction", kind="stable")


def save_calibration(name: str, level: str, table: pd.DataFrame) -> None:
    """Calibrate one level, and write it into the package."""
    result = dftcal.calibrate(
        table,
        calculated="energy",
        input_unit="hartree",
        quantity="electronic-energy",
        level=level,
        name=name,
    )
    metadata = result.correction.card
    print(name, metadata.validation[0], *(row.message for row in result.rows if row.status != "ok"))
    convention = replace(metadata.recipe, evidence="PySCF jobs, after reproducing public outputs")
    metadata = replace(
        metadata, recipe=convention, training=replace(metadata.training, source="jobs")
    )
    # A level that drops a molecule as an outlier has structures of its own.
    digest = sha256(encode_record(metadata.structures)).hexdigest()[:6]
    metadata = replace(
        metadata, structures=save_shared_structures(f"calibrated-{digest}", metadata.structures)
    )
    write_atomically(BUNDLED_DIRECTORY / f"{name}.json", encode_record(metadata))


def main() -> None:
    """Calibrate and save each level."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--records", type=Path, default=Path("dftcal-jobs"))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    table = pd.read_csv(ENERGIES)
    for levels in LEVELS if arguments.run else ():
        if not levels.keys() <= set(table.correction):
            new_rows = compute_energies(levels, arguments.records, arguments.jobs)
            table = pd.concat([table[~table.correction.isin(levels)], new_rows])
            write_atomically(ENERGIES, table.to_csv(index=False).encode())
    level_names = {name: text for levels in LEVELS for name, text in levels.items()}
    for name, rows in table.groupby("correction"):
        save_calibration(name, level_names[name], rows)


if __name__ == "__main__":
    main()
