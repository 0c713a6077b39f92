"""The columns in which a table states each row's charge, spin and level of theory."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dftcal.core.errors import InputError
from dftcal.core.level import UNSTATED, Level
from dftcal.readers.tables.sheets import Column, is_missing, normalize_header, to_text

_SPIN = r"(?:(?:total|net|electronic|ground_state)_)?(?:spin_?)?"
_HEADERS = {
    "charge": r"(?:(?:net|tot|total|formal|mol|molecular|ionic)_?)?(?:charges?|chg|chrg)(_e)?",
    "multiplicity": rf"{_SPIN}(?:mult?|multi|multip|multiplicity|multiplicities|2s_?\+_?1)"
    r"(?:_(?:2s_?\+_?1|m))?",
    "unpaired": r"(?:(?:n|num|no|number)_?(?:of_)?)?(?:unpaired(?:_e|_electrons?|_spins?)?"
    r"|radical_electrons)|(?:spin_)?2s|uhf|nupdown|(?:total_)?mag(?:mom|netic_moment)",
    "spin": r"(?:(?:total|net|electronic)_)?spin(?:_state|_s)?",
    "state": r"(?:electronic_)?state",
    "level": r"level",
    "functional": r"(?:(?:dft|xc)_)?functional|xc",
    "method": r"(?:(?:dft|qm|qc|calculation|computational)_)?(?:method|theory|level)"
    r"|(?:level_of_theory|theory_level|lot|model_chemistry|(?:method|functional)_basis(?:_set)?)",
    "basis": r"basis(?:_?set)?",
    "dispersion": r"(?:empirical_)?dispersion(?:_correction)?",
}
_MULTIPLICITY_NAMES = (
    "singlet",
    "doublet",
    "triplet",
    "quartet",
    "quintet",
    "sextet",
    "septet",
    "octet",
)
_GENERIC_METHODS = ("dft", "ks", "rks", "uks", "ks-dft", "ab initio", "composite")
_INTEGER_TOLERANCE = 0.05  # a magnetic moment is this near an integer


class RowState(NamedTuple):
    """What a row states. A `partial` level may leave out the basis, settings and geometry."""

    charge: int | None = None
    multiplicity: int | None = None
    level: str = ""
    partial: bool = False


def classify_header(header: str) -> str | None:
    """Return what a column with this header states, if it is a charge, a spin or a level.

    Examples
    --------
    >>> tuple(map(classify_header, ["Spin multiplicity (2S+1)", "Basis Set", "energy"]))
    ('multiplicity', 'basis', None)
    """
    key = re.sub(r"[^a-z0-9+]+", "_", normalize_header(header)).strip("_")
    return next((kind for kind, names in _HEADERS.items() if re.fullmatch(names, key)), None)


class StateColumns:
    """Reads the `RowState` of rows under one header, from the columns that hold no `values`."""

    def __init__(self, header: list[str], values: Iterable[Column], molecules: bool = True) -> None:
        value_indices = {column.column_index for column in values}
        kinds = [
            (index, classify_header(text))
            for index, text in enumerate(header)
            if index not in value_indices
        ]
        kinds = [(index, kind) for index, kind in kinds if molecules or kind not in _PARSERS]
        self._columns = [(index, kind, header[index]) for index, kind in kinds if kind]

    def read(self, cells: list[Any]) -> RowState:
        """Return what a row states, and refuse columns that disagree."""
        entries: dict[str, tuple[Any, str]] = {}
        for index, kind, header in self._columns:
            if not is_missing(cells[index]):
                field, parse_cell = _PARSERS.get(kind, (kind, lambda text, _: text))
                if (value := parse_cell(to_text(cells[index]), header)) is None:
                    continue
                first_value, first_header = entries.setdefault(field, (value, header))
                if first_value != value:
                    raise InputError(
                        f"The columns '{first_header}' and '{header}' give different values of the "
                        f"{field}. Keep one."
                    )
        if not entries:
            return RowState()
        values = {field: value for field, (value, _) in entries.items()}
        return RowState(values.get("charge"), values.get("multiplicity"), *_format_level(values))


def parse_state_labels(labels: Mapping[str, Any]) -> RowState:
    """Return what the keys of ASE atoms or of an SDF record state. There, ``spin`` is 2S + 1."""
    header, cells = [], []
    for key, value in zip(map(str, labels), labels.values(), strict=True):
        if key.casefold() == "spin":  # no multiplicity is zero, so that can only mean a singlet
            key, value = "spin multiplicity", 1 if _parse_number(str(value)) == 0 else value
        # A moment is a result, which the readers judge by themselves.
        if classify_header(key) in _PARSERS and np.isscalar(value) and "mag" not in key.casefold():
            header.append(key)
            cells.append(value)
    return StateColumns(header, ()).read(cells)


def is_compatible_level(partial_level: Level, level: Level) -> bool:
    """Say whether a level agrees with all that a partial one states."""
    return (
        (partial_level.method == UNSTATED or Level(partial_level.method) == Level(level.method))
        and (not partial_level.basis or Level("", partial_level.basis) == Level("", level.basis))
        and set(partial_level.settings) <= set(level.settings)
        and (
            partial_level.geometry is None
            or is_compatible_level(partial_level.geometry, level.geometry or level)
        )
    )


def _format_level(values: dict[str, Any]) -> tuple[str, bool]:
    method = values.get("level") or values.get("functional") or values.get("method", "")
    method, slash, rest = ("" if method.casefold() in _GENERIC_METHODS else method).partition("/")
    dispersion = values.get("dispersion", "")
    if method and (dispersion_match := re.fullmatch(r"(?i)g?(d[234].*)", dispersion)):
        method += "" if re.search(r"(?i)d[234]", method) else f"-{dispersion_match[1]}"
    if not slash and "basis" in values:
        return f"{method or UNSTATED}/{values['basis']}", True
    return method + slash + rest, "level" not in values


def _parse_integer(text: str, header: str) -> int:
    value = _parse_number(text)
    if value is None or abs(value - round(value)) > _INTEGER_TOLERANCE:
        raise InputError(f"The {header} '{text}' is not a whole number. Correct it.")
    return round(value)


def _parse_number(text: str) -> float | None:
    text = re.sub(r"^(\d*)([-+])$", lambda m: m[2] + (m[1] or "1"), re.sub("[−–]", "-", text))
    match = re.fullmatch(r"([-+]?\d{1,6}(?:[.,]\d*)?(?:e-\d+)?)(/2)?", text)
    return match and float(match[1].replace(",", ".")) / (2 if match[2] else 1)


def _parse_spin_name(text: str, _: str = "") -> int | None:
    return (
        _MULTIPLICITY_NAMES.index(text.casefold()) + 1
        if text.casefold() in _MULTIPLICITY_NAMES
        else None
    )


def _parse_spin(text: str, header: str) -> int:
    """Read a column that could hold S, 2S or 2S + 1, where all who write it mean the same."""
    value = _parse_number(text)
    if value is not None and (value == 0 or value % 1 == 0.5):
        return round(2 * abs(value)) + 1
    if multiplicity := _parse_spin_name(text):
        return multiplicity
    raise InputError(
        f"The {header} '{text}' could be S, 2S or 2S + 1. Call the column 'multiplicity' if it is "
        "2S + 1, or 'unpaired electrons' if it is 2S."
    )


_PARSERS: dict[str, tuple[str, Callable[[str, str], int | None]]] = {
    "charge": ("charge", _parse_integer),
    "multiplicity": (
        "multiplicity",
        lambda *cell: _parse_spin_name(*cell) or _parse_integer(*cell),
    ),
    "unpaired": ("multiplicity", lambda *cell: abs(_parse_integer(*cell)) + 1),
    "spin": ("multiplicity", _parse_spin),
    "state": ("multiplicity", _parse_spin_name),
}
