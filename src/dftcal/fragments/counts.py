"""Fragment counts of molecules, as a matrix for fitting or by name for reading."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import StructureError
from dftcal.core.species import Species
from dftcal.fragments.details import DETAIL, find_detailed_occurrences
from dftcal.fragments.families import Fragment, FragmentOccurrences, find_basic_occurrences
from dftcal.fragments.graph import Graph
from dftcal.fragments.lewis import find_lewis_structure
from dftcal.fragments.rings import find_rings
from dftcal.fragments.subgraphs import enumerate_subgraphs, name_occurrences

DESCRIPTORS = ("constant", "log size", "ion", "open shell", "heteroatom share", "π bond share")


class _CountsFields(NamedTuple):  # separate, because a named tuple itself cannot cache a property
    matrix: sparse.csr_array
    fragments: list[Fragment]
    elements: Floats
    descriptors: Floats


class Counts(_CountsFields):
    """The features of several species, one row for each.

    Attributes
    ----------
    matrix, fragments
        The sparse counts, and the fragment of each column, in sorted order.
    elements
        The number of atoms of each element, with the atomic number as column.
    descriptors
        The `DESCRIPTORS` on which a species' residual variance depends.
        Counts of sized fragments have no columns of elements or descriptors.
    """

    @property
    def is_named(self) -> bool:
        """Whether these count sized fragments, the features of the published methods."""
        return not self.elements.shape[1]

    @cached_property
    def names(self) -> list[str]:
        """The name of each column."""
        return [fragment.name for fragment in self.fragments]

    @cached_property
    def bonds(self) -> np.ndarray:
        """The bond count of each column's sized fragment; zero for an atom."""
        return np.array([int(fragment.family) for fragment in self.fragments], dtype=int)

    @property
    def sizes(self) -> np.ndarray:
        """The number of heavy atoms in each species, and at least one."""
        return np.maximum(self.elements[:, 2:].sum(axis=1), 1).astype(int)

    @cached_property
    def basic(self) -> "Counts":
        """The counts without the detailed fragments."""
        columns = np.flatnonzero(
            [not fragment.family.startswith(DETAIL) for fragment in self.fragments]
        )
        return self._select_columns(columns) if len(columns) < len(self.fragments) else self

    def sum_matching(self, predicate: Callable[[Fragment], bool]) -> Floats:
        """Return each species' total count of the fragments that satisfy `predicate`."""
        return self.matrix @ np.array(list(map(predicate, self.fragments)), dtype=float)

    def select_rows(self, rows: np.ndarray) -> "Counts":
        """Return `rows`, without the columns that are empty in them."""
        return Counts(
            self.matrix[rows], self.fragments, self.elements[rows], self.descriptors[rows]
        ).drop_empty_columns()

    def drop_empty_columns(self) -> "Counts":
        """Return the counts without empty columns."""
        return self._select_columns(np.flatnonzero(np.bincount(self.matrix.indices)))

    def limit_bond_count(self, max_bonds: int) -> "Counts":
        """Return the sized fragments with at most `max_bonds` bonds."""
        return self._select_columns(np.flatnonzero(self.bonds <= max_bonds))

    def compute_weighted_sum(self, weights: Mapping[str, float]) -> Floats:
        """Return each row's weighted sum, in which a name without a weight counts as zero."""
        return self.matrix @ np.array([weights.get(name, 0.0) for name in self.names])

    def _select_columns(self, columns: np.ndarray) -> "Counts":
        fragments = [self.fragments[column] for column in columns.tolist()]
        return self._replace(matrix=self.matrix[:, columns], fragments=fragments)


@lru_cache(maxsize=200_000)
def create_sized_fragment(bond_count: int, name: str) -> Fragment:
    """Return a fragment whose family is its size, so that columns are in order of size and name."""
    return Fragment(str(bond_count), name)


def find_subgraphs(graph: Graph, max_bonds: int) -> Iterator[FragmentOccurrences]:
    """Yield the subgraphs of each shape, named by their elements and bond orders."""
    atoms, bonds = graph.label_atoms(lambda atom: atom.symbol), graph.label_bonds(True)
    for shape, rows in enumerate_subgraphs(len(graph.numbers), graph.bonds, max_bonds):
        codes, names = name_occurrences(shape, rows, atoms, bonds)
        fragments = [create_sized_fragment(len(shape.edges), name) for name in names]
        yield FragmentOccurrences(fragments, codes, graph.owner[rows[:, 0]], np.ones(len(rows)))


def tabulate_occurrences(groups: Sequence[FragmentOccurrences], row_count: int) -> Counts:
    """Sum the occurrences into `row_count` rows, without empty columns."""
    fragments, columns = _merge_fragments([group.fragments for group in groups])
    coordinates = (
        np.concatenate([group.owners for group in groups]),
        np.concatenate(
            [column_map[group.codes] for column_map, group in zip(columns, groups, strict=True)]
        ),
    )
    amounts = np.concatenate([group.amounts for group in groups], dtype=float)
    matrix = sparse.csr_array((amounts, coordinates), (row_count, len(fragments)))
    matrix.eliminate_zeros()
    return Counts(matrix, fragments, *np.empty((2, row_count, 0))).drop_empty_columns()


def tabulate_rows(rows: Sequence[Mapping[Fragment, float]]) -> Counts:
    """Tabulate species whose fragments are already counted, one mapping for each."""
    fragments = [fragment for row in rows for fragment in row]
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    amounts = np.array([amount for row in rows for amount in row.values()])
    return tabulate_occurrences(
        [FragmentOccurrences(fragments, np.arange(len(owners)), owners, amounts)], len(rows)
    )


def stack_counts(batches: Sequence[Counts]) -> Counts:
    """Join tabulated batches. To save memory, it renumbers their columns in place."""
    fragments, columns = _merge_fragments([batch.fragments for batch in batches])
    for column_map, (matrix, *_) in zip(columns, batches, strict=True):
        matrix.resize(matrix.shape[0], len(fragments))
        matrix.indices = column_map[matrix.indices]
    stacked_matrix = sparse.vstack(
        [batch.matrix for batch in batches] or [sparse.csr_array((0, 0))], "csr"
    )
    return Counts(stacked_matrix, fragments, *np.empty((2, stacked_matrix.shape[0], 0)))


def _merge_fragments(
    fragment_lists: Sequence[list[Fragment]],
) -> tuple[list[Fragment], Iterable[np.ndarray]]:
    """Return the distinct fragments in order, and the column indices of each list."""
    fragments = sorted({fragment for fragment_list in fragment_lists for fragment in fragment_list})
    column = {fragment: index for index, fragment in enumerate(fragments)}
    return fragments, (
        np.array([column[f] for f in fragment_list], dtype=int) for fragment_list in fragment_lists
    )


def count_fragments(species: Sequence[Species], detailed: bool = False) -> Counts:
    """Count the basic fragments of at least one species and, if `detailed`, all the others too."""
    graph = Graph(species)
    groups = [
        *find_basic_occurrences(graph),
        *(find_detailed_occurrences(graph) if detailed else ()),
    ]
    matrix, fragments, *_ = tabulate_occurrences(groups, len(species))
    matrix.data = matrix.data.round(9)  # so that the order of a sum has no effect
    matrix.eliminate_zeros()

    elements = np.zeros((len(species), len(SYMBOLS)))
    np.add.at(elements, (graph.owner, graph.numbers), 1)
    elements[:, 1] += np.bincount(graph.owner, graph.hydrogens)
    size = np.diff(graph.first_atom)
    # The descriptors are centred on a typical small organic molecule.
    descriptors = [
        np.ones(len(species)),
        np.log(size / 5),
        [molecule.charge != 0 for molecule in species],
        [molecule.multiplicity > 1 for molecule in species],
        np.bincount(graph.owner, graph.numbers != 6) / size - 0.3,
        np.minimum(np.bincount(graph.owner, graph.pi_bonds) / 2 / size, 1) - 0.2,
    ]
    counts = Counts(matrix, fragments, elements, np.array(descriptors, dtype=float).T)
    return counts.drop_empty_columns()  # without fragments whose amounts cancelled


def find_structure_faults(species: Sequence[Species]) -> dict[int, str]:
    """Return the error message, by index, of each species that `count_fragments` refuses."""
    faults = {}
    for index, molecule in enumerate(species):
        try:
            find_lewis_structure(molecule)
            find_rings(molecule)
        except StructureError as error:
            faults[index] = str(error)
    return faults
