"""Applying corrections to samples: the step that every command shares. All is in kJ/mol."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import starmap

import numpy as np

from dftcal.chemistry.assessing import Assessor, BatchAssessment
from dftcal.chemistry.estimates import EXACT, Estimate, group_by_correction
from dftcal.chemistry.isomers import IsomerAligner
from dftcal.chemistry.judging import RowAssessment, judge_estimate
from dftcal.chemistry.known_species import find_precise_measurement
from dftcal.chemistry.vibrations import find_xtb_minimum
from dftcal.core.errors import DftcalError, ModelError, Reason, StructureError
from dftcal.core.level import Level
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, Table, iter_usable, try_step
from dftcal.core.species import Species
from dftcal.engines.workers import open_executor
from dftcal.fragments.counts import find_structure_faults
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.estimated_correction import EstimatedCorrection
from dftcal.model.matching import needs_estimate, select_job_correction, select_row_correction
from dftcal.model.schema import Quantity
from dftcal.model.screening import (
    TableScreen,
)
from dftcal.thermo.atoms import is_free_atom
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.measured import Measurement, find_measured_enthalpy
from dftcal.thermo.reference_gases import find_reference_phase

_BATCH_ATOMS = 40_000
_GFN2 = Level("GFN2-xTB")
_ADDED_FREQUENCIES_NOTE = (
    "The job has no frequencies, so dftcal ran them, at the nearest minimum of its level."
)
Outcome = Estimate | Refusal
EstimatedCorrections = Mapping[Sample, EstimatedCorrection | ModelError]
_PendingAssessments = dict[SpeciesCorrection, tuple[list[int], Callable[[], BatchAssessment]]]


def correct_samples(
    samples: Iterable[SampleOrRefusal],
    corrections: Sequence[SpeciesCorrection],
    screen: TableScreen,
    use_measurements: bool = True,
    jobs: int = 1,
) -> Iterator[list[Outcome]]:
    """Correct samples in order, a batch at a time so that memory stays bounded.

    The `screen` can reject entire tables only after the last batch. If `corrections` is empty, a
    level that has no correction is estimated, from measurements too if `use_measurements` is set.
    """
    estimated_by_sample: EstimatedCorrections = {}
    samples = (sample for sample in samples if not sample.sample.lends_rotor)
    if not corrections:
        samples = list(samples)
        if uncalibrated_samples := set(filter(needs_estimate, iter_usable(samples))):
            from dftcal.chemistry.level_estimation import estimate_corrections

            calibration_samples = (
                sample
                for sample in iter_usable(samples)
                if sample in uncalibrated_samples or (sample.job and sample.level)
            )
            estimated_by_sample = estimate_corrections(
                calibration_samples, uncalibrated_samples, use_measurements
            )
    finish_batch = partial(_finish_batch, screen=screen, isomers=IsomerAligner())
    pending_batches: deque[tuple[list[Outcome], _PendingAssessments]] = deque()
    with open_executor(jobs) as executor:
        assessor = Assessor()
        for batch, is_full in _iter_batches(
            samples, partial(_create_raw_estimate, corrections, estimated_by_sample)
        ):
            if is_full and not pending_batches:  # only a long table justifies a worker
                assessor = Assessor(executor)
            pending_assessments = {
                correction: (
                    indices,
                    assessor.submit_batch(correction, _select_estimates(batch, indices)),
                )
                for correction, indices in group_by_correction(batch).items()
            }
            pending_batches.append((batch, pending_assessments))
            if len(pending_batches) > 2 * (jobs - 1):
                yield finish_batch(*pending_batches.popleft())
        yield from starmap(finish_batch, pending_batches)


def _iter_batches(
    samples: Iterable[SampleOrRefusal], create_estimate: Callable[[Sample], Estimate]
) -> Iterator[tuple[list[Outcome], bool]]:
    """Yield batches of `create_estimate` outcomes, each with whether it is full."""
    batch, atom_count = list[Outcome](), 0
    for sample in samples:
        batch.append(try_step(create_estimate, sample))
        atom_count += len(sample.sample.species.numbers) + 4 if sample.sample.species else 1
        if atom_count >= _BATCH_ATOMS:
            yield batch, True
            batch, atom_count = [], 0
    if batch:
        yield batch, False


def _select_estimates(batch: list[Outcome], indices: list[int]) -> list[Estimate]:
    return [outcome for index in indices if isinstance(outcome := batch[index], Estimate)]


def get_screened_table(outcome: Outcome) -> Table | None:
    """Return the table whose refusal by the screen would replace `outcome`."""
    is_unscreened = isinstance(outcome, Refusal) and outcome.reason is not Reason.CONFLICT
    return None if is_unscreened else outcome.sample.table


def _create_raw_estimate(
    corrections: Sequence[SpeciesCorrection],
    estimated_by_sample: EstimatedCorrections,
    sample: Sample,
) -> Estimate:
    """Find a sample's correction and raw value. A free atom gets its measurement."""
    species, job, gas = sample.species, sample.job, None
    assert species
    if isinstance(estimated_correction := estimated_by_sample.get(sample), ModelError):
        raise estimated_correction
    if job and job.frequencies is None and job.level == _GFN2:
        with suppress(DftcalError):  # it is then refused for having none
            job = replace(
                find_xtb_minimum(species, job), notes=(*job.notes, _ADDED_FREQUENCIES_NOTE)
            )
            sample = sample.replace(job=job)
    if job:
        correction = estimated_correction or select_job_correction(
            job.level, corrections, job.multiplicity, species.composition
        )
        quantity: Quantity | None = correction.recipe.job_quantity
        total = correction.recipe.compute_total(job, quantity)
        gas = None if job.frequencies is None else IdealGas(job, racemic=not sample.enantiomer)
    else:
        correction = estimated_correction or select_row_correction(sample, corrections)
        quantity, total = correction.recipe.quantity, sample.calculated
    composition = species.composition
    measurement = EXACT if find_reference_phase(species) else None
    if unseen_elements := [
        symbol for symbol in composition if symbol not in correction.card.training.elements
    ]:
        if measurement:  # such as argon, which needs no correction
            return Estimate(sample, species, correction, quantity, math.nan, gas).apply_measurement(
                measurement
            )
        raise ModelError(
            f"The correction {correction.name} has never seen {', '.join(unseen_elements)}. Use "
            "one that has (`dftcal models` lists the elements), or add molecules with it to a "
            "calibration."
        )
    raw = total - correction.recipe.compute_offset(composition, quantity)
    estimate = Estimate(
        sample,
        species,
        correction,
        quantity,
        raw,
        gas,
        known_measurement=measurement or find_measured_enthalpy(species),
    )
    if is_free_atom(species):
        estimate = estimate.apply_measurement(measurement or _get_atom_measurement(species))
    return estimate.add_vibrations() if job else estimate


def _get_atom_measurement(species: Species) -> Measurement:
    if (measurement := find_precise_measurement(species)) is None:
        raise ModelError(
            f"A free atom gets its measured value, and there is none for {species.formula} "
            f"with multiplicity {species.multiplicity}. Check that it is the ground state."
        )
    return measurement


def _finish_batch(
    batch: list[Outcome],
    pending_assessments: _PendingAssessments,
    screen: TableScreen,
    isomers: IsomerAligner,
) -> list[Outcome]:
    for indices, get_assessment in pending_assessments.values():
        outcomes = _apply_assessment(
            _select_estimates(batch, indices), get_assessment, screen, isomers
        )
        for index, outcome in zip(indices, outcomes, strict=True):
            batch[index] = outcome
    return batch


def _apply_assessment(
    estimates: list[Estimate],
    get_assessment: Callable[[], BatchAssessment],
    screen: TableScreen,
    isomers: IsomerAligner,
) -> list[Outcome]:
    correction = estimates[0].correction
    try:
        assessment, isomer_keys, paired_radicals, unseen_subgraphs = get_assessment()
    except StructureError:
        if not (faults := find_structure_faults([estimate.species for estimate in estimates])):
            raise
        valid_estimates = [
            estimate for index, estimate in enumerate(estimates) if index not in faults
        ]
        get_reassessment = Assessor().submit_batch(correction, valid_estimates)
        outcomes = iter(
            _apply_assessment(valid_estimates, get_reassessment, screen, isomers)
            if valid_estimates
            else ()
        )
        return [
            estimate.sample.refuse(Reason.BAD_STRUCTURE, faults[i])
            if i in faults
            else next(outcomes)
            for i, estimate in enumerate(estimates)
        ]
    if correction.card.pooling:
        assessment = isomers.align_shifts(estimates, isomer_keys, assessment)
    arrays = assessment.shifts, assessment.unpooled_scales, assessment.pooling, assessment.shares
    variances = np.transpose(list(assessment.budgets.values())).tolist()
    rows = map(
        RowAssessment,
        assessment.unseen,
        *(array.tolist() for array in arrays),
        (dict(zip(assessment.budgets, row, strict=True)) for row in variances),
        *(
            array.tolist()
            for array in (assessment.expected, assessment.is_outlier, paired_radicals)
        ),
        unseen_subgraphs,
    )
    return [
        try_step(partial(judge_estimate, row, screen), estimate)
        for row, estimate in zip(rows, estimates, strict=True)
    ]
