"""The families of fragments that the default correction counts.

One subgraph is counted under several labellings, from its exact atom types down to its bare
shape. The coarse ones carry what is learned about one molecule to the unseen fragments of another.
Saved models refer to fragments by family and name, so a change here needs a new `FRAGMENT_SET`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dftcal.core.elements import SYMBOLS, get_valence_electron_count
from dftcal.fragments.graph import AtomKind, Graph
from dftcal.fragments.shapes import Shape
from dftcal.fragments.subgraphs import Indices, Labels, name_occurrences

FRAGMENT_SET = 1
LARGE_RING_SIZE = 9

BONDS = "elements, 1 bond"
HYDROGEN_BONDS = "bonds to hydrogen"
RINGS = "rings by unsaturation"
CHARGE = "charge"
CHARGE_SITES = "charge sites"
SPIN = "spin"
RADICAL_SITES = "radical sites"

TRAITS = ("radical", "charged", "multiple bonds", "any heteroatom", "heteroatoms", "cyclic")
Traits = tuple[int, ...]
_NO_TRAITS: Traits = (0,) * len(TRAITS)
_ATOM_LABEL = re.compile(r"([A-Z][a-z]?|\*)(?:[^][]*])?")


class Fragment(NamedTuple):
    """A counted feature. Its family and `TRAITS` set the prior variance of its weight."""

    family: str
    name: str
    traits: Traits = _NO_TRAITS


class FragmentOccurrences(NamedTuple):
    """The occurrences of one family's fragments.

    Attributes
    ----------
    fragments, codes, owners, amounts
        Occurrence ``i`` adds ``amounts[i]`` of ``fragments[codes[i]]`` to species ``owners[i]``.
    describe
        Returns each occurrence's display name, if that is not its fragment's name.
    """

    fragments: list[Fragment]
    codes: Indices
    owners: Indices
    amounts: np.ndarray
    describe: Callable[[], Labels] | None = None


def format_atom_type(atom: AtomKind) -> str:
    """Label an atom by its element, hydrogens, neighbours, spin and charge."""
    return f"[{atom.symbol}H{atom.hydrogens}X{atom.neighbours}{atom.marks}]"


def _classify_periodic_group(atom: AtomKind) -> str:
    return {4: "C", 5: "N", 6: "O", 7: "X"}.get(get_valence_electron_count(atom.number) or 0, "M")


def _classify_electronegativity(atom: AtomKind) -> str:
    if atom.number in (7, 8, 9):
        return "Q"
    return "L" if (get_valence_electron_count(atom.number) or 0) >= 5 else "C"


class _Labelling(NamedTuple):
    """A way to label atoms, and the sizes at which it is counted with and without bond orders."""

    name: str
    label: Callable[[AtomKind], str]
    with_orders: tuple[int, ...]
    without_orders: tuple[int, ...] = ()


_LABELLINGS = (
    _Labelling("elements", lambda atom: atom.symbol, (1, 2, 3, 4), (1, 2, 3)),
    _Labelling("atom types", format_atom_type, (0, 1, 2)),
    _Labelling(
        "valences", lambda atom: f"[{atom.symbol}X{atom.neighbours}{atom.marks}]", (0, 1, 2)
    ),
    _Labelling("columns", _classify_periodic_group, (1, 2, 3), (2,)),
    _Labelling("electronegativity", _classify_electronegativity, (), (1, 2, 3)),
    _Labelling("rows", lambda atom: "C" if atom.number <= 10 else "L", (), (1, 2, 3, 4)),
    _Labelling("lone pairs", lambda atom: f"[*LP{atom.lone_pairs}]", (1, 2), (1, 2)),
    _Labelling("coordination", lambda atom: f"[*X{atom.neighbours}]", (), (1, 2, 3)),
    _Labelling("shapes", lambda atom: "*", (1, 2, 3), (2, 3, 4)),
)


def find_basic_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    """Yield every fragment of every family in the graph."""
    yield from _iter_subgraph_occurrences(graph)
    yield from _iter_atom_occurrences(graph)
    yield from _iter_ring_occurrences(graph)
    yield from _iter_state_occurrences(graph)


def _iter_subgraph_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    labels = [graph.label_atoms(labelling.label) for labelling in _LABELLINGS]
    orders, any_order = graph.label_bonds(True), graph.label_bonds(False)
    for shape, rows in graph.subgraphs:
        size = len(shape.edges)
        owners, amounts = graph.owner[rows[:, 0]], np.ones(len(rows))
        describe = partial(build_display_names, graph, shape, rows)
        for labelling, atoms in zip(_LABELLINGS, labels, strict=True):
            for bonds, sizes, suffix in (
                (orders, labelling.with_orders, ""),
                (any_order, labelling.without_orders, " of any order"),
            ):
                if size not in sizes:
                    continue
                family = f"{labelling.name}, {size} bond{'s' * (size != 1)}{suffix}"
                codes, names = name_occurrences(shape, rows, atoms, bonds)
                fragments = [create_subgraph_fragment(family, name) for name in names]
                yield FragmentOccurrences(fragments, codes, owners, amounts, describe)


def build_display_names(graph: Graph, shape: Shape, rows: Indices) -> Labels:
    """Name the subgraphs in `rows` by elements and bond orders, and a single atom as a group."""
    atoms = graph.label_atoms((lambda atom: atom.symbol) if shape.edges else _format_group_name)
    return name_occurrences(shape, rows, atoms, graph.label_bonds(True))


def _format_group_name(atom: AtomKind) -> str:
    hydrogens = {0: "", 1: "H"}.get(atom.hydrogens, f"H{atom.hydrogens}")
    return f"{atom.symbol}{hydrogens}{atom.marks} group ({atom.neighbours}-coordinate)"


@lru_cache(maxsize=200_000)
def create_subgraph_fragment(family: str, name: str) -> Fragment:
    """Return the fragment of a named subgraph, with the traits that its name shows."""
    heteroatoms = sum(symbol not in "CH*" for symbol in _ATOM_LABEL.findall(name))
    multiple_bonds = len(re.findall("=:|[:=#]", name))
    radical, charged = "." in name, "+]" in name or "-]" in name
    traits = (
        radical,
        charged,
        min(multiple_bonds, 2),
        heteroatoms > 0,
        min(heteroatoms, 3),
        "<" in name,
    )
    return Fragment(family, name, tuple(map(int, traits)))


def _iter_atom_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    codes, symbols = graph.label_atoms(lambda atom: atom.symbol)

    def build_per_element(family: str, template: str, amounts: np.ndarray) -> FragmentOccurrences:
        names = [template.format(symbol) for symbol in symbols]
        return build_occurrences(family, Labels(codes, names), graph.owner, amounts)

    net_charge = np.array([species.charge for species in graph.species])[graph.owner]
    yield build_per_element(HYDROGEN_BONDS, "{}-H", graph.hydrogens)
    for sign, ion in ((1, "cation"), (-1, "anion")):
        share = sign * graph.charges * (np.sign(net_charge) == sign)
        yield build_per_element(CHARGE_SITES, ion + "'s charge on {}", share)
    radicals = graph.radicals
    yield build_per_element(RADICAL_SITES, "radical electron on {}", radicals)
    heteroatoms = graph.sum_over_bonds(graph.numbers[graph.bonds[:, ::-1]] != 6)
    for name, amounts in {
        "neighbour of a radical site": graph.degrees,
        "heteroatom beside a radical site": heteroatoms,
        "delocalised radical electron": 2 * np.maximum(1 - radicals, 0),
        "radical site in a multiple bond": np.minimum(graph.pi_bonds, 1),
    }.items():
        labels = Labels(np.zeros_like(graph.owner), [name])
        yield build_occurrences("radical surroundings", labels, graph.owner, radicals * amounts)


def _iter_ring_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    owners, sizes, kinds, full_names = [], [], [], []
    numbers, unsaturated = graph.numbers.tolist(), (graph.pi_bonds > 0).tolist()
    for owner, rings in enumerate(graph.rings):
        for atoms in rings:
            heteroatoms = sorted(SYMBOLS[numbers[atom]] for atom in atoms if numbers[atom] != 6)
            size = len(atoms) if len(atoms) < LARGE_RING_SIZE else f"{LARGE_RING_SIZE}+"
            owners.append(owner)
            sizes.append(f"{size}-ring")
            kinds.append(f"{sizes[-1]} with {sum(unsaturated[a] for a in atoms)} unsaturated atoms")
            full_names.append(f"{kinds[-1]} ({', '.join(heteroatoms) or 'all C'})")
    for family, names in (("rings by size", sizes), (RINGS, kinds), ("rings by atoms", full_names)):
        occurrences = build_occurrences(
            family, to_labels(names), np.array(owners, dtype=int), np.ones(len(owners))
        )
        yield occurrences._replace(describe=partial(to_labels, full_names))


def _iter_state_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    owners = np.arange(len(graph.species))
    charges = np.array([species.charge for species in graph.species])
    charge_labels = to_labels([f"charge {charge:+d}" for charge in charges.tolist()])
    yield build_occurrences(CHARGE, charge_labels, owners, charges != 0)
    # Most of an ion's error comes from a charge that has few atoms to spread over.
    density_labels = Labels(
        charge_labels.codes, [f"{text} per heavy atom" for text in charge_labels.texts]
    )
    yield build_occurrences(
        "charge density", density_labels, owners, (charges != 0) / np.diff(graph.first_atom)
    )
    unpaired = np.array([species.multiplicity - 1 for species in graph.species])
    radicals = np.bincount(graph.owner, graph.radicals, minlength=len(owners)).round()
    carbenes = np.bincount(graph.owner, np.floor(graph.radicals / 2), minlength=len(owners))
    paired = (radicals - unpaired) // 2
    zero_codes = np.zeros_like(owners)
    for name, amounts in {
        "unpaired electron": unpaired,
        "singlet carbene or nitrene": np.minimum(paired, carbenes),
        "spin-paired diradical": np.maximum(paired - carbenes, 0),
    }.items():
        yield build_occurrences(SPIN, Labels(zero_codes, [name]), owners, amounts)
    states = to_labels([f"multiplicity {count + 1}" for count in unpaired.tolist()])
    yield build_occurrences(SPIN, states, owners, unpaired > 1)


def to_labels(names: Sequence[str]) -> Labels:
    """Encode `names` as indices into the distinct names."""
    texts, codes = np.unique(np.array(names, dtype=str), return_inverse=True)
    return Labels(codes, texts.tolist())


def build_occurrences(
    family: str, labels: Labels, owners: Indices, amounts: np.ndarray
) -> FragmentOccurrences:
    """Return the occurrences with nonzero `amounts`, of fragments that need no display name."""
    nonzero = np.flatnonzero(amounts)
    label_codes, codes = np.unique(labels.codes[nonzero], return_inverse=True)
    fragments = [Fragment(family, labels.texts[code]) for code in label_codes]
    return FragmentOccurrences(fragments, codes, owners[nonzero], amounts[nonzero].astype(float))
