"""Many species as one graph of arrays, with their resonance-averaged bonds and atoms."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from dftcal.core.elements import SYMBOLS, get_valence_electron_count
from dftcal.core.species import Species
from dftcal.fragments.lewis import Form, find_lewis_structure
from dftcal.fragments.rings import find_rings
from dftcal.fragments.shapes import Shape
from dftcal.fragments.subgraphs import Indices, Labels, enumerate_subgraphs

# A bond's order is its average over the resonance forms: 1, between 1 and 2, 2, between, 3.
BOND_SYMBOLS = ("-", ":", "=", "=:", "#")
_MAX_BONDS = 4
_MIN_BATCH_SIZE = 200  # species; for fewer, importing SciPy's graph routines is too slow


class AtomKind(NamedTuple):
    """The properties of a skeleton atom; `charge` is the sign of its average formal charge."""

    number: int
    neighbours: int
    hydrogens: int
    charge: int
    radicals: int
    lone_pairs: int

    @property
    def symbol(self) -> str:
        """The element's symbol."""
        return SYMBOLS[self.number]

    @property
    def marks(self) -> str:
        """A dot for each radical electron, then the sign of the charge."""
        return "." * self.radicals + ("", "+", "-")[self.charge]


class Graph:
    """The skeletons of several species as one graph, in their average forms or in `forms`.

    Attributes
    ----------
    owner
        The species to which each atom belongs.
    first_atom
        Each species' first atom, and at the end the number of atoms.
    numbers, hydrogens, degrees, charges, radicals, pi_bonds
        One value for each atom. Degrees count skeleton neighbours only.
    bonds, orders
        Pairs of atoms, and their average orders.
    """

    def __init__(self, species: Sequence[Species], forms: Sequence[Form] | None = None) -> None:
        self.species = species
        sizes = [len(molecule.numbers) for molecule in species]
        self.first_atom = np.cumsum([0, *sizes])
        self.owner = np.repeat(np.arange(len(species)), sizes)
        self.numbers = _concatenate([molecule.numbers for molecule in species], int)
        self.hydrogens = _concatenate([molecule.hydrogens for molecule in species], int)
        self._first_bond = np.cumsum([0, *(len(molecule.bonds) for molecule in species)])
        offsets = np.repeat(self.first_atom[:-1], np.diff(self._first_bond))
        pairs = _concatenate(
            chain.from_iterable(molecule.bonds for molecule in species), int
        ).reshape(-1, 2)
        self.bonds: Indices = pairs + offsets[:, None]
        self.degrees = self.sum_over_bonds(np.ones(pairs.shape)).astype(int)
        neighbours = self.degrees + self.hydrogens
        self.orders, self.charges, self.radicals = self._compute_form_arrays(neighbours, forms)
        self.pi_bonds = self.sum_over_bonds(np.repeat(self.orders - 1, 2))

        valence_counts = np.array(
            [get_valence_electron_count(number) or 0 for number in range(1, len(SYMBOLS))]
        )
        unshared = valence_counts[self.numbers - 1] - self.charges - neighbours - self.pi_bonds
        # The offset keeps an exact half, as on a nitro oxygen, clear of rounding noise.
        lone_pairs = np.maximum(np.floor((unshared - self.radicals) / 2 + 0.499), 0)
        columns = [self.numbers, neighbours, self.hydrogens, np.sign(self.charges)]
        table = np.array([*columns, np.ceil(self.radicals), lone_pairs], dtype=int)
        key = (table + 1).T @ 128 ** np.arange(len(table))
        _, first_indices, self._kind_of = np.unique(key, return_index=True, return_inverse=True)
        self._kinds = [AtomKind(*row) for row in table.T[first_indices].tolist()]

    def _compute_form_arrays(
        self, neighbours: Indices, explicit_forms: Sequence[Form] | None
    ) -> Sequence[np.ndarray]:
        if explicit_forms or len(self.species) < _MIN_BATCH_SIZE:
            forms = explicit_forms or [
                find_lewis_structure(molecule).average for molecule in self.species
            ]
            return [_concatenate(values, float) for values in zip(*forms, strict=True)]
        from dftcal.fragments.batch_forms import solve_neutral_singlets

        *arrays, unsolved = solve_neutral_singlets(self.numbers, neighbours, self.bonds, self.owner)
        ions_and_radicals = (
            i
            for i, molecule in enumerate(self.species)
            if molecule.charge or molecule.multiplicity > 1
        )
        starts = self._first_bond, self.first_atom, self.first_atom
        for index in {*unsolved.tolist(), *ions_and_radicals}:
            form = find_lewis_structure(self.species[index]).average
            for array, start, values in zip(arrays, starts, form, strict=True):
                array[start[index] : start[index + 1]] = values
        return arrays

    @cached_property
    def subgraphs(self) -> list[tuple[Shape, Indices]]:
        """Each shape of up to four bonds, with its occurrences."""
        return list(enumerate_subgraphs(len(self.numbers), self.bonds, _MAX_BONDS))

    @cached_property
    def rings(self) -> list[list[list[int]]]:
        """Each species' rings, as their atoms in order."""
        return [
            [[start + atom for atom in ring] for ring in find_rings(molecule)]
            for molecule, start in zip(self.species, self.first_atom.tolist(), strict=False)
        ]

    def get_atom_kind(self, atom: int) -> AtomKind:
        """Return the properties of the atom with index `atom`."""
        return self._kinds[self._kind_of[atom]]

    def get_bond_order(self, first: int, second: int) -> float:
        """Return the average order of the bond between two atoms."""
        return self._orders[min(first, second), max(first, second)]

    @cached_property
    def _orders(self) -> dict[tuple[int, ...], float]:
        return dict(
            zip(
                zip(*np.sort(self.bonds).T.tolist(), strict=True), self.orders.tolist(), strict=True
            )
        )

    def sum_over_bonds(self, values: np.ndarray) -> np.ndarray:
        """Sum values of shape (bonds, 2) on the atom at each end."""
        return np.bincount(self.bonds.ravel(), values.ravel(), minlength=len(self.numbers))

    def label_atoms(self, label: Callable[[AtomKind], str]) -> Labels:
        """Label every atom by a function of its kind."""
        texts, codes = np.unique([label(kind) for kind in self._kinds], return_inverse=True)
        return Labels(codes[self._kind_of], texts.tolist())

    def label_bonds(self, with_orders: bool) -> Labels:
        """Label every bond by its order, or all alike by ``~``."""
        if not with_orders:
            return Labels(np.zeros(len(self.orders), dtype=int), ("~",))
        return Labels((np.floor(self.orders) + np.ceil(self.orders) - 2).astype(int), BOND_SYMBOLS)


def _concatenate(parts: Iterable[Sequence[float]], dtype: type) -> np.ndarray:
    return np.fromiter(chain.from_iterable(parts), dtype=dtype)
