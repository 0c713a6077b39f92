"""Running the jobs of the requested molecules."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dftcal.core.calculation import Calculation
from dftcal.core.errors import EngineError
from dftcal.core.files import PathLike
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, iter_usable, select_kinds, try_step
from dftcal.engines.conformers import has_unspecified_stereo
from dftcal.engines.plan import MAX_ATOMS, Stage
from dftcal.engines.runs import Run, run_stages
from dftcal.engines.workers import open_executor
from dftcal.fragments.chirality import is_enantiomer
from dftcal.fragments.smiles import to_explicit_molecule
from dftcal.inputs.jobs import validate_jobs

_OPEN_STEREO_NOTE = "The stereochemistry was left open, so this is the lowest isomer found."


def compute_samples(
    molecules: Sequence[SampleOrRefusal],
    stages: Sequence[Stage],
    records: PathLike | None,
    *,
    seed: int = 0,
    jobs: int = 1,
    scheduler: Any = None,
    progress: bool = True,
) -> list[SampleOrRefusal]:
    """Return each molecule with its finished job, checked as an output file would be."""
    samples = [try_step(_check_size, sample) for sample in molecules]
    starts = [
        (sample.name, sample.job or sample.species)
        for sample in iter_usable(samples)
        if sample.species
    ]
    with open_executor(jobs, scheduler) as executor:
        records_directory = None if records is None else Path(records)
        runs = iter(
            run_stages(
                starts,
                stages,
                seed=seed,
                records=records_directory,
                executor=executor,
                progress=progress,
            )
        )
    empty_job = Calculation("", stages[-1].level)
    results = [
        sample.replace(sample=sample.sample.replace(job=empty_job))
        if isinstance(sample, Refusal)
        else _attach_run(sample, next(runs), stages[-1])
        for sample in samples
    ]
    return list(select_kinds(validate_jobs(results)))


def _check_size(sample: Sample) -> Sample:
    if sample.species and sample.species.atom_count > MAX_ATOMS:
        raise EngineError(
            f"The molecule has {sample.species.atom_count} atoms, and `compute` takes "
            f"{MAX_ATOMS}. Compute a smaller model compound."
        )
    return sample


def _attach_run(sample: Sample, run: Run, last_stage: Stage) -> Sample:
    assert isinstance(run.state, Calculation)
    job = replace(run.state, level=last_stage.level) if run.failed else run.state
    searched_species = None if sample.job else sample.species
    if searched_species and has_unspecified_stereo(to_explicit_molecule(searched_species)):
        job = job.add_note(_OPEN_STEREO_NOTE)
    return sample.replace(
        job=job,
        path=run.record,
        origin=sample.origin + f" ({run.record})" * bool(run.record),
        enantiomer=bool(searched_species and is_enantiomer(searched_species)),
    )
