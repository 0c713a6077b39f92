"""Corrected reaction enthalpies, Gibbs energies and equilibrium constants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from dftcal.api.model_io import Models, load_species_corrections
from dftcal.chemistry.advice import suggest_interval_narrowing
from dftcal.chemistry.equations import list_equations, resolve_stoichiometry
from dftcal.chemistry.estimates import POOLING, Estimate
from dftcal.chemistry.formation import Conditions
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.arguments import wrap_public
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.results import OPTIONAL, Results, compute_interval
from dftcal.core.units import GAS_CONSTANT, KJ_PER_MOL, STANDARD_TEMPERATURE, parse_unit
from dftcal.fragments.terms import FragmentTerm
from dftcal.inputs.results import apply_stated_level, read_results
from dftcal.model.budget import VarianceComponent
from dftcal.model.schema import parse_quantity
from dftcal.readers.tables.rows import Layout
from dftcal.readers.tables.sheets import Where

CHEMICAL_ACCURACY = 4.184  # kJ/mol
_Members = dict[Estimate, Fraction]


@dataclass(slots=True, kw_only=True)
class ReactionValue:
    """One reaction. Energies are in `unit`, and the entropy in J/(mol K).

    Attributes
    ----------
    raw, correction, corrected, uncertainty, lower, upper
        ΔrH, with the half-width and ends of its interval.
    raw_trusted
        ``yes`` if the whole interval is within 1 kcal/mol of the raw value; ``no`` if the raw
        value is outside the interval; otherwise ``unclear``.
    gibbs_raw, gibbs, k_raw, k
        ΔrG and the equilibrium constant, with their intervals, if all species have frequencies.
    species
        What each term of the equation was taken to be, and the source of its enthalpy.
    cancelled, remaining
        The fragments that are equal on both sides, and the terms that sum to `correction`.
    uncertainty_budget, gibbs_uncertainty_budget
        With `explain`, the components of the intervals of ΔrH and ΔrG.
    """

    reaction: str
    level: str = ""
    raw: float | None = None
    correction: float | None = None
    corrected: float | None = None
    uncertainty: float | None = None
    lower: float | None = None
    upper: float | None = None
    unit: str
    status: str = "refused"
    message: str = ""
    raw_trusted: str = ""
    temperature: float
    entropy: float | None = None
    gibbs_raw: float | None = None
    gibbs: float | None = None
    gibbs_uncertainty: float | None = None
    gibbs_lower: float | None = None
    gibbs_upper: float | None = None
    k_raw: float | None = None
    k: float | None = None
    k_lower: float | None = None
    k_upper: float | None = None
    log10_k: float | None = None
    species: list[str] | None = None
    cancelled: list[str] | None = None
    remaining: list[FragmentTerm] | None = None
    uncertainty_budget: list[VarianceComponent] | None = field(default=None, metadata=OPTIONAL)
    gibbs_uncertainty_budget: list[VarianceComponent] | None = field(
        default=None, metadata=OPTIONAL
    )


class Reactions(Results[ReactionValue]):
    """One `ReactionValue` for each equation.

    Attributes
    ----------
    species
        The `JointThermochemistry` of every species used, with their covariance and samples; None
        if no equation could be done.
    stoichiometry
        Of shape (equations, species); NaN for a refused equation. ``samples @ stoichiometry.T``
        gives joint samples of the reactions.
    """

    species: JointThermochemistry | None = None
    stoichiometry: np.ndarray


@wrap_public
def reaction(
    equations: PathLike | Sequence[str],
    inputs: Any,
    model: Models = None,
    *,
    temperature: float = STANDARD_TEMPERATURE,
    pressure: float = 1.0,
    prefer_experiment: bool = True,
    calculated: str = "calculated",
    input_unit: str | None = None,
    where: Where | None = None,
    level: str | None = None,
    quantity: str | None = None,
    unit: str = "kJ/mol",
    confidence_level: float = 0.95,
    explain: bool = False,
) -> Reactions:
    """Correct reactions among the molecules of the inputs.

    Parameters
    ----------
    equations
        An equation such as ``"CO2 + H2 -> CO + H2O"``, a list of them, or a file with one on each
        line. A species is given by its name, formula or SMILES. A name means that input's
        conformer, and the others mean the lowest.
    temperature, pressure
        In K and bar. The pressure is that of the standard state, to which K refers.
    prefer_experiment
        Whether to take a well-measured formation enthalpy where there is one. If not, only
        free atoms and the elements in their reference states are not predictions.
    explain
        Whether to list the components of each interval.
    inputs, model, calculated, input_unit, where, level, quantity, unit, confidence_level
        As for `dftcal.correct`.

    Examples
    --------
    >>> values = {"C=C": 52.0, "[H][H]": -1.0, "CC": -83.0}
    >>> (row,) = reaction("C2H4 + H2 -> C2H6", values, "ppe1694-g4", input_unit="kJ/mol")
    >>> row.raw, row.lower < -136.3 < row.upper
    (-134.0, True)
    """
    unit, conditions = parse_unit(unit), Conditions(temperature, pressure, confidence_level)
    texts, corrections = list_equations(equations), load_species_corrections(model)
    samples = read_results(inputs, Layout(calculated, input_unit, where))
    registry = SpeciesRegistry(
        apply_stated_level(samples, level, quantity and parse_quantity(quantity)),
        corrections,
        prefer_experiment,
    )
    rows, members = Reactions(), dict[int, _Members]()
    for index, (text, origin) in enumerate(texts):
        rows.append(ReactionValue(reaction=text, unit=unit, temperature=temperature))
        try:
            members[index] = resolve_stoichiometry(text, registry, temperature)
        except InputError as error:
            rows[-1].message = f"{origin}{error}"

    estimates = list(
        dict.fromkeys(estimate for coefficients in members.values() for estimate in coefficients)
    )
    column_indices = {estimate: index for index, estimate in enumerate(estimates)}
    rows.stoichiometry = np.full((len(rows), len(estimates)), np.nan)
    for index, coefficients in members.items():
        rows.stoichiometry[index] = 0
        rows.stoichiometry[index, [column_indices[estimate] for estimate in coefficients]] = list(
            coefficients.values()
        )
    if estimates:
        rows.species = JointThermochemistry(estimates, temperature, pressure)
        valid_rows = [rows[index] for index in members]
        amounts = rows.stoichiometry[list(members)]
        _add_values(valid_rows, rows.species, amounts, conditions.confidence_level)
        if explain:
            _add_budgets(valid_rows, rows.species, amounts)
        terms = dict(zip(estimates, rows.species.explain_corrections(), strict=True))
        for row, coefficients in zip(valid_rows, members.values(), strict=True):
            _add_explanation(row, coefficients, terms)
    return rows


def _add_values(
    rows: list[ReactionValue],
    species: JointThermochemistry,
    amounts: np.ndarray,
    confidence_level: float,
) -> None:
    def compute_changes(values: np.ndarray) -> list[float]:
        is_defined = np.abs(amounts) @ np.isnan(values) == 0
        return np.where(is_defined, amounts @ np.nan_to_num(values), np.nan).tolist()

    raw_changes = {name: compute_changes(values) for name, values in species.raw_values.items()}
    corrected_changes = {name: compute_changes(values) for name, values in species.values.items()}
    half_widths = species.compute_half_widths("enthalpy", confidence_level, amounts).tolist()
    gibbs_half_widths = species.compute_half_widths("gibbs", confidence_level, amounts).tolist()
    thermal_energy = GAS_CONSTANT * species.temperature
    for i, row in enumerate(rows):
        unit_size = KJ_PER_MOL[row.unit]
        shift = corrected_changes["enthalpy"][i] - raw_changes["enthalpy"][i]
        row.corrected, row.uncertainty, row.lower, row.upper = compute_interval(
            corrected_changes["enthalpy"][i], half_widths[i], unit_size
        )
        if not math.isnan(shift):
            row.raw, row.correction = raw_changes["enthalpy"][i] / unit_size, shift / unit_size
            row.raw_trusted = "no" if abs(shift) > half_widths[i] else "unclear"
        if abs(shift) + half_widths[i] <= CHEMICAL_ACCURACY:
            row.raw_trusted = "yes"
        gibbs, half_width = corrected_changes["gibbs"][i], gibbs_half_widths[i]
        if not math.isnan(gibbs):
            row.entropy = 1000 * corrected_changes["entropy"][i]
            row.gibbs_raw = (
                None if math.isnan(raw_changes["gibbs"][i]) else raw_changes["gibbs"][i] / unit_size
            )
            row.gibbs, row.gibbs_uncertainty, row.gibbs_lower, row.gibbs_upper = compute_interval(
                gibbs, half_width, unit_size
            )
            row.log10_k = -gibbs / thermal_energy / math.log(10)
            row.k_raw, row.k, row.k_lower, row.k_upper = (
                math.exp(-value / thermal_energy) if abs(value) < 700 * thermal_energy else None
                for value in (
                    raw_changes["gibbs"][i],
                    gibbs,
                    gibbs + half_width,
                    gibbs - half_width,
                )
            )


def _add_budgets(
    rows: list[ReactionValue], species: JointThermochemistry, amounts: np.ndarray
) -> None:
    budgets = species.list_variances("enthalpy", amounts), species.list_variances("gibbs", amounts)
    for row, enthalpy, gibbs in zip(rows, *budgets, strict=True):
        unit_size = KJ_PER_MOL[row.unit]
        row.uncertainty_budget = [component.convert_unit(unit_size) for component in enthalpy]
        if row.gibbs is not None:
            row.gibbs_uncertainty_budget = [
                component.convert_unit(unit_size) for component in gibbs
            ]


def _add_explanation(
    row: ReactionValue, members: _Members, terms: dict[Estimate, list[FragmentTerm]]
) -> None:
    """Fill in the species, cancelled and remaining fragments, status and message of `row`."""
    net_terms: dict[str, np.ndarray] = {}
    for estimate, amount in members.items():
        for name, number, contribution in terms[estimate] if amount else ():
            net_terms[name] = net_terms.get(name, 0) + float(amount) * np.array(
                [number, contribution / KJ_PER_MOL[row.unit]]
            )
    cancelled_names = [
        name for name, (number, _) in net_terms.items() if abs(number) < 1e-9 and name != POOLING
    ]
    row.cancelled = [name for name in cancelled_names if not name.endswith(" atom")]
    row.remaining = [
        FragmentTerm(name, *values.tolist())
        for name, values in net_terms.items()
        if name not in cancelled_names
    ]
    if abs(remainder := float(sum(net_terms[name][1] for name in cancelled_names))) > 1e-9:
        row.remaining.append(FragmentTerm("equal fragments in other surroundings", 0, remainder))
    row.remaining.sort(key=lambda term: -abs(term.contribution))
    row.remaining = [] if row.raw is None else row.remaining

    row.level = max(
        (estimate.level * bool(estimate.input_quantity) for estimate in members), key=len
    )  # the fullest
    row.species = [
        f"{estimate.name} ({estimate.species.label}) x{float(amount):+g}: {estimate.source}"
        for estimate, amount in members.items()
    ]
    notes = [
        note
        for estimate, amount in members.items()
        if amount
        for note in estimate.list_caveats(include_name=True)
    ]
    if first_estimated := next(
        (estimate for estimate, n in members.items() if n and estimate.is_estimated), None
    ):
        notes += [
            f"No correction is fitted for {row.level}, so it is estimated.",
            suggest_interval_narrowing(first_estimated.sample),
        ]
    if row.gibbs is None:
        notes.append("ΔrG and K need frequencies for every species.")
    if uncomputed := [estimate.name for estimate in members if math.isnan(estimate.raw)]:
        notes.append(f"There are no raw values, for lack of a job for {', '.join(uncomputed)}.")
    elif row.raw is None:
        notes.append("So does the raw ΔrH, for the zero-point energy.")
    statuses = {estimate.status for estimate, amount in members.items() if amount}
    row.status = next(
        (status for status in ("suspect", "estimated", "extrapolated") if status in statuses), "ok"
    )
    row.message = " ".join(notes)
