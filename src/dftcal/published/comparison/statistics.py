"""Pernot and Savin's statistics of one property's errors, with paired-bootstrap uncertainties.

They are from J. Chem. Phys. 152, 164109 (2020) and Theor. Chem. Acc. 140, 24 (2021). A resample is
a row of counts, one for each system, so no resample is ever gathered or sorted.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from dftcal.core.calculation import Floats

_BLOCK_SIZE = 2_000_000  # counts held at once


class BootstrapEstimate(NamedTuple):
    """A statistic, and its standard deviation over the resamples. It is NaN where undefined."""

    value: Floats
    uncertainty: Floats


@dataclass(frozen=True)
class ErrorStatistics:
    """The statistics of several methods on the same systems.

    Attributes
    ----------
    scalars
        One value for each method of ``mse``, ``mue``, ``rmse``, ``rmsd`` (the errors' standard
        deviation), ``q95`` (Harrell–Davis, of their magnitudes), ``gini``, ``msip`` and, with a
        tolerance, ``within``.
    sip, gain, loss
        For methods i and j: the fraction of systems on which i has the smaller error, and the mean
        of ``|error i| − |error j|`` over those (negative) and those on which it has the larger.
    inversion
        The probability that a resample inverts the order of two methods' MUE.
    ranking
        The probability that method i has rank j by MUE; tied methods share their ranks.
    """

    scalars: dict[str, BootstrapEstimate]
    sip: BootstrapEstimate
    gain: BootstrapEstimate
    loss: BootstrapEstimate
    inversion: Floats
    ranking: Floats


def compute_error_statistics(
    errors: Floats, is_within: np.ndarray | None = None, resamples: int = 1000, seed: int = 0
) -> ErrorStatistics:
    """Summarise errors of shape (systems, methods); `is_within` marks those within a tolerance."""
    system_count = len(errors)
    rng = np.random.default_rng(seed)
    step = max(_BLOCK_SIZE // system_count, 1)
    blocks = [_compute_statistics(errors, is_within, np.ones((1, system_count), dtype=np.intp))]
    for start in range(0, resamples, step):
        draws = rng.integers(system_count, size=(min(step, resamples - start), system_count))
        draws += system_count * np.arange(len(draws))[:, None]
        counts = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        blocks.append(_compute_statistics(errors, is_within, counts))
    statistics = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    estimates = {
        name: BootstrapEstimate(values[0], _compute_deviation(values[1:]))
        for name, values in statistics.items()
    }

    differences = statistics["mue"][:, :, None] - statistics["mue"][:, None]
    signs = np.sign(differences) * (np.abs(differences) > 1e-12 * statistics["mue"].max())
    better_counts = (signs[1:] > 0).sum(axis=2, keepdims=True)
    tie_counts = (signs[1:] == 0).sum(axis=2, keepdims=True)
    ranks = np.arange(errors.shape[1])
    ranking = (((better_counts <= ranks) & (ranks < better_counts + tie_counts)) / tie_counts).mean(
        axis=0
    )
    matrices = [estimates.pop(name) for name in ("sip", "gain", "loss")]
    inversion = (signs[1:] * signs[0] < 0).mean(axis=0)
    return ErrorStatistics(estimates, matrices[0], matrices[1], matrices[2], inversion, ranking)


def _compute_statistics(
    errors: Floats, is_within: np.ndarray | None, counts: np.ndarray
) -> dict[str, Floats]:
    system_count, method_count = errors.shape
    magnitudes = np.abs(errors)
    weights = counts / system_count
    centred = errors - errors.mean(axis=0)
    variance = np.maximum(weights @ centred**2 - (weights @ centred) ** 2, 0)
    statistics = {
        "mse": weights @ errors,
        "mue": weights @ magnitudes,
        "rmse": np.sqrt(weights @ errors**2),
    }
    statistics["rmsd"] = np.sqrt(variance * system_count / (system_count - 1))

    # Both are sums over the sorted magnitudes, with weights that depend only on the ranks.
    rank_fractions = np.arange(system_count + 1) / system_count
    quantile = betainc(0.95 * (system_count + 1), 0.05 * (system_count + 1), rank_fractions)
    gini = rank_fractions * (rank_fractions - 1)
    by_system = np.ascontiguousarray(counts.T)
    statistics["q95"], statistics["gini"] = np.empty((2, len(counts), method_count))
    sip, gain = np.empty((2, len(counts), method_count, method_count))
    for method, column in enumerate(magnitudes.T):
        order = np.argsort(column)
        cumulative_counts = by_system[order].cumsum(axis=0)
        increments = np.diff(column[order], append=0)
        statistics["q95"][:, method] = -increments @ quantile[cumulative_counts]
        statistics["gini"][:, method] = -increments @ gini[cumulative_counts]
        differences = column[:, None] - magnitudes
        sip[:, method], gain[:, method] = (
            weights @ (differences < 0),
            weights @ np.minimum(differences, 0),
        )
    with np.errstate(invalid="ignore"):
        statistics["gini"] /= statistics["mue"]
        statistics["msip"] = sip.sum(axis=2) / (method_count - 1)
        gain /= sip
    if is_within is not None:
        statistics["within"] = weights @ is_within
    return statistics | {"sip": sip, "gain": gain, "loss": -gain.transpose(0, 2, 1)}


def _compute_deviation(values: Floats) -> Floats:
    """Return the standard deviation over the resamples in which a statistic is defined."""
    return np.ma.masked_invalid(values).std(axis=0, ddof=1).filled(np.nan)
