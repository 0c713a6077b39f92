"""The messages of many rows for the terminal: each distinct cause once, with its count."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from dftcal.cli.output import OutputRecord, sanitize_lines

_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`])")
# Two messages that differ only in these have the same cause.
_VARIABLE_PARTS = r"`[^`]*`|'[^']*'|[^\s/]*/\S+\.\w+|[-−]?\d[\d.,]*i?"
_ORIGIN = re.compile(r"\A.*?: (?=[A-Z'`])")
_COMMAND = re.compile("(`[^`]*`)")
_FAULT_STATUSES = ("refused", "suspect")
_MAX_LISTED_NAME_COUNT = 3


def format_causes(
    records: Sequence[OutputRecord], key: str = "name", inputs: Iterable[str | Path] = ()
) -> str:
    """List the faults and then the notes, with paths relative to the directory in `inputs`."""
    faults: dict[object, list[OutputRecord]] = {}
    notes: dict[str, list[tuple[int, str]]] = {}
    levels = sorted({record.get("level") or "\0" for record in records}, key=len, reverse=True)
    strip_variable_parts = partial(
        re.compile("|".join([*map(re.escape, levels), _VARIABLE_PARTS])).sub, ""
    )
    for index, record in enumerate(records):
        if record["status"] in _FAULT_STATUSES:
            cause = strip_variable_parts(_ORIGIN.sub("", record["message"]))
            faults.setdefault((record["status"], cause), []).append(record)
            continue
        for sentence in filter(None, _SENTENCE_END.split(record["message"])):
            notes.setdefault(strip_variable_parts(sentence), []).append((index, sentence))
    lines = []
    for rows in faults.values():
        names = [row[key] for row in rows]
        prefix = f"{rows[0]['status'].title()}: {_format_names(names)}."
        lines.append(f"{prefix}{' The first:' * (len(rows) > 1)} {rows[0]['message']}")
    notes_by_rows: dict[tuple[int, ...], list[list[str]]] = {}
    for occurrences in notes.values():
        indices, sentences = zip(*occurrences, strict=True)
        notes_by_rows.setdefault(tuple(dict.fromkeys(indices)), []).append(
            list(dict.fromkeys(sentences))
        )
    for indices, variants in notes_by_rows.items():
        if len(indices) == 1:
            text = " ".join(sentence for variant in variants for sentence in variant)
        else:
            text = " ".join(variant[0] for variant in variants)
            text += " (This is for the first row.)" * any(len(variant) > 1 for variant in variants)
        is_for_all_rows = len(indices) == len(records)
        lines.append(
            text
            if is_for_all_rows
            else f"{_format_names([records[i][key] for i in indices])}: {text}"
        )
    return "".join("\n" + sanitize_lines(_make_paths_relative(line, inputs)) for line in lines)


def _format_names(names: list[str]) -> str:
    if len(names) <= _MAX_LISTED_NAME_COUNT:
        return ", ".join(names)
    return f"{len(names):,} rows ({', '.join(names[:_MAX_LISTED_NAME_COUNT])}, …)"


def _make_paths_relative(text: str, inputs: Iterable[str | Path]) -> str:
    """Strip the only directory in `inputs` from each path in `text`, except in commands."""
    directories = [path for path in inputs if os.path.isdir(path)]  # noqa: PTH112 (never raises)
    if len(directories) != 1:
        return text
    prefix_pattern = re.compile(rf"(?<![^\s(]){re.escape(f'{Path(directories[0])}{os.sep}')}")
    parts = _COMMAND.split(text)
    parts[::2] = (prefix_pattern.sub("", part) for part in parts[::2])
    return "".join(parts)
