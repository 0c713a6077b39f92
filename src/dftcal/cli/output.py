"""Writing rows of results, and the exit status that they imply."""

import csv
import io
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import typer

from dftcal.cli.options import Format
from dftcal.core.errors import InputError
from dftcal.core.files import write_atomically

OutputRecord = dict[str, Any]
_FORMAT_BY_SUFFIX = {None: Format.table, ".txt": Format.table, ".json": Format.json}
_LOG = logging.getLogger(__name__)
_MAX_SHOWN_TERM_COUNT = 15
_MIN_SHOWN_SHARE = 0.005
_MAX_TABLE_WIDTH = 100
_MIN_COLUMN_WIDTH = 8
_TRUNCATABLE_KEYS = ("name", "smiles", "level", "source")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def write_records(
    records: Sequence[OutputRecord],
    output_format: Format | None,
    output: Path | None,
    format_table: Callable[[Any], str],
) -> bool:
    """Write rows to a file or to standard output, and return whether the format is a table."""
    suffix = output.suffix.casefold() if output else None
    if suffix in (".xlsx", ".xls"):
        raise InputError(f"{output}: workbooks are not written. Use .csv, which Excel opens.")
    output_format = output_format or _FORMAT_BY_SUFFIX.get(suffix, Format.csv)
    chunks: Iterable[str]
    match output_format:
        case Format.json:
            chunks = _iter_json_chunks(records)
        case Format.csv:
            chunks = _iter_csv_chunks(records, "\t" if suffix == ".tsv" else ",")
        case _:
            chunks = [format_table(records)]
    write_text(chunks, output)
    return output_format == Format.table


def write_text(text: Iterable[str], output: Path | None) -> None:
    """Write UTF-8 text, given in chunks, to a file, atomically, or to standard output."""
    chunks = (chunk.encode(errors="replace") for chunk in text)
    if output:
        write_atomically(output, chunks)
        return
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # Typer ends quietly
    except OSError as error:
        raise InputError(f"The results cannot be written: {error.strerror}.") from error


def report_and_exit(records: Sequence[OutputRecord]) -> NoReturn:
    """Exit with 0 if every row is done, 1 if some are refused or suspect, and 2 if none is."""
    messages_by_status: dict[str, list[str]] = {"refused": [], "suspect": []}
    for record in records:
        if record["status"] in messages_by_status:
            messages_by_status[record["status"]].append(record["message"])
    for status, messages in messages_by_status.items():
        if messages:
            first_message = _CONTROL_CHARACTER.sub(" ", messages[0])
            _LOG.warning(
                "%s %d of %d. First: %s", status.title(), len(messages), len(records), first_message
            )
    raise typer.Exit(
        2
        if len(messages_by_status["refused"]) == len(records)
        else int(any(messages_by_status.values()))
    )


def format_columns(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    decimals: int = 2,
    truncatable: Sequence[int] = (),
) -> str:
    """Lay cells out in columns, with numbers to the right.

    Text in the `truncatable` columns is cut in the middle if the table exceeds 100 characters.
    Columns that still do not fit wrap into another block, which repeats the first column.
    """
    body = list(rows)
    is_numeric = [any(isinstance(row[i], int | float) for row in body) for i in range(len(header))]
    cells = [list(header), *([_format_cell(cell, decimals) for cell in row] for row in body)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for _ in range(sum(widths) + 2 * len(widths) - 2 - _MAX_TABLE_WIDTH if truncatable else 0):
        widest = max(truncatable, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _MIN_COLUMN_WIDTH
    cells = [list(map(_truncate_middle, row, widths)) for row in cells]
    cells.insert(1, ["-" * width for width in widths])
    templates = [
        f"{{:{'<>'[is_right_aligned]}{width}}}"
        for is_right_aligned, width in zip(is_numeric, widths, strict=True)
    ]
    blocks = [[0]]
    for index in range(1, len(widths)):
        if (
            blocks[-1][1:]
            and sum(widths[i] + 2 for i in blocks[-1]) + widths[index] > _MAX_TABLE_WIDTH
        ):
            blocks.append([0])
        blocks[-1].append(index)
    return "\n".join(
        "".join(
            "  ".join(templates[i].format(row[i]) for i in block).rstrip() + "\n" for row in cells
        )
        for block in blocks
    )


def format_record_table(
    records: Sequence[OutputRecord],
    keys: Sequence[str],
    unit: str,
    headings: Mapping[str, str] = {},
) -> str:
    """Lay out some columns of the records, each headed by its key unless it has a heading."""
    header = [headings.get(key, key) for key in keys]
    truncatable = [index for index, key in enumerate(keys) if key in _TRUNCATABLE_KEYS]
    rows = ([row.get(key) for key in keys] for row in records)
    return format_columns(header, rows, get_decimal_count(unit), truncatable)


def group_by_level(records: Iterable[OutputRecord]) -> dict[str, list[OutputRecord]]:
    """Return the rows that are not refused, by their level of theory."""
    groups: dict[str, list[OutputRecord]] = {}
    for record in records:
        if record["status"] != "refused":
            groups.setdefault(record["level"], []).append(record)
    return groups


def format_terms_table(
    title: str, terms: list[tuple[str, float, float]], total: float, unit: str
) -> str:
    """Lay out the largest terms of a correction, the sum of the rest, and the total."""
    rows: list[list[Any]] = [
        [name, round(number) if abs(number - round(number)) < 1e-9 else number, contribution]
        for name, number, contribution in terms[:_MAX_SHOWN_TERM_COUNT]
    ]
    if remaining_terms := terms[_MAX_SHOWN_TERM_COUNT:]:
        rows.append(
            [
                f"{len(remaining_terms)} smaller terms",
                None,
                sum(contribution for _, _, contribution in remaining_terms),
            ]
        )
    return format_columns(
        [title, "count", unit], [*rows, ["correction", None, total]], get_decimal_count(unit)
    )


def format_budget(components: list[tuple[str, float, str]], unit: str, decimals: int) -> str:
    """Lay out the components of an interval that matter, with what would narrow each."""
    total = sum(variance for _, variance, _ in components)
    rows = [
        [name, 1.96 * variance**0.5, round(100 * variance / total), advice]
        for name, variance, advice in components
        if variance > _MIN_SHOWN_SHARE * total
    ]
    header = ["source of uncertainty", f"± {unit}", "%", "to narrow it"]
    return format_columns(header, rows, decimals)


def sanitize_lines(*lines: str) -> str:
    """Return lines without the control characters that could garble a terminal."""
    return "".join(_CONTROL_CHARACTER.sub(" ", line) + "\n" for line in lines)


def get_decimal_count(unit: str) -> int:
    """Return the decimals that show about 0.01 kJ/mol in a unit."""
    return {"eV": 4, "hartree": 6}.get(unit, 2 if unit in ("kJ/mol", "kcal/mol") else 4)


def _truncate_middle(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def _format_cell(cell: Any, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:z.{decimals}f}"
    return "" if cell is None else _CONTROL_CHARACTER.sub(" ", str(cell))


def _to_serializable(value: Any) -> Any:
    """Turn named tuples into dictionaries, and drop the digits that are only rounding noise."""
    if isinstance(value, float):
        return float(f"{value:.14g}")
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _to_serializable(element) for key, element in value.items()}
    return [_to_serializable(element) for element in value] if isinstance(value, list) else value


def _iter_json_chunks(records: Sequence[OutputRecord]) -> Iterator[str]:
    for index, batch in enumerate(_iter_batches(records)):
        yield (
            "[,"[bool(index)]
            + json.dumps(_to_serializable(batch), indent=1, ensure_ascii=False)[1:-2]
        )
    yield "\n]\n" if records else "[]\n"


def _iter_csv_chunks(records: Sequence[OutputRecord], delimiter: str) -> Iterator[str]:
    for index, batch in enumerate(_iter_batches(records)):
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
        writer.writerows([map(format_csv_cell, batch[0])] if index == 0 else [])
        writer.writerows(map(format_csv_cell, record.values()) for record in batch)
        yield buffer.getvalue()


def _iter_batches(records: Sequence[OutputRecord]) -> Iterator[list[OutputRecord]]:
    rows = iter(records)
    while batch := list(islice(rows, 5000)):
        yield batch


def format_csv_cell(value: Any) -> Any:
    """Return a value for a spreadsheet, in which text never becomes a formula."""
    if isinstance(value, float):
        return _to_serializable(value)
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return _to_serializable(value)
