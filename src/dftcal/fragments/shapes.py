"""The unlabelled shapes that a connected subgraph can have, and how each extends a smaller one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations

_Edges = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Shape:
    """A connected graph, numbered as its template writes it.

    An occurrence of the shape is a row of slots: its atoms, then its bonds.

    Attributes
    ----------
    template
        SMILES-like text with a ``str.format`` field for each slot.
    edges
        The pair of atoms that each bond joins.
    symmetries
        The permutations of the slots that leave the shape as it is.
    """

    template: str
    edges: _Edges
    symmetries: tuple[tuple[int, ...], ...]

    @property
    def atom_count(self) -> int:
        """The number of atoms."""
        return len(self.symmetries[0]) - len(self.edges)


@dataclass(frozen=True, eq=False)
class Extension:
    """One way to make `child` by adding a bond to an occurrence of `parent`.

    Attributes
    ----------
    start, end
        The parent's atoms that the bond joins; `end` is None if it leads to a new atom.
    slots
        For each slot of the child, its index in the parent's slots followed by the atom at the
        far end of the bond and the bond itself.
    symmetric_slots
        The child's bond slots that are symmetric to the new bond. Adding any of them gives
        the same subgraph, so only the extension by the highest-numbered bond counts.
    """

    parent: Shape
    child: Shape
    start: int
    end: int | None
    slots: tuple[int, ...]
    symmetric_slots: tuple[int, ...]


ATOM = Shape("{0}", (), ((0,),))


@cache
def list_extensions(bond_count: int) -> tuple[Extension, ...]:
    """Return the extensions that give every subgraph of `bond_count` bonds exactly once."""
    parents = (
        dict.fromkeys(extension.child for extension in list_extensions(bond_count - 1))
        if bond_count > 1
        else [ATOM]
    )
    extensions: list[Extension] = []
    canonical_parents: dict[Shape, tuple[Shape, tuple[int, ...]]] = {}
    for parent in parents:
        size = parent.atom_count
        closures = [pair for pair in combinations(range(size), 2) if pair not in parent.edges]
        for start, end in [*((atom, size) for atom in range(size)), *closures]:
            child, order = _canonicalise_graph((*parent.edges, (start, end)))
            atom_slots = [
                atom if atom < size else size + bond_count - 1 for atom in order[: child.atom_count]
            ]
            bond_slots = [
                size + bond + (bond == bond_count - 1) for bond in order[child.atom_count :]
            ]
            new_slot = child.atom_count + order[child.atom_count :].index(bond_count - 1)
            symmetric_slots = tuple(sorted({symmetry[new_slot] for symmetry in child.symmetries}))
            origin = parent, symmetric_slots
            if canonical_parents.setdefault(child, origin) == origin:
                slots = (*atom_slots, *bond_slots)
                extensions.append(
                    Extension(
                        parent, child, start, end if end < size else None, slots, symmetric_slots
                    )
                )
    return tuple(extensions)


_SHAPES: dict[str, Shape] = {}


def _canonicalise_graph(edges: _Edges) -> tuple[Shape, tuple[int, ...]]:
    """Return a graph's shape, and the graph's atoms and then bonds in the shape's order."""
    size = 1 + max(max(edge) for edge in edges)
    orders_by_key: dict[tuple[int, str], list[tuple[int, ...]]] = {}
    for root in range(size):
        for text, atoms, bonds in _iter_traversals(edges, root):
            orders_by_key.setdefault((_measure_branching(text), text), []).append((*atoms, *bonds))
    key = min(orders_by_key)
    first, *_ = orders = orders_by_key[key]
    if key[1] not in _SHAPES:
        atom_slot = {atom: slot for slot, atom in enumerate(first[:size])}
        bond_slot = {bond: size + slot for slot, bond in enumerate(first[size:])}
        fields = {"a": iter(range(size)), "b": iter(range(size, len(first)))}
        _SHAPES[key[1]] = Shape(
            "".join(f"{{{next(fields[mark])}}}" if mark in fields else mark for mark in key[1]),
            tuple(_sort_pair(atom_slot[edges[b][0]], atom_slot[edges[b][1]]) for b in first[size:]),
            tuple(
                (*(atom_slot[a] for a in order[:size]), *(bond_slot[b] for b in order[size:]))
                for order in dict.fromkeys(orders)
            ),
        )
    return _SHAPES[key[1]], first


def _sort_pair(first: int, second: int) -> tuple[int, int]:
    return min(first, second), max(first, second)


def _measure_branching(text: str) -> int:
    """Count the marks inside parentheses: the traversal with the longest main chain reads best."""
    return sum(text.count("(", 0, end) - text.count(")", 0, end) for end in range(len(text)))


def _iter_traversals(edges: _Edges, root: int) -> Iterator[tuple[str, list[int], list[int]]]:
    """Yield each depth-first traversal from `root`, with its atoms and bonds in written order."""
    size = 1 + max(max(edge) for edge in edges)
    bond_indices = {_sort_pair(*edge): index for index, edge in enumerate(edges)}
    for rest in permutations(atom for atom in range(size) if atom != root):
        atoms, path = [root], [root]
        children: dict[int, list[int]] = {atom: [] for atom in range(size)}
        for atom in rest:
            while path and _sort_pair(path[-1], atom) not in bond_indices:
                path.pop()
            if not path:
                break
            children[path[-1]].append(atom)
            path.append(atom)
            atoms.append(atom)
        else:
            closures = [
                (first, second)
                for first, second in combinations(atoms, 2)
                if _sort_pair(first, second) in bond_indices and second not in children[first]
            ]
            written: list[tuple[int, int]] = []
            text = _write_subtree(root, children, closures, written)
            yield text, atoms, [bond_indices[_sort_pair(*pair)] for pair in written]


def _write_subtree(
    atom: int,
    children: dict[int, list[int]],
    closures: list[tuple[int, int]],
    written: list[tuple[int, int]],
) -> str:
    """Write a subtree with `a` for an atom and `b` for a bond, noting the bonds in `written`."""
    text = "a"
    for ring, closure in enumerate(closures, start=1):
        if atom == closure[0]:
            text += f"<{ring}>"
        elif atom == closure[1]:
            text += f"b<{ring}>"
            written.append(closure)
    for child in children[atom]:
        written.append((atom, child))
        branch = "b" + _write_subtree(child, children, closures, written)
        text += branch if child == children[atom][-1] else f"({branch})"
    return text
