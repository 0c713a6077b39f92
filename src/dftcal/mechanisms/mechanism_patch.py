"""Writing a copy of a mechanism in which only some species' numbers change, and no other byte."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from dftcal.core.errors import InputError
from dftcal.core.files import check_not_inputs, read_bytes, resolve_path, write_atomically
from dftcal.core.units import STANDARD_TEMPERATURE
from dftcal.mechanisms.reading import read_mechanism
from dftcal.mechanisms.records import Entry, Mechanism
from dftcal.mechanisms.solver import load_gas_phases
from dftcal.mechanisms.sources import Edit, SourceFile
from dftcal.mechanisms.yaml_nodes import expand_aliases
from dftcal.mechanisms.yaml_reader import CanteraThermo
from dftcal.thermo.protocol import Thermo

# In kJ/mol and kJ/(mol K): what writing the coefficients may change in H, S and Cp.
_ROUNDING_TOLERANCES = np.array([[0.02], [2e-5], [2e-5]])


def patch_mechanism(mechanism: Mechanism, replacements: Mapping[int, Thermo]) -> Mechanism:
    """Return the mechanism, read again, with new functions for the entries of these indices.

    Each of `replacements` must be in the model of its entry, over the same ranges.
    """
    if not replacements:
        return mechanism
    original = mechanism
    if mechanism.kind == "cantera":
        mechanism = _expand_shared_aliases(mechanism, replacements)
    edits: dict[Path, list[Edit]] = {source.path: [] for source in mechanism.sources}
    for index, thermo in replacements.items():
        entry = mechanism.entries[index]
        edits[entry.path] += filter(
            None, (f.create_edit(entry.thermo, thermo) for f in entry.fields)
        )
    patched = _read_edited_sources(
        mechanism, [s.apply_edits(edits[s.path]) for s in mechanism.sources]
    )
    if [entry.name for entry in patched.entries] != [entry.name for entry in original.entries]:
        raise _create_error(original.entries[min(replacements)], "would change the list of species")
    for index, (before, after) in enumerate(zip(original.entries, patched.entries, strict=True)):
        if index in replacements:
            if not _is_close(after.thermo, replacements[index], before):
                raise _create_error(before, "would not have its new values")
        elif _get_numbers(before) != _get_numbers(after):
            raise _create_error(before, "would change too")
    return patched


def verify_in_cantera(
    gas_phases: Sequence[Any], patched: Mechanism, replaced: Collection[int]
) -> None:
    """Check that Cantera loads `patched` as `gas_phases`, but for the `replaced` entries."""
    if not gas_phases or not replaced:
        return
    entries = [patched.entries[index] for index in replaced]
    pending = set(range(len(entries)))
    for before, after in zip(gas_phases, load_gas_phases(patched), strict=True):
        for old, new in zip(before.species(), after.species(), strict=True):
            if old.thermo is None or old.thermo.input_data == new.thermo.input_data:
                continue
            matches = {
                index
                for index, entry in enumerate(entries)
                if entry.name == new.name
                and _is_close(CanteraThermo(new.thermo), entry.thermo, entry)
            }
            if not matches:
                raise _create_error(Entry(new.name, {}), "would have other values in Cantera")
            pending -= matches
    if pending:
        raise _create_error(entries[min(pending)], "would keep its old values in Cantera")


def write_mechanism(original: Mechanism, patched: Mechanism, path: Path) -> dict[Path, Path]:
    """Write `patched` to `path`, and any further changed file beside it.

    Return the path of each copy, by that of its original.
    """
    check_not_inputs([path])
    changed = [
        new for old, new in zip(original.sources, patched.sources, strict=True) if new != old
    ]
    primary = patched.sources[0]
    if patched.kind == "chemkin":
        primary = (changed or patched.sources)[-1]
    secondary = [source for source in changed if source is not primary]
    copies: dict[Path, Path] = {}
    for source in secondary:
        copies[source.path] = _choose_sibling_path(path, source, copies.values())
    relocated = primary.apply_edits(_update_import_paths(patched, path, copies))
    for source in secondary:
        if not copies[source.path].exists():
            write_atomically(copies[source.path], source.encode())
    write_atomically(path, relocated.encode())
    return {primary.path: path} | copies


def _choose_sibling_path(path: Path, source: SourceFile, reserved: Collection[Path]) -> Path:
    """Return a path beside `path` that is free, or that already holds this very content."""
    for number in count(1):
        infix = f"-{number}" * (number > 1)
        sibling = path.with_name(f"{path.stem}{infix}-{source.path.name.removesuffix('.gz')}")
        if sibling not in reserved and not os.path.lexists(sibling):
            break
        if sibling.is_file() and read_bytes(sibling) == source.encode():
            break
    return sibling


def _update_import_paths(
    mechanism: Mechanism, path: Path, copies: Mapping[Path, Path]
) -> list[Edit]:
    """Return the edits by which a copy at `path` imports the right files."""
    main = mechanism.sources[0]
    edits = []
    for start, end, imported in mechanism.references:
        name = main.text[start:end]
        target = path if imported == main.path else copies.get(imported, imported)
        is_local = resolve_path(main.path.parent / name) == resolve_path(imported)
        if (is_local or target != imported) and resolve_path(path.parent / name) != resolve_path(
            target
        ):
            relative = Path(
                os.path.relpath(resolve_path(target), resolve_path(path.parent))
            ).as_posix()
            if any(character in relative for character in "\"'#,:[]{}\\"):
                raise InputError(f"{path} cannot import {relative}. Write it beside {main.path}.")
            edits.append(Edit(start, end, relative))
    return edits


def _read_edited_sources(mechanism: Mechanism, sources: Sequence[SourceFile]) -> Mechanism:
    by_path = {source.path: source for source in sources}
    thermo_path = sources[1].path if mechanism.kind == "chemkin" and sources[1:] else None
    return read_mechanism(sources[0].path, thermo_path, by_path.__getitem__)


def _expand_shared_aliases(mechanism: Mechanism, indices: Collection[int]) -> Mechanism:
    """Give each species its own copy of the numbers that it shares with a replaced one."""
    owners = {(e.path, field.start, e.name) for e in mechanism.entries for field in e.fields}
    owner_counts = Counter((path, start) for path, start, _ in owners)
    shared: dict[Path, list[int]] = {}
    for entry in map(mechanism.entries.__getitem__, indices):
        for field in entry.fields:
            if owner_counts[entry.path, field.start] > 1 or len(
                {f.start for f in entry.fields}
            ) < len(entry.fields):
                shared.setdefault(entry.path, []).append(field.start)
    if not shared:
        return mechanism
    return _read_edited_sources(
        mechanism,
        [expand_aliases(s, shared[s.path]) if s.path in shared else s for s in mechanism.sources],
    )


def _get_numbers(entry: Entry) -> str:
    return repr((entry.limits, entry.pressure, [field.value for field in entry.fields]))


def _is_close(actual: Thermo | None, expected: Thermo | None, entry: Entry) -> bool:
    if actual is None or expected is None:
        return False
    low, high = np.clip([entry.limits[0], entry.limits[-1]], 200, 6000)
    temperatures = np.r_[STANDARD_TEMPERATURE, np.geomspace(low + 0.01, high - 0.01, 15)]
    residuals = [
        getattr(actual, name)(temperatures) - getattr(expected, name)(temperatures)
        for name in ("enthalpy", "entropy", "heat_capacity")
    ]
    return bool((np.abs(residuals) <= _ROUNDING_TOLERANCES).all())


def _create_error(entry: Entry, cause: str) -> InputError:
    return InputError(
        f"Nothing is written, since {entry.name} {cause}. Check its entry, or name the species to "
        "replace with --species."
    )
