"""New parameters for a species' own model, over its own temperature ranges."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag, null_space

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.mechanisms.records import Entry
from dftcal.mechanisms.wilhoit import Wilhoit
from dftcal.thermo.nasa import Piecewise, compute_nasa_terms
from dftcal.thermo.protocol import Thermo
from dftcal.thermo.tabulated import TabulatedThermo

HeatCapacity = Callable[[Floats], Floats]
_POINTS_PER_RANGE = 40
_MIN_FITTED_TEMPERATURE = 50.0


def shift_thermo(thermo: Any, enthalpy: float, entropy: float) -> Thermo:
    """Return the same model with `enthalpy` and `entropy` added at every temperature."""
    if isinstance(thermo, Piecewise):
        return thermo.shift_values(enthalpy, entropy)
    if isinstance(thermo, Wilhoit):
        return thermo._replace(
            enthalpy_constant=thermo.enthalpy_constant + enthalpy,
            entropy_constant=thermo.entropy_constant + entropy,
        )
    return thermo._replace(
        standard_enthalpy=thermo.standard_enthalpy + enthalpy,
        standard_entropy=thermo.standard_entropy + entropy,
    )


def join_ranges(thermo: Piecewise, anchor: int | None = None) -> Piecewise:
    """Make H and S continuous, keeping those of range `anchor`: by default, that of 298.15 K."""
    if anchor is None:
        anchor = int(np.searchsorted(thermo.limits[1:-1], STANDARD_TEMPERATURE))
    terms = thermo.terms.copy()
    offsets = np.zeros((len(terms), 2))
    for index, temperature in enumerate(thermo.limits[1:-1]):
        jump = compute_nasa_terms(temperature, terms.shape[1])[1:] @ (
            terms[index + 1] - terms[index]
        )
        # A jump within the rounding of the coefficients is left, so that those stay as written.
        offsets[index + 1] = offsets[index] + np.where(np.abs(jump) > [1e-3, 1e-6], jump, 0)
    terms[:, -2:] -= (offsets - offsets[anchor]) / GAS_CONSTANT
    return thermo._replace(terms=terms)


def fit_heat_capacity(entry: Entry, target: HeatCapacity) -> Thermo:
    """Fit the entry's model to `target`, keeping its enthalpy and entropy at 298.15 K."""
    thermo = entry.thermo
    assert thermo
    fitted: Thermo
    if isinstance(thermo, TabulatedThermo):
        fitted = thermo._replace(capacities=target(thermo.temperatures).round(7))
    elif isinstance(thermo, Wilhoit):
        fitted = _fit_wilhoit(thermo, _create_grid(*entry.limits), target)
    else:
        assert isinstance(thermo, Piecewise)
        fitted = join_ranges(_fit_polynomials(thermo, entry.free_columns, target))
    return shift_thermo(
        fitted, thermo.enthalpy() - fitted.enthalpy(), thermo.entropy() - fitted.entropy()
    )


def _create_grid(low: float, high: float) -> Floats:
    return np.geomspace(
        max(low, min(_MIN_FITTED_TEMPERATURE, high / 2)) + 1e-6, high, _POINTS_PER_RANGE
    )


def _fit_wilhoit(thermo: Wilhoit, temperatures: Floats, target: HeatCapacity) -> Wilhoit:
    baseline, *curves = (
        thermo._replace(coefficients=coefficients).heat_capacity(temperatures)
        for coefficients in np.vstack([np.zeros(4), np.eye(4)])
    )
    design = (np.array(curves) - baseline).T
    return thermo._replace(coefficients=np.linalg.lstsq(design, target(temperatures) - baseline)[0])


def _fit_polynomials(
    thermo: Piecewise, free_columns: tuple[int, ...] | None, target: HeatCapacity
) -> Piecewise:
    """Fit Cp by least squares, under the constraint that it is continuous."""
    range_count, size = thermo.terms.shape
    columns = list(free_columns or range(size - 2))
    grids = [_create_grid(low, high) for low, high in pairwise(thermo.limits)]
    temperatures = np.concatenate(grids)
    design = block_diag(*(compute_nasa_terms(grid, size)[0][:, columns] for grid in grids))
    scales = np.abs(design).max(axis=0)
    design /= scales
    # The last point of each range is the first of the next.
    ends = _POINTS_PER_RANGE * np.arange(1, range_count)
    basis = null_space(design[ends] - design[ends - 1]) if len(ends) else np.eye(len(scales))
    # Data is best, and matters most, from room temperature to that of flames.
    weights = np.minimum(temperatures / 280, 1) ** 4 * np.minimum(1500 / temperatures, 1)
    solution = np.linalg.lstsq(design @ basis * weights[:, None], target(temperatures) * weights)[0]
    terms = thermo.terms.copy()
    terms[:, columns] = (basis @ solution / scales).reshape(range_count, -1)
    return thermo._replace(terms=terms)
