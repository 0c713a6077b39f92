"""Measure the correction to barriers, in kcal/mol.

    uv run --extra pyscf python benchmarks/barriers.py

Each row is predicted by a fit without its fold, or without its whole set. A functional that is left
out is predicted from the others, which lack the row's fold too. Last come twenty small barriers in
smaller bases, run in PySCF, with their folds left out. It all takes about ten minutes.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dftcal.cli.output import format_columns
from dftcal.core.level import Level
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.jobs import get_system
from dftcal.engines.kohn_sham import KohnSham
from dftcal.inference.student import QUANTILE_95
from dftcal.kinetics.barriers import BarrierModel
from scripts.build_barriers import (
    BASIS,
    RDB7_LEVEL,
    build_gscdb_table,
    build_rdb7_table,
    compute_family_sizes,
    read_gscdb,
)
from scripts.building.barriers import BarrierTable, fit_barriers, remove_functional
from scripts.data_directory import require_tables_directory
from scripts.reference_sets import KCAL

REPORTED_LEVELS = [f"{name}/{BASIS}" for name in ("B3LYP", "B3LYP-D3(BJ)", "PBE0", "M06-2X")]
SMALL_BASIS_LEVELS = (
    "B3LYP/def2-TZVP",
    "B3LYP/def2-SVP",
    "M06-2X/def2-TZVP",
    "M06-2X/def2-SVP",
    "PBE/def2-TZVP",
    "wB97X-D/def2-TZVP",
)


def compute_errors(barrier_file, table: BarrierTable, level: str, trial: str) -> pd.DataFrame:
    """Return the raw and corrected errors of some barriers, and their half-widths."""
    table = table.take(np.flatnonzero(table.is_barrier))
    values, squares, _ = BarrierModel(barrier_file).predict_marginals(
        Level.parse(level), table.build_terms(level)
    )
    raw, half_width = table.reference - table.raw[level], QUANTILE_95 * np.sqrt(squares)
    metrics = {"raw": abs(raw), "error": abs(raw - values), "width": half_width}
    return pd.DataFrame(metrics).assign(
        trial=trial, level=level, covered=abs(raw - values) <= half_width
    )


def compute_small_basis_table(data_directory: Path, family: BarrierTable) -> BarrierTable:
    """Return twenty neutral barriers of up to three heavy atoms, at `SMALL_BASIS_LEVELS`."""
    reactions, amounts, jobs = read_gscdb(data_directory)
    heavy_atom_counts = np.array(
        [sum(n > 1 for n in job.numbers) + 9 * abs(job.charge) for job in jobs]
    )
    is_small = reactions.set.isin(["DBH22", "BH46"]) & (
        (abs(amounts) * heavy_atom_counts).max(axis=1).toarray() <= 3
    )
    rows = np.sort(np.random.default_rng(0).choice(np.flatnonzero(is_small), 20, replace=False))

    @cache
    def compute_energy(level: str, index: int) -> float:
        surface = KohnSham(Level.parse(level)).create_coarse_surface(get_system(jobs[index]))
        return surface.compute_energy(jobs[index].positions / BOHR) * HARTREE

    parts = [amounts[[row]] for row in rows]
    raw = {
        level: np.array([p.data @ [compute_energy(level, i) for i in p.indices] for p in parts])
        for level in SMALL_BASIS_LEVELS
    }
    return family.take(rows)._replace(raw=raw)


def main() -> None:
    """Measure and print."""
    data_directory = require_tables_directory("barriers")
    sizes = compute_family_sizes()
    parts = []
    (family, sets) = build_gscdb_table(data_directory)
    rdb7 = build_rdb7_table(data_directory)
    smaller = compute_small_basis_table(data_directory, family)
    for fold in range(10):
        (train, test), (rdb7_train, rdb7_test), (_, small_test) = (
            [
                table.take(np.flatnonzero((table.folds == fold) == is_test))
                for is_test in (False, True)
            ]
            for table in (family, rdb7, smaller)
        )
        barrier_file = fit_barriers(train, rdb7_train, sizes)
        parts.append(compute_errors(barrier_file, rdb7_test, RDB7_LEVEL, "RDB7"))
        parts += [compute_errors(barrier_file, test, level, "folds") for level in family.raw]
        parts += [
            compute_errors(remove_functional(barrier_file, level), test, level, "functional out")
            for level in family.raw
        ]
        parts += [
            compute_errors(barrier_file, small_test, level, "smaller basis")
            for level in SMALL_BASIS_LEVELS
            if len(small_test.folds)
        ]
    for name in sets[family.is_barrier].unique():
        barrier_file = fit_barriers(family.take(np.flatnonzero(sets != name)), None, sizes)
        test = family.take(np.flatnonzero(sets == name))
        parts += [
            compute_errors(barrier_file, test, level, "set out").assign(set=name)
            for level in family.raw
        ]
    results = pd.concat(parts)
    aggregations = {"raw": "mean", "error": "mean", "covered": "mean", "width": "median"}
    rows = []
    levels = results.groupby(["trial", "level"], sort=False).agg(aggregations)
    for (trial, level), (raw, error, coverage, half_width) in levels.iterrows():
        if (
            level in (*REPORTED_LEVELS, *SMALL_BASIS_LEVELS, RDB7_LEVEL)
            or error > raw
            or coverage < 0.9
        ):
            rows.append(
                [trial, level, raw / KCAL, error / KCAL, f"{coverage:.1%}", half_width / KCAL]
            )
    for trial, (raw, error, coverage, half_width) in levels.groupby("trial").mean().iterrows():
        rows.append(
            [trial, "mean of all", raw / KCAL, error / KCAL, f"{coverage:.1%}", half_width / KCAL]
        )
    by_set = results[results.level.isin(REPORTED_LEVELS)].groupby("set").agg(aggregations)
    for name, (raw, error, coverage, half_width) in by_set.iterrows():
        rows.append(
            [
                f"{name} out",
                "the four above",
                raw / KCAL,
                error / KCAL,
                f"{coverage:.1%}",
                half_width / KCAL,
            ]
        )
    print(
        format_columns(["trial", "level", "raw MAE", "MAE", "coverage", "median half-width"], rows),
        end="",
    )


if __name__ == "__main__":
    main()
