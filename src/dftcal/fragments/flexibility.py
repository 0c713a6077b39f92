"""Whether a structure can have more than one conformer."""

from dftcal.core.species import Species
from dftcal.fragments.lewis import find_lewis_structure
from dftcal.fragments.rings import find_rings


def has_conformers(species: Species) -> bool:
    """Return whether a ring can pucker, or a single bond rotates an asymmetric group.

    A symmetric top, such as methyl or phenyl, rotates into itself.

    Examples
    --------
    >>> from dftcal import to_species
    >>> [has_conformers(to_species(s)) for s in ("CCC", "CC(=O)O", "Oc1ccccc1", "C1CCCCC1")]
    [False, True, False, True]
    """
    orders, neighbours = find_lewis_structure(species).average.orders, species.neighbours()
    degree = [len(others) + h for others, h in zip(neighbours, species.hydrogens, strict=True)]
    rings = find_rings(species)
    if any(len(ring) > 3 and any(degree[atom] == 4 for atom in ring) for ring in rings):
        return True
    pi_bonds = [0.0] * len(neighbours)
    for bond, order in zip(species.bonds, orders, strict=True):
        for atom in bond:
            pi_bonds[atom] += order - 1
    kinds = list(zip(species.numbers, species.hydrogens, degree, strict=True))

    def is_asymmetric(atom: int, other: int) -> bool:
        substituents = [kinds[a] for a in neighbours[atom] if a != other] + [(1, 0, 1)] * kinds[
            atom
        ][1]
        is_bent = len(substituents) == 1 and pi_bonds[atom] < 1.5
        return (
            is_bent or len(set(substituents)) > 1 or (len(substituents) == 2 and not pi_bonds[atom])
        )

    return any(
        order < 1.5 and is_asymmetric(a, b) and is_asymmetric(b, a)
        for (a, b), order in zip(species.bonds, orders, strict=True)
        if not any(a in ring and b in ring for ring in rings)
    )
