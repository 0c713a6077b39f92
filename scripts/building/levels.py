"""Fitting the family of known levels, and conditioning it on each level's own rows."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import DESCRIPTORS
from dftcal.fragments.families import FRAGMENT_SET
from dftcal.inference.dense import DensePosterior
from dftcal.inference.linear_model import Observations, condition
from dftcal.inference.matrices import compute_row_basis
from dftcal.inference.student import fit_conformal_scale
from dftcal.model.calibration.conditioning import fit_calibration
from dftcal.model.detailed_descriptors import DETAILED_DESCRIPTORS
from dftcal.model.family import LevelFamily, compute_known_levels
from dftcal.model.fitting.process import extract_solution, fit_process
from dftcal.model.fragment_model import DenseModel, compute_log_variances
from dftcal.model.pooling import build_pooling_sources
from dftcal.model.predictor import Predictor
from dftcal.model.prior import CalibratedModel, CalibrationPrior
from dftcal.model.schema import KnownLevels, PoolingParameters
from scripts.building.labels import Labels, ReferenceData, compute_labels
from scripts.building.large_models import LeaveOneOutFit
from scripts.building.rescaling import HeldOutErrors, fit_pooling

_LEVEL_STRIDE = 5  # every nth level is fitted for the shared variances
_INNER_FOLD_COUNT = 4
_LOG_VARIANCE_OFFSET = 1.0  # a reference set has more atypical molecules than `suggest` selects
_POOLING_DEGREES_OF_FREEDOM = 4.0
_POOLING_DISCOUNT_SCALE = 10.0
_DEFAULT_CORRELATION = 0.2  # for a level with too few rows to learn its own
EXACT_LEVEL = "no error"


class LevelColumn(NamedTuple):
    """One level's raw formation enthalpies for the reference rows, or else their errors.

    It names its `theory` and `set`, and has this `prior_weight` in the priors of other levels.
    """

    theory: str
    set: str
    values: Floats
    prior_weight: float
    is_error: bool = False

    def compute_errors(self, labels: Labels, training_mask: np.ndarray) -> Floats:
        """Return the label minus the raw value, or NaN outside `training_mask`."""
        return np.where(
            training_mask, self.values if self.is_error else labels.values - self.values, np.nan
        )


class FamilyFit:
    """The family of levels fitted on the reference rows in `training_mask`.

    Parameters
    ----------
    vibrations
        The zero-point energy and heat content of some rows.
    shared_variances
        The variances that the levels have in common, if those are known already.
    """

    def __init__(
        self,
        references: ReferenceData,
        columns: Mapping[str, LevelColumn],
        vibrations: Floats,
        training_mask: np.ndarray,
        shared_variances: KnownLevels | None = None,
    ) -> None:
        self.references = references
        self.columns = columns
        self.training_mask = training_mask
        self.labels = compute_labels(references, training_mask)
        self._vibrations = vibrations
        self.errors = {
            name: column.compute_errors(self.labels, training_mask)
            for name, column in columns.items()
        }
        self._noise = np.nan_to_num(self.labels.variances, nan=0.1)
        members = [name for name, column in columns.items() if column.prior_weight]
        self._rows = np.flatnonzero(np.isfinite([self.errors[m] for m in members]).any(axis=0))
        self._counts = references.counts.basic.select_rows(self._rows)
        self.family = self._fit_family(
            members, shared_variances or self._fit_shared_variances(members)
        )
        self.get_prior = cache(self._build_prior)
        self._get_inner_fit = cache(self._fit_without_fold)

    def _build_prior(self, *excluded: str, energies_only: bool = False) -> CalibrationPrior:
        return CalibrationPrior(compute_known_levels(self.family, excluded), energies_only)

    def _fit_shared_variances(self, members: list[str]) -> KnownLevels:
        def fit_model(values: Floats, stated_variances: Floats) -> DenseModel:
            rows = np.flatnonzero(np.isfinite(values) & self.training_mask)
            counts = self.references.counts.basic.select_rows(rows)
            return fit_process(counts, values[rows], stated_variances[rows])[0]

        level_parameters = [
            fit_model(self.errors[name], self._noise).process for name in members[::_LEVEL_STRIDE]
        ]
        families = [parameters.family_log_variances for parameters in level_parameters]

        def average(field: str) -> list[float]:
            return (
                np.mean([getattr(parameters, field) for parameters in level_parameters], axis=0)
                .round(4)
                .tolist()
            )

        vibrations = fit_model(self._vibrations, 0 * self._noise).get_weights(
            self._counts.fragments
        )
        return KnownLevels(
            fragment_set=FRAGMENT_SET,
            levels=[*members, EXACT_LEVEL],
            max_heavy_atoms=int(self._counts.sizes.max()),
            fragments=self._counts.fragments,
            mean=[],
            patterns=[],
            vibrations=vibrations.round(4).tolist(),
            family_log_variances={
                name: round(
                    float(
                        np.mean(
                            [
                                log_variances[name]
                                for log_variances in families
                                if name in log_variances
                            ]
                        )
                    ),
                    4,
                )
                for name in sorted(set().union(*families))
            },
            other_log_variance=round(
                float(np.mean([p.other_log_variance for p in level_parameters])), 4
            ),
            trait_slopes=average("trait_slopes"),
            noise_slopes=average("noise_slopes"),
            reference_slopes=self.labels.reference_slopes.round(4).tolist(),
        )

    def _fit_family(self, members: list[str], shared_variances: KnownLevels) -> LevelFamily:
        """Fit each level alone, under the shared variances. An exact method is one more level."""
        counts, fragments = self._counts, self._counts.fragments
        if fragments != shared_variances.fragments:
            vibrations = dict(
                zip(shared_variances.fragments, shared_variances.vibrations, strict=True)
            )
            shared_variances = replace(
                shared_variances, fragments=fragments, vibrations=[vibrations[f] for f in fragments]
            )
        variances = np.exp(compute_log_variances(shared_variances, fragments))
        noise = np.exp(counts.descriptors @ shared_variances.noise_slopes) + self._noise[self._rows]
        errors = np.array([self.errors[name][self._rows] for name in members])
        weights = np.zeros((len(members) + 1, len(fragments)))
        masks, groups = np.unique(np.isfinite(errors), axis=0, return_inverse=True)
        for group, mask in enumerate(masks):  # the levels with the same rows are solved together
            rows, levels = np.flatnonzero(mask), np.flatnonzero(groups == group)
            observations = Observations(counts.matrix, counts.elements, errors[levels].T, noise)
            posterior = condition(variances, observations.select_rows(rows), DensePosterior)
            weights[levels] = posterior.weights.T
        effects = counts.matrix @ weights.T
        elements = counts.elements @ compute_row_basis(counts.elements)
        effects -= elements @ np.linalg.lstsq(elements, effects)[0]
        return LevelFamily(
            shared=shared_variances,
            theories=[*(self.columns[name].theory for name in members), "G4"],
            sets=[*(self.columns[name].set for name in members), EXACT_LEVEL],
            shares=[*(self.columns[name].prior_weight for name in members), 1.0],
            weights=weights.astype("<f4").tobytes(),
            products=(effects.T @ effects / len(effects)).round(6).tolist(),
            pooling=PoolingParameters(
                calculation_slopes=[0.0] * len(DETAILED_DESCRIPTORS),
                tails=_POOLING_DEGREES_OF_FREEDOM,
                correlation=_DEFAULT_CORRELATION,
                doubt=_POOLING_DISCOUNT_SCALE,
                slopes=[0.0] * len(DETAILED_DESCRIPTORS),
                floor_slopes=[
                    *shared_variances.reference_slopes,
                    *[0.0] * (len(DETAILED_DESCRIPTORS) - len(DESCRIPTORS)),
                ],
            ),
        )

    def condition_level(self, name: str) -> tuple[np.ndarray, Predictor]:
        """Return a level's rows, and its calibration on them under the other sets' levels."""
        rows = np.flatnonzero(np.isfinite(y := self.errors[name]))
        counts = self.references.counts.basic.select_rows(rows)
        prior = self.get_prior(self.columns[name].set)
        half_widths = 1.96 * np.sqrt(self._noise[rows])
        return rows, fit_calibration(prior, counts, y[rows], half_widths, _LOG_VARIANCE_OFFSET)[0]

    def fit_level(
        self, name: str, structure: LeaveOneOutFit
    ) -> tuple[np.ndarray, Predictor, PoolingParameters]:
        """Return a level's rows, predictor and pooling. Inner folds fit pooling and intervals."""
        (rows, predictor) = self.condition_level(name)
        column = self.columns[name]
        if column.is_error:
            return rows, predictor, self.family.pooling
        shifts, scales = self._predict_held_out(name, rows, predictor)
        is_predicted = np.isfinite(shifts)
        predicted_rows, scales = rows[is_predicted], scales[is_predicted]
        values = column.values[predicted_rows] + shifts[is_predicted]
        target_errors = self.labels.targets[predicted_rows] - values
        scale = fit_conformal_scale((np.abs(target_errors) / scales).tolist(), 1.0)
        unseen_variance = predictor.intervals.unseen_variance * scale**2
        predictor.intervals = replace(
            predictor.intervals, scale=scale, unseen_variance=unseen_variance
        )
        counts = self.references.counts.select_rows(predicted_rows)
        sources = build_pooling_sources(
            predictor, counts, scale * scales, structure.variances[predicted_rows]
        )
        disagreements = structure.values[predicted_rows] - values
        errors = self.labels.values[predicted_rows] - values
        held_out = HeldOutErrors(
            sources, disagreements, errors, target_errors, self.references.sets[predicted_rows]
        )
        return rows, predictor, fit_pooling(self.family.pooling, held_out)

    def _predict_held_out(self, name: str, rows: np.ndarray, full_predictor: Predictor) -> Floats:
        """Predict each row with the labels, the family and the weights fitted without its fold."""
        basic_counts = self.references.counts.basic
        predictions = np.full((2, len(rows)), np.nan)
        assert isinstance(full_predictor.model, CalibratedModel)
        for inner_fit in map(self._get_inner_fit, range(_INNER_FOLD_COUNT)):
            is_training = inner_fit.training_mask[rows]
            prior = inner_fit.get_prior(self.columns[name].set)
            counts = basic_counts.select_rows(rows[is_training])
            noise = np.array(full_predictor.model.process.noise_variances)[is_training]
            y = inner_fit.errors[name][rows[is_training]] - counts.matrix @ prior.compute_weights(
                counts.fragments
            )
            extended = prior.extend_counts(counts)
            variances = prior.compute_variances(full_predictor.model.process, extended.fragments)
            observations = Observations(extended.matrix, extended.elements, y, noise)
            solution = extract_solution(condition(variances, observations, DensePosterior))
            parameters = replace(full_predictor.model.process, **solution)
            predictor = Predictor(
                CalibratedModel(counts, parameters, prior),
                full_predictor.intervals,
                full_predictor.variance_defaults,
            )
            prediction = predictor.predict(basic_counts.select_rows(rows[~is_training]))
            predictions[:, ~is_training] = prediction.values, prediction.scales
        return predictions

    def _fit_without_fold(self, fold: int) -> "FamilyFit":
        training_mask = self.training_mask & (self.references.skeletons % _INNER_FOLD_COUNT != fold)
        return FamilyFit(
            self.references, self.columns, self._vibrations, training_mask, self.family.shared
        )
