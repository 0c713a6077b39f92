"""Time dftcal against other programs and lower bounds, as ratios measured in one run.

    uv run --group peers python benchmarks/speed.py --only start counts

All the parts together take about twenty minutes. Each measurement is a process of its own, on
one thread; it is timed by its processor time, and its memory is its peak. `benchmarks/papers.py`,
`compare.py` and `compute.py` time the LASSO, the bootstrap and GFN2-xTB.
"""

import argparse
import compileall
import gzip
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import dftcal
from dftcal.cli.output import format_columns
from dftcal.fragments.counts import count_fragments
from dftcal.model.structure import load_structure_estimate
from scripts.data_directory import require_data_path

CHAIN_UNITS = [
    "C",
    "C(C)",
    "CO",
    "C(=O)",
    "CN",
    "C=C",
    "C(F)",
    "CS",
    "c1ccccc1",
    "C1CCC1",
    "C#C",
    "C(Cl)",
    "C(O)",
    "C(N)",
    "c1ccoc1",
    "C1CC1",
    "C(C)(C)",
    "c1ccncc1",
    "C(=O)N",
    "C(C#N)",
]
SINGLE_THREAD_ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
WORKLOAD_SCRIPT = Path(__file__).with_name("speed_work.py")


class ResourceUsage(NamedTuple):
    """Processor time, and peak memory."""

    seconds: float
    gigabytes: float


def measure_process(*arguments: object, allowed_status: int = 1) -> ResourceUsage:
    """Run Python. A workload reports its own time, which excludes imports."""
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, env=SINGLE_THREAD_ENVIRONMENT, stdout=output, stderr=subprocess.DEVNULL
        )
        _, wait_status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        if process.returncode not in (0, allowed_status) or (
            process.returncode and arguments[0] == WORKLOAD_SCRIPT
        ):
            raise SystemExit(f"{command} failed")
        output.seek(0)
        seconds = (
            float(output.read())
            if arguments[0] == WORKLOAD_SCRIPT
            else usage.ru_utime + usage.ru_stime
        )
    return ResourceUsage(seconds, usage.ru_maxrss / 2**20)


def write_molecule_table(directory: Path, count: int, name: str = "ppe1694-pbe") -> Path:
    """Write so many different chains of five links, with values that are plausible."""
    codes = np.random.default_rng(0).choice(20**5, count, replace=False)
    units = np.transpose(np.unravel_index(codes, [20] * 5))
    smiles = ["".join(CHAIN_UNITS[unit] for unit in row) + "C" for row in units.tolist()]
    # A sum over the links, each between two methyl groups, is near enough to pass the outlier test.
    model = dftcal.load_model(name)
    chains = ["CC", *(f"C{unit}C" for unit in CHAIN_UNITS)]

    counts = count_fragments([dftcal.to_species(chain) for chain in chains], detailed=True)
    references = load_structure_estimate().predict(counts).values
    raw = references - model.predictor.predict(counts).values
    values = {
        column: (enthalpies[1:] - enthalpies[0])[units].sum(axis=1) + 0.9 * enthalpies[0]
        for column, enthalpies in (("calculated", raw), ("reference", references))
    }
    values["reference"] += np.random.default_rng(1).normal(0, 3, count)
    pd.DataFrame({"smiles": smiles, **values, "unit": "kJ/mol"}).round(2).to_csv(
        path := directory / f"{name}-{count}.csv", index=False
    )
    return path


def time_startup(directory: Path) -> list:
    """Correct one Gaussian log, as a whole process."""
    compileall.compile_dir(Path(dftcal.__file__).parent, quiet=1)  # as installing it does
    log = directory / "ethyl.log"
    source = next(require_data_path("outputs/gaussian").glob("ethyl_b2*"))
    log.write_bytes(gzip.decompress(source.read_bytes()))
    commands = ("-m", "dftcal", "correct", log), ("-c", "import numpy, scipy.sparse, rdkit.Chem")
    return [
        [
            "correct, one log / the imports",
            *(min(measure_process(*c) for _ in range(7)) for c in commands),
        ]
    ]


def time_reading(directory: Path) -> list:
    """Read 500 outputs: copies of the public ones that both programs can read."""
    names = subprocess.run(
        [sys.executable, WORKLOAD_SCRIPT, "readable", require_data_path("outputs")],
        capture_output=True,
        text=True,
        check=True,
    )
    (directory / "jobs").mkdir()
    for index, name in enumerate(islice(cycle(names.stdout.split()), 500)):
        (directory / f"jobs/{index}.log").write_bytes(gzip.decompress(Path(name).read_bytes()))
    return [
        [
            "read, 500 outputs / cclib",
            *(measure_process(WORKLOAD_SCRIPT, w, directory / "jobs") for w in ("read", "cclib")),
        ]
    ]


def time_subgraph_counts(directory: Path) -> list:
    """Count the subgraphs of up to four bonds in 100,000 molecules."""
    path = write_molecule_table(directory, 100_000)
    usage, baseline, mining_usage = (
        measure_process(WORKLOAD_SCRIPT, workload, path)
        for workload in ("counts", "fingerprints", "mining")
    )
    return [
        ["subgraphs / RDKit's fingerprint", usage, baseline],
        ["subgraphs / NetworkX, scaled from 100", usage, mining_usage],
    ]


def time_correction(directory: Path) -> list:
    """Correct 100,000 molecules, through the function and through the command."""
    path = write_molecule_table(directory, 100_000)
    baseline = measure_process(WORKLOAD_SCRIPT, "parse", path)
    rows = [
        [
            f"correct with {name} / parsing",
            measure_process(WORKLOAD_SCRIPT, "correct", table, name),
            baseline,
        ]
        for name, table in (
            ("rmg-g4", write_molecule_table(directory, 100_000, "rmg-g4")),
            ("ppe1694-pbe", path),
        )
    ]
    return [*rows, ["the command, to CSV / parsing", _measure_correct_command(path), baseline]]


def time_million_rows(directory: Path) -> list:
    """Correct ten times as many, through the command."""
    return [
        [
            "correct, 1,000,000 / 100,000",
            *(_measure_correct_command(write_molecule_table(directory, n)) for n in (10**6, 10**5)),
        ]
    ]


def time_fit(directory: Path) -> list:
    """Fit and validate the default on PPE1694."""
    table = require_data_path("data/ppe1694/enthalpies.csv")
    return [
        [
            "fit, PPE1694 / LassoCV",
            measure_process(WORKLOAD_SCRIPT, "fit", table, "PBE"),
            measure_process(WORKLOAD_SCRIPT, "lasso", table),
        ]
    ]


def time_large_fit(directory: Path) -> list:
    """Fit and validate on ten times as many rows."""
    tables = (write_molecule_table(directory, count) for count in (20_000, 2000))
    return [
        [
            "fit, 20,000 / 2,000",
            *(measure_process(WORKLOAD_SCRIPT, "fit", table, "calculated") for table in tables),
        ]
    ]


def time_parallel_correction(directory: Path) -> list:
    """Correct 50,000 molecules on one core and on two, by the wall clock."""
    path, wall_usages = write_molecule_table(directory, 50_000), []
    for jobs in (2, 1):
        start_time = time.perf_counter()
        usage = _measure_correct_command(path, jobs)
        wall_usages.append(usage._replace(seconds=time.perf_counter() - start_time))
    return [
        ["the command on 50,000 / parsing", usage, measure_process(WORKLOAD_SCRIPT, "parse", path)],
        ["--jobs 2 / --jobs 1, wall clock", *wall_usages],
    ]


def time_calibration(directory: Path) -> list:
    """Calibrate on ten times as many rows."""
    tables = (write_molecule_table(directory, count) for count in (4500, 450))
    return [
        [
            "calibrate, 4,500 / 450",
            *(measure_process(WORKLOAD_SCRIPT, "calibrate", table) for table in tables),
        ]
    ]


def time_refusal(directory: Path) -> list:
    """Refuse a table that is one row past the limit, as a whole process."""
    (path := directory / "long.csv").write_text(
        "smiles,calculated (eV)\n" + "CCO,-2.4\n" * 5_000_001
    )
    (short_path := directory / "short.csv").write_text("smiles,calculated (eV)\nCCO,-2.4\n")
    return [
        [
            "refusing 5,000,001 rows / correcting one",
            _measure_correct_command(path, 1, 2),
            _measure_correct_command(short_path),
        ]
    ]


def _measure_correct_command(path: Path, jobs: int = 1, allowed_status: int = 1) -> ResourceUsage:
    options = "--model", "ppe1694-pbe", "--jobs", jobs, "-o", f"{path}.out.csv"
    return measure_process("-m", "dftcal", "correct", path, *options, allowed_status=allowed_status)


def main() -> None:
    """Measure and print."""
    parts = {
        "start": time_startup,
        "reading": time_reading,
        "counts": time_subgraph_counts,
        "correcting": time_correction,
        "cores": time_parallel_correction,
        "million": time_million_rows,
        "fitting": time_fit,
        "large_fit": time_large_fit,
        "calibrating": time_calibration,
        "refusing": time_refusal,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+")
    arguments, rows = parser.parse_args(), []
    for name in arguments.only or parts:
        with tempfile.TemporaryDirectory() as directory:
            for title, usage, baseline in parts[name](Path(directory)):
                ratio = f"{usage.seconds / baseline.seconds:.3g}"
                rows.append([title, usage.seconds, baseline.seconds, ratio, usage.gigabytes])
    print(
        format_columns(["workload / baseline", "seconds", "baseline", "ratio", "GB"], rows), end=""
    )


if __name__ == "__main__":
    main()
