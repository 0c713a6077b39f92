"""The ground states of atoms and of the smallest molecules."""

from dftcal.core.errors import StructureError
from dftcal.core.species import Species
from dftcal.fragments.smiles import to_species


def find_ground_multiplicity(species: Species) -> int | None:
    """Return the ground multiplicity of a species with up to two heavy atoms, if unambiguous.

    Examples
    --------
    >>> find_ground_multiplicity(to_species("O=O", multiplicity=1))
    3
    """
    try:
        return to_species(species.smiles).multiplicity if len(species.numbers) < 3 else None
    except StructureError:
        return None
