"""NASA polynomials of seven or nine terms: their terms, and a fit to a gas's functions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.thermo.protocol import Thermo

MIN_TEMPERATURE, MAX_TEMPERATURE = 298.0, 5000.0
# The tolerances of a fit, in kJ/mol and kJ/(mol K), for heat capacity, enthalpy and entropy. The
# entropy's leaves room for 0.11 J/(mol K) between 1 bar and 1 atm.
_TOLERANCES = np.array([0.3e-3, 0.1, 0.15e-3])
# Few molecules survive above this, so there the tolerance is a fraction of Cp, Cp T / 5 and Cp / 5.
_MAX_STRICT_TEMPERATURE = 3000.0
_HIGH_TEMPERATURE_TOLERANCE = 0.03
_DEFAULT_MIDPOINT = 1000.0


def compute_nasa_terms(temperature: ArrayLike, term_count: int = 7) -> Floats:
    """Return what multiplies each of 7 or 9 coefficients in Cp, H and S, in kJ: (3, ..., size)."""
    t = np.asarray(temperature, dtype=float)
    zeros, ones = np.zeros_like(t), np.ones_like(t)
    terms = [
        [*(t**n for n in range(-2, 5)), zeros, zeros],
        [*(t**n / n if n else np.log(t) for n in range(-1, 6)), ones, zeros],
        [*(t**n / n if n else np.log(t) for n in range(-2, 5)), zeros, ones],
    ]
    return GAS_CONSTANT * np.moveaxis(np.array(terms)[:, -term_count:], 1, -1)


class Piecewise(NamedTuple):
    """Polynomials between `limits` in K, a row of `terms` for each, at a `pressure` in bar."""

    limits: tuple[float, ...]
    terms: Floats
    pressure: float = 1.0

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return self._evaluate(temperature)[0]

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        return self._evaluate(temperature)[1]

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy at a pressure in bar."""
        return self._evaluate(temperature)[2] - GAS_CONSTANT * np.log(pressure / self.pressure)

    def shift_values(
        self, enthalpy: float, entropy: float, heat_capacity: float = 0.0
    ) -> "Piecewise":
        """Return a copy with these offsets added to H and S at 298.15 K, and to Cp everywhere."""
        terms, standard = self.terms.copy(), STANDARD_TEMPERATURE
        constants = enthalpy - heat_capacity * standard, entropy - heat_capacity * np.log(standard)
        terms[:, [-7, -2, -1]] += np.array([heat_capacity, *constants]) / GAS_CONSTANT
        return self._replace(terms=terms)

    def _evaluate(self, temperature: ArrayLike) -> Floats:
        rows = self.terms[np.searchsorted(self.limits[1:-1], temperature)]
        return (compute_nasa_terms(temperature, self.terms.shape[1]) * rows).sum(axis=-1)


class Polynomials(NamedTuple):
    """A fit in two ranges, and its largest errors in Cp, H and S up to 3,000 K."""

    functions: Piecewise
    errors: Floats

    @property
    def misfit(self) -> float:
        """The largest error as a multiple of its tolerance."""
        return float(np.max(self.errors / _TOLERANCES))


def fit_polynomials(
    thermo: Thermo, pressure: float = 1.0, allow_nine_terms: bool = False
) -> Polynomials:
    """Fit Cp, H and S at a pressure in bar, from 298 to 5,000 K.

    The two ranges agree in all three at their midpoint. That is 1,000 K, as most mechanisms have
    it, unless the fit needs it elsewhere. H(298.15 K) is met exactly. If seven terms cannot hold
    the tolerances, `allow_nine_terms` allows two more.
    """
    temperatures = np.geomspace(STANDARD_TEMPERATURE, MAX_TEMPERATURE, 130)
    values = np.array(
        [
            thermo.heat_capacity(temperatures),
            thermo.enthalpy(temperatures),
            thermo.entropy(temperatures, pressure),
        ]
    )
    for term_count in (7, 9) if allow_nine_terms else (7,):
        if (best := _fit_ranges(temperatures, values, _DEFAULT_MIDPOINT, term_count)).misfit > 0.9:
            fits = (
                _fit_ranges(temperatures, values, midpoint, term_count)
                for midpoint in range(600, 1701, 100)
            )
            best = min(fits, key=lambda fit: fit.misfit)
        if best.misfit < 1:
            break
    return best._replace(functions=best.functions._replace(pressure=pressure))


def _fit_ranges(
    temperatures: Floats, values: Floats, midpoint: float, term_count: int
) -> Polynomials:
    """Minimise the largest scaled error, by Lawson's reweighting of least squares."""
    terms, is_lower_range = (
        compute_nasa_terms(temperatures, term_count),
        (temperatures <= midpoint)[:, None],
    )
    is_strict = temperatures <= _MAX_STRICT_TEMPERATURE * 1.02
    loose_tolerances = (
        _HIGH_TEMPERATURE_TOLERANCE
        * values[0]
        * [temperatures**0, temperatures / 5, temperatures**0 / 5]
    )
    tolerances = np.where(is_strict, _TOLERANCES[:, None], loose_tolerances)
    design = (
        np.concatenate([terms * is_lower_range, terms * ~is_lower_range], axis=-1)
        / tolerances[..., None]
    )
    design = design.reshape(-1, 2 * term_count)
    column_scales, midpoint_terms = (
        np.abs(design).max(axis=0),
        compute_nasa_terms(midpoint, term_count),
    )
    continuity = np.hstack([midpoint_terms, -midpoint_terms]) / _TOLERANCES[:, None] / column_scales
    target, anchor = (values / tolerances).ravel(), len(temperatures)
    constraints = np.vstack([continuity, design[anchor] / column_scales])
    start = np.linalg.lstsq(constraints, [0, 0, 0, target[anchor]])[0] / column_scales
    null_space = np.linalg.svd(constraints)[2][4:].T / column_scales[:, None]
    reduced, target = design @ null_space, target - design @ start
    weights = np.ones(len(target))
    for _ in range(25):
        roots = np.sqrt(weights)
        solution = np.linalg.lstsq(reduced * roots[:, None], target * roots)[0]
        errors = np.abs(reduced @ solution - target)
        if errors.max() < 0.1:
            break
        weights *= errors / errors.max() + 0.05
        weights /= weights.max()
    functions = Piecewise(
        (MIN_TEMPERATURE, float(midpoint), MAX_TEMPERATURE),
        (start + null_space @ solution).reshape(2, -1),
    )
    max_errors = errors.reshape(3, -1)[:, is_strict].max(axis=1) * _TOLERANCES
    return Polynomials(functions, max_errors)
