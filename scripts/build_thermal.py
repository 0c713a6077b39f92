"""Rebuild the correction to entropies and heat capacities, and the table of measured ones.

    uv run python scripts/build_thermal.py

The GFN2-xTB jobs take about twenty minutes and are cached in ``--records``. The fit takes one.

A measured molecule gives a row at GFN2-xTB, and at DFT if the project or the data directory has its
job. A species of RMG's libraries gives a row at GFN2-xTB and, with its own DFT frequencies beside
our rotors, at DFT, which isolates the error of tight binding. An entropy of the Gibbs set gives a
DFT row. The libraries are computed, so they have terms of their own.
"""

import argparse
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from dftcal.core.calculation import Calculation
from dftcal.core.files import write_atomically
from dftcal.core.level import Level
from dftcal.core.sample import iter_usable
from dftcal.core.species import Species
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE, WAVENUMBER
from dftcal.fragments.counts import Counts
from dftcal.fragments.identity import compute_identity
from dftcal.inference.student import DEGREES_OF_FREEDOM, compute_quantile, fit_conformal_scale
from dftcal.inputs.results import read_results
from dftcal.model.store import save_packed
from dftcal.model.thermal import (
    THERMAL_MODEL_FILE,
    ThermalFile,
    predict_thermal_correction,
    select_target_terms,
)
from dftcal.model.thermal_terms import (
    THERMAL_DESCRIPTORS,
    TIGHT_BINDING_PREFIX,
    count_terms,
    is_tight_binding,
)
from dftcal.thermo.common_gases import find_bundled_vibrations
from dftcal.thermo.excess import TEMPERATURES
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.levels import Oscillators
from dftcal.thermo.measured import format_group_key
from dftcal.thermo.measured_thermal import THERMAL_FILE
from dftcal.thermo.protocol import Thermo
from scripts.building.monte_carlo import fit_monte_carlo
from scripts.building.rescaling import compute_group_weights, fit_slopes
from scripts.data_directory import require_tables_directory
from scripts.origins.split import drop_test_molecules
from scripts.thermal_sources import (
    VALUE_COLUMNS,
    attach_jobs,
    read_library_values,
    read_measured_values,
)

ROOT = Path(__file__).parents[1]
_LIBRARY_FAMILIES = (
    *("motions", "bands", "flexible rings", "coupling", "stiffness", "hydrogen bonds", "joints"),
    *("by kind", "by ends", "by one end", "by arms"),
)
_MIN_TRUSTED_WAVENUMBER = 60.0  # 1/cm: below it, a harmonic entropy is mostly noise
_ROUNDING = 0.05  # J/(mol K)
# Later tables give ethynyl 6 to 9 J/(mol K) more entropy than JANAF does.
_OUTDATED_SMILES = "[C]#C"
# ``chemicals`` gives methyl formate an entropy of 301.4 J/(mol K). The CRC Handbook has 285.3.
_WRONG_ENTROPY_SMILES = "COC=O"


def compute_thermal_values(gas: Thermo | Oscillators) -> np.ndarray:
    """Return the entropy and the four heat capacities of a gas, in J/(mol K)."""
    return 1e3 * np.r_[gas.entropy(STANDARD_TEMPERATURE), gas.heat_capacity(TEMPERATURES)]


def to_dft_gas(gas: FlexibleGas) -> FlexibleGas:
    """Return a gas that gets none of the terms of tight binding."""
    dft_gas = copy(gas)
    dft_gas.harmonic = IdealGas(replace(gas.harmonic.job, level=Level("B3LYP")))
    return dft_gas


def build_training_rows(data_directory: Path, records: Path, jobs: int = 1) -> pd.DataFrame:
    """Return every row with its `gas`, and its `uncorrected` values."""
    gibbs = pd.read_csv(data_directory / "gibbs" / "b3lyp_augccpvtz.csv").rename(
        columns={"S_exp_JmolK": "entropy"}
    )
    gibbs = drop_test_molecules(gibbs.drop(columns="fold"), 0).assign(
        multiplicity=None, source="gibbs"
    )
    parts = [
        attach_jobs(part, records, jobs)
        for part in (read_measured_values(), read_library_values(data_directory), gibbs)
    ]
    rows = []
    for row in pd.concat(parts).to_dict("records"):
        gas = FlexibleGas(IdealGas(row["sample"].job))
        row |= {
            "species": row["sample"].species,
            "gas": gas,
            "uncorrected": compute_thermal_values(gas),
        }
        if row["source"] == "gibbs":
            # Its harmonic entropy counts no mirror image, and ours does.
            mirror = GAS_CONSTANT * np.log(gas.harmonic.symmetry.optical_isomers)
            row["uncorrected"][0] += row["S_calc_JmolK"] - 1e3 * (gas.harmonic.entropy() - mirror)
            rows += [row | {"gas": to_dft_gas(gas)}] * bool(
                gas.harmonic.frequencies[0] > _MIN_TRUSTED_WAVENUMBER
            )
        elif not ("RRHO" in str(row["method"]) and gas.motions.rotors):
            rows += [row, *_build_library_dft_rows(row, gas)]
    rows = pd.DataFrame(rows)
    jobs = iter_usable(
        read_results(
            [ROOT / "examples", ROOT / "tests/data/recipes", data_directory.parent / "outputs"]
        )
    )
    dft_jobs = [(sample.species, sample.job) for sample in jobs]
    dft_jobs += [
        (species, job)
        for species in rows.species[rows.source == "measured"]
        if (job := find_bundled_vibrations(species))
    ]
    return pd.concat([rows, build_dft_rows(rows, dft_jobs)], ignore_index=True)


def build_dft_rows(rows: pd.DataFrame, jobs: list[tuple[Species, Calculation]]) -> pd.DataFrame:
    """Return a row for each measured molecule and level among some DFT jobs."""
    measured_rows = {
        compute_identity(row["species"]): row
        for row in rows[rows.source == "measured"].to_dict("records")
    }
    dft_rows = {}
    for species, job in jobs:
        if (
            job.frequencies is not None
            and job.level
            and (row := measured_rows.get(compute_identity(species)))
        ):
            gas = FlexibleGas(IdealGas(replace(job, energy=0.0)))
            if not is_tight_binding(gas):
                key = compute_identity(species), job.level.geometry or job.level
                dft_rows[key] = row | {
                    "gas": gas,
                    "uncorrected": compute_thermal_values(gas),
                    "source": "DFT",
                }
    return pd.DataFrame(dft_rows.values())


def _build_library_dft_rows(row: dict, gas: FlexibleGas) -> list[dict]:
    frequencies = np.array(
        row["frequencies"].split() if pd.notna(row["frequencies"]) else [], dtype=float
    )
    if len(frequencies) != len(gas.motions.frequencies) or frequencies.min() <= 0:
        return []
    change = compute_thermal_values(Oscillators(frequencies * WAVENUMBER)) - compute_thermal_values(
        gas.vibrations
    )
    return [row | {"gas": to_dft_gas(gas), "uncorrected": row["uncorrected"] + change}]


def count_training_terms(rows: pd.DataFrame) -> Counts:
    """Return the terms, with a second set of most for the libraries' rows."""
    counts = count_terms(list(rows.species), list(rows.gas))
    is_library = (rows.source == "library").to_numpy()
    coarse = [
        column
        for column, term in enumerate(counts.fragments)
        if term.family.endswith(_LIBRARY_FAMILIES)
        and not term.family.startswith(TIGHT_BINDING_PREFIX)
    ]
    chiral = [[gas.harmonic.symmetry.optical_isomers - 1.0, 1] for gas in rows.gas]
    extra = (
        sparse.hstack([counts.matrix[:, coarse], sparse.csr_array(chiral)]) * is_library[:, None]
    )
    names = [counts.fragments[column] for column in coarse]
    names += [names[0]._replace(family="conventions", name=name) for name in ("mirror", "constant")]
    names = [term._replace(family=f"library: {term.family}") for term in names]
    is_dft = 1 - counts.descriptors[:, THERMAL_DESCRIPTORS.index("tight binding")]
    has_borrowed_rotors = (rows.source == "gibbs") & rows.gas.map(
        lambda gas: bool(gas.motions.rotors)
    )
    counts.descriptors[:, -3:] = np.c_[is_library, is_library * is_dft, has_borrowed_rotors]
    matrix = sparse.hstack([counts.matrix, extra], "csr")
    matrix.eliminate_zeros()
    return counts._replace(matrix=matrix, fragments=counts.fragments + names)


def get_trusted_values(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `VALUE_COLUMNS`, with NaN for a measured value that is known to be wrong."""
    is_wrong = (rows.smiles == _WRONG_ENTROPY_SMILES) & rows.source.isin(["measured", "DFT"])
    return rows[VALUE_COLUMNS].assign(entropy=np.where(is_wrong, np.nan, rows.entropy))


def fit_thermal(rows: pd.DataFrame, counts: Counts) -> ThermalFile:
    """Fit the five processes, and make their intervals hold on the rows left out one by one."""
    y = get_trusted_values(rows).to_numpy(float) - np.array(list(rows.uncorrected))
    processes = []
    slopes = []
    scores = np.full(y.shape, np.nan)
    for index, column in enumerate(y.T):
        training_rows = np.flatnonzero(np.isfinite(column))
        training_counts = select_target_terms(counts, index).select_rows(training_rows)
        source = rows.source.to_numpy()[training_rows]
        process, errors, variances = fit_monte_carlo(
            training_counts,
            column[training_rows],
            np.full(len(training_rows), _ROUNDING**2),
            training_counts.descriptors,
        )
        weights = compute_group_weights(source)
        scale_slopes = fit_slopes(
            errors, variances, training_counts.descriptors, DEGREES_OF_FREEDOM, weights
        )
        scores[training_rows, index] = errors / np.sqrt(
            variances * np.exp(training_counts.descriptors @ scale_slopes)
        )
        scale_slopes[0] += 2 * np.log(
            fit_conformal_scale(
                np.abs(scores[training_rows, index][source != "library"]).tolist(), 1.0
            )
        )
        processes.append(process)
        slopes.append(scale_slopes.round(4).tolist())
    correlations = pd.DataFrame(scores.clip(-3, 3))[(rows.source == "measured").to_numpy()].corr()
    return ThermalFile(
        processes=processes, slopes=slopes, correlations=correlations.round(3).to_numpy().tolist()
    )


def select_confirmed_values(rows: pd.DataFrame, thermal_file: ThermalFile) -> pd.DataFrame:
    """Return the measured values that our own confirm, which `dftcal audit` may rely on."""
    rows = rows[(rows.source == "measured") & (rows.smiles != _OUTDATED_SMILES)]
    corrections = predict_thermal_correction(list(rows.species), list(rows.gas), thermal_file)
    residuals = (
        rows[VALUE_COLUMNS].to_numpy(float)
        - np.array(list(rows.uncorrected))
        - 1e3 * corrections.values
    )
    is_confirmed = np.abs(residuals) < 1e3 * corrections.scales * compute_quantile(0.98)
    values = get_trusted_values(rows).where(is_confirmed)
    names = {"groups": rows.species.map(format_group_key), "smiles": rows.smiles}
    table = pd.DataFrame(names | {"multiplicity": rows.multiplicity.astype(int)})
    table = table.join(values.round(2)).dropna(subset=VALUE_COLUMNS, how="all")
    return table.sort_values(["groups", "smiles"])


def parse_options(description: str) -> tuple[Path, Path, int]:
    """Return the directory of the tables, that of the jobs, and the number of workers."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--records", type=Path, default=Path("dftcal-jobs"))
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    return require_tables_directory("g4", "gibbs"), arguments.records, arguments.jobs


if __name__ == "__main__":
    table = build_training_rows(*parse_options(__doc__))
    thermal_file = fit_thermal(table, count_training_terms(table))
    save_packed(THERMAL_MODEL_FILE, thermal_file)
    write_atomically(
        THERMAL_FILE, select_confirmed_values(table, thermal_file).to_csv(index=False).encode()
    )
