"""Measure the intervals of the linear correction, and the speed of `dftcal compare`.

uv run python benchmarks/compare.py
"""

import argparse
import time
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

import dftcal
from dftcal.cli.output import format_columns
from scripts.data_directory import require_tables_directory


def measure_coverage(data_directory: Path) -> str:
    """Fit on the calibration crystals, and count the validation ones inside the intervals."""
    table = pd.read_csv(data_directory / "crystals" / "pernot2015.csv")
    parts = []
    for _, rows in table.query("property != 'bulk_modulus'").groupby(["property", "method"]):
        training = rows.query("subset == 'calibration'")
        errors = training.reference - training.calculated
        regression = dftcal.LinearCorrection().fit(
            training.calculated, errors, training.reference_uncertainty
        )
        results = dftcal.correct(rows, dftcal.fit(training, method="linear").correction).to_frame()
        error = rows.reference - results.corrected.to_numpy()
        deviation = regression.predict_deviation(rows.calculated)
        parts.append(
            rows.assign(
                kind=np.where(rows.structure == "B1", "rock salt", "other"),
                ratio=(error / deviation) ** 2,
                pernot=error.abs() <= 2 * deviation,
                stated=error.abs() <= 2 * np.hypot(deviation, rows.reference_uncertainty),
                dftcal=error.abs() <= results.uncertainty.to_numpy(),
            )
        )
    results = pd.concat(parts)
    groups = pd.concat([results.assign(kind="all"), results]).groupby(
        ["property", "subset", "kind"]
    )
    rows = [
        [*key, part.system.nunique(), part.ratio.mean() ** 0.5]
        + [f"{part[name].mean():.1%}" for name in ("pernot", "stated", "dftcal")]
        for key, part in groups
    ]
    header = ["property", "set", "crystals", "n", "RMS error / uncertainty", "Pernot"]
    return format_columns([*header, "with the reference's", "dftcal"], rows)


def run_naive_bootstrap(errors: np.ndarray, resamples: int) -> np.ndarray:
    """Return the uncertainty of each MUE, having computed all the statistics in plain loops."""
    rng = np.random.default_rng(0)
    replicates = []
    (n, method_count) = errors.shape
    for _ in range(resamples):
        sample = errors[rng.integers(n, size=n)]
        absolute_errors, statistics = np.abs(sample), []
        for signed_errors, magnitudes in zip(sample.T, absolute_errors.T, strict=True):
            statistics += [
                stats.tmean(signed_errors),
                stats.pmean(magnitudes, 2),
                stats.tstd(signed_errors),
            ]
            statistics += [
                stats.mstats.hdquantiles(magnitudes, [0.95])[0],
                stats.lmoment(magnitudes, 2) / magnitudes.mean(),
            ]
        for first, second in permutations(range(method_count), 2):
            differences = absolute_errors[:, first] - absolute_errors[:, second]
            statistics += [
                np.mean(differences < 0),
                differences[differences < 0].sum() / max(np.sum(differences < 0), 1),
            ]
        statistics += list(stats.rankdata(absolute_errors.mean(axis=0)))
        replicates.append([*absolute_errors.mean(axis=0), *statistics])
    return np.std(replicates, axis=0, ddof=1)[:method_count]


def measure_speed(data_directory: Path) -> str:
    """Time the whole of `dftcal.compare` on BOR2019, with 1,000 resamples, on one core."""
    path = data_directory / "error_sets" / "BOR2019_Data.csv"
    dftcal.compare(path, resamples=2)  # loads the libraries
    with threadpool_limits(1):
        start = time.process_time()
        result = dftcal.compare(path)
        middle = time.process_time()
        naive_uncertainties = run_naive_bootstrap(result.data.errors[0], 1000)
        seconds, naive_seconds = middle - start, time.process_time() - middle
    max_difference = np.abs(
        naive_uncertainties / result.statistics.scalars["mue"].uncertainty - 1
    ).max()
    header = [
        "dftcal (s)",
        "plain loop (s)",
        "ratio",
        "largest relative difference in the uncertainties",
    ]
    return format_columns(
        header, [[seconds, naive_seconds, naive_seconds / seconds, f"{max_difference:.1g}"]]
    )


def main() -> None:
    """Measure and print."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    data_directory = require_tables_directory("crystals", "error_sets")
    print(measure_coverage(data_directory), measure_speed(data_directory), sep="\n", end="")


if __name__ == "__main__":
    main()
