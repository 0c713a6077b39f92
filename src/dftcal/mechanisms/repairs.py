"""Which values of a species are replaced, and by what."""

from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.mechanisms.comparison import (
    CAPACITIES,
    Finding,
    Reference,
    evaluate_entry,
    get_classical_limit,
    sample_heat_capacity,
)
from dftcal.mechanisms.records import Entry
from dftcal.mechanisms.refitting import HeatCapacity, fit_heat_capacity, join_ranges, shift_thermo
from dftcal.thermo.excess import TEMPERATURES, compute_excess_weights
from dftcal.thermo.nasa import MAX_TEMPERATURE, Piecewise
from dftcal.thermo.protocol import Thermo

_QUANTITIES = ("enthalpy", "entropy", "heat_capacity")
_MIN_TRUSTED_RANGE = 700.0  # K; a Cp that fails below this is too little to extrapolate from


class Repair(NamedTuple):
    """A species' new functions, in its own model, and the names of what they replace."""

    thermo: Thermo
    quantities: tuple[str, ...]


def replace_entry(entry: Entry, reference: Reference) -> Repair:
    """Return a repair with reference values for all that a species' format can hold."""
    thermo = entry.thermo
    assert thermo
    if has_free_capacity := entry.free_columns != ():
        thermo = fit_heat_capacity(entry, _join_capacities(entry, reference, MAX_TEMPERATURE))
    shifts = reference.values[:2] - [thermo.enthalpy(), thermo.entropy()]
    return Repair(shift_thermo(thermo, *shifts), _QUANTITIES[: 2 + has_free_capacity])


def plan_repair(entry: Entry, finding: Finding, reference: Reference | None) -> Repair | None:
    """Return a species with only what is shown to be wrong replaced, or None if nothing is.

    `reference` is None unless the species' identity is certain.
    """
    if not entry.fields or not np.isfinite(finding.values).all():
        return None
    quantities = []
    thermo = entry.thermo
    if reference and reference.find_errors(finding)[CAPACITIES].any() and entry.free_columns != ():
        thermo = _correct_capacity(entry, finding, reference)
        quantities.append("heat_capacity")
    elif finding.faults:
        thermo = _rebuild_polynomials(entry, finding, reference)
        quantities.append("polynomials")
    if thermo is None or (
        quantities and evaluate_entry(entry._replace(thermo=thermo), None).faults
    ):
        # The fault stays. H and S can still be shifted, if the lowest range is valid.
        if finding.faults and finding.scores[CAPACITIES][0] > 1:
            return None
        thermo, quantities = entry.thermo, []
    if reference:
        refitted = evaluate_entry(entry._replace(thermo=thermo), reference)
        is_replaced = reference.find_errors(refitted)[:2]
        shifts = np.where(is_replaced, (reference.values - refitted.values)[:2], 0)
        thermo = shift_thermo(thermo, *shifts)
        is_changed = np.abs(refitted.values[:2] + shifts - finding.values[:2]) > [1e-3, 1e-6]
        quantities[:0] = [_QUANTITIES[index] for index in np.flatnonzero(is_changed)]
    return Repair(thermo, tuple(quantities)) if thermo and quantities else None


def _join_capacities(entry: Entry, reference: Reference, switch_temperature: float) -> HeatCapacity:
    """Return the reference Cp up to `switch_temperature`, with the entry's slope above it."""
    entry_capacity = _extract_valid_capacity(entry)

    def evaluate(temperatures: Floats) -> Floats:
        clipped = np.minimum(temperatures, switch_temperature)
        rise = entry_capacity(temperatures) - entry_capacity(clipped) if entry_capacity else 0
        return reference.thermo.heat_capacity(clipped) + rise

    return evaluate


def _correct_capacity(entry: Entry, finding: Finding, reference: Reference) -> Thermo | None:
    """Replace Cp at those temperatures at which the reference has evidence."""
    has_evidence = np.isfinite(reference.thresholds[CAPACITIES])
    entry_capacity = _extract_valid_capacity(entry)
    if has_evidence.all() or (entry_capacity is None and has_evidence[:-1].all()):
        # The entry's slope above the last reference value stays, unless its error is growing.
        growth = np.diff((finding.values - reference.values)[-2:])[0]
        is_diverging = finding.scores[-1] > 1 and abs(growth) > 2 * reference.widths[-1]
        switch_temperature = (
            MAX_TEMPERATURE if is_diverging or entry_capacity is None else TEMPERATURES[-1]
        )
        return fit_heat_capacity(entry, _join_capacities(entry, reference, switch_temperature))
    if entry_capacity is None:
        return None
    residuals = reference.values[CAPACITIES] - entry_capacity(np.array(TEMPERATURES))
    excess = np.r_[0, np.where(has_evidence & (finding.scores[CAPACITIES] > 0), residuals, 0)]
    return fit_heat_capacity(
        entry, lambda t: entry_capacity(t) + compute_excess_weights("heat_capacity", t) @ excess
    )


def _rebuild_polynomials(
    entry: Entry, finding: Finding, reference: Reference | None
) -> Thermo | None:
    """Make broken polynomials continuous and physical, from their own values."""
    thermo = entry.thermo
    if not isinstance(thermo, Piecewise) or entry.free_columns == ():
        return None
    joined = join_ranges(thermo)
    if evaluate_entry(entry._replace(thermo=joined), None).faults:
        target = _extract_valid_capacity(entry)
        return fit_heat_capacity(entry, target) if target else None
    if reference is None:
        return joined
    # Only constants of integration are wrong. A measurement can show in which range.
    options = [join_ranges(thermo, anchor) for anchor in range(len(thermo.terms))]
    candidates = np.array([[option.enthalpy(), option.entropy()] for option in options])
    distances = np.abs(candidates - reference.values[:2])
    entry_distances = np.abs(finding.values - reference.values)[:2]
    is_better = reference.is_measured[:2] & (entry_distances > reference.widths[:2])
    is_better &= distances.min(axis=0) < entry_distances / 2
    best = candidates[distances.argmin(axis=0), [0, 1]]
    return joined.shift_values(*np.where(is_better, best - finding.values[:2], 0))


def _interpolate_capacity(thermo: Thermo, low: float, high: float) -> HeatCapacity | None:
    """Return `thermo`'s Cp, interpolated in ln T from `low` to the range that starts at `high`."""
    ends = thermo.heat_capacity(np.array([low, high + 1e-6]))

    def evaluate(temperatures: Floats) -> Floats:
        interpolated = np.interp(np.log(temperatures), np.log([low, high]), ends)
        is_interpolated = (temperatures > low) & (temperatures <= high)
        return np.where(is_interpolated, interpolated, thermo.heat_capacity(temperatures))

    return evaluate if ends[0] < ends[1] else None


def _extract_valid_capacity(entry: Entry) -> HeatCapacity | None:
    """Return the entry's own Cp, with any impossible part interpolated or extrapolated."""
    thermo = entry.thermo
    assert thermo
    temperatures, capacities, is_impossible = sample_heat_capacity(entry)
    if not is_impossible.any():
        return thermo.heat_capacity
    if (
        len(entry.limits) > 2
        and temperatures[is_impossible].max() <= entry.limits[1] < temperatures[-1]
    ):
        return (
            None
            if is_impossible[0]
            else _interpolate_capacity(thermo, temperatures[0], entry.limits[1])
        )
    limit = get_classical_limit(entry)
    failure = int(is_impossible.argmax())
    # A polynomial has left the data before it is impossible: at its peak, or at the limit.
    trusted = np.where(capacities[:failure] < limit, capacities[:failure], 0)
    start = temperatures[trusted.argmax()] if failure else 0
    for temperature in entry.limits[1:-1]:  # or at a breakpoint, if Cp jumps there
        below, above = thermo.heat_capacity(np.array([temperature, temperature + 1e-6]))
        if temperature < temperatures[failure] and abs(above - below) > 0.02 * abs(below):
            start = min(start, temperature)
    if start < _MIN_TRUSTED_RANGE or sum(entry.atoms.values()) < 2:
        return None

    def evaluate(temperatures: Floats) -> Floats:
        clipped = np.minimum(temperatures, start)
        return limit - (limit - thermo.heat_capacity(clipped)) * (clipped / temperatures) ** 1.2

    return evaluate
