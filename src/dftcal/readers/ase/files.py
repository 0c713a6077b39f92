"""Files that ASE stores with an energy, and the text outputs of GPAW and pw.x."""

import re
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dftcal.core.calculation import NON_MOLECULE_FAULTS, Calculation, Kind
from dftcal.core.errors import InputError
from dftcal.core.files import read_bytes, read_head, read_text
from dftcal.readers import common
from dftcal.readers.ase import espresso, gpaw_text
from dftcal.readers.ase.atoms import PROGRAM, from_atoms
from dftcal.readers.ase.keys import LEVEL_KEYS, get_text_keys
from dftcal.readers.ase.parsing import catch_parser_errors, iter_frames

# Frames of an XYZ file are steps of one trajectory if no atom moves farther than this.
_MAX_DISPLACEMENT = 0.5  # Å
_IDENTITY_KEYS = {"name", "level", "charge", "multiplicity", "spin", "adsorbate", "site", "facet"}
_IDENTITY_KEYS |= {"ads", "species", "surface", *LEVEL_KEYS}
# By what a trajectory says of the optimiser that wrote it.
_KINDS: dict[str, Kind] = {"MinModeTranslate": "saddle point", "NEBOptimizer": "path"}


def is_recognised(head: str) -> bool:
    """Say whether a file that starts like this is one of ASE's, or GPAW's or pw.x's output."""
    return _select_reader(head) is not None


def read(path: Path) -> list[Calculation]:
    """Return a record for each row of a database, or for each molecule of another file."""
    reader = _select_reader(read_head(path))
    if reader is None:
        raise InputError("The file is not one that ASE writes. Check the path.")
    return reader(path) or [Calculation(PROGRAM, fault=common.NO_GEOMETRY)]


def _select_reader(head: str) -> Callable[[Path], list[Calculation]] | None:
    if re.match(r"(- of Ulm|AFFormat)ASE-Trajectory", head):
        return _read_trajectory
    if head.startswith("SQLite format 3") and "CREATE TABLE systems" in head:
        return lambda path: _read_database(path, "db")
    if re.match(r'\s*\{\s*"\d+":\s*\{', head) and re.search(r'"(unique_id|ctime)":', head):
        return lambda path: _read_database(path, "json")
    # Only in extended XYZ is the energy known to be in eV.
    comment = re.match(r" *\d+ *\r?\n(.*)", head)
    if comment and all(
        re.search(rf"(^|\s){key} *=", comment[1]) for key in ("energy", "(Properties|Lattice)")
    ):
        return _read_extended_xyz
    for program in (gpaw_text, espresso):
        if program.is_recognised(head):
            return program.read
    return None


def _read_trajectory(path: Path) -> list[Calculation]:
    from ase.io.trajectory import TrajectoryReader

    content = BytesIO(read_bytes(path))
    with catch_parser_errors():
        frames = TrajectoryReader(content)
        optimizer = (getattr(frames, "description", None) or {}).get("optimizer")
    with frames:
        jobs, kind = _read_final_frames(frames, np.inf), _KINDS.get(str(optimizer))
    return (
        [replace(job, kind=kind).refuse(NON_MOLECULE_FAULTS[kind]) for job in jobs]
        if kind
        else jobs
    )


def _read_extended_xyz(path: Path) -> list[Calculation]:
    from ase.io.extxyz import read_xyz

    text = read_text(path)
    *_, previous_line, last_line = text.rsplit("\n", 2)
    if last_line.strip() and len(last_line) < len(previous_line) and "=" not in previous_line:
        return [Calculation(PROGRAM, fault=common.CUT_OFF)]
    # ASE stops at the first blank line, and would leave the frames after it unread.
    text = re.sub(r"\n\s*\n(?= *\d+ *\n)", "\n", text)
    return _read_final_frames(read_xyz(StringIO(text), slice(None)), _MAX_DISPLACEMENT)


def _read_final_frames(frames: Iterable[Any], max_displacement: float) -> list[Calculation]:
    """Return the last frame of each run of frames that are one trajectory."""
    jobs, previous_frame = [], None
    for frame in iter_frames(frames):
        if previous_frame is not None and not (
            np.array_equal(previous_frame.numbers, frame.numbers)
            and np.array_equal(previous_frame.get_masses(), frame.get_masses())
            and _get_identity(previous_frame) == _get_identity(frame)
            and (
                max_displacement == np.inf
                or np.allclose(previous_frame.cell, frame.cell, atol=max_displacement)
            )
            and np.abs(frame.positions - previous_frame.positions).max(initial=0) < max_displacement
        ):
            jobs.append(from_atoms(previous_frame))
        previous_frame = frame
    return [] if previous_frame is None else [*jobs, from_atoms(previous_frame)]


def _get_identity(frame: Any) -> dict[str, str]:
    """Return the keys that say which job a frame is of, and so are constant along a trajectory."""
    keys = get_text_keys(frame.info)
    return {key: value for key, value in keys.items() if key in _IDENTITY_KEYS}


def _read_database(path: Path, database_type: str) -> list[Calculation]:
    # ASE may write to a database that it opens, and cannot open a gzipped one.
    with TemporaryDirectory() as directory:
        copy_path = Path(directory) / f"copy.{database_type}"
        copy_path.write_bytes(read_bytes(path))
        with closing(_read_rows(copy_path, database_type)) as rows:
            return [
                replace(from_atoms(atoms), labels={k.casefold(): str(v) for k, v in keys.items()})
                for atoms, keys in iter_frames(rows)
            ]


def _read_rows(path: Path, database_type: str) -> Generator[tuple[Any, dict[str, Any]], None, None]:
    """Yield the atoms of each row of a database, and the keys by which it can be selected."""
    from ase.db import connect

    with connect(path, type=database_type, use_lock_file=False) as database:
        for row in database.select():
            atoms = row.toatoms()
            atoms.info = {**row.data, **row.key_value_pairs}
            if atoms.calc is not None:
                atoms.calc.parameters.update(row.get("calculator_parameters") or {})
            elif "epot" in atoms.info:  # as in Catalysis-Hub
                atoms.info.setdefault("energy", atoms.info["epot"])
            yield atoms, {"id": row.id, "formula": row.formula, **row.key_value_pairs}
