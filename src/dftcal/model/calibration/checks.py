"""Finding the samples of a calibration that disagree with the others, and wrong units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, ModelError, Reason
from dftcal.core.sample import SampleOrRefusal, iter_usable, list_refusals
from dftcal.core.species import Species
from dftcal.inference.dense import DensePosterior
from dftcal.inference.linear_model import Observations, condition
from dftcal.inference.outliers import find_outliers
from dftcal.model.calibration.conditioning import fit_calibration
from dftcal.model.calibration.design import is_essential
from dftcal.model.calibration.references import USER_SOURCE, select_lowest_samples
from dftcal.model.fitting.molecules import assign_groups
from dftcal.model.fitting.training import TrainingSet, compute_element_residuals
from dftcal.model.prior import CalibrationPrior
from dftcal.model.schema import MAX_ROW_COUNT
from dftcal.model.wrong_units import find_unit_factor
from dftcal.thermo.measured import find_measured_enthalpy

_MIN_SPARE_ROW_COUNT = 2
_MAX_ROUND_COUNT = 5
_MIN_SPARE_ROWS_TO_REJECT = 6  # fewer cannot distinguish a bad job from an unusual level
# An outlier's held-out residual exceeds the margin, in kJ/mol, plus the score times its scale.
_OUTLIER_MARGIN = 8.0
_OUTLIER_SCORE = 3.7
# Levels differ far more for the essential gases, O2 above all, which are included to learn that.
_MAX_ESSENTIAL_GAS_ERROR = 50.0
_MAX_OXYGEN_ERROR = 120.0
# No level, nor a mistake in a few jobs, leaves errors this large in the median.
_MAX_MEDIAN_ERROR = 60.0
_MIN_COMPARED_ENTHALPY = 20.0
_MIN_SPARE_ROWS_FOR_UNITS = 4
_MIN_UNIT_IMPROVEMENT = 2.0


class ScreeningResult(NamedTuple):
    """The samples to calibrate on, and the diagnostics of each, by its index in the input.

    `held_out` has each one's error and its scale, when predicted from the others. `warnings` are
    about the outliers that are retained.
    """

    data: TrainingSet
    held_out: dict[int, Floats]
    warnings: dict[int, str]


def build_calibration_set(samples: Sequence[SampleOrRefusal]) -> TrainingSet:
    """Return the lowest sample of each molecule, and refuse too few or too many."""
    samples = select_lowest_samples(samples)
    if (count := len(list(iter_usable(samples)))) > MAX_ROW_COUNT:
        raise InputError(f"There are {count:,} rows, and the limit is {MAX_ROW_COUNT:,}.")
    data = TrainingSet.from_samples("calibration", samples) if count else None
    min_count = (count - data.spare_row_count if data else 1) + _MIN_SPARE_ROW_COUNT
    if data is None or count < min_count:
        first_refusal = next(
            (f" {refusal}" for refusal in list_refusals(samples) if not refusal.is_skipped), ""
        )
        raise ModelError(
            f"{count} molecules can be used, and these elements take at least {min_count}; 20 are "
            f"best. `dftcal suggest --have` says which to add.{first_refusal}"
        )
    return data


def reject_outliers(
    prior: CalibrationPrior, samples: Sequence[SampleOrRefusal], data: TrainingSet
) -> ScreeningResult:
    """Refuse outliers iteratively. `data` is the calibration set of `samples`."""
    samples, held_out, warnings = list(samples), dict[int, Floats](), dict[int, str]()
    _check_references(data)
    has_few_rows = data.spare_row_count < _MIN_SPARE_ROWS_TO_REJECT
    for rounds_left in reversed(range(_MAX_ROUND_COUNT + 1)):
        inliers = data.select_rows(
            np.flatnonzero([sample_index not in warnings for sample_index in data.indices])
        )
        errors, scales, outlier_rows = _check_rows(prior, inliers)
        held_out |= zip(inliers.indices, np.c_[errors, scales], strict=True)
        if not (outlier_rows and rounds_left):
            break
        for row in outlier_rows:
            is_retained = has_few_rows or _is_plausible_error(inliers.species[row], errors[row])
            outcome = (
                "but is kept, since the level may be the cause"
                if is_retained
                else "and is left out"
            )
            message = (
                f"It disagrees with the rest by {abs(errors[row]):,.0f} kJ/mol, {outcome}. Check "
                "its conformer, spin, convergence, settings and reference."
            )
            if is_retained:
                warnings[inliers.indices[row]] = message
            else:
                samples[inliers.indices[row]] = inliers.rows[row].refuse(Reason.CONFLICT, message)
        if has_few_rows:
            break
        data = build_calibration_set(samples)
    _check_values(data)
    absolute_errors = np.abs(errors[np.isfinite(errors)])
    if len(absolute_errors) and np.median(absolute_errors) > _MAX_MEDIAN_ERROR:
        raise ModelError(
            f"The values disagree with their references by {np.median(absolute_errors):,.0f} "
            "kJ/mol in the median, whatever the correction. Check the units, --quantity and the "
            "structures."
        )
    return ScreeningResult(data, held_out, warnings)


def _check_rows(prior: CalibrationPrior, data: TrainingSet) -> tuple[Floats, Floats, list[int]]:
    """Return each row's error and its scale when it is left out, and the outliers, worst first."""
    counts, y, uncertainty = data.counts, data.errors, data.get_column("reference_uncertainty")
    predictor, fit = fit_calibration(prior, counts, y, uncertainty)
    extended = prior.extend_counts(counts)
    remainder = y - counts.matrix @ prior.compute_weights(counts.fragments)
    observations = Observations(
        extended.matrix, counts.elements, remainder, (uncertainty / 1.96) ** 2
    )

    def condition_without(suspects: list[int]) -> DensePosterior:
        model, rows = predictor.model, np.delete(np.arange(len(y)), suspects)
        if 0 < len(rows) < len(y):
            model = fit_calibration(prior, counts.select_rows(rows), y[rows], uncertainty[rows])[
                0
            ].model
        normal = observations.add_noise(model.compute_residual_variances(counts))
        return condition(model.compute_prior_variances(extended.fragments), normal, DensePosterior)

    errors, variances = fit.leave_one_out(assign_groups(counts))
    variances += predictor.model.compute_residual_variances(counts)
    outliers = find_outliers(condition_without, _OUTLIER_MARGIN, _OUTLIER_SCORE)
    for row, (residual, variance) in outliers.items():
        errors[row], variances[row] = residual, variance
    return errors, np.sqrt(variances), list(outliers)


def _is_plausible_error(species: Species, error: float) -> bool:
    """Say whether a level itself can be this far off for a molecule."""
    limit = _MAX_OXYGEN_ERROR if species.formula == "O2" else _MAX_ESSENTIAL_GAS_ERROR
    return is_essential(species) and abs(error) < limit


def _check_references(data: TrainingSet) -> None:
    """Refuse user references whose median ratio to the measurements is not within 0.5 to 2."""
    ratios = [
        row.reference / measurement.enthalpy
        for row, species in zip(data.rows, data.species, strict=True)
        if row.reference_source == USER_SOURCE
        if (measurement := find_measured_enthalpy(species))
        and abs(measurement.enthalpy) > _MIN_COMPARED_ENTHALPY
    ]
    if len(ratios) > 1 and not 0.5 < (ratio := float(np.median(ratios))) < 2:
        raise InputError(
            f"The references given are {ratio:.3g} times the measured formation enthalpies. Check "
            "the units, and put theirs in the header, as in 'reference (kJ/mol)'."
        )


def _check_values(data: TrainingSet) -> None:
    """Refuse calculated values that are plainly in another unit than stated."""
    reference, calculated, spare_count = (
        data.get_column("reference"),
        data.get_column("calculated"),
        data.spare_row_count,
    )

    def compute_misfit(factor: float) -> float:
        distances = compute_element_residuals(data.counts, reference - factor * calculated)
        return float(np.median(np.sort(distances)[-spare_count:]))

    if spare_count >= _MIN_SPARE_ROWS_FOR_UNITS and (
        factor := find_unit_factor(compute_misfit, _MIN_UNIT_IMPROVEMENT)
    ):
        raise InputError(
            f"The calculated values fit their references far better when multiplied by "
            f"{factor:.4g}. Check the units."
        )
