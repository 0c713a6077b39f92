"""Validation of every complete job, whether it was read or run."""

from collections.abc import Sequence
from dataclasses import replace

from dftcal.core.errors import DftcalError, Reason
from dftcal.core.level import Level
from dftcal.core.sample import Refusal, Sample, SampleKind, SampleOrRefusal, iter_usable, try_step
from dftcal.fragments.perception import perceive_species
from dftcal.readers.outputs import check_job
from dftcal.readers.periodic import EXTENDED
from dftcal.thermo.formation import compute_atomization_offset

_KINDS = {"saddle point": SampleKind.SADDLE_POINT, "scan": SampleKind.SCAN}


def validate_jobs(samples: Sequence[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Check each job, find its structure, and give it the free atoms of its level."""
    samples = [try_step(_validate_job, sample) for sample in samples]
    atoms = [
        (replace(sample.job.level, geometry=None), sample.species.formula, offset)
        for sample in iter_usable(samples)
        if sample.kind is SampleKind.MOLECULE
        if sample.species
        and sample.job
        and sample.job.level
        and (offset := compute_atomization_offset(sample.job))
    ]
    return [
        try_step(lambda valid_sample: _attach_atom_offsets(valid_sample, atoms), sample)
        for sample in samples
    ]


def _validate_job(sample: Sample) -> SampleOrRefusal:
    """Check a job, and find its kind, and its structure even if it is refused."""
    assert sample.job
    is_finished = not sample.job.fault
    sample = sample.replace(job=(job := check_job(sample.job)))
    if job.slab and not job.fault:
        return sample.replace(kind=SampleKind.SLAB, kind_message=EXTENDED)
    try:
        if job.numbers:
            species = perceive_species(job.numbers, job.positions, job.charge, job.multiplicity)
            sample = sample.replace(species=species)
    except DftcalError as error:
        if not job.fault:
            return Refusal(sample, error.reason, str(error))
    if is_finished and not job.slab and (kind := _KINDS.get(job.kind)):
        return sample.replace(job=replace(job, fault=""), kind=kind, kind_message=job.fault)
    return sample.refuse(Reason.BAD_JOB, job.fault) if job.fault else sample


def _attach_atom_offsets(sample: Sample, atoms: list[tuple[Level, str, float]]) -> Sample:
    """Give a job the free atoms that were computed at its level, if all its elements have one."""
    job, species = sample.job, sample.species
    if not (atoms and species and job and job.level) or job.frequencies is None:
        return sample
    level = replace(job.level, geometry=None)
    # Of two jobs for one atom, the lower found the better state.
    matches = sorted(
        (-offset, symbol) for atom_level, symbol, offset in atoms if level.covers(atom_level)
    )
    offsets = {symbol: -negative for negative, symbol in matches}
    return (
        sample.replace(atom_offsets=offsets)
        if species.composition.keys() <= offsets.keys()
        else sample
    )
