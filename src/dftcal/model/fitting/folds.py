"""Fold masks and out-of-fold evaluation."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.progress import show_progress
from dftcal.core.sample import Sample

FOLD_COUNT = 10


def build_fold_masks(folds: np.ndarray) -> list[np.ndarray]:
    """Return the mask of each fold's rows."""
    return [folds == fold for fold in np.unique(folds)]


def build_stated_masks(rows: Sequence[Sample], source: str) -> list[np.ndarray]:
    """Return the masks of a table's ``fold`` column, if it has one."""
    folds = np.array([row.fold for row in rows])
    if any(folds) and (not all(folds) or len(set(folds)) < 2):
        raise InputError(
            f"{source}: the 'fold' column needs a value in every row, and at least two "
            "different ones. Fill it in or remove it."
        )
    return build_fold_masks(folds) if any(folds) else []


def collect_out_of_fold(
    masks: Sequence[np.ndarray], evaluate_fold: Callable[[np.ndarray], ArrayLike], jobs: int = 1
) -> Floats:
    """Gather `evaluate_fold` of each mask along its last axis; a row in no mask is NaN."""
    pending = map(evaluate_fold, masks)
    if jobs != 1:
        from joblib import Parallel, delayed

        pending = Parallel(n_jobs=jobs, return_as="generator")(map(delayed(evaluate_fold), masks))
    results = []
    with show_progress("Cross-validation", len(masks), "fold") as progress:
        for result in pending:
            results.append(result)
            progress.update()
    table = np.full((*np.shape(results[0])[:-1], len(masks[0])), np.nan)
    for mask, result in zip(masks, results, strict=True):
        table[..., mask] = result
    return table
