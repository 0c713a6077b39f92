"""Test a plane-wave calibration on molecules that no part of it has seen, in kJ/mol.

    uv run python benchmarks/plane_waves.py

The jobs are in ``data/gpaw``. The prior and the structure estimate are fitted anew, without the
test molecules, CO or CO2 in any set. The prior also lacks PBE and PW91, which are near RPBE.
``--choose DIRECTORY`` writes the inputs of the test molecules instead: methanol, and a seeded
sample of the other measured ones.
"""

import argparse
from pathlib import Path

import numpy as np

import dftcal
from dftcal.chemistry.vibrations import find_substitute_vibrations
from dftcal.cli.output import format_columns
from dftcal.core.units import HARTREE
from dftcal.fragments.counts import count_fragments
from dftcal.inference.student import QUANTILE_95
from dftcal.inputs.results import read_results
from dftcal.model.assessment import assess_values, compute_joint_matrix
from dftcal.model.calibration.design import get_stated_uncertainty, is_suitable
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.measured import find_measured, iter_measured
from scripts.data_directory import require_tables_directory
from scripts.family_fit import RECORDS, BundleFit

JOBS_DIRECTORY = Path(__file__).parents[1] / "data" / "gpaw"
REACTIONS = {
    "CO2 + H2 -> CO + H2O": {"O=C=O": -1, "[HH]": -1, "[C-]#[O+]": 1, "O": 1},
    "CO2 + 3 H2 -> CH3OH + H2O": {"O=C=O": -1, "[HH]": -3, "CO": 1, "O": 1},
}


def write_test_inputs(output_directory: Path) -> None:
    """Write the inputs of the 20 test molecules."""
    excluded = {row.smiles for row in dftcal.suggest()} | {"CO"}
    candidates = sorted(
        measured.species.smiles
        for measured in iter_measured()
        if measured.species.composition.keys() <= set("CHNO")
        and (measured.species.charge, measured.species.multiplicity) == (0, 1)
        and len(measured.species.numbers) <= 6
        and measured.is_screened
        and is_suitable(measured.species)
        and measured.species.smiles not in excluded
    )
    pool = ["CO", *np.random.default_rng(0).choice(candidates, 19, replace=False).tolist()]
    dftcal.suggest(pool=pool, folder=output_directory)


def measure_errors(data_directory: Path, records: Path) -> None:
    """Print the errors of the test molecules, and the two reactions."""
    entries = list(read_results([JOBS_DIRECTORY / "calibration.xyz", JOBS_DIRECTORY / "test.xyz"]))
    matches = [find_measured(entry.species) for entry in entries]
    smiles = [match.species.smiles for match in matches]
    species = [match.species for match in matches]
    counts = count_fragments(species, detailed=True)
    energy = np.array([entry.job.energy * HARTREE for entry in entries])
    measured = np.array([match.measurement.enthalpy for match in matches])
    uncertainty = np.array([get_stated_uncertainty(match) for match in matches])
    is_test = np.arange(len(entries)) >= 20
    is_oxide = np.isin(smiles, ["O=C=O", "[C-]#[O+]"])

    fit = BundleFit(
        data_directory, tuple(species[row] for row in np.flatnonzero(is_test | is_oxide)), records
    )
    prior = fit.levels.get_prior("ppe1694: PBE", "ppe1694: PW91", "own: pbe", energies_only=True)
    y = measured - energy
    # The raw values borrow vibrations, so that they are enthalpies too.
    raw = energy + np.array([compute_vibrational_enthalpy(entry) for entry in entries])
    amounts = np.zeros((len(REACTIONS), len(entries)))
    for amount, reaction in zip(amounts, REACTIONS.values(), strict=True):
        amount[[smiles.index(component) for component in reaction]] = list(reaction.values())
    summary = []
    reactions = [
        list(row) for row in zip(REACTIONS, amounts @ measured, amounts @ raw, strict=True)
    ]
    for title, is_training in (("in", ~is_test), ("out", ~is_test & ~is_oxide)):
        training = counts.select_rows(np.flatnonzero(is_training))
        correction = fit.calibrate_errors(prior, training, y[is_training], uncertainty[is_training])
        assessment = assess_values(correction, species, counts, energy, fit.structure)
        corrections = assessment.shifts + assessment.pooling
        scales = assessment.scales
        covariance = compute_joint_matrix(
            correction, species, counts, assessment.shares, scales**2, fit.structure
        )
        errors = np.abs(y - corrections)[is_test]
        quantile = QUANTILE_95
        offsets = (
            dftcal.ElementOffsets()
            .fit(np.array(smiles)[is_training], (measured - raw)[is_training])
            .predict(smiles)
        )
        baseline_mae = np.abs(measured - raw - offsets)[is_test].mean()
        covered = f"{(errors <= quantile * scales[is_test]).sum()} of {is_test.sum()}"
        summary.append(
            [title, baseline_mae, errors.mean(), covered, quantile * np.median(scales[is_test])]
        )
        widths = quantile * np.sqrt(np.diag(amounts @ covariance @ amounts.T))
        for row, value, width in zip(
            reactions, amounts @ (energy + corrections), widths, strict=True
        ):
            row.append(f"{value:.1f} ± {width:.1f}")
    print(
        format_columns(
            ["CO and CO2", "element offsets", "MAE", "covered", "half-width"], summary, 1
        )
    )
    print(
        format_columns(
            ["reaction", "experiment", "raw", "with CO and CO2", "without"], reactions, 1
        )
    )


def compute_vibrational_enthalpy(entry) -> float:
    """Return the borrowed zero-point energy and heat content for a job."""
    return float(IdealGas(find_substitute_vibrations(entry.species, 0.0, entry.job).job).enthalpy())


def main() -> None:
    """Choose the test molecules, or measure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--choose", type=Path, metavar="DIRECTORY")
    parser.add_argument("--records", type=Path, default=RECORDS)
    arguments = parser.parse_args()
    if arguments.choose:
        write_test_inputs(arguments.choose)
    else:
        measure_errors(
            require_tables_directory("rmg", "ppe1694", "g4", "barriers"), arguments.records
        )


if __name__ == "__main__":
    main()
