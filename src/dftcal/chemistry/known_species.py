"""Species that are measured so precisely that they need no job, or no correction of their job."""

import math
from collections import Counter
from contextlib import suppress

import numpy as np

from dftcal.chemistry.estimates import EXACT, Estimate
from dftcal.chemistry.vibrations import find_substitute_vibrations
from dftcal.core.calculation import Calculation
from dftcal.core.errors import StructureError
from dftcal.core.formulas import parse_formula
from dftcal.core.sample import Sample
from dftcal.core.species import Species
from dftcal.fragments.smiles import to_species
from dftcal.model.correction import SpeciesCorrection
from dftcal.thermo.atoms import FREE_ATOMS, PROTON, is_proton
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.measured import Measurement, find_measured_enthalpy, iter_measured
from dftcal.thermo.reference_gases import find_reference_phase

# Above this heavy atom count, or a triatomic, a formula may mean an isomer that is not measured.
_MAX_UNAMBIGUOUS_HEAVY_ATOMS = 2


def find_precise_measurement(
    species: Species, include_molecules: bool = True
) -> Measurement | None:
    """Return the value of an element, a free atom or optionally a precisely known molecule."""
    atom = FREE_ATOMS.get(species.formula)
    if find_reference_phase(species):
        return EXACT
    if is_proton(species):
        return Measurement(PROTON.enthalpy, PROTON.uncertainty, "CODATA")
    if atom and (species.charge, species.multiplicity) == (0, atom.multiplicity):
        return Measurement(atom.enthalpy, atom.uncertainty, "CODATA")
    measurement = find_measured_enthalpy(species) if include_molecules else None
    return measurement if measurement and measurement.is_accurate else None


def parse_species_candidates(text: str) -> list[Species]:
    """Return the species that a text may mean: a small molecule's formula, or a SMILES."""
    candidates = []
    with suppress(StructureError):
        candidates.append(to_species(f"[{text}]" if text in (*FREE_ATOMS, "H+") else text))
    atoms, charge = parse_formula(text) or (Counter(), 0)
    if 1 < atoms.total() <= 3 or 0 < atoms.total() - atoms["H"] <= _MAX_UNAMBIGUOUS_HEAVY_ATOMS:
        measured_species = (record.species for record in iter_measured())
        candidates += [
            species
            for species in measured_species
            if (species.composition, species.charge) == (atoms, charge)
        ]
    return candidates


def create_measured_estimate(
    sample: Sample, measurement: Measurement, correction: SpeciesCorrection
) -> Estimate:
    """Return a measured species, with its job's frequencies or substitutes, and no raw value."""
    species, job, borrowed = sample.species, sample.job, None
    assert species
    if species.atom_count == 1:
        state = species.charge, species.multiplicity
        job = Calculation("", None, species.numbers, np.zeros((1, 3)), *state, 0, np.empty(0))
    elif job is None or job.frequencies is None:
        job = (borrowed := find_substitute_vibrations(species, 0.0, job)).job
    gas = IdealGas(job) if job else None
    return Estimate(
        sample, species, correction, None, math.nan, gas, borrowed, known_measurement=measurement
    ).apply_measurement(measurement)
