"""A fitted linear model on fragment counts, with free element terms.

A species' value is ``elements · offsets + counts · weights + its residual``. The offsets have a
flat prior. The weights and residuals are independent, with log variances that are linear in a
fragment's family and traits, and in a species' descriptors.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.fragments.families import TRAITS, Fragment
from dftcal.inference.dense import DensePosterior
from dftcal.inference.linear_model import Observations, Query, WeightDistribution, condition
from dftcal.inference.matrices import compute_kernel, is_in_span
from dftcal.model.schema import GaussianProcessParameters, KnownLevels, MonteCarloParameters


def compute_log_variances(
    parameters: GaussianProcessParameters | MonteCarloParameters | KnownLevels,
    fragments: Sequence[Fragment],
) -> Floats:
    """Return the log variance that each fragment's family and traits give its weight."""
    by_family, default = parameters.family_log_variances, parameters.other_log_variance
    base = np.array([by_family.get(fragment.family, default) for fragment in fragments])
    traits = np.reshape([fragment.traits for fragment in fragments], (-1, len(TRAITS)))
    return base + traits @ parameters.trait_slopes


class FragmentModel(ABC):
    """Weights on fragments, with their uncertainty.

    Attributes
    ----------
    is_detailed
        Whether it takes the detailed fragments too.
    offsets
        The weight of each element, by atomic number.
    max_heavy_atoms
        The heavy-atom count of the largest training species.
    """

    is_detailed: bool
    process: GaussianProcessParameters | MonteCarloParameters
    posterior: WeightDistribution
    offsets: Floats
    max_heavy_atoms: int

    @abstractmethod
    def find_columns(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Return each fragment's index among the weights of the posterior, or -1."""

    @abstractmethod
    def get_weights(self, fragments: Sequence[Fragment]) -> Floats:
        """Return the weight of each fragment; an unseen one keeps its prior mean."""

    @abstractmethod
    def is_determined(self, counts: Counts) -> np.ndarray:
        """Say of each species whether the training compositions determine its element terms."""

    def is_seen(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Say of each fragment whether it occurs in the training data."""
        return self.find_columns(fragments) >= 0

    def predict_means(self, counts: Counts) -> Floats:
        """Return the expected value of each species."""
        return counts.matrix @ self.get_weights(counts.fragments) + counts.elements @ self.offsets

    def compute_prior_variances(self, fragments: Sequence[Fragment]) -> Floats:
        """Return the variance of each fragment's weight before any data."""
        return np.exp(compute_log_variances(self.process, fragments))

    def compute_residual_variances(self, counts: Counts) -> Floats:
        """Return the variance of the error that each species shares with no other."""
        return np.exp(counts.descriptors @ self.process.noise_slopes)

    def compute_reference_variances(self, counts: Counts) -> Floats:
        """Return the part of the residual variances that is known to be the measurement's."""
        return np.zeros(len(counts.elements))

    def compute_weight_variances(self, counts: Counts) -> tuple[Floats, Floats]:
        """Return each species' variance from the fitted weights, and from the unseen ones."""
        query, unseen, variances = self._build_query(counts)
        return self.posterior.compute_variances(query), unseen.power(2) @ variances

    def compute_variances(self, counts: Counts) -> Floats:
        """Return the variance of each species' value, with its residual."""
        return np.add(*self.compute_weight_variances(counts)) + self.compute_residual_variances(
            counts
        )

    def compute_covariance(self, counts: Counts) -> Floats:
        """Return the covariance of distinct species' values, with their residuals."""
        query, unseen, variances = self._build_query(counts)
        covariance = self.posterior.compute_covariance(query) + compute_kernel(unseen, variances)
        return covariance + np.diag(self.compute_residual_variances(counts))

    def _build_query(self, counts: Counts) -> tuple[Query, sparse.csr_array, Floats]:
        """Return the query, and the counts and prior variances of the unseen fragments."""
        columns = self.find_columns(counts.fragments)
        unseen = np.flatnonzero(columns < 0)
        variances = self.compute_prior_variances([counts.fragments[index] for index in unseen])
        return Query(counts.matrix, counts.elements, columns), counts.matrix[:, unseen], variances


class DenseModel(FragmentModel):
    """A model that keeps its `training` counts, and so has an exact covariance."""

    is_detailed = False
    process: GaussianProcessParameters
    posterior: DensePosterior

    def __init__(self, training: Counts, process: GaussianProcessParameters) -> None:
        self.training = training
        self.process = process
        self.max_heavy_atoms = int(training.sizes.max())
        self._columns = {fragment: index for index, fragment in enumerate(training.fragments)}
        variances = self.compute_prior_variances(training.fragments)
        # The file keeps the solution. The covariance does not depend on the values.
        noise = np.array(process.noise_variances)
        observations = Observations(training.matrix, training.elements, 0 * noise, noise)
        self.posterior = condition(variances, observations, DensePosterior)
        if saved := process.all_weights:
            self._weights = dict(zip(saved.fragments, saved.values, strict=True))
        else:
            weights = variances * (training.matrix.T @ np.array(process.dual_weights))
            self._weights = dict(zip(training.fragments, weights.tolist(), strict=True))
        self.offsets = np.zeros(training.elements.shape[1])
        self.offsets[training.elements.any(axis=0)] = process.element_weights

    def find_columns(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Return each fragment's column in the training counts, or -1."""
        return np.array([self._columns.get(fragment, -1) for fragment in fragments], dtype=int)

    def get_weights(self, fragments: Sequence[Fragment]) -> Floats:
        """Return the weight of each fragment; an unseen one keeps its prior mean of zero."""
        return np.array([self._weights.get(fragment, 0.0) for fragment in fragments])

    def is_determined(self, counts: Counts) -> np.ndarray:
        """Say of each species whether the training compositions determine its element terms."""
        return is_in_span(counts.elements, self.posterior.fixed_basis)
