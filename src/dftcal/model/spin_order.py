"""Keeping an excited spin state above its ground state. Energies are in kJ/mol.

A method without exact exchange, such as GFN2-xTB, can put singlet methylene below the triplet. The
ground state's measured enthalpy is a lower bound, on which the prediction is conditioned.
"""

from dataclasses import replace

from dftcal.core.species import Species
from dftcal.fragments.spin import find_ground_multiplicity
from dftcal.thermo.measured import find_measured_enthalpy


def find_lower_bound(species: Species) -> float | None:
    """Return the measured enthalpy of the ground state, if the species is another spin state.

    Examples
    --------
    >>> from dftcal import to_species
    >>> round(find_lower_bound(to_species("[CH2]", multiplicity=1)))
    391
    """
    multiplicity = find_ground_multiplicity(species)
    if multiplicity in (None, species.multiplicity):
        return None
    measurement = find_measured_enthalpy(replace(species, multiplicity=multiplicity))
    return measurement.enthalpy if measurement else None
