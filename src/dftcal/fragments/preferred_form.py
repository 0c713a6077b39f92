"""The resonance form that a chemist would draw. Only the SMILES depends on it, and no count."""

from contextlib import suppress

from rdkit import Chem

from dftcal.core.errors import StructureError
from dftcal.core.species import Species
from dftcal.fragments.lewis import Form, ResonancePenalties, can_form_pi_bond, find_lewis_structure
from dftcal.fragments.skeleton import build_skeleton

# These add to the costs in `lewis`. Radicals sit on carbon, as in [CH2]C=O, and propargyl keeps its
# triple bond. Azides and diazo compounds are not diazonium salts, though N2O is N#[N+][O-].
_RADICAL_COST = {6: 1 / 8, 7: 2 / 8, 8: 7 / 16}
_DOUBLE_BOND_COST = 1 / 16
_N_O_DOUBLE_BOND_COST = 7 / 16
_N_N_TRIPLE_BOND_COST = 11 / 8
# A double bond out of a ring that could be aromatic. The first cost keeps the charge of
# 4-aminobenzyl cation on its CH2. The second is for a molecule that this would make a zwitterion.
_QUINOID_COSTS = (7, 0)
_SIX_RING_EXOCYCLIC_COST = 1 / 4


def find_preferred_form(species: Species) -> Form:
    """Return a form that keeps its aromatic rings, with no more charges or radicals than needed.

    Examples
    --------
    >>> from dftcal import to_species
    >>> find_preferred_form(to_species("O=C1C=C[CH]C=C1")).radicals
    [1, 0, 0, 0, 0, 0, 0]
    """
    default_form = find_lewis_structure(species).example
    if not any(default_form.charges) and not any(default_form.radicals):
        return default_form
    with suppress(StructureError):  # too many forms to rank
        for quinoid_cost in _QUINOID_COSTS:
            form = find_lewis_structure(species, _build_penalties(species, quinoid_cost)).example
            if _count_charges_and_radicals(form) == _count_charges_and_radicals(default_form):
                return form
    return default_form


def _count_charges_and_radicals(form: Form) -> tuple[float, float]:
    return sum(map(abs, form.charges)), sum(form.radicals)


def _build_penalties(species: Species, quinoid_cost: float) -> ResonancePenalties:
    numbers = species.numbers
    degrees = [h + len(o) for h, o in zip(species.hydrogens, species.neighbours(), strict=True)]
    pi_atoms = {
        a for a, degree in enumerate(degrees) if degree < 4 and can_form_pi_bond(numbers[a], degree)
    }
    skeleton = build_skeleton(
        numbers, [bond for bond in species.bonds if pi_atoms.issuperset(bond)]
    )
    rings = [set(ring) for ring in Chem.GetSymmSSSR(skeleton) if len(ring) in (5, 6)]
    bonds = {}
    for bond in species.bonds:
        ends, elements = frozenset(bond), sorted(numbers[atom] for atom in bond)
        ring_overlaps = [len(ring & ends) for ring in rings]
        double_bond_cost = _N_O_DOUBLE_BOND_COST if elements == [7, 8] else _DOUBLE_BOND_COST
        double_bond_cost += quinoid_cost * (max(ring_overlaps, default=0) == 1)
        double_bond_cost += _SIX_RING_EXOCYCLIC_COST * sum(
            len(r) == 6 and len(r & ends) == 1 for r in rings
        )
        bonds[ends] = (0.0, double_bond_cost, _N_N_TRIPLE_BOND_COST * (elements == [7, 7]))
    return ResonancePenalties([_RADICAL_COST.get(number, 0) for number in numbers], bonds)
