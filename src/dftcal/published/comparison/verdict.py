"""The text summary of a comparison."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from scipy.special import bdtr

from dftcal.core.calculation import Floats
from dftcal.published.comparison.statistics import ErrorStatistics

_MAX_REVERSAL_COUNT = 3


def describe_by_success(
    methods: Sequence[str],
    names: Sequence[str],
    is_success: np.ndarray,
    given_indices: Sequence[int],
    confidence_level: float,
) -> list[str]:
    """Rank the methods by `is_success`, of shape (properties, systems, methods)."""
    joint = np.asarray(is_success.all(axis=0))
    marginal_rates = is_success.mean(axis=1)
    goal = f"{_join_names(names)} right" + " at once" * (len(names) > 1)
    lines = _describe_choice(
        methods, joint, np.ones_like(joint), f"to get {goal}", confidence_level
    )
    rankings = {"all at once": joint.mean(axis=0)}
    if given_indices:
        eligible = np.asarray(is_success[list(given_indices)].all(axis=0))
        condition = _join_names([names[i] for i in given_indices])
        remaining = _join_names([name for i, name in enumerate(names) if i not in given_indices])
        goal = f"for {remaining}, where {condition} can be checked and is good"
        lines += _describe_choice(methods, joint, eligible, goal, confidence_level)
        if undefined := [
            m for m, count in zip(methods, eligible.sum(axis=0), strict=True) if not count
        ]:
            lines.append(
                f"{_join_names(undefined)} never got {condition} right, so there is no such chance."
            )
        rankings[f"{remaining} given {condition}"] = _compute_success_rates(joint, eligible)
    for criterion, rates in rankings.items() if len(names) > 1 else ():
        lines += _describe_reversals(methods, marginal_rates, rates, criterion)
    return lines


def describe_by_error(
    methods: Sequence[str], statistics: ErrorStatistics, unit: str, confidence_level: float
) -> list[str]:
    """Rank the methods by their mean unsigned error in one property."""
    values, uncertainties = statistics.scalars["mue"]
    best = int(values.argmin())
    lines = [
        f"{methods[best]} has the lowest mean unsigned error, {values[best]:.3g} ± "
        f"{uncertainties[best]:.2g}{' ' * bool(unit)}{unit}, and comes first in "
        f"{statistics.ranking[best, 0]:.0%} of the resamples."
    ]
    # An inversion probability is half of a two-sided p-value.
    is_close = (2 * statistics.inversion[best] > 1 - confidence_level) | np.isclose(
        values, values[best], 1e-9, 0
    )
    indistinguishable = [methods[i] for i in np.argsort(values) if is_close[i] and i != best]
    return lines + _describe_separation(methods[best], indistinguishable, len(methods))


def _compute_success_rates(joint: np.ndarray, eligible: np.ndarray) -> Floats:
    return joint.sum(axis=0) / np.where(eligible.any(axis=0), eligible.sum(axis=0), np.nan)


def _describe_choice(
    methods: Sequence[str],
    joint: np.ndarray,
    eligible: np.ndarray,
    goal: str,
    confidence_level: float,
) -> list[str]:
    rates = _compute_success_rates(joint, eligible)
    if not joint.any():
        return [f"No method succeeds on any system {goal}. Widen the tolerances."]
    # Among equal rates, the one estimated from more systems ranks first.
    order = [
        i for i in np.lexsort([-eligible.sum(axis=0), -rates]).tolist() if eligible[:, i].any()
    ]
    leaders = [methods[i] for i in order if rates[i] == rates[order[0]]]
    best = order[0]
    score = f"{joint[:, best].sum()} of {eligible[:, best].sum()} systems ({rates[best]:.0%})"
    if len(leaders) == 1:
        lines = [f"Choose {leaders[0]} {goal}: it succeeds on {score}."]
    else:
        lines = [f"Choose any of {_join_names(leaders)} {goal}: they tie, at {score}."]
    indistinguishable = [
        methods[i]
        for i in order[len(leaders) :]
        if _compute_p_value(joint, eligible, best, i) > 1 - confidence_level
    ]
    return lines + _describe_separation(
        _join_names(leaders), indistinguishable, 1 + len(order) - len(leaders)
    )


def _compute_p_value(joint: np.ndarray, eligible: np.ndarray, first: int, second: int) -> float:
    """Test two methods' rates: McNemar's exact test on the same systems, or else Fisher's."""
    if np.array_equal(eligible[:, first], eligible[:, second]):
        wins, losses = (
            (joint[:, a] & ~joint[:, b]).sum() for a, b in permutations((first, second))
        )
        return float(2 * bdtr(min(wins, losses), wins + losses, 0.5))
    from scipy.stats import fisher_exact

    table = [[joint[:, i].sum(), eligible[:, i].sum() - joint[:, i].sum()] for i in (first, second)]
    return float(fisher_exact(table).pvalue)


def _describe_separation(leader: str, indistinguishable: list[str], method_count: int) -> list[str]:
    if indistinguishable:
        return [f"The data cannot tell {leader} from {_join_names(indistinguishable)}."]
    return [f"The data put {leader} clearly ahead of the rest."] * (method_count > 1)


def _describe_reversals(
    methods: Sequence[str], marginal_rates: Floats, rates: Floats, criterion: str
) -> list[str]:
    """Describe the pairs whose order by `marginal_rates` does not hold for `rates`."""
    pairs = [
        (a, b)
        for a, b in permutations(range(len(methods)), 2)
        if (marginal_rates[:, a] > marginal_rates[:, b]).all()
        and rates[a] <= rates[b]
        and rates[b] > 0
    ]
    pairs.sort(key=lambda pair: (rates[pair[0]] == rates[pair[1]], -rates[pair[1]], rates[pair[0]]))
    lines = [
        f"The ranking reverses: {methods[a]} beats {methods[b]} on each property alone, but is "
        f"worse for {criterion} ({rates[a]:.0%} against {rates[b]:.0%})."
        if rates[a] < rates[b]
        else f"The lead vanishes: {methods[a]} beats {methods[b]} on each property alone, but they "
        f"tie for {criterion} ({rates[a]:.0%})."
        for a, b in pairs[:_MAX_REVERSAL_COUNT]
    ]
    omitted_count = len(pairs) - _MAX_REVERSAL_COUNT
    return lines + [f"The same holds for {omitted_count} more pairs."] * (omitted_count > 0)


def _join_names(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
