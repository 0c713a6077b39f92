"""The prior of an unfitted level of theory, and its posterior given a project's jobs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.level import Level
from dftcal.core.level_traits import EXACT, classify_level
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts
from dftcal.inference.matrices import compute_kernel
from dftcal.model.assessment import assess_values, compute_joint_matrix
from dftcal.model.calibration.conditioning import build_residual_prior, build_weight_prior
from dftcal.model.correction import FragmentCorrection
from dftcal.model.detailed_descriptors import can_be_excited, compute_detailed_descriptors
from dftcal.model.family import LevelFamily, compute_known_levels
from dftcal.model.level_similarity import (
    compute_relative_variance,
    compute_similarity,
    get_basis_variance,
)
from dftcal.model.prior import CalibrationPrior
from dftcal.model.project import EvidenceSource, ProjectEstimate, estimate_project
from dftcal.model.state_variances import sum_state_variances
from dftcal.model.structure import StructureEstimate

# The squared scale of the evidence where there is none, and for each unseen feature.
NO_EVIDENCE_VARIANCE = 1e7
_UNSEEN_VARIANCE = 150.0**2
# From `benchmarks/projects.py`: the shares of the floor of the evidence's intervals that the user's
# jobs can lower, and that they cannot, since it is the noise of a measurement.
_RESIDUAL_SHARE = 0.3
_NOISE_SHARE = 0.85


class IndependentEvidence(NamedTuple):
    """The evidence that is independent of the user's jobs, and the variance of a measurement."""

    source: EvidenceSource
    noise_variances: Floats


def build_independent_evidence(
    species: Sequence[Species],
    counts: Counts,
    structure: StructureEstimate,
    xtb: FragmentCorrection,
    raw: Floats,
) -> IndependentEvidence:
    """Return the structure estimate, pooled with GFN2-xTB where its `raw` value is not NaN."""
    assert xtb.card.pooling
    expected = structure.predict(counts)
    assessment = assess_values(xtb, species, counts, raw, structure)
    is_pooled = np.isfinite(raw + assessment.shifts)
    floors = np.exp(compute_detailed_descriptors(counts) @ xtb.card.pooling.floor_slopes)
    values = np.where(is_pooled, raw + assessment.shifts + assessment.pooling, expected.values)
    variances = np.where(is_pooled, assessment.scales**2, expected.variances + floors)
    joint = compute_joint_matrix(
        xtb, species, counts, np.where(is_pooled, assessment.shares, 1.0), variances, structure
    )
    joint = np.where(np.isfinite(joint), joint, np.diag(expected.variances + floors))
    unseen_variances = np.where(
        is_pooled, 0, _UNSEEN_VARIANCE * (expected.unseen + can_be_excited(counts))
    )
    states = sum_state_variances(species, counts, xtb, xtb.level, assessment.unseen)
    extra_variances = (
        unseen_variances + states * is_pooled + NO_EVIDENCE_VARIANCE * np.isnan(values)
    )
    # Only the part that is uncorrelated between species has heavy tails.
    residual_variances = _RESIDUAL_SHARE * floors + extra_variances
    diagonal_variances = _extract_diagonal_variances(joint - np.diag(floors))
    shared_covariance = joint - np.diag(floors + diagonal_variances)
    return IndependentEvidence(
        EvidenceSource(
            np.nan_to_num(values), shared_covariance, residual_variances + diagonal_variances
        ),
        _NOISE_SHARE * floors,
    )


def _extract_diagonal_variances(covariance: Floats) -> Floats:
    """Return the largest common share of the diagonal that leaves `covariance` semidefinite."""
    deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    return (
        max(np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))[0], 0) * deviations**2
    )


class LevelPrior:
    """The prior on a level's errors, from the known levels weighted by their similarity to it."""

    def __init__(
        self,
        family: LevelFamily,
        level: Level | None,
        energies_only: bool,
        excluded: Collection[str] = (),
    ) -> None:
        traits = classify_level(level)
        known_traits = [classify_level(Level.parse(text)) for text in family.theories]
        similarities = np.array([compute_similarity(traits, other) for other in known_traits])
        self._prior = CalibrationPrior(
            compute_known_levels(family, excluded, similarities), energies_only
        )
        self._relative_variance = compute_relative_variance(traits)
        # The patterns of an exact level's prior are narrow already.
        self._pattern_factor = (
            self._relative_variance
            if traits.family != EXACT
            else 1 + 30 * get_basis_variance(traits)
        )

    def build_source(self, counts: Counts, values: Floats, states: Floats) -> EvidenceSource:
        """Return calculated values with the expected correction, and their error covariance.

        `states` are the additional variances of unusual charges and spins.
        """
        prior, basic = self._prior, counts.basic
        extended = prior.extend_counts(basic)
        weight_variances = build_weight_prior(prior, extended).compute_variances()
        residual_variances = build_residual_prior(prior, basic).compute_variances()
        weight_variances[: -len(prior.extra_fragments)] *= self._relative_variance
        weight_variances[-len(prior.extra_fragments) : -1] *= self._pattern_factor
        shared_covariance = compute_kernel(extended.matrix, weight_variances)
        mean = basic.matrix @ prior.compute_weights(basic.fragments)
        return EvidenceSource(
            values + mean, shared_covariance, residual_variances * self._relative_variance + states
        )


def combine_evidence(
    counts: Counts,
    calculated: EvidenceSource,
    evidence: IndependentEvidence,
    measured: Floats,
    half_widths: Floats,
) -> ProjectEstimate:
    """Return a project's values. `measured` is NaN for some, and has 95% `half_widths`."""
    noise = (half_widths / 1.96) ** 2 + 0.01
    result = estimate_project(counts.elements, calculated, evidence.source, measured, noise)
    return result._replace(scale_matrix=result.scale_matrix + np.diag(evidence.noise_variances))
