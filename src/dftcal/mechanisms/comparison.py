"""Comparing a mechanism's thermochemistry with reference values, in kJ/mol and kJ/(mol K)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dftcal.chemistry.estimates import EXACT, Estimate
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.chemistry.known_species import find_precise_measurement
from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.inference.student import QUANTILE_95, compute_quantile
from dftcal.mechanisms.records import Entry
from dftcal.thermo.excess import TEMPERATURES, ExcessThermo
from dftcal.thermo.measured_thermal import find_measured_thermal
from dftcal.thermo.protocol import AnchoredThermo, Thermo

# What is compared: H and S at 298.15 K, and Cp at each of `TEMPERATURES`.
CAPACITIES = slice(2, None)
# The scatter between reliable tables, which is added to the reference half-widths.
TABLE_SCATTER = np.array([3.0, 3e-3, *[2e-3] * len(TEMPERATURES)])
# The 99% half-width over the 95% one.
_STRICT_FACTOR = compute_quantile(0.99) / QUANTILE_95
# A jump at a breakpoint, in Cp, H and S, that is more than the rounding of the coefficients.
_JUMP_TOLERANCES = np.array([1e-3, 0.5, 1e-3])
_RELATIVE_JUMP_TOLERANCE = 0.02
_MAX_CHECKED_TEMPERATURE = 3000.0
_MAX_EXTRAPOLATION = 60.0  # K, from a species' range to 298.15 K


class Reference(NamedTuple):
    """The reference functions for a species, and the six compared values with their half-widths.

    Attributes
    ----------
    is_measured
        Which of the values are measurements.
    thresholds
        The score above which each value replaces a mechanism's. It is infinite for an estimate.
    source
        Where the enthalpy is from.
    raw_values
        For a tabulated S or Cp, the uncorrected calculation's, which is independent of that table.
    """

    thermo: Thermo
    values: Floats
    widths: Floats
    is_measured: np.ndarray
    thresholds: Floats
    source: str
    raw_values: Floats

    def find_errors(self, finding: "Finding") -> np.ndarray:
        """Return a mask of the values in `finding` that are shown to be wrong."""
        distances = np.abs(np.array([finding.values, self.values]) - self.raw_values)
        return (finding.scores > self.thresholds) & (distances[0] > distances[1])


class Finding(NamedTuple):
    """A species' six values in the mechanism, their scaled residuals, and its faults."""

    values: Floats
    scores: Floats
    jumps: list[str]
    range_faults: list[str]

    @property
    def faults(self) -> list[str]:
        """What is wrong with the functions themselves."""
        return [*self.range_faults, *self.jumps]


def evaluate_compared_values(thermo: Thermo) -> Floats:
    """Return the six values that are compared, with the entropy at 1 bar."""
    return np.r_[thermo.enthalpy(), thermo.entropy(), thermo.heat_capacity(TEMPERATURES)]


def create_references(
    species: JointThermochemistry, is_user_job: Sequence[bool], confidence_level: float
) -> list[Reference]:
    """Return the reference values of each species of an ensemble."""
    widths = [
        species.compute_half_widths(name, confidence_level) for name in ("enthalpy", "entropy")
    ]
    widths += [
        species.at(t).compute_half_widths("heat_capacity", confidence_level) for t in TEMPERATURES
    ]
    return list(
        map(
            _create_reference,
            species.estimates,
            species.thermo,
            species.gases,
            np.transpose(widths),
            is_user_job,
        )
    )


def _create_reference(
    estimate: Estimate, thermo: Thermo, gas: Thermo | None, widths: Floats, is_user_job: bool
) -> Reference:
    known = None if estimate.measured or estimate.conflict else estimate.known_measurement
    thermal, thermal_widths = find_measured_thermal(estimate.species)
    predicted = evaluate_compared_values(thermo)
    residuals = np.r_[known.enthalpy if known else np.nan, thermal] - predicted
    # The tables have outliers, such as ketene's entropy without its symmetry number. So a
    # measurement's half-width is at least its residual from the predicted value.
    measured_widths = np.hypot(np.r_[known.uncertainty if known else 0, thermal_widths], residuals)
    is_measured = np.abs(residuals) < widths
    source = f"experiment ({known.source})" if known and is_measured[0] else estimate.source
    shifts = np.where(is_measured, residuals, 0)
    thermo = AnchoredThermo(ExcessThermo(thermo, shifts[1:]), predicted[0] + shifts[0])
    widths = np.where(is_measured, np.fmin(measured_widths, widths), widths)
    thresholds = np.where(is_measured, 1.0, np.inf)
    if estimate.species.multiplicity > 1 and estimate.species.atom_count > 4:
        thresholds[1:] = np.inf  # the tables' S and Cp of such radicals are themselves estimates
    # These measurements are too uncertain to be `estimate.measured`, or state no uncertainty.
    thresholds[:2] *= _STRICT_FACTOR
    is_table_value = is_measured & [False, *[True] * len(thermal)]
    if is_user_job and not estimate.unseen:
        from_job = slice(1) if estimate.borrowed else slice(None)
        thresholds[from_job] = np.minimum(thresholds[from_job], _STRICT_FACTOR)
    # A stereoisomer may carry another's measurement, plus a computed difference.
    if estimate.measured and find_precise_measurement(estimate.species):
        is_tabulated = estimate.measured is EXACT or estimate.species.atom_count == 1
        exact = slice(None) if is_tabulated else slice(1)
        is_measured[exact] = True
        thresholds[exact] = 1.0
        is_table_value[exact] = False
    values = evaluate_compared_values(thermo)
    raw_values = np.where(is_table_value, evaluate_compared_values(gas), values) if gas else values
    return Reference(thermo, values, widths, is_measured, thresholds, source, raw_values)


def contains_standard_temperature(entry: Entry) -> bool:
    """Return whether a species' range reaches 298.15 K, or nearly so."""
    nearest = np.clip(STANDARD_TEMPERATURE, entry.limits[0], entry.limits[-1])
    return bool(abs(nearest - STANDARD_TEMPERATURE) <= _MAX_EXTRAPOLATION)


def evaluate_entry(entry: Entry, reference: Reference | None, is_gas: bool = True) -> Finding:
    """Compare a species with `reference`, if there is one, and check its functions."""
    assert entry.thermo
    with np.errstate(all="ignore"):
        values = evaluate_compared_values(entry.thermo)
        jumps = list(_find_jumps(entry))
        range_faults = list(_find_range_faults(entry)) if is_gas else []
    scores = np.zeros(len(values))
    if reference:
        tolerances = np.hypot(reference.widths, TABLE_SCATTER)
        scores = np.nan_to_num(np.abs(values - reference.values) / tolerances)
        scores[:2] *= contains_standard_temperature(entry)
        is_inside = np.less_equal(entry.limits[0] - 2, TEMPERATURES)
        is_inside &= np.less_equal(TEMPERATURES, entry.limits[-1])
        # The worst of four heat capacities counts, so each must be farther out.
        scores[CAPACITIES] *= is_inside / _STRICT_FACTOR
    return Finding(values, scores, jumps, range_faults)


def get_classical_limit(entry: Entry) -> float:
    """Return the largest Cp that a harmonic molecule with the entry's atom count can have."""
    return GAS_CONSTANT * max(3 * sum(entry.atoms.values()) - 1.5, 3.5)


def sample_heat_capacity(entry: Entry) -> tuple[Floats, Floats, np.ndarray]:
    """Return temperatures up to 3,000 K, Cp at each, and whether no gas can have that Cp."""
    assert entry.thermo
    checked_range = [STANDARD_TEMPERATURE, _MAX_CHECKED_TEMPERATURE]
    low, high = np.clip(checked_range, entry.limits[0], entry.limits[-1])
    temperatures = np.linspace(low, high, 60)
    capacities = entry.thermo.heat_capacity(temperatures)
    is_too_high = (capacities > 1.25 * get_classical_limit(entry)) & bool(entry.atoms)
    return temperatures, capacities, is_too_high | (capacities < 2.4 * GAS_CONSTANT)


def _find_range_faults(entry: Entry) -> Iterator[str]:
    assert entry.thermo
    temperatures, capacities, is_impossible = sample_heat_capacity(entry)
    if not np.isfinite([*capacities, entry.thermo.enthalpy(), entry.thermo.entropy()]).all():
        yield "A coefficient is not a number."
    elif is_impossible.any():
        index = is_impossible.argmax()
        is_low = capacities[index] < 2.5 * GAS_CONSTANT
        cause = "below that of an atom" if is_low else "far above the classical limit"
        capacity = 1e3 * capacities[index]
        yield f"Its Cp is {capacity:,.0f} J/(mol K) at {temperatures[index]:.0f} K, {cause}."


def _find_jumps(entry: Entry) -> Iterator[str]:
    thermo = entry.thermo
    assert thermo
    for temperature in entry.limits[1:-1]:
        sides = np.array([temperature - 1e-6, temperature + 1e-6])
        values = thermo.heat_capacity(sides), thermo.enthalpy(sides), thermo.entropy(sides)
        jumps = np.diff(values).ravel()
        tolerances = np.maximum(
            _JUMP_TOLERANCES, [_RELATIVE_JUMP_TOLERANCE * abs(values[0][0]), 0, 0]
        )
        templates = "Cp by {:.1f} J/(mol K)", "H by {:.1f} kJ/mol", "S by {:.1f} J/(mol K)"
        parts = zip(templates, jumps * [1e3, 1, 1e3], np.abs(jumps) > tolerances, strict=True)
        if texts := [template.format(size) for template, size, is_large in parts if is_large]:
            yield f"It jumps at {temperature:g} K: {', '.join(texts)}."
