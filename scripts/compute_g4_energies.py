"""Run GFN2-xTB on the molecules that have a G4 value, and write ``data/g4_energies.csv``.

    uv run python scripts/compute_g4_energies.py

The most varied molecules come first, so the script can be stopped at any time. It resumes from
the table. It starts from G4's geometry where there is one, which saves the conformer search. Each
row keeps its GFN2-xTB geometry, from which one single point gives the rest.

With ``--sample`` it writes ``data/g4_sample.csv``, on which `dftcal compute` is measured. Those
molecules are taken at random, and start from their SMILES alone.
"""

import argparse
import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator

from dftcal import DftcalError, to_species
from dftcal.core.calculation import Calculation
from dftcal.core.elements import NUMBERS, SYMBOLS
from dftcal.core.files import write_atomically
from dftcal.core.units import HARTREE
from dftcal.engines.plan import plan_stages
from dftcal.thermo.ideal_gas import IdealGas
from scripts.data_directory import require_tables_directory

TABLE_PATH = Path(__file__).parents[1] / "data" / "g4_energies.csv"
SAMPLE_PATH = TABLE_PATH.with_name("g4_sample.csv")
COLUMNS = ["smiles", "multiplicity", "zpe", "heat", "entropy", "xtb", "atoms"]
BATCH_SIZES = {"rmg_libraries.csv.gz": 50, "tcit.csv": 50}


def iter_by_novelty(table: pd.DataFrame) -> Iterator[tuple]:
    """Yield the rows, each time the one whose atoms and rings have been seen least."""
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=1)
    rows = list(table.itertuples())
    features = []
    feature_counts = Counter()
    for row in rows:
        with rdBase.BlockLogs():
            molecule = Chem.MolFromSmiles(row.smiles) or Chem.Mol()
        rings = tuple(sorted(map(len, Chem.GetSymmSSSR(molecule))))
        environments = generator.GetSparseCountFingerprint(molecule).GetNonzeroElements()
        features.append([*environments, rings, rings, ("spin", row.multiplicity)])

    def compute_novelty(index: int) -> float:
        return sum(1 / (1 + feature_counts[feature]) for feature in features[index]) / len(
            features[index]
        )

    queue = [(-1.0, index) for index in range(len(rows))]
    while queue:
        _, index = heapq.heappop(queue)
        if queue and -compute_novelty(index) > 0.98 * queue[0][0]:
            heapq.heappush(queue, (-compute_novelty(index), index))
            continue
        feature_counts.update(features[index])
        yield rows[index]


def iter_shuffled(table: pd.DataFrame) -> Iterator[tuple]:
    """Yield the rows in a seeded order, without their geometries."""
    return table[["smiles", "multiplicity"]].sample(frac=1, random_state=0).itertuples()


def compute_row(row: tuple) -> list:
    """Return one row of our table. It has no numbers if GFN2-xTB has no such minimum."""
    try:
        start = species = to_species(row.smiles, None, row.multiplicity)
        if isinstance(getattr(row, "atoms", None), str):
            atoms = [atom.split() for atom in row.atoms.split(";")]
            numbers = tuple(NUMBERS[atom[0]] for atom in atoms)
            positions = np.array([atom[1:] for atom in atoms], dtype=float)
            start = Calculation("", None, numbers, positions, species.charge, row.multiplicity)
        job = plan_stages(None)[0].run(start, 0)
        gas = IdealGas(job)
    except DftcalError:
        return [row.smiles, row.multiplicity, *[None] * (len(COLUMNS) - 2)]
    return [
        row.smiles,
        row.multiplicity,
        round(gas.zero_point_energy / HARTREE, 6),
        round((gas.enthalpy() - gas.zero_point_energy) / HARTREE - job.energy, 6),
        round(1000 * gas.entropy(), 2),
        round(job.energy, 6),
        ";".join(
            f"{SYMBOLS[number]} {x:.3f} {y:.3f} {z:.3f}"
            for number, (x, y, z) in zip(job.numbers, job.positions, strict=True)
        ),
    ]


def main() -> None:
    """Run the molecules that the table lacks, and save it after each batch."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", action="store_true")
    parser.add_argument("--table", type=Path)
    arguments = parser.parse_args()
    arguments.table = arguments.table or (SAMPLE_PATH if arguments.sample else TABLE_PATH)
    iter_rows = iter_shuffled if arguments.sample else iter_by_novelty
    data_directory = require_tables_directory("g4")
    rows = pd.read_csv(arguments.table).to_numpy().tolist() if arguments.table.exists() else []
    computed_keys = {(smiles, multiplicity) for smiles, multiplicity, *_ in rows}
    queues = {name: iter_rows(pd.read_csv(data_directory / "g4" / name)) for name in BATCH_SIZES}
    while batch := [
        row for name, size in BATCH_SIZES.items() for row in islice(queues[name], size)
    ]:
        pending = {(row.smiles, row.multiplicity): row for row in batch}
        pending = {key: row for key, row in pending.items() if key not in computed_keys}
        if pending:
            rows += map(compute_row, pending.values())
            computed_keys |= pending.keys()
            table = pd.DataFrame(rows, columns=COLUMNS)
            write_atomically(arguments.table, table.to_csv(index=False).encode())


if __name__ == "__main__":
    main()
