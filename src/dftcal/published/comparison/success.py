"""The probability of a good result for several properties, after Civalleri et al. (2016)."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.units import get_conversion_factor
from dftcal.published.comparison.benchmarks import Benchmark

_TOLERANCE = re.compile(r"\s*±?(\d*[.,]?\d+(?:[eE][-+]?\d+)?)\.?\s*(.*?)\s*")


class Tolerance(NamedTuple):
    """The largest error of a good result: an amount in a unit, or with ``%``, of the reference."""

    amount: float
    unit: str

    @classmethod
    def parse(cls, value: str | float) -> "Tolerance":
        """Read a number, a percentage such as ``2%``, or a quantity such as ``3pm``."""
        match = _TOLERANCE.fullmatch(str(value))
        if match is None or re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):
            raise InputError(f"'{value}' is not a tolerance. Write it as 0.03, 2% or 3pm.")
        return cls(float(match[1].replace(",", ".")), match[2])

    def compute_limits(self, reference: Floats, unit: str) -> Floats:
        """Return the tolerance for each value of a property that is in this unit."""
        if self.unit == "%":
            return np.abs(reference) * self.amount / 100
        if self.unit and not unit:
            raise InputError(
                f"The tolerance is in {self.unit}, but the table gives no unit. Pass --input-unit."
            )
        return np.full(
            reference.shape, self.amount * get_conversion_factor(self.unit or unit, unit)
        )

    def __str__(self) -> str:
        return f"{self.amount:g}{' ' * (self.unit != '%')}{self.unit}".strip()


class Successes(NamedTuple):
    """Arrays of shape (properties, systems, methods). An error that `ties` its limit is good."""

    limits: Floats
    good: np.ndarray
    ties: np.ndarray


def find_successes(
    data: Benchmark, tolerances: Sequence[Tolerance], factor: float = 1.0
) -> Successes:
    """Compare every error with its tolerance times `factor`."""
    parts = zip(tolerances, data.reference, data.units, strict=True)
    limits = factor * np.array(
        [tolerance.compute_limits(reference, unit) for tolerance, reference, unit in parts]
    )
    excess = np.abs(data.reference - data.calculated) - limits
    noise = data.noise[:, None, None]
    return Successes(limits, excess <= noise, np.abs(excess) <= noise)


def compute_agresti_coull(
    success_count: int, trial_count: int, confidence_level: float
) -> tuple[float | None, ...]:
    """Return a proportion and its interval's bounds, or three Nones if `trial_count` is 0.

    Examples
    --------
    >>> [round(value, 2) for value in compute_agresti_coull(14, 28, 0.95)]
    [0.5, 0.33, 0.67]
    """
    if not trial_count:
        return None, None, None
    z = NormalDist().inv_cdf((1 + confidence_level) / 2)
    centre = (success_count + z**2 / 2) / (trial_count + z**2)
    half_width = z * (centre * (1 - centre) / (trial_count + z**2)) ** 0.5
    return success_count / trial_count, max(centre - half_width, 0.0), min(centre + half_width, 1.0)


def compute_probability_columns(
    names: Sequence[str],
    is_success: np.ndarray,
    given_indices: Sequence[int],
    confidence_level: float,
) -> dict[str, Any]:
    """Return one method's probabilities, from `is_success` of shape (properties, systems)."""
    system_count = is_success.shape[1]
    joint_count = int(is_success.all(axis=0).sum())
    counts = {
        f"p_{name}": (int(row.sum()), system_count)
        for name, row in zip(names, is_success, strict=True)
    }
    counts["p_all"] = joint_count, system_count
    if given_indices:
        counts["p_given"] = joint_count, int(is_success[list(given_indices)].all(axis=0).sum())
    intervals = {
        name: compute_agresti_coull(*count, confidence_level) for name, count in counts.items()
    }
    columns: dict[str, Any] = {name: values[0] for name, values in intervals.items()}
    for name, (_, lower, upper) in intervals.items():
        columns |= {f"{name}_lower": lower, f"{name}_upper": upper}
    return (
        columns
        | {"systems": system_count}
        | ({"systems_given": counts["p_given"][1]} if given_indices else {})
    )


def compute_rank_correlations(names: Sequence[str], errors: Floats) -> Mapping[str, float | None]:
    """Return Spearman's correlation between the errors of each two properties, for one method."""
    from scipy.stats import rankdata

    ranks = rankdata(errors, axis=1) - (errors.shape[1] + 1) / 2
    norms = np.linalg.norm(ranks, axis=1)
    correlations = {}
    for a, b in combinations(range(len(names)), 2):
        norm = norms[a] * norms[b]
        correlations[f"rho_{names[a]}_{names[b]}"] = (
            float(ranks[a] @ ranks[b] / norm) if norm else None
        )
    return correlations
