"""The figures of the subgraph paper and of the neural-network paper, from a `dftcal.fit`."""

from typing import Any

import numpy as np

from dftcal.core.errors import InputError
from dftcal.core.units import get_conversion_factor
from dftcal.published.lasso.study import LEARNING_FRACTIONS, LassoStudy
from dftcal.published.network.study import NetworkStudy
from dftcal.reports.figures.style import (
    ACCENT_COLOUR,
    CORRECTED_COLOUR,
    GUIDE_STYLE,
    RAW_COLOUR,
    TEXT_COLOUR,
    draw_diagonal,
    draw_fragment,
    draw_heat_map,
    escape_label,
    label_rows,
    prepare_axis,
)


def predicted_error(result: Any, ax: Any = None, unit: str | None = None) -> Any:
    """Plot the predicted against the true error, on the test rows of the LASSO or the network."""
    study, unit = result.study, unit or result.correction.card.unit
    factor = get_conversion_factor(result.correction.card.unit, unit)
    if isinstance(study, NetworkStudy):
        true, predicted, label = study.raw_errors, study.raw_errors - study.errors, "test"
    else:
        study = _get_lasso_study(result)
        true, predicted, label = study.y, study.predicted, f"test, R² = {study.r_squared:.3f}"
    ax = prepare_axis(ax, xlabel=f"true error ({unit})", ylabel=f"predicted error ({unit})")
    points = np.array([true, predicted]) * factor
    training, test = points[:, ~study.test], points[:, study.test]
    ax.scatter(
        *training, 10, RAW_COLOUR, marker="^", linewidths=0, label="training", rasterized=True
    )
    ax.scatter(*test, 18, CORRECTED_COLOUR, marker="x", linewidths=1, label=label)
    draw_diagonal(ax)
    ax.legend(frameon=False)
    return ax


def learning_curve(result: Any, ax: Any = None, unit: str = "kJ/mol") -> Any:
    """Plot the test set's error against the fraction of the training set that was used."""
    ax = prepare_axis(
        ax, xlabel="share of the training set", ylabel=f"MAE on the test set ({unit})"
    )
    errors = _get_lasso_study(result).learning * get_conversion_factor("kJ/mol", unit)
    labels = [f"{fraction:.1f}" for fraction in LEARNING_FRACTIONS]
    ax.boxplot(
        errors.T, tick_labels=labels, medianprops={"color": CORRECTED_COLOUR, "linewidth": 2}
    )
    return ax


def coefficients(result: Any, ax: Any = None, unit: str = "kJ/mol", count: int = 20) -> Any:
    """Plot the weights that matter most, each with its fragment and its 95% interval."""
    study, factor = _get_lasso_study(result), get_conversion_factor("kJ/mol", unit)
    rows = study.coefficients()[: min(count, len(study.chosen))]
    ax = prepare_axis(ax, xlabel=f"weight, and its 95% interval in the resamples ({unit})")
    positions = label_rows(ax, [row.fragment for row in rows])
    weight, lower, upper = (
        factor * np.reshape([[r.weight, r.lower, r.upper] for r in rows], (-1, 3)).T
    )
    ax.barh(
        positions,
        weight,
        0.55,
        color=[CORRECTED_COLOUR if row.bonds else RAW_COLOUR for row in rows],
    )
    ax.hlines(positions, lower, upper, color=TEXT_COLOUR, linewidth=1)
    ax.axvline(0, **GUIDE_STYLE)
    for position, row in zip(positions, rows, strict=True):
        box = [1.01, 1 - (position + 1) / len(rows), 0.25, 1 / len(rows)]
        draw_fragment(ax.inset_axes(box), row.fragment)
    return ax


def model_frequency(result: Any, ax: Any = None, count: int | None = 20) -> Any:
    """Plot how often the resamples keep each fragment; with no `count`, all of them in order."""
    study = _get_lasso_study(result)
    rows = study.coefficients()
    if count is None:
        ax = prepare_axis(ax, xlabel="subgraphs, by frequency", ylabel="normalised model frequency")
        ax.stairs(
            sorted((row.frequency for row in rows), reverse=True), fill=True, color=CORRECTED_COLOUR
        )
        return ax
    ax = prepare_axis(ax, xlabel="normalised model frequency")
    top = rows[: min(count, len(study.chosen))]
    positions = label_rows(ax, [row.fragment for row in top])
    ax.barh(positions, [row.frequency for row in top], 0.55, color=CORRECTED_COLOUR)
    return ax


def violins(result: Any, ax: Any = None, unit: str = "kJ/mol", within: bool = False) -> Any:
    """Plot the resamples' MAE or, with `within`, their fraction of errors below the threshold."""
    study, factor = _get_lasso_study(result), get_conversion_factor("kJ/mol", unit)
    label = f"P(|error| < {study.threshold * factor:.3g} {unit})" if within else f"MAE ({unit})"
    ax = prepare_axis(ax, ylabel=label)
    values = study.within if within else study.mae * factor
    for position, (column, colour) in enumerate(
        zip(values.T, (RAW_COLOUR, CORRECTED_COLOUR), strict=True), start=1
    ):
        if np.ptp(column) > 1e-12:
            body = ax.violinplot(column, [position], widths=0.8, showextrema=False)["bodies"][0]
            body.set(facecolor=colour, alpha=0.5)
    tick_labels = ["training", "validation"]
    ax.boxplot(
        values,
        tick_labels=tick_labels,
        widths=0.08,
        showfliers=False,
        medianprops={"color": TEXT_COLOUR},
    )
    return ax


def correlation_map(result: Any, ax: Any = None, count: int = 25) -> Any:
    """Show the size of the correlation between the counts of the chosen fragments."""
    study = _get_lasso_study(result)
    ax = prepare_axis(ax)
    chosen = study.chosen[:count]
    if names := [study.terms.names[column] for column in chosen]:
        draw_heat_map(ax, np.abs(study.correlations(chosen)), names, names, "|Pearson r|", "Blues")
    return ax


def network(result: Any, ax: Any = None) -> Any:
    """Draw the network, with each line as thick as its weight: blue if positive, else orange."""
    if not isinstance(study := result.study, NetworkStudy):
        raise InputError("This figure is for a fit with method='neural'.")
    ax = prepare_axis(ax)
    weights = study.network
    names = study.inputs, [f"y{n + 1}" for n in range(len(weights.output_weights))], ["Z"]
    heights = [-(np.arange(len(layer)) + 0.5) / len(layer) for layer in names]
    matrices = np.array(weights.input_weights), np.array([weights.output_weights])
    for layer, matrix in enumerate(matrices):
        for (target, source), weight in np.ndenumerate(matrix):
            ends = heights[layer][source], heights[layer + 1][target]
            width = 0.3 + 4 * abs(weight) / max(np.abs(matrix).max(), 1e-12)
            colour = CORRECTED_COLOUR if weight > 0 else ACCENT_COLOUR
            ax.plot([layer, layer + 1], ends, color=colour, linewidth=width, alpha=0.8)
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": TEXT_COLOUR}
    for layer, (labels, positions) in enumerate(zip(names, heights, strict=True)):
        alignment = "center" if layer else "right"
        for label, height in zip(labels, positions, strict=True):
            ax.text(layer, height, escape_label(label), ha=alignment, va="center", bbox=box)
    ax.set(xlim=(-0.7, 2.2))
    ax.set_axis_off()
    return ax


def _get_lasso_study(result: Any) -> LassoStudy:
    if not isinstance(study := getattr(result, "study", None), LassoStudy):
        raise InputError("This figure is for a fit with method='lasso' and some resamples.")
    return study
