"""RMG's thermo libraries and species dictionaries. A library is Python, which is never run."""

import ast
import re
import warnings
from collections.abc import Callable
from itertools import accumulate
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from dftcal.core.errors import DftcalError, InputError
from dftcal.core.units import KJ_PER_MOL
from dftcal.fragments.adjacency import from_adjacency
from dftcal.mechanisms.records import Entry, Structure, mark_repeated
from dftcal.mechanisms.sources import NumberField, SourceFile, check_number, select_coefficient
from dftcal.mechanisms.wilhoit import Wilhoit
from dftcal.thermo.nasa import MAX_TEMPERATURE, MIN_TEMPERATURE, Piecewise
from dftcal.thermo.tabulated import TabulatedThermo

_FIRST_LINE = re.compile(r"(multiplicity\b|\d+\.?\s+(\*\d*\s+)?[A-Z])")
_UNIT_SIZES = {
    "K": 1.0,
    "J": 1e-3,
    "kJ": 1.0,
    "cal": KJ_PER_MOL["kcal/mol"] / 1e3,
    "kcal": KJ_PER_MOL["kcal/mol"],
}


def is_library(text: str) -> bool:
    """Return whether a text is a thermo library."""
    return bool(re.search(r"(?m)^entry\s*\(", text))


def is_dictionary(text: str) -> bool:
    """Return whether a text holds adjacency lists."""
    return bool(
        re.search(r"(?m)^\s*1\.?\s+(\*\d*\s+)?[A-Z][a-z]?\s+u?\d\w?(\s+(p\d|c[-+0]|\{)|\s*$)", text)
    )


def read_dictionary(text: str) -> list[tuple[str, Structure]]:
    """Return the name and structure of each block of a species dictionary."""
    blocks: list[tuple[str, list[str]]] = []
    for number, raw_line in enumerate(text.split("\n"), start=1):
        if not (line := raw_line.partition("//")[0].strip()):
            continue
        if not _FIRST_LINE.match(line):
            blocks.append((line.split()[0], []))
        elif not blocks:
            raise InputError(f"Line {number}: The adjacency list has no name. Put one above it.")
        else:
            blocks[-1][1].append(line)
    return [(name, _parse_structure("\n".join(lines))) for name, lines in blocks]


def read_library(source: SourceFile) -> list[Entry]:
    """Return the entries of a library. One that cannot be read has its fault."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes in its comments
            tree = ast.parse(source.printable_text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = f"Line {error.lineno}: " if isinstance(error, SyntaxError) and error.lineno else ""
        raise InputError(f"{line}The library is cut off, or is not valid Python.") from error
    parser = _ThermoParser(source.printable_text)
    entries = []
    solvent = ""
    for statement in tree.body:
        if (
            isinstance(statement, ast.Assign)
            and getattr(statement.targets[0], "id", "") == "solvent"
        ):
            solvent = str(getattr(statement.value, "value", "") or "")
        if not isinstance(statement, ast.Expr) or _get_function_name(statement.value) != "entry":
            continue
        arguments = _get_arguments(statement.value)
        name = str(getattr(arguments.get("label"), "value", f"line {statement.lineno}"))
        adjacency = str(getattr(arguments.get("molecule"), "value", ""))
        structure = _parse_structure(adjacency)
        phase = "surface" if re.search(r"(?m)^\s*\d+\s+(\*\d*\s+)?X\s", adjacency) else solvent
        entry = Entry(
            name, {}, structure=structure, path=source.path, is_gas=not phase, condensed_phase=phase
        )
        if not isinstance(structure, str):
            entry = entry._replace(atoms=structure.composition, charge=structure.charge)
        try:
            entries.append(parser.add_thermo(entry, arguments["thermo"]))
        except (LookupError, ValueError, OverflowError):
            fault = "Its thermo is no complete NASA, Wilhoit or ThermoData entry. Check it."
            entries.append(entry._replace(fault=fault))
    return mark_repeated(entries)


def _parse_structure(adjacency: str) -> Structure:
    try:
        return from_adjacency(adjacency)
    except DftcalError as error:
        return str(error)


def _get_function_name(node: ast.expr) -> str:
    return getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""


def _get_arguments(node: Any) -> dict[str, Any]:
    if not isinstance(node, ast.Call):
        raise ValueError("expected a call")
    return {str(keyword.arg): keyword.value for keyword in node.keywords}


def _get_elements(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.List | ast.Tuple):
        raise ValueError("expected a list or a tuple")
    return node.elts


def _parse_number(node: ast.expr) -> float:
    return check_number(float(ast.unparse(node)))


def _get_unit_size(node: Any) -> float:
    return _UNIT_SIZES[str(getattr(_get_elements(node)[1], "value", "")).partition("/")[0]]


def _parse_quantity(node: Any) -> float:
    """Return a temperature in K, or an energy in kJ, from a pair such as ``(1.2, 'kcal/mol')``."""
    return _get_unit_size(node) * _parse_number(node.elts[0])


def _parse_array(node: Any) -> Any:
    return _get_unit_size(node) * np.array(list(map(_parse_number, _get_elements(node.elts[0]))))


class _ThermoParser:
    """Reads the ``thermo`` argument of entries, with the span of each number."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def add_thermo(self, entry: Entry, node: ast.expr) -> Entry:
        readers = {
            "ThermoData": self._read_table,
            "Wilhoit": self._read_wilhoit,
            "NASA": self._read_nasa,
        }
        arguments = _get_arguments(node)
        thermo, limits, fields = readers[_get_function_name(node)](arguments)
        if isinstance(arguments.get("E0"), ast.Tuple):  # the enthalpy at 0 K
            fields.append(self._read_quantity(arguments["E0"], methodcaller("enthalpy")))
        return entry._replace(thermo=thermo, limits=limits, fields=fields)

    def _get_index(self, line_number: int, byte_offset: int) -> int:
        prefix = self._lines[line_number - 1].encode()[:byte_offset].decode()
        return self._line_starts[line_number - 1] + len(prefix)

    def _read_field(self, node: Any, evaluate: Callable[[Any], float]) -> NumberField:
        start = self._get_index(node.lineno, node.col_offset)
        end = self._get_index(node.end_lineno, node.end_col_offset)
        return NumberField(start, end, _parse_number(node), evaluate)

    def _read_quantity(self, node: Any, evaluate: Callable[[Any], float]) -> NumberField:
        unit_size = _get_unit_size(node)
        return self._read_field(node.elts[0], lambda thermo: evaluate(thermo) / unit_size)

    def _read_table(self, arguments: dict[str, Any]) -> tuple[Any, Any, list[NumberField]]:
        temperatures = _parse_array(arguments["Tdata"])
        capacities = _parse_array(arguments["Cpdata"])
        if temperatures.shape != capacities.shape or (np.diff([0, *temperatures]) <= 0).any():
            raise ValueError
        unit_size = _get_unit_size(arguments["Cpdata"])
        fields = [
            self._read_field(node, _select_element("capacities", index, unit_size))
            for index, node in enumerate(arguments["Cpdata"].elts[0].elts)
        ]
        fields.append(self._read_quantity(arguments["H298"], attrgetter("standard_enthalpy")))
        fields.append(self._read_quantity(arguments["S298"], attrgetter("standard_entropy")))
        standard = (_parse_quantity(arguments[name]) for name in ("H298", "S298"))
        limits = float(temperatures[0]), float(temperatures[-1])
        return TabulatedThermo(temperatures, capacities, *standard), limits, fields

    def _read_wilhoit(self, arguments: dict[str, Any]) -> tuple[Any, Any, list[NumberField]]:
        fields = [
            self._read_field(arguments[f"a{index}"], _select_element("coefficients", index))
            for index in range(4)
        ]
        low, high, *constants = (
            _parse_quantity(arguments[name]) for name in ("Cp0", "CpInf", "B", "H0", "S0")
        )
        thermo = Wilhoit(low, high, np.array([field.value for field in fields]), *constants)
        fields.append(self._read_quantity(arguments["H0"], attrgetter("enthalpy_constant")))
        fields.append(self._read_quantity(arguments["S0"], attrgetter("entropy_constant")))
        limits = tuple(
            _parse_quantity(node) if isinstance(node := arguments.get(name), ast.Tuple) else default
            for name, default in (("Tmin", MIN_TEMPERATURE), ("Tmax", MAX_TEMPERATURE))
        )
        if thermo.scale_temperature <= 0 or not 0 <= limits[0] < limits[1]:
            raise ValueError
        return thermo, limits, fields

    def _read_nasa(self, arguments: dict[str, Any]) -> tuple[Any, Any, list[NumberField]]:
        polynomials = sorted(
            map(_get_arguments, _get_elements(arguments["polynomials"])),
            key=lambda polynomial: _parse_quantity(polynomial["Tmin"]),
        )
        polynomials = [  # without those whose range is one point
            polynomial
            for polynomial in polynomials
            if _parse_quantity(polynomial["Tmin"]) != _parse_quantity(polynomial["Tmax"])
        ]
        nodes = [polynomials[0]["Tmin"], *(polynomial["Tmax"] for polynomial in polynomials)]
        limits = tuple(_parse_quantity(node) for node in nodes)
        rows = [
            [
                self._read_field(node, select_coefficient(row, column))
                for column, node in enumerate(_get_elements(polynomial["coeffs"]))
            ]
            for row, polynomial in enumerate(polynomials)
        ]
        terms = np.array([[field.value for field in fields] for fields in rows])
        if terms.shape[1] not in (7, 9) or limits[0] < 0 or (np.diff(limits) <= 0).any():
            raise ValueError
        return Piecewise(limits, terms), limits, [field for fields in rows for field in fields]


def _select_element(attribute: str, index: int, unit_size: float = 1.0) -> Callable[[Any], float]:
    return lambda thermo: getattr(thermo, attribute)[index] / unit_size
