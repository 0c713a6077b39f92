"""Fitting the structure estimate, and a level that is known on thousands of molecules."""

from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments.hashing import hash_species
from dftcal.inference.student import DEGREES_OF_FREEDOM, fit_conformal_scale
from dftcal.model.detailed_descriptors import compute_detailed_descriptors
from dftcal.model.monte_carlo_model import MonteCarloModel
from dftcal.model.pooling import STRUCTURE_DEGREES_OF_FREEDOM, build_pooling_sources
from dftcal.model.predictor import Predictor
from dftcal.model.schema import IntervalParameters, MonteCarloParameters, PoolingParameters
from dftcal.model.store import load_variance_defaults
from dftcal.model.structure import StructureFile
from scripts.building.labels import Labels, ReferenceData
from scripts.building.monte_carlo import fit_monte_carlo
from scripts.building.rescaling import HeldOutErrors, compute_group_weights, fit_pooling, fit_slopes

# In kJ/mol: how well two sources must agree on a species, and how badly the others must predict it.
_AGREEMENT_TOLERANCE = 6.0
_OUTLIER_THRESHOLD = 12.0


class LeaveOneOutFit(NamedTuple):
    """A model's parameters, and each row's prediction with its molecule left out."""

    parameters: MonteCarloParameters
    values: Floats
    variances: Floats


def fit_large_model(references: ReferenceData, labels: Labels, y: Floats) -> LeaveOneOutFit:
    """Fit the first row of each molecule that has a value."""
    rows = np.flatnonzero(np.isfinite(y))
    rows = rows[np.unique(labels.first_rows[rows], return_index=True)[1]]
    parameters, errors, variances = fit_monte_carlo(
        references.counts.select_rows(rows), y[rows], labels.variances[rows]
    )
    predictions = MonteCarloModel(parameters).predict_means(references.counts)
    by_molecule = np.full((2, len(y)), np.nan)
    by_molecule[:, labels.first_rows[rows]] = y[rows] - errors - predictions[rows], variances
    shifts, variances = by_molecule[:, labels.first_rows]
    return LeaveOneOutFit(parameters, predictions + shifts, variances)


def rescale_structure_estimate(
    references: ReferenceData, labels: Labels, fit: LeaveOneOutFit
) -> tuple[StructureFile, LeaveOneOutFit]:
    """Return the structure estimate, and its left-out values with the squares of their scales."""
    rows = labels.distinct_rows
    design = compute_detailed_descriptors(references.counts)
    errors = (labels.values - fit.values)[rows]
    weights = compute_group_weights(references.sets[rows])
    slopes = fit_slopes(
        errors, fit.variances[rows], design[rows], STRUCTURE_DEGREES_OF_FREEDOM, weights
    )
    structure_file = StructureFile(process=fit.parameters, slopes=slopes.round(4).tolist())
    return structure_file, fit._replace(variances=fit.variances * np.exp(design @ slopes))


def fit_large_pooling(
    references: ReferenceData,
    labels: Labels,
    raw: Floats,
    fit: LeaveOneOutFit,
    structure: LeaveOneOutFit,
    initial_pooling: PoolingParameters,
    groups: np.ndarray,
) -> tuple[Predictor, PoolingParameters]:
    """Return the predictor and pooling of a level with `raw` values, from its `fit_large_model`.

    Its intervals are made to hold in each of the rows' `groups`.
    """
    rows = np.flatnonzero(np.isfinite(raw + fit.values + labels.targets))
    values, variances = (raw + fit.values)[rows], fit.variances[rows]
    target_errors = labels.targets[rows] - values
    scale = fit_conformal_scale((np.abs(target_errors) / np.sqrt(variances)).tolist(), 1.0)
    median_variance = float(np.median(variances)) * scale**2
    intervals = IntervalParameters(
        scale=scale, degrees_of_freedom=DEGREES_OF_FREEDOM, unseen_variance=median_variance
    )
    predictor = Predictor(MonteCarloModel(fit.parameters), intervals, load_variance_defaults())
    counts = references.counts.select_rows(rows)
    scales = scale * np.sqrt(variances)
    sources = build_pooling_sources(predictor, counts, scales, structure.variances[rows])
    disagreements, errors = structure.values[rows] - values, labels.values[rows] - values
    return predictor, fit_pooling(
        initial_pooling, HeldOutErrors(sources, disagreements, errors, target_errors, groups[rows])
    )


def compute_species_errors(
    references: ReferenceData, labels: Labels, raw: Floats, fit: LeaveOneOutFit
) -> dict[str, float]:
    """Return the errors against G4 of species that are known well, but are like no others.

    The heavy-tailed fit treats such a species as an outlier, so the weights predict it poorly.
    """
    errors = labels.corrected_g4 - raw
    is_confirmed = np.abs(labels.corrected_g4 - references.reference) < _AGREEMENT_TOLERANCE
    is_outlier = (
        np.maximum(np.abs(errors - fit.values), np.sqrt(fit.variances)) > _OUTLIER_THRESHOLD
    )
    rows = np.flatnonzero(is_confirmed & is_outlier)[
        ::-1
    ]  # the best measured, which is the first, prevails
    names = map(str, hash_species(references.counts.select_rows(rows)))
    return dict(zip(names, errors[rows].round(3).tolist(), strict=True))
