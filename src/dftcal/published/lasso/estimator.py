"""The subgraph LASSO of Bhattacharjee, Anesiadis and Vlachos (2021)."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dftcal.core.calculation import Floats
from dftcal.core.errors import ModelError
from dftcal.fragments.counts import Counts
from dftcal.model.fitting.molecules import assign_folds, to_species_list
from dftcal.published.additive import count_terms
from dftcal.published.baselines import AdditiveEstimator, is_counted
from dftcal.published.lasso.path import build_penalty_grid, tune_penalty

FOLD_COUNT = 10
_GRID_DECADES = (5.5, 7.0, 8.5)


class SubgraphLasso(AdditiveEstimator):
    """A sparse sum over atoms and heavy-atom subgraphs, with single, double and triple bonds.

    It minimises ``|y − X w|² / 2n + penalty |w|₁`` on the plain counts of one canonical Kekulé
    form. There is no constant, so the correction is size-consistent. The penalty is chosen by
    tenfold cross-validation, on a grid that is extended until the optimum is not at its end.

    Parameters
    ----------
    max_bonds
        The size of the largest subgraphs, from 0 to 6.
    sparsest
        Whether to take the largest penalty within one standard error of the best.
    seed
        Sets the folds, which keep copies and stereoisomers together.

    Attributes
    ----------
    weights_
        The weight of each chosen subgraph, in the unit of `y`.
    penalty_, penalties_, errors_
        The chosen penalty, the grid, and the cross-validated mean squared error along it.

    Examples
    --------
    >>> alkanes = ["C" * n for n in range(1, 13)]
    >>> SubgraphLasso().fit(alkanes, [2.0 * n for n in range(1, 13)]).predict(["C" * 14]).round(2)
    array([28.])
    """

    kind = "lasso"

    def __init__(self, max_bonds: int = 4, sparsest: bool = False, seed: int = 0) -> None:
        self.max_bonds = max_bonds
        self.sparsest = sparsest
        self.seed = seed

    def terms(self, X: Any) -> Counts:
        """Count the subgraphs of molecules, unless that is done already."""
        if is_counted(X):
            return X.limit_bond_count(self.max_bonds)
        return count_terms(self.kind, to_species_list(X), self.max_bonds)

    def _solve(self, terms: Counts, y: Floats) -> dict[str, float]:
        folds = assign_folds(terms, FOLD_COUNT, self.seed)
        if len(set(folds.tolist())) < 3:
            raise ModelError("The LASSO takes at least three different molecules. Add more.")
        with threadpool_limits(1):
            for decades in _GRID_DECADES:
                self.penalties_ = build_penalty_grid(terms.matrix, y, decades)
                weights, self.penalty_, errors = tune_penalty(
                    terms.matrix, y, folds, self.penalties_, self.sparsest
                )
                self.errors_ = errors.mean(axis=0)
                if self.errors_.argmin() < len(self.errors_) - 2:
                    break
        return {terms.names[column]: float(weights[column]) for column in np.flatnonzero(weights)}
