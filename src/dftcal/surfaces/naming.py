"""A distinct name for each adsorbate of a site. CatMAP reads a species' atoms from its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from dftcal.core.errors import Reason
from dftcal.core.sample import Refusal
from dftcal.surfaces.adsorbates import Adsorbate
from dftcal.surfaces.labels import format_formula, join_formulas, parse_composition, repeat_formula

_CONVENTIONAL_FORMULAS = {
    "HO": "OH",
    "HN": "NH",
    "H2N": "NH2",
    "H3N": "NH3",
    "HO2": "OOH",
    "ClH": "HCl",
}
_CONVENTIONAL_FORMULAS |= {"CHOO": "HCOO", "CHOOH": "HCOOH"}


def describe_graph(symbols: Sequence[str], neighbours: list[list[int]]) -> tuple[str, str]:
    """Return a condensed formula for some bonded atoms, and a key that differs between isomers.

    Examples
    --------
    >>> describe_graph("COH", [[1], [0, 2], [1]])[0], describe_graph("COO", [[1], [0], []])[0]
    ('COH', '(CO)(O)')
    """
    colours = list(symbols)  # Weisfeiler-Lehman refinement
    for _ in range(3):
        colours = [
            f"{colour}({','.join(sorted(colours[other] for other in bonded))})"
            for colour, bonded in zip(colours, neighbours, strict=True)
        ]

    def rank_atom(atom: int) -> tuple[object, ...]:
        """Put carbon first, and the ends of a chain before its middle."""
        adjacent = Counter(symbols[other] for other in neighbours[atom])
        is_hydrogen, heavy_count = symbols[atom] == "H", adjacent.total() - adjacent["H"]
        return is_hydrogen, symbols[atom], adjacent["C"], heavy_count, adjacent["H"], colours[atom]

    unvisited, fragments = set(range(len(symbols))), Counter[str]()
    while unvisited:
        stack, text = [min(unvisited, key=rank_atom)], ""
        while stack:
            if (atom := stack.pop()) in unvisited:
                hydrogens = {other for other in neighbours[atom] if symbols[other] == "H"}
                count = len(hydrogens & unvisited)
                unvisited -= {atom, *hydrogens}
                text += symbols[atom] + "H" * bool(count) + str(count) * (count > 1)
                stack += sorted(neighbours[atom], key=rank_atom, reverse=True)
        fragments[_simplify_formula(text)] += 1
    formula = join_formulas([repeat_formula(text, count) for text, count in fragments.items()])
    return formula, " ".join(sorted(colours))


def _simplify_formula(text: str) -> str:
    """Use the Hill formula where there is no question of which atom bears a hydrogen."""
    composition = parse_composition(text) or Counter()
    if not composition["H"] or composition.total() - composition["H"] < 2:
        text = format_formula(composition)
    return _CONVENTIONAL_FORMULAS.get(text, text)


def select_lowest(adsorbates: Sequence[Adsorbate]) -> tuple[list[Adsorbate], list[Refusal]]:
    """Keep the lowest configuration of each species at each stated binding site."""
    graph_keys: dict[object, str] = {}
    for adsorbate in (adsorbate for adsorbate in adsorbates if adsorbate.graph_key):
        graph_keys.setdefault(_get_name_key(adsorbate), adsorbate.graph_key)
    lowest: dict[object, Adsorbate] = {}
    refusals = []
    for adsorbate in adsorbates:
        name_key = _get_name_key(adsorbate)
        key = name_key, adsorbate.graph_key or graph_keys.get(name_key), adsorbate.binding_site
        if (previous := lowest.setdefault(key, adsorbate)) is not adsorbate:
            lowest[key], higher = sorted(
                (previous, adsorbate), key=lambda candidate: candidate.energy
            )
            fault = (
                f"It is {_get_formula(higher)} too, and {lowest[key].origin} is lower. To keep "
                "both, give them different formulas, as in COH and HCO, or different sites."
            )
            refusals.append(higher.refuse(fault, Reason.NOT_NEEDED))
    return list(lowest.values()), refusals


def assign_names(adsorbates: Sequence[Adsorbate], needs_formulas: bool) -> list[tuple[str, str]]:
    """Return the name and site of each adsorbate. The pairs are distinct within a surface.

    Species that would share a formula keep their labels or, if the format `needs_formulas`, get
    brackets that leave the composition unchanged.
    """
    groups: dict[object, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in sorted(range(len(adsorbates)), key=lambda index: adsorbates[index].energy):
        adsorbate = adsorbates[index]
        group = groups[adsorbate.surface, adsorbate.site, _get_formula(adsorbate)]
        group[adsorbate.label, adsorbate.graph_key].append(index)
    results, taken = {}, set()
    # A formula that one species has to itself is assigned before any is made up.
    for group in sorted(groups.values(), key=len):
        for indices in sorted(group.values(), key=lambda i: bool(adsorbates[i[0]].label)):
            adsorbate = adsorbates[indices[0]]
            name = _get_formula(adsorbate)
            if len(group) > 1:
                name = _distinguish_name(adsorbate, needs_formulas)
            while (adsorbate.surface, adsorbate.site, name) in taken:
                name = f"({name})"
            taken.add((adsorbate.surface, adsorbate.site, name))
            results[indices[0]] = name, adsorbate.site
            for index in indices[1:]:  # the same species at higher binding sites
                suffix = "_" + ("_".join(adsorbates[index].binding_site.split()) or "other")
                results[index] = (
                    (name, adsorbate.site + suffix)
                    if needs_formulas
                    else (name + suffix, adsorbate.site)
                )
    return [results[index] for index in range(len(adsorbates))]


def _get_name_key(adsorbate: Adsorbate) -> object:
    return adsorbate.surface, adsorbate.site, _get_formula(adsorbate), adsorbate.label


def _get_formula(adsorbate: Adsorbate) -> str:
    hill = format_formula(adsorbate.composition)
    formula = (
        adsorbate.formula or adsorbate.structural_formula or _CONVENTIONAL_FORMULAS.get(hill, hill)
    )
    return _mark_saddle(formula, adsorbate)


def _mark_saddle(name: str, adsorbate: Adsorbate) -> str:
    """Add the hyphen by which CatMAP knows a saddle point."""
    return name + "-" * (adsorbate.is_saddle and "-" not in name)


def _distinguish_name(adsorbate: Adsorbate, needs_formulas: bool) -> str:
    label, formula = adsorbate.label, _get_formula(adsorbate)
    if label and label.isprintable() and not needs_formulas:
        return "_".join(label.split())
    if adsorbate.formula and label.replace("X", "") == adsorbate.formula:
        # In RMG's names, X precedes each atom that is bound to the surface.
        return _mark_saddle(re.sub(r"X([A-Z][a-z]?)", r"(\1)", label).replace("X", ""), adsorbate)
    if adsorbate.structural_formula and not (adsorbate.is_saddle or (label and adsorbate.formula)):
        return adsorbate.structural_formula
    # Of isomers with names such as methoxy, none may pass for the one that the formula suggests.
    return formula if adsorbate.formula or not label else f"({formula})"
