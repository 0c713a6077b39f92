"""Chemical formulas as people type them."""

import re
from collections import Counter
from itertools import pairwise

from dftcal.core.elements import HALOGENS, NUMBERS
from dftcal.core.species import Species

_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁺⁻−²³", "0123456789+--23")
_TOKEN = re.compile(r"([A-Z][a-z]?|\(|\))(\d{0,4})")
_FORMULA = re.compile(r"((?:[A-Za-z()]\d*)+?)(?:\^(\d)?([-+])|(\+*|-*))")


def parse_formula(text: str) -> tuple[Counter[str], int] | None:
    """Return the atoms and charge of a formula, or None if the text is not one.

    Examples
    --------
    >>> parse_formula("(CH3)2OH+")
    (Counter({'H': 7, 'C': 2, 'O': 1}), 1)
    >>> parse_formula("SO4^2-")[1]
    -2
    """
    match = (
        _FORMULA.fullmatch(text.translate(_SUBSCRIPTS).removesuffix("(g)"))
        if len(text) < 200
        else None
    )
    if match is None or _TOKEN.sub("", match[1]):
        return None
    groups: list[Counter[str]] = [Counter()]
    for token, digits in _TOKEN.findall(match[1]):
        if token == "(" and not digits:
            groups.append(Counter())
            continue
        if token not in NUMBERS and (token != ")" or len(groups) == 1):
            return None
        atoms = groups.pop() if token == ")" else Counter([token])
        groups[-1].update({symbol: n * int(digits or 1) for symbol, n in atoms.items()})
    signs = match[3] * int(match[2] or 1) if match[3] else match[4]
    return (
        (groups[0], signs.count("+") - signs.count("-")) if len(groups) == 1 and groups[0] else None
    )


def is_plain_formula(text: str) -> bool:
    """Return whether a text is a formula that names no element twice, as CO is and CCO is not."""
    symbols = re.findall("[A-Z][a-z]?", text)
    return parse_formula(text) is not None and len(set(symbols)) == len(symbols)


def matches_groups(text: str, species: Species) -> bool:
    """Return whether a species has the groups that a formula such as CH3CH2CHO spells out.

    A formula in Hill order, or an oxoacid's, does not say where its hydrogens are.

    Examples
    --------
    >>> methoxy = Species((6, 8), (3, 0), ((0, 1),), charge=0, multiplicity=2)
    >>> matches_groups("CH3O", methoxy), matches_groups("CH2OH", methoxy)
    (True, False)
    """
    text = re.sub(r"\^.*|[-+]+$", "", text.translate(_SUBSCRIPTS).removesuffix("(g)"))
    if text == species.formula or (is_plain_formula(text) and re.fullmatch(r"H.*O\d+", text)):
        return True
    is_branched = "(" in text
    while "(" in text:
        text = re.sub(r"\(([^()]*)\)(\d*)", lambda group: group[1] * int(group[2] or 1), text)
    groups: list[list[int]] = []  # atomic number, atoms, hydrogens
    leading_hydrogens = 0
    for symbol, digits in _TOKEN.findall(text):
        if symbol == "H" and groups:
            groups[-1][2] += int(digits or 1)
        elif symbol == "H":
            leading_hydrogens += int(digits or 1)
        elif NUMBERS[symbol] not in HALOGENS:
            groups.append([NUMBERS[symbol], int(digits or 1), 0 if groups else leading_hydrogens])
    atoms = list(zip(species.numbers, species.hydrogens, strict=True))
    single_atom_groups = Counter(
        (number, hydrogens) for number, count, hydrogens in groups if count == 1
    )
    if len(groups) < 2:
        return True
    if not is_branched and not _has_carbon_chain_order(groups, species):
        return False
    return single_atom_groups <= Counter(atoms) and all(
        sum(h for n, _, h in groups if n == number) == sum(h for n, h in atoms if n == number)
        for number in {number for number, _, _ in groups}
    )


def _has_carbon_chain_order(groups: list[list[int]], species: Species) -> bool:
    """Return whether each carbon group is bonded to the next group, which tells CH3NC from CH3CN.

    What follows another element, or a methyl in mid-formula, may be bonded to an earlier atom.
    """

    def is_in_group(atom: int, group: list[int]) -> bool:
        number, count, hydrogens = group
        return species.numbers[atom] == number and (
            count > 1 or species.hydrogens[atom] == hydrogens
        )

    bonds = [*species.bonds, *((b, a) for a, b in species.bonds)]
    return all(
        any(is_in_group(a, before) and is_in_group(b, after) for a, b in bonds)
        for index, (before, after) in enumerate(pairwise(groups))
        if before[0] == 6 and not (index and before[1:] == [1, 3])
    )
