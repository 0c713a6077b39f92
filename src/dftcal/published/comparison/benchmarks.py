"""Long and wide benchmark tables, as arrays over the systems that every method has."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, Reason
from dftcal.core.units import get_conversion_factor, is_known_unit, normalize_unit
from dftcal.inputs.walk import to_list
from dftcal.readers.tables.columns import classify_header
from dftcal.readers.tables.rows import describe_source, require_table
from dftcal.readers.tables.sheets import (
    Column,
    NumberReader,
    Sheet,
    Where,
    is_missing,
    normalize_header,
    split_header,
    to_text,
)
from dftcal.readers.tables.values import ValueReader

MAX_VALUE_COUNT = 2_000_000
MAX_METHOD_COUNT = 100
_REFERENCE_KEYS = ("reference", "ref", "experiment", "experimental", "expt", "exp")
_SYSTEM_KEYS = ("system", "name", "smiles", "id")
_NON_METHOD_KEYS = {*_SYSTEM_KEYS, *_REFERENCE_KEYS, "property", "unit", "fold", "year"}
_NON_METHOD_HEADER = re.compile(
    r"^(reference|unnamed:)|±|\+/-|(^|[\W_])(unc|uncertainty|err|errors?|sigma|sd|std|stdev)($|[\W_])"
)

_SUMMARY_LABEL = re.compile(
    r"((?i:(grand )?total|sum|mean|average|avg|median|max(imum)?|min(imum)?)"
    r"|M[ASU]R?[ED]|ME|RMS[ED]?)\W*"
)


class _BenchmarkValue(NamedTuple):
    origin: str
    calculated: float
    reference: float
    reference_uncertainty: float = 0.0


@dataclass(frozen=True)
class Benchmark:
    """Values of shape (properties, systems, methods), each property in its own unit.

    `dropped` says what was left out and why; `faults` names the rows that could not be read.
    """

    properties: list[str]
    units: list[str]
    systems: list[str]
    methods: list[str]
    calculated: Floats
    reference: Floats
    uncertainty: Floats
    dropped: list[str]
    faults: list[str]

    @property
    def errors(self) -> Floats:
        """Reference minus calculated, without the digits that are only rounding noise.

        So two errors that are equal in decimals are equal here, in any unit.
        """
        errors = self.reference - self.calculated
        magnitudes = np.abs(errors).reshape(len(errors), -1)
        for flat_errors, magnitude, noise in zip(
            errors.reshape(magnitudes.shape), magnitudes, self.noise, strict=True
        ):
            order = np.argsort(magnitude, kind="stable")
            ordered = np.where(magnitude[order] > noise, magnitude[order], 0)
            starts = np.diff(ordered, prepend=-np.inf) > noise
            flat_errors[order] = (
                np.sign(flat_errors[order]) * ordered[starts][np.cumsum(starts) - 1]
            )
        return errors

    @property
    def noise(self) -> Floats:
        """For each property, the largest difference that can be only rounding."""
        return 1e-12 * np.abs(self.reference).max(axis=(1, 2))


def read_benchmark(
    tables: Any, where: Where | None, input_unit: str | None, requested: Sequence[str] = ()
) -> Benchmark:
    """Read tables, keeping the `requested` properties, or else all."""
    named_tables = (
        [*tables.items()] if isinstance(tables, Mapping) else [(None, t) for t in to_list(tables)]
    )
    builder = _BenchmarkBuilder(input_unit, has_multiple_tables=len(named_tables) > 1)
    for name, table in named_tables:
        source = describe_source(table)
        stem = (
            Path(table).name.partition(".")[0] if isinstance(table, str | os.PathLike) else "value"
        )
        try:
            builder.add_sheet(
                require_table(table, _REFERENCE_KEYS), source, name or stem, dict(where or {})
            )
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
    return builder.build(requested)


class _BenchmarkBuilder:
    def __init__(self, unit: str | None, has_multiple_tables: bool) -> None:
        self.unit = normalize_unit(unit or "")
        self.has_multiple_tables = has_multiple_tables
        self.values: dict[str, dict[tuple[str, str], _BenchmarkValue]] = {}
        self.units: dict[str, str] = {}
        self.spellings: dict[tuple[str, str], str] = {}
        self.faults: list[str] = []
        self.summaries: list[str] = []

    def add_sheet(
        self, sheet: Sheet, source: str, default_property: str, where: dict[str, Any]
    ) -> None:
        reference = sheet.require(*_REFERENCE_KEYS, any_unit=True)
        calculated_column = sheet.find("method") and sheet.find("calculated", any_unit=True)
        method_filters = [
            where.pop(key)
            for key in list(where)
            if not calculated_column and normalize_header(key) == "method"
        ]
        sheet = sheet.filter_rows(where)
        methods = (
            {"": calculated_column}
            if calculated_column
            else _find_method_columns(sheet, reference, method_filters)
        )
        if len(sheet.rows) * len(methods) > MAX_VALUE_COUNT:
            raise InputError(
                f"The table has over {MAX_VALUE_COUNT:,} values. Use --where, or a sample."
            )
        uncertainty = sheet.find("reference_uncertainty", any_unit=True)
        shared_columns = {"reference": reference} | (
            {"reference_uncertainty": uncertainty} if uncertainty else {}
        )
        columns = [*shared_columns.values(), *methods.values()]
        number_reader = NumberReader.from_sheet(sheet, columns)
        fallback = reference.unit or self.unit
        readers = {
            method: ValueReader(
                sheet,
                {"calculated": column, **shared_columns},
                number_reader,
                fallback_unit=fallback,
            )
            for method, column in methods.items()
        }
        label_columns = {key: sheet.find(key) for key in ("property", "method", "unit")}
        label_columns["system"] = sheet.find(*_SYSTEM_KEYS) or _find_label_column(
            sheet, columns, label_columns, bool(calculated_column) or self.has_multiple_tables
        )
        for row_number, cells in sheet.rows:
            origin = f"{source}, row {row_number}"
            cells = sheet.pad_row(cells)
            labels = {
                key: to_text(cells[c.column_index]) if c else "" for key, c in label_columns.items()
            }
            system = self._normalise_name(
                "system", labels["system"] if label_columns["system"] else f"row {row_number}"
            )
            if _SUMMARY_LABEL.fullmatch(system):
                self.summaries.append(
                    f"Left out as a summary of the other rows: {origin}, {system}."
                )
                continue
            name = self._normalise_name("property", labels["property"] or default_property)
            for method, reader in readers.items():
                try:
                    sheet.check_width(cells)
                    unit, values = reader.read(cells)
                    # A property is in the unit of its first reference.
                    default_unit = unit if labels["unit"] else reference.unit or unit
                    factor = get_conversion_factor(unit, self.units.setdefault(name, default_unit))
                    if not (system and (method or labels["method"])):
                        raise InputError("The row does not name its system and method. Add them.")
                except InputError as error:
                    if error.reason is not Reason.MISSING_VALUE:
                        self.faults.append(f"{origin}: {error}")
                    continue
                value = _BenchmarkValue(
                    origin, **{key: factor * amount for key, amount in values.items()}
                )
                self._store_value(
                    name,
                    (system, self._normalise_name("method", method or labels["method"])),
                    value,
                )

    def _normalise_name(self, kind: str, text: str) -> str:
        """Return the first spelling of a name. Only system names are case-sensitive (CO, Co)."""
        text = unicodedata.normalize("NFKC", text) if kind == "system" else text
        return self.spellings.setdefault(
            (kind, text if kind == "system" else normalize_header(text)), text
        )

    def _store_value(self, name: str, key: tuple[str, str], value: _BenchmarkValue) -> None:
        existing = self.values.setdefault(name, {}).setdefault(key, value)
        if existing[1:3] != value[1:3]:
            raise InputError(
                f"{existing.origin.rpartition(', ')[2]} and {value.origin.rpartition(', ')[2]} "
                f"give different values of {name} for {key[0]} with {key[1]}. Rename one system, "
                "or choose rows with --where."
            )

    def build(self, requested: Sequence[str]) -> Benchmark:
        if not self.values:
            raise InputError(f"No row has a value and a reference. {''.join(self.faults[:1])}")
        names = [find_property(name, list(self.values)) for name in requested] or list(self.values)
        tables = [self.values[name] for name in names]
        dropped = [f"{n} is left out: it has no tolerance." for n in self.values if n not in names]
        dropped += self.summaries[:10]
        systems, methods = ([*dict.fromkeys(key[i] for t in tables for key in t)] for i in (0, 1))
        if len(methods) > MAX_METHOD_COUNT:
            raise InputError(
                f"There are over {MAX_METHOD_COUNT} methods. Choose with --where method=NAME."
            )
        for name, table in zip(names, tables, strict=True):
            if missing_methods := [m for m in methods if m not in {method for _, method in table}]:
                dropped.append(f"Left out for having no {name}: {', '.join(missing_methods)}.")
                methods = [method for method in methods if method not in missing_methods]
        systems_by_cause: dict[str, list[str]] = {}
        for system in systems:
            if cause := next(_describe_missing_values(system, names, tables, methods), None):
                systems_by_cause.setdefault(cause, []).append(system)
        for cause, incomplete in systems_by_cause.items():
            suffix = f" and {len(incomplete) - 10} more" * (len(incomplete) > 10)
            dropped.append(
                f"Left out for every method, for {cause}: {', '.join(incomplete[:10])}{suffix}."
            )
        excluded = {system for incomplete in systems_by_cause.values() for system in incomplete}
        systems = sorted(system for system in systems if system not in excluded)
        if len(systems) < 2 or not methods:
            raise InputError(f"Fewer than two systems have every value. {' '.join(dropped[:5])}")
        array = np.array([[[t[s, m][1:] for m in methods] for s in systems] for t in tables])
        units = [self.units[name] for name in names]
        faults = list(dict.fromkeys(self.faults))
        calculated, reference, uncertainty = np.moveaxis(array, 3, 0).copy()
        return Benchmark(
            names, units, systems, methods, calculated, reference, uncertainty, dropped, faults
        )


def find_property(name: str, properties: Sequence[str]) -> str:
    """Return the property that matches `name`, ignoring case; "" matches a sole property."""
    matches = [
        candidate
        for candidate in properties
        if normalize_header(candidate) == normalize_header(name) or not name
    ]
    if len(matches) != 1:
        problem = (
            f"There is no property '{name}'" if name else "Say which property, as PROPERTY=VALUE"
        )
        raise InputError(f"{problem}. The properties are {', '.join(properties[:30])}.")
    return matches[0]


def _describe_missing_values(
    system: str,
    names: list[str],
    tables: list[dict[tuple[str, str], _BenchmarkValue]],
    methods: list[str],
) -> Iterator[str]:
    for name, table in zip(names, tables, strict=True):
        if missing := [method for method in methods if (system, method) not in table]:
            yield f"missing {name}" + f" with {', '.join(missing)}" * (len(missing) < len(methods))


def _find_method_columns(
    sheet: Sheet, reference: Column, method_filters: list[Any]
) -> dict[str, Column]:
    """Return the columns of a wide table that are numeric and are not metadata."""
    columns = {}
    number_reader = NumberReader([], sheet.delimiter)
    for index, header in enumerate(sheet.header):
        key, unit = split_header(header)
        if unit and not _is_unit(unit, reference.unit):  # the brackets of a name, as in CCSD(T)
            key, unit = normalize_header(header), None
        cells = [
            row[index]
            for _, row in sheet.rows[:200]
            if index < len(row) and not is_missing(row[index])
        ]
        is_metadata = (
            not key or key in _NON_METHOD_KEYS or bool(_NON_METHOD_HEADER.search(header.casefold()))
        )
        is_metadata = is_metadata or bool(classify_header(header))
        if not is_metadata and 2 * sum(map(number_reader.is_number, cells)) > len(cells):
            name = header[: len(key)].strip() if unit else header
            if name in columns:
                raise InputError(f"2 columns are called '{name}'. Rename all but one.")
            columns[name] = Column(index, key, unit)
    if not columns:
        raise InputError("The table needs 'method' and 'calculated', or a column for each method.")
    for values in method_filters:
        selected = Sheet(["method"], [(0, [name]) for name in columns]).filter_rows(
            {"method": values}
        )
        columns = {name: columns[name] for _, (name,) in selected.rows}
    return columns


def _is_unit(unit: str, reference_unit: str | None) -> bool:
    """Return whether the text in a header's brackets is a unit."""
    return unit == reference_unit or (is_known_unit(unit) and len(unit) > 1)


def _find_label_column(
    sheet: Sheet,
    value_columns: list[Column],
    label_columns: dict[str, Column | None],
    is_required: bool,
) -> Column | None:
    used_indices = {
        column.column_index for column in (*value_columns, *label_columns.values()) if column
    }
    if 0 in used_indices and is_required:
        sheet.require("system")
    return None if 0 in used_indices else Column(0, "", None)
