"""Input conversion and fold assignment for the estimators."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rdkit import Chem

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.species import Species
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.smiles import MoleculeLike, to_species

Molecules = Iterable[MoleculeLike] | Counts


def to_species_list(X: Any, should_keep: Callable[[Chem.Mol], bool] | None = None) -> list[Any]:
    """Return the species of molecules, or of a DataFrame's ``smiles`` and ``multiplicity``.

    An RDKit molecule that `should_keep` accepts stays as it is.
    """
    if hasattr(X, "columns"):
        multiplicities = X["multiplicity"] if "multiplicity" in X else [None] * len(X)
        X = map(
            to_species,
            X["smiles"] if "smiles" in X else X.iloc[:, 0],
            [None] * len(X),
            multiplicities,
        )
    elif isinstance(X, str | np.ndarray):
        X = np.ravel(X).tolist()
    species = [
        molecule
        if should_keep and isinstance(molecule, Chem.Mol) and should_keep(molecule)
        else to_species(molecule)
        for molecule in X
    ]
    if not species:
        raise InputError("There are no molecules.")
    return species


def count_elements(molecules: Sequence[Species | Chem.Mol]) -> Floats:
    """Return the atoms of each element, by atomic number, for the result of `to_species_list`."""
    counts = np.zeros((len(molecules), len(SYMBOLS)))
    for row, molecule in zip(counts, molecules, strict=True):
        if isinstance(molecule, Species):
            np.add.at(row, list(molecule.numbers), 1)
            row[1] += sum(molecule.hydrogens)
        else:
            np.add.at(row, [atom.GetAtomicNum() for atom in molecule.GetAtoms()], 1)
    return counts


def to_counts(X: Molecules) -> Counts:
    """Count the fragments of molecules, unless that is done already."""
    return X if isinstance(X, Counts) and not X.is_named else count_fragments(to_species_list(X))


def validate_values(y: ArrayLike, row_count: int) -> Floats:
    """Check that there is one finite value for each row."""
    values = np.asarray(y, dtype=float)
    if values.shape != (row_count,) or not np.isfinite(values).all():
        raise InputError(f"Give one finite value for each of the {row_count} molecules.")
    return values


def assign_groups(counts: Counts, seed: int = 0) -> np.ndarray:
    """Number the species at random, with one number for copies and stereoisomers."""
    rng = np.random.default_rng(seed)
    # Integers keep the sums exact, so equal counts always give equal keys.
    integer_counts = (counts.matrix * 1000).rint().astype(np.int64)
    keys = integer_counts @ rng.integers(2**30, size=integer_counts.shape[1]) % 1_000_000_007
    return np.unique(keys, return_inverse=True)[1]


def assign_folds(counts: Counts, fold_count: int, seed: int = 0) -> np.ndarray:
    """Assign species to folds, with copies and stereoisomers together, whatever their order."""
    return assign_groups(counts, seed) % fold_count
