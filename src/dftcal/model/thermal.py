"""The correction to the entropy and heat capacity of a gas whose torsions are rotors already.

It predicts the five targets of `dftcal.thermo.excess`, each by a separate process.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.level_traits import Rung, classify_level
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts
from dftcal.model.monte_carlo_model import MonteCarloModel
from dftcal.model.schema import MonteCarloParameters
from dftcal.model.store import load_packed
from dftcal.model.thermal_terms import BAND_FAMILY, THERMAL_DESCRIPTORS, count_terms
from dftcal.thermo.excess import TEMPERATURES, compute_excess_weights
from dftcal.thermo.flexible_gas import FlexibleGas

THERMAL_MODEL_FILE = "thermal.msgpack"
TARGET_COUNT = 1 + len(TEMPERATURES)
# Student-t scales in J/(mol K). One isotope stands for an atom's natural mixture. Past the last
# temperature that is fitted, anharmonicity keeps growing, by `_DRIFT_PER_MODE` each 1,500 K.
_ATOM_SCALE = 0.04
_DRIFT_PER_MODE = 0.1
# Hartree–Fock and semi-empirical frequencies are some three times as far off as those of DFT.
_LOW_COST_RUNGS = (Rung.HARTREE_FOCK, Rung.SEMI_EMPIRICAL)
_LOW_COST_FACTOR = 3.0


class ThermalFile(msgspec.Struct, frozen=True, kw_only=True):
    """The saved correction, in J/(mol K).

    Attributes
    ----------
    slopes
        For each process, on `THERMAL_DESCRIPTORS`: the log ratio of a squared scale to a variance.
    correlations
        Between the errors of one species' five targets.
    """

    processes: list[MonteCarloParameters]
    slopes: list[list[float]]
    correlations: list[list[float]]


class ThermalProcess(MonteCarloModel):
    """A process on the terms of `dftcal.model.thermal_terms`."""

    descriptor_names = THERMAL_DESCRIPTORS

    def compute_descriptors(self, counts: Counts) -> Floats:
        """Return the descriptors on which each species' residual variance depends."""
        return counts.descriptors


def select_target_terms(counts: Counts, target: int) -> Counts:
    """Return the terms for the `target` index. The entropy of a rigid DFT job is not corrected."""
    if target:
        return counts
    columns = [i for i, term in enumerate(counts.fragments) if term.family != BAND_FAMILY]
    return counts._replace(
        matrix=counts.matrix[:, columns], fragments=[counts.fragments[i] for i in columns]
    )


class ThermalCorrection(NamedTuple):
    """Corrections for distinct species, in kJ/(mol K). One without frequencies has zeros.

    Attributes
    ----------
    values, scales
        The five targets of each species, and the scales of their Student-t errors.
    target_correlations, species_correlations
        The correlations of those errors.
    mode_counts
        Each species' number of vibrations and torsions.
    """

    values: Floats
    scales: Floats
    target_correlations: Floats
    species_correlations: Floats
    mode_counts: Floats

    def compute_scale_matrix(self, temperature: float, **coefficients: float) -> Floats:
        """Return the joint scale matrix of a sum of ``enthalpy``, ``entropy`` and the like."""
        weights = sum(
            coefficient * compute_excess_weights(name, temperature)
            for name, coefficient in coefficients.items()
        )
        parts, max_temperature = self.scales * weights, TEMPERATURES[-1]
        ratio = max(temperature / max_temperature, 1)
        drifts = {
            "heat_capacity": ratio - 1,
            "enthalpy": max_temperature * (ratio - 1) ** 2 / 2,
            "entropy": ratio - 1 - np.log(ratio),
        }
        drift = (
            _DRIFT_PER_MODE
            / 1e3
            * self.mode_counts
            * sum(s * drifts[name] for name, s in coefficients.items())
        )
        sizes = np.sqrt(((parts @ self.target_correlations) * parts).sum(axis=1))
        return self.species_correlations * np.outer(sizes, sizes) + np.outer(drift, drift)


def predict_thermal_correction(
    species: Sequence[Species],
    gases: Sequence[FlexibleGas | None],
    saved: ThermalFile | None = None,
) -> ThermalCorrection:
    """Predict each gas's correction from `saved`, by default the bundled one."""
    saved, size = saved or load_packed(THERMAL_MODEL_FILE, ThermalFile), len(species)
    values, scales, correlations = (
        np.zeros((size, TARGET_COUNT)),
        np.zeros((size, TARGET_COUNT)),
        np.eye(size),
    )
    scales[:, 0] = _ATOM_SCALE
    gas_by_row = {row: gas for row, gas in enumerate(gases) if gas and species[row].atom_count > 1}
    if rows := list(gas_by_row):
        counts = count_terms([species[row] for row in rows], list(gas_by_row.values()))
        joint = np.zeros((len(rows), len(rows)))
        for target, (process, slopes) in enumerate(zip(saved.processes, saved.slopes, strict=True)):
            model, target_counts = ThermalProcess(process), select_target_terms(counts, target)
            matrix = model.compute_covariance(target_counts)
            values[rows, target], joint = model.predict_means(target_counts), joint + matrix
            scales[rows, target] = np.sqrt(np.diag(matrix) * np.exp(counts.descriptors @ slopes))
        correlations[np.ix_(rows, rows)] = joint / np.sqrt(np.outer(np.diag(joint), np.diag(joint)))
        scales[rows] *= np.array([[_get_scale_factor(gas)] for gas in gas_by_row.values()])
    mode_counts = np.array(
        [max(3 * molecule.atom_count - 6, molecule.atom_count - 1) for molecule in species]
    )
    return ThermalCorrection(
        values / 1e3, scales / 1e3, np.array(saved.correlations), correlations, mode_counts
    )


def _get_scale_factor(gas: FlexibleGas) -> float:
    level = gas.harmonic.level
    rung = classify_level(level and (level.geometry or level)).rung
    return _LOW_COST_FACTOR if rung in _LOW_COST_RUNGS else 1.0
