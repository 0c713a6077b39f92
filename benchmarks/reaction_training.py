"""Measure what training on GSCDB's reactions adds to its atomization energies, in kcal/mol.

    uv run python benchmarks/reaction_training.py

Every fit starts from no prior level, and learns its hyperparameters from its training rows alone.
A value is the reference less the calculation. Free atoms are the zero of each species' value, so
they have no column, and an atomization energy is a sum of one species.
"""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dftcal import DftcalError, to_species
from dftcal.cli.output import format_columns
from dftcal.core.elements import NUMBERS
from dftcal.core.species import Species
from dftcal.core.units import KJ_PER_MOL
from dftcal.fragments.counts import Counts, count_fragments
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.perception import perceive_species
from dftcal.inference.matrices import compute_row_basis, is_in_span
from scripts.building.reaction_fit import ReactionFit, SignedSums
from scripts.data_directory import require_tables_directory
from scripts.origins.split import FOLD_COUNT, drop_test_molecules
from scripts.reference_rows import read_atomization_errors

KCAL = KJ_PER_MOL["kcal/mol"]
FUNCTIONALS = ["B3LYP", "PBE0", "M062X", "wB97M-V"]
ATOMIZATION = "W4-17"
# A fragment correction describes one molecule at its own minimum, and has no term for the others.
KINDS = ["Thermochemistry", "Isomerization"]
VERTICAL_SETS = ["EA50", "IP23", "IP30"]
FITS = ["atomization", "both"]
BY_SET = "reactions, by set"
BY_FOLD = "reactions, by fold"
ATOMIZATION_BY_FOLD = "atomization, by fold"


class Dataset(NamedTuple):
    """The sums, and a `table` with each one's ``set``, ``fold`` and value for each functional.

    A sum's fold is its largest species'. ``has_fold[row, fold]`` says whether any of its species
    has a skeleton of that fold. `exclusions` counts the reactions that are left out, by reason.
    """

    counts: Counts
    sums: SignedSums
    table: pd.DataFrame
    has_fold: np.ndarray
    exclusions: Counter[str]


def perceive_molecule(atoms: str, charge: int, multiplicity: int) -> Species | None:
    """Return the species of a geometry in the tables' notation, or None if dftcal refuses it."""
    fields = [atom.split() for atom in atoms.split(";")]
    positions = np.array([field[1:] for field in fields], dtype=float)
    try:
        return perceive_species(
            [NUMBERS[field[0]] for field in fields], positions, charge, multiplicity
        )
    except DftcalError:
        return None


def read_reactions(data_directory: Path) -> tuple[pd.DataFrame, Counter[str]]:
    """Return the reactions with their ``terms`` as (coefficient, species), and the exclusions."""
    table = pd.read_csv(data_directory / "reactions" / "gscdb_reactions.csv.gz")
    molecules = pd.read_csv(
        data_directory / "reactions" / "gscdb_molecules.csv.gz", index_col="name"
    )
    exclusions: Counter[str] = Counter()
    for reason, is_excluded in {
        "complex or conformer": ~table.kind.isin(KINDS),
        "vertical": table.set.isin(VERTICAL_SETS),
        "multireference": table.set.str.contains("(?<!non)MR$"),
    }.items():
        exclusions[reason] = int(is_excluded[table.index].sum())
        table = table[~is_excluded[table.index]]
    table[FUNCTIONALS] = table[FUNCTIONALS].rsub(table.reference, axis=0)
    fields = table.terms.str.split(",")
    molecules = molecules.loc[sorted({name for row in fields for name in row[1::2]})]
    molecules = molecules[molecules.atoms.str.contains(";") | (molecules.charge != 0)]
    species = {
        name: perceive_molecule(*state)
        for name, *state in molecules[["atoms", "charge", "multiplicity"]].itertuples()
    }
    table["terms"] = [
        [
            (float(coefficient), species[name])
            for coefficient, name in zip(row[::2], row[1::2], strict=True)
            if name in species
        ]
        for row in fields
    ]
    is_perceived = table.terms.map(lambda terms: all(term[1] for term in terms))
    exclusions["not perceived"] = int((~is_perceived).sum())
    return table[is_perceived], exclusions


def read_dataset(data_directory: Path) -> Dataset:
    """Read the atomization energies and reactions, with one column for each distinct species."""
    reactions, exclusions = read_reactions(data_directory)
    atomizations = read_atomization_errors(data_directory).assign(set=ATOMIZATION)
    states = zip(atomizations.smiles, atomizations.multiplicity, strict=True)
    atomizations["terms"] = [
        [(1.0, to_species(smiles, None, multiplicity))] for smiles, multiplicity in states
    ]
    table = pd.concat([atomizations, reactions], ignore_index=True)[["set", "terms", *FUNCTIONALS]]

    terms = [(row, *term) for row, row_terms in enumerate(table.terms) for term in row_terms]
    rows, coefficients, occurrences = zip(*terms, strict=True)
    codes, identities = pd.factorize(pd.Series(map(compute_identity, occurrences)))
    species = [occurrences[index] for index in np.unique(codes, return_index=True)[1]]
    stoichiometry = sparse.csr_array((coefficients, (rows, codes)), (len(table), len(species)))
    is_member = np.zeros(stoichiometry.shape, dtype=bool)
    is_member[rows, codes] = True

    smiles = pd.DataFrame({"smiles": [molecule.smiles for molecule in species]})
    folds = (
        drop_test_molecules(smiles, 0).fold.reindex(smiles.index).to_numpy()
    )  # NaN: the test split
    skeletons = np.array([key.skeleton for key in identities])
    in_fold = np.transpose(
        [np.isin(skeletons, skeletons[folds == fold]) for fold in range(FOLD_COUNT)]
    )
    sizes = np.array([molecule.atom_count for molecule in species])
    table["fold"] = folds[(is_member * sizes).argmax(axis=1)]

    is_test_split = is_member @ np.isin(skeletons, skeletons[np.isnan(folds)])
    is_empty = ~stoichiometry.toarray().any(axis=1) & ~is_test_split
    exclusions["test split"] = int(is_test_split.sum())
    exclusions["no change of species"] = int(is_empty.sum())
    selected_rows = np.flatnonzero(~is_test_split & ~is_empty)
    selected_species = np.flatnonzero(is_member[selected_rows].any(axis=0))
    sums = SignedSums(
        stoichiometry[:, selected_species], np.full(len(table), "GSCDB"), table.set.to_numpy(str)
    )
    return Dataset(
        count_fragments([species[index] for index in selected_species]),
        sums.select_rows(selected_rows),
        table.iloc[selected_rows].drop(columns="terms").reset_index(drop=True),
        (is_member @ in_fold)[selected_rows],
        exclusions,
    )


def build_splits(dataset: Dataset) -> list[tuple[np.ndarray, pd.Series]]:
    """Return each split's mask of training rows, and the name of the test of each test row.

    A reaction is not tested by set if it is a linear combination of training rows, as a copy is.
    """
    table = dataset.table
    stoichiometry = dataset.sums.stoichiometry.toarray()
    splits = []
    for name in table.set[table.set != ATOMIZATION].unique():
        is_training = (table.set != name).to_numpy()
        basis = compute_row_basis(stoichiometry[is_training])
        rows = table.index[~is_training][~is_in_span(stoichiometry[~is_training], basis)]
        splits.append((is_training, pd.Series(BY_SET, rows)))
    tests = pd.Series(np.where(table.set == ATOMIZATION, ATOMIZATION_BY_FOLD, BY_FOLD))
    splits += [
        (~dataset.has_fold[:, fold], tests[table.fold == fold]) for fold in range(FOLD_COUNT)
    ]
    return [split for split in splits if len(split[1])]


def cross_validate(
    dataset: Dataset, splits: list[tuple[np.ndarray, pd.Series]], functional: str
) -> pd.DataFrame:
    """Return each test row's raw error, and its error and half-width under each of the `FITS`."""
    values = dataset.table[functional].to_numpy()
    is_atomization = (dataset.table.set == ATOMIZATION).to_numpy()
    parts = []
    for is_training, tests in splits:
        test_rows = tests.index.to_numpy()
        part = pd.DataFrame({"test": tests, "raw": values[test_rows]})
        for name, mask in zip(FITS, (is_training & is_atomization, is_training), strict=True):
            rows = np.flatnonzero(mask)
            fit = ReactionFit(dataset.counts, dataset.sums.select_rows(rows), values[rows] * KCAL)
            means, half_widths = fit.predict_sums(dataset.sums.select_rows(test_rows))
            part[name] = part.raw - means / KCAL
            part[f"{name} half-width"] = half_widths / KCAL
        parts.append(part)
    return pd.concat(parts)


def format_results(results: dict[str, pd.DataFrame]) -> str:
    """Return a table of each functional's MAEs, on the rows whose offsets both fits determine."""
    lines = []
    for test in (BY_SET, BY_FOLD, ATOMIZATION_BY_FOLD):
        for functional, errors in results.items():
            tested = errors[errors.test == test]
            scored = tested.dropna()
            line = [test, functional, len(scored), len(tested) - len(scored)]
            line.append(scored.raw.abs().mean())
            for name in FITS:
                sizes, half_widths = scored[name].abs(), scored[f"{name} half-width"]
                line += [sizes.mean(), f"{(sizes <= half_widths).mean():.1%}", half_widths.median()]
            lines.append(line)
    fit_titles = [title for name in FITS for title in (name, "coverage", "half-width")]
    return format_columns(["test", "functional", "n", "undetermined", "raw", *fit_titles], lines)


def main() -> None:
    """Measure and print."""
    dataset = read_dataset(require_tables_directory("barriers", "reactions"))
    atomization_count = int((dataset.table.set == ATOMIZATION).sum())
    reaction_count = len(dataset.table) - atomization_count
    print(f"{atomization_count} atomization energies and {reaction_count} reactions")
    for reason, count in dataset.exclusions.items():
        print(f"left out, {reason}: {count}")
    splits = build_splits(dataset)
    results = {name: cross_validate(dataset, splits, name) for name in FUNCTIONALS}
    print(format_results(results), end="")


if __name__ == "__main__":
    main()
