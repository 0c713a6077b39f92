"""Fragments whose weights need thousands of molecules. With the basic ones, they are set 2.

They are complete groups, each atom's ring membership, ring junctions, and cis and trans
pairs. Saved models refer to them by family and name, so a change here needs a new `DETAILED_SET`.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from dftcal.core.elements import HALOGENS
from dftcal.fragments.families import (
    LARGE_RING_SIZE,
    FragmentOccurrences,
    build_display_names,
    build_occurrences,
    create_subgraph_fragment,
    format_atom_type,
    to_labels,
)
from dftcal.fragments.graph import AtomKind, Graph
from dftcal.fragments.stereo import count_cis_pairs
from dftcal.fragments.subgraphs import Labels, name_occurrences

DETAILED_SET = 2
DETAIL = "detail: "
CAGES = f"{DETAIL}cages"
CIS_PAIRS = f"{DETAIL}cis pairs"
_FamilyNamePairs = Iterator[tuple[str, str]]


def find_detailed_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    """Yield every detailed fragment in the graph."""
    yield from _iter_subgraph_occurrences(graph)
    rows_by_family = defaultdict(list)
    for owner, (species, rings) in enumerate(zip(graph.species, graph.rings, strict=True)):
        for family, name in (
            (*_describe_rings(graph, rings), *_describe_ring_junctions(graph, rings))
            if rings
            else ()
        ):
            rows_by_family[family].append((name, owner, 1.0))
        for (grade, name), amount in count_cis_pairs(species).items():
            rows_by_family[f"{CIS_PAIRS}, grade {grade}"].append((name, owner, amount))
    for family, rows in rows_by_family.items():
        names, owners, amounts = zip(*rows, strict=True)
        yield build_occurrences(family, to_labels(names), np.array(owners), np.array(amounts))


def _format_valence(atom: AtomKind) -> str:
    return f"[{atom.symbol}X{atom.neighbours}{atom.marks}]"


def _merge_halogens(atom: AtomKind) -> AtomKind:
    return atom._replace(number=9) if atom.number in HALOGENS else atom


def _iter_subgraph_occurrences(graph: Graph) -> Iterator[FragmentOccurrences]:
    sizes: dict[int, list[int]] = defaultdict(list)
    for ring in (ring for rings in graph.rings for ring in rings):
        for atom in ring:
            sizes[atom].append(min(len(ring), LARGE_RING_SIZE))
    in_ring = np.zeros(len(graph.numbers), dtype=bool)
    in_ring[list(sizes)] = True

    # Few atoms differ in the sizes of their rings, so each distinct set is named once.
    size_sets: dict[tuple[int, ...], int] = {}
    set_indices = [
        size_sets.setdefault(tuple(sorted(ring_sizes)), len(size_sets))
        for ring_sizes in sizes.values()
    ]

    def add_ring_sizes(atoms: Labels, ring_count: int) -> Labels:
        """Add the sizes of each atom's `ring_count` smallest rings to its label."""
        marks = to_labels(
            ["", *(f"r{','.join(map(str, ring_sizes[:ring_count]))}" for ring_sizes in size_sets)]
        )
        codes = atoms.codes * len(marks.texts)
        codes[list(sizes)] += marks.codes[1:][set_indices]
        return Labels(codes, [f"{a[:-1]}{mark}]" for a in atoms.texts for mark in marks.texts])

    valences = graph.label_atoms(_format_valence)
    coordination = graph.label_atoms(lambda atom: f"[*X{atom.neighbours}]")
    orders, any_order = graph.label_bonds(True), graph.label_bonds(False)
    # Each family's labels of atoms and of bonds, and the sizes at which it is counted.
    general_families = {
        "valences": (
            graph.label_atoms(lambda a: _format_valence(_merge_halogens(a))),
            orders,
            (2, 3, 4),
        ),
        "atom types": (
            graph.label_atoms(lambda a: format_atom_type(_merge_halogens(a))),
            orders,
            (2, 3),
        ),
        "coordination": (coordination, any_order, (4,)),
    }
    ring_families = {
        "valences at rings": (add_ring_sizes(valences, 0), orders, (1, 2, 3)),
        "atom types by ring size": (
            add_ring_sizes(graph.label_atoms(format_atom_type), 1),
            orders,
            (1,),
        ),
        "valences by ring size": (add_ring_sizes(valences, 1), orders, (2,)),
        "coordination by ring size": (add_ring_sizes(coordination, 1), any_order, (3,)),
        "coordination by all rings": (add_ring_sizes(coordination, 3), any_order, (1,)),
    }
    for shape, all_rows in graph.subgraphs:
        size = len(shape.edges)
        ring_rows = all_rows[in_ring[all_rows[:, : shape.atom_count]].any(axis=1)]
        for rows, families in ((all_rows, general_families), (ring_rows, ring_families)):
            for title, (atoms, bonds, bond_counts) in families.items():
                if size in bond_counts and len(rows):
                    codes, names = name_occurrences(shape, rows, atoms, bonds)
                    fragments = [
                        create_subgraph_fragment(f"{DETAIL}{title}, {size}", n) for n in names
                    ]
                    describe = partial(build_display_names, graph, shape, rows)
                    owners = graph.owner[rows[:, 0]]
                    yield FragmentOccurrences(
                        fragments, codes, owners, np.ones(len(rows)), describe
                    )


def _describe_rings(graph: Graph, rings: list[list[int]]) -> _FamilyNamePairs:
    """Yield the order of each ring's atoms and, if it is fully conjugated, its π electrons."""
    for ring in rings:
        kinds, pi_bonds = list(map(graph.get_atom_kind, ring)), graph.pi_bonds[ring].tolist()
        letters = "".join(
            "=" if pi else ":" if kind.lone_pairs else "." if kind.radicals else "-"
            for kind, pi in zip(kinds, pi_bonds, strict=True)
        )
        if len(ring) < LARGE_RING_SIZE:
            rotations = (
                pattern[i:] + pattern[:i]
                for pattern in (letters, letters[::-1])
                for i in range(len(ring))
            )
            yield f"{DETAIL}ring patterns", f"ring with the pattern {min(rotations)}"
        if "-" not in letters:
            ring_pi_bonds = sum(
                graph.get_bond_order(ring[i - 1], atom) - 1 for i, atom in enumerate(ring)
            )
            electrons = round(
                2 * ring_pi_bonds + 2 * letters.count(":") + letters.count(".") + 1e-6
            )
            name = f"{len(ring)}-ring with {electrons} π electrons"
            heteroatoms = sorted(kind.symbol for kind in kinds if kind.number != 6)
            yield f"{DETAIL}aromaticity", name
            yield f"{DETAIL}aromaticity by atoms", f"{name} ({', '.join(heteroatoms) or 'all C'})"


def _describe_ring_junctions(graph: Graph, rings: list[list[int]]) -> _FamilyNamePairs:
    """Yield the pairs of rings that share atoms. A cage is bridged, or fused on a small ring."""
    described = sorted((len(r), int(np.count_nonzero(graph.pi_bonds[r])), r) for r in rings)
    rings_by_atom = defaultdict(list)
    for index, (*_, ring) in enumerate(described):
        for atom in ring:
            rings_by_atom[atom].append(index)
    shared = defaultdict(list)
    for atom, ring_indices in rings_by_atom.items():
        for pair in combinations(ring_indices, 2):
            shared[pair].append(atom)
    for pair, atoms in shared.items():
        (size, unsaturated, _), (other_size, other_unsaturated, _) = (described[i] for i in pair)
        plural = "s" * (len(atoms) > 1)
        name = f"{size}-ring and {other_size}-ring that share {len(atoms)} atom{plural}"
        is_cage = len(atoms) > 2 or (len(atoms) == 2 and size < 5)
        yield CAGES if is_cage else f"{DETAIL}joined rings", name
        junction = np.count_nonzero(graph.pi_bonds[atoms])
        yield (
            f"{DETAIL}joined rings by unsaturation",
            f"{name}, unsaturated at {unsaturated}, {other_unsaturated} and {junction} shared",
        )
