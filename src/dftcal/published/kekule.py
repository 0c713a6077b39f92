"""Counts in one Kekulé form, as the published methods take them."""

from collections.abc import Sequence

import numpy as np

from dftcal.core.species import Species
from dftcal.fragments.counts import (
    Counts,
    create_sized_fragment,
    find_subgraphs,
    tabulate_occurrences,
)
from dftcal.fragments.families import FragmentOccurrences
from dftcal.fragments.graph import Graph
from dftcal.fragments.lewis import Form, find_lewis_structure


def find_kekule_form(species: Species) -> Form:
    """Return one canonical resonance form, independent of the input form and the atom order.

    Examples
    --------
    >>> from dftcal import to_species
    >>> sorted(find_kekule_form(to_species("c1ccccc1")).orders)
    [1, 1, 1, 2, 2, 2]
    """
    lewis = find_lewis_structure(species)
    if lewis.average == lewis.example:
        return lewis.example
    ranks = _compute_canonical_ranks(species)
    order = np.argsort(ranks).tolist()
    pairs = [(min(ranks[a], ranks[b]), max(ranks[a], ranks[b])) for a, b in species.bonds]
    numbers, hydrogens = (tuple(v[a] for a in order) for v in (species.numbers, species.hydrogens))
    ordered = Species(
        numbers, hydrogens, tuple(sorted(pairs)), species.charge, species.multiplicity
    )
    form = find_lewis_structure(ordered).example
    orders = dict(zip(ordered.bonds, form.orders, strict=True))
    return Form([orders[pair] for pair in pairs], *([v[rank] for rank in ranks] for v in form[1:]))


def count_kekule_subgraphs(species: Sequence[Species], max_bonds: int) -> Counts:
    """Count the atoms, including hydrogen, and the heavy-atom subgraphs of up to `max_bonds`."""
    graph = Graph(species, [find_kekule_form(molecule) for molecule in species])
    hydrogens = FragmentOccurrences(
        [create_sized_fragment(0, "H")], np.zeros_like(graph.owner), graph.owner, graph.hydrogens
    )
    return tabulate_occurrences([hydrogens, *find_subgraphs(graph, max_bonds)], len(species))


def count_kekule_bonds(species: Sequence[Species]) -> Counts:
    """Count each type of bond, including bonds to hydrogen."""
    graph = Graph(species, [find_kekule_form(molecule) for molecule in species])
    codes, symbols = graph.label_atoms(lambda atom: atom.symbol)
    bonds = [create_sized_fragment(1, f"{symbol}-H") for symbol in symbols]
    hydrogens = FragmentOccurrences(bonds, codes, graph.owner, graph.hydrogens)
    return tabulate_occurrences([hydrogens, *list(find_subgraphs(graph, 1))[1:]], len(species))


def count_double_bonds(species: Species) -> int:
    """Return the number of double bonds; benzene has three."""
    return find_kekule_form(species).orders.count(2)


def _compute_canonical_ranks(species: Species) -> list[int]:
    """Rank the atoms by their environments, and break each remaining tie.

    RDKit's ranks may change between its releases, and a saved model must not.
    """
    neighbours = species.neighbours()
    ranks = _rank_keys(list(zip(species.numbers, species.hydrogens, strict=True)))
    while len(set(ranks)) < len(ranks):
        refined_ranks = _rank_keys(
            [(r, *sorted(ranks[b] for b in neighbours[a])) for a, r in enumerate(ranks)]
        )
        if refined_ranks == ranks:
            tied_atom = ranks.index(min(rank for rank in ranks if ranks.count(rank) > 1))
            refined_ranks = _rank_keys(
                [(rank, atom != tied_atom) for atom, rank in enumerate(ranks)]
            )
        ranks = refined_ranks
    return ranks


def _rank_keys(keys: Sequence[tuple[int, ...]]) -> list[int]:
    rank = {key: index for index, key in enumerate(sorted(set(keys)))}
    return [rank[key] for key in keys]
