"""Functions of temperature, with the bands of their intervals."""

from typing import Any

import numpy as np

from dftcal.api.rate import Rates
from dftcal.api.reaction import Reactions
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry, Quantity
from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.units import GAS_CONSTANT
from dftcal.reports.figures.style import CORRECTED_COLOUR, RAW_COLOUR, prepare_axis

_TEMPERATURES = np.linspace(300, 2000, 18)
_INVERSE_T_LABEL = "1000 / T (1/K)"


def entropy(result: Any, ax: Any = None, row: int = 0, confidence_level: float = 0.95) -> Any:
    """Plot S(T) at 1 bar for a row of `dftcal.correct` or `dftcal.compute`."""
    ax = prepare_axis(ax, xlabel="T (K)", ylabel="S (J/(mol K))")
    return _plot_thermal_quantity(ax, result, row, "entropy", confidence_level)


def heat_capacity(result: Any, ax: Any = None, row: int = 0, confidence_level: float = 0.95) -> Any:
    """Plot Cp(T) for a row of `dftcal.correct` or `dftcal.compute`."""
    ax = prepare_axis(ax, xlabel="T (K)", ylabel="Cp (J/(mol K))")
    return _plot_thermal_quantity(ax, result, row, "heat_capacity", confidence_level)


def equilibrium(result: Any, ax: Any = None, row: int = 0, confidence_level: float = 0.95) -> Any:
    """Plot K(T) for a row of `dftcal.reaction`."""
    if not isinstance(result, Reactions) or not result.species or result[row].gibbs is None:
        raise InputError("This figure is for a reaction whose species all have frequencies.")
    indices = np.flatnonzero(result.stoichiometry[row]).tolist()
    species = JointThermochemistry(
        [result.species.estimates[i] for i in indices], pressure=result.species.pressure
    )
    curves = _compute_curves(species, "gibbs", result.stoichiometry[row, indices], confidence_level)
    ax = prepare_axis(ax, xlabel=_INVERSE_T_LABEL, ylabel="log₁₀ K")
    return _plot_band(
        ax, 1000 / _TEMPERATURES, *(-curves / (np.log(10) * GAS_CONSTANT * _TEMPERATURES))
    )


def arrhenius(result: Rates, ax: Any = None, reaction: str | None = None) -> Any:
    """Plot k(T) for a reaction of `dftcal.rate`, by default the first."""
    rates = getattr(result, "reactions", {})
    if (rate := rates.get(reaction or next(iter(rates), ""))) is None:
        raise InputError("This figure is for a reaction that has a rate.")
    temperatures = 1 / np.linspace(
        1 / result.temperature_range[0], 1 / result.temperature_range[1], 20
    )
    widths = [
        rate.compute_log_half_width(temperature, result.confidence_level)
        for temperature in temperatures
    ]
    unit = next(row.k_unit for row in result if rates.get(row.reaction) is rate)
    curves = np.array(
        [rate.compute_raw_log_rate(temperatures), rate.compute_log_rate(temperatures), widths]
    ) / np.log(10)
    return _plot_band(
        prepare_axis(ax, xlabel=_INVERSE_T_LABEL, ylabel=f"log₁₀ k ({unit})"),
        1000 / temperatures,
        *curves,
    )


def _plot_thermal_quantity(
    ax: Any, result: Any, row: int, quantity: Quantity, confidence_level: float
) -> Any:
    estimates = [
        estimate
        for candidate, estimate in getattr(result, "plotted_rows", ())
        if candidate is result[row] and estimate.gas
    ]
    if not estimates:
        raise InputError("This figure is for one of the first 48 values, if it has frequencies.")
    curves = _compute_curves(
        JointThermochemistry(estimates), quantity, np.ones(1), confidence_level
    )
    return _plot_band(ax, _TEMPERATURES, *(1000 * curves))


def _compute_curves(
    species: JointThermochemistry, quantity: Quantity, amounts: Floats, confidence: float
) -> Floats:
    """Return the raw value, the corrected one and its half-width, for a sum of species."""
    rows = []
    for state in map(species.at, _TEMPERATURES):
        width = state.compute_half_widths(quantity, confidence, amounts[None])[0]
        rows.append([amounts @ state.raw_values[quantity], amounts @ state.values[quantity], width])
    return np.transpose(rows)


def _plot_band(ax: Any, x: Floats, raw: Floats, values: Floats, widths: Floats) -> Any:
    ax.plot(x, values, color=CORRECTED_COLOUR, label="corrected")
    ax.fill_between(
        x, values - widths, values + widths, color=CORRECTED_COLOUR, alpha=0.2, linewidth=0
    )
    if np.isfinite(raw).any():
        ax.plot(x, raw, "--", color=RAW_COLOUR, label="raw")
    ax.legend(frameon=False)
    return ax
