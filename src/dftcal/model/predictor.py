"""Predictions with calibrated intervals, and the unseen features of each species."""

from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments import families
from dftcal.fragments.counts import Counts
from dftcal.inference.matrices import compute_kernel
from dftcal.model.budget import Budgets, Component, compute_scales
from dftcal.model.fragment_model import FragmentModel
from dftcal.model.schema import IntervalParameters, VarianceDefaults


class Prediction(NamedTuple):
    """Corrections in kJ/mol, one for each species.

    Attributes
    ----------
    values
        What to add to the raw value; NaN where the training set does not determine the elements.
    budgets
        The components of the remaining error.
    unseen
        The bonds, rings, charge, spin state or size that no training species has.
    """

    values: Floats
    budgets: Budgets
    unseen: list[list[str]]

    @property
    def scales(self) -> Floats:
        """The scale of the Student-t distribution of each remaining error."""
        return np.where(np.isnan(self.values), np.nan, compute_scales(self.budgets))


class Predictor:
    """A fragment model with the calibration of its intervals."""

    def __init__(
        self,
        model: FragmentModel,
        intervals: IntervalParameters,
        variance_defaults: VarianceDefaults,
    ) -> None:
        self.model = model
        self.intervals = intervals
        self.variance_defaults = variance_defaults

    def predict(self, counts: Counts) -> Prediction:
        """Predict the error of each species."""
        model, counts = self.model, self._select_fragments(counts)
        fitted, unseen_weights = model.compute_weight_variances(counts)
        residuals = model.compute_residual_variances(counts)
        references = model.compute_reference_variances(counts)
        variances = {
            Component.WEIGHTS: fitted,
            Component.UNSEEN_FRAGMENTS: unseen_weights,
            Component.RESIDUAL: residuals - references,
            Component.REFERENCE_NOISE: references,
            Component.SIZE: residuals * self._compute_size_factors(counts),
        }
        budgets = {name: self.intervals.scale**2 * value for name, value in variances.items()}
        feature_variances = self._compute_feature_variances(counts)
        budgets[Component.UNSEEN_FEATURE] = counts.matrix.power(2) @ feature_variances
        size_ratios = counts.sizes / model.max_heavy_atoms
        return Prediction(
            np.where(model.is_determined(counts), model.predict_means(counts), np.nan),
            budgets,
            name_unseen_features(
                counts, feature_variances > 0, size_ratios, self.variance_defaults
            ),
        )

    def compute_scale_matrix(self, counts: Counts) -> Floats:
        """Return the joint scale matrix of distinct species; its diagonal is ``scales ** 2``."""
        counts = self._select_fragments(counts)
        sizes = self.model.compute_residual_variances(counts) * self._compute_size_factors(counts)
        covariance = self.model.compute_covariance(counts) + np.diag(sizes)
        features = compute_kernel(counts.matrix, self._compute_feature_variances(counts))
        return self.intervals.scale**2 * covariance + features

    def _select_fragments(self, counts: Counts) -> Counts:
        return counts if self.model.is_detailed else counts.basic

    def _compute_size_factors(self, counts: Counts) -> Floats:
        """Return the factor for effects that small molecules lack, such as distant dispersion."""
        return np.maximum((counts.sizes / self.model.max_heavy_atoms) ** 2 - 1, 0)

    def _compute_feature_variances(self, counts: Counts) -> Floats:
        """Return the variance of each unseen bond, ring or state, and zero for other fragments."""
        variances = np.zeros(len(counts.fragments))
        for column in np.flatnonzero(~self.model.is_seen(counts.fragments)).tolist():
            if (
                scale := self.variance_defaults.unseen.get(counts.fragments[column].family)
            ) is not None:
                variances[column] = self.intervals.unseen_variance + scale**2
        return variances


def name_unseen_features(
    counts: Counts, is_unseen: np.ndarray, size_ratios: Floats, variance_defaults: VarianceDefaults
) -> list[list[str]]:
    """Name each species' unseen fragments, and its size if that is far above any seen."""
    names: list[list[str]] = [[] for _ in size_ratios]
    columns = np.flatnonzero(is_unseen)
    for row, index in zip(*counts.matrix[:, columns].nonzero(), strict=True):
        fragment = counts.fragments[columns[index]]
        is_bond = fragment.family in (families.BONDS, families.HYDROGEN_BONDS)
        names[row].append("bond " * is_bond + fragment.name)
    for row in np.flatnonzero(size_ratios > variance_defaults.largest_familiar):
        names[row].append(f"a molecule of anywhere near {counts.sizes[row]} heavy atoms")
    return names
