"""Fetch the reference data, and rebuild the bundled models and tables from it.

    uv run python -m scripts.rebuild [STEP ...]

The steps run in the order of --list, and overwrite files in the checkout.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class BuildStep(NamedTuple):
    """One run of a script.

    Attributes
    ----------
    command
        The name of a module in `scripts`, and its arguments.
    accepts_jobs
        Whether the script has the option ``--jobs``.
    is_default
        Whether the step runs when no step is named.
    """

    command: str
    description: str
    accepts_jobs: bool = False
    is_default: bool = True


# The results of the three "compute" scripts, which take hours, are committed in data/.
STEPS = {
    "fetch": BuildStep("fetch_data", "The reference data"),
    "energies": BuildStep(
        "compute_energies",
        "data/energies.csv: GFN2-xTB, LDA and PBE on the reference molecules",
        accepts_jobs=True,
        is_default=False,
    ),
    "g4-energies": BuildStep(
        "compute_g4_energies",
        "More rows for data/g4_energies.csv: GFN2-xTB on the G4 molecules",
        is_default=False,
    ),
    "g4-sample": BuildStep(
        "compute_g4_energies --sample",
        "More rows for data/g4_sample.csv: the same on a random sample",
        is_default=False,
    ),
    "allowances": BuildStep("derive_allowances", "The variance defaults of new corrections"),
    "models": BuildStep(
        "build_models",
        "The structure estimate, the family of levels and the fitted corrections",
        accepts_jobs=True,
    ),
    "thermal": BuildStep(
        "build_thermal",
        "The correction to entropies and heat capacities; needs data/gibbs/",
        accepts_jobs=True,
        is_default=False,
    ),
    "vibrational": BuildStep("build_vibrational", "The model of GFN2-xTB's vibrational enthalpy"),
    "barriers": BuildStep("build_barriers", "The correction to barriers"),
    "measured": BuildStep("build_reference_data", "The tables of measured values and elements"),
    "gases": BuildStep("build_common_gases", "Any missing frequencies of the common gases"),
    "geometries": BuildStep("build_starts", "Any missing initial geometries for calibrate --run"),
    "calibrations": BuildStep("build_calibrations", "The bundled calibrations"),
    "figure": BuildStep("draw_errors", "The README's figure"),
}


def select_steps(requested_names: list[str]) -> list[str]:
    """Return the names of the steps to run, in build order."""
    if requested_names:
        return [name for name in STEPS if name in requested_names]
    return [name for name, step in STEPS.items() if step.is_default]


def run_step(step: BuildStep, job_count: int) -> int:
    """Run a step and return its exit status.

    Each step has a process of its own, because dftcal caches the files that earlier steps replace.
    """
    options = ["--jobs", str(job_count)] if step.accepts_jobs else []
    command = [sys.executable, "-m", *f"scripts.{step.command}".split(), *options]
    return subprocess.run(command, cwd=ROOT, check=False).returncode


def main() -> None:
    """Run the selected steps, and stop at the first that fails."""
    parser = argparse.ArgumentParser(
        prog="python -m scripts.rebuild",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("steps", nargs="*", metavar="STEP", help="a name from --list")
    parser.add_argument("--list", action="store_true", help="list the steps, and run none")
    parser.add_argument("--jobs", type=int, default=1, help="number of worker processes")
    arguments = parser.parse_intermixed_args()
    if unknown_names := [name for name in arguments.steps if name not in STEPS]:
        parser.error(f"unknown step '{unknown_names[0]}'. The steps are {', '.join(STEPS)}.")
    if arguments.list:
        for name, step in STEPS.items():
            print(f"{name:14}{step.description}{'' if step.is_default else ' (only if named)'}")
        return
    step_names = select_steps(arguments.steps)
    for index, name in enumerate(step_names):
        print(f"[{index + 1}/{len(step_names)}] {name}: {STEPS[name].description}", flush=True)
        if exit_status := run_step(STEPS[name], arguments.jobs):
            sys.exit(
                f"Step '{name}' failed with exit status {exit_status}. To resume, run: "
                f"{parser.prog} {' '.join(step_names[index:])}"
            )


if __name__ == "__main__":
    main()
