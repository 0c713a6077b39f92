"""Several inputs for one species: the lowest, and the others relative to it. All is in kJ/mol."""

import math

from dftcal.chemistry.estimates import Estimate
from dftcal.core.level import Level
from dftcal.model.conformer_error import compute_difference_variance

#: Inputs whose raw values are this close are copies of one conformer.
CONFORMER_ENERGY_TOLERANCE = 0.005


def find_lowest(conformers: list[Estimate]) -> Estimate:
    """Return the lowest conformer. Among its copies, one with its own frequencies comes first."""
    minimum = min(conformer.raw for conformer in conformers)
    ties = [
        conformer
        for conformer in conformers
        if not conformer.raw > minimum + CONFORMER_ENERGY_TOLERANCE
    ]
    lowest = next((tie for tie in ties if tie.gas and not tie.borrowed), ties[0])
    return (
        lowest.replace(conformer_count=len(conformers)) if len(ties) < len(conformers) else lowest
    )


def relate_to_lowest(conformer: Estimate, lowest: Estimate) -> Estimate:
    """Return a conformer with the lowest one's best value, plus their computed difference."""
    relative_energy = conformer.raw_enthalpy - lowest.raw_enthalpy
    relative_energy = conformer.raw - lowest.raw if math.isnan(relative_energy) else relative_energy
    sample, conflict = conformer.sample, conformer.conflict
    level = Level.parse(sample.level) if sample.level else conformer.correction.level
    return lowest.replace(
        sample=sample,
        species=conformer.species,
        raw=conformer.raw,
        gas=conformer.gas,
        borrowed=conformer.borrowed,
        corrected=lowest.corrected + relative_energy,
        # A mild conflict with the measurement only reflects the relative energy.
        conflict=conflict if conflict and conflict.is_serious else lowest.conflict,
        conformer_count=1,
        lowest_conformer=lowest,
        gap_variance=compute_difference_variance(
            level, len(conformer.species.numbers), relative_energy
        ),
    )
