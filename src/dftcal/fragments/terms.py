"""A sum over all fragment families, regrouped under the names that a chemist uses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.species import Species
from dftcal.fragments.details import find_detailed_occurrences
from dftcal.fragments.families import Fragment, build_display_names, find_basic_occurrences
from dftcal.fragments.graph import Graph


class FragmentTerm(NamedTuple):
    """A fragment of a molecule, how often it occurs, and what all its occurrences contribute."""

    fragment: str
    number: float
    contribution: float

    def __str__(self) -> str:
        return f"{self.fragment} x{self.number:g} = {self.contribution:+.6f}"


def compute_fragment_terms(
    species: Sequence[Species],
    weights: Callable[[Sequence[Fragment]], Floats],
    detailed: bool = False,
) -> list[list[FragmentTerm]]:
    """Split each species' weighted counts into terms, one for each distinct fragment.

    A subgraph is counted under several labellings. Its term adds up the weights of them all.
    """
    numbers: list[dict[str, float]] = [{} for _ in species]
    totals: list[dict[str, float]] = [defaultdict(float) for _ in species]
    graph = Graph(species)
    for occurrences in (
        *(find_detailed_occurrences(graph) if detailed else ()),
        *find_basic_occurrences(graph),
    ):
        default_labels = occurrences.codes, [fragment.name for fragment in occurrences.fragments]
        codes, names = occurrences.describe() if occurrences.describe else default_labels
        contributions = (
            np.asarray(weights(occurrences.fragments))[occurrences.codes] * occurrences.amounts
        )
        counts: Counter[tuple[int, str]] = Counter()
        columns = (
            column.tolist()
            for column in (occurrences.owners, codes, occurrences.amounts, contributions)
        )
        for owner, code, amount, contribution in zip(*columns, strict=True):
            counts[owner, names[code]] += amount
            totals[owner][names[code]] += contribution
        for (owner, name), number in counts.items():  # the basic families, last, are complete
            numbers[owner][name] = number
    return [
        [FragmentTerm(name, number[name], contribution) for name, contribution in total.items()]
        for number, total in zip(numbers, totals, strict=True)
    ]


def find_term_atoms(species: Species) -> dict[str, list[list[int]]]:
    """Return the skeleton atoms of each occurrence of a subgraph, group or bond to hydrogen."""
    graph, atoms_by_name = Graph([species]), defaultdict(list)
    for shape, rows in graph.subgraphs:
        codes, names = build_display_names(graph, shape, rows)
        for code, atoms in zip(codes.tolist(), rows.tolist(), strict=True):
            atoms_by_name[names[code]].append(atoms)
    for atom in np.flatnonzero(species.hydrogens).tolist():
        atoms_by_name[f"{graph.get_atom_kind(atom).symbol}-H"].append([atom])
    return dict(atoms_by_name)
