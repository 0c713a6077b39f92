"""Exact counts of connected subgraphs, up to isomorphism, for many molecules at once.

The molecules are joined into one graph. All occurrences of a shape are rows of one array, built
from those of a shape with one bond fewer, so the work per subgraph is done by NumPy. Only the
distinct labellings reach Python, to be named.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dftcal.core.errors import InputError, StructureError
from dftcal.fragments.shapes import ATOM, Extension, Shape, list_extensions

MAX_BONDS = 6
MAX_SUBGRAPH_COUNT = 20_000_000

Indices = NDArray[np.intp]


class Labels(NamedTuple):
    """A text label for each atom or bond, as indices into the distinct labels."""

    codes: Indices
    texts: Sequence[str]


def enumerate_subgraphs(
    atom_count: int, bonds: Indices, max_bonds: int
) -> Iterator[tuple[Shape, Indices]]:
    """Yield each shape of up to `max_bonds` bonds with its occurrences.

    Parameters
    ----------
    atom_count
        The number of atoms in the graph, which need not be connected.
    bonds
        Pairs of atoms, of shape (bonds, 2).
    max_bonds
        At most 6.

    Yields
    ------
    shape, rows
        One row for each connected set of bonds of that shape: its atoms, then its bonds.
    """
    if not 0 <= max_bonds <= MAX_BONDS:
        raise InputError(f"Subgraphs can have 0 to {MAX_BONDS} bonds, not {max_bonds}.")
    ends = bonds.ravel()
    by_atom = np.argsort(ends, kind="stable")
    adjacency = _Adjacency(
        np.searchsorted(ends[by_atom], np.arange(atom_count + 1)), ends[by_atom ^ 1], by_atom // 2
    )
    level = {ATOM: np.arange(atom_count)[:, None]}
    yield from level.items()
    for size in range(1, max_bonds + 1):
        extended: dict[Shape, list[Indices]] = {}
        for extension in list_extensions(size):
            if extension.parent in level and len(
                rows := _extend_rows(level[extension.parent], extension, adjacency)
            ):
                extended.setdefault(extension.child, []).append(rows)
        level = {shape: np.concatenate(parts) for shape, parts in extended.items()}
        yield from level.items()


class _Adjacency(NamedTuple):
    starts: Indices
    atoms: Indices
    bonds: Indices


def _extend_rows(rows: Indices, extension: Extension, adjacency: _Adjacency) -> Indices:
    origin = rows[:, extension.start]
    first = adjacency.starts[origin]
    degree = adjacency.starts[origin + 1] - first
    if degree.sum() > MAX_SUBGRAPH_COUNT:
        raise StructureError(
            f"There are more than {MAX_SUBGRAPH_COUNT:,} subgraphs of one shape. Use fewer bonds."
        )
    source = np.repeat(np.arange(len(rows)), degree)
    link = np.arange(len(source)) + (first - np.cumsum(degree) + degree)[source]
    atom, bond = adjacency.atoms[link], adjacency.bonds[link]
    if extension.end is None:
        mask = np.ones(len(source), dtype=bool)
        for slot in range(extension.parent.atom_count):
            mask &= rows[source, slot] != atom
    else:
        mask = rows[source, extension.end] == atom
    if extension.parent is ATOM:
        mask &= origin[source] < atom
    for bond_slot in extension.symmetric_slots:
        if extension.slots[bond_slot] < rows.shape[1]:
            mask &= rows[source, extension.slots[bond_slot]] < bond
    return np.column_stack([rows[source[mask]], atom[mask], bond[mask]])[:, extension.slots]


def name_occurrences(shape: Shape, rows: Indices, atoms: Labels, bonds: Labels) -> Labels:
    """Name each occurrence, so that two share a name exactly when they are isomorphic."""
    labels = [atoms] * shape.atom_count + [bonds] * len(shape.edges)
    key, key_range = np.zeros(len(rows), dtype=np.int64), 1
    for slot, (codes, texts) in enumerate(labels):
        if key_range * len(texts) >= 2**62:
            key, key_range = np.unique(key, return_inverse=True)[1], len(rows)
        key = key * len(texts) + codes[rows[:, slot]]
        key_range *= len(texts)
    first, inverse = _find_unique_keys(key, key_range)
    columns = [
        [texts[code] for code in codes[rows[first, slot]].tolist()]
        for slot, (codes, texts) in enumerate(labels)
    ]
    return Labels(inverse, [_format_name(shape, texts) for texts in zip(*columns, strict=True)])


def _find_unique_keys(keys: Indices, key_range: int) -> tuple[Indices, Indices]:
    """Return an index of each distinct key in order, and each key's rank; by table if cheaper."""
    if key_range > 8 * len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    table = np.full(key_range, -1)
    table[keys] = np.arange(len(keys))
    present = np.flatnonzero(table >= 0)
    indices, table[present] = table[present], np.arange(len(present))
    return indices, table[keys]


@lru_cache(maxsize=200_000)
def _format_name(shape: Shape, texts: tuple[str, ...]) -> str:
    return shape.template.format(
        *min([texts[slot] for slot in order] for order in shape.symmetries)
    )
