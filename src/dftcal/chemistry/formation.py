"""Formation enthalpies and Gibbs energies at any temperature, in kJ/mol, with their intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dftcal.chemistry.advice import list_estimate_notes
from dftcal.chemistry.correcting import Outcome
from dftcal.chemistry.estimates import Estimate, explain_estimates
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry, Quantity
from dftcal.core.arguments import check_confidence
from dftcal.core.errors import InputError
from dftcal.core.sample import Refusal, try_step
from dftcal.core.units import STANDARD_TEMPERATURE
from dftcal.fragments.terms import FragmentTerm
from dftcal.inference.student import VARIANCE_RATIO, compute_half_width, compute_quantile
from dftcal.model.budget import Component, VarianceComponent, list_components
from dftcal.thermo.formation import compute_atomization_enthalpy, compute_element_thermo
from dftcal.thermo.ideal_gas import check_conditions
from dftcal.thermo.protocol import AnchoredThermo
from dftcal.thermo.reference_gases import find_reference_phase

_QUANTITIES: tuple[Quantity, ...] = ("enthalpy", "entropy", "gibbs", "heat_capacity")
_ATOMIZATION_TERM_LABEL = "from the atomization route to the correction's offsets"


@dataclass(frozen=True)
class Conditions:
    """In K and bar, and the fraction of intervals that should contain the true value."""

    temperature: float = STANDARD_TEMPERATURE
    pressure: float = 1.0
    confidence_level: float = 0.95

    def __post_init__(self) -> None:
        check_confidence(self.confidence_level)
        check_conditions(self.temperature, self.pressure)


class Value(NamedTuple):
    """A raw value, which may be NaN, the corrected one, and the half-width of its interval."""

    raw: float
    corrected: float
    half_width: float


class Formation(NamedTuple):
    """A species' ΔfH, and where it has frequencies its ΔfG, and its S and Cp in kJ/(mol K).

    `terms`, if requested, sum to the correction of the enthalpy, and `budget` to its variance.
    """

    estimate: Estimate
    enthalpy: Value
    entropy: Value | None
    gibbs: Value | None
    heat_capacity: Value | None
    terms: list[FragmentTerm] | None
    notes: list[str]
    budget: list[VarianceComponent] | None = None


def compute_formations(
    outcomes: Sequence[Outcome], conditions: Conditions, explain: bool = False
) -> list[Formation | Refusal]:
    """Return the formation values of each estimate, from the elements in their reference states."""
    estimates = [outcome for outcome in outcomes if isinstance(outcome, Estimate)]
    terms = iter(explain_estimates(estimates) if explain else [None] * len(estimates))
    student, normal = np.reshape([estimate.variances for estimate in estimates], (-1, 2)).T
    widths = iter(compute_half_width(student, normal, conditions.confidence_level).tolist())
    thermal = iter(
        _compute_thermal_functions([estimate for estimate in estimates if estimate.gas], conditions)
    )

    def build_next_formation(estimate: Estimate) -> Formation:
        width, species_terms = next(widths), next(terms)
        functions = next(thermal) if estimate.gas else None
        result = _build_formation(estimate, conditions, width, functions, species_terms)
        if not explain:
            return result
        total_width, quantile = (
            result.enthalpy.half_width,
            compute_quantile(conditions.confidence_level),
        )
        budget = (
            list_variances(estimate, (total_width**2 - width**2) / quantile**2)
            if total_width
            else []
        )
        return result._replace(budget=budget)

    return [try_step(build_next_formation, outcome) for outcome in outcomes]


def list_variances(estimate: Estimate, heat_content: float = 0.0) -> list[VarianceComponent]:
    """Return the components of a formation enthalpy's interval, the largest first.

    `heat_content` is the squared scale that a temperature other than 298.15 K adds.
    """
    budget = {
        **({} if estimate.measured else estimate.budget),
        Component.HEAT_CONTENT: heat_content,
    }
    variances = {component: VARIANCE_RATIO * value for component, value in budget.items()}
    variances[Component.MEASUREMENT] = estimate.variances[1]
    return list_components(variances)


def _compute_thermal_functions(
    estimates: list[Estimate], conditions: Conditions
) -> list[tuple[AnchoredThermo, list[float]]]:
    """Return each species' corrected functions, and the half-widths of its `_QUANTITIES`."""
    if not estimates:
        return []
    species = JointThermochemistry(estimates, conditions.temperature, conditions.pressure)
    widths = [
        species.compute_half_widths(name, conditions.confidence_level) for name in _QUANTITIES
    ]
    return list(zip(species.thermo, np.transpose(widths).tolist(), strict=True))


def _build_formation(
    estimate: Estimate,
    conditions: Conditions,
    width: float,
    thermal: tuple[AnchoredThermo, list[float]] | None,
    terms: list[FragmentTerm] | None,
) -> Formation:
    temperature, pressure = conditions.temperature, conditions.pressure
    raw, notes = estimate.raw, [*estimate.list_caveats(), *list_estimate_notes(estimate)]
    estimate.check_temperature(temperature)
    if (job := estimate.sample.job) and estimate.sample.atom_offsets:
        raw = compute_atomization_enthalpy(job, estimate.sample.atom_offsets)
        terms = terms and [FragmentTerm(_ATOMIZATION_TERM_LABEL, 1, estimate.raw - raw), *terms]
    enthalpy, entropy, gibbs, capacity = Value(raw, estimate.corrected, width), None, None, None
    if thermal:
        functions, (width, entropy_width, gibbs_width, capacity_width) = thermal
        raw_and_corrected = AnchoredThermo(estimate.gas, raw), functions
        entropies = np.array(
            [thermo.entropy(temperature, pressure) for thermo in raw_and_corrected]
        )
        entropy = Value._make([*entropies.tolist(), entropy_width])
        capacities = [float(thermo.heat_capacity(temperature)) for thermo in raw_and_corrected]
        capacity = Value._make([*capacities, capacity_width])
        try:
            element_heat_content, element_entropy = compute_element_thermo(
                estimate.species.composition, temperature, pressure
            )
        except InputError as error:
            if temperature != STANDARD_TEMPERATURE:
                raise
            notes.append(f"There is no Gibbs energy. {error}")
        else:
            enthalpies = (
                np.array([thermo.enthalpy(temperature) for thermo in raw_and_corrected])
                - element_heat_content
            )
            gibbs_energies = enthalpies - temperature * (entropies - element_entropy)
            enthalpy = Value._make([*enthalpies.tolist(), width])
            gibbs = Value._make([*gibbs_energies.tolist(), gibbs_width])
    notes += _list_raw_notes(estimate)
    if find_reference_phase(estimate.species, temperature):
        enthalpy, gibbs = Value(enthalpy.raw, 0.0, 0.0), gibbs and Value(gibbs.raw, 0.0, 0.0)
        terms = terms and [FragmentTerm("an element in its reference state", 1, -enthalpy.raw)]
        notes.append("An element in its reference state is exactly zero.")
    elif estimate.measured:
        notes.append(f"A free atom gets its measured value ({estimate.measured.source}).")
    terms = None if math.isnan(raw) else terms
    return Formation(estimate, enthalpy, entropy, gibbs, capacity, terms, notes)


def _list_raw_notes(estimate: Estimate) -> list[str]:
    """Return notes on how the job was read, and what the raw value is."""
    job, convention = estimate.sample.job, estimate.correction.recipe
    notes = list(job.notes) if job else [convention.table_note] if convention.table_note else []
    if estimate.sample.atom_offsets:
        return [*notes, "Raw is by the atomization route, from your atom jobs."]
    if estimate.input_quantity == "formation-enthalpy":
        return notes
    route = (
        "by the atomization route"
        if convention.atomization
        else "on the correction's own element offsets"
    )
    return [*notes, f"Raw is {route}."]
