"""A fragment model that is fitted on too many species to keep them.

It keeps its weights, and a few dozen draws from their posterior in place of their covariance.
"""

from collections.abc import Sequence

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.fragments.counts import Counts
from dftcal.fragments.details import DETAILED_SET
from dftcal.fragments.families import TRAITS, Fragment
from dftcal.fragments.hashing import hash_fragments
from dftcal.inference.iterative import WeightDraws
from dftcal.model.detailed_descriptors import DETAILED_DESCRIPTORS, compute_detailed_descriptors
from dftcal.model.fragment_model import FragmentModel
from dftcal.model.schema import MonteCarloParameters

ELEMENT_FRAGMENTS = [Fragment("element", symbol) for symbol in SYMBOLS]


class MonteCarloModel(FragmentModel):
    """A model on detailed counts. A residual's variance depends on the `DETAILED_DESCRIPTORS`."""

    is_detailed = True
    descriptor_names: tuple[str, ...] = DETAILED_DESCRIPTORS
    process: MonteCarloParameters
    posterior: WeightDraws

    def __init__(self, process: MonteCarloParameters) -> None:
        self.process = process
        self.max_heavy_atoms = process.max_heavy_atoms
        self._keys = np.frombuffer(process.keys, "<u8")
        self._weights = np.frombuffer(process.weights, "<f4").reshape(len(self._keys))
        draws = np.frombuffer(process.draws, "<f2").reshape(len(self._keys), -1)
        sizes = len(process.trait_slopes), len(process.noise_slopes)
        if process.fragment_set != DETAILED_SET or sizes != (
            len(TRAITS),
            len(self.descriptor_names),
        ):
            raise ValueError("its fragments are of an unknown kind")
        element_rows = self.find_columns(ELEMENT_FRAGMENTS)
        self._has_element = element_rows >= 0
        self.offsets = self.get_weights(ELEMENT_FRAGMENTS)
        element_draws = draws[element_rows].astype(float) * self._has_element[:, None]
        self.posterior = WeightDraws(draws, element_draws)

    def check_arrays(self) -> None:
        """Raise `ValueError` for corrupt arrays. Bundled arrays need no check."""
        draws = self.posterior.draws
        is_finite = np.isfinite(self._weights).all() and np.isfinite(draws).all()
        if not (is_finite and draws.size and (self._keys[1:] > self._keys[:-1]).all()):
            raise ValueError("its arrays are damaged")

    def find_columns(self, fragments: Sequence[Fragment]) -> np.ndarray:
        """Return each fragment's index among the saved keys, or -1."""
        keys = hash_fragments(fragments)
        indices = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[indices] == keys, indices, -1)

    def get_weights(self, fragments: Sequence[Fragment]) -> Floats:
        """Return the weight of each fragment; an unseen one keeps its prior mean of zero."""
        indices = self.find_columns(fragments)
        return (self._weights[indices] * (indices >= 0)).astype(float)

    def is_determined(self, counts: Counts) -> np.ndarray:
        """Say of each species whether all its elements are known."""
        return counts.elements @ ~self._has_element == 0

    def compute_descriptors(self, counts: Counts) -> Floats:
        """Return the descriptors on which each species' residual variance depends."""
        return compute_detailed_descriptors(counts)

    def compute_residual_variances(self, counts: Counts) -> Floats:
        """Return the variance of the error that each species shares with no other."""
        return np.exp(self.compute_descriptors(counts) @ self.process.noise_slopes)
