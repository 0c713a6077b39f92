"""A molecule as a skeleton of atoms and bonds, with its charge and spin."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import StructureError

MAX_ATOMS = 1000


@dataclass(frozen=True, slots=True)
class Species:
    """One molecule, free of any choice of Kekulé or resonance form.

    Bond orders, formal charges and radical sites are left out on purpose. They follow from
    what is here (see `dftcal.fragments.lewis`), so two drawings of one molecule cannot differ.

    Attributes
    ----------
    numbers
        Atomic number of each skeleton atom. A hydrogen is one only if it is not simply bound
        to one heavier atom, as in H2.
    hydrogens
        Hydrogens bound to each skeleton atom.
    bonds
        Pairs of indices into `numbers`.
    charge, multiplicity
        Net charge and 2S + 1.
    smiles
        A SMILES that names the species, with its stereochemistry.
    """

    numbers: tuple[int, ...]
    hydrogens: tuple[int, ...]
    bonds: tuple[tuple[int, int], ...]
    charge: int
    multiplicity: int
    smiles: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        check_size(self.atom_count)
        electrons = sum(self.numbers) + sum(self.hydrogens) - self.charge
        if not 1 <= self.multiplicity <= electrons + 1 or electrons % 2 == self.multiplicity % 2:
            raise StructureError(
                f"{self.formula} with charge {self.charge} has {electrons} electrons, which "
                f"cannot have multiplicity {self.multiplicity}. Check the charge and multiplicity."
            )

    @property
    def atom_count(self) -> int:
        """The number of atoms, hydrogens included."""
        return len(self.numbers) + sum(self.hydrogens)

    @property
    def composition(self) -> Counter[str]:
        """The number of atoms of each element."""
        atoms = Counter(map(SYMBOLS.__getitem__, self.numbers))
        if hydrogens := sum(self.hydrogens):
            atoms["H"] += hydrogens
        return atoms

    @property
    def formula(self) -> str:
        """The formula in Hill order."""
        return format_hill_formula([*self.numbers, *[1] * sum(self.hydrogens)])

    @property
    def label(self) -> str:
        """The SMILES with the multiplicity."""
        return f"{self.smiles}, multiplicity {self.multiplicity}"

    def neighbours(self) -> list[list[int]]:
        """Return the skeleton atoms bound to each skeleton atom."""
        adjacency: list[list[int]] = [[] for _ in self.numbers]
        for first, second in self.bonds:
            adjacency[first].append(second)
            adjacency[second].append(first)
        return adjacency


def format_hill_formula(numbers: Iterable[int]) -> str:
    """Return the formula of these atoms: carbon, then hydrogen, or else all in alphabetic order."""
    counts = Counter(SYMBOLS[number] for number in numbers)
    first = ("C", "H") if "C" in counts else ()
    order = sorted(counts, key=lambda symbol: (symbol not in first, symbol))
    return "".join(f"{symbol}{counts[symbol] if counts[symbol] > 1 else ''}" for symbol in order)


def check_size(atom_count: int) -> None:
    """Refuse a molecule past the limit on atoms."""
    if atom_count > MAX_ATOMS:
        raise StructureError(
            f"The molecule has {atom_count:,} atoms, and the limit is {MAX_ATOMS:,}. "
            "Correct a smaller model compound."
        )
