"""The reference gases, which tie a user's own DFT energies to formation enthalpies, in kJ/mol."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.core.calculation import Calculation, Floats
from dftcal.core.errors import InputError
from dftcal.core.level import UNSTATED, Level
from dftcal.core.units import ELECTRONVOLT
from dftcal.surfaces.labels import parse_composition
from dftcal.surfaces.levels import are_compatible, remove_hubbard_terms

_LARGE_ERROR = 0.15 * ELECTRONVOLT
# The usual references of adsorption energies. Functionals describe these hydrides best.
_HYDRIDES = {"O": "H2O", "C": "CH4", "N": "NH3", "S": "H2S", "F": "HF", "Cl": "HCl", "P": "PH3"}


class GasScale:
    """Some gases, of which those at the indices `references` keep their DFT energies.

    Attributes
    ----------
    formation
        Each row makes one gas from the references.
    errors
        Each gas's formation enthalpy, less its own total enthalpy.
    to_formation, reference_energies
        For each of the `elements`: what turns a total enthalpy into a formation enthalpy, and its
        share of the references' electronic energies.
    """

    def __init__(self, species: JointThermochemistry, references: Sequence[int]) -> None:
        self.estimates, self.references = species.estimates, list(references)
        self.elements = sorted(
            {s for estimate in self.estimates for s in estimate.species.composition}
        )
        self._compositions = np.array(
            [
                [estimate.species.composition[s] for s in self.elements]
                for estimate in self.estimates
            ]
        )
        basis = self._compositions[self.references]
        if np.linalg.matrix_rank(basis) < len(references):
            raise InputError(
                "One reference molecule can be made from the others, so they cannot all stay "
                "fixed. Name one for each element, such as H2, H2O and CH4."
            )
        for estimate in self.estimates:
            if not self._is_spanned(estimate.species.composition):
                raise InputError(
                    f"{estimate.name} cannot be made from the reference molecules. Name one "
                    f"for each of {', '.join(self.elements)} with --reference."
                )
        self.gases = [estimate.gas for estimate in self.estimates if estimate.gas]
        self.energies = np.array([gas.energy for gas in self.gases])
        self.errors = species.values["enthalpy"] - [gas.enthalpy() for gas in self.gases]
        self.formation = self._build_formation_matrix(self.references)
        self.to_formation = np.linalg.lstsq(basis, self.errors[self.references])[0]
        self.reference_energies = np.linalg.lstsq(basis, self.energies[self.references])[0]

    def sum_offsets(self, composition: Mapping[str, int], offsets: Floats) -> float:
        """Return the sum over some atoms of `offsets`, which has one value for each element."""
        if not self._is_spanned(composition):
            raise InputError(
                "It cannot be made from the reference gases. Add one with --reference."
            )
        return float(offsets @ [composition.get(symbol, 0) for symbol in self.elements])

    def check_level(self, level: Level, is_partial: bool) -> None:
        """Refuse a level whose energies cannot be compared with those of the references."""
        for estimate in (self.estimates[index] for index in self.references):
            job = estimate.sample.job
            if not (gas_level := job.level if job else estimate.correction.level):
                continue
            method = gas_level.method if level.method == UNSTATED else level.method
            compared = Level(method, level.basis, level.settings)
            if not are_compatible(
                remove_hubbard_terms(compared, self.elements),
                remove_hubbard_terms(gas_level, self.elements),
                is_partial or job is None or job.partial_level is not None,
            ):
                raise InputError(
                    f"It is at {level}, but the reference {estimate.name} is at {gas_level}. Their "
                    "energies cannot be compared: run both at one level."
                )

    def check_job_level(self, job: Calculation) -> None:
        """Refuse a slab job at another level than the references, or at an unknown one."""
        if level := job.level or job.partial_level:
            self.check_level(level, job.partial_level is not None)
        gas_jobs = (self.estimates[index].sample.job for index in self.references)
        gas_level = next((gas.level for gas in gas_jobs if gas and gas.level), None)
        if gas_level and job.level is None:
            raise InputError(
                f"The file does not state its level of theory. If it is the gases' {gas_level}, "
                "say so with --level."
            )

    def matches_job_level(self, job: Calculation) -> bool:
        """Return whether `check_job_level` accepts a job."""
        try:
            self.check_job_level(job)
        except InputError:
            return False
        return True

    def list_warnings(self) -> list[str]:
        """Name each reference whose own error passes to the other gases, and a better one."""
        warnings, preferred = [], list(self.references)
        formulas = {i: self.estimates[i].species.formula for i in self.references}
        formulas |= {i: h for i in formulas for h in _HYDRIDES.values() if self._find_gas(h) == i}
        # Each reference is judged after the simpler ones are replaced, so that they do not bias it.
        for reference in sorted(formulas, key=lambda i: len(self.estimates[i].species.composition)):
            estimate, present = self.estimates[reference], formulas.values()
            hydrides = [
                _HYDRIDES[s] for s in sorted(estimate.species.composition) if s in _HYDRIDES
            ]
            hydride = next((formula for formula in hydrides if formula not in present), None)
            if hydride is None or formulas[reference] in hydrides:
                continue
            error, preferred = self._estimate_error(reference, hydride, preferred)
            if error > _LARGE_ERROR:
                warnings.append(
                    f"The reference {estimate.name} seems to be off by "
                    f"{error / ELECTRONVOLT:.2f} eV, which passes to every species that is made "
                    f"from it. {hydride} serves better."
                )
            elif estimate.species.formula == "O2" and self._find_gas(hydride) is None:
                warnings.append(
                    f"The reference {estimate.name} is often 0.4 eV off. H2O serves better."
                )
            formulas[reference] = hydride
        if warnings and len(self.references) == len(self.elements):
            warnings[-1] += f" The usual choice is --reference {','.join(formulas.values())}."
        return warnings

    def _estimate_error(
        self, reference: int, hydride: str, references: list[int]
    ) -> tuple[float, list[int]]:
        """Return a reference's error, and the `references` with another gas in its position.

        That gas is the `hydride` if there is a job for it. Otherwise it is the one that most
        lowers the errors of all gases, if any does.
        """
        formation = self._build_formation_matrix(references)
        candidates = set(np.flatnonzero(formation[:, reference]).tolist()) - {reference}
        best_total, best = np.abs(formation @ self.errors).sum() - _LARGE_ERROR, (0.0, references)
        if (index := self._find_gas(hydride)) in candidates:
            candidates, best_total = {index}, np.inf
        for candidate in sorted(candidates):
            trial = [candidate if index == reference else index for index in references]
            errors = np.abs(self._build_formation_matrix(trial) @ self.errors)
            if errors.sum() < best_total:
                best_total, best = errors.sum(), (float(errors[reference]), trial)
        return best

    def _find_gas(self, formula: str) -> int | None:
        compositions = [estimate.species.composition for estimate in self.estimates]
        composition = parse_composition(formula) or Counter()
        return compositions.index(composition) if composition in compositions else None

    def _build_formation_matrix(self, references: list[int]) -> Floats:
        formation = np.eye(len(self.estimates))
        basis = self._compositions[references].T
        formation[:, references] -= np.linalg.lstsq(basis, self._compositions.T)[0].T
        return formation.round(12)

    def _is_spanned(self, composition: Mapping[str, int]) -> bool:
        counts = [composition.get(symbol, 0) for symbol in self.elements]
        rank = np.linalg.matrix_rank(np.vstack([self._compositions[self.references], counts]))
        return composition.keys() <= set(self.elements) and rank == len(self.references)
