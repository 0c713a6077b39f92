"""Rate coefficients from corrected barriers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dftcal.api.model_io import Models, load_species_corrections
from dftcal.chemistry.equations import list_equations
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.arguments import check_confidence, wrap_public
from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.results import OPTIONAL, Results
from dftcal.core.sample import SampleKind, split_by_kind
from dftcal.core.units import GAS_CONSTANT, KJ_PER_MOL, parse_unit
from dftcal.fragments.identity import compute_identity
from dftcal.inference.student import DEGREES_OF_FREEDOM
from dftcal.inputs.results import read_results
from dftcal.kinetics.arrhenius import Arrhenius, fit_arrhenius
from dftcal.kinetics.barrier_terms import KNOWN_ELEMENTS
from dftcal.kinetics.barriers import BARRIERS, BarrierFile, BarrierModel
from dftcal.kinetics.elementary import (
    ElementaryStep,
    find_all_steps,
    find_requested_steps,
)
from dftcal.kinetics.rates import Rate
from dftcal.kinetics.reaction_files import UNITS, ReactionEntry, format_mechanism_files
from dftcal.kinetics.saddles import Saddle
from dftcal.model.budget import VarianceComponent
from dftcal.model.store import load_packed
from dftcal.thermo.ideal_gas import check_conditions
from dftcal.writers.entries import build_thermo_entries
from dftcal.writers.names import NamesLike, assign_export_names, parse_user_names
from dftcal.writers.polynomials import PRESSURES

TEMPERATURES = (300.0, 500.0, 1000.0, 1500.0, 2000.0)
_MIN_TEMPERATURE = 100.0  # K: below it, tunnelling along one coordinate means little


@dataclass(slots=True, kw_only=True)
class RateValue:
    """One reaction at one temperature in K, in the high-pressure limit.

    Attributes
    ----------
    barrier_raw, barrier, barrier_uncertainty
        At 0 K with the zero-point energies, in `unit`. Of several saddle points, the lowest.
    k_raw, k, k_lower, k_upper
        In `k_unit`, with tunnelling. The raw one is from the raw energies and harmonic modes.
    status
        ``ok``, or ``estimated`` if the barrier's correction is borrowed from other levels, or
        ``extrapolated``, ``suspect`` or ``refused``.
    tunnelling
        Eckart's factor in `k`.
    uncertainty_budget
        With `explain`, the components of the interval of ln k.
    """

    reaction: str
    temperature: float | None = None
    barrier_raw: float | None = None
    barrier: float | None = None
    barrier_uncertainty: float | None = None
    k_raw: float | None = None
    k: float | None = None
    k_lower: float | None = None
    k_upper: float | None = None
    k_unit: str = ""
    status: str = "refused"
    message: str = ""
    tunnelling: float | None = None
    unit: str
    level: str = ""
    uncertainty_budget: list[VarianceComponent] | None = field(default=None, metadata=OPTIONAL)


class Rates(Results[RateValue]):
    """One `RateValue` for each reaction and temperature.

    Attributes
    ----------
    reactions
        The `Rate` of each equation that has one.
    species
        The `JointThermochemistry` of their species, if any.
    """

    def __init__(
        self, registry: SpeciesRegistry, temperatures: list[float], confidence_level: float
    ) -> None:
        super().__init__()
        self.reactions: dict[str, Rate] = {}
        self.species: JointThermochemistry | None = None
        self.confidence_level, self._registry = confidence_level, registry
        self.temperature_range = (
            min(*temperatures, TEMPERATURES[0]),
            max(*temperatures, TEMPERATURES[-1]),
        )

    @cached_property
    def fits(self) -> dict[str, Arrhenius]:
        """Each reaction's modified Arrhenius fit, from 300 to 2,000 K and any temperature asked."""
        temperatures = np.geomspace(*self.temperature_range, 40)
        return {
            text: fit_arrhenius(temperatures, r.compute_log_rate(temperatures))
            for text, r in self.reactions.items()
        }

    def sample(self, size: int, temperature: float, seed: int = 0) -> Floats:
        """Draw k of shape (size, reactions).

        It goes with ``species.at(temperature).sample(size, "gibbs", seed)``, from which K follows.
        """
        species, columns = self._require_species().at(temperature), []
        gibbs_shifts = species.sample(size, "gibbs", seed) - species.values["gibbs"]
        for rate_model in self.reactions.values():
            # The two directions of one reaction share their saddle point, and so its error.
            rng = np.random.default_rng(
                [seed, round(abs(rate_model.lowest.gas.harmonic.energy) * 1e3)]
            )
            budget, gibbs_sensitivity = rate_model.compute_error_components(temperature)
            scale = math.sqrt(sum(budget.values()))
            independent_errors = scale * rng.standard_t(DEGREES_OF_FREEDOM, size)
            correlated_errors = (
                gibbs_sensitivity
                * (gibbs_shifts @ rate_model.amounts)
                / (GAS_CONSTANT * temperature)
            )
            columns.append(
                rate_model.compute_log_rate(np.array([temperature]))
                + independent_errors
                - correlated_errors
            )
        return np.exp(np.minimum(np.transpose(columns), 700))

    def files(self, to: str, names: NamesLike | None = None) -> dict[str, str]:
        """Return a mechanism for ``cantera``, ``chemkin`` or ``rmg``: each file's name and text."""
        if (to := to.casefold()) not in PRESSURES:
            raise InputError(f"'{to}' is not a format for rates. Use {', '.join(PRESSURES)}.")
        species = self._require_species()
        estimates = {compute_identity(estimate.species): estimate for estimate in species.estimates}
        if len(estimates) < len(species.estimates):
            raise InputError("A species is there at two levels. Export each level on its own.")
        labels = assign_export_names(estimates, parse_user_names(names, self._registry), to)
        label_by_estimate = dict(zip(species.estimates, labels, strict=True))
        entries: dict[object, ReactionEntry] = {}
        for text, rate_model in self.reactions.items():
            fit, half_width = (
                self.fits[text],
                rate_model.compute_log_half_width(1000.0, self.confidence_level),
            )
            note = (
                f"dftcal, from {rate_model.lowest.gas.harmonic.level}; high-pressure limit; "
                f"fitted to {fit.error:.1%} from {fit.lowest:g} to {fit.highest:g} K; "
                f"uncertain by a factor of {math.exp(min(half_width, 700)):.2g} at 1000 K "
                f"({self.confidence_level:.0%})."
            )
            sides = [
                [label_by_estimate[estimate] for estimate in side]
                for side in (rate_model.step.reactants, rate_model.step.products)
            ]
            # The codes find the reverse from K, so one direction stands for both.
            entries.setdefault(
                frozenset(tuple(sorted(s)) for s in sides),
                ReactionEntry(sides[0], sides[1], fit, note),
            )
        thermo = build_thermo_entries(species, labels, to, self.confidence_level, [])
        return format_mechanism_files(thermo, list(entries.values()), to)

    def _require_species(self) -> JointThermochemistry:
        if self.species is None or not self.reactions:
            raise InputError(f"No reaction has a rate. {self[0].message}")
        return self.species


@wrap_public
def rate(
    equations: PathLike | Sequence[str] | None,
    inputs: Any,
    model: Models = None,
    *,
    temperature: float | Sequence[float] = TEMPERATURES,
    prefer_experiment: bool = True,
    unit: str = "kJ/mol",
    confidence_level: float = 0.95,
    explain: bool = False,
) -> Rates:
    """Give rate coefficients by transition-state theory, from corrected barriers.

    Parameters
    ----------
    equations
        As for `dftcal.reaction`, with one or two reactants. With None, every reaction whose
        saddle point is among the inputs.
    inputs
        The frequency jobs of the saddle points and of the molecules, with any single points.
    temperature
        One or several, in K.
    model, prefer_experiment, unit, confidence_level
        As for `dftcal.reaction`.
    explain
        Fill each row's `uncertainty_budget`.
    """
    check_confidence(confidence_level)
    unit, temperatures = parse_unit(unit), np.ravel(np.array(temperature, dtype=float)).tolist()
    for requested_temperature in temperatures or [math.nan]:
        check_conditions(requested_temperature, 1.0)
        if requested_temperature < _MIN_TEMPERATURE:
            raise InputError(
                f"The temperature is {requested_temperature:g}. "
                f"A rate needs {_MIN_TEMPERATURE:g} K or more."
            )
    texts = None if equations is None else list_equations(equations)
    samples = read_results(inputs, kinds=[SampleKind.SADDLE_POINT])
    saddle_samples, molecules = split_by_kind(samples, SampleKind.SADDLE_POINT)
    saddles = [Saddle(sample) for sample in saddle_samples]
    registry = SpeciesRegistry(molecules, load_species_corrections(model), prefer_experiment)
    steps = (
        find_all_steps(saddles, registry)
        if texts is None
        else find_requested_steps(texts, saddles, registry)
    )

    rows = Rates(registry, temperatures, confidence_level)
    barriers = BarrierModel(load_packed(BARRIERS, BarrierFile))
    valid_steps = (step for _, step in steps if isinstance(step, ElementaryStep))
    if estimates := list(
        dict.fromkeys(
            estimate for step in valid_steps for estimate in (*step.reactants, *step.products)
        )
    ):
        rows.species = JointThermochemistry(estimates)
    for text, step in steps:
        try:
            if isinstance(step, str) or rows.species is None:
                raise InputError(step)
            rows.reactions[text] = Rate(step, rows.species, barriers)
        except InputError as error:
            rows.append(RateValue(reaction=text, message=str(error), unit=unit))
        else:
            rows += _build_rows(
                text, rows.reactions[text], temperatures, unit, confidence_level, explain
            )
    return rows


def _build_rows(
    text: str,
    rate_model: Rate,
    temperatures: list[float],
    unit: str,
    confidence_level: float,
    explain: bool,
) -> list[RateValue]:
    lowest = rate_model.lowest
    unit_size = KJ_PER_MOL[unit]
    temperature_array = np.array(temperatures)
    estimates = dict.fromkeys([*rate_model.step.reactants, *rate_model.step.products])
    level = lowest.gas.harmonic.level
    notes = [
        n for estimate in estimates for n in estimate.list_caveats(include_name=True)
    ] + rate_model.notes
    status = "ok"
    if not lowest.is_fitted:
        status = "estimated"
        notes.append(
            f"No barriers are fitted at {level}, so the correction is estimated from others."
        )
    if unseen_elements := set(lowest.gas.harmonic.job.numbers) - KNOWN_ELEMENTS:
        status = "extrapolated"
        notes.append(
            f"No fitted barrier has {', '.join(SYMBOLS[n] for n in sorted(unseen_elements))}."
        )
    if any(estimate.status == "suspect" for estimate in estimates):
        status = "suspect"
    if len(rate_model.channels) > 1:
        notes.append(f"The rate is the sum over {len(rate_model.channels)} saddle points.")
    columns = (
        rate_model.compute_raw_log_rate(temperature_array),
        rate_model.compute_log_rate(temperature_array),
        lowest.compute_log_tunnelling(lowest.barriers, temperature_array),
    )
    if np.isnan(columns[0]).any():
        notes.append(
            "There is no raw rate: a reactant has no job, or the raw barrier is submerged."
        )
    rows, barrier_half_width = [], rate_model.compute_barrier_half_width(confidence_level)
    for temperature, raw_log_k, corrected_log_k, tunnelling in zip(
        temperatures, *columns, strict=True
    ):
        half_width = rate_model.compute_log_half_width(temperature, confidence_level)
        row = RateValue(
            reaction=text, temperature=temperature, status=status, unit=unit, level=str(level)
        )
        row.barrier_raw = None if math.isnan(lowest.raw[0]) else float(lowest.raw[0]) / unit_size
        row.barrier = float(lowest.barriers[0]) / unit_size
        row.barrier_uncertainty = barrier_half_width / unit_size
        row.k_raw, row.k, row.k_lower, row.k_upper, row.tunnelling = (
            math.exp(value) if value < 700 else None
            for value in (
                raw_log_k,
                corrected_log_k,
                corrected_log_k - half_width,
                corrected_log_k + half_width,
                tunnelling,
            )
        )
        row.k_unit, row.message = UNITS[len(rate_model.step.reactants)], " ".join(notes)
        if explain:
            row.uncertainty_budget = rate_model.list_variances(temperature)
        rows.append(row)
    return rows
