"""The files of a mechanism, decoded losslessly, and edits to their text."""

import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dftcal.core.errors import InputError
from dftcal.core.files import read_bytes

MAX_BYTES = 200 * 2**20
_MAX_MAGNITUDE = 1e15
_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_UNPRINTABLE = re.compile(r"[\0-\x08\v\f\x0e-\x1f\x7f-\xa0\u2028\u2029\ufeff-\uffff\udc80-\udcff]")


class Edit(NamedTuple):
    """The replacement for the characters from index `start` up to `end`."""

    start: int
    end: int
    replacement: str


@dataclass(frozen=True)
class SourceFile:
    """A file's text, which `encode` turns back into the same bytes whatever their encoding."""

    path: Path
    text: str
    encoding: str = "utf-8"
    byte_order_mark: bytes = b""

    @cached_property
    def printable_text(self) -> str:
        """The text for parsers, with the same indices and no character that they would reject."""
        text = re.sub(r"\r(?!\n)", "\n", self.text)
        return _UNPRINTABLE.sub(
            lambda match: "?" if "\udc80" <= match[0] <= "\udcff" else " ", text
        )

    def apply_edits(self, edits: Iterable[Edit]) -> "SourceFile":
        """Return the file with these non-overlapping edits."""
        pieces = []
        position = 0
        for start, end, replacement in sorted(set(edits)):
            pieces += [self.text[position:start], replacement]
            position = end
        return replace(self, text="".join([*pieces, self.text[position:]]))

    def encode(self) -> bytes:
        """Return the file's bytes."""
        return self.byte_order_mark + self.text.encode(self.encoding, "surrogateescape")


def read_source(path: Path) -> SourceFile:
    """Read a file. Bytes that are not UTF-8, as in a comment in a legacy encoding, are escaped."""
    try:
        content = read_bytes(path, MAX_BYTES)
        mark = next(filter(content.startswith, [*_BYTE_ORDER_MARKS, codecs.BOM_UTF8, b""]))
        encoding = _BYTE_ORDER_MARKS.get(mark, "utf-8")
        text = content[len(mark) :].decode(encoding, "surrogateescape")
    except (InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error
    return SourceFile(path.absolute(), text, encoding, mark)


def check_number(value: float) -> float:
    """Return `value`, or raise `ValueError` if no species' thermochemistry can have it."""
    if not abs(value) < _MAX_MAGNITUDE:
        raise ValueError(f"{value:g} is no valid coefficient")
    return value


def format_number(value: float) -> str:
    """Return a number for a free-format file."""
    return repr(float(f"{value:.11g}"))


class NumberField(NamedTuple):
    """One number of a species' thermochemistry, and its span in the text.

    Attributes
    ----------
    evaluate
        The function of the species' thermochemistry that the number follows, in the file's unit.
    """

    start: int
    end: int
    value: float
    evaluate: Callable[[Any], float]
    format_value: Callable[[float], str] = format_number

    def create_edit(self, old_thermo: Any, new_thermo: Any) -> Edit | None:
        """Return the edit from `old_thermo` to `new_thermo`, or None if the number stays."""
        offset = self.value - float(self.evaluate(old_thermo))
        new_value = float(self.evaluate(new_thermo)) + offset
        if abs(new_value - self.value) <= 1e-10 * abs(self.value):
            return None
        return Edit(self.start, self.end, self.format_value(new_value))


def select_coefficient(row: int, column: int, scale: float = 1.0) -> Callable[[Any], float]:
    """Return the `NumberField.evaluate` of one NASA coefficient, multiplied by `scale`."""
    return lambda thermo: thermo.terms[row, column] * scale
