"""Linear algebra on design matrices, which are sparse but have some nearly dense columns."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]

# A column with more than this share of non-zero entries is quicker in a dense product.
_DENSE_SHARE = 0.03


def _find_dense_columns(matrix: sparse.csr_array, share: float = _DENSE_SHARE) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > share * matrix.shape[0]


def compute_kernel(
    left: sparse.csr_array, variances: Floats, right: sparse.csr_array | None = None
) -> Floats:
    """Return ``left @ diag(variances) @ right.T``. By default, `right` is `left`."""
    is_dense = _find_dense_columns(left)
    deviations = np.sqrt(variances[is_dense])
    dense = left[:, is_dense].toarray() * deviations
    # NumPy halves the work for an array times its own transpose.
    kernel = dense @ (dense if right is None else right[:, is_dense].toarray() * deviations).T
    right = left if right is None else right
    return kernel + ((left[:, ~is_dense] * variances[~is_dense]) @ right[:, ~is_dense].T).toarray()


def multiply_rows(left: sparse.csr_array, right: Floats, rows: np.ndarray) -> Floats:
    """Return ``left @ right[rows]``."""
    is_dense = _find_dense_columns(left, 0.1)
    product = left[:, is_dense].toarray() @ right[rows[is_dense]]
    product += left[:, ~is_dense] @ right[rows[~is_dense]]
    return product


def compute_gram(matrix: sparse.csr_array | Floats) -> Floats:
    """Return ``matrix.T @ matrix``."""
    if isinstance(matrix, np.ndarray):
        return matrix.T @ matrix
    is_dense = _find_dense_columns(matrix := matrix.tocsr())
    dense, rest = matrix[:, is_dense].toarray(), matrix[:, ~is_dense]
    mixed = rest.T @ dense
    blocks = np.block([[dense.T @ dense, mixed.T], [mixed, (rest.T @ rest).toarray()]])
    indices = np.argsort(np.argsort(~is_dense, kind="stable"))
    return blocks[np.ix_(indices, indices)]


def compute_quadratic_forms(rows: sparse.csr_array, matrix: Floats) -> Floats:
    """Return ``x @ matrix @ x`` for each row x: densely if it is long, or else by its pairs."""
    forms, lengths = np.zeros(rows.shape[0]), np.diff(rows.indptr)
    is_dense = lengths > 0.08 * len(matrix)
    dense = rows[np.flatnonzero(is_dense)].toarray()
    forms[is_dense] = np.einsum("ij,ij->i", dense @ matrix, dense)
    for length in np.unique(lengths[~is_dense]):
        selected = np.flatnonzero(lengths == length)
        entries = rows.indptr[selected, None] + np.arange(length)
        columns, values = rows.indices[entries].astype(np.intp), rows.data[entries]
        pairs = matrix.ravel("K").take(columns[:, :, None] * len(matrix) + columns[:, None])
        forms[selected] = np.einsum("ij,ij->i", (pairs @ values[:, :, None])[:, :, 0], values)
    return forms


def invert_cholesky(matrix: Floats) -> Floats:
    """Return the lower triangular W for which ``W.T @ W`` is the inverse of `matrix`."""
    from scipy.linalg.lapack import dtrtri  # slow to import, and `dftcal read` never needs it

    return dtrtri(np.linalg.cholesky(matrix), lower=True)[0] if len(matrix) else matrix


def invert_positive_definite(matrix: Floats) -> Floats:
    """Return the inverse of a symmetric positive definite matrix."""
    from scipy.linalg.lapack import dpotri

    inverse = dpotri(np.linalg.cholesky(matrix).T, overwrite_c=True)[0]
    inverse = inverse + inverse.T
    inverse[np.diag_indices_from(inverse)] /= 2
    return inverse


def factorize_covariance(covariance: Floats) -> Floats:
    """Return an F for which ``F @ F.T`` is a covariance matrix, which may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(np.maximum(variances, 0))


def compute_row_basis(matrix: Floats) -> Floats:
    """Return orthonormal columns that span the rows of `matrix`."""
    is_present = matrix.any(axis=0)
    _, singular_values, directions = np.linalg.svd(matrix[:, is_present], full_matrices=False)
    basis = np.zeros((matrix.shape[1], np.count_nonzero(singular_values > 1e-8)))
    basis[is_present] = directions[: basis.shape[1]].T
    return basis


def is_in_span(rows: Floats, basis: Floats) -> np.ndarray:
    """Say of each row whether the columns of an orthonormal `basis` span it."""
    return np.abs(rows - rows @ basis @ basis.T).max(axis=1, initial=0) < 1e-6


def solve_least_squares(design: Floats, values: Floats) -> Floats:
    """Return the smallest weights that fit `values` best. An empty column gets exactly zero."""
    is_present = design.any(axis=0)
    weights = np.zeros((design.shape[1], *values.shape[1:]))
    weights[is_present] = np.linalg.lstsq(design[:, is_present], values, rcond=1e-10)[0]
    return weights
