"""Fitting the correction to barriers. All is in kJ/mol."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dftcal.core.calculation import Floats
from dftcal.core.level import Level
from dftcal.inference.iterative import IterativeSolver
from dftcal.inference.linear_model import Observations, condition
from dftcal.inference.outliers import compute_variance_factors
from dftcal.inference.student import (
    DEGREES_OF_FREEDOM,
    QUANTILE_95,
    fit_conformal_scale,
)
from dftcal.kinetics.barrier_terms import (
    ENVIRONMENT_SIZE,
    FOURIER_FEATURE_COUNT,
    PRIOR_VARIANCE_FRACTIONS,
    RandomFourierFeatures,
)
from dftcal.kinetics.barriers import BarrierFile, BarrierModel, KnownBarriers, build_scale_design
from scripts.building.rescaling import fit_slopes

# A barrier's own variance, beside a prior variance of `PRIOR_VARIANCE_FRACTIONS`. Then the weight
# of an atomization energy, and the scale past which a row counts less.
_NOISE_VARIANCE = 0.1
_ATOMIZATION_WEIGHT = 0.3
_OUTLIER_SCALE = 5.0
_DRAW_COUNT = 48
_INNER_FOLD_COUNT = 3
_FOURIER_SLOPE_DEVIATION = 0.8


class BarrierTable(NamedTuple):
    """Rows with their terms less the energy, and each level's raw values and their errors."""

    terms: Floats
    raw: Mapping[str, Floats]
    reference: Floats
    folds: np.ndarray
    is_barrier: np.ndarray

    def take(self, rows: np.ndarray) -> "BarrierTable":
        """Return some rows."""
        raw = {level: values[rows] for level, values in self.raw.items()}
        return BarrierTable(self.terms[rows], raw, *(column[rows] for column in self[2:]))

    def build_terms(self, level: str) -> Floats:
        """Return all the terms of one level's rows."""
        return np.c_[self.terms, self.raw[level] * self.is_barrier]


def draw_fourier_features() -> RandomFourierFeatures:
    """Return the random Fourier features of every fit."""
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, _FOURIER_SLOPE_DEVIATION, (ENVIRONMENT_SIZE, FOURIER_FEATURE_COUNT))
    return RandomFourierFeatures(
        slopes.astype("<f4"), rng.uniform(0, 2 * np.pi, FOURIER_FEATURE_COUNT).astype("<f4")
    )


def fit_barriers(
    family: BarrierTable, single_level: BarrierTable | None, sizes: Sequence[int]
) -> BarrierFile:
    """Fit a table of many levels, and then one of a `single_level`, which starts from a blend.

    `sizes` are those of the families of terms.
    """
    terms = np.c_[family.terms, family.reference][family.is_barrier]
    norms = [
        np.mean((part**2).sum(axis=1)) for part in np.split(terms, np.cumsum(sizes)[:-1], axis=1)
    ]
    deviations = np.repeat(
        np.sqrt(np.divide(list(PRIOR_VARIANCE_FRACTIONS.values()), norms)), sizes
    )
    features = np.vstack(draw_fourier_features()).tobytes()
    barrier_file = _add_table(
        BarrierFile(waves=features, draws=[], levels=[], borrowing=0.0), family, deviations
    )
    barrier_file = replace(barrier_file, borrowing=_fit_borrowing_factor(barrier_file, family))
    return _add_table(barrier_file, single_level, deviations) if single_level else barrier_file


def _add_table(barrier_file: BarrierFile, table: BarrierTable, deviations: Floats) -> BarrierFile:
    """Return a file with the levels of one more table."""
    levels = list(table.raw)
    previous_model = BarrierModel(barrier_file) if barrier_file.levels else None
    # One design serves all levels, with their mean energy, so that one factorisation does.
    terms = np.c_[table.terms, np.mean(list(table.raw.values()), axis=0) * table.is_barrier]
    prior_weights = np.zeros((terms.shape[1], len(levels)))
    if previous_model:
        prior_weights[:, 0] = previous_model.compute_weights(Level.parse(levels[0]))
    y = table.reference[:, None] - np.transpose(list(table.raw.values()))
    remainder, variances = y - terms @ prior_weights, deviations**2 / _NOISE_VARIANCE
    noise = np.where(table.is_barrier, 1, 1 / _ATOMIZATION_WEIGHT)
    observations = Observations(terms, np.empty((len(y), 0)), remainder, noise)
    solver = IterativeSolver(
        np.random.default_rng(0), _DRAW_COUNT, exact_column_count=len(deviations)
    )
    residuals = remainder - terms @ condition(variances, observations, solver).weights
    noise *= compute_variance_factors(np.mean(residuals**2, axis=1) / _OUTLIER_SCALE**2)

    values = np.zeros_like(y)
    leverage = np.zeros(len(y))
    for fold in range(_INNER_FOLD_COUNT):
        is_test = table.folds % _INNER_FOLD_COUNT == fold
        posterior = condition(variances, observations.select_rows(np.flatnonzero(~is_test)), solver)
        values[is_test] = terms[is_test] @ (prior_weights + posterior.weights)
        leverage[is_test] = np.mean((terms[is_test] @ posterior.draws) ** 2, axis=1)
    posterior = condition(variances, observations, solver)
    disagreement = (previous_model.predict_known_levels(terms) if previous_model else values).std(
        axis=1
    )
    fitted_levels, rows = [], table.is_barrier
    for level, errors, corrections, fitted in zip(
        levels, (y - values).T, values.T, (prior_weights + posterior.weights).T, strict=True
    ):
        design = build_scale_design(leverage, corrections, disagreement)[rows]
        unit_weights = np.ones(rows.sum())
        slopes = fit_slopes(errors[rows], unit_weights, design, DEGREES_OF_FREEDOM, unit_weights)
        scores = np.abs(errors[rows]) * np.exp(-design @ slopes / 2)
        slopes[0] += 2 * np.log(fit_conformal_scale(scores.tolist(), 1.0))
        packed = fitted.astype("<f4").tobytes()
        fitted_levels.append(
            KnownBarriers(
                level=level, table=len(barrier_file.draws), weights=packed, slopes=slopes.tolist()
            )
        )
    # Draws need few digits, and the zeros in place of the rest compress away.
    packed = (posterior.draws.astype("<f4").view("<u4") & 0xFFFFE000).tobytes()
    return replace(
        barrier_file,
        draws=[*barrier_file.draws, packed],
        levels=[*barrier_file.levels, *fitted_levels],
    )


def remove_functional(barrier_file: BarrierFile, level: str) -> BarrierFile:
    """Return a file that lacks a level's functional, with any dispersion."""
    name = Level.parse(level).functional
    return replace(
        barrier_file,
        levels=[k for k in barrier_file.levels if Level.parse(k.level).functional != name],
    )


def _fit_borrowing_factor(barrier_file: BarrierFile, table: BarrierTable) -> float:
    """Return the factor at which intervals hold, with each functional left out in turn."""
    table = table.take(np.flatnonzero(table.is_barrier))
    required_factors = []
    for level, raw in table.raw.items():
        parsed = Level.parse(level)
        others = remove_functional(barrier_file, level)
        terms = table.build_terms(level)
        (values, fitted), (_, widened) = (
            BarrierModel(replace(others, borrowing=factor)).predict_in_large_basis(parsed, terms)[
                :2
            ]
            for factor in (0, 1)
        )
        squares = ((table.reference - raw - values) / QUANTILE_95) ** 2
        required_factors.append(np.quantile((squares - fitted / 2) / (widened - fitted), 0.95))
    return float(np.quantile(required_factors, 0.8))
