"""The corrected thermochemistry of several species together, with its joint uncertainty."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, reduce
from typing import Literal

import numpy as np

from dftcal.chemistry.estimates import EXACT, Estimate, explain_estimates, group_by_correction
from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.units import STANDARD_TEMPERATURE
from dftcal.fragments.counts import count_fragments
from dftcal.fragments.terms import FragmentTerm
from dftcal.inference.student import (
    VARIANCE_RATIO,
    compute_half_width,
    draw_errors,
)
from dftcal.model.assessment import compute_joint_matrix
from dftcal.model.budget import Component, VarianceComponent, list_components
from dftcal.model.thermal import predict_thermal_correction
from dftcal.thermo.excess import ExcessThermo
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.protocol import AnchoredThermo, DifferenceThermo, Thermo
from dftcal.thermo.reference_gases import ReferenceGas, find_reference_phase

Quantity = Literal["enthalpy", "entropy", "gibbs", "heat_capacity"]


def _build_thermo(estimate: Estimate, gas: FlexibleGas | None, excess: Floats) -> AnchoredThermo:
    """Return a species' corrected functions. An element's are tabulated.

    Rotors already sample every conformer. So a higher conformer takes the lowest one's `gas`,
    plus their harmonic difference.
    """
    if not (gas and estimate.gas):
        return AnchoredThermo(None, estimate.corrected)
    phase = find_reference_phase(estimate.species)
    functions: Thermo = ReferenceGas(phase, gas) if phase else ExcessThermo(gas, excess)
    if estimate.lowest_conformer:
        functions = DifferenceThermo(functions, estimate.gas, gas.harmonic)
    return AnchoredThermo(functions, estimate.corrected)


def _project(matrix: Floats, combinations: Floats) -> Floats:
    """Return the quadratic form of `matrix` for each row of `combinations`."""
    return ((combinations @ matrix) * combinations).sum(axis=1)


class JointThermochemistry:
    """Distinct species at one temperature and pressure, in kJ/mol and kJ/(mol K).

    The enthalpy is ΔfH(298.15 K) plus the heat content since, as kinetics codes have it, and
    ``gibbs = enthalpy − temperature × entropy``. Values that need frequencies are NaN without them.

    Attributes
    ----------
    names, smiles
        The species, in the order of every array.
    thermo, raw_thermo
        Each species' corrected and raw functions of temperature.
    values, raw_values
        The corrected and the raw array of ``enthalpy``, ``entropy``, ``gibbs`` and
        ``heat_capacity``.
    """

    def __init__(
        self,
        estimates: Sequence[Estimate],
        temperature: float = STANDARD_TEMPERATURE,
        pressure: float = 1.0,
    ) -> None:
        self.estimates, self.temperature, self.pressure = estimates, temperature, pressure
        self.names = [estimate.name for estimate in estimates]
        self.smiles = [estimate.species.smiles for estimate in estimates]
        for estimate in estimates:
            estimate.check_temperature(temperature)
        self._lowest = [estimate.lowest_conformer or estimate for estimate in estimates]
        self.gases = [
            FlexibleGas(estimate.gas) if estimate.gas else None for estimate in self._lowest
        ]
        self.thermal = predict_thermal_correction(
            [estimate.species for estimate in estimates], self.gases
        )
        self.thermo = list(map(_build_thermo, estimates, self.gases, self.thermal.values))
        self.raw_thermo = [
            AnchoredThermo(estimate.gas, estimate.raw_enthalpy) for estimate in estimates
        ]
        self.values, self.raw_values = (
            self._compute_values(self.thermo),
            self._compute_values(self.raw_thermo),
        )
        self._squared_scales, self._measurement_variances = np.transpose(
            [estimate.variances for estimate in estimates]
        )
        self._gap_variances = np.array([estimate.gap_variance for estimate in estimates])
        # Conformers of one species share the enthalpy error of the first of them in `estimates`.
        first_rows: dict[Estimate, int] = {}
        self._first_rows = np.array(
            [first_rows.setdefault(estimate, row) for row, estimate in enumerate(self._lowest)]
        )

    def at(self, temperature: float) -> "JointThermochemistry":
        """Return the same species at another temperature, reusing the corrections."""
        for estimate in self.estimates:
            estimate.check_temperature(temperature)
        other = copy(self)
        other.temperature = temperature
        other.values, other.raw_values = (
            other._compute_values(self.thermo),
            other._compute_values(self.raw_thermo),
        )
        return other

    def covariance(self, quantity: Quantity = "enthalpy") -> Floats:
        """Return the covariance of the species' errors."""
        student, normal = self._compute_error_matrices(quantity, self._enthalpy_matrix)
        return student * VARIANCE_RATIO + normal

    def sample(self, size: int, quantity: Quantity = "enthalpy", seed: int = 0) -> Floats:
        """Draw joint values of shape (size, species), with the heavy tails of the intervals."""
        student, normal = self._compute_error_matrices(quantity, self._enthalpy_matrix)
        rng = np.random.default_rng(seed)
        draws = draw_errors(student, size, rng)
        measurement_errors = rng.normal(size=draws.shape)[:, self._first_rows] * np.sqrt(
            np.diag(normal)
        )
        return self.values[quantity] + draws + measurement_errors

    def compute_half_widths(
        self, quantity: Quantity, confidence_level: float, combinations: Floats | None = None
    ) -> Floats:
        """Return the half-widths of each species, or of each row of signed `combinations`."""
        if combinations is None:
            student, normal = self._compute_error_matrices(quantity, np.diag(self._squared_scales))
            return compute_half_width(np.diag(student), np.diag(normal), confidence_level)
        student, normal = self._compute_error_matrices(quantity, self._enthalpy_matrix)
        student, normal = (_project(matrix, combinations) for matrix in (student, normal))
        return compute_half_width(student, normal, confidence_level)

    def list_variances(
        self, quantity: Quantity, combinations: Floats
    ) -> list[list[VarianceComponent]]:
        """Return the components of the interval of each row of signed `combinations`."""
        student, normal = self._compute_component_matrices(quantity, self._enthalpy_matrix)
        matrices = {component: VARIANCE_RATIO * matrix for component, matrix in student.items()}
        matrices[Component.MEASUREMENT] = normal
        variances = np.transpose([_project(matrix, combinations) for matrix in matrices.values()])
        return [
            list_components(dict(zip(matrices, row, strict=True))) for row in variances.tolist()
        ]

    def explain_corrections(self) -> list[list[FragmentTerm]]:
        """Return the terms that lead from each species' raw enthalpy to its corrected one."""
        term_lists = explain_estimates(self._lowest)
        for terms, estimate, thermo, raw in zip(
            term_lists, self._lowest, self.thermo, self.raw_thermo, strict=True
        ):
            heat_content_shift = float(
                thermo.compute_heat_content(self.temperature)
                - raw.compute_heat_content(self.temperature)
            )
            contributions = {
                "vibrations": estimate.raw - estimate.raw_enthalpy,
                "heat content": heat_content_shift,
            }
            terms += [
                FragmentTerm(f"{label} of {estimate.name}", 1, value)
                for label, value in contributions.items()
                if value
            ]
        return term_lists

    def _compute_values(self, species: Sequence[Thermo]) -> dict[str, Floats]:
        enthalpy = np.array([thermo.enthalpy(self.temperature) for thermo in species])
        entropy = np.array([thermo.entropy(self.temperature, self.pressure) for thermo in species])
        gibbs = enthalpy - self.temperature * entropy
        heat_capacity = np.array([thermo.heat_capacity(self.temperature) for thermo in species])
        return {
            "enthalpy": enthalpy,
            "entropy": entropy,
            "gibbs": gibbs,
            "heat_capacity": heat_capacity,
        }

    def _compute_error_matrices(
        self, quantity: Quantity, enthalpy_matrix: Floats
    ) -> tuple[Floats, Floats]:
        """Return the Student-t scale matrix and the normal covariance of one quantity."""
        student, normal = self._compute_component_matrices(quantity, enthalpy_matrix)
        return reduce(np.add, student.values()), normal

    def _compute_component_matrices(
        self, quantity: Quantity, enthalpy_matrix: Floats
    ) -> tuple[dict[Component, Floats], Floats]:
        """Return each component's Student-t scale matrix, and the measurements' covariance."""
        coefficients = {
            "enthalpy": {"enthalpy": 1.0},
            "entropy": {"entropy": 1.0},
            "gibbs": {"enthalpy": 1.0, "entropy": -self.temperature},
            "heat_capacity": {"heat_capacity": 1.0},
        }
        if quantity not in coefficients:
            raise InputError(f"'{quantity}' is not one of {', '.join(coefficients)}.")
        includes_enthalpy = "enthalpy" in coefficients[quantity]
        thermal = self.thermal.compute_scale_matrix(self.temperature, **coefficients[quantity])
        rows = self._first_rows
        is_inexact = [estimate.measured is not EXACT for estimate in self.estimates]
        mask = np.outer(is_inexact, is_inexact)
        thermal_component = Component.HEAT_CONTENT if quantity == "enthalpy" else Component.ENTROPY
        student = {thermal_component: thermal * mask}
        if includes_enthalpy:
            student[Component.SPECIES] = enthalpy_matrix[np.ix_(rows, rows)] * mask
            student[Component.CONFORMERS] = np.diag(self._gap_variances)
        return student, includes_enthalpy * self._measurement_variances * (rows[:, None] == rows)

    @cached_property
    def _enthalpy_matrix(self) -> Floats:
        scale_matrix = np.zeros((len(self.estimates), len(self.estimates)))
        for correction, rows in group_by_correction(self.estimates).items():
            estimates = [self.estimates[row] for row in rows]
            species = [estimate.species for estimate in estimates]
            independent_variances = np.array(
                [estimate.independent_variance for estimate in estimates]
            )
            scale_matrix[np.ix_(rows, rows)] = np.diag(
                independent_variances
            ) + compute_joint_matrix(
                correction,
                species,
                count_fragments(species, detailed=True),
                np.array([estimate.structure_share for estimate in estimates]),
                self._squared_scales[rows] - independent_variances,
            )
        return scale_matrix
