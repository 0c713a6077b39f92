"""Slab jobs with their labels, and the choice of each adsorbate job's clean slab."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from dftcal.core.calculation import Calculation, Floats
from dftcal.core.elements import NUMBERS, SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.sample import Sample
from dftcal.core.units import ELECTRONVOLT, HARTREE
from dftcal.readers.ase.atoms import PROGRAM
from dftcal.readers.ase.keys import count_valence_electrons
from dftcal.surfaces.adsorbates import MIN_REACTION_MODE
from dftcal.surfaces.geometry import (
    SlabFrame,
    SlabMatch,
    build_frame,
    find_outer_elements,
    have_same_cell,
    match_slab,
)
from dftcal.surfaces.labels import (
    SlabLabels,
    format_formula,
    match_spelling,
    parse_composition,
    parse_labels,
    reduce_composition,
)
from dftcal.surfaces.levels import are_compatible

#: Two runs of one slab agree within this, in kJ/mol.
SAME_ENERGY = 0.02 * ELECTRONVOLT
# A slab that fits a job worse than another does, by this much in Å, is another structure.
_DISPLACEMENT_MARGIN = 0.5
_MAX_FORMULA_UNIT = 7  # atoms, as in Fe3O4
_STRUCTURE_KEYS = ("supercell", "layers", "phase", "termination")


@dataclass(eq=False)
class SlabJob:
    """A job with a slab, clean or covered. The `energy` is in kJ/mol."""

    sample: Sample
    calculation: Calculation
    energy: float
    frequencies: Floats | None
    composition: Counter[str]
    frame: SlabFrame
    keys: dict[str, str]
    labels: SlabLabels

    @classmethod
    def from_sample(cls, sample: Sample, adsorbable: Set[str]) -> "SlabJob":
        """Return the record of a sample whose job has a slab and an energy."""
        calculation = sample.job
        assert calculation
        assert calculation.slab
        slab, energy = calculation.slab, (calculation.energy or 0.0) * HARTREE
        composition, keys = Counter(SYMBOLS[number] for number in slab.numbers), dict(slab.metadata)
        labels = parse_labels(sample, keys, composition, adsorbable)
        has_reaction_mode = (
            slab.frequencies is not None and (slab.frequencies < -MIN_REACTION_MODE).any()
        )
        if calculation.kind == "saddle point" or (has_reaction_mode and labels.claim):
            labels = labels._replace(is_saddle=True)  # its name may be the reactant's alone
        frame = build_frame(slab)
        return cls(sample, calculation, energy, slab.frequencies, composition, frame, keys, labels)

    @property
    def origin(self) -> str:
        """Where the job is from, for messages."""
        return format_origin(self.sample)


def format_origin(sample: Sample) -> str:
    """Return a job's file, with its row or its name where the file may hold several."""
    if sample.job and sample.job.labels:
        return f"{sample.origin}, id {sample.job.labels['id']} ({sample.job.labels['formula']})"
    is_frame = sample.job and (sample.job.name or re.search(r":\d+$", sample.name))
    is_ase_file = sample.path and sample.job and sample.job.program == PROGRAM
    return f"{sample.origin} ({sample.name})" if is_ase_file and is_frame else sample.origin


def is_clean(job: SlabJob, others: Sequence[SlabJob], adsorbable: Set[str]) -> bool:
    """Return whether a job is certainly a clean slab, by its name or by its composition."""
    labels = job.labels
    if labels.claim or labels.is_saddle:
        return False
    if labels.is_clean or not job.composition.keys() & adsorbable:
        return True
    unit = reduce_composition(job.composition)
    is_stoichiometric = unit != job.composition and unit.total() <= _MAX_FORMULA_UNIT
    if is_stoichiometric and not find_outer_elements(job.frame, adsorbable):
        return True
    return labels.mentions_slab and not any(_contains(job, other, adsorbable) for other in others)


def find_clean_slab(
    job: SlabJob, others: Sequence[SlabJob], clean_slabs: Set[SlabJob], adsorbable: Set[str]
) -> tuple[list[SlabJob], SlabMatch]:
    """Return the runs of a job's clean slab, the lowest first, and how that lies in the job.

    Raises
    ------
    InputError
        If no slab fits, or several that differ in structure or energy.
    """
    contained = [other for other in others if _contains(job, other, adsorbable)]
    candidates = _select_by_name(job, contained, clean_slabs, adsorbable)
    conflicts = {slab: _describe_conflict(job, slab) for slab in candidates}
    # Where a key names the slab of both jobs, its anions may have moved to other sites.
    mobile = {NUMBERS[symbol] for symbol in adsorbable}
    matches = {
        slab: match_slab(
            slab.frame, job.frame, mobile if job.labels.surface and slab.labels.surface else {1}
        )
        for slab in candidates
        if not conflicts[slab]
    }
    if not matches:
        raise InputError(conflicts[candidates[0]])
    fits = {slab: match for slab, match in matches.items() if match}
    if not fits:
        raise InputError(
            f"No clean slab has this job's structure. {next(iter(matches)).origin} has its cell "
            "and composition, but with atoms at other sites. Give the clean slab of this job."
        )
    runs = [
        slab
        for slab, match in fits.items()
        if match.displacement - _DISPLACEMENT_MARGIN
        <= min(m.displacement for s, m in fits.items() if s.composition == slab.composition)
    ]
    runs.sort(key=lambda slab: slab.energy)
    lowest, highest = runs[0], runs[-1]
    if other := next((slab for slab in runs if slab.composition != lowest.composition), None):
        raise InputError(
            f"Both {lowest.origin} and {other.origin} could be its clean slab. Put the "
            "adsorbate's formula in the job's name, or in its key 'species'."
        )
    if highest.energy - lowest.energy > SAME_ENERGY:
        raise InputError(
            f"Both {lowest.origin} and {highest.origin} could be its clean slab, and they differ "
            f"by {(highest.energy - lowest.energy) / ELECTRONVOLT:.2f} eV. Give only one."
        )
    return runs, fits[lowest]


def _contains(job: SlabJob, slab: SlabJob, adsorbable: Set[str]) -> bool:
    """Return whether a job has the cell and atoms of a slab, and further `adsorbable` atoms."""
    return (
        len(slab.frame.numbers) < len(job.frame.numbers)
        and have_same_cell(job.frame, slab.frame)
        and slab.composition < job.composition
        and (job.composition - slab.composition).keys() <= adsorbable
    )


def _select_by_name(
    job: SlabJob, candidates: list[SlabJob], clean_slabs: Set[SlabJob], adsorbable: Set[str]
) -> list[SlabJob]:
    """Return the candidates that leave the adsorbate which the job is named after."""
    labels, clean = job.labels, [slab for slab in candidates if slab in clean_slabs]
    # A hydroxylated, doped or defective slab is known by the jobs that name their adsorbate on it.
    possible = [
        slab
        for slab in candidates
        if not slab.labels.is_saddle
        and (
            slab.labels.mentions_slab
            or not (slab.labels.claim or any(_contains(slab, other, adsorbable) for other in clean))
        )
    ]
    spelled = [parse_composition(spelling) for spelling in labels.spellings]
    exact = [slab for slab in candidates if job.composition - slab.composition in spelled]
    for selected in (
        [slab for slab in clean if slab in exact],
        [
            slab
            for slab in clean
            if match_spelling(labels.spellings, job.composition - slab.composition)
        ],
        [slab for slab in possible if slab in exact and labels.claim],
    ):
        if selected:
            return selected
    if clean and (labels.is_saddle or not labels.claim):
        return clean
    if clean:
        raise InputError(
            f"The job is named {labels.claim}, but differs from the clean slab {clean[0].origin} "
            f"by {format_formula(job.composition - clean[0].composition)}. Give its own clean "
            "slab, or name it after all its adsorbed atoms."
        )
    raise InputError(
        f"No clean slab has the cell and the slab atoms of this {format_formula(job.composition)}. "
        "Give that slab. If it is among the inputs, put 'clean' in its name."
    )


def _describe_conflict(job: SlabJob, slab: SlabJob) -> str:
    """Say which setting or key keeps a slab from being a job's reference; empty if none does."""
    prefix, calculations = f"its clean slab {slab.origin}", (job.calculation, slab.calculation)
    levels = [calculation.level or calculation.partial_level for calculation in calculations]
    is_partial = bool(job.calculation.partial_level) != bool(slab.calculation.partial_level)
    if levels[0] and levels[1] and not are_compatible(levels[0], levels[1], is_partial):
        return f"The job is at {levels[0]}, but {prefix} is at {levels[1]}. Run both at one level."
    if (job.calculation.level is None) != (slab.calculation.level is None):
        return f"Only one of the job and {prefix} states its level. Give the other's with --level."
    pairs = {key: (job.keys.get(key), slab.keys.get(key)) for key in _STRUCTURE_KEYS}
    pairs["facet"] = job.labels.facet, slab.labels.facet
    pairs["surface"] = job.labels.surface, slab.labels.surface
    pairs["k-points"] = _format_mesh(job), _format_mesh(slab)
    for key, (expected, actual) in pairs.items():
        if expected and actual and expected.casefold() != actual.casefold():
            return (
                f"The job has {key} {expected}, but {prefix} has {actual}. Give the matching slab."
            )
    added = (job.composition - slab.composition).elements()
    valence = count_valence_electrons(NUMBERS[symbol] for symbol in added)
    counts = [slab_job.keys.get("nelect", "") for slab_job in (job, slab)]
    if valence and all(map(str.isdecimal, counts)) and int(counts[0]) - int(counts[1]) != valence:
        return f"The job's electron count shows another charge than that of {prefix}."
    return ""


def _format_mesh(job: SlabJob) -> str:
    """Return a k-point mesh as ``4x4x1``, or an empty string if the job states none."""
    text = job.keys.get("kpts", "")
    counts = [] if "." in text else re.findall(r"\d+", text)
    return "x".join([*counts, "1"][:3]) if len(counts) in (2, 3) else ""
