"""The species of Chemkin files, with the position of each coefficient.

As in Chemkin and Cantera, the first entry of a name counts, and the mechanism's own THERMO section
comes before the thermo file.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem

from dftcal.core.elements import NUMBERS
from dftcal.core.errors import InputError
from dftcal.core.units import GAS_CONSTANT
from dftcal.mechanisms.notes import parse_stated_structure
from dftcal.mechanisms.records import Entry, Mechanism
from dftcal.mechanisms.sources import NumberField, SourceFile, check_number, select_coefficient
from dftcal.thermo.nasa import Piecewise
from dftcal.writers.polynomials import ONE_ATMOSPHERE

_SECTION = re.compile(
    r"(?i)\s*(ELEM(?:ENTS)?|SPEC(?:IES)?|THER(?:MO?)?(?:\s+NASA9)?|REAC(?:TIONS?)?|TRAN(?:SPORT)?"
    r"|SITE|BULK)(?![^\s/])"
)
_END = re.compile(r"(?i)(?<!\S)END(?!\S)")
_CONDENSED_PHASES = {"S": "solid", "L": "liquid", "C": "condensed"}
_NASA9_EXPONENTS = [-2, -1, 0, 1, 2, 3, 4]


class _Line(NamedTuple):
    number: int
    start: int
    code: str
    comment: str


def is_chemkin(text: str) -> bool:
    """Return whether a text has a SPECIES or THERMO section."""
    return bool(re.search(r"(?im)^[ \t]*(SPEC(IES)?|THER(MO?)?)\b(?![ \t]*[(=:])", text))


def read_chemkin(sources: list[SourceFile]) -> Mechanism:
    """Read a mechanism, a thermo file, or a mechanism and then its thermo file."""
    sections = [_split_sections(source) for source in sources]
    definitions: dict[str, Entry] = {}
    for source, section in zip(sources, sections, strict=True):
        for entry in (*_read_nasa9(section["NASA9"]), *_read_nasa7(section["THER"])):
            definitions.setdefault(entry.name, entry._replace(path=source.path))
    declared = {name: line for line in sections[0]["SPEC"] for name in line.code.split()}
    if not declared:
        if len(sources) > 1:
            raise InputError("The file has no SPECIES section. Audit each thermo file by itself.")
        is_surface = bool(sections[0]["SITE"] or sections[0]["BULK"])
        phase = {"is_gas": False, "condensed_phase": "surface"} if is_surface else {}
        entries = [entry._replace(**phase) for entry in definitions.values()]  # type: ignore[arg-type]
        return Mechanism("chemkin", sources, entries)
    fault = "No thermo data is found for it." + " Name its thermo file with --thermo." * (
        len(sources) == 1
    )
    if not declared.keys() & definitions.keys():
        raise InputError(fault.replace("for it", "for any species"))
    entries = []
    for name, line in declared.items():
        entry = definitions.get(name) or Entry(name, {}, fault=fault)
        if len(line.code.split()) == 1 and (stated := parse_stated_structure(line.comment, {})):
            entry = entry._replace(structure=stated)
        entries.append(entry)
    return Mechanism("chemkin", sources, entries, ["gas"])


def _split_sections(source: SourceFile) -> dict[str, list[_Line]]:
    """Return the lines of each section, by the first four letters of its keyword."""
    sections = defaultdict(list)
    section = "THER"  # a thermo file may lack its keyword
    start = 0
    for number, text in enumerate(source.printable_text.split("\n"), start=1):
        code, _, comment = text.removesuffix("\r").partition("!")
        if keyword := _SECTION.match(code):
            section = "NASA9" if keyword[1].endswith("9") else keyword[1][:4].upper()
            code = "" if section in ("THER", "NASA9") else code[keyword.end() :]
        end = _END.search(code)
        if end and section != "SPEC" and section != "ELEM" and code[: end.start()].strip():
            end = None
        sections[section].append(
            _Line(number, start, code[: end.start()] if end else code, comment)
        )
        section = "" if end else section
        start += len(text) + 1
    return sections


def _parse_number(text: str) -> float:
    return check_number(float(text.strip().lower().replace("d", "e").replace("e ", "e+")))


def _parse_optional(text: str, default: float) -> float:
    try:
        return _parse_number(text)
    except ValueError:
        return default


def _parse_composition(text: str, width: int) -> dict[str, float]:
    cells = (text[index : index + width] for index in range(0, len(text), width))
    atoms: dict[str, float] = {}
    for cell in cells:
        symbol = cell[:2].strip().capitalize()
        if symbol.isalpha() and (count := _parse_optional(cell[2:], 0)):
            atoms[symbol] = atoms.get(symbol, 0) + count
    return atoms


def _format_fixed(template: str, width: int, value: float) -> str:
    """Return `value` in `width` columns, with the exponent letter of `template`."""
    letter = re.search("[DdEe]", template)
    return f"{value:{width}.{width - 7}E}".replace("E", letter[0] if letter else "E")


def _read_field(
    line: _Line, column: int, width: int, evaluate: Callable[[Any], float]
) -> NumberField:
    text = line.code[column : column + width]
    start = line.start + column
    formatter = partial(_format_fixed, text, width)
    return NumberField(start, start + len(text), _parse_number(text), evaluate, formatter)


def _create_entry(name: str, atoms: dict[str, float], phase: str, comments: str) -> Entry:
    electron_count = atoms.pop("E", 0)
    return Entry(
        name,
        atoms,
        -round(electron_count),
        pressure=ONE_ATMOSPHERE,
        structure=parse_stated_structure(comments, {}),
        is_gas=not phase,
        condensed_phase=phase,
    )


def _add_polynomials(
    entry: Entry, limits: Sequence[float], terms: Any, fields: list[NumberField]
) -> Entry:
    if not (limits[0] >= 0 and (np.diff(limits) > 0).all()):
        raise ValueError("its temperatures do not ascend")
    thermo = Piecewise(tuple(limits), np.array(terms), ONE_ATMOSPHERE)
    return entry._replace(thermo=thermo, limits=thermo.limits, fields=fields)


def _add_fault(entry: Entry, line: _Line, error: Exception) -> Entry:
    return entry._replace(fault=f"Its thermo entry on line {line.number} is invalid: {error}.")


def _read_nasa7(section: list[_Line]) -> Iterator[Entry]:
    lines = [line for line in section if line.code.strip()]
    defaults = [300.0, 1000.0, 5000.0]
    for line in lines:
        with suppress(ValueError):
            low, middle, high = map(_parse_number, line.code.split()[:3])
            if line.code[79:80] not in ("2", "3", "4"):
                defaults = [low, middle, high]
                break
    comments = {line.number: line.comment for line in section}
    previous_end = section[0].number - 1 if section else 0
    for index, header in enumerate(lines):
        if header.code[79:80] != "1" or not header.code[:24].strip():
            continue
        first = index + 1
        while first < len(lines) and lines[first - 1].code.rstrip().endswith("&"):
            first += 1
        rows = lines[first : first + 3]
        if [row.code[79:80] for row in rows] != ["2", "3", "4"]:
            continue
        note = "\n".join(comments.get(n, "") for n in range(previous_end + 1, rows[-1].number + 1))
        previous_end = rows[-1].number
        phase = _CONDENSED_PHASES.get(header.code[44].upper(), "")
        atoms = _read_nasa7_composition(header, lines[index + 1 : first])
        entry = _create_entry(header.code[:24].split()[0], atoms, phase, note)
        try:
            yield _read_nasa7_polynomials(entry, header, rows, defaults)
        except ValueError as error:
            yield _add_fault(entry, header, error)


def _read_nasa7_composition(header: _Line, continuation: list[_Line]) -> dict[str, float]:
    if words := " ".join(line.code.replace("&", " ") for line in continuation).split():
        pairs = zip(words[::2], words[1::2], strict=False)
        return {symbol.capitalize(): _parse_optional(count, 0) for symbol, count in pairs}
    atoms = _parse_composition(header.code[24:44] + header.code[73:78], 5)
    return atoms | _parse_composition(header.code[80:], 10)


def _read_nasa7_polynomials(
    entry: Entry, header: _Line, rows: list[_Line], defaults: list[float]
) -> Entry:
    low = _parse_optional(header.code[45:55], defaults[0])
    high = _parse_optional(header.code[55:65], defaults[2])
    middle = _parse_optional(header.code[65:75], _parse_optional(header.code[65:73], defaults[1]))
    get_atomic_weight = Chem.GetPeriodicTable().GetAtomicWeight
    mass = sum(
        get_atomic_weight(NUMBERS.get(symbol, 0)) * count for symbol, count in entry.atoms.items()
    )
    if abs(middle - mass) < 0.1 and middle % 1:  # NASA's own tables have the molar mass here
        middle = defaults[1]
    cells = [(rows[index // 5], 15 * (index % 5)) for index in range(14)]
    cell_sets = [cells[7:], cells[:7]]  # the file has the high-temperature set first
    terms = [[_parse_number(line.code[i : i + 15]) for line, i in cells] for cells in cell_sets]
    row_of_set = {0: 0, 1: 1}
    limits = [low, middle, high]
    if not low < middle < high:
        used = int(middle <= low) if all(map(any, terms)) else int(any(terms[1]))
        row_of_set = {index: 0 for index in (0, 1) if terms[index] == terms[used]}
        limits = [low, high]
        terms = [terms[used]]
    fields = [
        _read_field(line, start, 15, select_coefficient(row, column))
        for index, row in row_of_set.items()
        for column, (line, start) in enumerate(cell_sets[index])
    ]
    entry = _add_polynomials(entry, limits, terms, fields)
    with suppress(ValueError):  # Burcat's tables add H(298.15 K) / R as a fifteenth number
        field = _read_field(rows[2], 60, 15, lambda thermo: thermo.enthalpy() / GAS_CONSTANT)
        if field.value and abs(field.value - field.evaluate(entry.thermo)) < 50:
            return entry._replace(fields=[*fields, field])
    return entry


def _read_nasa9(section: list[_Line]) -> Iterator[Entry]:
    lines = [line for line in section if line.code.strip()]
    index = 0
    while index + 1 < len(lines):
        title, header = lines[index : index + 2]
        range_count = int(header.code[:2]) if re.match(r"[ \d]\d ", header.code) else 0
        atoms = _parse_composition(header.code[10:50], 8)
        if not (range_count and atoms):
            index += 1
            continue
        rows = lines[index + 2 : index + 2 + 3 * range_count]
        phase = "condensed" if _parse_optional(header.code[50:52], 0) else ""
        note = "\n".join(line.comment for line in (title, header, *rows))
        entry = _create_entry(title.code.split()[0], atoms, phase, note)
        try:
            if len(rows) < 3 * range_count:
                raise ValueError("it is cut off")
            yield _read_nasa9_polynomials(entry, header, rows)
        except ValueError as error:
            yield _add_fault(entry, title, error)
        index += 2


def _read_nasa9_polynomials(entry: Entry, header: _Line, rows: list[_Line]) -> Entry:
    ranges = sorted(
        (_parse_number(rows[index].code[:11]), _parse_number(rows[index].code[11:21]), index)
        for index in range(0, len(rows), 3)
    )
    fields = []
    for row, (_, _, index) in enumerate(ranges):
        exponents = re.findall(r"-?\d\.\d*", rows[index].code[23:58])
        if exponents and list(map(float, exponents)) != _NASA9_EXPONENTS:
            raise ValueError("its exponents are not -2 to 4")
        cells = [(rows[index + 1], start) for start in range(0, 80, 16)]
        cells += [(rows[index + 2], start) for start in (0, 16, 48, 64)]
        for column, (line, start) in enumerate(cells):
            fields.append(_read_field(line, start, 16, select_coefficient(row, column)))
    terms = np.reshape([field.value for field in fields], (-1, 9))
    limits = [*(low for low, _, _ in ranges), ranges[-1][1]]
    entry = _add_polynomials(entry, limits, terms, fields)
    with suppress(ValueError):  # the header repeats H(298.15 K), in J/mol
        field = _read_field(header, 65, 15, lambda thermo: 1e3 * thermo.enthalpy())
        if field.value:
            field = field._replace(
                value=field.evaluate(entry.thermo), format_value="{:15.3f}".format
            )
            return entry._replace(fields=[*fields, field])
    return entry
