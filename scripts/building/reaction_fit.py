"""Fitting one level's fragment correction to signed sums of species, in kJ/mol.

    value = stoichiometry @ (counts @ weights + residuals + elements @ offsets[source]) + noise

A formation enthalpy is a sum of one species. All the sums that hold a species share its residual.
The element offsets have a flat prior and cancel in a balanced reaction. The noise is Student's t.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dftcal.fragments.counts import Counts
from dftcal.inference.dense import DensePosterior
from dftcal.inference.hyperparameters import LogVariances, fit_hyperparameters
from dftcal.inference.linear_model import Observations, Query, condition
from dftcal.inference.matrices import Floats, is_in_span, solve_least_squares
from dftcal.inference.student import compute_half_width
from dftcal.model.fitting.process import build_family_prior

ROUND_COUNT = 6
# Normal priors on the log variances, relative to the variance that the element offsets leave.
_FAMILY_MEAN = -3.5
_RESIDUAL_MEAN = -2.0
_NOISE_MEAN = -3.0
_DEVIATION = 2.0
# The prior deviation of a descriptor's slope, and of a subset's log noise about its source's.
_DETAIL_DEVIATION = 1.0
_MIN_VARIANCE = 1e-4  # (kJ/mol)²


class SignedSums(NamedTuple):
    """Reactions and formation enthalpies, one row for each.

    Attributes
    ----------
    stoichiometry
        The signed coefficient of each species, with a column for each row of the counts.
    sources
        Each row's label. Every source has its own element offsets and noise.
    subsets
        Each row's label within its source. A subset's noise is shrunk towards its source's.
    """

    stoichiometry: sparse.csr_array
    sources: np.ndarray
    subsets: np.ndarray

    def select_rows(self, rows: np.ndarray) -> "SignedSums":
        """Return some of the sums, by their indices."""
        return SignedSums(*(part[rows] for part in self))


class ReactionFit:
    """The posterior of a fragment correction, given the `values` of the `training` sums.

    `counts` has a row for every species that is fitted or predicted. A species or fragment that no
    training sum holds keeps its prior.
    """

    def __init__(self, counts: Counts, training: SignedSums, values: Floats) -> None:
        self._matrix = counts.matrix
        self._elements = counts.elements[:, counts.elements.any(axis=0)]
        self._sources = np.unique(training.sources)
        self._subsets = np.unique(training.subsets)
        observations = self._build_observations(training, values)
        fixed_design = observations.fixed_design
        residuals = values - fixed_design @ solve_least_squares(fixed_design, values)
        log_variance = float(np.log(max(float(np.mean(residuals**2)), _MIN_VARIANCE)))

        _, fragment_prior = build_family_prior(counts, log_variance + _FAMILY_MEAN, _DEVIATION)
        residual_prior = _build_prior(counts.descriptors, 1, log_variance + _RESIDUAL_MEAN)
        noise_prior = _build_prior(
            self._build_noise_design(training), len(self._sources), log_variance + _NOISE_MEAN
        )
        self.hyperparameters = fit_hyperparameters(
            observations,
            fragment_prior.concatenate(residual_prior),
            noise_prior,
            DensePosterior,
            ROUND_COUNT,
        )
        self.posterior = condition(
            self.hyperparameters.prior_variances,
            observations.add_noise(self.hyperparameters.residual_variances),
            DensePosterior,
        )

    def predict_sums(self, sums: SignedSums) -> tuple[Floats, Floats]:
        """Return the expected value of each sum, and the half-width of its 95% interval.

        Both are NaN if the training sums do not determine the sum's element offsets.
        """
        if unknown := set(sums.sources.tolist()) - set(self._sources.tolist()):
            raise ValueError(f"sums.sources has {sorted(unknown)}, which no training sum has.")
        design, fixed_design, *_ = self._build_observations(sums, np.zeros(len(sums.sources)))
        query = Query(design, fixed_design, np.arange(design.shape[1]))
        noise = np.exp(self._build_noise_design(sums) @ self.hyperparameters.residual_parameters)
        half_widths = compute_half_width(noise, self.posterior.compute_variances(query), 0.95)
        mask = np.where(is_in_span(fixed_design, self.posterior.fixed_basis), 1.0, np.nan)
        return self.posterior.predict(design, fixed_design) * mask, half_widths * mask

    def _build_observations(self, sums: SignedSums, values: Floats) -> Observations:
        observations = Observations.from_sums(
            sums.stoichiometry,
            self._matrix,
            self._elements,
            values,
            np.full(len(values), _MIN_VARIANCE),
        )
        blocks = [
            observations.fixed_design * (sums.sources == source)[:, None]
            for source in self._sources
        ]
        return observations._replace(fixed_design=np.hstack(blocks))

    def _build_noise_design(self, sums: SignedSums) -> Floats:
        indicators = sums.sources[:, None] == self._sources, sums.subsets[:, None] == self._subsets
        return np.hstack(indicators, dtype=float)


def _build_prior(design: Floats, intercept_count: int, mean: float) -> LogVariances:
    """Return log variances whose first `intercept_count` parameters have this prior `mean`."""
    is_intercept = np.arange(design.shape[1]) < intercept_count
    deviations = np.where(is_intercept, _DEVIATION, _DETAIL_DEVIATION)
    means = np.where(is_intercept, mean, 0.0)
    return LogVariances(np.zeros(len(design)), design, means, deviations)
