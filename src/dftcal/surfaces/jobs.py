"""Adsorbates and surface saddle points from slab jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set

from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError, Reason
from dftcal.core.level import Level
from dftcal.core.sample import Refusal, Sample
from dftcal.surfaces.adsorbates import DEFAULT_SITE, Adsorbate
from dftcal.surfaces.gas_scale import GasScale
from dftcal.surfaces.geometry import (
    SlabMatch,
    compute_site_area,
    find_neighbours,
    have_same_geometry,
    identify_facet,
)
from dftcal.surfaces.labels import (
    NONMETALS,
    find_miller_indices,
    format_formula,
    match_spelling,
    strip_site_marks,
)
from dftcal.surfaces.naming import describe_graph
from dftcal.surfaces.slab_jobs import SAME_ENERGY, SlabJob, find_clean_slab, is_clean

_UNUSED_SLAB = (
    "It is read as a clean slab or a solid, and no exported adsorbate lies on it. If it holds an "
    "adsorbate, put that formula in its name, and give its clean slab."
)


def extract_adsorbates(
    samples: Iterable[Sample], scale: GasScale, stated_level: Level | None, notes: list[str]
) -> list[Adsorbate | Refusal]:
    """Subtract each adsorbate job's clean slab. Every job is used, refused or named in `notes`."""
    adsorbable = NONMETALS | set(scale.elements)
    groups: dict[object, list[SlabJob]] = defaultdict(list)
    faults: dict[SlabJob, str] = {}
    for sample in samples:
        job = SlabJob.from_sample(sample, adsorbable)
        try:
            job.calculation = job.calculation.apply_stated_level(stated_level)
        except InputError as error:
            faults[job] = str(error)
            continue
        groups[frozenset((s, n) for s, n in job.composition.items() if s not in adsorbable)] += [
            job
        ]
    adsorbates: list[tuple[Adsorbate, SlabJob]] = []
    unused_slabs = []
    for group in groups.values():
        jobs = _merge_repeated_jobs(group, scale, notes)
        faults |= {job: fault for job in jobs if (fault := _find_fault(job))}
        jobs = [job for job in jobs if job not in faults]
        clean_slabs = {job for job in jobs if is_clean(job, jobs, adsorbable)}
        assignments = {}
        for job in (job for job in jobs if job not in clean_slabs):
            try:
                assignments[job] = find_clean_slab(job, jobs, clean_slabs, adsorbable)
                scale.check_job_level(job.calculation)
            except InputError as error:
                faults[job] = str(error)
        used_slabs = {slab for runs, _ in assignments.values() for slab in runs}
        faults = {job: fault for job, fault in faults.items() if job not in used_slabs}
        unused_slabs += [job for job in jobs if job in clean_slabs and job not in used_slabs]
        for job, (runs, match) in assignments.items():
            # A covered slab that serves as a reference is an adsorbate only if it is named as one.
            if job not in faults and (job not in used_slabs or job.labels.claim):
                adsorbates.append((_build_adsorbate(job, runs[0], match), runs[0]))
        repeats = {slab: runs[0] for runs, _ in assignments.values() for slab in runs[1:]}
        notes += [
            f"{s.origin}: It repeats {used.origin}, which is used." for s, used in repeats.items()
        ]
    faults |= dict.fromkeys(unused_slabs, _UNUSED_SLAB)
    refusals = [
        Sample(job.sample.name, job.origin).refuse(Reason.BAD_INPUT, fault)
        for job, fault in faults.items()
    ]
    return [*_assign_sites(adsorbates, notes), *refusals]


def _find_fault(job: SlabJob) -> str:
    if job.labels.is_path_image:
        return "It is an image of a NEB. Give the saddle point alone, named as in C-H."
    if job.calculation.charge:
        return f"The slab has a charge of {job.calculation.charge:+d}. Only neutral ones are read."
    return ""


def _merge_repeated_jobs(
    jobs: Sequence[SlabJob], scale: GasScale, notes: list[str]
) -> list[SlabJob]:
    """Join each relaxation with its frequency job, and drop copies of one job.

    A frequency job gives only its frequencies, so it may be at another level than the gases.
    """
    merged: list[SlabJob] = []
    by_atoms: dict[bytes, list[SlabJob]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.frequencies is not None):
        earlier_jobs = by_atoms[job.frame.numbers.tobytes()]
        for earlier in earlier_jobs:
            if not _is_same_state(earlier, job):
                continue
            same_level = earlier.calculation.level == job.calculation.level
            lends_frequencies = earlier.frequencies is None and job.frequencies is not None
            if lends_frequencies and (same_level or scale.matches_job_level(earlier.calculation)):
                earlier.frequencies = job.frequencies
                notes.append(f"{earlier.origin}: The frequencies are from {job.origin}.")
                break
            if same_level and abs(earlier.energy - job.energy) < SAME_ENERGY / 20:
                notes.append(f"{job.origin}: It is the same job as {earlier.origin}.")
                break
        else:
            earlier_jobs.append(job)
            merged.append(job)
    return merged


def _is_same_state(first: SlabJob, second: SlabJob) -> bool:
    """Return whether two jobs have one geometry, and no labels that contradict each other."""
    pairs = [
        (getattr(first.labels, field), getattr(second.labels, field))
        for field in ("claim", "surface", "facet", "binding_site")
    ]
    agree = all(len(set(pair) - {""}) < 2 for pair in pairs)
    return agree and have_same_geometry(first.frame, second.frame)


def _build_adsorbate(job: SlabJob, slab: SlabJob, match: SlabMatch) -> Adsorbate:
    labels, composition = job.labels, job.composition - slab.composition
    formula = match_spelling(labels.spellings, composition)
    is_saddle = labels.is_saddle or "-" in formula
    symbols = [SYMBOLS[number] for number in job.frame.numbers[match.adsorbate_indices]]
    graph = describe_graph(symbols, find_neighbours(job.frame, match.adsorbate_indices))
    facet = labels.facet or slab.labels.facet
    # Different saddle points, and species such as cis- and trans-COOH, can share a graph.
    label = strip_site_marks(labels.name or job.sample.name)
    has_label = (is_saddle and "-" not in formula) or (labels.is_species_key and label != formula)
    return Adsorbate(
        label=label if has_label else "",
        formula=formula,
        origin=job.origin,
        composition=composition,
        energy=job.energy - slab.energy,
        frequencies=job.frequencies,
        is_saddle=is_saddle,
        surface=labels.surface or slab.labels.surface or "".join(sorted(slab.composition)),
        site=facet or labels.binding_site,
        binding_site=labels.binding_site if facet else "",
        site_area=compute_site_area(slab.frame),
        level=job.calculation.level,
        structural_formula=graph[0],
        graph_key=graph[1],
    )


def _assign_sites(pairs: Sequence[tuple[Adsorbate, SlabJob]], notes: list[str]) -> list[Adsorbate]:
    """Name the site of each adsorbate, so that no two clean slabs share a surface and site."""
    stated_sites: dict[SlabJob, set[str]] = defaultdict(set)
    for adsorbate, slab in pairs:
        stated_sites[slab] |= {adsorbate.site} - {""}
    groups: dict[tuple[str, str], dict[SlabJob, None]] = defaultdict(dict)
    sites = []
    for adsorbate, slab in pairs:
        shared = next(iter(stated_sites[slab])) if len(stated_sites[slab]) == 1 else ""
        sites.append(adsorbate.site or find_miller_indices(slab.labels.name) or shared)
        groups[adsorbate.surface, sites[-1]][slab] = None
    names = {}
    for (surface, site), slabs in groups.items():
        taken = {other_site for other, other_site in groups if other == surface}
        for slab, name in zip(slabs, _name_sites(site, list(slabs), taken), strict=True):
            names[surface, site, slab] = name
            if len(slabs) > 1:
                notes.append(f"{slab.origin}: This slab is the site {name} of {surface}.")
    return [
        adsorbate._replace(site=names[adsorbate.surface, site, slab])
        for (adsorbate, slab), site in zip(pairs, sites, strict=True)
    ]


def _name_sites(site: str, slabs: list[SlabJob], taken: Set[str]) -> list[str]:
    """Tell slabs of one material apart by their facets, formulas, names or else their order."""
    if len(slabs) == 1:
        return [site or DEFAULT_SITE]
    bases = [site or identify_facet(slab.frame) or DEFAULT_SITE for slab in slabs]
    for suffixes in (
        [""] * len(slabs),
        [f"_{format_formula(slab.composition)}" for slab in slabs],
        [f"_{'_'.join(slab.labels.name.split())}".rstrip("_") for slab in slabs],
        [f"_slab{number}" for number in range(1, len(slabs) + 1)],
    ):
        names = [base + suffix for base, suffix in zip(bases, suffixes, strict=True)]
        if max(Counter(names).values()) == 1 and taken.isdisjoint(names):
            break
    return names
