"""Naming a custom or mixed basis, element by element, so that two of them never share a name."""

import hashlib
import re
from collections.abc import Iterable

from dftcal.core.elements import SYMBOLS
from dftcal.core.level import CUSTOM_BASIS, Level
from dftcal.readers.common import parse_atomic_number, parse_float

ANY_ELEMENT = "*"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[de][-+]?\d+)?"


def name_basis(
    numbers: Iterable[int], assignments: Iterable[tuple[str, str]], job_text: str
) -> tuple[str, list[str]]:
    """Return a basis and its settings, from what a job assigns to each label or `ANY_ELEMENT`.

    Elements that the molecule lacks still make the basis a mixed one, so that all the jobs from one
    template have one level.
    """
    names: dict[int, set[str]] = {}
    spelling = ""
    for label, spelling in assignments:
        element = -1 if label == ANY_ELEMENT else parse_atomic_number(label)
        names.setdefault(element, set()).add(Level("", spelling.casefold()).basis)
    names_by_symbol = {SYMBOLS[z]: names.get(z) or names.get(-1, set()) for z in numbers}
    is_uniform = len(set().union(*names.values())) == 1 and all(names_by_symbol.values())
    if is_uniform and re.fullmatch("[^# ]+", spelling):
        return spelling, []
    if not names_by_symbol or any(
        len(choices) != 1 or "" in choices for choices in names_by_symbol.values()
    ):
        return name_unidentified_basis(job_text)
    return CUSTOM_BASIS, [
        f"{symbol}: {min(choices)}" for symbol, choices in names_by_symbol.items()
    ]


def name_unidentified_basis(job_text: str) -> tuple[str, list[str]]:
    """Return a basis and its settings that no other job has."""
    return CUSTOM_BASIS, [f"unidentified basis {compute_fingerprint(job_text)}"]


def name_definition(text: str) -> str:
    """Return the name that an element's definition consists of, or else a hash of its shells."""
    words = text.replace('"', " ").split()
    return words[0] if len(words) == 1 else compute_fingerprint(text)


def compute_fingerprint(text: str) -> str:
    """Return a short hash of a text, whatever its layout and the format of its numbers."""
    words = re.findall(rf"({_NUMBER})|([a-z]+|[+*])", text.casefold())
    normalized_text = " ".join(word or f"{parse_float(digits):.7g}" for digits, word in words)
    return "#" + hashlib.sha256(normalized_text.encode()).hexdigest()[:8]


def parse_basis_definitions(text: str) -> list[tuple[str, str]]:
    """Return each label and its `name_definition`, from entries that ``****`` separates."""
    entries = (re.match(r"(?s)\s*-?([A-Za-z]+)[^\n]*\n(.*\S)", part) for part in text.split("****"))
    return [(entry[1], name_definition(entry[2])) for entry in entries if entry]
