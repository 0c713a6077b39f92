"""Greedy experimental design: each selected species most reduces the variance of the targets."""

from collections.abc import Sequence

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.lewis import find_lewis_structure
from dftcal.inference.matrices import compute_kernel
from dftcal.model.calibration.conditioning import (
    build_residual_prior,
    build_weight_prior,
    compute_stated_variances,
)
from dftcal.model.prior import CalibrationPrior
from dftcal.thermo.measured import MeasuredSpecies

MAX_PREFERRED_SIZE = 7  # heavy atoms; larger candidates are taken only when no others are left
_ESSENTIAL_MULTIPLICITIES = {"H2": 1, "H2O": 1, "CO": 1, "CO2": 1, "O2": 3, "N2": 1, "H3N": 1}
# The cost of an unattended calibration, in jobs on ethanol. Dividing by a candidate's full cost
# would select only the smallest molecules, so the cost is raised to `_COST_EXPONENT`.
COST_BUDGET = 35.0
_COST_EXPONENT = 0.6
_EXACT_UNCERTAINTY = 0.001  # kJ/mol, for an element in its reference state
_FLAT_PRIOR_VARIANCE = (
    1e6  # (kJ/mol)²: the variance of an element's term, approximating a flat prior
)


class GreedyDesign:
    """The posterior variance of some targets, as candidates are added. It needs no values.

    Parameters
    ----------
    counts
        The candidates, and then the targets.
    uncertainty
        Of each candidate's reference, in kJ/mol.
    """

    def __init__(self, prior: CalibrationPrior, counts: Counts, uncertainty: Floats) -> None:
        self._size = size = len(uncertainty)
        extended = prior.extend_counts(counts)
        weight_variances = build_weight_prior(prior, extended).compute_variances()
        residual_variances = build_residual_prior(prior, counts).compute_variances()
        matrix, elements = extended.matrix, counts.elements
        self._covariance = compute_kernel(matrix, weight_variances, matrix[:size])
        self._covariance += _FLAT_PRIOR_VARIANCE * elements @ elements[:size].T
        self._variances = matrix.power(2) @ weight_variances + _FLAT_PRIOR_VARIANCE * (
            elements**2
        ).sum(axis=1)
        self._noise = residual_variances[:size] + compute_stated_variances(
            prior, counts.select_rows(np.arange(size)), uncertainty
        )
        self._floor = (residual_variances + prior.compute_reference_variances(counts))[size:]
        self._elements, self._rank = elements, np.linalg.matrix_rank(elements[size:])
        self.chosen: list[int] = []

    @property
    def deviations(self) -> Floats:
        """The standard deviation of each target's corrected value, in kJ/mol."""
        return np.sqrt(np.maximum(self._variances[self._size :], 0) + self._floor)

    @property
    def expected_error(self) -> float:
        """The targets' mean absolute error, which for Student's t with 4 degrees is its scale."""
        rank = np.linalg.matrix_rank(self._elements[self.chosen]) if self.chosen else 0
        return float(self.deviations.mean()) if rank >= self._rank else np.inf

    def add(self, candidate: int) -> None:
        """Condition on `candidate`."""
        column = self._covariance[:, candidate].copy()
        column /= np.sqrt(column[candidate] + self._noise[candidate])
        self._covariance -= np.outer(column, column[: self._size])
        self._variances -= column**2
        self.chosen.append(candidate)

    def find_best_candidate(
        self, candidates: Sequence[int], costs: Floats | None = None
    ) -> int | None:
        """Return the candidate that lowers the targets' mean deviation most, if any is left.

        With `costs`, it is the one with the largest gain for its cost.
        """
        remaining = [row for row in candidates if row not in self.chosen]
        if not remaining:
            return None
        totals = self._variances[remaining] + self._noise[remaining]
        new_variances = (
            self.deviations[:, None] ** 2 - self._covariance[self._size :, remaining] ** 2 / totals
        )
        gains = self.deviations.mean() - np.sqrt(np.maximum(new_variances, 0)).mean(axis=0)
        if costs is not None and np.isfinite(self.expected_error):
            gains /= costs[remaining] ** _COST_EXPONENT
        return remaining[int(gains.round(9).argmax())]


def select_candidates(
    prior: CalibrationPrior,
    candidates: Sequence[MeasuredSpecies],
    targets: Sequence[Species],
    count: int,
    existing: Sequence[MeasuredSpecies] = (),
    budget: float | None = None,
) -> list[tuple[MeasuredSpecies, float]]:
    """Select up to `count` candidates to add to the `existing` ones.

    Each comes with the mean absolute error to expect once it is added, in kJ/mol. That is infinite
    while the element terms are undetermined. A `budget` limits the sum of `estimate_job_cost`.
    """
    entries = [*existing, *candidates]
    counts = count_fragments([*(entry.species for entry in entries), *targets])
    design = GreedyDesign(
        prior, counts, np.array([get_stated_uncertainty(entry) for entry in entries])
    )
    for row in range(len(existing)):
        design.add(row)
    rows = range(len(existing), len(entries))
    groups = (
        [row for row in rows if is_essential(entries[row].species)],
        [row for row in rows if counts.sizes[row] <= MAX_PREFERRED_SIZE],
        list(rows),
    )
    selected: list[tuple[MeasuredSpecies, float]] = []
    has_element = counts.elements[: len(entries), counts.elements[len(entries) :].any(axis=0)] > 0
    costs = np.array([estimate_job_cost(entry.species) for entry in entries])
    for group in groups:
        while len(selected) < count:
            if budget is not None:
                remaining_budget = budget - costs[design.chosen].sum()
                group = [row for row in group if costs[row] <= remaining_budget]
            # The last selections put each element in two molecules, so that they check each other.
            deficits = np.maximum(2 - has_element[design.chosen].sum(axis=0), 0)
            must_cover = count - len(selected) <= deficits.sum() and group is not groups[0]
            best = design.find_best_candidate(
                [row for row in group if must_cover and has_element[row] @ deficits]
            )
            if (
                best is None
                and (best := design.find_best_candidate(group, costs if budget else None)) is None
            ):
                break
            design.add(best)
            selected.append((entries[best], design.expected_error))
    return selected


def estimate_job_cost(species: Species) -> float:
    """Return about how long a molecule's DFT job takes, with ethanol's as one."""
    hydrogens = species.composition["H"]
    size = (species.atom_count - hydrogens + 0.3 * hydrogens) / 4.8
    return (0.1 + 0.9 * size**2.4) * (1.4 if species.multiplicity > 1 else 1)


def is_essential(species: Species) -> bool:
    """Say whether this is one of the gases that are central to catalysis, in its ground state."""
    return (
        not species.charge
        and _ESSENTIAL_MULTIPLICITIES.get(species.formula) == species.multiplicity
    )


def is_suitable(species: Species) -> bool:
    """Say whether one determinant describes a molecule, as it does no singlet carbene."""
    radicals = sum(find_lewis_structure(species).example.radicals)
    return is_essential(species) or (species.atom_count > 1 and radicals <= 1)


def get_stated_uncertainty(entry: MeasuredSpecies) -> float:
    """Return a reference's uncertainty for a fit, in which zero would mean that it is unknown."""
    return entry.measurement.uncertainty or _EXACT_UNCERTAINTY * bool(entry.measurement.source)
