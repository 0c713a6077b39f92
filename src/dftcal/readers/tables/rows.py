"""The rows of a table as samples: molecules with their energies, or any property's values."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rdkit import Chem

from dftcal.core.errors import DftcalError, InputError, Reason
from dftcal.core.sample import Sample, SampleOrRefusal, Table
from dftcal.core.units import find_unit, get_conversion_factor
from dftcal.fragments.smiles import to_species
from dftcal.readers.tables.columns import StateColumns
from dftcal.readers.tables.sheets import (
    MAX_ROWS,
    Column,
    NumberReader,
    Sheet,
    Where,
    check_row_count,
    is_missing,
    normalize_header,
    read_sheet,
    split_header,
    to_text,
)
from dftcal.readers.tables.values import ValueReader

_STRUCTURE_COLUMNS = ("smiles", "inchi")
# The columns of `dftcal read`, which are in hartree.
_READ_COLUMNS = {"energy": "electronic-energy", "enthalpy": "total-enthalpy"}
_READ_COLUMNS |= {"zpe": "zero-point energy", "gibbs": "Gibbs energy"}


class Layout(NamedTuple):
    """What to read from a table.

    Attributes
    ----------
    calculated, reference
        The columns of those values, or None to leave them unread.
    unit, where
        The values' unit if the table does not give it, and the rows to use.
    optional_reference
        Whether the table, or a row, may lack the reference.
    descriptors
        Further columns to read, where the table has them.
    any_property
        Whether the values may be in any unit, which they keep, and need not be a molecule's.
    """

    calculated: str | None = "calculated"
    unit: str | None = None
    where: Where | None = None
    reference: str | None = None
    optional_reference: bool = False
    descriptors: Sequence[str] = ()
    any_property: bool = False


def open_table(
    table: Any, headers: Sequence[str] = (), max_row_count: int = MAX_ROWS
) -> Sheet | None:
    """Return the cells of a file, a DataFrame, or a mapping from molecules to values.

    A file's header is the first row with one of the `headers`, by default those of a structure.
    """
    if isinstance(table, str | os.PathLike):
        keys = set(map(normalize_header, headers or _STRUCTURE_COLUMNS))

        def is_header(cell: str) -> bool:
            return normalize_header(cell) in keys or (
                bool(headers) and split_header(cell)[0] in keys
            )

        return read_sheet(Path(table), lambda row: any(map(is_header, row)), max_row_count)
    if isinstance(table, Mapping):
        return Sheet(["smiles", "calculated"], list(enumerate(map(list, table.items()), start=1)))
    if not hasattr(table, "columns"):
        raise InputError(
            f"A {type(table).__name__} cannot be read. Give a path, a DataFrame, or a mapping "
            "from molecules to their calculated values."
        )
    if getattr(getattr(table, "index", None), "inferred_type", "") == "string":
        has_name_column = table.index.name in table.columns or {"name", "system"} & set(
            table.columns
        )
        table = table if has_name_column else table.reset_index(names=table.index.name or "name")
    rows = table.to_numpy(dtype=object, na_value=None).tolist()
    return Sheet([str(name) for name in table.columns], list(enumerate(rows, start=1)))


def require_table(table: Any, headers: Sequence[str] = (), max_row_count: int = MAX_ROWS) -> Sheet:
    """Return what `open_table` does, and refuse a file without such a header."""
    if (sheet := open_table(table, headers, max_row_count)) is None:
        raise InputError(
            f"The file has no header row with a '{(headers or _STRUCTURE_COLUMNS)[0]}' column. "
            "Add one."
        )
    return sheet


def describe_source(table: Any) -> str:
    """Return what to call a table in messages."""
    return str(table) if isinstance(table, str | os.PathLike) else "the table"


def read_table(table: Any, layout: Layout, max_row_count: int = MAX_ROWS) -> list[SampleOrRefusal]:
    """Return the rows of what must be a table. Its errors name it."""
    try:
        headers = [layout.calculated] if layout.any_property and layout.calculated else []
        sheet = require_table(table, headers, MAX_ROWS if layout.where else max_row_count)
        sheet = sheet.filter_rows(layout.where)
        check_row_count(len(sheet.rows), max_row_count)
        return list(read_rows(sheet, describe_source(table), layout._replace(where=None)))
    except InputError as error:
        raise InputError(f"{describe_source(table)}: {error}") from error


def read_rows(sheet: Sheet, source: str, layout: Layout) -> Iterator[SampleOrRefusal]:
    """Check a table's header, and return its rows as they are asked for."""
    sheet = sheet.filter_rows(layout.where)
    reader = _SampleReader(sheet, source, layout)
    if not sheet.rows:
        raise InputError("The table has a header but no rows.")
    return (reader.read(cells, number) for number, cells in sheet.rows)


def convert_sample(row: Sample, unit: str) -> Sample:
    """Return a row with its values in another unit."""
    factor, names = (
        get_conversion_factor(row.unit, unit),
        ("calculated", "reference", "reference_uncertainty"),
    )
    return row.replace(unit=unit, **{name: getattr(row, name) * factor for name in names})


class _SampleReader:
    def __init__(self, sheet: Sheet, source: str, layout: Layout) -> None:
        self.sheet, self.source, self.any_property = sheet, source, layout.any_property
        self.quantity, self.tables = "", dict[object, Table]()
        self.columns = self._find_value_columns(layout)
        if not layout.any_property:
            sheet.require(*_STRUCTURE_COLUMNS)
        names = (*_STRUCTURE_COLUMNS, "name", "fold", *("system", "property") * layout.any_property)
        self.column_indices = {
            name: column.column_index for name in names if (column := sheet.find(name))
        }
        self.descriptors = {
            name: column for name in layout.descriptors if (column := sheet.find(name))
        }
        numeric = [*self.columns.values(), *self.descriptors.values()]
        self.numbers = NumberReader.from_sheet(sheet, numeric)
        self.states = StateColumns(
            sheet.header, numeric, bool(self.column_indices.keys() & _STRUCTURE_COLUMNS)
        )
        optional = ("reference_uncertainty", *["reference"] * layout.optional_reference)
        self.values = self.columns and ValueReader(
            sheet, self.columns, self.numbers, layout.unit, not layout.any_property, optional
        )

    def _find_value_columns(self, layout: Layout) -> dict[str, Column]:
        sheet, columns = self.sheet, {}

        def find_column(name: str) -> Column | None:
            """Find a column whatever its unit, so that an unknown one is refused, not ignored."""
            energy_column = None if layout.any_property else sheet.find(name)
            return energy_column or sheet.find(name, any_unit=True)

        def require_column(name: str) -> Column:
            return find_column(name) or sheet.require(name)

        if layout.calculated is not None:
            column = columns["calculated"] = require_column(layout.calculated)
            if column.key in _READ_COLUMNS and all(
                map(sheet.find, [*_READ_COLUMNS, "symmetry_number"])
            ):
                self.quantity = _READ_COLUMNS[column.key]
                columns["calculated"] = column._replace(unit=column.unit or "hartree")
        if layout.reference and (not layout.optional_reference or find_column(layout.reference)):
            columns["reference"] = require_column(layout.reference)
            if uncertainty := find_column("reference_uncertainty"):
                columns["reference_uncertainty"] = uncertainty
        return columns

    def read(self, cells: list[Any], number: int) -> SampleOrRefusal:
        cells = self.sheet.pad_row(cells)
        text = {name: _format_cell(cells[index]) for name, index in self.column_indices.items()}
        structure_text = text.get("smiles") or text.get("inchi", "")
        fields: dict[str, Any] = {
            "name": text.get("name") or text.get("system") or structure_text or f"row {number}",
            "origin": f"{self.source}, row {number}",
            "structure_text": structure_text,
            "fold": text.get("fold", ""),
            "property_name": text.get("property", ""),
            "quantity": self.quantity,
        }
        try:
            self._fill_fields(fields, cells)
        except DftcalError as error:
            return Sample(**fields).refuse(error.reason, str(error))
        return Sample(**fields)

    def _fill_fields(self, fields: dict[str, Any], cells: list[Any]) -> None:
        self.sheet.check_width(cells)
        if not (fields["structure_text"] or self.any_property):
            is_empty = not self.columns or is_missing(
                cells[self.columns["calculated"].column_index]
            )
            error = InputError("The row has no SMILES. Add it or remove the row.")
            raise error.set_reason(Reason.MISSING_VALUE) if is_empty else error
        charge, multiplicity, level, fields["partial_level"] = self.states.read(cells)
        fields["stated_level"] = level
        if fields["structure_text"]:
            fields["species"] = to_species(fields["structure_text"], charge, multiplicity)
        if not self.values:
            return
        unit, values = self.values.read(cells)
        if (unit, level) not in self.tables:
            self.tables[unit, level] = Table(self.source)
        fields.update(values, table=self.tables[unit, level])
        if self.any_property:
            fields["unit"] = unit
        if self.descriptors:
            fields["descriptors"] = {
                n: self._read_descriptor(n, cells, unit) for n in self.descriptors
            }

    def _read_descriptor(self, name: str, cells: list[Any], row_unit: str) -> float:
        index, _, unit = self.descriptors[name]
        unit = unit or (name == "zpe" and find_unit(row_unit)) or "kJ/mol"
        if is_missing(cells[index]):
            return math.nan
        return self.numbers.read(cells[index]) * get_conversion_factor(unit, "kJ/mol")


def _format_cell(cell: Any) -> str:
    return Chem.MolToSmiles(cell) if isinstance(cell, Chem.Mol) else to_text(cell)
