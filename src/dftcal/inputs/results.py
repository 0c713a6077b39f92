"""The samples of finished work: outputs, tables of values, and ASE atoms with an energy."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError
from dftcal.core.files import read_head, resolve_path
from dftcal.core.level import Level
from dftcal.core.sample import (
    Refusal,
    Sample,
    SampleKind,
    SampleOrRefusal,
    iter_usable,
    select_kinds,
    try_step,
)
from dftcal.inputs.jobs import validate_jobs
from dftcal.inputs.pairing import pair_jobs
from dftcal.inputs.scans import attach_scans
from dftcal.inputs.walk import InputHandlers, walk_inputs
from dftcal.readers import saved_job
from dftcal.readers.outputs import PROGRAMS, find_reader, read_atoms, read_output
from dftcal.readers.tables.columns import is_compatible_level
from dftcal.readers.tables.rows import Layout, describe_source, open_table, read_rows
from dftcal.readers.tables.sheets import Sheet, Where

# In a directory, a file with such a name is refused if it cannot be read, and any other is skipped.
_OUTPUT_FILE_NAME = re.compile(
    r"(?!slurm|g98\.out|xtbopt\.log|vasp\.out|std(out|err))(.*\.(log|out)|.*outcar)(\.gz)?",
    re.IGNORECASE,
)
_SCAN_NAME = re.compile(r"(?i)scan|rot(or|\d)")
# The log of an ASE optimiser, and the CSV results of an earlier run.
_NOT_A_JOB = re.compile(r"\s*Step(\[ FC\])?\s+Time\s+Energy|\w+(,\w+)*,status,")
# These hold no more than the output beside them.
_COMPANION = re.compile(r"POSCAR|CONTCAR|CHG|AECCAR|LOCPOT|ELFCAR|.*g98\.out")
_EMPTY_DIRECTORY_MESSAGE = (
    f"The directory holds no output of {PROGRAMS}. Name a table by its own path."
)
_LOG = logging.getLogger(__name__)
_DEFAULT_LAYOUT = Layout()


def read_results(
    inputs: Any, layout: Layout = _DEFAULT_LAYOUT, kinds: Iterable[SampleKind] = ()
) -> Iterator[SampleOrRefusal]:
    """Return the samples of files, directories, tables and ASE atoms, in order.

    Jobs are read at once, because they complete each other. The rows of tables, which have this
    `layout`, are read lazily. The caller takes molecules and these further `kinds`.
    """
    parts = walk_inputs(
        inputs,
        InputHandlers(
            partial(_read_file, layout), partial(_read_object, layout), _EMPTY_DIRECTORY_MESSAGE
        ),
    )
    job_samples = [job for part in parts if isinstance(part, list) for job in part]
    jobs = select_kinds(
        attach_scans(validate_jobs(pair_jobs(_add_sibling_scans(job_samples)))), *kinds
    )
    return chain.from_iterable(
        islice(jobs, len(part)) if isinstance(part, list) else part for part in parts
    )


def _add_sibling_scans(samples: list[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Append the scans, by their names, that lie beside frequency jobs and were not given.

    A file with such a name that cannot be read is logged, and noted on the jobs beside it.
    """
    samples, input_paths = (
        list(samples),
        {resolve_path(path) for sample in samples if (path := sample.sample.path)},
    )
    job_indices: dict[Path, list[int]] = {}
    for index, sample in enumerate(samples):
        if (
            isinstance(sample, Sample)
            and sample.path
            and sample.job
            and sample.job.frequencies is not None
        ):
            job_indices.setdefault(sample.path.parent, []).append(index)
    for directory, indices in sorted(job_indices.items()):
        paths = [
            path for path in _list_scan_paths(directory) if resolve_path(path) not in input_paths
        ]
        for scan in chain.from_iterable(
            walk_inputs(paths, InputHandlers(_read_output_file, list, _EMPTY_DIRECTORY_MESSAGE))
        ):
            if (job := scan.sample.job) and job.numbers:
                samples += [scan] * (job.kind == "scan")
                continue
            fault = scan.fault if isinstance(scan, Refusal) else job and job.fault
            _LOG.warning("%s", note := f"The scan {scan.origin} is not used. {fault or ''}".strip())
            for index in indices:
                samples[index] = try_step(partial(_add_note, note), samples[index])
    return samples


def _list_scan_paths(directory: Path) -> Iterator[Path]:
    for entry in sorted(directory.glob("*")):
        if _SCAN_NAME.search(entry.name):
            paths = sorted(entry.glob("*")) if entry.is_dir() else [entry]
            yield from (path for path in paths if _OUTPUT_FILE_NAME.fullmatch(path.name))


def _add_note(note: str, sample: Sample) -> Sample:
    return sample.replace(job=sample.job and sample.job.add_note(note))


def _read_output_file(stub: Sample, path: Path, _is_explicit: bool) -> Iterable[SampleOrRefusal]:
    return _read_file(_DEFAULT_LAYOUT, stub, path, is_explicit=False)


def align_open_shell_levels(samples: Iterable[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Put each closed shell at the restricted open-shell level of any other jobs that have it."""
    samples = list(samples)
    levels = {
        sample.job.level
        for sample in iter_usable(samples)
        if sample.job and sample.job.multiplicity > 1
    }

    def align_level(sample: Sample) -> Sample:
        if not (sample.job and sample.job.level):
            return sample
        candidates = (
            level
            for level in sample.job.level.list_equivalent_levels(sample.job.multiplicity)
            if level in levels
        )
        level = next(candidates, sample.job.level)
        return (
            sample
            if level == sample.job.level
            else sample.replace(job=replace(sample.job, level=level))
        )

    return [try_step(align_level, sample) for sample in samples]


def apply_stated_level(
    samples: Iterable[SampleOrRefusal], level: str | None, quantity: str | None
) -> Iterable[SampleOrRefusal]:
    """Give the rows of tables this level and quantity, and refuse those that state another.

    A job takes the level only if its file does not say its own.
    """
    if not (level or quantity):
        return samples
    stated_level, stated_quantity = (
        Level.parse(level) if level else None,
        quantity and quantity.casefold(),
    )

    def apply_to_row(row: Sample) -> Sample:
        if row.job:
            return row.replace(job=row.job.apply_stated_level(stated_level))
        if stated_quantity and row.quantity not in ("", stated_quantity):
            raise InputError(f"The column holds the {row.quantity}, not the {stated_quantity}.")
        if stated_level and row.level:
            row_level = Level.parse(row.level)
            if not (
                is_compatible_level(row_level, stated_level)
                if row.partial_level
                else stated_level.covers(row_level)
            ):
                raise InputError(
                    f"The row is at {row.level}, not at {stated_level}. Leave out --level."
                )
        row = (
            row.replace(stated_level=str(stated_level), partial_level=False)
            if stated_level
            else row
        )
        return row.replace(quantity=stated_quantity) if stated_quantity else row

    return (try_step(apply_to_row, sample) for sample in samples)


def _read_object(layout: Layout, source: Any) -> Iterable[SampleOrRefusal]:
    if not hasattr(source, "get_atomic_numbers"):
        return _read_table(layout, source)
    job = read_atoms(source)
    name = job.name or source.get_chemical_formula()
    return [Sample(name, f"the atoms {name}", job=job)]


def _read_file(
    layout: Layout, stub: Sample, path: Path, is_explicit: bool
) -> Iterable[SampleOrRefusal]:
    reader = find_reader(path) if is_explicit or not _COMPANION.match(path.name) else None
    jobs = read_output(path, reader) if reader else []
    if jobs and layout.where:
        return _select_database_rows(stub, jobs, layout.where)
    if len(jobs) == 1:  # a saved job's file is named by a hash
        return [stub.replace(job=jobs[0], name=(reader is saved_job and jobs[0].name) or stub.name)]
    if not jobs and is_explicit:
        return _read_table(layout, path)
    is_output_expected = not jobs and _OUTPUT_FILE_NAME.fullmatch(path.name)
    if is_output_expected and not _NOT_A_JOB.match(read_head(path)):
        raise InputError(f"The file is not an output of {PROGRAMS}. Check that the job ran.")
    return [
        stub.replace(job=job, name=job.name or f"{stub.name}:{n}") for n, job in enumerate(jobs, 1)
    ]


def _select_database_rows(
    stub: Sample, jobs: list[Calculation], where: Where
) -> list[SampleOrRefusal]:
    """Return the rows of a database that meet some conditions, and all of any other output."""
    keys = list(dict.fromkeys(key for job in jobs for key in job.labels or ()))
    rows = [(n, [(job.labels or {}).get(key) for key in keys]) for n, job in enumerate(jobs, 1)]
    rows = Sheet(keys, rows).filter_rows(where).rows if keys else rows
    name = stub.name + ":{}" * (len(jobs) > 1)
    return [
        stub.replace(job=jobs[n - 1], name=jobs[n - 1].name or name.replace(":{}", f":{n}"))
        for n, _ in rows
    ]


def _read_table(layout: Layout, table: Any) -> Iterator[SampleOrRefusal]:
    if (sheet := open_table(table)) is None:
        raise InputError(
            f"The file is neither an output of {PROGRAMS}, nor a table with a 'smiles' column. "
            "Check that the job ran, or add the header."
        )
    return read_rows(sheet, describe_source(table), layout)
