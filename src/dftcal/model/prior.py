"""A process whose prior comes from the levels of theory that are already known.

A new level's weights are those of the average level, plus some of each pattern in which levels
differ, plus a small remainder of its own. The patterns enter as extra columns of the counts.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dftcal.core.calculation import Floats
from dftcal.fragments import families
from dftcal.fragments.counts import Counts
from dftcal.fragments.families import Fragment
from dftcal.inference.linear_model import Query
from dftcal.model.fragment_model import DenseModel, compute_log_variances
from dftcal.model.schema import GaussianProcessParameters, KnownLevels

PATTERN_FAMILY = "patterns of known levels"
VIBRATION_FAMILY = "vibrations"
# Levels differ too much in these for the known weights to transfer to a new level.
_STATE_FAMILIES = (families.CHARGE, families.CHARGE_SITES, families.SPIN)
# The standard deviation of a level's zero-point energy and heat content, relative to GFN2-xTB's.
_VIBRATION_DEVIATION = 0.05


class CalibrationPrior:
    """The known levels, as a prior for enthalpies or, if `energies_only`, electronic energies."""

    def __init__(self, known: KnownLevels, energies_only: bool = False) -> None:
        self.known = known
        self._row_by_fragment = {fragment: index for index, fragment in enumerate(known.fragments)}
        vibrations = np.array(known.vibrations) * energies_only
        self.extra_fragments = [
            Fragment(PATTERN_FAMILY, str(n)) for n in range(1, len(known.patterns) + 1)
        ]
        self.extra_fragments.append(Fragment(VIBRATION_FAMILY, "scale"))
        table = np.c_[
            known.mean + vibrations, np.transpose(known.patterns), _VIBRATION_DEVIATION * vibrations
        ]
        self._table = np.vstack([table, np.zeros(table.shape[1])])

    def find_rows(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Return each fragment's index among the known ones, or -1."""
        return np.array(
            [self._row_by_fragment.get(fragment, -1) for fragment in fragments], dtype=int
        )

    def compute_weights(
        self, fragments: Sequence[Fragment], coefficients: Floats | None = None
    ) -> Floats:
        """Return the weights of a level with these pattern `coefficients`; by default, zeros."""
        table = self._table[self.find_rows(fragments)]
        return table[:, 0] if coefficients is None else table[:, 0] + table[:, 1:] @ coefficients

    def extend_counts(self, counts: Counts) -> Counts:
        """Return counts with a further column for each pattern."""
        columns = counts.matrix @ self._table[self.find_rows(counts.fragments), 1:]
        matrix = sparse.hstack([counts.matrix, sparse.csr_array(columns)], format="csr")
        return counts._replace(matrix=matrix, fragments=counts.fragments + self.extra_fragments)

    def is_new(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Say of each fragment whether no known molecule has it, so that it has no prior mean."""
        is_extra = np.array(
            [fragment.family in (PATTERN_FAMILY, VIBRATION_FAMILY) for fragment in fragments],
            dtype=bool,
        )
        return (self.find_rows(fragments) < 0) & ~is_extra

    def compute_variances(
        self, process: GaussianProcessParameters, fragments: Sequence[Fragment]
    ) -> Floats:
        """Return the variance of each weight; that of a new fragment is a whole level's."""
        remainder_log_variances, level_log_variances = (
            compute_log_variances(process, fragments),
            compute_log_variances(self.known, fragments),
        )
        return np.exp(
            np.where(self.is_new(fragments), level_log_variances, remainder_log_variances)
        )

    def compute_reference_variances(self, counts: Counts) -> Floats:
        """Return the typical variance of each species' measured value."""
        return np.exp(counts.descriptors @ self.known.reference_slopes)


class CalibratedModel(DenseModel):
    """A model fitted to the residuals of a few values from the mean of the known levels."""

    def __init__(
        self, training: Counts, process: GaussianProcessParameters, prior: CalibrationPrior
    ) -> None:
        self.prior = prior
        super().__init__(prior.extend_counts(training), process)
        self.pattern_coefficients = super().get_weights(prior.extra_fragments)
        self.max_heavy_atoms = max(self.max_heavy_atoms, prior.known.max_heavy_atoms)

    def compute_prior_variances(self, fragments: Sequence[Fragment]) -> Floats:
        """Return the variance of each fragment's weight before this level's data."""
        return self.prior.compute_variances(self.process, fragments)

    def is_seen(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Say of each fragment whether it is in this level's data, or transfers from others."""
        is_transferable = np.array(
            [fragment.family not in _STATE_FAMILIES for fragment in fragments], dtype=bool
        )
        return super().is_seen(fragments) | (
            is_transferable & (self.prior.find_rows(fragments) >= 0)
        )

    def get_weights(self, fragments: Sequence[Fragment]) -> Floats:
        """Return the total weight of each fragment, including the prior's."""
        return super().get_weights(fragments) + self.prior.compute_weights(
            fragments, self.pattern_coefficients
        )

    def compute_residual_variances(self, counts: Counts) -> Floats:
        """Return the variance of each species' residual, and of its measurement."""
        return super().compute_residual_variances(counts) + self.compute_reference_variances(counts)

    def compute_reference_variances(self, counts: Counts) -> Floats:
        """Return the typical variance of each species' measured value."""
        return self.prior.compute_reference_variances(counts)

    def _build_query(self, counts: Counts) -> tuple[Query, sparse.csr_array, Floats]:
        return super()._build_query(self.prior.extend_counts(counts))
