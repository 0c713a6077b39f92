"""The jobs at a level that has no correction, which together calibrate it. All is in kJ/mol."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from dftcal.chemistry.vibrations import find_xtb_minimum
from dftcal.core.calculation import Floats
from dftcal.core.errors import DftcalError, ModelError, Reason
from dftcal.core.level import Level
from dftcal.core.progress import show_progress
from dftcal.core.sample import Sample, SampleOrRefusal, iter_usable, try_step
from dftcal.core.species import Species
from dftcal.core.units import HARTREE
from dftcal.fragments.counts import count_fragments
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.inputs.results import align_open_shell_levels
from dftcal.model.estimated_correction import EstimatedCorrection, build_estimate_metadata
from dftcal.model.family import LevelFamily
from dftcal.model.fitting.training import refuse_uncountable
from dftcal.model.matching import find_default_correction
from dftcal.model.schema import EnergyConvention, ModelMetadata, parse_quantity
from dftcal.model.state_variances import sum_state_variances
from dftcal.model.store import FAMILY_FILE, load_bundled_correction, load_packed
from dftcal.model.structure import load_structure_estimate
from dftcal.model.unfitted_level import (
    NO_EVIDENCE_VARIANCE,
    LevelPrior,
    build_independent_evidence,
    combine_evidence,
)
from dftcal.model.vibrational import estimate_vibrational_enthalpies
from dftcal.thermo.atoms import FREE_ATOMS, is_free_atom, is_proton
from dftcal.thermo.measured import find_measured_enthalpy
from dftcal.thermo.reference_gases import find_reference_phase

MAX_SPECIES = 1000
_MIN_OUTLIER_LIMIT = 3
_MAX_OUTLIER_FRACTION = 0.3


@dataclass
class _LevelGroup:
    level: Level | None
    quantity: str  # a table's; empty for jobs
    samples: list[Sample] = field(default_factory=list)


def estimate_corrections(
    samples: Iterable[Sample], requested_samples: set[Sample], use_measurements: bool
) -> dict[Sample, EstimatedCorrection | ModelError]:
    """Return a correction for each of the `requested_samples`, from all `samples` at its level."""
    corrections: dict[Sample, EstimatedCorrection | ModelError] = {}
    samples = list(samples)
    originals = dict(zip(iter_usable(align_open_shell_levels(samples)), samples, strict=True))
    for group in _group_by_level(originals):
        if members := requested_samples.intersection(map(originals.__getitem__, group.samples)):
            try:
                correction = _estimate_correction(group, use_measurements)
                corrections |= dict.fromkeys(members, correction)
            except ModelError as error:
                corrections |= dict.fromkeys(members, error)
    return corrections


def _group_by_level(samples: Iterable[Sample]) -> list[_LevelGroup]:
    """Group samples by level. A table whose level is not stated forms a separate group."""
    groups: dict[tuple[Level | None, str, object], _LevelGroup] = {}
    for sample in samples:
        quantity = "" if sample.job else sample.quantity or "formation-enthalpy"
        level = (
            sample.job.level if sample.job else Level.parse(sample.level) if sample.level else None
        )
        # A basis that is not identified, or a part of a level, may differ from file to file.
        is_complete = level and level.covers(level) and not sample.partial_level
        key = level, quantity, None if is_complete else sample.table or sample
        groups.setdefault(key, _LevelGroup(level, quantity)).samples.append(sample)
    joined: list[_LevelGroup] = []
    for (_, _, isolation_key), group in groups.items():
        for other in () if isolation_key else joined:
            merged_level = group.level and other.level and other.level.merge_potentials(group.level)
            if merged_level and other.quantity == group.quantity:
                other.level = merged_level
                other.samples += group.samples
                break
        else:
            joined.append(group)
    return joined


def _estimate_correction(group: _LevelGroup, use_measurements: bool) -> EstimatedCorrection:
    convention = _select_convention(group)
    quantity = convention.job_quantity or convention.quantity
    samples = list(
        iter_usable(
            try_step(lambda sample: _add_total_energy(sample, convention), s) for s in group.samples
        )
    )
    lowest: dict[object, Sample] = {}
    for sample in sorted(samples, key=lambda sample: sample.calculated):
        lowest.setdefault(compute_identity(_get_species(sample))[:3], sample)
        if len(lowest) > MAX_SPECIES:
            raise ModelError(
                f"No correction is fitted for these values, and over {MAX_SPECIES:,} molecules are "
                "too many to estimate one from. Run `dftcal calibrate` on some, and pass --model."
            )
    level = str(group.level or "")
    metadata = build_estimate_metadata(
        f"the estimate for {level or 'a table'}",
        level,
        convention,
        list(map(_get_species, group.samples)),
    )
    atoms = [sample for sample in lowest.values() if is_free_atom(_get_species(sample))]
    atoms = [sample for sample in atoms if not is_proton(_get_species(sample))]
    members = list(iter_usable(_filter_supported(metadata, group.level, lowest.values())))
    if not members:
        return EstimatedCorrection(_fit_offsets(metadata, atoms, [], np.empty(0)), group.level)
    species = list(map(_get_species, members))
    counts = count_fragments(species, detailed=True)
    totals = np.array([member.calculated for member in members])
    unfitted = EstimatedCorrection(metadata, group.level)
    xtb = load_bundled_correction("gfn2-xtb")
    raw = np.empty(len(members))
    with show_progress("GFN2-xTB", len(members), "molecule") as progress:
        for row, vibrational in enumerate(estimate_vibrational_enthalpies(counts)):
            raw[row] = _compute_xtb_raw(members[row], vibrational)
            progress.update()
    evidence = build_independent_evidence(species, counts, load_structure_estimate(), xtb, raw)
    prior = LevelPrior(
        load_packed(FAMILY_FILE, LevelFamily), group.level, quantity == "electronic-energy"
    )
    states = sum_state_variances(species, counts, unfitted, group.level, [()] * len(species))
    calculated = prior.build_source(counts, totals, states)
    measured, uncertainties = np.transpose(
        [_get_measurement(member, use_measurements) for member in species]
    )
    posterior = combine_evidence(counts, calculated, evidence, measured, uncertainties)
    if (outlier_count := posterior.is_outlier.sum()) > max(
        _MIN_OUTLIER_LIMIT, _MAX_OUTLIER_FRACTION * len(species)
    ):
        raise ModelError(
            f"Of the {len(species)} molecules at this level, {outlier_count} disagree with the "
            "rest, whatever the correction. Check the unit, --quantity, and that all are at one "
            "level."
        ).set_reason(Reason.CONFLICT)
    metadata = _fit_offsets(metadata, atoms, members, posterior.values)
    offsets = [metadata.recipe.compute_offset(member.composition, quantity) for member in species]
    has_evidence = np.diag(posterior.scale_matrix) < NO_EVIDENCE_VARIANCE / 100
    shifts = np.where(has_evidence, posterior.values - totals + offsets, np.nan)
    return EstimatedCorrection(
        metadata,
        group.level,
        species,
        shifts,
        posterior,
        evidence.source.values,
        calculated.residual_variances,
    )


def _get_species(sample: Sample) -> Species:
    assert sample.species
    return sample.species


def _select_convention(group: _LevelGroup) -> EnergyConvention:
    """Return what is estimated: from jobs, the enthalpy if each species has frequencies.

    A bundled correction at this level, which lacks an element, supplies its convention.
    """
    if group.quantity:
        return EnergyConvention(quantity=parse_quantity(group.quantity))
    if bundled_correction := find_default_correction(group.level):
        return bundled_correction.recipe
    has_frequencies: dict[Identity, bool] = {}
    for sample in group.samples:
        key, job_has_frequencies = (
            compute_identity(_get_species(sample)),
            bool(sample.job and sample.job.frequencies is not None),
        )
        has_frequencies[key] = has_frequencies.get(key, False) or job_has_frequencies
    return EnergyConvention(
        job_quantity="total-enthalpy" if all(has_frequencies.values()) else "electronic-energy"
    )


def _add_total_energy(sample: Sample, convention: EnergyConvention) -> Sample:
    return (
        sample.replace(calculated=convention.compute_total(sample.job, convention.job_quantity))
        if sample.job
        else sample
    )


def _filter_supported(
    metadata: ModelMetadata, level: Level | None, samples: Iterable[Sample]
) -> Iterator[SampleOrRefusal]:
    """Refuse what cannot be counted or is beyond the level. No prior describes a free atom."""
    unfitted = EstimatedCorrection(metadata, level)

    def check_anion(sample: Sample) -> Sample:
        if _get_species(sample).charge < 0:
            anion = [_get_species(sample)]
            sum_state_variances(anion, count_fragments(anion), unfitted, level, [()])
        return sample

    molecules = [sample for sample in samples if not is_free_atom(_get_species(sample))]
    return (try_step(check_anion, sample) for sample in refuse_uncountable(molecules))


def _compute_xtb_raw(sample: Sample, vibrational: float) -> float:
    """Return the raw GFN2-xTB value at a sample's own conformer, or NaN if there is none.

    The `vibrational` enthalpy replaces a Hessian, unless it is NaN or the job needs
    that Hessian's frequencies anyway.
    """
    species, job, xtb = _get_species(sample), sample.job, load_bundled_correction("gfn2-xtb")
    if species.composition.keys() <= xtb.card.training.elements.keys():
        with suppress(DftcalError):
            if not (math.isnan(vibrational) or (job and job.frequencies is None)):
                minimum = find_xtb_minimum(species, job, hessian=False)
                total = xtb.recipe.compute_total(minimum, "electronic-energy") + vibrational
            else:
                total = xtb.recipe.compute_total(find_xtb_minimum(species, job), "total-enthalpy")
            return total - xtb.recipe.compute_offset(species.composition)
    return math.nan


def _get_measurement(species: Species, use_measurements: bool) -> tuple[float, float]:
    if find_reference_phase(species):
        return 0.0, 0.0
    measurement = find_measured_enthalpy(species) if use_measurements else None
    return (measurement.enthalpy, measurement.uncertainty) if measurement else (math.nan, math.nan)


def _fit_offsets(
    metadata: ModelMetadata, atoms: list[Sample], members: list[Sample], values: Floats
) -> ModelMetadata:
    """Return `metadata` with element offsets from a least-squares fit of the totals to `values`."""
    symbols, rows = list(metadata.training.elements), [*members, *atoms]
    matrix = np.reshape(
        [[_get_species(sample).composition[s] for s in symbols] for sample in rows],
        (-1, len(symbols)),
    )
    known_offsets = metadata.recipe.offsets_hartree
    offsets = np.array([known_offsets.get(s, 0.0) for s in symbols])
    is_new = [s not in known_offsets for s in symbols]
    atom_enthalpies = [
        getattr(FREE_ATOMS.get(_get_species(sample).formula), "enthalpy", 0.0) for sample in atoms
    ]
    residuals = (
        [sample.calculated for sample in rows] - np.r_[values, atom_enthalpies]
    ) / HARTREE - matrix @ offsets
    # A free atom matters only where the molecules leave an offset undetermined.
    weights = np.r_[np.ones(len(members)), np.full(len(atoms), 1e-3)]
    offsets[is_new] = np.linalg.lstsq(matrix[:, is_new] * weights[:, None], residuals * weights)[0]
    by_symbol = dict(zip(symbols, offsets.tolist(), strict=True))
    return replace(metadata, recipe=replace(metadata.recipe, offsets_hartree=by_symbol))
