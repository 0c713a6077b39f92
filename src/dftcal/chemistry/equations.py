"""Parsing an equation into balanced amounts of a registry's species."""

import os
import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike, read_text
from dftcal.core.formulas import parse_formula
from dftcal.fragments.identity import Identity
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.estimated_correction import EstimatedCorrection
from dftcal.model.matching import find_default_correction

MAX_TERMS = 24
MAX_LENGTH = 10_000
_MAX_INTERPRETATION_COUNT = 20_000
_ARROW = re.compile(r"<=>|<->|-->|=>|->|[→⟶⇌⇄↔]|(?<=\s)=(?=\s)")
_AMOUNT = re.compile(r"(\d{1,6}/[1-9]\d{0,5}|\d{1,6}(?:[.,]\d{1,9})?|\.\d{1,9}|½)\s*[*×]?\s*(\S.*)")
# A plus that joins two terms is outside brackets and before more text, unlike an ion's.
_TIGHT_PLUS = re.compile(r"\s*\+\s*(?=[^\s+\]])(?![^\[]*\])")

_ParsedTerm = tuple[Fraction, str, list[list[Identity]]]


class BalancedTerm(NamedTuple):
    """A species, its amount, which is negative for a reactant, and the text that names it."""

    key: Identity
    amount: Fraction
    text: str


def list_equations(equations: PathLike | Sequence[str]) -> list[tuple[str, str]]:
    """Return one equation, a list or those of a file, each with its location."""
    if not isinstance(equations, str | os.PathLike):
        texts = [(text, "") for text in equations]
    elif isinstance(equations, str) and not os.path.lexists(equations):
        texts = [(equations, "")]
    else:
        texts = read_equations(Path(equations))
    if not texts:
        raise InputError("There is no equation. Write one on each line, as 'A + 2 B -> C'.")
    return texts


def read_equations(path: Path) -> list[tuple[str, str]]:
    """Return each equation of a file with its location; blank lines and comments are skipped."""
    try:
        lines = read_text(path).split("\n")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    texts = (re.sub(r"(^|\s)[#!].*", "", line).strip() for line in lines)
    return [(text, f"{path}, line {n}: ") for n, text in enumerate(texts, start=1) if text]


def parse_balanced_terms(equation: str, registry: SpeciesRegistry) -> list[BalancedTerm]:
    """Return each term of an equation.

    Where a term has several interpretations, the one that balances is used.
    Isomers are never chosen between.
    """
    for _, segment in _split_equation(equation)[: MAX_TERMS + 1]:
        _add_measured(segment, registry)
    terms = [
        (sign * amount, text, interpretations)
        for sign, segment in _split_equation(equation)
        for amount, text, interpretations in _parse_terms(segment, registry)
    ]
    # Among formulas, CO is a formula. It can be a SMILES only where no term says otherwise.
    kinds = {
        (bool(parse_formula(text)), bool(registry.find_by_structure(text))) for _, text, _ in terms
    }
    if (True, False) in kinds and (False, True) not in kinds:
        terms = [
            (n, text, registry.list_interpretations(text, formula_first=True))
            for n, text, _ in terms
        ]
        for _, text, interpretations in terms:
            if not interpretations:
                raise registry.create_missing_error(text)
    if (
        len(terms) > MAX_TERMS
        or prod(len(interpretations) for _, _, interpretations in terms) > _MAX_INTERPRETATION_COUNT
    ):
        raise InputError(f"The equation has too many terms; the limit is {MAX_TERMS}. Split it.")

    amounts = [amount for amount, _, _ in terms]
    choices = list(product(*(interpretations for _, _, interpretations in terms)))
    balanced = [choice for choice in choices if not _compute_imbalance(amounts, choice, registry)]
    if not balanced:
        imbalance = _compute_imbalance(amounts, choices[0], registry)
        parts = ", ".join(f"{float(count):+g} {symbol}" for symbol, count in imbalance.items())
        raise InputError(f"The equation does not balance: the products have {parts}. Correct it.")
    resolved_terms = []
    for index, (amount, text, _) in enumerate(terms):
        keys = list(dict.fromkeys(key for choice in balanced for key in choice[index]))
        if len(keys) > 1:
            raise registry.create_ambiguity_error(text, keys)
        resolved_terms.append(BalancedTerm(keys[0], amount, text))
    return resolved_terms


def resolve_stoichiometry(
    equation: str, registry: SpeciesRegistry, temperature: float
) -> dict[Estimate, Fraction]:
    """Return the species of an equation, all under one correction, with their amounts."""
    terms = parse_balanced_terms(equation, registry)
    texts = {term.key: {other.text for other in terms if other.key == term.key} for term in terms}
    keys = [key for key in texts if not registry.is_measurement_only(key)] or list(texts)
    by_level = {
        key: {_get_base_correction(correction): correction for correction in registry.species[key]}
        for key in keys
    }
    first, *others = by_level.values()
    common_bases = [base for base in first if all(base in other for other in others)]
    if not common_bases:
        estimates = (estimate for key in keys for estimate in registry.species[key].values())
        level_summary = "; ".join(
            f"{estimate.name} is at {estimate.level}" for estimate in estimates
        )
        raise InputError(
            f"The levels are mixed, so their errors do not cancel: {level_summary}. Use one level."
        )
    # A job that supplies another's frequencies yields to that job's better energy.
    first_estimates = registry.species[keys[0]]
    common_bases = [
        base for base in common_bases if not first_estimates[first[base]].sample.lends_frequencies
    ] or common_bases
    if len(common_bases) > 1:
        levels = " and ".join(first_estimates[first[base]].level for base in common_bases)
        raise InputError(
            f"All species are there at several levels: {levels}. Give the jobs of one, or choose "
            "it with --where, --level or --model."
        )
    stoichiometry: dict[Estimate, Fraction] = {}
    for key, amount, text in terms:
        estimate = registry.get_estimate(key)
        if key in by_level:
            correction, is_compared = by_level[key][common_bases[0]], len(texts[key]) > 1
            estimate = registry.select_conformer(key, correction, text, is_compared)
        estimate.check_temperature(temperature)
        stoichiometry[estimate] = stoichiometry.get(estimate, Fraction(0)) + amount
    if not any(stoichiometry.values()) and any(len(names) > 1 for names in texts.values()):
        raise InputError(
            f"Both sides are the same: {', '.join(estimate.name for estimate in stoichiometry)}. "
            "To compare conformers, give each input its own name, and write those names."
        )
    return stoichiometry


def _get_base_correction(correction: SpeciesCorrection) -> SpeciesCorrection:
    """Return the bundled correction whose level an estimate shares, or else `correction`."""
    is_estimated = isinstance(correction, EstimatedCorrection) and correction.recipe.job_quantity
    return (find_default_correction(correction.level) if is_estimated else None) or correction


def parse_smiles_amounts(text: str) -> list[tuple[float, str]]:
    """Return the signed amount of each SMILES in an equation; a lone SMILES is one product."""
    amounts = []
    for sign, segment in _split_equation(text) if _ARROW.search(text) else [(1, text)]:
        for part in _TIGHT_PLUS.split(segment):
            amount_match = _AMOUNT.fullmatch(part)
            amounts.append(
                (sign * float(_parse_amount(amount_match[1])), amount_match[2])
                if amount_match
                else (sign, part)
            )
    return amounts


def _split_equation(equation: str) -> list[tuple[int, str]]:
    """Return the text between the spaced plus signs, with -1 for the left side."""
    if len(equation) > MAX_LENGTH:
        raise InputError(f"The equation has more than {MAX_LENGTH:,} characters. Shorten it.")
    sides = _ARROW.split(equation)
    if len(sides) == 1 and equation.count("=") == 1:
        sides = equation.split("=")
    if len(sides) != 2 or not all(side.strip() for side in sides):
        raise InputError("This is neither an equation nor a file. Write it as 'A + 2 B -> C'.")
    signed = zip((-1, 1), sides, strict=True)
    return [
        (sign, segment.strip()) for sign, side in signed for segment in re.split(r"\s\+\s", side)
    ]


def _parse_amount(text: str) -> Fraction:
    return Fraction(text.replace(",", ".").replace("½", "1/2"))


def _add_measured(segment: str, registry: SpeciesRegistry) -> None:
    """Substitute a measurement for each term that no input has."""
    for part in (
        [segment] if _parse_term(segment, registry) else _TIGHT_PLUS.split(segment)[:MAX_TERMS]
    ):
        amount_match = None if registry.list_interpretations(part) else _AMOUNT.fullmatch(part)
        if not registry.list_interpretations(
            text := amount_match[2] if amount_match else part, formula_first=True
        ):
            registry.add_measured(text)


def _parse_terms(segment: str, registry: SpeciesRegistry) -> list[_ParsedTerm]:
    if term := _parse_term(segment, registry):
        return [term]
    terms = []
    for part in _TIGHT_PLUS.split(segment):
        if (term := _parse_term(part, registry)) is None:
            amount_match = _AMOUNT.fullmatch(part)
            is_refused = any(refusal.sample.name == part for refusal in registry.refusals)
            raise registry.create_missing_error(
                amount_match[2] if amount_match and not is_refused else part
            )
        terms.append(term)
    return terms


def _parse_term(text: str, registry: SpeciesRegistry) -> _ParsedTerm | None:
    """Parse a species with its amount; a name may itself start with a digit."""
    if interpretations := registry.list_interpretations(text):
        return Fraction(1), text, interpretations
    amount_match = _AMOUNT.fullmatch(text)
    if amount_match and (interpretations := registry.list_interpretations(amount_match[2])):
        return _parse_amount(amount_match[1]), amount_match[2], interpretations
    return None


def _compute_imbalance(
    amounts: list[Fraction], choice: tuple[list[Identity], ...], registry: SpeciesRegistry
) -> dict[str, Fraction]:
    totals: dict[str, Fraction] = {}
    for amount, (key, *_) in zip(amounts, choice, strict=True):
        for symbol, count in {**registry.get_composition(key), "charge": key.charge}.items():
            totals[symbol] = totals.get(symbol, Fraction(0)) + amount * count
    return {symbol: total for symbol, total in totals.items() if total}
