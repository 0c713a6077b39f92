"""Fitting a line or a network, to any property."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dftcal.api.fit_result import FitResult
from dftcal.core.errors import InputError
from dftcal.core.sample import Sample, SampleOrRefusal, list_refusals, try_step
from dftcal.core.units import find_unit
from dftcal.fragments.identity import compute_identity
from dftcal.model.fitting.folds import FOLD_COUNT, build_fold_masks, build_stated_masks
from dftcal.model.fitting.metadata import build_metadata_fields, find_common_level
from dftcal.model.fitting.scores import compute_score
from dftcal.model.fitting.training import require_rows
from dftcal.model.fitting.validation import Learner, cross_validate
from dftcal.model.schema import FORMATION_ENTHALPY, MAX_ROW_COUNT, EnergyConvention
from dftcal.published.fitting import build_property_correction
from dftcal.published.network.estimator import NeuralNetwork
from dftcal.published.network.features import (
    add_descriptors,
    build_feature_matrix,
    find_missing_descriptors,
    reject_incomplete,
)
from dftcal.published.network.study import run_network_study
from dftcal.readers.tables.rows import convert_sample

_MAX_LEAVE_ONE_OUT_COUNT = 200


def fit_property(
    estimator: Any,
    samples: Sequence[SampleOrRefusal],
    name: str,
    label: str,
    level: str | None,
    records: Path | None,
    seed: int,
    jobs: int | None,
) -> FitResult:
    """Fit and cross-validate; `label` names the property, unless the rows do."""
    if len(usable_rows := require_rows(samples)) > MAX_ROW_COUNT:
        raise InputError(
            f"There are {len(usable_rows):,} rows; this method takes {MAX_ROW_COUNT:,}. "
            "Use a sample."
        )
    for column, field in (("property", "property_name"), ("method", "level")):
        if len(values := {getattr(row, field) for row in usable_rows}) > 1:
            raise InputError(
                f"The table has several values of '{column}': {', '.join(sorted(values)[:20])}. "
                f"Choose one with --where {column}=VALUE."
            )
    first_row, is_network = usable_rows[0], isinstance(estimator, NeuralNetwork)
    label = label or first_row.property_name
    label = label or (
        FORMATION_ENTHALPY if first_row.species and find_unit(first_row.unit) else "value"
    )
    unit = "kJ/mol" if label == FORMATION_ENTHALPY else first_row.unit
    samples = [try_step(lambda row: convert_sample(row, unit), sample) for sample in samples]
    descriptors = getattr(estimator, "descriptors", ())
    derived = find_missing_descriptors(require_rows(samples), descriptors)
    samples = reject_incomplete(add_descriptors(samples, derived, records, jobs), derived)
    features = build_feature_matrix(usable_rows := require_rows(samples), descriptors)

    y = np.array([row.reference - row.calculated for row in usable_rows])
    uncertainty = np.array([row.reference_uncertainty for row in usable_rows])
    learner, groups = Learner(estimator, features), _assign_random_groups(usable_rows, seed)
    fitted = learner.fit_clone(y, uncertainty)
    folds = groups if not is_network and len(y) <= _MAX_LEAVE_ONE_OUT_COUNT else groups % FOLD_COUNT
    masks = build_stated_masks(usable_rows, first_row.origin) or build_fold_masks(folds)
    method = "neural" if is_network else "linear"
    held_out = cross_validate({method: learner}, y, uncertainty, masks, jobs=jobs)
    level_text = find_common_level(level, usable_rows)
    metadata_fields = build_metadata_fields(
        name,
        level_text,
        EnergyConvention(),
        usable_rows,
        [*held_out.scores(), compute_score("raw", y)],
    )
    metadata_fields |= {"property": label, "unit": unit}
    correction = build_property_correction(
        fitted, metadata_fields, features, held_out.errors[0], derived
    )
    study = run_network_study(learner, fitted, y, groups) if is_network else None
    return FitResult(correction, usable_rows, held_out, list_refusals(samples), y, study)


def _assign_random_groups(rows: list[Sample], seed: int) -> np.ndarray:
    """Number the rows at random, with one number for a system's copies and stereoisomers."""
    keys = [str(compute_identity(row.species)[:3]) if row.species else row.name for row in rows]
    unique_keys, key_indices = np.unique(keys, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(unique_keys))[key_indices]
