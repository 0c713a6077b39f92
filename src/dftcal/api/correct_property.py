"""Applying a line or a network to the rows of tables."""

from functools import partial
from typing import Any

from dftcal.api.corrected_values import CorrectedValue, create_empty_row
from dftcal.core.errors import InputError, ModelError
from dftcal.core.results import Results, compute_interval
from dftcal.core.sample import Refusal, Sample, iter_usable, try_step
from dftcal.core.units import get_conversion_factor, normalize_unit
from dftcal.inference.student import compute_quantile
from dftcal.inputs.walk import to_list
from dftcal.model.correction import Correction
from dftcal.model.matching import build_level_mismatch_error, can_correct_row
from dftcal.published.network.features import (
    add_descriptors,
    build_feature_matrix,
    find_missing_descriptors,
    reject_incomplete,
)
from dftcal.published.properties import PropertyCorrection
from dftcal.readers.tables.rows import Layout, convert_sample, read_table
from dftcal.readers.tables.sheets import normalize_header

# How far outside the training rows' range an input may be, as a fraction of that range.
_MAX_UNFLAGGED_EXCESS = 0.05
_MAX_ALLOWED_EXCESS = 1.0


def correct_property(
    inputs: Any, correction: Correction, layout: Layout, unit: str | None, confidence_level: float
) -> Results[CorrectedValue]:
    """Return a corrected row for each row of some tables, by default in the correction's unit."""
    assert isinstance(correction, PropertyCorrection)
    metadata, results = correction.card, Results[CorrectedValue]()
    unit, quantile = normalize_unit(unit or metadata.unit), compute_quantile(confidence_level)
    get_conversion_factor(unit, metadata.unit)  # refuses a unit of another kind
    layout = layout._replace(descriptors=metadata.descriptors, any_property=True)
    for table in to_list(inputs):
        samples = [
            try_step(partial(_validate_row, correction), sample)
            for sample in read_table(table, layout)
        ]
        if rows := list(iter_usable(samples)):
            if missing_columns := [
                n
                for n in find_missing_descriptors(rows, metadata.descriptors)
                if n not in metadata.derived
            ]:
                raise InputError(
                    f"{rows[0].origin}: there is no column '{missing_columns[0]}'. Add it."
                )
            samples = reject_incomplete(
                add_descriptors(samples, metadata.derived), metadata.derived
            )
        rows = list(iter_usable(samples))
        features = build_feature_matrix(rows, metadata.descriptors).reshape(
            -1, 1 + len(metadata.descriptors)
        )
        predictions = dict(zip(rows, zip(*correction.predict(features), strict=True), strict=True))
        for sample in samples:
            outcome = try_step(partial(_build_row, correction, predictions, unit, quantile), sample)
            results.append(
                create_empty_row(outcome.sample, unit, str(outcome))
                if isinstance(outcome, Refusal)
                else outcome
            )
            results[-1].level = sample.sample.level or metadata.level or correction.name
    return results


def _validate_row(correction: PropertyCorrection, row: Sample) -> Sample:
    """Return `row` in the correction's unit; raise `ModelError` if `correction` does not apply."""
    metadata, name = correction.card, correction.name
    if row.property_name and normalize_header(row.property_name) != normalize_header(
        metadata.property
    ):
        raise ModelError(
            f"The row is a {row.property_name}, and {name} corrects the {metadata.property}."
        )
    if not can_correct_row(correction, row):
        raise build_level_mismatch_error(correction, row)
    row, training_elements = convert_sample(row, metadata.unit), metadata.training.elements
    if (
        row.species
        and training_elements
        and (unseen_elements := sorted(row.species.composition.keys() - training_elements.keys()))
    ):
        raise ModelError(
            f"The correction {name} has never seen {', '.join(unseen_elements)}. Fit one that has."
        )
    return row


def _build_row(
    correction: PropertyCorrection,
    predictions: dict[Sample, Any],
    unit: str,
    quantile: float,
    sample: Sample,
) -> CorrectedValue:
    value, scale, range_excess = predictions[sample]
    metadata = correction.card
    worst_index = int(range_excess.argmax())
    row = create_empty_row(sample, unit)
    range_message = (
        f"Its {['calculated value', *metadata.descriptors][worst_index]} is outside the range that "
        f"{correction.name} was fitted on, {metadata.lows[worst_index]:.4g} to "
        f"{metadata.highs[worst_index]:.4g}"
    )
    if range_excess[worst_index] > _MAX_ALLOWED_EXCESS:
        raise ModelError(f"{range_message}, by more than that range. Check the unit.")
    interval_values = compute_interval(
        float(value), float(scale * quantile), get_conversion_factor(unit, metadata.unit)
    )
    row.corrected, row.uncertainty, row.lower, row.upper = interval_values
    row.raw = sample.calculated * get_conversion_factor(metadata.unit, unit)
    row.correction, row.status = interval_values[0] - row.raw, "ok"
    if range_excess[worst_index] > _MAX_UNFLAGGED_EXCESS:
        row.status, row.message = "extrapolated", f"{range_message}. The interval is wider."
    return row
