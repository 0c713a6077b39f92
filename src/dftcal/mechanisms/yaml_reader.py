"""The species of Cantera's YAML files, with the position of each number."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dftcal.core.errors import InputError
from dftcal.core.files import resolve_path
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.mechanisms.notes import parse_stated_structure
from dftcal.mechanisms.records import Entry, FileReference, Mechanism, mark_repeated
from dftcal.mechanisms.solver import translate_errors
from dftcal.mechanisms.sources import NumberField, SourceFile, check_number, select_coefficient
from dftcal.mechanisms.yaml_nodes import (
    convert_node,
    get_children,
    get_items,
    get_span,
    get_text,
    parse_document,
)
from dftcal.thermo.nasa import Piecewise

_GAS_MODELS = re.compile(r"(?i)ideal-?gas.*|redlich-?kwong.*|peng-?robinson|plasma")
_POLYNOMIAL_MODELS = ("NASA7", "NASA9", "Shomate")
_IMPORTING_KEYS = ("species", "reactions", "elements", "adjacent-phases")
# Shomate's A to G as NASA9 coefficients: the column of each, and its multiple of that coefficient.
_SHOMATE_COLUMNS = (2, 3, 4, 5, 0, 7, 8)
_SHOMATE_SCALES = 1e3 * GAS_CONSTANT * np.array([1, 1e3, 1e6, 1e9, 1e-6, 1e-3, 1])


class CanteraThermo(NamedTuple):
    """Any of Cantera's models of a species, which give J/kmol."""

    model: Any

    def enthalpy(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the enthalpy."""
        return np.vectorize(self.model.h)(temperature) / 1e6

    def entropy(self, temperature: ArrayLike = STANDARD_TEMPERATURE, pressure: float = 1.0) -> Any:
        """Return the entropy at a pressure in bar."""
        ratio = pressure * 1e5 / self.model.reference_pressure
        return np.vectorize(self.model.s)(temperature) / 1e6 - GAS_CONSTANT * np.log(ratio)

    def heat_capacity(self, temperature: ArrayLike = STANDARD_TEMPERATURE) -> Any:
        """Return the heat capacity at constant pressure."""
        return np.vectorize(self.model.cp)(temperature) / 1e6


def is_yaml(text: str) -> bool:
    """Say whether a text is in Cantera's format."""
    return bool(re.search(r"(?m)^[\"']?(species|phases)[\"']?\s*:", text))


def read_yaml(main: SourceFile, load_source: Callable[[Path], SourceFile]) -> Mechanism:
    """Read every species of each section that a phase uses. `load_source` opens the imports."""
    sources = {main.path: main}
    documents = {main.path: parse_document(main)}
    phases = [get_items(node) for node in get_children(documents[main.path].get("phases"))]
    references = []
    paths = {"": main.path}
    for node in (node for phase in phases for node in _find_imports(phase)):
        name = node.value.rpartition("/")[0]
        if path := _find_file(name, main.path):
            paths[name] = path
            if path not in sources:
                sources[path] = load_source(path)
                documents[path] = parse_document(sources[path])
            start = get_span(node, main)[0]
            references.append(FileReference(start, start + len(name), path))
    sections: dict[tuple[Path, str], list[Entry]] = {}
    gas_phases = []
    for phase in phases or [{}]:
        phase_name = get_text(phase.get("name"))
        is_gas = not phases or bool(_GAS_MODELS.fullmatch(get_text(phase.get("thermo"))))
        gas_phases += [phase_name] * bool(phases and is_gas)
        for reference, names in _list_selections(phase.get("species")):
            file_name, _, section = reference.rpartition("/")
            if file_name not in paths:
                raise InputError(f"Phase '{phase_name}' imports {file_name}, which is not found.")
            path = paths[file_name]
            if (path, section) not in sections:
                sections[path, section] = _read_section(documents[path], section, sources[path])
            entries = sections[path, section]
            defined = {entry.name for entry in entries}
            fault = f"Phase '{phase_name}' lists it, but '{reference}' does not define it."
            entries += [
                Entry(n, {}, fault=fault, is_gas=False) for n in names or () if n not in defined
            ]
            selected = defined if names is None else set(names)
            usage: Any = (
                {"is_gas": True} if is_gas else {"condensed_phase": phase_name or "unnamed"}
            )
            elements = _get_permitted_elements(phase)
            for index, entry in enumerate(entries):
                symbols = {*entry.atoms, *["E"] * bool(entry.charge)}
                if entry.name in selected and symbols <= (elements or symbols):
                    entries[index] = entry._replace(**usage)
    entries = [entry for section_entries in sections.values() for entry in section_entries]
    return Mechanism("cantera", list(sources.values()), entries, gas_phases, references)


def _get_permitted_elements(phase: dict[str, Any]) -> set[str]:
    """Return the elements of a phase that skips the species with others; else none."""
    if get_text(phase.get("skip-undeclared-elements")).lower() != "true":
        return set()
    selections = _list_selections(phase.get("elements"))
    return {symbol.capitalize() for _, symbols in selections for symbol in symbols or ()}


def _find_imports(phase: dict[str, Any]) -> Iterator[Any]:
    """Yield each scalar of the form ``file/section``."""
    for key in _IMPORTING_KEYS:
        for child in get_children(phase.get(key)):
            nodes = [pair[0] for pair in child.value] if child.id == "mapping" else []
            nodes += [child] * (key == "reactions")
            yield from (node for node in nodes if "/" in get_text(node))


def _find_file(name: str, main_path: Path) -> Path | None:
    """Search as Cantera does: beside the main file, and then in its data directories."""
    import cantera

    for directory in (main_path.parent, *cantera.get_data_directories()):
        path = Path(directory, os.path.expanduser(name))  # noqa: PTH111 (never raises)
        if os.path.isfile(path):  # noqa: PTH113 (never raises)
            return (
                main_path if resolve_path(path) == resolve_path(main_path) else resolve_path(path)
            )
    return None


def _list_selections(node: Any) -> Iterator[tuple[str, list[str] | None]]:
    """Yield each section that a phase takes species from, with their names; None for all."""
    children = get_children(node)
    selections = [pair for child in children for pair in get_items(child).items()]
    for section, names in selections or [("species", node)]:
        is_list = names and names.id == "sequence"
        yield section, list(dict.fromkeys(map(get_text, names.value))) if is_list else None


def _read_section(document: dict[str, Any], section: str, source: SourceFile) -> list[Entry]:
    unit_nodes = get_items(document.get("units"))
    entries = []
    for fields in map(get_items, get_children(document.get(section))):
        species_unit_nodes = unit_nodes | get_items(fields.get("units"))
        if "name" not in fields:
            unit_nodes = species_unit_nodes
            continue
        entry = Entry(get_text(fields["name"]), {}, path=source.path, is_gas=False)
        units = {key: get_text(node) for key, node in species_unit_nodes.items()}
        try:
            entries.append(_read_species(entry, fields, units, source))
        except (ValueError, OverflowError) as error:
            line = fields["name"].start_mark.line + 1
            fault = f"Its definition on line {line} of {source.path.name} is invalid: {error}"
            entries.append(entry._replace(fault=fault))
    return mark_repeated(entries)


def _read_species(
    entry: Entry, fields: dict[str, Any], units: dict[str, str], source: SourceFile
) -> Entry:
    composition = get_items(fields.get("composition"))
    counts = {
        symbol.capitalize(): check_number(float(get_text(node)))
        for symbol, node in composition.items()
    }
    nodes = get_items(fields.get("thermo"))
    note = f"{get_text(fields.get('note'))} {get_text(nodes.get('note'))}"
    entry = entry._replace(
        charge=-round(counts.pop("E", 0)),
        atoms={symbol: count for symbol, count in counts.items() if count},
        structure=parse_stated_structure(note, {k: get_text(v) for k, v in fields.items()}),
    )
    if not nodes:
        return entry._replace(fault="It has no thermochemistry.")
    data = {key: convert_node(node) for key, node in nodes.items() if key != "note"}
    model = _create_model(data, units)
    for value in np.ravel(data["data"]) if data["model"] in _POLYNOMIAL_MODELS else ():
        check_number(float(value))
    check_number(model.h(STANDARD_TEMPERATURE) / 1e6 + model.s(STANDARD_TEMPERATURE))
    pressure = model.reference_pressure / 1e5
    limits = (model.min_temp, model.max_temp)
    entry = entry._replace(thermo=CanteraThermo(model), limits=limits, pressure=pressure)
    if data["model"] == "constant-cp":
        return _read_constant_cp(entry, nodes, data, units, source)
    if data["model"] not in _POLYNOMIAL_MODELS:
        return entry
    limits = tuple(dict.fromkeys(model.input_data["temperature-ranges"]))  # one range ends twice
    terms = np.array(data["data"], dtype=float)
    terms = terms[: len(limits) - 1]
    columns = list(range(terms.shape[1]))
    scales = np.ones(len(columns))
    if data["model"] == "Shomate":
        columns, scales = list(_SHOMATE_COLUMNS), _SHOMATE_SCALES
        coefficients, terms = terms, np.zeros((len(terms), 9))
        terms[:, columns] = coefficients / scales
        terms[:, -1] -= terms[:, 2] * np.log(1e3)  # Shomate's temperatures are in 1,000 K
        entry = entry._replace(free_columns=_SHOMATE_COLUMNS[:5])
    if len(terms) != len(limits) - 1 or not (np.diff(limits) > 0).all():
        return entry
    number_fields = []
    for row, row_node in enumerate(get_children(nodes["data"])[: len(terms)]):
        for index, node in enumerate(get_children(row_node)):
            evaluate = select_coefficient(row, columns[index], scales[index])
            if data["model"] == "Shomate" and index == 6:
                evaluate = _select_shomate_entropy(row)
            number_fields.append(NumberField(*get_span(node, source), float(node.value), evaluate))
    thermo = Piecewise(limits, terms, pressure)
    return entry._replace(thermo=thermo, limits=limits, fields=number_fields)


def _select_shomate_entropy(row: int) -> Callable[[Any], float]:
    scale = _SHOMATE_SCALES[-1]
    return lambda thermo: scale * (thermo.terms[row, -1] + thermo.terms[row, 2] * np.log(1e3))


def _create_model(data: dict[str, Any], units: dict[str, str]) -> Any:
    import cantera

    definition = {"name": "X", "composition": {"H": 1}, "thermo": data}
    with translate_errors():
        model = cantera.Species.from_yaml(json.dumps({"units": units} | definition)).thermo
    if model is None or "model" not in data:
        raise ValueError("its thermo has no model.")
    return model


def _read_constant_cp(
    entry: Entry,
    nodes: dict[str, Any],
    data: dict[str, Any],
    units: dict[str, str],
    source: SourceFile,
) -> Entry:
    """Read the model as a polynomial of one term, whose ``h0`` and ``s0`` can be edited."""
    model = entry.thermo
    assert model
    polynomial = Piecewise(entry.limits, np.zeros((1, 7)), entry.pressure)
    entropy = model.entropy(pressure=entry.pressure)
    polynomial = polynomial.shift_values(model.enthalpy(), entropy, model.heat_capacity())
    fields = []
    for key, column, quantity in (("h0", -2, "enthalpy"), ("s0", -1, "entropy")):
        if words := get_text(nodes.get(key)).split():
            # Cantera converts the unit: one more of it changes the quantity by `unit_size`.
            value = float(words[0])
            probe = " ".join([repr(value + 1), *words[1:]]) if words[1:] else value + 1
            changed = CanteraThermo(_create_model(data | {key: probe}, units))
            unit_size = getattr(changed, quantity)() - getattr(model, quantity)()
            start = get_span(nodes[key], source)[0]
            evaluate = select_coefficient(0, column, GAS_CONSTANT / unit_size)
            fields.append(NumberField(start, start + len(words[0]), value, evaluate))
    fields *= len(fields) == 2  # a number that is left to its default cannot be edited
    return entry._replace(thermo=polynomial, fields=fields, free_columns=())
