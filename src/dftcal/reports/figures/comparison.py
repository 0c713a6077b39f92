"""The results of `dftcal.compare`. Methods are in the order of its rows, the best first."""

from itertools import compress
from typing import Any

import numpy as np

from dftcal.api.compare import Comparison
from dftcal.core.errors import InputError
from dftcal.published.comparison.benchmarks import find_property
from dftcal.published.comparison.statistics import ErrorStatistics, compute_error_statistics
from dftcal.published.comparison.success import find_successes
from dftcal.reports.figures.style import (
    CORRECTED_COLOUR,
    GUIDE_STYLE,
    RAW_COLOUR,
    draw_heat_map,
    escape_label,
    label_rows,
    prepare_axis,
)
from dftcal.reports.tables import get_method_order

_MAX_SET_COUNT = 8
_MAX_CURVE_COUNT = 6


def success_overlap(result: Comparison, ax: Any = None) -> Any:
    """Split each method's systems by the exact set of properties that are within tolerance."""
    if result.successes is None:
        raise InputError("This figure needs tolerances.")
    names, order = get_method_order(result)
    properties, is_success = result.data.properties, result.successes.good[:, :, order]
    sets, set_indices, totals = np.unique(
        is_success.reshape(len(is_success), -1).T, axis=0, return_inverse=True, return_counts=True
    )
    shown = sorted(range(len(sets)), key=lambda i: (not sets[i].all(), -totals[i] * sets[i].any()))
    shown = [index for index in shown if sets[index].any()][:_MAX_SET_COUNT]
    ax = prepare_axis(ax, xlabel="systems with a good result")
    positions = label_rows(ax, names)
    left = np.zeros(len(names))
    for number, index in enumerate(sorted(shown, key=lambda i: -sets[i].sum())):
        widths = (set_indices.reshape(is_success.shape[1:]) == index).sum(axis=0)
        is_full_set = sets[index].all()
        set_name = " and ".join(compress(properties, sets[index]))
        label = escape_label("all" if is_full_set else f"only {set_name}", 60)
        ax.barh(
            positions,
            widths,
            0.7,
            left,
            color=f"C{number}",
            alpha=1 if is_full_set else 0.45,
            label=label,
        )
        left += widths
    ax.set_xlim(0, is_success.shape[1])
    if shown:
        ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=8)
    return ax


def error_distributions(result: Comparison, ax: Any = None, name: str = "") -> Any:
    """Plot each method's errors in one property, with the tolerance shaded if it is absolute."""
    data = result.data
    names, order = get_method_order(result)
    index = data.properties.index(find_property(name, data.properties))
    unit = f" ({data.units[index]})" * bool(data.units[index])
    ax = prepare_axis(ax, xlabel=f"reference − calculated{unit}", title=data.properties[index])
    errors = data.errors[index][:, order]
    positions = label_rows(ax, names)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, errors.shape)
    ax.scatter(errors, positions + jitter, 6, RAW_COLOUR, linewidths=0, rasterized=True)
    lower, median, upper = np.quantile(errors, [0.25, 0.5, 0.75], axis=0)
    quartiles = [median - lower, upper - median]
    ax.errorbar(median, positions, xerr=quartiles, fmt="o", color=CORRECTED_COLOUR, markersize=4)
    ax.axvline(0, **GUIDE_STYLE)
    if result.successes and not np.ptp(limits := result.successes.limits[index]):
        ax.axvspan(-limits.max(), limits.max(), color=CORRECTED_COLOUR, alpha=0.12, linewidth=0)
    return ax


def sip_matrix(result: Comparison, ax: Any = None, name: str = "") -> Any:
    """Show how often the row's method has a smaller error than the column's, in one property."""
    title, statistics = _get_statistics(result, name)
    names, order = get_method_order(result)
    values = statistics.sip.value[np.ix_(order, order)]
    np.fill_diagonal(values, np.nan)
    draw_heat_map(
        ax := prepare_axis(ax, title=title), values, names, names, "row beats column (SIP)", "RdBu"
    )
    return ax


def ranking_matrix(result: Comparison, ax: Any = None, name: str = "") -> Any:
    """Show each method's probability of each rank by mean unsigned error, in one property."""
    title, statistics = _get_statistics(result, name)
    order = np.argsort(statistics.scalars["mue"].value, kind="stable")
    names = [result.data.methods[i] for i in order]
    ranks = [str(n + 1) for n in range(len(order))]
    ax = prepare_axis(ax, title=title, xlabel="rank by mean unsigned error")
    draw_heat_map(ax, statistics.ranking[order], names, ranks, "probability", "Blues")
    return ax


def tolerance_sweep(result: Comparison, ax: Any = None) -> Any:
    """Plot the joint success probability as all the tolerances are scaled together."""
    if not result.tolerances:
        raise InputError("This figure needs tolerances.")
    ax = prepare_axis(
        ax, xlabel="factor on every tolerance", ylabel="chance of a good result for all"
    )
    factors = np.geomspace(1 / 4, 8, 61)
    names, order = get_method_order(result)
    success_masks = (
        find_successes(result.data, result.tolerances, factor).good for factor in factors
    )
    probabilities = np.array(
        [is_success.all(axis=0).mean(axis=0)[order] for is_success in success_masks]
    )
    leaders = [0, *probabilities.argmax(axis=1), *range(len(names))]
    labelled = list(dict.fromkeys(leaders))[:_MAX_CURVE_COUNT]
    ax.plot(factors, probabilities, color=RAW_COLOUR, linewidth=0.6)
    lines = [ax.plot(factors, probabilities[:, column], linewidth=2)[0] for column in labelled]
    ax.legend(
        lines, [escape_label(names[column]) for column in labelled], frameon=False, fontsize=8
    )
    ax.axvline(1, **GUIDE_STYLE)
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    return ax


def _get_statistics(result: Comparison, name: str) -> tuple[str, ErrorStatistics]:
    name = find_property(name, result.data.properties)
    errors = result.data.errors[result.data.properties.index(name)]
    return name, result.statistics or compute_error_statistics(errors)
