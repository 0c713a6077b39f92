"""Baselines for the default model: the corrections in common use, as Arkane defines them."""

from abc import ABC
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.fragments.smiles import has_geometry
from dftcal.inference.matrices import compute_row_basis, is_in_span
from dftcal.model.fitting.molecules import count_elements, to_species_list, validate_values
from dftcal.published.additive import count_terms
from dftcal.published.melius import LENGTH_PREFIX

_MELIUS_START_COUNT = 10


def is_counted(X: Any) -> bool:
    """Return whether an estimator's input is named counts, and not molecules."""
    return isinstance(X, Counts) and X.is_named


class AdditiveEstimator(RegressorMixin, BaseEstimator, ABC):
    """A weighted sum without a constant, in which an unseen term counts as zero.

    `Counts` given instead of molecules carry no compositions, so their caller must check those.
    """

    kind: str

    def terms(self, X: Any) -> Counts:
        """Count the terms of molecules, unless that is done already."""
        return X if is_counted(X) else count_terms(self.kind, self._to_molecules(X))

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit to molecules `X` and errors `y`."""
        self.span_ = None
        if not is_counted(X):
            X = self._to_molecules(X)
            self.span_ = compute_row_basis(count_elements(X))
        terms = self.terms(X).drop_empty_columns()
        self.weights_ = self._solve(terms, validate_values(y, terms.matrix.shape[0]))
        return self

    def predict(self, X: Any) -> Floats:
        """Return each molecule's error; NaN if the training set does not determine its elements."""
        check_is_fitted(self, "weights_")
        is_determined = np.array(True)
        if self.span_ is not None and not is_counted(X):
            X = self._to_molecules(X)
            is_determined = is_in_span(count_elements(X), self.span_)
        return np.where(is_determined, self.terms(X).compute_weighted_sum(self.weights_), np.nan)

    def _to_molecules(self, X: Any) -> list[Any]:
        return to_species_list(X)

    def _solve(self, terms: Counts, y: Floats) -> dict[str, float]:
        weights = np.linalg.lstsq(terms.matrix.toarray(), y)[0]
        return dict(zip(terms.names, weights.tolist(), strict=True))


class ElementOffsets(AdditiveEstimator):
    """One constant for each atom of an element.

    Attributes
    ----------
    weights_
        The offset of each element, in the unit of `y`.
    """

    kind = "elements"


class PeterssonBonds(AdditiveEstimator):
    """One constant for each type of bond (Petersson et al., J. Chem. Phys. 109, 10570, 1998).

    Bonds are counted in one canonical Kekulé form, so the form that was drawn does not matter.

    Attributes
    ----------
    weights_
        The correction of each bond type, in the unit of `y`.
    """

    kind = "petersson"


class MeliusBonds(AdditiveEstimator):
    """Three parameters for each element (Anantharaman and Melius, J. Phys. Chem. A 109, 1734).

    The error is ``Σ atoms a − Σ bonds √(b b') exp(−3R) + Σ bonds' neighbours (c + c') + k ΔS``,
    where ΔS is the molecule's spin minus its atoms'. The lengths R, in Å, are those of an RDKit
    molecule with a geometry, and otherwise a force field's.

    Parameters
    ----------
    seed
        Sets the starting points of the search for the b, which has local minima.

    Attributes
    ----------
    weights_
        The a, c and k, and ``−√(b b')`` for each pair of elements, in the unit of `y`.
    """

    kind = "melius"

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def _to_molecules(self, X: Any) -> list[Any]:
        return to_species_list(X, should_keep=has_geometry)

    def _solve(self, terms: Counts, y: Floats) -> dict[str, float]:
        matrix, names = terms.matrix.toarray(), np.array(terms.names)
        is_length, symbols = (
            np.char.startswith(names, LENGTH_PREFIX),
            names[terms.bonds == 0].tolist(),
        )
        symbol_pairs = [name.removeprefix(LENGTH_PREFIX).split("-") for name in names[is_length]]
        first, second = np.reshape(
            [[symbols.index(s) for s in e] for e in symbol_pairs], (-1, 2)
        ).T.astype(int)
        # The other terms are linear, so they are projected out and solved for afterwards.
        linear, augmented = matrix[:, ~is_length], np.c_[matrix[:, is_length], y]
        r_factor = np.asarray(
            np.linalg.qr(augmented - linear @ np.linalg.lstsq(linear, augmented)[0], "r")
        )

        def compute_residuals(roots: Floats) -> Floats:
            return r_factor @ np.append(roots[first] * roots[second], 1)

        def compute_jacobian(roots: Floats) -> Floats:
            identity = np.eye(len(roots))
            return r_factor[:, :-1] @ (
                identity[first] * roots[second, None] + identity[second] * roots[first, None]
            )

        starts = np.random.default_rng(self.seed).uniform(
            0, 50, (_MELIUS_START_COUNT, len(symbols))
        )
        options = {"bounds": (0, 200), "max_nfev": 60}  # Arkane's bound on b is 10,000 kcal/mol
        fits = (
            least_squares(compute_residuals, start, compute_jacobian, **options) for start in starts
        )
        roots = min(fits, key=lambda solution: solution.cost).x
        linear_weights = np.linalg.lstsq(
            linear, y + matrix[:, is_length] @ (roots[first] * roots[second])
        )[0]
        root_by_symbol = dict(zip(symbols, roots.tolist(), strict=True))
        pairs = combinations_with_replacement(sorted(symbols), 2)
        weights = {
            f"{LENGTH_PREFIX}{a}-{b}": -root_by_symbol[a] * root_by_symbol[b] for a, b in pairs
        }
        return dict(zip(names[~is_length].tolist(), linear_weights.tolist(), strict=True)) | weights
