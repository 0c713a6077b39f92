"""The average Lewis forms of many species at once.

`find_lewis_structure` spends most of its time on splitting a molecule into π systems and merging
them. Here arrays do that for all the neutral singlets, and each distinct system is solved once.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dftcal.core.calculation import Floats
from dftcal.fragments.lewis import can_form_pi_bond, is_saturated, solve_system

# A larger system is left to `find_lewis_structure`, which orders its atoms for the search.
_MAX_SYSTEM_SIZE = 16


class BatchForms(NamedTuple):
    """Values for every bond and atom, except those of the species in `unsolved`."""

    orders: Floats
    charges: Floats
    radicals: Floats
    unsolved: np.ndarray


def solve_neutral_singlets(
    numbers: np.ndarray, neighbours: np.ndarray, bonds: np.ndarray, owner: np.ndarray
) -> BatchForms:
    """Solve the species of one graph, given each atom's `neighbours`, hydrogens included."""
    kinds, kind_of = np.unique(numbers * 1024 + neighbours, return_inverse=True)

    def evaluate_per_atom(predicate: Callable[[int, int], bool]) -> np.ndarray:
        return np.array([predicate(*divmod(kind, 1024)) for kind in kinds.tolist()])[kind_of]

    unsaturated = ~evaluate_per_atom(is_saturated)
    is_adjacent = np.zeros(len(numbers), dtype=bool)
    is_adjacent[bonds[unsaturated[bonds[:, ::-1]]]] = True
    active = unsaturated | (is_adjacent & evaluate_per_atom(can_form_pi_bond))
    active_bonds = np.flatnonzero(active[bonds].all(axis=1))
    adjacency = sparse.coo_array(
        (np.ones(len(active_bonds)), bonds[active_bonds].T), (len(numbers),) * 2
    )
    labels = connected_components(adjacency, directed=False)[1]

    # Put the atoms and bonds in order of their systems, and number each system's atoms from zero.
    atoms = np.flatnonzero(active)
    atoms = atoms[np.argsort(labels[atoms], kind="stable")]
    _, starts, system_of, sizes = np.unique(labels[atoms], True, True, True)
    local, system = np.zeros((2, len(numbers)), dtype=np.intp)
    local[atoms], system[atoms] = np.arange(len(atoms)) - starts[system_of], system_of
    pairs, owners = np.sort(local[bonds[active_bonds]], axis=1), system[bonds[active_bonds, 0]]
    order = np.lexsort([pairs[:, 1], pairs[:, 0], owners])
    active_bonds, pairs, owners = active_bonds[order], pairs[order], owners[order]
    bond_starts = np.searchsorted(owners, np.arange(len(starts) + 1))

    hash_table = np.random.default_rng(0).integers(
        2**62, size=(len(kinds) + _MAX_SYSTEM_SIZE, _MAX_SYSTEM_SIZE)
    )
    keys = np.zeros(len(starts), dtype=np.int64)
    np.add.at(keys, system_of, hash_table[kind_of[atoms], local[atoms] % _MAX_SYSTEM_SIZE])
    np.add.at(keys, owners, hash_table[len(kinds) :][tuple((pairs % _MAX_SYSTEM_SIZE).T)])
    _, representatives, solution_of = np.unique(
        np.where(sizes > _MAX_SYSTEM_SIZE, 0, keys), True, True
    )

    solutions = np.zeros((len(representatives), 3, _MAX_SYSTEM_SIZE**2 // 2))
    is_solved = np.zeros(len(representatives), dtype=bool)
    for index, first in enumerate(representatives.tolist()):
        if sizes[first] > _MAX_SYSTEM_SIZE:
            continue
        system_bonds = pairs[bond_starts[first] : bond_starts[first + 1]].tolist()
        members = kinds[kind_of[atoms[starts[first] : starts[first] + sizes[first]]]].tolist()
        problem = tuple(
            (*divmod(kind, 1024), tuple(b for a, b in system_bonds if a == atom))
            for atom, kind in enumerate(members)
        )
        # A system with radical electrons might lower its cost by charge transfer to another.
        if (lewis := solve_system(problem, 0, 0)) and not any(lewis.average.radicals):
            is_solved[index] = True
            for row, values in zip(solutions[index], lewis.average, strict=True):
                row[: len(values)] = values

    orders = np.ones(len(bonds))
    charges, radicals = np.zeros((2, len(numbers)))
    bond_indices = (np.arange(len(active_bonds)) - bond_starts[owners]) % solutions.shape[2]
    orders[active_bonds] = solutions[solution_of[owners], 0, bond_indices]
    charges[atoms] = solutions[solution_of[system_of], 1, local[atoms] % _MAX_SYSTEM_SIZE]
    return BatchForms(
        orders, charges, radicals, np.unique(owner[atoms[starts[~is_solved[solution_of]]]])
    )
