"""Measure the speed of `compute` and `calibrate --run`, and agreement with a published table.

    uv run python benchmarks/compute.py --only speed

The parts run their jobs, for two to fifteen minutes each. `family.py` has its accuracy.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import dftcal
from dftcal.cli.output import format_columns
from dftcal.core.level import Level
from dftcal.core.units import BOHR
from dftcal.engines.base import System
from dftcal.engines.jobs import get_system
from dftcal.engines.kohn_sham import KohnSham
from dftcal.engines.xtb import Xtb
from dftcal.readers import saved_job
from dftcal.thermo.common_gases import find_bundled_vibrations
from scripts.data_directory import require_tables_directory
from scripts.reference_sets import KCAL, join_references

# Hu, Wang, Wong and Chen, J. Chem. Phys. 119, 11501 (2003), Table 1: experiment, and DFT1 less it.
PUBLISHED_VALUES = {
    "C": (-17.8, 1.1),
    "FCF": (-108.1, 8.0),
    "ClCCl": (-22.8, 10.6),
    "O=C(F)F": (-152.9, 20.0),
    "S=C=S": (27.9, 8.7),
}
# The mean energy of the ground term above its lowest level, in kcal/mol (NIST atomic spectra).
SPIN_ORBIT = {"H": 0.0, "C": 0.085, "O": 0.223, "F": 0.385, "S": 0.560, "Cl": 0.841}


def time_compute(data_directory: Path, jobs: int) -> str:
    """Time the whole of `dftcal.compute` against one cold single point, molecule by molecule."""
    table = join_references(data_directory, "xtb").query("set == 'ppe1694' and organic")
    dftcal.compute("C", records=None)  # loads the libraries and the correction
    engine = Xtb()
    seconds = []
    ratios = []
    for smiles in table.smiles.sample(60, random_state=0):
        with tempfile.TemporaryDirectory() as directory:
            start = time.perf_counter()
            dftcal.compute([smiles], records=directory, progress=False)
            seconds.append(time.perf_counter() - start)
            (job,) = saved_job.read(next(Path(directory).rglob("*.json")))
        with engine.limit_threads():
            start = time.perf_counter()
            for _ in range(5):
                engine.create_surface(System(job.numbers, 0, 1)).compute_energy(
                    job.positions / BOHR
                )
            ratios.append(5 * seconds[-1] / (time.perf_counter() - start))
    row = [len(ratios), np.median(seconds), np.median(ratios), max(ratios)]
    return format_columns(["molecules", "median seconds", "median single points", "most"], [row])


def time_unfitted_levels(data_directory: Path, jobs: int) -> str:
    """Time `correct` on jobs at five levels that nobody has fitted, against computing them.

    The jobs are made up: GFN2-xTB's own, slightly stretched, under the names of other levels.
    """
    table = join_references(data_directory, "xtb").query("set == 'ppe1694' and organic")
    dftcal.compute("C", records=None)
    with tempfile.TemporaryDirectory() as directory:
        start = time.process_time()
        dftcal.compute(list(table.smiles.sample(100, random_state=1)), records=directory)
        compute_seconds = time.process_time() - start
        relabelled_directory = Path(directory) / "others"
        paths = sorted(Path(directory).rglob("*.json"))
        relabelled_directory.mkdir()
        for index, (job,) in enumerate(map(saved_job.read, paths)):
            level = Level("PM7", "", (f"set {index % 5}",))
            job = replace(job, level=level, positions=1.008 * job.positions)
            (relabelled_directory / f"{index}.json").write_bytes(saved_job.encode(job))
        start = time.process_time()
        value_count = sum(row.corrected is not None for row in dftcal.correct(relabelled_directory))
        correct_seconds = time.process_time() - start
    return format_columns(
        ["values", "seconds", "compute", "ratio"],
        [[value_count, correct_seconds, compute_seconds, correct_seconds / compute_seconds]],
    )


def compare_with_paper(data_directory: Path, jobs: int) -> str:
    """Compare raw B3LYP/6-311+G(d,p) formation enthalpies with the paper's, in kcal/mol."""
    level = "b3lyp/6-311+g(d,p)"
    atoms = [f"[{symbol}]" for symbol in SPIN_ORBIT]
    dftcal.compute([*PUBLISHED_VALUES, *atoms], level, jobs=jobs)
    (directory,) = Path("dftcal-jobs").glob("b3lyp_6-311+g-d-p")
    enthalpies = {row.name: row.atomization_dfh_kj_mol for row in dftcal.read(directory)}
    rows = []
    for smiles, (measured, deviation) in PUBLISHED_VALUES.items():
        species = dftcal.to_species(smiles)
        value = enthalpies[smiles] / KCAL
        difference = value - measured - deviation
        spin_orbit = sum(SPIN_ORBIT[symbol] * n for symbol, n in species.composition.items())
        rows.append(
            [species.formula, measured + deviation, value, difference, difference + spin_orbit]
        )
    return format_columns(["molecule", "paper", "dftcal", "difference", "with spin-orbit"], rows)


def time_calibration(data_directory: Path, jobs: int) -> str:
    """Time `calibrate --like JOB --run`, its proof included, against single points of ethanol."""
    ethanol = find_bundled_vibrations(dftcal.to_species("CCO"))
    rows = []
    for text in ("B3LYP-D3(BJ)/def2-SVP", "wB97X-D/6-31G(d)"):
        engine = KohnSham(Level.parse(text))
        start = time.perf_counter()
        solver = engine.build_solver(get_system(ethanol), ethanol.positions / BOHR)
        solver.with_df.build()
        solver.kernel()
        single_point_seconds = time.perf_counter() - start
        with tempfile.TemporaryDirectory() as directory:
            dftcal.compute("O", text, records=directory, progress=False)
            (job,) = (p for p in Path(directory).rglob("*.json") if "gfn2" not in p.parent.name)
            start = time.perf_counter()
            result = dftcal.calibrate(like=job, records=None)
        seconds = time.perf_counter() - start
        rows.append([text, len(result.rows), seconds, seconds / single_point_seconds])
    return format_columns(["level", "molecules", "seconds", "single points of ethanol"], rows)


def main() -> None:
    """Measure and print."""
    parts = {
        "speed": time_compute,
        "estimated": time_unfitted_levels,
        "calibration": time_calibration,
        "published": compare_with_paper,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    data_directory = require_tables_directory("rmg", "ppe1694")
    for name in [arguments.only] if arguments.only else parts:
        print(parts[name](data_directory, arguments.jobs), flush=True)


if __name__ == "__main__":
    main()
