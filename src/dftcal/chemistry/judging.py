"""One species' corrected value: its interval, and its conflicts with other evidence. In kJ/mol."""

import math
from typing import NamedTuple

from dftcal.chemistry.estimates import EXACT, Estimate
from dftcal.core.errors import ModelError, Reason
from dftcal.core.units import HARTREE
from dftcal.inference.student import QUANTILE_95, compute_truncation_shift
from dftcal.model.budget import Component
from dftcal.model.novelty import describe_novelty, is_unusually_wide
from dftcal.model.screening import (
    Conflict,
    TableScreen,
    build_structure_conflict,
    check_spin_order,
    find_measurement_conflict,
)
from dftcal.model.spin_order import find_lower_bound
from dftcal.model.state_variances import find_state_variances

_MIN_SHOWN_POOLING = 0.05


class RowAssessment(NamedTuple):
    """One species' entries of an `Assessment`, and properties from its fragment counts."""

    unseen: list[str]
    shift: float
    unpooled_scale: float
    pooling: float
    share: float
    budget: dict[Component, float]
    expected: float
    is_outlier: bool
    has_paired_radicals: bool
    unseen_subgraph: str


def judge_estimate(row: RowAssessment, screen: TableScreen, estimate: Estimate) -> Estimate:
    """Add a prediction to an estimate, complete its interval, and weigh the other evidence."""
    if math.isnan(row.shift):
        if estimate.known_measurement is EXACT:
            return estimate.apply_measurement(EXACT)
        raise _explain_missing_prediction(estimate, row)
    budget, unseen = _complete_budget(estimate, row)
    value, scale = estimate.raw + row.shift + row.pooling, math.sqrt(sum(budget.values()))
    # Pooling can hide an outlier or a higher conformer, so the unpooled value is checked too.
    unpooled = estimate.raw + row.shift
    unpooled_scale = row.unpooled_scale + scale - math.sqrt(sum(row.budget.values()))
    species, sample = estimate.species, estimate.sample
    is_job, predicts_experiment = bool(sample.job), estimate.correction.predicts_experiment
    conflict: Conflict | None = None
    if measurement := estimate.known_measurement if predicts_experiment else None:
        conflict = find_measurement_conflict(species, unpooled, unpooled_scale, measurement, is_job)
    elif row.is_outlier:
        conflict = build_structure_conflict(unpooled, row.expected, is_job)
    if conflict and abs(row.pooling) > _MIN_SHOWN_POOLING:
        conflict = conflict.mark_unpooled()
    elif measurement and not conflict:
        conflict = find_measurement_conflict(species, value, scale, measurement, is_job)
    spin_shift = 0.0
    if predicts_experiment and (lower_bound := find_lower_bound(species)) is not None:
        conflict = conflict or check_spin_order(value, scale, lower_bound)
        spin_shift = 0.0 if conflict else compute_truncation_shift(value, scale, lower_bound)
    if not is_job:
        values = sample.calculated, unpooled - sample.calculated, row.expected
        screen.add(sample, values, unpooled_scale, measurement, conflict)
    if conflict and conflict.is_impossible:
        expected = measurement.enthalpy if measurement else row.expected
        raise ModelError(
            f"The value is implausible: it would give {unpooled:,.0f} kJ/mol, where this "
            f"structure should be near {expected:,.0f}. Check the unit, the level, the structure, "
            "and that it is the quantity that the correction takes."
        ).set_reason(Reason.CONFLICT)
    estimate = estimate.replace(
        corrected=value + spin_shift,
        spin_shift=spin_shift,
        budget=budget,
        pooling=row.pooling,
        structure_share=row.share,
        unseen=unseen,
        conflict=conflict,
    )
    if estimate.known_measurement is EXACT:  # its prediction served only to check the input
        serious_conflict = conflict if conflict and conflict.is_serious else None
        return estimate.apply_measurement(EXACT).replace(conflict=serious_conflict)
    return estimate


def _complete_budget(
    estimate: Estimate, row: RowAssessment
) -> tuple[dict[Component, float], list[str]]:
    """Add the species' and job's variances. Return the budget and the causes of extrapolation."""
    species, correction, job = estimate.species, estimate.correction, estimate.sample.job
    budget, unseen = row.budget.copy(), row.unseen
    if not estimate.is_estimated:  # an estimated level has these in its prior
        level = job.level if job else correction.level
        for component, variance, cause in find_state_variances(
            species, correction, level, bool(unseen), row.has_paired_radicals
        ):
            budget[component] = variance
            unseen = [*unseen, cause] if cause else unseen
    scale = math.sqrt(sum(budget.values()))
    if not unseen and is_unusually_wide(correction, species, scale):
        unseen = [describe_novelty(correction, species, row.unseen_subgraph)]
    if job and job.relaxation_energy:  # a bias, so it adds to the half-width and not to its square
        bias_scale = job.relaxation_energy * HARTREE / QUANTILE_95
        budget[Component.FORCES] = (scale + bias_scale) ** 2 - scale**2
    return budget, unseen


def _explain_missing_prediction(estimate: Estimate, row: RowAssessment) -> Exception:
    species, correction = estimate.species, estimate.correction
    if not estimate.is_estimated:
        return ModelError(
            f"The molecules behind {correction.name} do not tell its elements apart well enough "
            f"for {species.formula}. Fit it on more varied compositions."
        )
    # This raises a more exact error for a state that the level cannot describe.
    find_state_variances(species, correction, correction.level, False, row.has_paired_radicals)
    return ModelError(
        f"No correction is fitted for {estimate.level}, and nothing else is known of molecules "
        f"such as {species.formula}. Give some with known enthalpies to `dftcal calibrate`."
    ).set_reason(Reason.UNKNOWN_LEVEL)
