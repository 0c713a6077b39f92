"""All the reference sets as one table, with the values of every level, in kJ/mol."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dftcal import DftcalError, to_species
from dftcal.core.elements import NUMBERS
from dftcal.core.species import Species
from dftcal.core.units import HARTREE
from dftcal.fragments.identity import compute_identity
from dftcal.fragments.perception import perceive_species
from dftcal.model.fitting.training import fit_robust_offsets
from scripts.building.labels import ReferenceData
from scripts.building.levels import LevelColumn
from scripts.bundled_levels import describe_level
from scripts.origins.split import drop_test_molecules
from scripts.reference_sets import (
    DFT_LEVELS,
    ENERGIES,
    KCAL,
    join_references,
    to_formation_enthalpies,
)

G4_ENERGIES, G4_SAMPLE = (ENERGIES.with_name(f"g4_{name}.csv") for name in ("energies", "sample"))
# Each set's table, and its column of G4 values.
SETS = {
    "rmg": ("rmg/enthalpies.csv", "g42023"),
    "ppe1694": ("ppe1694/enthalpies.csv", "G4"),
    "tcit": ("g4/tcit.csv", "g4"),
    "libraries": ("g4/rmg_libraries.csv.gz", "g4"),
}
NON_DFT_PATTERN = re.compile("(?i)ccsd|cbs|g4|ccca|pm[67]")
# How much a set's levels count in a prior. Only PPE1694 has many large molecules.
PRIOR_WEIGHTS = {"ppe1694": 1.0, "rmg": 0.5, "own": 0.5, "gscdb": 0.25}
# The functionals that GSCDB and PPE1694 both have, in nearly the same basis.
COMMON_FUNCTIONALS = {
    "B3LYP": "B3LYP",
    "CAMB3LYP": "CAM-B3LYP",
    "M062X": "M06-2X",
    "PBE0": "PBE0",
    "wB97M-V": "wB97M-V",
    "wB97X-V": "wB97X-V",
}
#: The number of a fold, or some molecules, or nothing.
Fold = int | tuple[Species, ...] | None


class ReferenceRows(NamedTuple):
    """The reference data, and a table with each row's ``set``, ``smiles`` and ``fold``.

    `columns` are the levels, by ``set: column``. `xtb` has GFN2-xTB's total enthalpies, and the
    table says whether a row's is ``sampled``: for a random molecule, from its SMILES alone.
    """

    table: pd.DataFrame
    references: ReferenceData
    columns: dict[str, LevelColumn]
    xtb: np.ndarray
    vibrations: np.ndarray

    def get_set_rows(self, name: str) -> np.ndarray:
        """Return the rows of a set. Our ``own`` jobs are for those of RMG and PPE1694."""
        return np.flatnonzero(self.table.set.isin(["rmg", "ppe1694"] if name == "own" else [name]))

    def get_training_mask(self, fold: Fold) -> np.ndarray:
        """Return for each row whether its molecule is outside `fold` in every table."""
        skeletons = self.references.skeletons
        if isinstance(fold, tuple):
            held_out = {compute_identity(molecule).skeleton for molecule in fold}
            is_held_out = [
                compute_identity(molecule).skeleton in held_out
                for molecule in self.references.species
            ]
            return ~np.array(is_held_out)
        return ~np.isin(skeletons, skeletons[self.table.fold == fold])


@cache
def read_rows(data_directory: Path) -> ReferenceRows:
    """Read every set."""
    parts = {name: pd.read_csv(data_directory / file) for name, (file, _) in SETS.items()}
    parts["gscdb"] = read_atomization_errors(data_directory)
    column_names = ["smiles", "multiplicity", "fold", "id", "reference", "reference_uncertainty"]
    table = pd.concat(
        [
            part.filter(column_names).assign(
                set=name, g4=part[SETS[name][1]] if name in SETS else np.nan
            )
            for name, part in parts.items()
        ],
        ignore_index=True,
    )
    states = list(zip(table.smiles, table.multiplicity, strict=True))
    species = [to_species(smiles, None, multiplicity) for smiles, multiplicity in states]
    values = table[["g4", "reference", "reference_uncertainty"]].to_numpy().T * KCAL
    references = ReferenceData.from_species(species, table.set.to_numpy(), *values)

    columns = {}
    for name, last_header in (
        ("rmg", "reference_source"),
        ("ppe1694", "reference"),
        ("gscdb", "fold"),
    ):
        for title in parts[name].columns[parts[name].columns.get_loc(last_header) + 1 :]:
            values = np.full(len(table), np.nan)
            values[table.set == name] = parts[name][title] * KCAL
            theory = describe_level(data_directory, f"{name}: {title}").level
            prior_weight = 0.0 if NON_DFT_PATTERN.search(title) else PRIOR_WEIGHTS[name]
            columns[f"{name}: {title}"] = LevelColumn(
                theory, name, values, prior_weight, name == "gscdb"
            )
    _shift_to_atomization_route(references, columns)

    index = pd.MultiIndex.from_frame(table[["set", "id"]])
    for level in DFT_LEVELS:
        energies = to_formation_enthalpies(join_references(data_directory, level), level).set_index(
            ["set", "id"]
        )
        columns[f"own: {level}"] = LevelColumn(
            DFT_LEVELS[level],
            "own",
            energies.calculated.reindex(index).to_numpy(),
            PRIOR_WEIGHTS["own"],
        )
    energies = join_references(data_directory, "xtb").set_index(["set", "id"]).reindex(index)
    sample, diverse = (_read_xtb_enthalpies(path, states) for path in (G4_SAMPLE, G4_ENERGIES))
    in_g4_set = table.set.isin(["tcit", "libraries"])
    table["sampled"] = in_g4_set & np.isfinite(sample)
    xtb = np.where(in_g4_set, np.where(table.sampled, sample, diverse), energies.calculated)
    return ReferenceRows(table, references, columns, xtb, energies.vibrations.to_numpy())


def _read_xtb_enthalpies(path: Path, states: list[tuple[str, int]]) -> np.ndarray:
    energies = pd.read_csv(path, index_col=["smiles", "multiplicity"]).reindex(states)
    return (energies.xtb + energies.zpe + energies.heat).to_numpy() * HARTREE


def read_atomization_errors(data_directory: Path) -> pd.DataFrame:
    """Return the errors in ΔfH, in kcal/mol, that GSCDB's atomization energies show.

    Its molecules get the folds of their skeletons, and those of the test split are left out.
    """
    reactions = pd.read_csv(data_directory / "barriers" / "gscdb_reactions.csv")
    reactions = reactions[reactions.set.str.startswith("TAE")].set_index("terms")
    molecules = pd.read_csv(
        data_directory / "barriers" / "gscdb_molecules.csv.gz", index_col="name"
    )
    errors = reactions.iloc[:, reactions.columns.get_loc("reference") + 1 :]
    rows = []
    for terms, row in errors.sub(reactions.reference, axis=0).iterrows():
        molecule = molecules.loc[terms.split(",")[1]]
        atoms = [atom.split() for atom in molecule.atoms.split(";")]
        numbers = [NUMBERS[a[0]] for a in atoms]
        positions = np.array([a[1:] for a in atoms], float)
        try:
            smiles = perceive_species(numbers, positions, 0, molecule.multiplicity).smiles
        except DftcalError:  # diborane
            continue
        rows.append({"smiles": smiles, "multiplicity": molecule.multiplicity, **row})
    return drop_test_molecules(pd.DataFrame(rows), 2)


def _shift_to_atomization_route(references: ReferenceData, columns: dict[str, LevelColumn]) -> None:
    """Add to GSCDB's electronic errors the element terms of spin-orbit and zero-point energies."""
    isomers = list(zip(references.skeletons, references.stereo, strict=True))
    measured = {isomers[row]: row for row in np.flatnonzero(references.sets == "ppe1694")}
    rows = [row for row in np.flatnonzero(references.sets == "gscdb") if isomers[row] in measured]
    duplicates = [measured[isomers[row]] for row in rows]
    differences = [
        (references.reference - columns[f"ppe1694: {ppe_name}"].values)[duplicates]
        - columns[f"gscdb: {gscdb_name}"].values[rows]
        for gscdb_name, ppe_name in COMMON_FUNCTIONALS.items()
    ]
    elements = references.counts.elements
    shifts = elements @ fit_robust_offsets(elements[rows], np.nanmedian(differences, axis=0))
    for column in columns.values():
        if column.is_error:
            column.values[:] += shifts
