"""Structures that a mechanism states in a species' fields or comments."""

import re
from collections.abc import Mapping

from dftcal.core.errors import DftcalError
from dftcal.fragments.adjacency import from_adjacency
from dftcal.fragments.smiles import to_species
from dftcal.mechanisms.records import Structure

_IDENTIFIER = re.compile(r"(?i)\bsmiles\s*[=:]\s*[\"']?([^\s\"',;]+)|(InChI=[^\s\"']+)")
_MULTIPLICITY = re.compile(r"(?i)\bmultiplicity[\s=:]*(\d{1,2})\b")


def parse_stated_structure(note: str, fields: Mapping[str, str]) -> Structure | None:
    """Return the structure in a species' `fields`, or else in its `note`, if there is one."""
    fields = {key.casefold().replace("_", "-"): value for key, value in fields.items()}
    identifier = _IDENTIFIER.search(note)
    spin = _MULTIPLICITY.search(note)
    text = fields.get("smiles") or fields.get("inchi")
    text = text or (identifier and (identifier[1] or identifier[2])) or ""
    multiplicity = fields.get("multiplicity") or (spin[1] if spin else "")
    try:
        if adjacency := fields.get("adjacency-list") or fields.get("adjlist"):
            return from_adjacency(adjacency)
        if text:
            return to_species(text, None, int(multiplicity) if multiplicity.isdecimal() else None)
    except DftcalError as error:
        return str(error)
    return None
