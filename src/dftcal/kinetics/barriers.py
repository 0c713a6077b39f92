"""The correction to barriers, at any level of theory. All is in kJ/mol.

The known levels each have weights on the terms of `dftcal.kinetics.barrier_terms`. Another level
takes a weighted mean of similar levels, and its variance grows with their disagreement.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from scipy import sparse

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.level import Level
from dftcal.core.level_traits import EXACT, BasisSize, LevelTraits, Rung, classify_level
from dftcal.core.units import HARTREE
from dftcal.inference.dense import DensePosterior
from dftcal.inference.linear_model import Observations, Query, condition
from dftcal.inference.matrices import factorize_covariance
from dftcal.kinetics.barrier_terms import (
    ENVIRONMENT_SIZE,
    FOURIER_FEATURE_COUNT,
    RandomFourierFeatures,
    compute_geometry_terms,
)
from dftcal.model.level_similarity import (
    compute_relative_variance,
    compute_squared_distance,
    get_basis_variance,
)

BARRIERS = "barriers.msgpack.gz"
# Student-t scales that are not fitted, but checked against `benchmarks/barriers.py`
# where PySCF can run them: of a triple-zeta basis, of a double-zeta one, and of coupled cluster and
# of a composite method in their own limit.
_TRIPLE_ZETA_SCALE = 3.0
_DOUBLE_ZETA_SCALE = 8.0
_COUPLED_CLUSTER_SCALE = 1.0
_COMPOSITE_SCALE = 2.5
_LOW_LEVEL_METHOD_SCALE = 6.0
_ANION_WITHOUT_DIFFUSE_FACTOR = 4.0
# A correction that is small beside its own scale is shrunk, so that a good functional loses little
# on a new kind of reaction. The inflation restores the intervals' cross-validated coverage.
_SHRINKAGE = 0.5
_SCALE_INFLATION = 1.12
# More exact exchange than this lowers a barrier's error no further.
_SATURATING_EXCHANGE = 0.42
# The fraction of a barrier's own error that is the saddle point's, and so is the same both ways.
_SADDLE_VARIANCE_FRACTION = 0.8


class KnownBarriers(msgspec.Struct, frozen=True, kw_only=True):
    """One level's weights, as little-endian 32-bit floats.

    Attributes
    ----------
    table
        Its index in the file's `draws`.
    slopes
        On `build_scale_design`, for the logarithm of a squared Student-t scale.
    """

    level: str
    table: int
    weights: bytes
    slopes: list[float]


class BarrierFile(msgspec.Struct, frozen=True, kw_only=True):
    """The saved correction.

    Attributes
    ----------
    waves
        The slopes and then the phases of the random Fourier features, as 32-bit floats.
    draws
        For each table of barriers, draws from the posterior of the weights, as 32-bit floats.
    borrowing
        The factor from the known levels' disagreement to an interpolated level's squared scale.
    """

    waves: bytes
    draws: list[bytes]
    levels: list[KnownBarriers]
    borrowing: float


class BarrierCorrections(NamedTuple):
    """What to add to some barriers of one saddle point, and the joint scale matrix of that."""

    values: Floats
    scale_matrix: Floats
    is_fitted: bool


def build_scale_design(leverage: Floats, values: Floats, disagreement: Floats) -> Floats:
    """Return the design matrix for the log squared scale of a fitted level's error."""
    logs = np.log([0.05 + leverage, 1 + np.abs(values) / 10, 1 + disagreement / 5])
    return np.c_[np.ones(len(values)), logs.T]


class BarrierModel:
    """A saved correction, ready to predict."""

    def __init__(self, saved: BarrierFile) -> None:
        self.saved = saved
        table = np.frombuffer(saved.waves, "<f4").reshape(
            ENVIRONMENT_SIZE + 1, FOURIER_FEATURE_COUNT
        )
        self.fourier_features = RandomFourierFeatures(table[:-1], table[-1])
        self.levels = [Level.parse(known.level) for known in saved.levels]
        self._weights = np.array([np.frombuffer(known.weights, "<f4") for known in saved.levels])

    def compute_terms(self, saddle: Calculation, side: Sequence[Calculation]) -> Floats:
        """Return the terms of the barrier from some molecules."""
        saddle_terms, *molecule_terms = (
            np.concatenate(
                compute_geometry_terms(job, (job.energy or 0) * HARTREE, self.fourier_features)
            )
            for job in (saddle, *side)
        )
        return saddle_terms - np.sum(molecule_terms, axis=0)

    def predict_known_levels(self, terms: Floats) -> Floats:
        """Return the correction at each known level, for rows of terms."""
        return terms @ self._weights.T

    def compute_weights(self, level: Level) -> Floats:
        """Return the weights of a functional."""
        return self._compute_level_weights(level)[0] @ self._weights

    def predict_marginals(
        self, level: Level, terms: Floats, charge: int = 0
    ) -> tuple[Floats, Floats, Floats]:
        """Return each barrier's correction, its squared scale, and draws of the weights' error."""
        values, variances, draws = self.predict_in_large_basis(level, terms)
        values = values**3 / (values**2 + _SHRINKAGE * variances)
        if not self.is_fitted(level):
            variances = variances + _compute_basis_scale(classify_level(level), charge) ** 2
        return values, _SCALE_INFLATION**2 * variances, draws

    def predict_in_large_basis(self, level: Level, terms: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the marginals without shrinkage, basis-set variance or inflation."""
        traits = classify_level(level)
        level_values = self.predict_known_levels(terms)
        level_weights, kriging_variance = self._compute_level_weights(level)
        nearest = self.saved.levels[int(level_weights.argmax())]
        disagreement = level_values.std(axis=1)
        draws = np.frombuffer(self.saved.draws[nearest.table], "<f4").reshape(terms.shape[1], -1)
        values, draws = level_values @ level_weights, terms @ draws / np.sqrt(draws.shape[1])
        design = build_scale_design((draws**2).sum(axis=1), values, disagreement)
        variances = np.exp(design @ nearest.slopes)
        variances += self.saved.borrowing * kriging_variance * (1 + disagreement**2)
        if traits.family == EXACT:  # functionals disagree where its single reference is poor
            floor = _COMPOSITE_SCALE if traits.rung is Rung.COMPOSITE else _COUPLED_CLUSTER_SCALE
            values, variances = 0 * values, floor**2 + (0.15 * disagreement) ** 2
        elif not traits.family:
            variance = compute_relative_variance(traits)
            values, variances = (
                0 * values,
                variance * (_LOW_LEVEL_METHOD_SCALE**2 + disagreement**2 / 2),
            )
        return values, variances, draws

    def predict(self, level: Level, terms: Floats, charge: int = 0) -> BarrierCorrections:
        """Correct the barriers on either side of one saddle point."""
        values, variances, draws = self.predict_marginals(level, terms, charge)
        joint = (
            draws @ draws.T
            + _SADDLE_VARIANCE_FRACTION
            + (1 - _SADDLE_VARIANCE_FRACTION) * np.eye(len(terms))
        )
        scale_factors = np.sqrt(variances / np.diag(joint))
        return BarrierCorrections(
            values, joint * np.outer(scale_factors, scale_factors), self.is_fitted(level)
        )

    def is_fitted(self, level: Level) -> bool:
        """Return whether barriers were fitted at this method and size of basis."""
        return any(
            _is_same_basis(level, self.levels[index]) for index in self._find_method_indices(level)
        )

    def _find_method_indices(self, level: Level) -> list[int]:
        return [
            i for i, known in enumerate(self.levels) if Level(known.method) == Level(level.method)
        ]

    def _compute_level_weights(self, level: Level) -> tuple[Floats, float]:
        indices = self._find_method_indices(level)
        return (
            (np.eye(len(self.levels))[indices[0]], 0.0)
            if indices
            else self._interpolate_levels(classify_level(level))
        )

    @cached_property
    def _traits(self) -> list[LevelTraits]:
        return list(map(classify_level, self.levels))

    def _interpolate_levels(self, traits: LevelTraits) -> tuple[Floats, float]:
        """Return each known level's kriging weight for `traits`, and the posterior variance."""
        all_traits = [row._replace(basis_size=BasisSize.LARGE) for row in (*self._traits, traits)]
        exchange_deficit = np.array(
            [
                _SATURATING_EXCHANGE - min(row.exact_exchange, _SATURATING_EXCHANGE)
                for row in all_traits
            ]
        )
        lacks_dispersion = np.array([not row.has_dispersion for row in all_traits], dtype=float)
        distances = [[compute_squared_distance(a, b) for a in all_traits] for b in all_traits]
        kernel = np.exp(-np.array(distances)) / 2
        kernel += (
            np.equal.outer(*[[row.functional for row in all_traits]] * 2) / 4
            + np.eye(len(all_traits)) / 4
        )
        kernel += (
            1
            + np.outer(exchange_deficit, exchange_deficit) / 0.15**2
            + np.outer(lacks_dispersion, lacks_dispersion) / 2
        )
        factor = sparse.csr_array(factorize_covariance(kernel))
        level_count = len(all_traits) - 1
        # With the identity as its values, the prediction is each known level's weight.
        observations = Observations(
            factor[:-1], np.empty((level_count, 0)), np.eye(level_count), np.zeros(level_count)
        )
        posterior = condition(np.ones(level_count + 1), observations, DensePosterior)
        query = Query(factor[-1:], np.empty((1, 0)), np.arange(level_count + 1))
        return posterior.predict(*query[:2])[0], float(posterior.compute_variances(query)[0])


def _is_same_basis(level: Level, known: Level) -> bool:
    both_converged = {classify_level(compared).basis_size for compared in (level, known)} == {
        BasisSize.QUADRUPLE_ZETA
    }
    return both_converged or Level("", level.basis) == Level("", known.basis)


def _compute_basis_scale(traits: LevelTraits, charge: int) -> float:
    scale = _DOUBLE_ZETA_SCALE * (get_basis_variance(traits) / 2) ** 0.5 or _TRIPLE_ZETA_SCALE
    if traits.is_basis_converged:
        scale = _TRIPLE_ZETA_SCALE / 3
    elif traits.family == EXACT or traits.rung is Rung.DOUBLE_HYBRID:
        scale *= 1.5  # a correlated energy converges more slowly
    # An F12 basis has diffuse s and p functions only.
    if charge < 0 and (traits.is_f12 or not traits.has_diffuse_functions):
        return scale * _ANION_WITHOUT_DIFFUSE_FACTOR
    return scale
