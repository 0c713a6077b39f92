"""How well the values of a fit, a calibration or `dftcal.correct` agree with their references."""

from contextlib import suppress
from typing import Any

import numpy as np

from dftcal.core.errors import StructureError
from dftcal.fragments.smiles import count_atoms
from dftcal.inference.student import compute_quantile
from dftcal.reports.figures.style import (
    ACCENT_COLOUR,
    CORRECTED_COLOUR,
    GUIDE_STYLE,
    RAW_COLOUR,
    draw_diagonal,
    draw_molecule,
    label_rows,
    prepare_axis,
)
from dftcal.reports.parity_data import collect_parity_data


def parity(result: Any, ax: Any = None, unit: str | None = None) -> Any:
    """Plot the calculated values against their references, before and after the correction."""
    data = collect_parity_data(result, unit)
    ax = prepare_axis(ax, xlabel=f"reference ({data.unit})", ylabel=f"calculated ({data.unit})")
    _plot_raw_and_corrected(ax, data.reference, data.raw, data.corrected)
    draw_diagonal(ax)
    return ax


def error_densities(result: Any, ax: Any = None, unit: str | None = None) -> Any:
    """Plot the distribution of the errors before and after, on an axis that is linear near zero."""
    data = collect_parity_data(result, unit)
    ax = prepare_axis(
        ax, xlabel=f"reference − calculated ({data.unit})", ylabel="share of the rows"
    )
    series = {"raw": data.reference - data.raw, "corrected": data.errors}
    width = max(float(np.median(np.abs(data.errors))) * 2, 1e-9)
    scaled_errors = np.arcsinh(np.concatenate(list(series.values())) / width)
    edge_count = int(np.clip(2 * np.sqrt(len(data.errors)), 8, 50))
    edges = width * np.sinh(
        np.linspace(scaled_errors.min() - 0.01, scaled_errors.max() + 0.01, edge_count)
    )
    for (name, errors), colour in zip(series.items(), (RAW_COLOUR, CORRECTED_COLOUR), strict=True):
        label = f"{name}, MAE {np.abs(errors).mean():.3g}"
        fractions = np.histogram(errors, edges)[0] / len(errors)
        ax.stairs(fractions, edges, fill=True, alpha=0.6, color=colour, label=label)
    ax.set_xscale("asinh", linear_width=width, subs=())
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_ticks(
        [t for t in ax.get_xticks() if edges[0] <= t <= edges[-1] and (not t or abs(t) > width / 2)]
    )
    ax.legend(frameon=False)
    return ax


def error_against_size(result: Any, ax: Any = None, unit: str | None = None) -> Any:
    """Plot each error against the molecule's number of atoms."""
    data = collect_parity_data(result, unit)
    ax = prepare_axis(ax, xlabel="atoms", ylabel=f"reference − calculated ({data.unit})")
    sizes = np.full(len(data.smiles), np.nan)
    for row, smiles in enumerate(data.smiles):
        with suppress(StructureError):
            sizes[row] = count_atoms(smiles)
    _plot_raw_and_corrected(ax, sizes, data.reference - data.raw, data.errors)
    ax.axhline(0, zorder=0, **GUIDE_STYLE)
    return ax


def coverage(result: Any, ax: Any = None, confidence_level: float = 0.95) -> Any:
    """Plot how often intervals hold the reference; the result's own are at `confidence_level`."""
    data = collect_parity_data(result)
    ax = prepare_axis(
        ax, xlabel="confidence of the interval (%)", ylabel="references inside it (%)"
    )
    scores = np.abs(data.errors) / data.half_widths * compute_quantile(confidence_level)
    levels = np.r_[np.linspace(0.05, 0.95, 19), 0.99]
    coverages = [np.mean(scores <= compute_quantile(level)) for level in levels]
    ax.plot(100 * levels, 100 * np.array(coverages), "o-", color=CORRECTED_COLOUR, markersize=3)
    ax.plot([0, 100], [0, 100], zorder=0, **GUIDE_STYLE)
    ax.annotate(f"{coverages[-2]:.1%} at 95%", (100, 5), ha="right", color=CORRECTED_COLOUR)
    return ax


def outliers(result: Any, ax: Any = None, unit: str | None = None, count: int = 8) -> Any:
    """Draw and name the rows with the largest errors after the correction, with their intervals."""
    data = collect_parity_data(result, unit)
    ax = prepare_axis(ax, xlabel=f"reference − corrected, and the interval ({data.unit})")
    indices = np.argsort(-np.abs(data.errors), kind="stable")[:count]
    positions = label_rows(ax, [data.names[row] for row in indices])
    widths = data.half_widths[indices]
    ax.barh(positions, 2 * widths, 0.3, -widths, color=CORRECTED_COLOUR, alpha=0.25)
    ax.plot(data.errors[indices], positions, "o", color=ACCENT_COLOUR)
    ax.axvline(0, **GUIDE_STYLE)
    ax.use_sticky_edges = False
    for position, row in zip(positions, indices, strict=True):
        if data.smiles[row]:
            box = [1.01, 1 - (position + 1) / len(indices), 0.35, 1 / len(indices)]
            draw_molecule(ax.inset_axes(box), data.smiles[row])
    return ax


def _plot_raw_and_corrected(ax: Any, x: np.ndarray, raw: np.ndarray, corrected: np.ndarray) -> None:
    style = {"s": 8 if len(x) > 100 else 22, "linewidths": 0, "rasterized": len(x) > 300}
    ax.scatter(x, raw, color=RAW_COLOUR, label="raw", **style)
    ax.scatter(x, corrected, color=CORRECTED_COLOUR, label="corrected", **style)
    ax.legend(frameon=False)
