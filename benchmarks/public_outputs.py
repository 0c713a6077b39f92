"""Count the public outputs that get a number, and verify the calibrated levels on them.

    uv run python benchmarks/public_outputs.py RMG-Py ARC GoodVibes chemsmart

Give it clones of those repositories. A valid job is a finished, gas-phase minimum or single point,
as `dftcal read` finds it. Each calibrated level is verified on its smallest job from each program.
"""

import argparse
from pathlib import Path

import pandas as pd

import dftcal
from dftcal.cli.output import format_columns
from dftcal.core.level import Level
from dftcal.core.sample import Sample, iter_usable
from dftcal.engines.level_verification import TOLERANCE, compute_energy_residual
from dftcal.inputs.results import read_results
from dftcal.model.calibration.design import estimate_job_cost
from scripts.build_calibrations import LEVELS

MAX_JOB_COST = 15  # jobs on ethanol


def find_outputs(directory: Path) -> list[Path]:
    """Return the files that are named like outputs."""
    return sorted(path for suffix in ("log", "out") for path in directory.rglob(f"*.{suffix}*"))


def count_corrected_jobs(directories: list[Path]) -> str:
    """Count the valid jobs that get a value, each project being one call."""
    parts = []
    for directory in directories:
        items = read_results(find_outputs(directory))
        is_valid = [isinstance(item, Sample) for item in items if not item.sample.lends_rotor]
        parts.append(
            dftcal.correct(find_outputs(directory))
            .to_frame()[is_valid]
            .assign(project=directory.name)
        )
    results = pd.concat(parts)
    results = pd.concat([results, results.assign(project="all")])
    rows = []
    for name, part in results.groupby("project", sort=False):
        measured = part.dropna(subset=["corrected", "experiment"])
        is_covered = measured.experiment.between(measured.lower, measured.upper)
        fraction = part.corrected.notna().mean()
        estimated = (part.status == "estimated").sum()
        rows.append(
            [
                name,
                len(part),
                f"{fraction:.1%}",
                estimated,
                f"{is_covered.sum()} of {len(is_covered)}",
            ]
        )
    messages = results[results.corrected.isna() & (results.project != "all")].message
    header = ["project", "valid jobs", "served", "estimated", "hold their measurement"]
    return format_columns(header, rows) + "\n".join(message[:200] for message in messages)


def verify_levels(directories: list[Path]) -> str:
    """Compare PySCF with every job that has the functional or the basis of a calibrated level."""
    calibrated_levels = [Level.parse(text) for line in LEVELS for text in line.values()]
    smallest = {}
    jobs = iter_usable(
        read_results([path for directory in directories for path in find_outputs(directory)])
    )
    for sample in sorted(
        jobs, key=lambda sample: (sample.job.multiplicity, estimate_job_cost(sample.species))
    ):
        job = sample.job
        if job.level and job.energy and max(job.numbers) > 2 and len(job.numbers) > 1:
            has_same_method = any(job.level.method == level.method for level in calibrated_levels)
            if (
                has_same_method
                and job.level.covers(job.level)
                and estimate_job_cost(sample.species) < MAX_JOB_COST
            ):
                smallest.setdefault((str(job.level), job.program), sample)
    rows = []
    for (level, program), sample in sorted(smallest.items()):
        try:
            residual = compute_energy_residual(sample.job, sample.job.level) / sum(
                n > 1 for n in sample.job.numbers
            )
        except dftcal.DftcalError:  # such as a basis that the job defines itself
            continue
        bundled = "bundled" * (sample.job.level in calibrated_levels)
        rows.append(
            [level, program, sample.species.formula, residual, abs(residual) <= TOLERANCE, bundled]
        )
    return format_columns(["level", "program", "job", "kJ/mol per heavy atom", "proved", ""], rows)


def main() -> None:
    """Measure and print."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--only", choices=["served", "proofs"])
    arguments = parser.parse_args()
    for name, part in (("served", count_corrected_jobs), ("proofs", verify_levels)):
        if arguments.only in (None, name):
            print(part(arguments.directories))


if __name__ == "__main__":
    main()
