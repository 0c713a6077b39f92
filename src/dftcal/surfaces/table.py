"""Adsorbates from a table of total energies, with a row for each clean slab."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, Reason
from dftcal.core.level import UNSTATED, Level
from dftcal.core.sample import Refusal, Sample
from dftcal.core.units import find_wavenumber_factor, get_conversion_factor, normalize_unit
from dftcal.readers.ase.keys import parse_partial_level
from dftcal.readers.tables.columns import StateColumns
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
from dftcal.surfaces.adsorbates import DEFAULT_SITE, DEFAULT_SURFACE, Adsorbate
from dftcal.surfaces.labels import (
    CLEAN_NAME,
    NONMETALS,
    find_formulas,
    is_saddle_name,
    parse_composition,
    parse_facet,
    strip_site_marks,
)

_NAME_COLUMNS = ("name", "species_name", "species", "adsorbate")
_ENERGY_COLUMNS = ("energy", "total_energy", "electronic_energy", "dft_energy")
_TEXT_COLUMNS = {
    "surface": ("surface", "surface_name", "metal", "catalyst"),
    "site": ("site", "site_name"),
    "facet": ("facet",),
    "formula": ("formula", "composition"),
    "unit": ("unit", "units", "energy_unit", "energy_units"),
    "frequency_unit": ("frequency_unit", "frequency_units", "frequencies_unit", "freq_unit"),
}
# Rows that differ in one of these columns are of different slabs.
_SLAB_COLUMNS = ("supercell", "cell", "size", "layers", "termination")
_FREQUENCY_HEADER = re.compile(
    r"(?:(?:vib|vibrational|harmonic)[_.]*)?(?:frequenc(?:y|ies)|freqs?|wavenumbers?|vibrations|"
    r"vibs|(?:normal_)?modes)(?![a-z])[\W_]*(?:in_)?(?P<unit>.*)"
)
_NUMBER = re.compile(r"[-+]?(\d{1,15}\.?\d*|\.\d+)(e[-+]?\d{1,2})?[ij]?")


class _Row(NamedTuple):
    """A row's total energy, its slab's key, and its adsorbate unless it is a clean slab."""

    energy: float
    slab_key: tuple[object, ...]
    adsorbate: Adsorbate | None


def read_adsorbates(table: Any, where: Where | None = None) -> list[Adsorbate | Refusal]:
    """Read the rows ``name, energy, frequencies, surface, site``, with a ``slab`` for each site.

    Energies are in eV and frequencies in 1/cm, unless the table gives their units. Of the
    conditions in `where`, those on its other columns select rows.
    """
    source = describe_source(table)
    try:
        sheet = require_table(table, _NAME_COLUMNS)
        conditions = {k: v for k, v in (where or {}).items() if k != "name" and sheet.find(k)}
        reader = _AdsorbateRowReader(sheet := sheet.filter_rows(conditions))
        if not sheet.rows:
            raise InputError("The table has a header but no rows.")
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    rows: list[_Row | Refusal] = []
    slab_energies: dict[object, set[float]] = defaultdict(set)
    for number, cells in sheet.rows:
        origin = f"{source}, row {number}"
        try:
            rows.append(row := reader.read_row(sheet.pad_row(cells), origin))
        except InputError as error:
            rows.append(Sample("", origin).refuse(Reason.BAD_INPUT, str(error)))
            continue
        if row.adsorbate is None:
            slab_energies[row.slab_key].add(row.energy)
    results: list[Adsorbate | Refusal] = []
    for entry in rows:
        if isinstance(entry, Refusal):
            results.append(entry)
        elif (adsorbate := entry.adsorbate) and len(slab_energies[entry.slab_key]) == 1:
            (slab_energy,) = slab_energies[entry.slab_key]
            results.append(adsorbate._replace(energy=entry.energy - slab_energy))
        elif adsorbate:
            fault = (
                "Its surface, site and level need exactly one row named 'slab', with its energy."
            )
            results.append(adsorbate.refuse(fault))
    return results


class _AdsorbateRowReader:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._energy = sheet.find(*_ENERGY_COLUMNS) or sheet.require(
            *_ENERGY_COLUMNS, any_unit=True
        )
        _get_energy_factor(self._energy.unit or "eV")
        self._columns = {key: sheet.find(*names) for key, names in _TEXT_COLUMNS.items()}
        self._columns["name"] = sheet.require(*_NAME_COLUMNS)
        self._columns["frequencies"] = frequencies = _find_frequencies(sheet, self._columns)
        self._frequency_unit = frequencies.unit if frequencies else None
        self._numbers = NumberReader.from_sheet(sheet, [self._energy])
        self._states = StateColumns(sheet.header, [self._energy], molecules=False)
        self._slab_columns = [
            column.column_index
            for column in map(sheet.find, _SLAB_COLUMNS)
            if column
            and len({to_text(sheet.pad_row(c)[column.column_index]) for _, c in sheet.rows}) > 1
        ]
        self._keys = [split_header(header) for header in sheet.header]
        self._spellings: dict[object, tuple[str, str]] = {}

    def read_row(self, cells: list[Any], origin: str) -> _Row:
        self._sheet.check_width(cells)
        text = {
            key: ""
            if column is None or is_missing(cells[column.column_index])
            else to_text(cells[column.column_index])
            for key, column in self._columns.items()
        }
        units = {normalize_unit(unit) for unit in (self._energy.unit, text["unit"]) if unit}
        if len(units) > 1:
            raise InputError(f"The unit is given as both {' and '.join(sorted(units))}. Give one.")
        energy = self._numbers.read(cells[self._energy.column_index])
        energy *= _get_energy_factor(units.pop() if units else "eV")
        text["site"] = text["site"].removesuffix(".0")  # as pandas saves a column with gaps
        facet = parse_facet(text["facet"].removesuffix(".0"))[0]
        site = "_".join(
            [
                facet or text["site"] or DEFAULT_SITE,
                *(to_text(cells[i]) for i in self._slab_columns),
            ]
        )
        location = text["surface"] or DEFAULT_SURFACE, site
        location = self._spellings.setdefault(tuple(map(normalize_header, location)), location)
        level = self._read_level(cells)
        if not text["name"] and not text["formula"]:
            raise InputError("The row has no name. Call a clean slab 'slab'.")
        if text["name"] and CLEAN_NAME.fullmatch(text["name"]):
            return _Row(energy, (location, level), None)
        name = strip_site_marks(text["name"] or text["formula"])
        formula = _find_formula(name)
        if not (composition := parse_composition(strip_site_marks(text["formula"]) or formula)):
            column = "Correct it" if text["formula"] else "Give one in a 'formula' column"
            raise InputError(f"'{text['formula'] or text['name']}' is no formula. {column}.")
        # A formula in the name that contradicts the column is checked after the energy.
        formula = (
            formula
            if parse_composition(formula) == composition or formula == name.replace("X", "")
            else ""
        )
        adsorbate = Adsorbate(
            label="" if name == formula else name,
            formula=formula,
            origin=origin,
            composition=composition,
            energy=energy,
            frequencies=self._read_frequencies(text["frequencies"], text["frequency_unit"]),
            is_saddle="-" in formula or is_saddle_name(name),
            surface=location[0],
            site=location[1],
            binding_site=text["site"] if facet else "",
            level=level,
        )
        return _Row(energy, (location, level), adsorbate)

    def _read_level(self, cells: list[Any]) -> Level | None:
        keys = {
            key: f"{to_text(cell)} {unit or ''}".strip()
            for (key, unit), cell in zip(self._keys, cells, strict=False)
            if not is_missing(cell)
        }
        partial, stated = parse_partial_level(keys), self._states.read(cells).level
        if not stated or stated.startswith(UNSTATED):
            return partial
        level = Level.parse(stated)
        return (partial and level.merge_partial(partial)) or level

    def _read_frequencies(self, text: str, row_unit: str) -> Floats | None:
        factors = {_get_frequency_factor(unit) for unit in (self._frequency_unit, row_unit) if unit}
        if len(factors) > 1:
            raise InputError(f"The frequencies are in both {self._frequency_unit} and {row_unit}.")
        values = _parse_frequencies(text)
        return values * (factors.pop() if factors else 1.0) if len(values) else None


def _find_formula(name: str) -> str:
    """Return the one formula in a name such as ``CO``, ``XCO`` or ``CO_top``; else ''."""
    for text in (name, re.sub("X(?!e)", "", name)):
        if parse_composition(text):
            return text
    formulas = find_formulas(name, NONMETALS)
    return formulas[0] if len(formulas) == 1 else ""


def _get_energy_factor(unit: str) -> float:
    try:
        return get_conversion_factor(unit, "kJ/mol")
    except InputError as error:
        message = f"'{unit}' is not an energy unit. Use eV, meV, Ry, hartree, kJ/mol or kcal/mol."
        raise InputError(message) from error


def _get_frequency_factor(unit: str) -> float:
    if (factor := find_wavenumber_factor(unit)) is None:
        raise InputError(f"'{unit}' is not a unit of frequency. Use cm-1, meV, eV or THz.")
    return factor


def _find_frequencies(sheet: Sheet, other_columns: dict[str, Column | None]) -> Column | None:
    """Return the column of frequencies, and refuse one whose unit is unknown."""
    taken = {column.column_index for column in other_columns.values() if column}
    columns = []
    for index, header in enumerate(sheet.header):
        match, unit = _FREQUENCY_HEADER.fullmatch(normalize_header(header)), split_header(header)[1]
        if match and index not in taken:
            columns.append(Column(index, header, match["unit"].strip(")]_") or None))
        elif unit and unit not in ("eV", "meV") and find_wavenumber_factor(unit):
            columns += [Column(index, header, unit)] * ("zpe" not in header.casefold())
    known = [c for c in columns if not c.unit or find_wavenumber_factor(c.unit)]
    if len(known or columns) > 1:
        raise InputError(
            f"The columns {', '.join(repr(column.key) for column in known or columns)} all look "
            "like frequencies. Put each row's frequencies in one cell, with spaces between them."
        )
    if columns and not known:
        _get_frequency_factor(split_header(columns[0].key)[1] or str(columns[0].unit))
    return known[0] if known else None


def _parse_frequencies(text: str) -> Floats:
    """Read a list in one cell. Commas are decimal only where spaces or semicolons separate it."""
    text = re.sub("[−–]", "-", text.strip("[]() ")).casefold()
    if "." not in text and re.search(r"\d,\d.*[\s;]|[\s;]\d+,\d", text) and ", " not in text:
        text = text.replace(",", ".")
    elif re.fullmatch(r"\d+,\d{1,2}|0,\d+", text):
        raise InputError(f"'{text}' could be one frequency or two. Separate them with spaces.")
    elif re.search(r"\d,\d{3}\.\d* +\d|\d +\d,\d{3}", text):
        raise InputError(f"'{text}' has a thousands separator. Write the frequencies without it.")
    words = [word for word in re.split(r"[\s,;]+", text) if word]
    if invalid := [word for word in words if not _NUMBER.fullmatch(word)]:
        raise InputError(f"'{invalid[0]}' is not a frequency. Correct it.")
    return np.array([-abs(float(w[:-1])) if w[-1] in "ij" else float(w) for w in words])
