"""Running the stages of a plan for many molecules, and caching each job's record."""

import logging
import os
import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dftcal.core.calculation import Calculation
from dftcal.core.errors import DftcalError, InputError, NoResultError
from dftcal.core.files import remove_input, write_atomically
from dftcal.core.generated import create_directory
from dftcal.core.progress import PROGRESS_DELAY_SECONDS, show_progress
from dftcal.core.species import Species, format_hill_formula
from dftcal.engines.plan import Stage, Start, compute_start_key
from dftcal.engines.workers import iter_outcomes
from dftcal.engines.xtb import Xtb
from dftcal.readers import saved_job
from dftcal.readers.outputs import read_output

_LOG = logging.getLogger(__name__)


@dataclass(slots=True)
class Run:
    """One molecule's progress. `state` is its start, and then its latest job."""

    name: str
    state: Start
    key: str
    record: Path | None = None

    @property
    def failed(self) -> bool:
        """Whether a job has failed, which ends the run."""
        return isinstance(self.state, Calculation) and bool(self.state.fault)


def run_stages(
    starts: Sequence[tuple[str, Start]],
    stages: Sequence[Stage],
    *,
    seed: int = 0,
    records: Path | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> list[Run]:
    """Run the stages for named molecules. No job that has a record runs again."""
    runs = [Run(name, start, compute_start_key(start, seed)) for name, start in starts]
    for stage in stages:
        runs_by_key: dict[str, list[Run]] = {}
        for run in runs:
            if not run.failed and (stage.kind != "search" or isinstance(run.state, Species)):
                run.key = stage.compute_key(run.key)
                runs_by_key.setdefault(run.key, []).append(run)
        directory = records and runs_by_key and _create_stage_directory(records, stage)
        for group in runs_by_key.values():
            group[0].record = directory / _format_file_name(group[0]) if directory else None
        unique_runs = [group[0] for group in runs_by_key.values()]
        pending = [run for run in unique_runs if not (stage.engine.resumable and _load_record(run))]
        if 0 < len(pending) < len(unique_runs):
            cached_count = len(unique_runs) - len(pending)
            _LOG.info(
                "%s: %d of %d jobs are in %s already.",
                stage.level,
                cached_count,
                len(unique_runs),
                directory,
            )
        _run_stage(stage, pending, seed, executor, progress)
        for first, *duplicates in runs_by_key.values():
            for run in duplicates:
                run.state, run.record = first.state, first.record
    return runs


def _run_stage(
    stage: Stage, runs: list[Run], seed: int, executor: Executor | None, progress: bool
) -> None:
    tasks = [partial(stage.run, run.state, seed) for run in runs]
    delay = PROGRESS_DELAY_SECONDS * isinstance(stage.engine, Xtb)
    with show_progress(str(stage.level), len(runs), "job", delay, progress) as bar:
        for index, outcome in iter_outcomes(executor, tasks):
            _store_outcome(runs[index], stage, outcome)
            bar.update()


def _store_outcome(run: Run, stage: Stage, outcome: Calculation | Exception) -> None:
    if isinstance(outcome, Calculation):
        run.state = replace(saved_job.round_modes(outcome), name=run.name)
    else:
        fault = str(outcome)
        if not isinstance(outcome, DftcalError):
            cause = f"{type(outcome).__name__}: {' '.join(fault.split())[:300]}"
            fault = f"The job failed ({cause}). Run the same command to try it again."
        run.state = Calculation(stage.engine.program, stage.level, name=run.name, fault=fault)
        if not isinstance(outcome, NoResultError):  # the cause may be gone on the next run
            run.record = None
    if run.record:
        write_atomically(run.record, saved_job.encode(run.state))


def _load_record(run: Run) -> bool:
    """Load the run's record if it has one. One that cannot be read is renamed as a backup."""
    if run.record is None or not os.path.lexists(run.record):
        return False
    try:
        (run.state,) = read_output(run.record, saved_job)
    except DftcalError as error:
        # It may hold the user's edits. A hidden file is not read as a job.
        backup = run.record.with_name(f".{run.record.name}.{os.urandom(4).hex()}.old")
        try:
            run.record.rename(backup)
        except FileNotFoundError:  # another run has just moved it
            pass
        except OSError as cause:
            raise InputError(f"{run.record} cannot be moved: {cause.strerror}. {error}") from cause
        _LOG.warning("%s cannot be read, so the job runs again. It is now %s.", run.record, backup)
        remove_input(run.record)
        return False
    return True


def _create_stage_directory(records: Path, stage: Stage) -> Path:
    level_name = str(stage.level).casefold().replace("//", "_at_").replace("/", "_")
    directory = (
        records / re.sub(r"[^a-z0-9_+]+", "-", level_name).strip("-").replace("-_", "_")[:100]
    )
    create_directory(directory, "Name another with --records.")
    return directory


def _format_file_name(run: Run) -> str:
    state = run.state
    formula = state.formula if isinstance(state, Species) else format_hill_formula(state.numbers)
    return f"{formula}-{run.key}.json"
