"""Checking and patching the thermochemistry of a whole mechanism."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dftcal.api.model_io import Models, load_species_corrections
from dftcal.chemistry.best_values import find_best_values
from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry, Quantity
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.arguments import check_confidence, wrap_public
from dftcal.core.errors import DftcalError, InputError
from dftcal.core.files import PathLike
from dftcal.core.results import Results
from dftcal.core.species import Species
from dftcal.core.units import GAS_CONSTANT, KJ_PER_MOL, parse_unit
from dftcal.fragments.identity import compute_identity
from dftcal.inputs.results import read_results
from dftcal.mechanisms.comparison import CAPACITIES, create_references
from dftcal.mechanisms.mechanism_patch import patch_mechanism, verify_in_cantera, write_mechanism
from dftcal.mechanisms.reading import read_mechanism, read_structures
from dftcal.mechanisms.records import Mechanism
from dftcal.mechanisms.repairs import Repair, replace_entry
from dftcal.mechanisms.solver import load_gas_phases
from dftcal.mechanisms.structures import assign_structures
from dftcal.mechanisms.verdicts import Verdict, assess_entries
from dftcal.thermo.excess import TEMPERATURES
from dftcal.thermo.nasa import fit_polynomials
from dftcal.thermo.protocol import compute_gibbs_energy

_LOG = logging.getLogger(__name__)
_MAX_SERIAL_SPECIES_COUNT = 30
_MAX_WORKER_COUNT = 8
_MAX_LISTED_NAMES = 10


@dataclass(slots=True, kw_only=True)
class AuditRow:
    """One species. H is ΔfH(298.15 K) in `unit`. S, at 298.15 K and 1 bar, and Cp are in J/(mol K).

    Attributes
    ----------
    status
        ``ok``, ``suspect`` if a value is outside its interval or the polynomials are broken, or
        ``refused`` if we have no value to compare with.
    enthalpy_mechanism, enthalpy, enthalpy_lower, enthalpy_upper
        The mechanism's value, and ours with its interval. So too for the other two.
    heat_capacity_temperature
        In K: the one of four at which the heat capacity has its largest score.
    score
        The largest residual, divided by its tolerance. Above one, the species is suspect.
    source
        Where our enthalpy is from.
    updated
        What `Audit.update` replaces: any of ``enthalpy``, ``entropy`` and ``heat_capacity``, and
        ``polynomials`` for a refit to the species' own values.
    """

    name: str
    smiles: str = ""
    status: str = "refused"
    message: str = ""
    enthalpy_mechanism: float | None = None
    enthalpy: float | None = None
    enthalpy_lower: float | None = None
    enthalpy_upper: float | None = None
    entropy_mechanism: float | None = None
    entropy: float | None = None
    entropy_lower: float | None = None
    entropy_upper: float | None = None
    heat_capacity_mechanism: float | None = None
    heat_capacity: float | None = None
    heat_capacity_lower: float | None = None
    heat_capacity_upper: float | None = None
    heat_capacity_temperature: float | None = None
    score: float | None = None
    unit: str
    source: str = ""
    updated: str = ""


class Update(NamedTuple):
    """The species that were replaced, and each reaction's new K over its old, the largest first."""

    replaced: list[str]
    reactions: list[tuple[str, float]]


class _AuditedSpecies(NamedTuple):
    row: AuditRow
    verdict: Verdict
    ensemble_index: int | None


class Audit(Results[AuditRow]):
    """One `AuditRow` for each gas-phase species, the worst first.

    Attributes
    ----------
    species
        The `JointThermochemistry` of those that we have a value for, if any.
    """

    def __init__(
        self,
        mechanism: Mechanism,
        species: JointThermochemistry | None,
        audited: dict[int, _AuditedSpecies],
        gas_phases: list[Any],
    ) -> None:
        rank = {"suspect": 0, "ok": 1, "refused": 2}
        rows = (row for row, _, _ in audited.values())
        super().__init__(sorted(rows, key=lambda row: (rank[row.status], -(row.score or 0))))
        self.species = species
        self._mechanism = mechanism
        self._audited = audited  # by the index of the mechanism's entry
        self._gas_phases = gas_phases

    @wrap_public
    def update(
        self, path: PathLike, species: Sequence[str] = (), temperature: float = 1000.0
    ) -> Update:
        """Write the mechanism with what is shown to be wrong replaced, or else these `species`.

        Each row's ``updated`` then says what was replaced. The ratios of K are at this
        `temperature`. A file that the audit read is refused as `path`.
        """
        repairs = self._select_repairs([species] if isinstance(species, str) else species)
        patched = patch_mechanism(self._mechanism, {i: r.thermo for i, r in repairs.items()})
        verify_in_cantera(self._gas_phases, patched, repairs)
        copies = write_mechanism(self._mechanism, patched, Path(path))
        for original, copy in copies.items() if len(patched.sources) > 1 else ():
            _LOG.info("%s replaces %s.", copy, original)
        for index, (row, _, _) in self._audited.items():
            row.updated = ", ".join(repairs[index].quantities) if index in repairs else ""
        names = [self._mechanism.entries[index].name for index in repairs]
        return Update(names, self._compute_equilibrium_ratios(repairs, temperature))

    def solutions(self, size: int, seed: int = 0) -> Iterator[Any]:
        """Yield Cantera solutions with the mechanism's reactions, and our species drawn jointly.

        The enthalpy, the entropy and the heat capacity are each drawn from their covariance. A
        species that we have no value for, or whose identity is uncertain, is unchanged. Of
        several gas phases, the first is used.
        """
        import cantera

        if not self._gas_phases or self.species is None:
            raise InputError("Sampling needs a mechanism that Cantera loads, with its structures.")
        gas = self._gas_phases[0]
        polynomials = {
            row.name: (fit_polynomials(verdict.reference.thermo, verdict.entry.pressure), index)
            for row, verdict, index in self._audited.values()
            if verdict.reference and not verdict.ambiguity
        }
        quantities: tuple[Quantity, ...] = "enthalpy", "entropy", "heat_capacity"
        ensembles = self.species, self.species, self.species.at(TEMPERATURES[2])
        draws = [
            ensemble.sample(size, name, 3 * seed + index) - ensemble.values[name]
            for index, (ensemble, name) in enumerate(zip(ensembles, quantities, strict=True))
        ]
        for shifts in np.transpose(draws, (1, 2, 0)):
            copies = [cantera.Species.from_dict(species.input_data) for species in gas.species()]
            for species in (species for species in copies if species.name in polynomials):
                fit, index = polynomials[species.name]
                sampled_polynomials = fit.functions.shift_values(*shifts[index])
                low, middle, high = sampled_polynomials.limits
                coefficients = [middle, *sampled_polynomials.terms[::-1].ravel()]
                species.thermo = cantera.NasaPoly2(
                    low, high, sampled_polynomials.pressure * 1e5, coefficients
                )
            yield cantera.Solution(
                thermo="ideal-gas", kinetics="gas", species=copies, reactions=gas.reactions()
            )

    def _select_repairs(self, names: Sequence[str]) -> dict[int, Repair]:
        verdicts = {index: verdict for index, (_, verdict, _) in self._audited.items()}
        if not names:
            return {index: verdict.repair for index, verdict in verdicts.items() if verdict.repair}
        repairs = {}
        for index, (entry, _, reference, *_) in verdicts.items():
            if entry.name in names and reference and entry.thermo:
                if entry.is_repeated:
                    raise InputError(f"The label '{entry.name}' is repeated. Make it unique.")
                if not entry.fields:
                    raise InputError(f"The thermo model of '{entry.name}' cannot be edited.")
                repairs[index] = replace_entry(entry, reference)
        replaced = {verdicts[index].entry.name for index in repairs}
        if unknown := [name for name in names if name not in replaced]:
            raise InputError(f"There is no value for a species '{unknown[0]}'. Check its row.")
        return repairs

    def _compute_equilibrium_ratios(
        self, repairs: dict[int, Repair], temperature: float
    ) -> list[tuple[str, float]]:
        changes = {}
        for index, (thermo, _) in repairs.items():
            entry = self._mechanism.entries[index]
            old_energy = compute_gibbs_energy(entry.thermo or thermo, temperature)
            changes[entry.name] = compute_gibbs_energy(thermo, temperature) - old_energy
        logarithms = {}
        for gas in (gas for gas in self._gas_phases if gas.n_reactions):
            for reaction in gas.reactions():
                products, reactants = (
                    sum(amount * changes.get(name, 0) for name, amount in side.items())
                    for side in (reaction.products, reaction.reactants)
                )
                if abs(change := products - reactants) > 1e-6:
                    logarithms[reaction.equation] = -change / (GAS_CONSTANT * temperature)
        ranked = sorted(logarithms.items(), key=lambda pair: -abs(pair[1]))
        return [(equation, math.exp(min(value, 700))) for equation, value in ranked]


@wrap_public
def audit(
    mechanism: PathLike,
    structures: Any = None,
    inputs: Any = None,
    model: Models = None,
    *,
    thermo: PathLike | None = None,
    records: PathLike | None = "dftcal-jobs",
    jobs: int | None = None,
    progress: bool = True,
    unit: str = "kJ/mol",
    confidence_level: float = 0.95,
) -> Audit:
    """Compare each species of a mechanism with a measurement, your own jobs, or else `compute`.

    Parameters
    ----------
    mechanism, thermo
        A Cantera YAML file, an RMG thermo library, or a Chemkin file and perhaps its thermo file.
    structures
        RMG's species dictionary, a table with ``name`` and ``smiles``, or such a mapping.
    inputs, model, unit, confidence_level
        As for `dftcal.correct`.
    records, jobs, progress
        As for `dftcal.compute`. By default a large mechanism takes up to eight cores.
    """
    check_confidence(confidence_level)
    unit = parse_unit(unit)
    parsed = read_mechanism(mechanism, thermo)
    user_structures = {} if structures is None else read_structures(structures)
    _report_skipped_species(parsed)
    gas_phases = _load_reactions(parsed)
    entries = {index: entry for index, entry in enumerate(parsed.entries) if entry.is_gas}
    assignments = assign_structures(list(entries.values()), user_structures)
    registry = SpeciesRegistry(
        read_results(inputs) if inputs is not None else (), load_species_corrections(model)
    )
    requested = [structure for structure, *_ in assignments if isinstance(structure, Species)]
    if jobs is None:
        is_large = len(requested) > _MAX_SERIAL_SPECIES_COUNT
        jobs = min(os.cpu_count() or 1, _MAX_WORKER_COUNT) if is_large else 1
    outcomes = find_best_values(requested, registry, records, jobs=jobs, progress=progress)
    estimates = list(dict.fromkeys(o for o in outcomes.values() if isinstance(o, Estimate)))
    ensemble = JointThermochemistry(estimates) if estimates else None
    user_samples = {id(e.sample) for group in registry.species.values() for e in group.values()}
    is_user_job = [id(estimate.sample) in user_samples for estimate in estimates]
    references = create_references(ensemble, is_user_job, confidence_level) if ensemble else []
    positions = {estimate: position for position, estimate in enumerate(estimates)}
    indices = {key: positions[o] for key, o in outcomes.items() if isinstance(o, Estimate)}
    verdicts = assess_entries(
        list(entries.values()), assignments, {key: references[i] for key, i in indices.items()}
    )
    audited = {}
    for index, (structure, *_), verdict in zip(entries, assignments, verdicts, strict=True):
        row = AuditRow(name=verdict.entry.name, unit=unit)
        ensemble_index = None
        if isinstance(structure, str):
            row.message = structure
        elif isinstance(outcome := outcomes[compute_identity(structure)], Estimate):
            ensemble_index = positions[outcome]
            row.smiles = structure.smiles
            row.source = references[ensemble_index].source
            row.message = " ".join(outcome.list_caveats() * (not outcome.measured))
        else:
            row.smiles = structure.smiles
            row.message = outcome.fault
        _fill_row(row, verdict)
        audited[index] = _AuditedSpecies(row, verdict, ensemble_index)
    return Audit(parsed, ensemble, audited, gas_phases)


def _report_skipped_species(mechanism: Mechanism) -> None:
    skipped: dict[str, list[str]] = {}
    for entry in mechanism.entries:
        if entry.condensed_phase and not entry.is_gas:
            skipped.setdefault(entry.condensed_phase, []).append(entry.name)
    for phase, names in skipped.items():
        _LOG.warning("Skipped phase '%s', which is no gas: %s.", phase, _list_names(names))
    if repeated := sorted({e.name for e in mechanism.entries if e.is_repeated and e.is_gas}):
        _LOG.warning("These labels are repeated, and are not updated: %s.", _list_names(repeated))


def _list_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return ", ".join(names[:_MAX_LISTED_NAMES]) + f" and {omitted_count:,} more" * (
        omitted_count > 0
    )


def _load_reactions(mechanism: Mechanism) -> list[Any]:
    try:
        return load_gas_phases(mechanism)
    except DftcalError as error:
        _LOG.warning("The reactions are not loaded, so no change of K is listed. %s", error)
        return []


def _fill_row(row: AuditRow, verdict: Verdict) -> None:
    entry, finding, reference, repair, _, remark = verdict
    if finding is None:
        row.message = entry.fault
        return
    worst_index = int(finding.scores[CAPACITIES].argmax())
    row.heat_capacity_temperature = TEMPERATURES[worst_index]
    notes = finding.faults
    for index, name, symbol, unit, unit_size in (
        (0, "enthalpy", "H", row.unit, KJ_PER_MOL[row.unit]),
        (1, "entropy", "S", "J/(mol K)", 1e-3),
        (
            2 + worst_index,
            "heat_capacity",
            f"Cp({TEMPERATURES[worst_index]:,.0f} K)",
            "J/(mol K)",
            1e-3,
        ),
    ):
        actual = float(finding.values[index]) / unit_size
        setattr(row, f"{name}_mechanism", actual if math.isfinite(actual) else None)
        if reference:
            expected = float(reference.values[index]) / unit_size
            half_width = float(reference.widths[index]) / unit_size
            for suffix, offset in ("", 0), ("_lower", -half_width), ("_upper", half_width):
                setattr(row, name + suffix, expected + offset)
            if finding.scores[index] > 1:
                side = "above" if actual > expected else "below"
                origin = "the measurement" if reference.is_measured[index] else "our value"
                notes.append(f"{symbol} is {abs(actual - expected):.3g} {unit} {side} {origin}.")
    row.score = float(finding.scores.max()) if reference else None
    row.status = "suspect" if notes else "ok" if reference else "refused"
    row.message = " ".join(filter(None, [*notes, remark, row.message]))
    row.updated = ", ".join(repair.quantities) if repair else ""
