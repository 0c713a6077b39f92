"""The rows from which a model learns its variances. The weights come from all the rows."""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.fragments.counts import Counts
from dftcal.fragments.hashing import hash_species
from dftcal.model.store import load_variance_defaults

MAX_SUBSAMPLE_ROWS = 2000
_ROWS_PER_FEATURE = 3


def order_rows(counts: Counts, y: Floats) -> np.ndarray:
    """Return the rows in an order whose first `MAX_SUBSAMPLE_ROWS` are representative.

    A few rows with each bond, ring and state come first, with the largest species and enough rows
    to determine the elements. The others follow by a hash, which one more row does not change.
    """
    if len(y) <= MAX_SUBSAMPLE_ROWS:
        return np.arange(len(y))
    order = np.lexsort((y, np.array(hash_species(counts))))
    families = load_variance_defaults().unseen
    features = [
        column for column, fragment in enumerate(counts.fragments) if fragment.family in families
    ]
    feature_matrix = counts.matrix[order][:, features].tocsc()
    is_optional = np.ones(len(y), dtype=bool)
    for rows in np.split(feature_matrix.indices, feature_matrix.indptr[1:-1]):
        is_optional[rows[:_ROWS_PER_FEATURE]] = False
    is_optional[counts.sizes[order].argmax()] = False
    remainder = counts.elements[order][:, counts.elements.any(axis=0)]
    while (lengths := np.linalg.norm(remainder, axis=1)).max() > 1e-6:
        is_optional[row := lengths.round(6).argmax()] = False
        remainder -= np.outer(remainder @ remainder[row], remainder[row]) / lengths[row] ** 2
    return order[np.argsort(is_optional, kind="stable")]
