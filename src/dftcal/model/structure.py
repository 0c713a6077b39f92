"""The structure estimate: a formation enthalpy from the fragments alone, in kJ/mol."""

from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.model.detailed_descriptors import compute_detailed_descriptors
from dftcal.model.monte_carlo_model import MonteCarloModel
from dftcal.model.schema import Logarithm, MonteCarloParameters, VarianceDefaults
from dftcal.model.store import STRUCTURE_FILE, load_packed


class StructureFile(Struct, frozen=True, kw_only=True):
    """The structure estimate. Its `slopes` are as in `PoolingParameters`."""

    process: MonteCarloParameters
    slopes: list[Logarithm]


class StructurePrediction(NamedTuple):
    """Each species' estimate, the squared scale of its error, and its count of unseen features.

    The estimate is NaN for a species with an unknown element.
    """

    values: Floats
    variances: Floats
    unseen: Floats


class StructureEstimate:
    """Fragment weights that are fitted to G4 and to the measurements. It takes detailed counts."""

    def __init__(self, saved: StructureFile) -> None:
        self.model = MonteCarloModel(saved.process)
        self._slopes = saved.slopes

    def predict(self, counts: Counts) -> StructurePrediction:
        """Return the estimate of each species."""
        model, families = self.model, VarianceDefaults().unseen
        is_unseen = ~model.is_seen(counts.fragments)
        is_unseen[is_unseen] = [
            counts.fragments[column].family in families for column in np.flatnonzero(is_unseen)
        ]
        return StructurePrediction(
            np.where(model.is_determined(counts), model.predict_means(counts), np.nan),
            model.compute_variances(counts) * self._compute_variance_factors(counts),
            (counts.matrix[:, np.flatnonzero(is_unseen)] != 0).sum(axis=1),
        )

    def compute_scale_matrix(self, counts: Counts) -> Floats:
        """Return the joint scale matrix of distinct species."""
        factors = np.sqrt(self._compute_variance_factors(counts))
        return self.model.compute_covariance(counts) * np.outer(factors, factors)

    def _compute_variance_factors(self, counts: Counts) -> Floats:
        return np.exp(compute_detailed_descriptors(counts) @ self._slopes)


@cache
def load_structure_estimate() -> StructureEstimate:
    """Return the bundled estimate."""
    return StructureEstimate(load_packed(STRUCTURE_FILE, StructureFile))
