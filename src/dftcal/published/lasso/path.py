"""Exact LASSO solutions along a grid of penalties, for counts whose columns are near collinear.

The objective is scikit-learn's: ``|y − X w|² / 2n + penalty |w|₁``. Coordinate descent is slow on
such counts, and least-angle regression stops at the first columns that depend on each other. So
this is an active-set method (after Lawson and Hanson), in which each step is one Cholesky solve.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from dftcal.core.calculation import Floats

POINTS_PER_DECADE = 6
# Added to the diagonal, relative to it, so that dependent columns can be active for one step.
_RIDGE = 1e-11
_TOLERANCE = 1e-5  # of the optimality conditions, relative to the penalty
_MAX_ITERATION_COUNT = 200


class TuningResult(NamedTuple):
    """The weights at the chosen penalty, and each fold's mean squared error at every penalty."""

    weights: Floats
    penalty: float
    fold_errors: Floats


def build_penalty_grid(matrix: sparse.csr_array, y: Floats, decades: float) -> Floats:
    """Return decreasing penalties, from the smallest at which all weights are zero."""
    largest = max(float(np.abs(matrix.T @ y).max(initial=0)) / len(y), 1e-12)
    return largest * 10 ** (-np.arange(decades * POINTS_PER_DECADE + 1) / POINTS_PER_DECADE)


def solve_path(gram: Floats, products: Floats, penalties: Floats) -> Floats:
    """Return the weights at each penalty, from ``X'X / n`` and ``X'y / n``."""
    path = np.zeros((len(penalties), len(products)))
    active, values = np.empty(0, dtype=int), np.empty(0)
    correlations = products
    for row, penalty in zip(path, penalties, strict=True):
        for iteration in range(_MAX_ITERATION_COUNT):
            # The first iteration only updates the active weights for the new penalty.
            excess = (np.abs(correlations) - penalty * (1 + _TOLERANCE)) * bool(iteration)
            excess[active] = 0
            entering = np.flatnonzero(excess > 0)
            if iteration and not len(entering):
                break
            signs = np.concatenate([np.sign(values), np.sign(correlations[entering])])
            active, values = np.concatenate([active, entering]), np.append(values, 0.0 * entering)
            active, values = _minimise_active_set(gram, products, penalty, active, values, signs)
            correlations = products - values @ gram[active]
        row[active] = values
    return path


def _minimise_active_set(
    gram: Floats,
    products: Floats,
    penalty: float,
    active: np.ndarray,
    values: Floats,
    signs: Floats,
) -> tuple[np.ndarray, Floats]:
    """Minimise over the active weights, dropping each that would have to change its sign."""
    if not len(active):
        return active, values
    block = gram.take(active, 0).take(active, 1)
    block.flat[:: len(active) + 1] *= 1 + _RIDGE
    factor = lapack.dpotrf(block.T, lower=True, clean=False, overwrite_a=True)[0]
    unconstrained = lapack.dpotrs(factor, products[active] - penalty * signs, lower=True)[0]
    # A dropped weight is held at zero by a multiplier, which saves factoring again.
    target = unconstrained
    dropped = np.empty(0, dtype=int)
    columns = np.empty((len(active), 0))
    while len(violations := np.flatnonzero(target * signs < 0)):
        steps = values[violations] / (values[violations] - target[violations])
        values = values + steps.min() * (target - values)
        leaving = violations[steps <= steps.min()]
        unit_vectors = np.zeros((len(active), len(leaving)))
        unit_vectors[leaving, np.arange(len(leaving))] = 1
        dropped = np.concatenate([dropped, leaving])
        columns = np.hstack([columns, lapack.dpotrs(factor, unit_vectors, lower=True)[0]])
        target = unconstrained - columns @ np.linalg.solve(columns[dropped], unconstrained[dropped])
        target[dropped] = values[dropped] = 0
    is_nonzero = target != 0
    if len(dropped):  # the multipliers lose digits where columns depend on each other
        return _minimise_active_set(
            gram, products, penalty, active[is_nonzero], target[is_nonzero], signs[is_nonzero]
        )
    return active[is_nonzero], target[is_nonzero]


def tune_penalty(
    matrix: sparse.csr_array,
    y: Floats,
    folds: np.ndarray,
    penalties: Floats,
    sparsest: bool = False,
) -> TuningResult:
    """Choose the penalty by cross-validation; if `sparsest`, within one standard error."""
    # Of columns that are equal in these rows, the first is the simplest subgraph.
    column_hashes = np.random.default_rng(0).integers(1, 2**30, len(y)) @ matrix
    columns = np.sort(np.unique(column_hashes, return_index=True)[1])
    columns = columns[column_hashes[columns] != 0]
    dense = matrix[:, columns].toarray()
    gram, products = dense.T @ dense, dense.T @ y
    errors = []
    for fold in np.unique(folds):
        is_held_out = folds == fold
        training_count = np.count_nonzero(~is_held_out)
        moments = (
            (gram - dense[is_held_out].T @ dense[is_held_out]) / training_count,
            (products - dense[is_held_out].T @ y[is_held_out]) / training_count,
        )
        errors.append(
            ((y[is_held_out] - solve_path(*moments, penalties) @ dense[is_held_out].T) ** 2).mean(
                axis=1
            )
        )
    means = np.mean(errors, axis=0)
    best = int(means.argmin())
    if sparsest:
        max_error = means[best] + np.std(errors, axis=0, ddof=1)[best] / np.sqrt(len(errors))
        best = int(np.argmax(means <= max_error))
    weights = np.zeros(matrix.shape[1])
    weights[columns] = solve_path(gram / len(y), products / len(y), penalties[: best + 1])[-1]
    return TuningResult(weights, float(penalties[best]), np.array(errors))
