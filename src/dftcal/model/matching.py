"""Selecting the correction for a sample."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from itertools import islice

import numpy as np

from dftcal.core.errors import ModelError, Reason
from dftcal.core.level import CUSTOM_BASIS, Level
from dftcal.core.level_traits import BasisSize, classify_level
from dftcal.core.sample import Sample
from dftcal.fragments.counts import count_fragments
from dftcal.model.correction import Correction, FragmentCorrection, SpeciesCorrection
from dftcal.model.store import load_bundled_correction, load_bundled_metadata
from dftcal.model.user_models import load_user_models
from dftcal.readers.tables.columns import is_compatible_level
from dftcal.thermo.measured import iter_measured
from dftcal.thermo.reference_gases import find_reference_phase

_MAX_COMPARED_SPECIES = 100
_parse_level = cache(Level.parse)


def select_job_correction(
    level: Level | None,
    corrections: Sequence[SpeciesCorrection],
    multiplicity: int = 2,
    elements: Collection[str] = (),
) -> SpeciesCorrection:
    """Return the member of `corrections` for a job's level or, if it is empty, the default."""
    if level is None:
        raise ModelError(
            "The file does not say its level of theory. Store it in the file as 'level'."
        )
    matches = [
        correction
        for state_level in level.list_equivalent_levels(multiplicity)
        for correction in corrections
        if correction.covers(state_level)
    ]
    if match := next(
        (correction for correction in matches if correction.recipe.job_quantity), None
    ):
        return match
    if corrections and (nearest := (matches or corrections)[0]).recipe.job_quantity is None:
        raise ModelError(
            f"The correction {nearest.name} serves tables only, because the energy convention "
            "that turns a job into its raw values is not known. Leave out --model, or give a table."
        )
    if corrections:
        raise ModelError(
            f"The job is at {level}, but the correction {nearest.name} is for {nearest.level}, and "
            "is never applied to another level. Leave out --model, or name one for this level."
        )
    if match := find_default_correction(level, multiplicity, elements):
        return match
    raise ModelError(f"There is no correction for {level}.").set_reason(Reason.UNKNOWN_LEVEL)


def find_default_correction(
    level: Level | None, multiplicity: int = 2, elements: Collection[str] = ()
) -> SpeciesCorrection | None:
    """Return the preferred correction for a level's jobs that has `elements`, else the first."""
    candidates = rank_defaults(level, multiplicity) if level else []
    suitable = (
        correction
        for correction in candidates
        if correction.card.training.elements.keys() >= set(elements)
    )
    return next(suitable, candidates[0] if candidates else None)


def rank_defaults(level: Level, multiplicity: int = 2) -> list[FragmentCorrection]:
    """Return the user's newest calibration and the bundled correction, the narrower first."""
    states = level.list_equivalent_levels(multiplicity)
    user_models = (
        correction
        for correction in load_user_models()
        if correction.recipe.job_quantity and any(map(correction.covers, states))
    )
    name = _index_bundled_levels().get(level)
    candidates = [*islice(user_models, 1), *([load_bundled_correction(name)] if name else [])]
    return candidates[::-1] if len(candidates) == 2 and _is_wider(*candidates) else candidates


@lru_cache(maxsize=64)
def _is_wider(first: FragmentCorrection, second: FragmentCorrection) -> bool:
    """Compare the geometric mean of two corrections' half-widths, over measured molecules.

    One choice then holds for a whole level, so that errors still cancel in a reaction.
    """
    elements = first.card.training.elements.keys() & second.card.training.elements.keys()
    species = [
        entry.species
        for entry in iter_measured()
        if entry.is_screened
        and not entry.species.charge
        and set(entry.species.composition) <= elements
    ]
    species = species[:: 1 + len(species) // _MAX_COMPARED_SPECIES]
    counts = count_fragments(species, detailed=True)
    ratios = first.predict(species, counts).scales / second.predict(species, counts).scales
    return bool(np.log(ratios[np.isfinite(ratios)]).sum() > 0)


def find_common_defaults(samples: Iterable[Sample]) -> list[SpeciesCorrection]:
    """Return one correction for each level, if its species would otherwise be split between two.

    Species that are to be combined need one correction. The list is empty if the defaults already
    give that, or if some sample has none.
    """
    elements: dict[Level | None, set[str]] = {}
    for sample in samples:
        if sample.species and not sample.lends_frequencies:
            level = sample.job.level if sample.job else None
            symbols = () if find_reference_phase(sample.species) else sample.species.composition
            elements.setdefault(level, set()).update(symbols)
    common = {
        level: find_default_correction(level, 2, symbols) for level, symbols in elements.items()
    }
    is_split = any(
        correction is not find_default_correction(level) for level, correction in common.items()
    )
    return list(filter(None, common.values())) if is_split and all(common.values()) else []


def _find_user_model_for_row(row: Sample) -> SpeciesCorrection | None:
    """Return the user's newest calibration for the exact level and quantity that a row states."""
    if row.partial_level or not row.stated_level:
        return None
    return _find_user_model_for_table(
        row.table or row, row.stated_level, row.quantity or "formation-enthalpy"
    )


@lru_cache(maxsize=64)
def _find_user_model_for_table(
    _table: object, stated_level: str, quantity: str
) -> SpeciesCorrection | None:
    """Search the user's directory. `_table` is a cache key, so that it runs once per table."""
    level = _parse_level(stated_level)
    return next(
        (
            model
            for model in load_user_models()
            if model.covers(level) and model.recipe.quantity == quantity
        ),
        None,
    )


def describe_nearest_level(level: Level | None) -> str:
    """Say how the nearest bundled level of the same functional differs, if there is one."""
    if level is None or level in _index_bundled_levels() or level.basis == CUSTOM_BASIS:
        return ""
    if classify_level(level).basis_size is BasisSize.PLANE_WAVE:
        return ""
    candidates = [
        other for other in _index_bundled_levels() if other.functional == level.functional
    ]
    candidates.sort(
        key=lambda other: (
            other.settings != level.settings,
            other.basis != level.basis,
            len(_describe_differences(level, other)),
        )
    )
    return "".join(
        f"The correction for {other} differs in {_describe_differences(level, other)}."
        for other in candidates[:1]
    )


def needs_estimate(sample: Sample) -> bool:
    """Say whether a sample has a level or quantity that no correction serves by default."""
    job = sample.job
    if not (sample.species and (job.level if job else sample.stated_level or sample.quantity)):
        return False
    elements = sample.species.composition
    correction = (
        find_default_correction(job.level, job.multiplicity, elements)
        if job
        else _find_user_model_for_row(sample)
    )
    if correction is None:
        return True
    training_elements = correction.card.training.elements
    return not (elements.keys() <= training_elements.keys() or find_reference_phase(sample.species))


def can_correct_row(correction: Correction, row: Sample) -> bool:
    """Say whether the level that `row` states, if any, is compatible with `correction`."""
    if not (row.stated_level and correction.level):
        return True
    level = _parse_level(row.stated_level)
    return (
        is_compatible_level(level, correction.level)
        if row.partial_level
        else correction.covers(level)
    )


def build_level_mismatch_error(correction: Correction, row: Sample) -> ModelError:
    """Return the error for a row that a correction does not serve."""
    return ModelError(
        f"The row is at {row.level}, but the correction {correction.name} is for "
        f"{correction.level}, and is never applied to another level. Name one for this level "
        "with --model or, if the column does not state a level of theory, rename it."
    )


def select_row_correction(
    row: Sample, corrections: Sequence[SpeciesCorrection]
) -> SpeciesCorrection:
    """Return the member of `corrections` for a table's row, which may name its level."""
    if not corrections and (user_model := _find_user_model_for_row(row)):
        return user_model
    if not corrections:
        raise ModelError(
            "A table needs --model (`dftcal models` lists them), or else --level and --quantity to "
            "say what its values are."
        )
    matches = [correction for correction in corrections if can_correct_row(correction, row)]
    matches = [
        correction for correction in matches if row.stated_level and correction.level
    ] or matches
    if not matches:
        raise build_level_mismatch_error(corrections[0], row)
    if len(matches) > 1:
        raise ModelError("Several corrections could serve the row. Give one, or a 'level' column.")
    if row.quantity not in ("", quantity := matches[0].recipe.quantity):
        raise ModelError(
            f"The column holds the {row.quantity} from `dftcal read`, but the correction "
            f"{matches[0].name} takes the {quantity}. Give the output files themselves."
        )
    return matches[0]


@cache
def _index_bundled_levels() -> dict[Level, str]:
    records = [metadata for metadata in load_bundled_metadata() if metadata.recipe.job_quantity]
    return {Level.parse(metadata.level): metadata.name for metadata in records}


def _describe_differences(level: Level, other: Level) -> str:
    parts = {
        "dispersion": level.method != other.method,
        "basis": Level("", level.basis) != Level("", other.basis),
        "settings": level.settings != other.settings,
        "the geometry's level": level.geometry != other.geometry,
    }
    *others, final = [name for name, differs in parts.items() if differs]
    return f"{', '.join(others)} and {final}" if others else final
