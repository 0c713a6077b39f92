"""The rings of a skeleton, by a rule that has one answer whatever the atom order."""

from collections.abc import Iterator

from dftcal.core.errors import StructureError
from dftcal.core.species import Species

MAX_RING_COUNT = 2000


def find_rings(species: Species) -> list[tuple[int, ...]]:
    """Return every cycle that is a shortest one through some bond, as its atoms in order.

    Unlike a smallest set of smallest rings, this makes no arbitrary choice: cubane has six.
    """
    if len(species.bonds) < len(species.numbers):
        return []
    # Each bond that a spanning tree leaves out closes one cycle. Together those hold every ring.
    neighbours = species.neighbours()
    parent = {0: 0}
    queue = [0]
    for atom in queue:
        for other in neighbours[atom]:
            if other not in parent:
                parent[other] = atom
                queue.append(other)
    cycles = [
        _trace_cycle(parent, a, b) for a, b in species.bonds if parent[a] != b and parent[b] != a
    ]
    members = {atom for cycle in cycles for atom in cycle}
    if len(members) == sum(map(len, cycles)):  # no two share an atom, so they are the rings
        return cycles
    core = {atom: members.intersection(neighbours[atom]) for atom in sorted(members)}

    rings: dict[frozenset[int], tuple[int, ...]] = {}
    # A chain of two-bonded atoms lies on the same rings as the bond that joins it to a junction.
    for start in {*(atom for atom in core if len(core[atom]) > 2), *(cycle[0] for cycle in cycles)}:
        for end in core[start]:
            for ring in _iter_shortest_cycles(core, start, end):
                rings.setdefault(frozenset(ring), ring)
                if len(rings) > MAX_RING_COUNT:
                    raise StructureError(
                        f"The molecule has more than {MAX_RING_COUNT:,} rings. Check the structure."
                    )
    return list(rings.values())


def _trace_cycle(parent: dict[int, int], first: int, second: int) -> tuple[int, ...]:
    """Return the cycle that a bond closes in a breadth-first tree."""
    first_path, second_path = [first], [second]
    while first_path[-1] not in second_path and second_path[-1] not in first_path:
        first_path.append(parent[first_path[-1]])
        second_path.append(parent[second_path[-1]])
    ancestor = next(atom for atom in first_path if atom in second_path)
    return *first_path[: first_path.index(ancestor) + 1], *reversed(
        second_path[: second_path.index(ancestor)]
    )


def _iter_shortest_cycles(
    core: dict[int, set[int]], start: int, end: int
) -> Iterator[tuple[int, ...]]:
    """Yield the shortest paths between two bonded atoms that avoid their bond."""
    depth = {start: 0} | {atom: 1 for atom in core[start] if atom != end}
    queue = list(depth)[1:]
    for atom in queue:
        if end in depth:
            break
        for other in core[atom]:
            if other not in depth:
                depth[other] = depth[atom] + 1
                queue.append(other)
    paths: list[tuple[int, ...]] = [(end,)] if end in depth else []
    while paths:
        path = paths.pop()
        if path[-1] == start:
            yield path
        paths += [(*path, o) for o in core[path[-1]] if depth.get(o, -2) == depth[path[-1]] - 1]
