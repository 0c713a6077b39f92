"""From an equation, or from a saddle point alone, to the jobs of an elementary reaction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from dftcal.chemistry.equations import parse_balanced_terms
from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.level import RESTRICTED_OPEN, Level
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.inputs.names import get_short_name
from dftcal.kinetics.saddles import Saddle, Side, can_couple
from dftcal.thermo.atoms import FREE_ATOMS
from dftcal.thermo.measured import iter_measured

SideKeys = tuple[list[Identity], list[Identity]]


class ElementaryStep(NamedTuple):
    """An elementary reaction: its two sides, and its saddle points, each with its bonds."""

    reactants: list[Estimate]
    products: list[Estimate]
    saddles: list[tuple[Saddle, list[tuple[int, int]]]]
    notes: list[str]


def find_requested_steps(
    texts: list[tuple[str, str]], saddles: list[Saddle], registry: SpeciesRegistry
) -> list[tuple[str, ElementaryStep | str]]:
    """Return each equation of `texts` with its step, or with the cause of its refusal."""
    steps: list[tuple[str, ElementaryStep | str]] = []
    for text, origin in texts:
        try:
            steps.append(
                (text, build_elementary_step(parse_sides(text, registry), saddles, registry))
            )
        except InputError as error:
            steps.append((text, f"{origin}{error}"))
    return steps


def find_all_steps(
    saddles: list[Saddle], registry: SpeciesRegistry
) -> list[tuple[str, ElementaryStep | str]]:
    """Return each reaction of `saddles` with its step, or with the cause of its refusal."""
    if not saddles:
        raise InputError(
            "There is no finished saddle point among the inputs. Give its frequency job."
        )
    steps: dict[object, tuple[str, ElementaryStep | str]] = {}
    for saddle in (candidate for candidate in saddles if not candidate.sample.lends_frequencies):
        text = get_short_name(saddle.sample)
        try:
            keys = infer_sides(saddle, registry)
            text = " -> ".join(
                " + ".join(registry.get_estimate(key).species.smiles for key in side)
                for side in keys
            )
            if (pair := frozenset(tuple(sorted(side)) for side in keys)) not in steps:
                steps[pair] = text, build_elementary_step(keys, saddles, registry)
        except InputError as error:
            steps[saddle] = (
                text,
                f"{saddle.sample.origin}: {str(error).removeprefix(f'{saddle.sample.origin}: ')}",
            )
    return list(steps.values())


def parse_sides(equation: str, registry: SpeciesRegistry) -> SideKeys:
    """Return the molecules on each side of an equation, each as often as it is there."""
    terms = parse_balanced_terms(equation, registry)
    if any(amount.denominator != 1 or abs(amount) > 4 for _, amount, _ in terms):
        raise InputError("An elementary reaction has whole molecules. Write it without fractions.")
    reactants, products = (
        [key for key, n, _ in terms for _ in range(int(sign * n))] for sign in (-1, 1)
    )
    if len(reactants) > 2:
        raise InputError(
            "A rate is for one or two reactants. A third body is a pressure dependence, which "
            "dftcal leaves out."
        )
    return reactants, products


def infer_sides(saddle: Saddle, registry: SpeciesRegistry) -> SideKeys:
    """Return the molecules that a saddle point joins, exothermic unless termolecular."""
    saddle.check()

    def get_sort_key(keys: list[Identity]) -> tuple[bool, float]:
        return len(keys) > 2, -sum(registry.get_estimate(key).corrected for key in keys)

    for include_measured in (False, True):
        for pair in saddle.candidate_sides:
            for skeleton in {*pair[0], *pair[1]} if include_measured else ():
                for smiles in _index_measured_smiles().get(skeleton, ()):
                    registry.add_measured(smiles)
            first, second = (next(_iter_candidates(saddle, side, registry), None) for side in pair)
            if first and second:
                return (
                    (first, second)
                    if get_sort_key(first) <= get_sort_key(second)
                    else (second, first)
                )
    raise InputError(f"Its imaginary mode {saddle.describe()}. Give the jobs of those molecules.")


@cache
def _index_measured_smiles() -> dict[str, list[str]]:
    smiles_by_skeleton: dict[str, list[str]] = {}
    for record in iter_measured():
        smiles_by_skeleton.setdefault(compute_identity(record.species).skeleton, []).append(
            record.species.smiles
        )
    return smiles_by_skeleton | {f"[1{symbol}]": [f"[{symbol}]"] for symbol in FREE_ATOMS}


def _iter_candidates(
    saddle: Saddle, side: Side, registry: SpeciesRegistry
) -> Iterator[list[Identity]]:
    ranked = sorted(registry.species, key=lambda key: registry.get_estimate(key).corrected)
    for keys in product(
        *([key for key in ranked if key.skeleton == skeleton] for skeleton in side)
    ):
        if can_couple(saddle.job, [registry.get_estimate(key).species for key in keys]):
            yield list(keys)


def build_elementary_step(
    keys: SideKeys, saddles: Sequence[Saddle], registry: SpeciesRegistry
) -> ElementaryStep:
    """Find the saddle points between two sides, and those molecules' jobs at the same level."""
    atoms = sorted(s for key in keys[0] for s in registry.get_composition(key).elements())
    isomers = [saddle for saddle in saddles if _list_symbols(saddle) == atoms]
    if not isomers:
        refused = [
            refusal
            for refusal in registry.refusals
            if refusal.sample.job and refusal.sample.job.kind == "saddle point"
        ]
        raise InputError(
            "No saddle point among the inputs has these atoms. Give its frequency job. A reaction "
            "without a barrier is out of dftcal's scope."
            + "".join(f" {refusal}" for refusal in refused[:1])
        )
    matches, faults = [], []
    # A job that supplies another's frequencies yields to that job's better energy.
    for saddle in sorted(
        isomers, key=lambda saddle: (saddle.sample.lends_frequencies, saddle.job.energy or 0)
    ):
        try:
            bonds = _find_bonds(saddle, keys, registry)
            members = [_select_estimates(side, saddle, registry) for side in keys]
            if not any(all(map(has_job, side)) for side in members):
                raise InputError(
                    "Neither side has a frequency job for each of its molecules. Add them."
                )
            matches.append((saddle, bonds, members))
        except InputError as error:
            faults.append(f"{saddle.sample.origin}: {error}")
    if not matches:
        raise InputError(" ".join(faults[:3]))
    first, _, (reactants, products) = matches[0]
    step = ElementaryStep(reactants, products, [], [])
    for saddle, bonds, _ in (
        match
        for match in matches
        if match[0].sample.lends_frequencies <= first.sample.lends_frequencies
    ):
        if not _is_same_level(saddle.job.level, first.job.level):
            raise InputError(
                f"The reaction is there at both {first.job.level} and {saddle.job.level}. Give the "
                "jobs of one level."
            )
        if not any(saddle.is_copy_of(other) for other, _ in step.saddles):
            step.saddles.append((saddle, bonds))
    if any(
        sum(other[:3] == key[:3] for other in registry.species) > 1 for key in (*keys[0], *keys[1])
    ):
        step.notes.append(
            "A mode does not tell stereoisomers apart, so check that these are the ones."
        )
    return step


def has_job(estimate: Estimate) -> bool:
    """Return whether a species has a user's job with an energy and frequencies."""
    return bool(
        (job := estimate.sample.job) and job.energy is not None and job.frequencies is not None
    )


def _list_symbols(saddle: Saddle) -> list[str]:
    return sorted(SYMBOLS[number] for number in saddle.job.numbers)


def _find_bonds(saddle: Saddle, keys: SideKeys, registry: SpeciesRegistry) -> list[tuple[int, int]]:
    saddle.check()
    first, second = (tuple(sorted(key.skeleton for key in side)) for side in keys)
    if (bonds := saddle.find_bonds_between(first, second)) is None:
        raise InputError(f"This is another reaction's saddle point: its mode {saddle.describe()}.")
    if not all(
        can_couple(saddle.job, [registry.get_estimate(key).species for key in side])
        for side in keys
    ):
        raise InputError(
            f"Its charge {saddle.job.charge} and multiplicity {saddle.job.multiplicity} are not "
            "those of both sides. A reaction that changes spin is out of dftcal's scope."
        )
    return bonds


def _select_estimates(
    keys: list[Identity], saddle: Saddle, registry: SpeciesRegistry
) -> list[Estimate]:
    members = []
    for key in keys:
        estimates = [
            registry.get_with_vibrations(key, correction) for correction in registry.species[key]
        ]
        at_level = [estimate for estimate in estimates if _is_at_level(estimate, saddle.job.level)]
        if not at_level:
            raise InputError(
                f"The levels are mixed: it is at {saddle.job.level}, but {estimates[0].name} is at "
                f"{estimates[0].level}. Use one level."
            )
        if at_level[0].gas is None:
            raise InputError(f"{at_level[0].name} has no frequencies. Give its frequency job.")
        members.append(at_level[0])
    return members


def _is_at_level(estimate: Estimate, level: Level | None) -> bool:
    if (job := estimate.sample.job) is None:
        return bool(estimate.measured)
    if len(job.numbers) == 1 and job.level and level:  # an atom has no geometry to optimise
        return _is_same_level(replace(job.level, geometry=None), replace(level, geometry=None))
    return _is_same_level(job.level, level)


def _is_same_level(first: Level | None, second: Level | None) -> bool:
    def normalize_level(level: Level) -> Level:
        settings = tuple(set(level.settings) - {RESTRICTED_OPEN})
        return Level(
            level.method, level.basis, settings, level.geometry and normalize_level(level.geometry)
        )

    return bool(
        first and second and normalize_level(first).merge_potentials(normalize_level(second))
    )
