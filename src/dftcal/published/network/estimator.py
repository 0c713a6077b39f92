"""The network of Hu, Wang, Wong and Chen (J. Chem. Phys. 119, 11501, 2003)."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, ModelError, StructureError
from dftcal.fragments.smiles import to_species
from dftcal.model.fitting.folds import build_fold_masks, collect_out_of_fold
from dftcal.model.fitting.molecules import to_species_list, validate_values
from dftcal.published.network.descriptors import PAPER_DESCRIPTORS, compute_descriptor
from dftcal.published.properties import STEEPNESS, compute_sigmoid, evaluate_network, scale_inputs
from dftcal.published.schema import NetworkParameters

HIDDEN_SIZES = range(2, 11)
FOLD_COUNT = 5
MIN_ROW_COUNT = 12
_START_COUNT = 5
_MAX_EVALUATION_COUNT = 60
_WEIGHT_DECAY = 1e-3  # on the weights, in the scaled value's unit; it keeps them finite


class NeuralNetwork(RegressorMixin, BaseEstimator):
    """One hidden layer of sigmoids: ``Z = Σⱼ Wyⱼ Sig(Σᵢ Wxᵢⱼ xᵢ)``, the paper's Eq. 1.

    The inputs are the scaled calculated value, the `descriptors` and a bias, and Z is the scaled
    reference. As for every estimator here, `y` is reference − calculated.

    `X` is a DataFrame with ``calculated`` and the descriptors. With ``smiles``, it may leave out
    ``atoms``, ``double_bonds`` and ``zpe``, which is then GFN2-xTB's in kJ/mol. `X` may also be
    pairs of a molecule and its calculated value, or an array of all the inputs.

    Parameters
    ----------
    descriptors
        The inputs after the calculated value; by default, the paper's.
    hidden
        The number of hidden neurons. By default, the best of 2 to 10 in fivefold cross-validation.
    seed
        Sets the folds and the starting weights.

    Attributes
    ----------
    network_
        The weights, and the scaling of the inputs.
    hidden_errors_
        The cross-validated RMS error of each size that was tried.
    """

    def __init__(
        self,
        descriptors: Sequence[str] = PAPER_DESCRIPTORS,
        hidden: int | None = None,
        seed: int = 0,
    ) -> None:
        self.descriptors = descriptors
        self.hidden = hidden
        self.seed = seed

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit to inputs `X` and errors `y`. A row that lacks an input is left out."""
        X = self._to_table(X)
        features = self.features(X)
        references = features[:, 0] + validate_values(y, len(features))
        is_complete = np.isfinite(features).all(axis=1)
        features, references = features[is_complete], references[is_complete]
        self.elements_ = set().union(*compress(_list_elements(X), np.ravel(is_complete)))
        if len(features) < MIN_ROW_COUNT or not np.ptp(features[:, 0]):
            raise ModelError(
                f"A network takes at least {MIN_ROW_COUNT} rows that differ. Add more."
            )
        # Sorted, so that their order changes nothing, and with equal rows in one fold.
        order = np.lexsort([references, *features.T[::-1]])
        features, references = features[order], references[order]
        groups = np.unique(features, axis=0, return_inverse=True)[1].ravel()
        folds = (np.random.default_rng(self.seed).permutation(groups.max() + 1) % FOLD_COUNT)[
            groups
        ]

        def compute_fold_errors(size: int, is_held_out: np.ndarray) -> Floats:
            network = self._train(
                features[~is_held_out], references[~is_held_out], size, start_count=1
            )
            return references[is_held_out] - evaluate_network(network, features[is_held_out])

        self.hidden_errors_ = {}
        with threadpool_limits(1):
            for size in () if self.hidden else HIDDEN_SIZES:
                errors = collect_out_of_fold(
                    build_fold_masks(folds), partial(compute_fold_errors, size)
                )
                self.hidden_errors_[size] = float(np.sqrt(np.mean(errors**2)))
            size = self.hidden or min(self.hidden_errors_, key=self.hidden_errors_.__getitem__)
            self.network_ = self._train(features, references, size, _START_COUNT)
        return self

    def predict(self, X: Any) -> Floats:
        """Return each row's error; NaN for a molecule with an element that was not in the fit."""
        check_is_fitted(self, "network_")
        X = self._to_table(X)
        features = self.features(X)
        is_unseen = [
            bool(self.elements_ and elements - self.elements_) for elements in _list_elements(X)
        ]
        return np.where(
            is_unseen, np.nan, evaluate_network(self.network_, features) - features[:, 0]
        )

    def features(self, X: Any) -> Floats:
        """Return the calculated values and the descriptors, as columns."""
        table = self._to_table(X)
        columns = []
        for name in ("calculated", *self.descriptors):
            if name in table:
                columns.append(table[name].to_numpy(float))
            elif name in PAPER_DESCRIPTORS and "smiles" in table:
                columns.append(compute_descriptor(name, to_species_list(table)))
            else:
                raise InputError(f"The table has no column '{name}'. Add it.")
        return np.transpose(columns)

    def _to_table(self, X: Any) -> Any:
        names = ["calculated", *self.descriptors]
        if isinstance(X, np.ndarray) and X.dtype.kind in "fiu":
            return pd.DataFrame(np.reshape(X, (len(X), len(names))), columns=names)
        return X if hasattr(X, "columns") else pd.DataFrame(X, columns=["smiles", "calculated"])

    def _train(
        self, features: Floats, references: Floats, size: int, start_count: int
    ) -> NetworkParameters:
        """Minimise the squared error by a trust-region method, on back-propagated derivatives."""
        lows, spans = features.min(axis=0), np.ptp(features, axis=0)
        spans[spans == 0] = 1
        inputs = scale_inputs(features, lows, spans)
        target = (references - lows[0]) / spans[0]
        input_count = inputs.shape[1]
        decay = _WEIGHT_DECAY * np.eye(size * (input_count + 1))

        def compute_layers(weights: Floats) -> tuple[Floats, Floats]:
            return compute_sigmoid(inputs @ weights[size:].reshape(size, input_count).T), weights[
                :size
            ]

        def compute_residuals(weights: Floats) -> Floats:
            return np.append(np.dot(*compute_layers(weights)) - target, _WEIGHT_DECAY * weights)

        def compute_jacobian(weights: Floats) -> Floats:
            hidden, outputs = compute_layers(weights)
            slopes = STEEPNESS * hidden * (1 - hidden) * outputs
            input_gradients = (slopes[:, :, None] * inputs[:, None]).reshape(len(inputs), -1)
            return np.vstack([np.hstack([hidden, input_gradients]), decay])

        rng = np.random.default_rng(self.seed)
        fits = []
        for _ in range(start_count):
            start = rng.normal(0, 0.1, size * (input_count + 1))
            start[:size] = np.linalg.lstsq(compute_layers(start)[0], target, rcond=1e-2)[0]
            fits.append(
                least_squares(
                    compute_residuals,
                    start,
                    compute_jacobian,
                    max_nfev=_MAX_EVALUATION_COUNT,
                    ftol=1e-4,
                )
            )
        best = min(fits, key=lambda solution: solution.cost).x
        return NetworkParameters(
            lows=lows.tolist(),
            spans=spans.tolist(),
            input_weights=best[size:].reshape(size, input_count).tolist(),
            output_weights=best[:size].tolist(),
        )


def _list_elements(table: Any) -> list[set[str]]:
    """Return each row's elements. The network needs no structure, so a set may be empty."""

    def get_elements(molecule: Any) -> set[str]:
        try:
            return set(to_species(molecule).composition) if pd.notna(molecule) else set()
        except StructureError:
            return set()

    return list(map(get_elements, table["smiles"] if "smiles" in table else [None] * len(table)))
