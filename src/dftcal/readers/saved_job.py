"""The record of a job that `dftcal compute` ran. `docs/reference.md` describes the format."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

import dftcal
from dftcal.core.calculation import Calculation
from dftcal.core.elements import NUMBERS, SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.files import encode_record, read_text
from dftcal.core.level import Level

SCHEMA = "dftcal.job"
SCHEMA_VERSION = 1
_MODE_DECIMALS = 5


class _Header(msgspec.Struct, kw_only=True):
    schema: str
    schema_version: int


class _JobRecord(_Header, kw_only=True):
    package_version: str
    name: str
    program: str
    level: str
    fault: str
    notes: tuple[str, ...]
    charge: int
    multiplicity: Annotated[int, msgspec.Meta(ge=1)]
    energy_hartree: float | None
    largest_force_hartree_per_bohr: float | None
    symbols: list[str]
    positions_angstrom: list[tuple[float, float, float]]
    frequencies_per_cm: list[float] | None
    modes: list[list[tuple[float, float, float]]] | None = None


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is a saved job."""
    return head.lstrip().startswith("{") and bool(re.search(r'"schema":\s*"dftcal\.job"', head))


def read(path: Path) -> list[Calculation]:
    """Return the job in the file."""
    text = read_text(path)
    try:
        if (version := msgspec.json.decode(text, type=_Header).schema_version) > SCHEMA_VERSION:
            raise InputError(
                f"The record has format version {version}, and this dftcal reads up to "
                f"{SCHEMA_VERSION}. Upgrade dftcal."
            )
        record = msgspec.json.decode(text, type=_JobRecord)
    except msgspec.DecodeError as error:
        raise InputError("The record is damaged. Compute the job again.") from error
    frequencies, modes = record.frequencies_per_cm, record.modes
    if modes and [len(mode) for mode in modes] != [len(record.symbols)] * len(frequencies or ()):
        modes = None  # the atoms or frequencies were edited, so these are no longer theirs
    job = Calculation(
        record.program,
        Level.parse(record.level),
        tuple(NUMBERS[symbol] for symbol in record.symbols),
        np.reshape(record.positions_angstrom, (len(record.symbols), 3)),
        record.charge,
        record.multiplicity,
        record.energy_hartree,
        None if frequencies is None else np.array(frequencies),
        np.array(modes) if modes else None,
        largest_force=record.largest_force_hartree_per_bohr,
        name=record.name,
        fault=record.fault,
        notes=record.notes,
    )
    return [job]


def round_modes(job: Calculation) -> Calculation:
    """Return a job with its modes rounded as in its record, so that both give the same numbers."""
    return job if job.modes is None else replace(job, modes=job.modes.round(_MODE_DECIMALS) + 0.0)


def encode(job: Calculation) -> bytes:
    """Return a job as JSON. It reads back to the very numbers of `round_modes`."""
    record = _JobRecord(
        schema=SCHEMA,
        schema_version=SCHEMA_VERSION,
        package_version=dftcal.__version__,
        name=job.name.encode(errors="replace").decode(),
        program=job.program,
        level=str(job.level),
        fault=job.fault,
        notes=job.notes,
        charge=job.charge,
        multiplicity=job.multiplicity,
        energy_hartree=job.energy,
        largest_force_hartree_per_bohr=job.largest_force,
        symbols=[SYMBOLS[number] for number in job.numbers],
        positions_angstrom=job.positions.tolist(),
        frequencies_per_cm=None if job.frequencies is None else job.frequencies.tolist(),
        modes=None if (modes := round_modes(job).modes) is None else modes.tolist(),
    )
    return encode_record(record)
