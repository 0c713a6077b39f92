"""Measure entropies and heat capacities against CRC, JANAF, NIST and TRC, in J/(mol K).

    uv run python benchmarks/entropy.py

Each molecule is predicted by a correction that was fitted without its fold, in any table. The
rows of `compute` are at GFN2-xTB. The DFT rows are the project's own jobs, the real outputs of the
data directory, and those under the paths that ``MORE_OUTPUTS`` lists, as ``PATH`` does. It takes
about five minutes, once `scripts/build_thermal.py` has filled ``--records``.
"""

import os
from dataclasses import replace

import numpy as np
import pandas as pd

import dftcal
from dftcal.cli.output import format_columns
from dftcal.core.sample import iter_usable
from dftcal.core.units import AVOGADRO, BOLTZMANN, GAS_CONSTANT, PLANCK, STANDARD_TEMPERATURE
from dftcal.inference.student import compute_half_width
from dftcal.inputs.results import read_results
from dftcal.model.thermal import predict_thermal_correction
from dftcal.model.thermal_terms import is_tight_binding
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.levels import Oscillators
from scripts.build_thermal import (
    build_dft_rows,
    build_training_rows,
    compute_thermal_values,
    count_training_terms,
    fit_thermal,
    parse_options,
)
from scripts.thermal_sources import VALUE_COLUMNS

FOLD_COUNT = 5  # each is two of the tables' ten
EXAMPLE_SMILES = ("Cc1ccccc1", "CC#CC", "CCCCCCCCCCCC")


def compute_quasi_harmonic_entropy(gas: IdealGas) -> float:
    """Return Grimme's entropy (Chem. Eur. J. 18, 9955, 2012), with the defaults of GoodVibes."""
    wavenumbers, quanta = gas.frequencies, gas.vibrations.quanta
    moments = 1 / (8 * np.pi**2 * quanta * 1e3 / AVOGADRO / PLANCK**2 + 1 / 1e-44)
    states = 8 * np.pi**3 * moments * BOLTZMANN * STANDARD_TEMPERATURE / PLANCK**2
    harmonic = [
        Oscillators(np.array([quantum])).entropy(STANDARD_TEMPERATURE) for quantum in quanta
    ]
    change = (GAS_CONSTANT * (1 + np.log(states)) / 2 - harmonic) @ (
        1 / (1 + (wavenumbers / 100) ** 4)
    )
    return 1e3 * (gas.entropy() + change - GAS_CONSTANT * np.log(gas.symmetry.optical_isomers))


def compute_errors(rows: pd.DataFrame, thermal_file) -> list[dict]:
    """Return the errors of each method for each quantity, and the half-width of ours."""
    corrections = predict_thermal_correction(list(rows.species), list(rows.gas), thermal_file)
    records = []
    for row, added, scales in zip(
        rows.itertuples(), corrections.values, corrections.scales, strict=True
    ):
        references = np.array([getattr(row, name) for name in VALUE_COLUMNS])
        rotors = compute_thermal_values(row.gas)
        harmonic = compute_thermal_values(row.gas.harmonic)
        quasi = np.r_[
            compute_quasi_harmonic_entropy(row.gas.harmonic), np.full(len(references) - 1, np.nan)
        ]
        methods = {
            "harmonic": harmonic,
            "Grimme": quasi,
            "rotors": rotors,
            "dftcal": rotors + 1e3 * added,
        }
        widths = compute_half_width((1e3 * scales) ** 2, 0, 0.95)
        records += [
            {"group": row.group, "smiles": row.smiles, "number": name, "width": widths[i]}
            | {method: values[i] - references[i] for method, values in methods.items()}
            for i, name in enumerate(VALUE_COLUMNS)
            if np.isfinite(references[i])
        ]
    return records


def classify_flexibility(gas: FlexibleGas) -> str:
    """Return "flexible" or "rigid"."""
    rotors, skeleton = gas.motions.rotors, gas.skeleton
    saturated = (
        len(r) > 3 and any(len(skeleton.neighbours[a]) == 4 for a in r) for r in skeleton.rings
    )
    return "flexible" if rotors or any(saturated) else "rigid"


def read_dft_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the DFT jobs of measured molecules, as they are and without their modes."""
    extra_paths = list(filter(None, os.environ.get("MORE_OUTPUTS", "").split(os.pathsep)))
    others = build_dft_rows(
        rows, [(sample.species, sample.job) for sample in iter_usable(read_results(extra_paths))]
    )
    dft_rows = pd.concat([rows[rows.source == "DFT"], others])
    levels = dft_rows.gas.map(lambda gas: str(gas.harmonic.level.geometry or gas.harmonic.level))
    dft_rows = dft_rows[~(dft_rows.smiles + levels).duplicated()]
    has_methyl_rotor = dft_rows.gas.map(
        lambda g: [r.torsion and r.torsion.period for r in g.motions.rotors] == [3]
    )
    groups = dft_rows.gas.map(classify_flexibility).where(~has_methyl_rotor, "one methyl rotor")
    with_rotors = dft_rows[
        dft_rows.gas.map(lambda g: bool(g.motions.rotors) and g.harmonic.job.modes is not None)
    ]
    gases_without_modes = [
        FlexibleGas(IdealGas(replace(g.harmonic.job, modes=None, scanned_torsions=())))
        for g in with_rotors.gas
    ]
    without_modes = with_rotors.assign(
        gas=gases_without_modes, group="DFT, with its modes taken away"
    )
    return pd.concat([dft_rows.assign(group="DFT, " + groups), without_modes])


def main() -> None:
    """Measure and print."""
    data_directory, records, jobs = parse_options(__doc__)
    rows = build_training_rows(data_directory, records, jobs)
    counts = count_training_terms(rows)
    measured = rows[rows.source == "measured"]
    library = rows[(rows.source == "library") & rows.gas.map(is_tight_binding)]
    radicals = measured[measured.multiplicity > 1].assign(group="compute, radicals")
    tested = pd.concat(
        [
            measured.assign(group="compute, " + measured.gas.map(classify_flexibility)),
            radicals,
            library[library.multiplicity > 1].assign(group="compute, radicals of RMG's libraries"),
            library[library.smiles.str.contains(r"OO|O\[O\]|\[O\]O")].assign(
                group="compute, peroxy species of RMG's libraries"
            ),
            read_dft_rows(rows),
        ]
    )
    errors = []
    for fold in range(FOLD_COUNT):
        training_rows = np.flatnonzero(rows.fold % FOLD_COUNT != fold)
        thermal_file = fit_thermal(rows.iloc[training_rows], counts.select_rows(training_rows))
        for _, part in tested[tested.fold % FOLD_COUNT == fold].groupby("group"):
            errors += compute_errors(part, thermal_file)
    results = pd.DataFrame(errors)
    methods, table = ["harmonic", "Grimme", "rotors", "dftcal"], []
    for (group, quantity), part in results.groupby(["group", "number"], sort=False):
        means = [None if np.isnan(mean) else mean for mean in part[methods].abs().mean()]
        coverage = f"{(part.dftcal.abs() <= part.width).mean():.1%}"
        table.append([group, quantity, len(part), *means, coverage, part.width.median()])
    table.sort(key=lambda row: (row[0], VALUE_COLUMNS.index(row[1])))
    print(format_columns(["molecules", "", "n", *methods, "coverage", "median half-width"], table))
    smiles = [dftcal.to_species(text).smiles for text in EXAMPLE_SMILES]
    examples = results[results.smiles.isin(smiles) & results.group.str.startswith("compute")]
    print(examples.pivot_table("dftcal", "smiles", "number").round(1))


if __name__ == "__main__":
    main()
