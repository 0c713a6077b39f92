"""Delimited text and workbooks as rows of cells under a header."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from dftcal.core.errors import InputError
from dftcal.core.files import MAX_BYTES, decode_text, read_bytes, read_head
from dftcal.core.units import find_unit, is_known_unit, normalize_unit

Where = Mapping[str, Any]
MAX_ROWS = 5_000_000
_MAX_TITLE_ROW_COUNT = 50
_MISSING = {"", "nan", "<na>", "none", "null", "n/a", "na", "#n/a", "-", "--", "–", "—"}
_BRACKETED_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]\s*")


class Column(NamedTuple):
    """A column's index, its name as `normalize_header` gives it, and the unit in its header."""

    column_index: int
    key: str
    unit: str | None


class Sheet(NamedTuple):
    """A header and the numbered rows under it. Cells are text unless their source has types."""

    header: list[str]
    rows: list[tuple[int, list[Any]]]
    delimiter: str = ""

    def find(self, *names: str, any_unit: bool = False) -> Column | None:
        """Return the column with the first of these names, whatever its case and unit.

        The unit is one of energy or, with `any_unit`, whatever else is in brackets.
        """
        split = split_header if any_unit else _split_unit
        columns = [Column(index, *split(text)) for index, text in enumerate(self.header)]
        for name in names:
            matches = [
                c
                for c in columns
                if normalize_header(self.header[c.column_index]) == normalize_header(name)
            ]
            matches = matches or [
                column for column in columns if column.key == normalize_header(name)
            ]
            if len(matches) > 1:
                raise InputError(f"{len(matches)} columns are called '{name}'. Rename all but one.")
            if matches:
                return matches[0]
        return None

    def require(self, *names: str, any_unit: bool = False) -> Column:
        """Return the column that `find` gives, or refuse the table."""
        if column := self.find(*names, any_unit=any_unit):
            return column
        raise InputError(
            f"The table has no column '{names[0]}'. Its columns are "
            f"{', '.join(filter(None, self.header))[:1000]}. "
            + (
                "Name one with --calculated."
                if names[0] == "calculated"
                else "Add it, or name another."
            )
        )

    def pad_row(self, cells: list[Any]) -> list[Any]:
        """Return a row with a cell under every header."""
        return cells + [None] * (len(self.header) - len(cells))

    def check_width(self, cells: list[Any]) -> None:
        """Refuse a row that runs past the header."""
        if any(map(to_text, cells[len(self.header) :])):
            raise InputError(
                f"The row has {len(cells)} cells under {len(self.header)} headers. Put quotes "
                "around names and numbers that contain the separator."
            )

    def filter_rows(self, filters: Where | None) -> "Sheet":
        """Return the rows in which each named column has a value from `filters`, in any case."""
        rows = self.rows
        for name, requested in (filters or {}).items():
            index = self.require(name).column_index
            values = requested if isinstance(requested, list | tuple | set) else [requested]
            allowed = {to_text(value).casefold() for value in values}
            texts = [to_text(row[index]) if index < len(row) else "" for _, row in rows]
            if absent := allowed - {text.casefold() for text in texts}:
                present = ", ".join(list(dict.fromkeys(texts))[:30])
                raise InputError(f"No row has {name}={absent.pop()}. The values are {present}.")
            rows = [
                row for row, text in zip(rows, texts, strict=True) if text.casefold() in allowed
            ]
        return self._replace(rows=rows)


def normalize_header(text: str) -> str:
    """Return a header as it is compared: in lower case, with underscores between its words."""
    return re.sub(r"[\s_]+", "_", normalize("NFKC", text).strip().lstrip("#").strip().casefold())


def split_header(text: str) -> tuple[str, str | None]:
    """Return a header's name and its unit, which in brackets or after a slash may be any."""
    key, unit = _split_unit(text)
    if unit is None and (match := _BRACKETED_UNIT.fullmatch(text[:200])):
        return normalize_header(match[1]), normalize_unit(match[2])
    for match in re.finditer(r" / |/| in |, |_", text[:200]) if unit is None else ():
        suffix = text[match.end() :].strip()
        is_unit = match[0] == " / " or is_known_unit(normalize_unit(suffix))
        if is_unit and match.start() and len(suffix) > 1:  # c/a is a ratio, and not in Å
            return normalize_header(text[: match.start()]), normalize_unit(suffix)
    return key, unit


def _split_unit(text: str) -> tuple[str, str | None]:
    for separator in re.finditer(r"\s+in\s+|[\s_,/]*[(\[]|[\s_,/]+", text[:200]):
        if separator.start() and (unit := find_unit(text[separator.end() :].strip().rstrip(")]"))):
            return normalize_header(text[: separator.start()]), unit
    return normalize_header(text), None


def read_sheet(
    path: Path, is_header: Callable[[list[str]], bool], max_row_count: int = MAX_ROWS
) -> Sheet | None:
    """Read a table below the first row that `is_header` accepts; None if there is no such row."""
    if (
        path.suffix.casefold() in (".xlsx", ".xlsm", ".xls", ".ods")
        or read_head(path)[:4] == "PK\3\4"
    ):
        return _read_workbook(path, is_header, max_row_count)
    content = read_bytes(path)
    check_row_count(content.count(b"\n", 0, -2), MAX_ROWS)
    text = decode_text(content)
    for delimiter in ",;\t| ":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = ((reader.line_num, row) for row in reader)
            if sheet := _build_sheet(rows, is_header, max_row_count):
                return sheet._replace(delimiter=delimiter)
        except csv.Error as error:
            if delimiter in text[:10_000]:
                raise InputError(f"Row {reader.line_num}: {error}. Check its quotes.") from error
    return None


def check_row_count(count: int, max_row_count: int) -> None:
    """Refuse a table that is past a limit."""
    if count > max_row_count:
        raise InputError(f"There are over {max_row_count:,} rows, the limit here. Split the table.")


def _read_workbook(
    path: Path, is_header: Callable[[list[str]], bool], max_row_count: int
) -> Sheet | None:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        content = io.BytesIO(read_bytes(path))
        if zipfile.is_zipfile(content):
            with zipfile.ZipFile(content) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                    raise InputError("The workbook unpacks to more than 2 GB. Save it as CSV.")
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        tables = {}
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            if table := _build_sheet(enumerate(rows, start=1), is_header, max_row_count):
                tables[name] = table
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"The workbook cannot be read ({error}). Save it again.") from error
    if len(tables) > 1:
        raise InputError(f"The sheets {', '.join(tables)} each hold a table. Save one on its own.")
    return next(iter(tables.values()), None)


def _build_sheet(
    rows: Iterator[tuple[int, list[Any]]],
    is_header: Callable[[list[str]], bool],
    max_row_count: int,
) -> Sheet | None:
    nonempty_rows = ((number, row) for number, row in rows if any(map(to_text, row)))
    for _, row in islice(nonempty_rows, _MAX_TITLE_ROW_COUNT):
        if is_header(header := [to_text(cell) for cell in row]):
            body = list(islice(nonempty_rows, max_row_count + 1))
            check_row_count(len(body), max_row_count)
            return Sheet(header, body)
    return None


def to_text(cell: Any) -> str:
    """Return a cell as text, without the spaces around it."""
    if isinstance(cell, float) and cell.is_integer():  # a workbook stores integers as floats
        cell = int(cell)
    return "" if cell is None or cell != cell else str(cell).strip(" \t\n\xa0\u200b\ufeff")


def is_missing(cell: Any) -> bool:
    """Say whether a cell is empty, or holds one of the common missing-value markers."""
    return str(cell).strip().casefold() in _MISSING


class NumberReader:
    """Reads numbers in the convention that a table's cells show.

    Examples
    --------
    >>> NumberReader(["−56,1", "1,234"], ";").read("1,234")
    1.234
    """

    def __init__(self, cells: Iterable[Any], delimiter: str) -> None:
        # All plain decimals say the same, so one stands for them.
        distinct = {"0.5" if _DECIMAL.fullmatch(c) else c for c in cells if isinstance(c, str)}
        texts = [self._normalize_text(cell) for cell in distinct]
        marks = {self._detect_decimal_mark(text) for text in texts} - {None}
        if not marks and (delimiter == ";" or not any("," in text for text in texts)):
            marks = {"," if any("," in text for text in texts) else "."}
        self._mark = marks.pop() if len(marks) == 1 else None

    @classmethod
    def from_sheet(cls, sheet: Sheet, columns: Iterable[Column]) -> "NumberReader":
        """Return the reader for some columns of a table."""
        indices = [column.column_index for column in columns]
        cells = (row[index] for _, row in sheet.rows for index in indices if index < len(row))
        return cls(cells, sheet.delimiter)

    def read(self, cell: Any) -> float:
        """Return the finite number in a cell."""
        if self._mark == "." and isinstance(cell, str) and _DECIMAL.fullmatch(cell):
            return float(cell)
        text = self._normalize_text(cell) if isinstance(cell, str) else to_text(cell)
        if isinstance(cell, str) and ("," in text or self._mark != "."):
            mark = self._detect_decimal_mark(text)
            if mark is None and _AMBIGUOUS_NUMBER.fullmatch(text):
                mark = self._mark if self._mark == "." or "," in text else None
                if mark is None:
                    raise InputError(
                        f"'{to_text(cell)}' could have a decimal mark or a thousands separator. "
                        "Write all numbers with a decimal point and no separator."
                    )
            if mark:
                text = text.replace("." if mark == "," else ",", "").replace(",", ".")
        if not _PLAIN_NUMBER.fullmatch(text) or abs(value := float(text.replace("d", "e"))) > 1e15:
            raise InputError(f"'{to_text(cell)}' is not a number. Correct it or remove the row.")
        return value

    def is_number(self, cell: Any) -> bool:
        """Say whether a cell holds a number, in any convention."""
        return bool(
            _PLAIN_NUMBER.fullmatch(re.sub("[.,]", "", self._normalize_text(to_text(cell))))
        )

    @staticmethod
    def _normalize_text(cell: str) -> str:
        text = re.sub("^[−–—‐‑]", "-", to_text(cell)).replace("−", "-").casefold()
        return re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)|(?<=^[-+])\s", "", text)

    @staticmethod
    def _detect_decimal_mark(text: str) -> str | None:
        if _AMBIGUOUS_NUMBER.fullmatch(text):
            return None
        return next(
            (
                mark
                for mark, pattern in _PATTERNS_BY_DECIMAL_MARK.items()
                if pattern.fullmatch(text)
            ),
            None,
        )


_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([ed][-+]?\d+)?")
_DECIMAL = re.compile(r"-?[0-9]{1,14}\.([0-9]{1,2}|[0-9]{4,})")
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PATTERNS_BY_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?(\d*|\d{1,3}(,\d{3})+)\.\d+([ed][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([ed][-+]?\d+)?"),
}
