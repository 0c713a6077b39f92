"""NASA polynomials as Cantera YAML, a Chemkin thermo file and an RMG thermo library."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from dftcal.core.species import Species
from dftcal.fragments.adjacency import to_adjacency
from dftcal.thermo.nasa import MAX_TEMPERATURE, MIN_TEMPERATURE, Piecewise

ONE_ATMOSPHERE = 1.01325
#: The pressure of each format's standard state, in bar.
PRESSURES = {"cantera": ONE_ATMOSPHERE, "chemkin": ONE_ATMOSPHERE, "rmg": 1.0}
_HEADING = "Corrected thermochemistry from dftcal. The standard-state pressure is 1 {}."
_ELEMENTS_IN_COLUMNS = 4


class ThermoEntry(NamedTuple):
    """One species."""

    name: str
    species: Species
    functions: Piecewise
    note: str

    @property
    def composition(self) -> dict[str, int]:
        """Its atoms; an ion has its extra electrons as ``E``."""
        charge = self.species.charge
        return dict(self.species.composition) | ({"E": -charge} if charge else {})


def quote_yaml(value: object) -> str:
    """Return a value as YAML, with all text quoted, so that ``NO`` stays a name."""
    return json.dumps(value, ensure_ascii=False)


def format_cantera_thermo(functions: Piecewise) -> dict[str, str]:
    """Return the text of each field of a species' ``thermo``."""
    rows = (f"[{', '.join(f'{a:.10e}' for a in row)}]" for row in functions.terms)
    return {
        "model": f"NASA{functions.terms.shape[1]}",
        "temperature-ranges": str(list(map(float, functions.limits))),
        "data": f"[{', '.join(rows)}]",
    }


def format_cantera_species(
    name: str, composition: dict[str, int], functions: Piecewise, note: str
) -> str:
    """Return one item of a list of species."""
    fields = format_cantera_thermo(functions)
    fields["data"] = fields["data"].replace("], ", "],\n      ")
    thermo = "".join(f"    {key}: {text}\n" for key, text in fields.items())
    return (
        f"- name: {quote_yaml(name)}\n  composition: {quote_yaml(composition)}\n  thermo:\n{thermo}"
        f"  note: {quote_yaml(note)}\n"
    )


def format_cantera_yaml(
    entries: Sequence[ThermoEntry], phases: str = "", species: str = "", reactions: str = ""
) -> str:
    """Return an ideal-gas phase with these species, and any further items of the three lists."""
    elements = list(dict.fromkeys(symbol for entry in entries for symbol in entry.composition))
    gases = (format_cantera_species(e.name, e.composition, e.functions, e.note) for e in entries)
    return (
        f"description: {quote_yaml(_HEADING.format('atm'))}\ngenerator: dftcal\n"
        + "units: {length: cm, quantity: mol, activation-energy: kJ/mol}\n" * bool(reactions)
        + f"\nphases:\n- name: gas\n  thermo: ideal-gas\n  elements: {quote_yaml(elements)}\n"
        + f"  species: {quote_yaml([entry.name for entry in entries])}\n"
        + "  kinetics: gas\n" * bool(reactions)
        + f"  state: {{T: 300.0, P: 1 atm}}\n{phases}\nspecies:\n{''.join(gases)}{species}"
        + f"\nreactions:\n{reactions}" * bool(reactions)
    )


def format_chemkin_limits(functions: Piecewise) -> str:
    """Return columns 46 to 73 of a species' first line."""
    low, midpoint, high = functions.limits
    return f"{low:10.3f}{high:10.3f}{midpoint:8.2f}"


def format_chemkin_coefficients(functions: Piecewise) -> list[str]:
    """Return a species' other three lines."""
    numbers = [f"{a:15.8E}" for a in functions.terms[::-1].ravel()]
    return [f"{''.join(numbers[5 * i : 5 * i + 5]):<79}{i + 2}" for i in range(3)]


def format_chemkin_comment(text: str) -> str:
    """Return a text as one line of comment."""
    return "! " + " ".join(text.encode("ascii", "replace").decode().split())


def format_chemkin_thermo(entries: Sequence[ThermoEntry]) -> str:
    """Return a thermo file in Chemkin's fixed columns."""
    lines = [
        f"! {_HEADING.format('atm')}",
        "THERMO",
        f"{MIN_TEMPERATURE:10.3f}{1000:10.3f}{MAX_TEMPERATURE:10.3f}",
    ]
    for entry in entries:
        name, composition, limits = (
            entry.name,
            entry.composition,
            format_chemkin_limits(entry.functions),
        )
        atoms = [f"{symbol.upper():<2}{count:3d}" for symbol, count in composition.items()]
        lines.append(format_chemkin_comment(entry.note))
        if len(atoms) <= _ELEMENTS_IN_COLUMNS:
            lines.append(f"{name:<18}dftcal{''.join(atoms):<20}G{limits}      1")
        else:  # Cantera does not read the columns of a fifth element
            lines.append(f"{name:<18}dftcal{'':<20}G{limits}      1&")
            lines.append(" ".join(f"{symbol.upper()} {n}" for symbol, n in composition.items()))
        lines += format_chemkin_coefficients(entry.functions)
    return "\n".join([*lines, "END"]) + "\n"


def format_rmg_thermo(functions: Piecewise) -> str:
    """Return the ``thermo`` argument of a library's entry."""
    limits = [f"({float(temperature)}, 'K')" for temperature in functions.limits]
    parts = (
        f"            NASAPolynomial(coeffs=[{', '.join(f'{a:.10e}' for a in row)}], "
        f"Tmin={low}, Tmax={high}),\n"
        for row, low, high in zip(functions.terms, limits, limits[1:], strict=False)
    )
    return (
        f"NASA(\n        polynomials = [\n{''.join(parts)}        ],\n"
        f"        Tmin = {limits[0]},\n        Tmax = {limits[-1]},\n    )"
    )


def format_rmg_heading(description: str) -> str:
    """Return the first lines of a library."""
    return f'name = "dftcal"\nshortDesc = {description!a}\nlongDesc = ""\n'


def format_rmg_library(entries: Sequence[ThermoEntry]) -> str:
    """Return a thermo library, which is Python. Users' text is in it only as string literals."""
    return format_rmg_heading(_HEADING.format("bar")) + "".join(
        f"\nentry(\n    index = {index},\n    label = {entry.name!a},\n"
        f'    molecule =\n"""\n{to_adjacency(entry.species)}""",\n'
        f"    thermo = {format_rmg_thermo(entry.functions)},\n"
        f'    shortDesc = "dftcal",\n    longDesc = {entry.note!a},\n)\n'
        for index, entry in enumerate(entries)
    )
