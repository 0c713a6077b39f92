"""The basis set of a Gaussian job: a standard one by its name, a custom one for each element."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dftcal.core.elements import SYMBOLS
from dftcal.core.level import CUSTOM_BASIS, Level
from dftcal.readers import bases
from dftcal.readers.common import find_last_match
from dftcal.readers.gaussian.route import split_keywords

_UNPRINTED_BASIS_NOTE = (
    "The file does not show one custom basis for each element, so its level is like no other "
    "job's. Start the route with #P to print the basis."
)
_BASIS_NAME = re.compile(
    r"sto-\d|\d-\d+\+*g|(\w+-)?cc-p|def2|(sv|[tq]zv)p*$|d95|lanl|sdd|cep-|shc|midix|epr-|ugbs"
    r"|mtsmall|dg[dt]z|cbsb\d|gtbas"
)
_CARTESIAN_BY_DEFAULT = re.compile(r"(?i)[346]-[23]1\+*g|cep-31g|d95")
_WITHOUT_D = re.compile(r"(?i)sto-\dg|\d-\d+\+*g|d95v?|lanl2(dz|mb)|(def2)?-?sv")


class Basis(NamedTuple):
    """A basis's name and the settings that complete it; a `note` if it could not be identified."""

    name: str
    settings: tuple[str, ...] = ()
    note: str = ""


def read_basis(
    step: str, route: str, numbers: Sequence[int], previous_basis: Basis | None
) -> Basis:
    """Return the basis of a job's first step. One from a checkpoint is `previous_basis`."""
    words = split_keywords(route)
    if any(re.match(r"chkbas|checkbas|r(ea)?dbas", word) for word in words):
        return previous_basis or _build_unidentified_basis(step)
    basis_match = find_last_match(
        r"(?:Standard basis: (\S+)|General basis read from cards:) +\((.*)\)", step
    )
    name = (basis_match[1] or CUSTOM_BASIS) if basis_match else _find_requested_basis(words, step)
    shells = _get_cartesian_settings(
        name, basis_match[2] if basis_match else _get_default_shells(name, words), numbers
    )
    if name != CUSTOM_BASIS and not any(re.match("pseudo|extrabasis", word) for word in words):
        return Basis(name, shells)
    functions, potentials = _describe_functions(step), _describe_potentials(step)
    if name != CUSTOM_BASIS:
        is_complete = potentials and "extrabasis" not in words
        functions = dict.fromkeys(range(len(numbers)), _normalize_name(name)) if is_complete else {}
    elements = {
        f"{SYMBOLS[number]}: {functions.get(atom)}{potentials.get(atom, '')}"
        for atom, number in enumerate(numbers)
    }
    if not numbers or len(functions) < len(numbers) or len(elements) > len(set(numbers)):
        return _build_unidentified_basis(step)
    return Basis(CUSTOM_BASIS, (*shells, *elements))


def _find_requested_basis(words: list[str], step: str) -> str:
    """Return the basis that a route names, since terse output (#T) does not repeat it."""
    if {"gen", "genecp"} & set(words):
        return CUSTOM_BASIS
    if basis_keyword := next(filter(_BASIS_NAME.match, words), None):
        return basis_keyword.upper()
    if re.search(r"E\([RU]\w?(AM1|PM\d|MNDO|PDDG)", step):
        return "VSTO-6G"
    uses_default_basis = not any(
        word not in ("sp", "opt", "freq", "hf", "rhf", "uhf") for word in words
    )
    return "STO-3G" if uses_default_basis else CUSTOM_BASIS


def _get_default_shells(name: str, words: list[str]) -> str:
    is_cartesian = "6d" in words or ("5d" not in words and _CARTESIAN_BY_DEFAULT.match(name))
    return ("6D" if is_cartesian else "5D") + (", 10F" if "10f" in words else ", 7F")


def _get_cartesian_settings(name: str, shells: str, numbers: Sequence[int]) -> tuple[str, ...]:
    """Return the setting for Cartesian functions. With no d shell, it is the default one."""
    has_6d, has_10f = "6D" in shells, "10F" in shells
    if max(numbers, default=0) <= 18 and _WITHOUT_D.fullmatch(name):
        has_6d = bool(_CARTESIAN_BY_DEFAULT.match(name))
    return (" ".join(["6D"] * has_6d + ["10F"] * has_10f),) if has_6d or has_10f else ()


def _describe_functions(step: str) -> dict[int, str]:
    """Describe each atom's functions, as #P echoes them or else as GFInput prints them."""
    start = step.find("General basis read from cards")
    text = step[start : step.find(" primitive gaussians", start)] if start >= 0 else ""
    echo = re.split("Pseudopotential Parameters|AO basis set", text)[0]
    blocks = re.findall(r"(?s)((?:\n Centers:[ \d]+)+(?:\n[ \d]+(?=\n))*)\n(.*?)\n \*{4}", echo)
    blocks = blocks or re.findall(r"(?s)\n +(\d+) 0\n(.*?)\n \*{4}", text)
    parts: dict[int, list[str]] = {}
    for centres, body in blocks:
        name = bases.compute_fingerprint(body) if "\n" in body else _normalize_name(body)
        for centre in re.findall(r"\d+", centres):
            parts.setdefault(int(centre) - 1, []).append(name)
    return {atom: " + ".join(names) for atom, names in parts.items()}


def _describe_potentials(step: str) -> dict[int, str]:
    """Describe the core potential of each atom that has one."""
    table = re.search(r"(?s)Pseudopotential Parameters.*?Electrons.*?=\n(.*?)\n ==", step)
    rows = re.findall(
        r"(?m)^ +(\d+) +\d+ +(\d+)(?: .*)?((?:\n {20}.*)+)", table[1] if table else ""
    )
    return {
        int(centre) - 1: f" with ECP {bases.compute_fingerprint(valence + terms)}"
        for centre, valence, terms in rows
    }


def _normalize_name(name: str) -> str:
    return Level("", name.casefold()).basis


def _build_unidentified_basis(step: str) -> Basis:
    """Return a basis that equals only that of a job with the very same energy."""
    energy = find_last_match(r"SCF Done: .*= *-?(\d+)\.(\d+)", step)
    # A fingerprint keeps seven digits of a number, so the energy goes in digit by digit.
    name, settings = bases.name_unidentified_basis(
        " ".join("".join(energy.groups())) if energy else ""
    )
    return Basis(name, tuple(settings), _UNPRINTED_BASIS_NOTE)
