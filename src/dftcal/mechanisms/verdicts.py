"""The result of auditing each entry: its finding, and whether it may be repaired."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dftcal.core.species import Species
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.mechanisms.comparison import (
    Finding,
    Reference,
    contains_standard_temperature,
    evaluate_entry,
)
from dftcal.mechanisms.plausibility import find_alternative
from dftcal.mechanisms.records import Entry
from dftcal.mechanisms.repairs import Repair, plan_repair
from dftcal.mechanisms.structures import Assignment


class Verdict(NamedTuple):
    """One audited entry.

    Attributes
    ----------
    repair
        What an update does to it, unless species are named.
    ambiguity
        Why its identity is uncertain, if it is.
    remark
        What a user must know beside the finding, such as why there is no repair.
    """

    entry: Entry
    finding: Finding | None
    reference: Reference | None
    repair: Repair | None = None
    ambiguity: str = ""
    remark: str = ""


def assess_entries(
    entries: Sequence[Entry],
    assignments: Sequence[Assignment],
    references: Mapping[Identity, Reference],
) -> list[Verdict]:
    """Compare each entry with the reference of its structure, and plan its repair."""
    verdicts = []
    confirmed = set()
    for entry, (structure, ambiguity, _, is_other_state) in zip(entries, assignments, strict=True):
        key = compute_identity(structure) if isinstance(structure, Species) else None
        reference = references.get(key) if key else None
        finding = evaluate_entry(entry, reference, not is_other_state) if entry.thermo else None
        if key and reference and finding and finding.scores[0] <= 1 and not ambiguity:
            confirmed.add(key)
        verdicts.append(Verdict(entry, finding, reference, ambiguity=ambiguity))
    return [
        _add_repair(verdict, assignment, confirmed)
        for verdict, assignment in zip(verdicts, assignments, strict=True)
    ]


def _add_repair(verdict: Verdict, assignment: Assignment, confirmed: set[Identity]) -> Verdict:
    entry, finding, reference, _, ambiguity, _ = verdict
    if finding is None:
        return verdict
    species = assignment.structure
    if reference and isinstance(species, Species) and not ambiguity:
        ambiguity = find_alternative(species, assignment.is_spelled, finding, reference, confirmed)
    is_certain = reference is not None and not ambiguity
    # A jump of a condensed species may be a phase transition, and its Cp has other limits.
    is_refittable = is_certain or not (
        assignment.is_other_state
        or entry.is_repeated
        or entry.condensed_phase
        or (finding.range_faults and isinstance(species, str))
    )
    repair = (
        plan_repair(entry, finding, reference if is_certain else None) if is_refittable else None
    )
    is_outlier = finding.scores.max() > 1
    remark = ""
    if entry.is_repeated or (ambiguity and is_outlier):
        remark = f"No value is replaced, since {ambiguity}."
    elif reference and not contains_standard_temperature(entry):
        remark = "Its range does not reach 298.15 K, so H and S are not judged."
    elif reference and not repair and reference.find_errors(finding).any():
        remark = "Our value cannot be written in its thermo model, so --update leaves it."
    elif is_outlier and not repair:
        remark = "Our value is too uncertain, so --update leaves it unless --species names it."
    elif finding.faults and not repair:
        remark = "It cannot be refitted from its own values, so --update leaves it."
    return verdict._replace(repair=repair, ambiguity=ambiguity, remark=remark)
