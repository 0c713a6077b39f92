"""The numbers of a table's row, each in a known unit."""

from collections.abc import Mapping
from typing import Any

from dftcal.core.errors import InputError, Reason
from dftcal.core.units import get_conversion_factor, normalize_unit, parse_unit
from dftcal.readers.tables.sheets import Column, NumberReader, Sheet, is_missing, to_text

NO_UNIT = (
    "gives no unit, and it is never guessed. Add a 'unit' column, write '(kJ/mol)' or another in "
    "the header, or pass --input-unit."
)


class ValueReader:
    """Reads the ``calculated`` value of each row, and its ``reference`` with its uncertainty.

    Parameters
    ----------
    columns
        By those names, and ``reference_uncertainty``.
    input_unit
        The unit that the user states. It must agree with the table's own.
    energies
        Whether the values must be energies, and come in kJ/mol. Otherwise they keep their unit.
    optional
        The columns whose cells may be empty.
    fallback_unit
        That of a row which states none, if such a row is allowed.
    """

    def __init__(
        self,
        sheet: Sheet,
        columns: Mapping[str, Column],
        numbers: NumberReader,
        input_unit: str | None = None,
        energies: bool = False,
        optional: tuple[str, ...] = ("reference_uncertainty",),
        fallback_unit: str | None = None,
    ) -> None:
        self._columns, self._numbers, self._energies = columns, numbers, energies
        self._optional, self._fallback = optional, fallback_unit
        self._parse = parse_unit if energies else normalize_unit
        self._unit_column = sheet.find("unit")
        self._stated = {
            self._parse(unit) for unit in (input_unit, columns["calculated"].unit) if unit
        }
        if not (self._stated or self._unit_column or fallback_unit is not None):
            raise InputError(f"The table {NO_UNIT}")

    def read(self, cells: list[Any]) -> tuple[str, dict[str, float]]:
        """Return the unit that a row's calculated value is written in, and its values."""
        filled_columns = {
            n: c for n, c in self._columns.items() if not is_missing(cells[c.column_index])
        }
        for name in self._columns:
            if name not in filled_columns and name not in self._optional:
                missing = InputError(f"There is no {name} value. Add it or remove the row.")
                raise missing.set_reason(Reason.MISSING_VALUE)
        row_unit = unit = self._resolve_unit(
            to_text(cells[self._unit_column.column_index]) if self._unit_column else ""
        )
        values = {}
        for name, column in self._columns.items():
            unit = column.unit or unit  # an uncertainty follows its reference
            if name in filled_columns:
                factor = get_conversion_factor(unit, "kJ/mol" if self._energies else row_unit)
                values[name] = self._numbers.read(cells[column.column_index]) * factor
        return row_unit, values

    def _resolve_unit(self, cell: str) -> str:
        units = sorted(self._stated | {self._parse(cell)} if cell else self._stated)
        if len(units) > 1:
            raise InputError(f"The unit is given as both {' and '.join(units)}. Give only one.")
        if units or self._fallback is not None:
            return units[0] if units else str(self._fallback)
        raise InputError(f"The row {NO_UNIT}")
