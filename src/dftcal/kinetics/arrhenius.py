"""Modified Arrhenius expressions, k = A Tⁿ exp(−E / RT), with E in kJ/mol."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.calculation import Floats
from dftcal.core.units import GAS_CONSTANT

_MAX_LOG_RESIDUAL = 0.05


class ArrheniusTerm(NamedTuple):
    """A in the unit of k, n, and E."""

    factor: float
    exponent: float
    energy: float


class Arrhenius(NamedTuple):
    """One term or the sum of two, and their largest relative error between two temperatures."""

    terms: list[ArrheniusTerm]
    error: float
    lowest: float
    highest: float

    def __call__(self, temperature: ArrayLike) -> Floats:
        """Return k."""
        logs = [[np.log(factor), n, energy] for factor, n, energy in self.terms]
        return np.exp(_build_design_matrix(temperature) @ np.transpose(logs)).sum(axis=-1)


def fit_arrhenius(temperatures: Floats, logarithms: Floats) -> Arrhenius:
    """Fit ln k. Where tunnelling bends the curve too much for one term, two are taken."""
    design = _build_design_matrix(temperatures)

    def compute_residuals(parameters: Floats) -> Floats:
        return np.logaddexp.reduce(design @ parameters.reshape(-1, 3).T, axis=1) - logarithms

    best_fit = np.linalg.lstsq(design, logarithms)[0].astype(float)
    if np.abs(compute_residuals(best_fit)).max() > _MAX_LOG_RESIDUAL:
        from scipy.optimize import least_squares

        halves = np.array_split(np.arange(len(design)), 2)
        start = np.concatenate(
            [np.linalg.lstsq(design[rows], logarithms[rows] - 0.7)[0] for rows in halves]
        )
        # A weak penalty regularizes each exponent towards 2.
        two_term_fit = least_squares(
            lambda x: np.r_[compute_residuals(x), 2e-3 * (x[1::3] - 2)], start, x_scale="jac"
        ).x
        best_fit = min(
            best_fit,
            two_term_fit,
            key=lambda parameters: np.abs(compute_residuals(parameters)).max(),
        )
    terms = [
        ArrheniusTerm(float(np.exp(a)), float(n), float(e)) for a, n, e in best_fit.reshape(-1, 3)
    ]
    error = float(np.expm1(np.abs(compute_residuals(best_fit)).max()))
    return Arrhenius(terms, error, float(temperatures.min()), float(temperatures.max()))


def _build_design_matrix(temperature: ArrayLike) -> Floats:
    temperatures = np.asarray(temperature, dtype=float)
    return np.stack(
        [np.ones_like(temperatures), np.log(temperatures), -1 / (GAS_CONSTANT * temperatures)],
        axis=-1,
    )
