"""Correcting raw values, and comparing and pooling them with the structure estimate. In kJ/mol."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts
from dftcal.model.budget import Budgets, compute_scales
from dftcal.model.correction import FragmentCorrection, SpeciesCorrection
from dftcal.model.detailed_descriptors import has_paired_radicals, is_high_spin
from dftcal.model.pooling import (
    PooledEstimate,
    PoolingSources,
    build_pooling_sources,
    compute_pooled_matrix,
    pool_budgets,
    pool_estimates,
)
from dftcal.model.schema import PoolingParameters
from dftcal.model.structure import StructureEstimate, load_structure_estimate

# An outlier is further from the estimate than the margin plus the score times the combined scale.
_OUTLIER_MARGIN = 40.0
_OUTLIER_SCORE = 5.0
# An unseen bond, ring or charge can contribute this much, and neither source has a term for it.
_UNSEEN_MARGIN = 600.0
# The estimate covers only ground states, and an excited state can be this much higher.
_EXCITED_STATE_MARGIN = 400.0
# References on another scale, such as 0 K, are up to this far from the estimate for each atom.
_MARGIN_PER_ATOM = 15.0
_MAX_CONSISTENT_SCORE = 3.0  # scales


class Assessment(NamedTuple):
    """The correction, error budget and outlier status of each species' raw value.

    Attributes
    ----------
    unseen, shifts, unpooled_scales
        The correction's prediction before pooling.
    pooling, shares, budgets
        The shift from pooling, the structure estimate's share, and the remaining error.
    expected, is_consistent, is_outlier
        The structure estimate, whether the value agrees with it, and whether it is an outlier.
    """

    unseen: list[list[str]]
    shifts: Floats
    unpooled_scales: Floats
    pooling: Floats
    shares: Floats
    budgets: Budgets
    expected: Floats
    is_consistent: np.ndarray
    is_outlier: np.ndarray

    @property
    def scales(self) -> Floats:
        """The Student-t scale of each remaining error."""
        return compute_scales(self.budgets)


def assess_values(
    correction: SpeciesCorrection,
    species: Sequence[Species],
    counts: Counts,
    raw: Floats,
    structure: StructureEstimate | None = None,
) -> Assessment:
    """Correct raw values, given detailed counts, and pool them with the structure estimate."""
    shifts, budgets, unseen = prediction = correction.predict(species, counts)
    unpooled_scales = prediction.scales
    expected = (structure or load_structure_estimate()).predict(counts)
    differences, combined_scales = (
        expected.values - raw - shifts,
        np.sqrt(expected.variances + unpooled_scales**2),
    )
    margins = _OUTLIER_MARGIN + _UNSEEN_MARGIN * np.maximum(list(map(len, unseen)), expected.unseen)
    margins += _EXCITED_STATE_MARGIN * (is_high_spin(counts) | has_paired_radicals(counts))
    if not correction.card.training.like_experiment:
        margins += _MARGIN_PER_ATOM * counts.elements.sum(axis=1)
    is_consistent, is_outlier = (
        np.abs(differences) < _MAX_CONSISTENT_SCORE * combined_scales,
        np.abs(differences) > margins + _OUTLIER_SCORE * combined_scales,
    )
    shares = np.zeros(len(raw))
    if inputs := _build_pooling_inputs(correction, counts, unpooled_scales, expected.variances):
        pooled = pool_estimates(*inputs, differences)
        shares, budgets = pooled.shares, pool_budgets(*inputs, pooled, budgets)
    pooling = shares * np.nan_to_num(differences)
    return Assessment(
        unseen,
        shifts,
        unpooled_scales,
        pooling,
        shares,
        budgets,
        expected.values,
        is_consistent,
        is_outlier,
    )


def compute_joint_matrix(
    correction: SpeciesCorrection,
    species: Sequence[Species],
    counts: Counts,
    shares: Floats,
    variances: Floats,
    structure: StructureEstimate | None = None,
) -> Floats:
    """Return the joint scale matrix of distinct species with these shares and squared scales."""
    unpooled_matrix = correction.compute_scale_matrix(species, counts)
    if not correction.card.pooling:
        return unpooled_matrix
    structure_matrix = (structure or load_structure_estimate()).compute_scale_matrix(counts)
    inputs = _build_pooling_inputs(
        correction, counts, np.sqrt(np.diag(unpooled_matrix)), np.diag(structure_matrix)
    )
    assert inputs
    np.fill_diagonal(unpooled_matrix, inputs[1].calculation)
    return compute_pooled_matrix(
        *inputs, PooledEstimate(shares, variances), unpooled_matrix, structure_matrix
    )


def compute_expected_matrix(
    correction: SpeciesCorrection, species: Sequence[Species], counts: Counts
) -> Floats:
    """Return the joint scale matrix of future values, assumed one scale from the estimate."""
    prediction, expected = (
        correction.predict(species, counts),
        load_structure_estimate().predict(counts),
    )
    raw = expected.values - prediction.values + np.sqrt(expected.variances + prediction.scales**2)
    assessment = assess_values(correction, species, counts, raw)
    return compute_joint_matrix(
        correction, species, counts, assessment.shares, assessment.scales**2
    )


def _build_pooling_inputs(
    correction: SpeciesCorrection, counts: Counts, scales: Floats, structure_variances: Floats
) -> tuple[PoolingParameters, PoolingSources] | None:
    if not ((pooling := correction.card.pooling) and isinstance(correction, FragmentCorrection)):
        return None
    return pooling, build_pooling_sources(correction.predictor, counts, scales, structure_variances)
