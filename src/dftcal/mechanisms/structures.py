"""Which structure each species of a mechanism has, and whether that is certain."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rdkit import Chem

from dftcal.core.species import Species
from dftcal.fragments.identity import compute_identity, has_stereoisomers
from dftcal.fragments.spin import find_ground_multiplicity
from dftcal.mechanisms import species_names
from dftcal.mechanisms.records import Entry, Structure

_NO_STRUCTURE_MESSAGE = (
    "Its name does not settle its structure, and none is given. Add it to the file of --structures."
)
_OTHER_STATE_MESSAGE = (
    "Its name marks an excited state or another phase, for which we have no value."
)
# The hydrogen of a diazene or an imine is cis or trans, which a SMILES without it cannot show.
_STEREOGENIC_IMINE = Chem.MolFromSmarts("[NH1]=[$([NX2]),$([CH1]),$([CD3])]")


class Assignment(NamedTuple):
    """The structure of one entry.

    Attributes
    ----------
    ambiguity
        Why the entry may be another species, if it may. It is then replaced only on request.
    is_spelled
        Whether the entry's name spells out this structure.
    is_other_state
        Whether its name marks a state or a phase that dftcal cannot represent.
    """

    structure: Structure
    ambiguity: str = ""
    is_spelled: bool = False
    is_other_state: bool = False


def assign_structures(
    entries: Sequence[Entry], user_structures: Mapping[str, Structure]
) -> list[Assignment]:
    """Return each entry's structure: the user's, the file's own, or that of its name."""
    spellings = Counter(name.casefold() for name in user_structures)
    entry_spellings = Counter(entry.name.casefold() for entry in entries)
    folded = {
        name.casefold(): structure
        for name, structure in user_structures.items()
        if spellings[name.casefold()] == 1 == entry_spellings[name.casefold()]
    }
    isomer_counts = Counter(map(_get_formula_key, entries))
    assignments = []
    for entry in entries:
        stated = user_structures.get(entry.name) or folded.get(entry.name.casefold())
        stated = (entry.structure or stated) if entry.is_repeated else (stated or entry.structure)
        if stated:
            assignment = _check_stated(entry, stated)
        else:
            assignment = _derive_from_name(entry, isomer_counts[_get_formula_key(entry)] > 1)
        assignments.append(assignment)
    keys = [
        compute_identity(structure) if isinstance(structure, Species) else None
        for structure, *_ in assignments
    ]
    key_counts = Counter(keys)
    return [
        assignment._replace(
            ambiguity=assignment.ambiguity or _find_ambiguity(entry, assignment, key_counts[key])
        )
        for entry, assignment, key in zip(entries, assignments, keys, strict=True)
    ]


def _get_formula_key(entry: Entry) -> object:
    return frozenset(entry.atoms.items()), entry.charge


def _is_marked(entry: Entry) -> bool:
    return species_names.has_state_mark(entry.name) or species_names.has_phase_mark(entry.name)


def _derive_from_name(entry: Entry, has_isomers: bool) -> Assignment:
    if species := species_names.parse_species_name(entry):
        if len(species.numbers) < 2 or not species_names.is_generated_formula(entry.name):
            return Assignment(species, is_spelled=True)
        return Assignment(_NO_STRUCTURE_MESSAGE if has_isomers else species)
    if _is_marked(entry):
        return Assignment(_OTHER_STATE_MESSAGE, is_other_state=True)
    sole_isomer = species_names.find_sole_isomer(entry)
    if sole_isomer and species_names.has_affix(entry):
        return Assignment(_NO_STRUCTURE_MESSAGE, is_other_state=True)
    name = species_names.strip_suffix(entry.name)
    if not sole_isomer or has_isomers or species_names.is_formula_of(name, entry):
        # What is in the final parentheses may be a crystal form, as in Cs2SO4(II).
        return Assignment(
            _NO_STRUCTURE_MESSAGE, is_other_state=bool(re.search(r"\([A-Za-z].*\)$", name))
        )
    return Assignment(sole_isomer, "its structure is presumed from its composition alone")


def _check_stated(entry: Entry, stated: Structure) -> Assignment:
    if isinstance(stated, str):
        return Assignment(stated, is_other_state=_is_marked(entry))
    if entry.atoms and not species_names.has_composition(stated, entry):
        message = f"Its atoms are not those of its structure, {stated.smiles}. Correct one of them."
        return Assignment(message, is_other_state=_is_marked(entry))
    is_ground_state = find_ground_multiplicity(stated) == stated.multiplicity
    if named := species_names.parse_species_name(entry):
        if compute_identity(named)[:3] == compute_identity(stated)[:3]:
            return Assignment(stated, is_spelled=True)
        if compute_identity(named)[:2] == compute_identity(stated)[:2] and is_ground_state:
            return Assignment(named, is_spelled=True)  # a SMILES of CH2(S) has no spin of its own
        return Assignment(stated, f"its name suggests {named.label}")
    if _is_marked(entry):
        multiplicity = species_names.parse_multiplicity(entry.name)
        is_contradicted = multiplicity != stated.multiplicity and (multiplicity or is_ground_state)
        if is_contradicted or species_names.has_phase_mark(entry.name):
            return Assignment(_OTHER_STATE_MESSAGE, is_other_state=True)
    elif not (species_names.find_sole_isomer(entry) and species_names.has_affix(entry)):
        return Assignment(stated)
    return Assignment(stated, "its name may mark an excited state or another phase")


def _find_ambiguity(entry: Entry, assignment: Assignment, structure_count: int) -> str:
    species = assignment.structure
    if entry.is_repeated:
        return "its label is repeated"
    if entry.condensed_phase:
        return f"phase '{entry.condensed_phase}' uses it too"
    if isinstance(species, str):
        return ""
    is_plain_name = assignment.is_spelled and species_names.strip_suffix(entry.name) == entry.name
    if structure_count > 1 and not is_plain_name:
        return "another species has the same structure"
    is_marked = not assignment.is_spelled and species_names.has_stereo_mark(entry.name)
    if not compute_identity(species).stereo and (
        is_marked or _has_unspecified_stereochemistry(species)
    ):
        return "its structure does not say which stereoisomer it is"
    return ""


def _has_unspecified_stereochemistry(species: Species) -> bool:
    if species.atom_count < 4:
        return False
    molecule = Chem.MolFromSmiles(species.smiles)
    is_imine = molecule and molecule.HasSubstructMatch(_STEREOGENIC_IMINE)
    return bool(is_imine) or has_stereoisomers(species)
