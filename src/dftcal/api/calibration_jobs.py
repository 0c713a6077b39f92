"""Running a calibration's jobs in PySCF, for a level that PySCF is shown to reproduce."""

import logging
from collections import Counter
from dataclasses import replace
from typing import Any

from dftcal.api.suggest import parse_elements, select_within_budget
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.level import Level
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, iter_usable, try_step
from dftcal.engines.level_verification import verify_level
from dftcal.engines.plan import plan_stages
from dftcal.engines.starts import find_stored_geometry
from dftcal.inputs.results import read_results
from dftcal.inputs.running import compute_samples
from dftcal.model.calibration.design import estimate_job_cost
from dftcal.thermo.measured import MeasuredSpecies, get_measured_elements

_LOG = logging.getLogger(__name__)


def run_calibration_jobs(
    like: Any,
    elements: Any,
    n: int | None,
    max_heavy_atoms: int | None,
    records: PathLike | None,
    **worker_options: Any,
) -> list[SampleOrRefusal]:
    """Return the molecules that calibrate the level of a user's jobs, each relaxed at it."""
    level, samples = _find_most_common_level(list(read_results(like)))
    species = [sample.species for sample in samples if sample.species]
    job_elements = {symbol for member in species for symbol in member.composition}
    requested_elements = parse_elements(
        elements or [*"CHNO", *job_elements.intersection(get_measured_elements())], ()
    )
    molecules = select_within_budget(requested_elements, n, max_heavy_atoms)
    # A free atom has states of its own, and H2 shows too little of a basis.
    _, smallest = min(
        zip(species, samples, strict=True),
        key=lambda pair: (
            pair[0].atom_count < 2 or max(pair[0].numbers) < 3,
            estimate_job_cost(pair[0]),
        ),
    )
    assert smallest.job
    energy_difference = verify_level(smallest.job, smallest.origin)
    _LOG.info(
        "PySCF reproduces the energy of %s to %.3f kJ/mol.", smallest.origin, abs(energy_difference)
    )
    return relax_molecules(molecules, level, records, **worker_options)


def relax_molecules(
    molecules: list[MeasuredSpecies], level: Level, records: PathLike | None, **worker_options: Any
) -> list[SampleOrRefusal]:
    """Return each molecule's energy at its minimum, from its stored geometry if it has one."""
    samples = [
        Sample(m.name, m.name, m.species, job=find_stored_geometry(m.species)) for m in molecules
    ]
    return [
        try_step(lambda sample: sample.replace(job=replace(sample.job, level=level)), outcome)
        for outcome in compute_samples(
            samples, plan_stages(level, frequencies=False), records, **worker_options
        )
    ]


def _find_most_common_level(samples: list[SampleOrRefusal]) -> tuple[Level, list[Sample]]:
    jobs = [
        (sample.job.level, sample)
        for sample in iter_usable(samples)
        if sample.job and not sample.lends_frequencies
    ]
    if not jobs:
        first = samples[0]
        cause = first if isinstance(first, Refusal) else f"{first.origin}: This is a table."
        raise InputError(
            f"{cause} --run needs the output of one finished gas-phase job, whose energy PySCF "
            "must first reproduce."
        )
    job_counts = Counter(level for level, _ in jobs if level)
    if not job_counts:
        raise InputError(f"{jobs[0][1].origin}: the file does not say its level of theory.")
    ((level, job_count),) = job_counts.most_common(1)
    if len(job_counts) > 1:
        _LOG.warning(
            "Only %s is calibrated, the level of %d of %d jobs.", level, job_count, len(jobs)
        )
    return level, [sample for job_level, sample in jobs if job_level == level]
