"""Mechanism files: reactions with their Arrhenius fits, beside their species' thermochemistry."""

from collections.abc import Sequence
from typing import NamedTuple

from dftcal.fragments.adjacency import to_adjacency
from dftcal.kinetics.arrhenius import Arrhenius
from dftcal.writers.polynomials import (
    ThermoEntry,
    format_cantera_yaml,
    format_chemkin_comment,
    format_chemkin_thermo,
    format_rmg_heading,
    format_rmg_library,
    quote_yaml,
)

#: The unit of k, for one reactant and for two.
UNITS = {1: "1/s", 2: "cm3/(mol s)"}
_RMG_UNITS = {1: "s^-1", 2: "cm^3/(mol*s)"}


class ReactionEntry(NamedTuple):
    """A reversible reaction among named species."""

    reactants: list[str]
    products: list[str]
    fit: Arrhenius
    note: str

    def format_equation(self) -> str:
        """Return the reaction as ``A + B <=> C``."""
        return " <=> ".join(" + ".join(side) for side in (self.reactants, self.products))


def format_mechanism_files(
    species: Sequence[ThermoEntry], reactions: Sequence[ReactionEntry], to: str
) -> dict[str, str]:
    """Return the text of each file by its conventional name. Only RMG needs more than one."""
    if to == "cantera":
        return {
            "mechanism.yaml": format_cantera_yaml(
                species, reactions="".join(map(_format_cantera_reaction, reactions))
            )
        }
    if to == "chemkin":
        elements = dict.fromkeys(
            symbol.upper() for entry in species for symbol in entry.composition
        )
        names = "\n".join(entry.name for entry in species)
        text = f"ELEMENTS {' '.join(elements)} END\nSPECIES\n{names}\nEND\n"
        text += format_chemkin_thermo(species)
        rates = "".join(map(_format_chemkin_reaction, reactions))
        return {"chem.inp": f"{text}REACTIONS KJOULES/MOLE MOLES\n{rates}END\n"}
    entries = "".join(_format_rmg_reaction(index, entry) for index, entry in enumerate(reactions))
    return {
        "thermo.py": format_rmg_library(species),
        "reactions.py": format_rmg_heading("Rates in the high-pressure limit, from dftcal.")
        + entries,
        "dictionary.txt": "".join(f"{e.name}\n{to_adjacency(e.species)}\n" for e in species),
    }


def _format_cantera_reaction(entry: ReactionEntry) -> str:
    return "".join(
        f"- equation: {quote_yaml(entry.format_equation())}\n"
        f"  rate-constant: {{A: {factor:.6e}, b: {exponent:.6f}, Ea: {energy:.5f}}}\n"
        + "  duplicate: true\n" * (len(entry.fit.terms) > 1)
        + f"  note: {quote_yaml(entry.note)}\n"
        for factor, exponent, energy in entry.fit.terms
    )


def _format_chemkin_reaction(entry: ReactionEntry) -> str:
    return f"{format_chemkin_comment(entry.note)}\n" + "".join(
        f"{entry.format_equation():<48} {factor:.6E} {exponent:.6f} {energy:.5f}\n"
        + "DUPLICATE\n" * (len(entry.fit.terms) > 1)
        for factor, exponent, energy in entry.fit.terms
    )


def _format_rmg_reaction(index: int, entry: ReactionEntry) -> str:
    unit, fit = _RMG_UNITS[len(entry.reactants)], entry.fit
    terms = [
        f"Arrhenius(A=({factor:.6e}, {unit!r}), n={exponent:.6f}, Ea=({energy:.5f}, 'kJ/mol'), "
        f"T0=(1, 'K'), Tmin=({fit.lowest:g}, 'K'), Tmax=({fit.highest:g}, 'K'))"
        for factor, exponent, energy in fit.terms
    ]
    kinetics = terms[0] if len(terms) == 1 else f"MultiArrhenius(arrhenius=[{', '.join(terms)}])"
    return (
        f"\nentry(\n    index = {index},\n    label = {entry.format_equation()!a},\n"
        f"    kinetics = {kinetics},\n    longDesc = {entry.note!a},\n)\n"
    )
