"""Fit the error of conformer energy differences, and measure its coverage with a set left out.

    uv run python benchmarks/conformers.py

It takes three minutes, and gives `dftcal.model.conformer_error.CONFORMER_ERRORS`, in kJ/mol.
"""

import numpy as np
import pandas as pd
from scipy import optimize, stats

from dftcal import DftcalError
from dftcal.core.elements import NUMBERS
from dftcal.core.level import Level
from dftcal.core.units import BOHR, HARTREE
from dftcal.engines.base import System
from dftcal.engines.xtb import GFN2, Xtb
from dftcal.inference.student import DEGREES_OF_FREEDOM, QUANTILE_95
from dftcal.model.conformer_error import get_error_class
from scripts.bundled_levels import GSCDB_NAMES
from scripts.data_directory import require_data_path

KCAL = 4.184
XTB = str(GFN2)
# Of the drug-like molecules, GFN2-xTB is run on one in so many.
XTB_STRIDE = 4
# GSCDB's other intramolecular reactions change bonds.
ISOMERISATIONS = ["IDISP_1", "IDISP_3", "IDISP_4"]


def count_heavy_atoms(atoms: str) -> int:
    """Count the heavy atoms of a geometry in the tables' notation."""
    return sum(not atom.startswith("H ") for atom in atoms.split(";"))


def compute_xtb_energy(atoms: str, charge: int) -> float:
    """Return the GFN2-xTB energy of a closed shell in hartree, or NaN if it does not converge."""
    fields = [atom.split() for atom in atoms.split(";")]
    system = System(tuple(NUMBERS[field[0]] for field in fields), charge, 1)
    engine, positions = Xtb(), np.array([field[1:] for field in fields], dtype=float) / BOHR
    try:
        with engine.limit_threads():
            return engine.create_surface(system).compute_energy(positions)
    except DftcalError:
        return np.nan


def read_drug_gaps() -> pd.DataFrame:
    """Return each conformer's gap to the lowest at each level, for Folmsbee and Hutchison's set."""
    table = pd.read_csv(require_data_path("data/reactions/conformers.csv.gz"))
    levels = [*table.columns[table.columns.get_loc("reference") + 1 : -1], XTB]
    sample = table[table.name.isin(table.name.unique()[::XTB_STRIDE])]
    table[XTB] = pd.Series(map(compute_xtb_energy, sample.atoms, sample.charge), sample.index)
    table["size"] = table.atoms.map(count_heavy_atoms)
    parts = []
    for level in levels:
        rows = table.dropna(subset=[level, "reference"])
        lowest = rows.groupby("name")[level].transform("idxmin")
        columns = rows[[level, "reference"]].set_axis(["gap", "reference"], axis=1)
        gaps = (columns - columns.loc[lowest].to_numpy()) * HARTREE
        parts.append(gaps.assign(size=rows["size"], level=level)[rows.index != lowest])
    return pd.concat(parts).assign(set="drug-like")


def read_gscdb_gaps() -> pd.DataFrame:
    """Return the conformer gaps of GSCDB at each level."""
    table = pd.read_csv(require_data_path("data/reactions/gscdb_reactions.csv.gz"))
    molecules = pd.read_csv(
        require_data_path("data/reactions/gscdb_molecules.csv.gz"), index_col="name"
    )
    table = table[table.kind.str.startswith("Intramolecular") & ~table.id.isin(ISOMERISATIONS)]
    titles = table.columns[table.columns.get_loc("reference") + 1 : -1]
    levels = {title: f"{GSCDB_NAMES.get(title, title)}/def2-QZVPPD" for title in titles}
    rows = []
    for _, row in table.iterrows():
        fields = row.terms.split(",")
        pair = molecules.loc[fields[1::2]]
        energies = list(map(compute_xtb_energy, pair.atoms, pair.charge))
        gaps = {level: row[title] * KCAL for title, level in levels.items()}
        gaps[XTB] = np.array(fields[::2], dtype=float) @ energies * HARTREE
        size = count_heavy_atoms(pair.atoms.iloc[0])
        rows += [(gap, row.reference * KCAL, size, level, row.set) for level, gap in gaps.items()]
    return pd.DataFrame(rows, columns=["gap", "reference", "size", "level", "set"]).dropna()


def compute_scales(parameters: np.ndarray, rows: pd.DataFrame) -> pd.Series:
    """Return the scale of each row's error."""
    return np.sqrt(parameters[0] ** 2 * rows["size"] + (parameters[1] * rows.gap) ** 2)


def fit_parameters(rows: pd.DataFrame) -> np.ndarray:
    """Maximise the likelihood, then rescale to 95% coverage. Small sets are not outvoted."""
    errors = (rows.gap - rows.reference).abs()
    weights = rows.groupby("set").gap.transform("size") ** -0.75

    def compute_cost(logarithms: np.ndarray) -> float:
        scales = compute_scales(np.exp(logarithms), rows)
        return -weights @ stats.t.logpdf(errors, DEGREES_OF_FREEDOM, scale=scales)

    parameters = np.exp(optimize.minimize(compute_cost, [-1.0, -1.5]).x)
    scores = errors / compute_scales(parameters, rows)
    quantile = np.quantile(scores, 0.95, weights=weights, method="inverted_cdf")
    return parameters * quantile / QUANTILE_95


def main() -> None:
    """Print each class of level's parameters, and each left-out set's coverage and half-width."""
    table = pd.concat([read_drug_gaps(), read_gscdb_gaps()], ignore_index=True)
    classes = {level: get_error_class(Level.parse(level)) for level in table.level.unique()}
    for name, rows in table.groupby(table.level.map(classes)):
        print(f"{name}: {fit_parameters(rows).round(2).tolist()}")
        for set_name, test_rows in rows.groupby("set") if rows.set.nunique() > 1 else ():
            parameters = fit_parameters(rows.drop(test_rows.index))
            widths = QUANTILE_95 * compute_scales(parameters, test_rows)
            coverage = ((test_rows.gap - test_rows.reference).abs() <= widths).mean()
            print(f"    {set_name:10} n={len(widths):<6} {coverage:.1%}  ±{widths.median():.1f}")


if __name__ == "__main__":
    main()
